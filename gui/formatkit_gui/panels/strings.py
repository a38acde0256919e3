"""The text in the space that the hex view shows. It is looked for only while the panel is open."""

from __future__ import annotations

from functools import partial

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox

from formatkit import plural
from formatkit_gui.state import strings
from formatkit_gui.state.session import Session
from formatkit_gui.state.strings import MOST_STRINGS, String
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.parts import Line, Panel, bar, entry, frame, named, row
from formatkit_gui.widgets.rows import Heading, ListView

_CHANNEL = "strings"
_LENGTHS = (3, 4, 5, 6, 8, 10, 16, 32)
_USUAL_LENGTH = 6
_MS_BEFORE_LOOKING = 250


class StringsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._space = session.selection.space
        self._asked: tuple[object, int, str, int] | None = None
        self._keeps_rows = False
        self._found: list[String] = []
        self.filter = entry("Filter by any text", "filter")
        self.shortest = named(QComboBox(), "The least length of a string", show=True)
        for length in _LENGTHS:
            self.shortest.addItem(f"{length}+ characters", length)
        self.shortest.setCurrentIndex(_LENGTHS.index(_USUAL_LENGTH))
        self.tally = Line("muted")
        digits = self._space.map.gutter_digits + len("0x")
        self.list = ListView(
            [
                Heading[String]("Address", lambda string: hex(string.address), digits, code=True),
                Heading[String]("Text", lambda string: string.text),
                Heading[String]("Encoding", lambda string: string.encoding, len("UTF-16LE")),
            ]
        )
        footer = frame(row(self.tally, margins=(9, 3)), "footer")
        self.fill(bar(self.filter, self.shortest), self.list, footer, focus=self.filter)
        self._soon = delayed(_MS_BEFORE_LOOKING, self._look, self)
        for signal in (self.filter.textChanged, session.bytes_changed):
            signal.connect(lambda: self._soon.start())
        self.filter.returnPressed.connect(self._look)
        self.shortest.currentIndexChanged.connect(self._look)
        self.list.chosen.connect(self._show_bytes)
        session.selection.sought.connect(self._follow_space)
        session.jobs.cancelled.connect(self._cancelled)

    def showEvent(self, event: QShowEvent) -> None:
        self._look()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._session.jobs.runs(_CHANNEL):
            self._session.jobs.drop(_CHANNEL)
            self._asked = None

    def _follow_space(self) -> None:
        if self._session.selection.space is not self._space:
            self._look()

    def _look(self) -> None:
        self._soon.stop()
        space, shortest, wanted = self._session.selection.space, self.shortest.currentData(), self.filter.text()
        # A live process has new bytes at each poll, which must not start the search over.
        asked = space, shortest, wanted, 0 if self._session.live else space.memory.generation
        if not self.isVisible() or asked == self._asked:
            return
        # After an edit the old rows stay, and keep their place, until all the new ones are there.
        self._keeps_rows = self._asked is not None and asked[:-1] == self._asked[:-1]
        self._asked, self._space, self._found = asked, space, []
        if not self._keeps_rows:
            self.list.show_rows([], None)
        self.list.placeholder = "Searching…"
        self.tally.setText("Searching…")
        work = partial(strings.find, space.memory, shortest, wanted)
        self._session.jobs.stream(_CHANNEL, work, self._take, self._finish, label="Finding strings")

    def _take(self, found: list[String]) -> None:
        self._found = self._found + found
        if not self._keeps_rows:
            self.list.show_rows(self._found)

    def _finish(self, ending: str = "") -> None:
        self.list.show_rows(self._found)
        self.list.placeholder = f"No string was found{ending}."
        if len(self._found) == MOST_STRINGS:
            self.tally.setText(f"The first {MOST_STRINGS:,}; a filter searches all the bytes")
        else:
            self.tally.setText(plural(len(self._found), "string") + ending)

    def _cancelled(self, channel: str) -> None:
        if channel == _CHANNEL:
            self._asked = None
            self._finish(" before the search was cancelled")

    def _show_bytes(self, string: String) -> None:
        self._session.navigator.go_within(self._space, string.address, string.size)
