"""What has been worked out from an input's memory, kept for as long as it holds."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from formatkit.memory.overlay import pages_of
from formatkit.memory.space import Memory

T = TypeVar("T")
Subject = TypeVar("Subject")


class _Result:
    def __init__(self, keeps_reading: bool) -> None:
        self.keeps_reading = keeps_reading
        self.value: Any = None
        self.pages: set[int] = set()
        self.uses: set[_Result] = set()

    def read_any(self, spans: list[range]) -> bool:
        """Whether it, or a result that it was made from, read a page whose number is in one of the spans."""
        read_itself = any(page in span for span in spans for page in self.pages)
        return read_itself or any(used.read_any(spans) for used in self.uses)


class _BeingMade(threading.local):
    result: _Result | None = None


class Results:
    """A change of memory drops every result.

    A new watch changes nothing, so it drops only those that read its pages: making them again shows it their loads.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._generation = memory.generation
        self._watches = memory.watches
        self._results: dict[object, _Result] = {}
        self._locks: dict[object, threading.RLock] = {}
        self._being_made = _BeingMade()

    def get(self, make: Callable[[Subject], T], subject: Subject, keeps_reading: bool) -> T:
        if self._generation != self._memory.generation or self._watches is not self._memory.watches:
            self._drop_outdated()
        results = self._results
        if (result := results.get(make)) is None:
            # Threads that want the same thing wait for the first. What is cached never depends on itself.
            with self._locks.setdefault(make, threading.RLock()):
                result = results[make] = results.get(make) or self._make(make, subject, keeps_reading)
        if user := self._being_made.result:
            user.uses.add(result)
        value: T = result.value
        return value

    def _make(self, make: Callable[[Subject], Any], subject: Subject, keeps_reading: bool) -> _Result:
        user, result = self._being_made.result, _Result(keeps_reading)
        self._being_made.result = result
        try:
            with self._memory.pages_read() as result.pages:
                result.value = make(subject)
        finally:
            self._being_made.result = user
        return result

    def _drop_outdated(self) -> None:
        generation, watches = self._memory.generation, self._memory.watches
        spans = [pages_of(watch.address, watch.size) for watch in watches if watch not in self._watches]
        if generation != self._generation:
            self._results, self._locks = {}, {}
        elif spans:
            for make, result in list(self._results.items()):
                if result.keeps_reading or result.read_any(spans):
                    self._results.pop(make, None)
        self._generation, self._watches = generation, watches
