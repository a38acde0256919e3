"""The panels of watches and of bookmarks: the marks on the left, and their hits or the notes on the right."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from formatkit_gui.panels.mark_form import MarkForm, mark_of_selection
from formatkit_gui.state.marks import Mark
from formatkit_gui.state.session import Session
from formatkit_gui.state.watches import Hit, Watched
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.icons import badge
from formatkit_gui.widgets.parts import Panel, bar, on_keys, split, switch, tool_button
from formatkit_gui.widgets.rows import Heading, ListView
from formatkit_gui.widgets.theme import code_font

_MS_BEFORE_SAVING = 500
_VALUE_WIDTH = 12


class _MarksPanel(Panel):
    noun: str

    def __init__(self, session: Session, marks: ListView, beside: QWidget, share: int, *tools: QWidget) -> None:
        super().__init__()
        self._session = session
        self.list = marks
        self._buttons = tool_button("Edit…", self._edit), tool_button("Remove", self._remove_current)
        top = bar(tool_button(f"Add {self.noun}…", self.ask_to_add), *self._buttons, None, *tools)
        self.fill(top, split(marks, beside, share, stacked=True), focus=marks)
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
                    "Time",
                    lambda hit: time.strftime("%H:%M:%S", time.localtime(hit.at)),
                    7,
                    icon=lambda hit: badge(hit.watched.mark.colour, hit.access.kind[0].upper()),
                ),
                Heading[Hit]("Value", lambda hit: hit.access.text, _VALUE_WIDTH, code=True),
                Heading[Hit]("Field", lambda hit: session.owners.of(hit.watched.space, _watched_start(hit)), 22),
                Heading[Hit]("By", lambda hit: hit.access.path or hit.access.thread, 26),
                Heading[Hit]("Hit", lambda hit: hit.access.kind, 5),
                Heading[Hit]("Address", lambda hit: f"{hit.access.address:#x}", 14, code=True),
                Heading[Hit]("Times", lambda hit: f"{hit.times:,}", 5, right=True),
            ],
            f"Each {'change' if session.live else 'load and store'} of watched bytes is logged here, latest first.",
        )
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
        self.stores_only = switch("Stores only", self._show_hits)
        super().__init__(session, marks, self.log, 35, self.stores_only, tool_button("Clear", self._watches.clear_log))
        self.stores_only.setVisible(not session.live)
        session.owners.found.connect(self.log.viewport().update)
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
        longest = max((len(hit.access.text) for hit in hits[:50]), default=0)
        self.log.setColumnWidth(1, QFontMetrics(code_font()).horizontalAdvance("0" * min(40, max(longest, 6))) + 18)
        self.list.viewport().update()


class BookmarksPanel(_MarksPanel):
    noun = "bookmark"
    added = Signal()

    def __init__(self, session: Session) -> None:
        marks = ListView(
            [
                Heading[Mark]("Name", lambda mark: mark.name, 18, icon=lambda mark: badge(mark.colour)),
                Heading[Mark]("Range", _range, 18, code=True),
                Heading[Mark]("Note", lambda mark: mark.note),
            ],
            "Select bytes or a node and press Ctrl+B to find them again later.",
        )
        kept = "They are kept for this input." if session.request.path else "They last until this input is closed."
        self.notes = QPlainTextEdit(placeholderText=f"Your notes. {kept}", tabChangesFocus=True)
        super().__init__(session, marks, self.notes, 62)
        self.notes.setMinimumHeight(1)
        self._typing = delayed(_MS_BEFORE_SAVING, self.save_notes, self)
        self.notes.textChanged.connect(self._take_notes)
        session.bookmarks_changed.connect(self._show)

    def mark_of(self, row: Mark) -> Mark:
        return row

    def add(self, mark: Mark) -> None:
        self._session.set_bookmarks([*self.list.rows, mark])
        self.added.emit()

    def change(self, row: Mark, mark: Mark) -> None:
        self._session.set_bookmarks([mark if each is row else each for each in self.list.rows])

    def remove(self, row: Mark) -> None:
        self._session.set_bookmarks([each for each in self.list.rows if each is not row])

    def save_notes(self) -> None:
        if self.notes.document().isModified():
            self.notes.document().setModified(False)
            self._session.save_marks()

    def _take_notes(self) -> None:
        """At once, so that another window's notes are merged with what has been typed but not yet saved."""
        self._session.marks.notes = self.notes.toPlainText()
        self._typing.start()

    def _show(self) -> None:
        self._show_marks(self._session.marks.bookmarks)
        if self.notes.toPlainText() != self._session.marks.notes:
            is_unsaved = self.notes.document().isModified()
            with QSignalBlocker(self.notes):
                self.notes.setPlainText(self._session.marks.notes)
            self.notes.document().setModified(is_unsaved)


def _range(mark: Mark) -> str:
    return " ".join(filter(None, (f"{mark.address:#x}:{mark.size}", mark.member)))


def _watched_start(hit: Hit) -> int:
    """A load of a whole word may start before the watch."""
    return max(hit.access.address, hit.watched.mark.address)
