"""Sets the user's watches on memory, and logs their hits."""

from __future__ import annotations

import time
from collections import Counter, deque
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from formatkit import Access, Watch
from formatkit_gui.state.marks import Mark
from formatkit_gui.state.spaces import Space, Spaces
from formatkit_gui.timers import every

HITS_KEPT = 2000
UNLOGGED = "naming a field"
"""Loads under this name are the log's own."""

_MS_BETWEEN_UPDATES = 100


class Watched:
    """A mark that is set as a watch. `counts` has its loads and stores, those that left the log too."""

    def __init__(self, mark: Mark, space: Space, inbox: deque[Hit], logs_loads: bool) -> None:
        self.mark = mark
        self.space = space
        self.memory = space.memory
        self.counts: Counter[str] = Counter()
        self._logs_loads = logs_loads
        self.watch: Watch = space.memory.watch(mark.address, mark.size, partial(self._hit, inbox))

    def _hit(self, inbox: deque[Hit], access: Access) -> None:
        # On whichever thread reads, so it only queues.
        if access.kind == "store" or (self._logs_loads and not access.path.startswith(UNLOGGED)):
            self.counts[access.kind] += 1
            inbox.append(Hit(self, access, time.time()))


class Hit(NamedTuple):
    """An access, made so many `times` over, and last at the time `at`."""

    watched: Watched
    access: Access
    at: float
    times: int = 1


class Watches(QObject):
    """`hits` has the latest first. Of a live process only stores are logged, which our own loads would bury."""

    changed = Signal()
    hit = Signal()

    def __init__(self, spaces: Spaces, is_live: bool, parent: QObject) -> None:
        super().__init__(parent)
        self._spaces = spaces
        self.all: list[Watched] = []
        self.hits: list[Hit] = []
        self._is_live = is_live
        self._log: dict[object, Hit] = {}
        self._inbox: deque[Hit] = deque(maxlen=HITS_KEPT)
        self._touched: dict[Watched, set[tuple[int, int, str]]] = {}
        every(_MS_BETWEEN_UPDATES, self.flush, self)

    def within(self, space: Space) -> list[Watched]:
        return [watched for watched in self.all if watched.memory is space.memory]

    def touched(self, watched: Watched, address: int, size: int) -> list[tuple[int, int, str]]:
        """The address, size and kind of each logged access of a watch that overlaps a range."""
        return [each for each in self._touched.get(watched, ()) if address - each[1] < each[0] < address + size]

    def add(self, mark: Mark) -> None:
        self.all.append(self._set(mark))
        self.changed.emit()

    def change(self, watched: Watched, mark: Mark) -> None:
        if (mark.address, mark.size) == (watched.mark.address, watched.mark.size):
            watched.mark = mark
        else:
            watched.memory.unwatch(watched.watch)
            self.all[self.all.index(watched)] = self._set(mark)
        self.changed.emit()

    def remove(self, watched: Watched) -> None:
        watched.memory.unwatch(watched.watch)
        self.all.remove(watched)
        self.changed.emit()

    def clear_log(self) -> None:
        self._inbox.clear()
        self._log.clear()
        for watched in self.all:
            watched.counts.clear()
        self._index()

    def flush(self) -> None:
        """Move what other threads have queued into the log."""
        if count := len(self._inbox):
            for _ in range(count):
                self._record(self._inbox.popleft())
            self._index()

    def _record(self, hit: Hit) -> None:
        # Each decoding repeats the same loads, which would soon bury the stores.
        access = hit.access
        key = (hit.watched, access.address, access.data, access.path) if access.kind == "load" else object()
        earlier = self._log.get(key)
        self._log[key] = hit._replace(times=earlier.times + 1) if earlier else hit
        if len(self._log) > HITS_KEPT:
            del self._log[next(iter(self._log))]

    def _set(self, mark: Mark) -> Watched:
        return Watched(mark, self._spaces.of(mark.member)[1], self._inbox, not self._is_live)

    def _index(self) -> None:
        self.hits, self._touched = list(reversed(self._log.values())), {}
        for watched, access, *_ in self.hits:
            self._touched.setdefault(watched, set()).add((access.address, access.size, access.kind))
        self.hit.emit()
