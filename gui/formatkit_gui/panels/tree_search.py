"""Searches the tree."""

from __future__ import annotations

from functools import partial
from itertools import islice

from PySide6.QtWidgets import QWidget

from formatkit_gui.state import walks
from formatkit_gui.state.items import Route
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import (
    entry,
    label,
    on_keys,
    row,
)

_MOST_MATCHES = 1000


class TreeSearch(QWidget):
    """Enter goes to the next match after the selected node and Shift+Enter back, in collapsed nodes too."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._matches: list[Route] | None = None
        self._position: int | None = None
        self._finished = False
        self.tally = label(role="muted")
        self.entry = entry("Search the tree", "find")
        self.entry.setMaximumWidth(170)
        self.setLayout(row(self.tally, self.entry))
        self.setFocusProxy(self.entry)
        self.entry.textChanged.connect(self._forget)
        self.entry.returnPressed.connect(partial(self._step, 1))
        on_keys(self.entry, "Shift+Return", partial(self._step, -1))
        session.navigator.tree_changed.connect(self._forget)
        session.jobs.cancelled.connect(self._cancelled)

    def _forget(self) -> None:
        self._session.jobs.drop("tree search")
        self._matches = None
        self.tally.clear()

    def _cancelled(self, channel: str) -> None:
        if channel == "tree search":
            self._forget()

    def _step(self, direction: int) -> None:
        outline, text = self._session.navigator.outline, self.entry.text().strip()
        if self._matches:
            self._go(0 if self._position is None else self._position + direction)
        elif outline and text and self._matches is None:
            self._matches, self._position, self._finished = [], None, False
            matches = islice(walks.matches(outline, text), _MOST_MATCHES)
            self._session.jobs.stream(
                "tree search", lambda: matches, self._found, self._finish, label="Searching the tree"
            )

    def _found(self, route: Route) -> None:
        assert self._matches is not None
        self._matches.append(route)
        item = self._session.navigator.item
        if self._position is None and (item is None or route >= item.route):
            self._go(len(self._matches) - 1)
        self._count()

    def _finish(self) -> None:
        self._finished = True
        if self._matches and self._position is None:
            self._go(0)
        self._count()

    def _go(self, position: int) -> None:
        assert self._matches
        self._position = position % len(self._matches)
        self._session.navigator.reveal(self._matches[self._position])
        self._count()

    def _count(self) -> None:
        count = len(self._matches or ())
        more = "" if self._finished and count < _MOST_MATCHES else "+"
        self.tally.setText(f"{(self._position or 0) + 1} of {count:,}{more}" if count else "No match")
