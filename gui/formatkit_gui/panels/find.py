"""Finds bytes, text or a pointer across the space that the hex view shows."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QComboBox

from formatkit import FormatkitError, plural
from formatkit_gui.state import search
from formatkit_gui.state.selection import ascii_text
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import Panel, bar, entry, label, named, sentence
from formatkit_gui.widgets.rows import Heading, ListView

MOST_MATCHES = 10_000

_BYTES_SHOWN = 12


class FindPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._space = session.selection.space
        self._size = 0
        self.kind = named(QComboBox(), "What to find")
        self.kind.addItems(list(search.KINDS))
        self.entry = entry(search.KINDS[self.kind.currentText()], "find")
        self.tally = label(role="muted")
        self.list = ListView(
            [
                Heading[int]("Address", hex, 14, code=True),
                Heading[int]("Text", lambda address: ascii_text(self._bytes(address)), _BYTES_SHOWN, code=True),
                Heading[int]("In", lambda address: session.owners.of(self._space, address) or self._region(address)),
            ],
            "Type what to look for and press Enter. F3 goes to the next match.",
        )
        self.fill(bar(self.kind, self.entry, self.tally), self.list, focus=self.entry)
        self.kind.currentTextChanged.connect(lambda kind: self.entry.setPlaceholderText(search.KINDS[kind]))
        self.entry.returnPressed.connect(self._find)
        self.list.chosen.connect(lambda address: session.navigator.go_within(self._space, address, self._size))
        session.owners.found.connect(self.list.viewport().update)
        session.jobs.cancelled.connect(self._cancelled)

    def find_pointers(self, address: int) -> None:
        self.kind.setCurrentText("Pointer")
        self.entry.setText(hex(address))
        self._find()

    def _find(self) -> None:
        self._session.jobs.drop("find")
        self.list.show_rows([], None)
        self._space = self._session.selection.space
        try:
            pattern = search.parse_pattern(self.kind.currentText(), self.entry.text(), self._space.memory)
        except FormatkitError as error:
            self.tally.clear()
            self.list.placeholder = sentence(str(error))
            return
        self._size = len(pattern.data)
        self.list.placeholder = "Searching…"
        self.tally.setText("Searching…")
        matches = partial(search.find, self._space.memory, pattern, MOST_MATCHES)
        self._session.jobs.stream("find", matches, self._found, self._finish, label="Searching")

    def _found(self, addresses: list[int]) -> None:
        self.list.show_rows([*self.list.rows, *addresses])
        if len(self.list.rows) == len(addresses):
            self.list.pick(0)

    def _finish(self, ending: str = "") -> None:
        count = len(self.list.rows)
        self.tally.setText(
            f"The first {count:,} matches" if count == MOST_MATCHES else plural(count, "match", "matches") + ending
        )
        self.list.placeholder = f"No match{ending}."

    def _cancelled(self, channel: str) -> None:
        if channel == "find":
            self._finish(" before it was cancelled")

    def _bytes(self, address: int) -> bytes:
        memory = self._space.memory
        return memory.peek(address, memory.present(address, _BYTES_SHOWN)).data

    def _region(self, address: int) -> str:
        region = self._space.memory.region_at(address)
        return "  ".join(filter(None, (region.label, region.permissions))) if region else ""
