"""Two open inputs side by side: what differs in their bytes, their trees or their tables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QSizePolicy, QTabBar, QWidget

from formatkit import Table, UsageError, plural, printable
from formatkit_gui.hexview.view import HexView
from formatkit_gui.jobs import Jobs
from formatkit_gui.panels.sheet_view import SheetView
from formatkit_gui.panels.table_model import Sheet
from formatkit_gui.state import differences
from formatkit_gui.state.query import Query
from formatkit_gui.state.request import Target
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import Line, Panel, bar, column, label, named, row, sentence, split

_MODES = BYTES, TREES, TABLES = "Bytes", "Trees", "Tables"
_SIDES = "old", "new"


class Comparison(QWidget):
    """A difference that is picked is selected in both. Each side's own tab then shows it too."""

    def __init__(self, old: Session, new: Session, jobs: Jobs) -> None:
        super().__init__()
        self.sessions = old, new
        self.jobs = jobs
        self.title = f"{old.request.title} ↔ {new.request.title}"
        self._scrolling = False
        self._asked: object = None
        self.mode = named(QTabBar(expanding=False), "What to compare")
        for mode in _MODES:
            self.mode.addTab(mode)
        self.format, self.group = named(QComboBox(), "Format"), named(QComboBox(), "Group by")
        for box in (self.format, self.group):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.tally = Line("muted")
        self.list = SheetView()
        self.views = HexView(old), HexView(new)
        top = Panel()
        top.fill(bar(self.mode, self.format, self.group, self.tally), self.list, focus=self.list)
        sides = split(_side("Old", old, self.views[0]), _side("New", new, self.views[1]), 50)
        self.setLayout(column(split(top, sides, 36, stacked=True), margins=(5, 5)))
        self.setFocusProxy(self.list)
        self.mode.currentChanged.connect(self._compare)
        self.format.activated.connect(self._offer_groups)
        self.group.activated.connect(self._compare)
        self.list.picked.connect(self._select)
        self.list.sorted.connect(self._sort)
        jobs.cancelled.connect(self._cancelled)
        for view, other in (self.views, self.views[::-1]):
            view.scrolled.connect(partial(self._scroll_along, other))
        for session in self.sessions:
            session.bytes_changed.connect(self._compare)
            session.survey.listed.connect(self._offer_formats)

    def showEvent(self, event: QShowEvent) -> None:
        self._offer_formats()

    def _offer_formats(self) -> None:
        old, new = map(_listed_formats, self.sessions)
        names = [name for name in old if name in new]
        if names != [self.format.itemData(index) for index in range(self.format.count())]:
            self.format.clear()
            for name in names:
                self.format.addItem(printable(name), name)
            self.format.setCurrentIndex(max(0, self.format.findData(self.sessions[1].survey.in_sight)))
            self._offer_groups()
        self._compare()

    @property
    def _mode(self) -> str:
        return _MODES[self.mode.currentIndex()]

    def _offer_groups(self) -> None:
        self.group.clear()
        self.group.addItem("No grouping", "")
        if format := self.sessions[0].input.registry.formats.get(self.format.currentData()):
            for each in format.columns:
                self.group.addItem(f"Group by {printable(each.name)}", each.name)
            # Millions of rows are compared by their groups.
            by = next((each.name for each in format.columns if each.kind == "text"), "")
            self.group.setCurrentIndex(self.group.findData(by if format.cost == "heavy" else ""))
        self._compare()

    def _compare(self) -> None:
        spaces = [session.selection.space for session in self.sessions]
        for box in (self.format, self.group):
            box.setVisible(self._mode == TABLES)
        for view, other in zip(self.views, spaces[::-1], strict=True):
            view.other = other.memory if self._mode == BYTES else None
            view.update()
        subject: dict[str, object] = {
            BYTES: spaces,
            TREES: [session.navigator.outline for session in self.sessions],
            TABLES: (self.format.currentData(), self.group.currentData()),
        }
        asked = self._mode, subject[self._mode], [space.memory.generation for space in spaces]
        if self.isVisible() and asked != self._asked:
            self._asked = asked
            self.list.show_sheet(None)
            self.list.placeholder = "Comparing…"
            self.tally.setText("")
            work = self._work()
            self.jobs.run("compare", lambda: Sheet(work(), Query()), self._show, failed=self._refuse, label="Comparing")

    def _work(self) -> Callable[[], Table]:
        old, new = self.sessions
        if self._mode == BYTES:
            return partial(differences.of_bytes, old.selection.space.memory, new.selection.space.memory)
        if self._mode == TREES:
            return self._of_trees
        return partial(self._of_tables, self.format.currentData(), self.group.currentData())

    def _of_trees(self) -> Table:
        """Each side as it is decoded, if they are of one format. Else both as one of them is.

        The trees are made anew, so that a long comparison does not hold up those on show.
        """
        old, new = (session.navigator.outline for session in self.sessions)
        if not (old and new and old.format.name == new.format.name):
            if (model := new or old) is None:
                raise UsageError("neither input shows a tree; decode something in one of their tabs")
            old = new = model
        sides = zip(self.sessions, (old, new), strict=True)
        return differences.of_trees(*(session.navigator.locator.decode(shown.target) for session, shown in sides))

    def _of_tables(self, format: str | None, group: str) -> Table:
        if format is None:
            raise UsageError("no format lists both inputs")
        old, new = (session.input for session in self.sessions)
        return old.diff(new, format, group_by=[group] if group else [])

    def _show(self, sheet: Sheet) -> None:
        self.list.show_sheet(sheet)
        self.list.placeholder = "They do not differ."
        remarks = [*sheet.source.notes, *(finding.message for finding in sheet.source.findings)]
        self.tally.setText("; ".join([plural(len(sheet.table), "difference"), *remarks[:1]]))

    def _sort(self, sort: str) -> None:
        if sheet := self.list.rows.sheet:
            self.jobs.run("compare", partial(Sheet, sheet.source, replace(sheet.query, sort=sort)), self._show)

    def _refuse(self, message: str) -> None:
        self.list.placeholder = sentence(message)

    def _cancelled(self) -> None:
        self._asked = None
        self._refuse("it was cancelled; choose what to compare to start again")

    def _select(self, index: int) -> None:
        cells: dict[str, Any] = self.list.rows.sheet.table[index] if self.list.rows.sheet else {}
        for side, session in zip(_SIDES, self.sessions, strict=True):
            space = session.selection.space
            if (at := cells.get(f"{side}_at")) is not None and space.memory.region_at(at):
                session.selection.jump(space, at, max(1, cells[f"{side}_size"] or 0))
            elif self._mode == TABLES and (was := cells.get(side)) and "at" in was:
                session.navigator.show(Target(self.format.currentData(), was["at"], member=was.get("member")))

    def _scroll_along(self, other: HexView, top: int) -> None:
        if self._mode == BYTES and not self._scrolling:
            self._scrolling = True
            other.scroll_to(top)
            self._scrolling = False


def _listed_formats(session: Session) -> list[str]:
    """An input that was opened as one format has not been scanned for others."""
    formats = [listing.format for listing in session.survey.listings.values()]
    if outline := session.navigator.outline:
        formats.append(outline.format)
    return list(dict.fromkeys(format.name for format in formats if format.columns))


def _side(name: str, session: Session, view: HexView) -> Panel:
    panel, title = Panel(), Line("muted")
    title.setText(session.request.title)
    view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
    panel.fill(bar(label(name, "heading"), title), row(view, view.scroll_bar, spacing=0), focus=view)
    return panel
