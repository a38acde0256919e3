"""Ranges that are marked unreadable, and what lies beneath them until the mark is taken off."""

from __future__ import annotations

from formatkit.memory.overlay import Overlay
from formatkit.memory.pages import PageStore
from formatkit.memory.regions import ADDRESS_LIMIT, Region, RegionMap


class UnreadableRanges:
    """The caller holds the store's lock, and has it forget the pages that change."""

    def __init__(self, store: PageStore) -> None:
        self._store = store
        self._marks = RegionMap()
        self._regions = RegionMap()
        self._edits = Overlay()

    def mark(self, mark: Region) -> None:
        store = self._store
        self.lift(mark.start, mark.end)
        for region in store.regions.within(mark.start, mark.end):
            self._regions.add(region)
        _move(store.overlay, self._edits, mark)
        self._marks.add(mark)
        store.regions.add(mark)

    def lift(self, start: int, end: int) -> list[Region]:
        """Bring back what the marks in a range cover. Returns those of the regions that are back."""
        store, restored = self._store, self._regions.within(start, end)
        for mark in self._marks.within(start, end):
            store.regions.remove(mark.start, mark.end)
            _move(self._edits, store.overlay, mark)
        for region in restored:
            store.regions.add(region)
        self._marks.remove(start, end)
        self._regions.remove(start, end)
        return restored

    def mark_again(self) -> None:
        """For when the store has been given new regions."""
        marks = self._marks.within(0, ADDRESS_LIMIT)
        self._marks, self._regions = RegionMap(), RegionMap()
        for mark in marks:
            self.mark(mark)


def _move(source: Overlay, target: Overlay, span: Region) -> None:
    for address, data in source.edits(span.start, span.size):
        target.store(address, data)
    source.discard(span.start, span.size)
