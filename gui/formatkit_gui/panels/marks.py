"""The panels of watches and of bookmarks: the marks on the left, and their hits or the notes on the right."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from formatkit_gui.panels.mark_form import MarkForm, mark_of_selection
from formatkit_gui.state.marks import Mark
from formatkit_gui.state.session import Session
from formatkit_gui.state.watches import HITS_KEPT, Hit, Watched
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.icons import badge
from formatkit_gui.widgets.parts import Line, Panel, bar, column, frame, label, on_keys, split, tool_button
from formatkit_gui.widgets.rows import Heading, ListView

_MS_BEFORE_SAVING = 500


class _MarksPanel(Panel):
    noun: str

    def __init__(self, session: Session, marks: ListView, beside: QWidget, share: int) -> None:
        super().__init__()
        self._session = session
        self.list = marks
        self._buttons = tool_button("Edit…", self._edit), tool_button("Remove", self._remove_current)
        left = frame(column(bar(tool_button(f"Add {self.noun}…", self.ask_to_add), None, *self._buttons), marks))
        self.fill(split(left, beside, share), focus=marks)
        marks.chosen.connect(lambda row: self._go(self.mark_of(row)))
        marks.selectionModel().selectionChanged.connect(self._offer)
        for keys, act in (("Del", self._remove_current), ("F2", self._edit)):
            on_keys(marks, keys, act)
        self._offer()

    def mark_of(self, row: Any) -> Mark:
        raise NotImplementedError

    def add(self, mark: Mark) -> None:
        raise NotImplementedError

    def change(self, row: Any, mark: Mark) -> None:
        raise NotImplementedError

    def remove(self, row: Any) -> None:
        raise NotImplementedError

    def ask_to_add(self) -> None:
        self._session.attempt(
            lambda: MarkForm(self, f"Add {self.noun}", mark_of_selection(self._session), self.add).open()
        )

    def _show_marks(self, rows: Sequence[Any]) -> None:
        self.list.show_rows(list(rows))
        self._offer()

    def _offer(self) -> None:
        for button in self._buttons:
            button.setEnabled(self.list.current is not None)

    def _go(self, mark: Mark) -> None:
        self._session.navigator.go_to(mark.address, mark.size, mark.member)

    def _edit(self) -> None:
        if row := self.list.current:
            MarkForm(self, f"Change {self.noun}", self.mark_of(row), partial(self.change, row)).open()

    def _remove_current(self) -> None:
        if row := self.list.current:
            self.remove(row)


class WatchesPanel(_MarksPanel):
    noun = "watch"

    def __init__(self, session: Session) -> None:
        self._watches = session.watches
        self.log = ListView(
            [
                Heading[Hit](
                    "Hit",
                    lambda hit: hit.access.kind,
                    8,
                    icon=lambda hit: badge(hit.watched.mark.colour, hit.access.kind[0].upper()),
                ),
                Heading[Hit]("Address", lambda hit: f"{hit.access.address:#x}", 14, code=True),
                Heading[Hit]("Value", lambda hit: hit.access.text, 22, code=True),
                Heading[Hit]("By", lambda hit: hit.access.path or hit.access.thread),
                Heading[Hit]("Times", lambda hit: f"{hit.times:,}", 5, right=True),
            ],
            "Each load and store of watched bytes is logged here.",
        )
        self._tally = Line("muted")
        marks = ListView(
            [
                Heading[Watched](
                    "Name",
                    lambda each: ": ".join(filter(None, (each.mark.name, each.mark.note))),
                    icon=lambda each: badge(each.mark.colour),
                ),
                Heading[Watched]("Range", lambda each: _range(each.mark), 17, code=True),
                Heading[Watched]("Loads", lambda each: f"{each.counts['load']:,}", 5, right=True),
                Heading[Watched]("Stores", lambda each: f"{each.counts['store']:,}", 6, right=True),
            ],
            "Select bytes or a node and press F9 to see what reads or changes them.",
        )
        self.stores_only = tool_button("Stores only", self._show_hits)
        self.stores_only.setCheckable(True)
        top = bar(
            label("Hits", "heading"), self._tally, self.stores_only, tool_button("Clear", self._watches.clear_log)
        )
        super().__init__(session, marks, frame(column(top, self.log)), share=36)
        self.log.chosen.connect(
            lambda hit: session.navigator.go_to(hit.access.address, hit.access.size, hit.watched.mark.member)
        )
        self._watches.changed.connect(lambda: self._show_marks(self._watches.all))
        self._watches.hit.connect(self._show_hits)

    def mark_of(self, row: Watched) -> Mark:
        return row.mark

    def add(self, mark: Mark) -> None:
        self._watches.add(mark)

    def change(self, row: Watched, mark: Mark) -> None:
        self._watches.change(row, mark)

    def remove(self, row: Watched) -> None:
        self._watches.remove(row)

    def _show_hits(self) -> None:
        hits = [hit for hit in self._watches.hits if hit.access.kind == "store" or not self.stores_only.isChecked()]
        # New hits come in on top, and the selection moves down with its own.
        newest = self.log.rows[0].access if self.log.rows else None
        self.log.show_rows(hits, next((row for row, hit in enumerate(hits) if hit.access == newest), 0))
        self._tally.setText(f"the latest {HITS_KEPT:,}" if len(self._watches.hits) == HITS_KEPT else "latest first")
        if len(longest := max((hit.access.text for hit in hits[:50]), key=len, default="")) > 22:
            self.log.setColumnWidth(2, self.fontMetrics().horizontalAdvance("0" * min(40, len(longest))) + 18)
        self.list.viewport().update()


class BookmarksPanel(_MarksPanel):
    noun = "bookmark"

    def __init__(self, session: Session) -> None:
        marks = ListView(
            [
                Heading[Mark]("Name", lambda mark: mark.name, 26, icon=lambda mark: badge(mark.colour)),
                Heading[Mark]("Range", _range, 18, code=True),
                Heading[Mark]("Note", lambda mark: mark.note),
            ],
            "Select bytes or a node and press Ctrl+B to find them again later.",
        )
        kept = "They are kept for this input." if session.request.path else "They last until this input is closed."
        self.notes = QPlainTextEdit(placeholderText=f"Your notes. {kept}", tabChangesFocus=True)
        super().__init__(session, marks, frame(column(bar(label("Notes", "heading")), self.notes)), share=62)
        self._typing = delayed(_MS_BEFORE_SAVING, self.save_notes, self)
        self.notes.textChanged.connect(self._typing.start)
        session.bookmarks_changed.connect(self._show)

    def mark_of(self, row: Mark) -> Mark:
        return row

    def add(self, mark: Mark) -> None:
        self._session.set_bookmarks([*self.list.rows, mark])

    def change(self, row: Mark, mark: Mark) -> None:
        self._session.set_bookmarks([mark if each is row else each for each in self.list.rows])

    def remove(self, row: Mark) -> None:
        self._session.set_bookmarks([each for each in self.list.rows if each is not row])

    def save_notes(self) -> None:
        if self.notes.document().isModified():
            self.notes.document().setModified(False)
            self._session.marks.notes = self.notes.toPlainText()
            self._session.save_marks()

    def _show(self) -> None:
        self._show_marks(self._session.marks.bookmarks)
        if not self.notes.document().isModified():
            self.notes.setPlainText(self._session.marks.notes)


def _range(mark: Mark) -> str:
    return " ".join(filter(None, (f"{mark.address:#x}:{mark.size}", mark.member)))
