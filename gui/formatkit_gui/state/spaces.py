"""The address spaces of a session, and how the hex view gets about in one."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from formatkit import Archive, Input, Memory, Region

# Regions nearer than this are one run, so that no row lies in two.
_SHORTEST_GAP = 64
_PAGE = 4096
_LEAST_DIGITS = 6
_MOST_READ_FOR_A_WATCH = 1 << 20


class Row(NamedTuple):
    """A line of bytes or, with a `gap`, the line that stands for so many unmapped ones."""

    address: int
    gap: int = 0


class SpaceMap:
    """Steps over what is unmapped, and spreads what is present along a scroll bar.

    A stretch's share of the bar goes by the root of its size, or the heap would take it all.
    """

    def __init__(self, memory: Memory) -> None:
        self.regions = memory.regions()
        self._runs = _merged(self.regions)
        self._run_starts = [run.start for run in self._runs]
        self._shares = _merged(region for region in self.regions if region.present) or self._runs
        self._share_starts = [share.start for share in self._shares]
        self._weights = list(accumulate((math.sqrt(s.stop - s.start) for s in self._shares), initial=0.0))
        self.present = sum(region.size for region in self.regions if region.present)
        self.size = sum(share.stop - share.start for share in self._shares)
        self.first = self._runs[0].start if self._runs else 0
        self.last = self._runs[-1].stop - 1 if self._runs else 0
        # Linux maps one page at the very top, for which not every address should be padded.
        stray = len(self._runs) > 1 and self._runs[-1].start >> 63 and self.last - self._runs[-1].start < _PAGE
        self.digits = len(f"{self._runs[-2].stop - 1 if stray else self.last:x}")
        self.gutter_digits = max(_LEAST_DIGITS, self.digits)

    def step(self, address: int, distance: int, unit: int = 1) -> int:
        """The start of the `unit`-byte row that lies `distance` rows from the one with `address`."""
        if not self._runs:
            return 0
        index = self._run_index(address)
        low, high = self._bounds(index, unit)
        row = min(max(address // unit, low), high) + distance
        while row > high and index + 1 < len(self._runs):
            index, beyond = index + 1, row - high - 1
            low, high = self._bounds(index, unit)
            row = low + beyond
        while row < low and index:
            index, beyond = index - 1, low - row - 1
            low, high = self._bounds(index, unit)
            row = high - beyond
        return min(max(row, low), high) * unit

    def rows(self, top: int, count: int, width: int) -> list[Row]:
        """Up to `count` lines, from the row at `top` down."""
        rows: list[Row] = []
        for index in range(self._run_index(top), len(self._runs)):
            low, high = self._bounds(index, width)
            if rows:
                end = self._runs[index - 1].stop
                rows.append(Row(end, self._runs[index].start - end))
            low = max(low, top // width)
            rows += [Row(row * width) for row in range(low, min(high + 1, low + count))]
            if len(rows) >= count:
                break
        return rows[:count]

    def fraction(self, address: int) -> float:
        """How far along the scroll bar an address lies."""
        if (index := bisect_right(self._share_starts, address) - 1) < 0:
            return 0.0
        share, low, high = self._shares[index], self._weights[index], self._weights[index + 1]
        within = min(1.0, (address - share.start) / (share.stop - share.start))
        return (low + within * (high - low)) / self._weights[-1]

    def address_at(self, fraction: float) -> int:
        if not self._shares:
            return 0
        weight = fraction * self._weights[-1]
        index = min(bisect_right(self._weights, weight), len(self._shares)) - 1
        share, low, high = self._shares[index], self._weights[index], self._weights[index + 1]
        return min(share.stop - 1, share.start + round((weight - low) / (high - low) * (share.stop - share.start)))

    def _run_index(self, address: int) -> int:
        return max(0, bisect_right(self._run_starts, address + _SHORTEST_GAP // 2) - 1)

    def _bounds(self, index: int, unit: int) -> tuple[int, int]:
        return self._runs[index].start // unit, (self._runs[index].stop - 1) // unit


def _merged(regions: Iterable[Region]) -> list[range]:
    runs: list[range] = []
    for region in regions:
        joins = runs and region.start - runs[-1].stop < _SHORTEST_GAP
        runs.append(range(runs.pop().start if joins else region.start, region.end))
    return runs


class Space:
    """Bytes that the hex view can show.

    Those of the input or of an archive's `member` have an `input`. Bytes that a format made, say by
    unpacking, have none: each decoding makes them anew, so they can't be edited or marked.
    """

    def __init__(self, memory: Memory, input: Input | None = None, member: str | None = None) -> None:
        self.memory = memory
        self.input = input
        self.member = member
        self.map = SpaceMap(memory)
        # To show a watch every load of ten million records would take minutes and gigabytes.
        memory.eager_when_watched = self.map.present <= _MOST_READ_FOR_A_WATCH


class Spaces:
    """The input's own space, and those of the members that were opened."""

    def __init__(self, input: Input) -> None:
        self.input = input
        self.main = Space(input.memory, input)
        self._members: dict[str | None, tuple[Input, Space]] = {None: (input, self.main)}
        if input.source.archive:
            input.source.archive = _WithEdits(input.source.archive, self._members)

    def of(self, member: str | None) -> tuple[Input, Space]:
        """A member is read once, so that it keeps its edits and watches."""
        if member is not None and member not in self._members:
            input = self.input.member(member)
            self._members.setdefault(member, (input, Space(input.memory, input, member)))
        return self._members[member]

    def edited(self) -> list[Space]:
        return [space for _, space in list(self._members.values()) if space.memory.edits()]


class _WithEdits(Archive):
    """An archive's tables and checks read its members anew, and must find them as they were edited."""

    def __init__(self, stored: Archive, opened: dict[str | None, tuple[Input, Space]]) -> None:
        self._stored = stored
        self._opened = opened

    def names(self) -> Sequence[str]:
        return self._stored.names()

    def read(self, name: str) -> bytes:
        input, _ = self._opened.get(name, (None, None))
        if input is None or not input.memory.edits():
            return self._stored.read(name)
        return input.memory.peek(input.start, input.memory.present(input.start)).data
