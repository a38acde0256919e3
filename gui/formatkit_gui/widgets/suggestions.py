"""A list of completions under an entry."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QRect, QStringListModel, Signal
from PySide6.QtWidgets import QCompleter, QLineEdit

from formatkit_gui.jobs import Jobs

_LEAST_WIDTH = 520


class Suggestions(QCompleter):
    """`ask` is given what was typed, and gives the jobs and the work that find its completions, if there can be any."""

    taken = Signal()

    def __init__(self, entry: QLineEdit, ask: Callable[[str], tuple[Jobs, Callable[[], list[str]]] | None]) -> None:
        super().__init__(entry, maxVisibleItems=14)
        self._entry = entry
        self._ask = ask
        self._wanted = False
        self.offers = QStringListModel(self)
        self.setModel(self.offers)
        self.setWidget(entry)
        self.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        entry.textEdited.connect(self._look)
        entry.returnPressed.connect(self._dismiss)
        self.highlighted[str].connect(entry.setText)  # type: ignore[index]
        self.activated[str].connect(self._take)  # type: ignore[index]

    def _look(self, text: str) -> None:
        self._wanted = (asked := self._ask(text)) is not None
        if asked:
            asked[0].run(f"suggest {id(self)}", asked[1], self._offer, failed=lambda _: self._offer([]))
        else:
            self._offer([])

    def _offer(self, offers: list[str]) -> None:
        self.offers.setStringList(offers)
        if offers and self._wanted and self._entry.hasFocus():
            room = self._entry.rect()
            width = max(room.width(), _LEAST_WIDTH)
            # It grows towards the middle of the window.
            is_right = self._entry.mapTo(self._entry.window(), room.center()).x() > self._entry.window().width() / 2
            self.complete(QRect(room.width() - width if is_right else 0, 0, width, room.height()))
        elif popup := self.popup():
            popup.hide()

    def _dismiss(self) -> None:
        self._wanted = False
        self._offer([])

    def _take(self, text: str) -> None:
        """By a click. Enter has reached the entry already."""
        if self._wanted:
            self._entry.setText(text)
            self._dismiss()
            self.taken.emit()
