"""Reads the rest of the tree on show in the background: counts its big arrays, and checks all of it for damage."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QObject, Signal

from formatkit_gui.jobs import Jobs
from formatkit_gui.state import walks
from formatkit_gui.state.outline import Outline

_COUNTING, _CHECKING = "count", "damage"
CHANNELS = (_COUNTING, _CHECKING)
_SECONDS_BETWEEN_COUNTS = 0.3


class ReadingOn(QObject):
    """`grown` follows new counts, sizes or rows in the items. `checked` gives a Damage, once or twice for a tree.

    Once it `is_cancelled`, the tree is read no further than the user goes in it.
    """

    grown = Signal()
    checked = Signal(object)

    def __init__(self, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._outline: Outline | None = None
        self._arrays_seen = 0
        self.is_cancelled = False
        jobs.cancelled.connect(self._cancelled)

    def start(self, outline: Outline | None) -> None:
        self.stop()
        self._outline, self._arrays_seen, self.is_cancelled = outline, 0, False
        if outline:
            check = partial(walks.damage, outline)
            self._jobs.stream(_CHECKING, check, self._take_damage, label="Checking the tree")
            self.look()

    def stop(self) -> None:
        self.is_cancelled = True
        for channel in CHANNELS:
            self._jobs.drop(channel)

    def look(self) -> None:
        """More rows were made, among which may be an array that has no count."""
        if (outline := self._outline) and len(outline.uncounted) > self._arrays_seen and not self.is_cancelled:
            self._arrays_seen = len(outline.uncounted)
            self._jobs.stream(_COUNTING, partial(_count, outline), self._show_growth, label="Counting")
        elif self.is_cancelled:
            self._catch_up()

    def _take_damage(self, damage: walks.Damage) -> None:
        self.checked.emit(damage)
        if damage.has_read_on:
            self._catch_up()

    def _catch_up(self) -> None:
        if self._outline:
            self._jobs.run("catch up", self._outline.catch_up, self._show_growth)

    def _show_growth(self, _: None) -> None:
        self.grown.emit()

    def _cancelled(self, channel: str) -> None:
        if channel in CHANNELS:
            self.is_cancelled = True
            self._catch_up()


def _count(outline: Outline) -> Iterator[None]:
    """It yields whenever the items have been brought up to date."""
    shown_at = time.monotonic()
    for children in outline.uncounted:
        while not children.is_counted:
            outline.count_on(children)
            if time.monotonic() - shown_at > _SECONDS_BETWEEN_COUNTS:
                outline.catch_up()
                yield None
                shown_at = time.monotonic()
    outline.catch_up()
    yield None
