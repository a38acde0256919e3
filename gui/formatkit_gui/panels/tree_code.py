"""A tree's code as a listing, for a format that declares one."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent

from formatkit import CodeListing, Link
from formatkit_gui.state.items import Route
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.icons import icon
from formatkit_gui.widgets.rows import Heading, ListView
from formatkit_gui.widgets.theme import colours

_EVERY = "[*]"


class CodeLine(NamedTuple):
    route: Route
    addresses: range
    text: str
    link: Link | None


def code_listing(outline: Outline) -> CodeListing | None:
    return next((view for view in outline.format.views if isinstance(view, CodeListing)), None)


class CodeView(ListView):
    """`marked` tells that the address which was asked for lies in the code, as a pc does."""

    marked = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(
            [
                Heading[CodeLine](
                    "Address",
                    lambda line: f"{line.addresses.start:x}" if line.addresses else "",
                    12,
                    code=True,
                    icon=lambda line: icon("marker", colours().error if line is self.marked_line else "none"),
                ),
                Heading[CodeLine]("Code", lambda line: line.text, code=True),
            ],
            "There is no code to show.",
        )
        self.setAccessibleName("Code")
        self.marked_line: CodeLine | None = None
        self._session = session
        self._navigator = navigator = session.navigator
        self._asked: Outline | None = None
        navigator.tree_changed.connect(self._start_over)
        session.selection.changed.connect(self._follow_selection)
        self.chosen.connect(lambda line: navigator.reveal(line.route))
        self.entered_row.connect(self._follow_link)

    def showEvent(self, event: QShowEvent) -> None:
        self._ask(seeks=False)

    def _start_over(self) -> None:
        outline, is_renewed = self._navigator.outline, self._navigator.is_renewed
        self._session.jobs.drop("code")
        if not is_renewed:
            self.show_rows([], None)
        if outline and (self.isVisible() or outline.target.at != outline.root.at):
            self._ask(seeks=not is_renewed)

    def _ask(self, seeks: bool) -> None:
        outline = self._navigator.outline
        if outline and outline is not self._asked and (listing := code_listing(outline)):
            self._asked = outline
            then = partial(self._show, outline.target.at, seeks)
            self._session.jobs.run("code", lambda: list(_lines(outline, listing)), then, label=listing.title)

    def _show(self, at: int | None, seeks: bool, lines: list[CodeLine]) -> None:
        self.show_rows(lines)
        row = None if at is None else self._row_at(at)
        self.marked_line = None if row is None else lines[row]
        if row is not None and seeks:
            self.marked.emit()
            self.centre_on(row)
            self._navigator.reveal(lines[row].route)
        else:
            self._follow_selection()

    def _row_at(self, address: int) -> int | None:
        row = bisect_right(self.rows, address, key=lambda line: line.addresses.start) - 1
        return row if row >= 0 and address in self.rows[row].addresses else None

    def _follow_selection(self) -> None:
        if (row := self._row_at(self._session.selection.cursor)) is not None:
            self.mark(row)

    def _follow_link(self, row: int) -> None:
        if (link := self.rows[row].link) and (outline := self._navigator.outline):
            self._navigator.open_link(link, outline.target.member)


def _lines(outline: Outline, listing: CodeListing) -> Iterator[CodeLine]:
    for pattern in listing.paths:
        for path in _paths(outline, pattern):
            # The root stands in for a path that this tree lacks.
            if not (array := outline.at_path(path)).parent:
                continue
            if _EVERY in pattern:
                owner = outline.at_path(path[: path.index("]", pattern.index(_EVERY)) + 1])
                yield CodeLine(owner.route, range(owner.at or 0, owner.at or 0), owner.node.text or owner.label, None)
            for index, node in outline.each(outline.below(array.node)):
                if node.at is not None:
                    route, addresses = (*array.route, index), range(node.at, node.at + (node.size or 0))
                    if notes := [f"{name} {note.value!s}" for name in listing.notes if (note := node.get(name))]:
                        yield CodeLine(route, addresses[:0], f"  ; {'  '.join(notes)}", None)
                    yield CodeLine(route, addresses, "  " * (_EVERY in pattern) + (node.text or node.name), node.link)


def _paths(outline: Outline, pattern: str) -> Iterator[str]:
    before, every, after = pattern.partition(_EVERY)
    if not every:
        yield pattern
    elif (array := outline.at_path(before)).parent:
        for index in range(len(outline.below(array.node))):
            yield from _paths(outline, f"{before}[{index}]{after}")
