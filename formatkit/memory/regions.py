"""Which addresses exist, to the byte."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from formatkit.memory.backing import Backing

ADDRESS_LIMIT = 1 << 64


class Region(NamedTuple):
    """The addresses [start, end). Without a backing they are missing, and `why_missing` says why.

    `label` names what the process had there, such as a library's path. `permissions` is like "r-x".
    """

    start: int
    end: int
    backing: Backing | None = None
    offset: int = 0
    label: str = ""
    permissions: str = ""
    why_missing: str = ""

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def present(self) -> bool:
        return self.backing is not None

    def clipped(self, start: int, end: int) -> Region:
        """The part of this region that lies in [start, end)."""
        low, high, backing, offset, label, permissions, why_missing = self
        if start <= low and high <= end:
            return self
        start = max(start, low)
        return Region(start, min(end, high), backing, offset + start - low, label, permissions, why_missing)


class RegionMap:
    """Sorted regions that never overlap. A later one replaces what it covers."""

    def __init__(self, ordered: Iterable[Region] = ()) -> None:
        self._regions = list(ordered)
        self._starts = [region.start for region in self._regions]

    def __len__(self) -> int:
        return len(self._regions)

    def add(self, region: Region) -> None:
        if not self._regions or region.start >= self._regions[-1].end:
            self._starts.append(region.start)
            self._regions.append(region)
        else:
            self._replace(region.start, region.end, [region])

    def covered_with(self, regions: Iterable[Region]) -> RegionMap:
        """A copy with each of these regions added. Those that come in order take one pass in all."""
        merged: list[Region] = []
        out_of_order: list[Region] = []
        below = iter(self._regions)
        old, position = next(below, None), 0
        for region in regions:
            start = region.start
            if out_of_order or start < position:
                out_of_order.append(region)
                continue
            while old and old.start < start:
                if position < min(start, old.end):
                    merged.append(old.clipped(position, start))
                if old.end > start:
                    break
                old = next(below, None)
            merged.append(region)
            position = region.end
        result = RegionMap([*merged, *self.within(position, ADDRESS_LIMIT)])
        for region in out_of_order:
            result.add(region)
        return result

    def remove(self, start: int, end: int) -> None:
        self._replace(start, end, [])

    def find(self, address: int) -> Region | None:
        index = bisect_right(self._starts, address) - 1
        return self._regions[index] if index >= 0 and address < self._regions[index].end else None

    def before(self, address: int) -> Region | None:
        """The last region that starts at or below `address`."""
        index = bisect_right(self._starts, address) - 1
        return self._regions[index] if index >= 0 else None

    def within(self, start: int, end: int) -> list[Region]:
        """The regions that touch [start, end), clipped to it."""
        if regions := self._regions[self._touching(start, end)]:
            regions[0] = regions[0].clipped(start, end)
            regions[-1] = regions[-1].clipped(start, end)
        return regions

    def _touching(self, start: int, end: int) -> slice:
        first = bisect_right(self._starts, start)
        if first and start < min(end, self._regions[first - 1].end):
            first -= 1
        return slice(first, max(first, bisect_left(self._starts, end)))

    def _replace(self, start: int, end: int, new: list[Region]) -> None:
        touched = self._touching(start, end)
        if old := self._regions[touched]:
            if old[0].start < start:
                new.insert(0, old[0].clipped(0, start))
            if old[-1].end > end:
                new.append(old[-1].clipped(end, ADDRESS_LIMIT))
        self._regions[touched] = new
        self._starts[touched] = [region.start for region in new]
