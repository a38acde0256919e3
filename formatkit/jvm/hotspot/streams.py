"""HotSpot's compressed streams of integers (code/compressedStream.hpp and utilities/unsigned5.hpp)."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit.errors import BadDataError
from formatkit.lazy import numpy as np
from formatkit.memory.bulk import Gathered
from formatkit.memory.space import Memory

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Integers = NDArray[np.int64]
    Rows = NDArray[np.intp]

_FIRST_HIGH_BYTE = 192
_BITS_A_BYTE = 6
_LONGEST_INT = 5
_INT_MASK = 0xFFFFFFFF


class CompressedStream:
    """Reads `data`, which lies at `at`, from `position` on.

    `excluded` is how many of the lowest byte values the coding leaves unused: 1 from JDK 20 on, and 0 before.
    """

    __slots__ = ("at", "data", "excluded", "position")

    def __init__(self, data: bytes, at: int, excluded: int, position: int = 0) -> None:
        self.data = data
        self.at = at
        self.excluded = excluded
        self.position = position

    @property
    def address(self) -> int:
        """Of the next byte."""
        return self.at + self.position

    def read_byte(self) -> int:
        if not 0 <= self.position < len(self.data):
            raise BadDataError(f"a compressed stream runs past its {len(self.data):,} bytes", self.at, len(self.data))
        self.position += 1
        return self.data[self.position - 1]

    def read_int(self) -> int:
        """As UNSIGNED5::read_uint: each high byte is followed by another, up to five in all."""
        total = 0
        for place in range(_LONGEST_INT):
            if (byte := self.read_byte()) < self.excluded:
                raise BadDataError(
                    "a compressed integer has a zero byte, which its coding excludes", self.address - 1, 1
                )
            total += (byte - self.excluded) << (_BITS_A_BYTE * place)
            if byte < _FIRST_HIGH_BYTE:
                break
        return total & _INT_MASK

    def read_signed(self) -> int:
        """The sign is the lowest bit."""
        value = self.read_int()
        return (value >> 1) ^ -(value & 1)


class CompressedStreams:
    """The bulk form: many streams, which are read in step. `fetch` gives the bytes at some positions.

    A stream is no longer `sound` once it has met a byte that is absent or excluded. Its integers then mean nothing.
    """

    def __init__(self, fetch: Callable[[Integers], Gathered], positions: Integers, excluded: int) -> None:
        self._fetch = fetch
        self._excluded = excluded
        self.positions = positions.copy()
        self.sound = np.ones(len(positions), np.bool_)

    def read_int(self, rows: Rows) -> Integers:
        """The next integer of each of these streams."""
        totals, unfinished = np.zeros(len(rows), np.int64), np.arange(len(rows))
        for place in range(_LONGEST_INT):
            if not len(rows):
                break
            stored, present = self._fetch(self.positions[rows])
            self.positions[rows] += 1
            self.sound[rows[~present | (stored < self._excluded)]] = False
            totals[unfinished] += (stored.astype(np.int64) - self._excluded) << (_BITS_A_BYTE * place)
            goes_on = stored >= _FIRST_HIGH_BYTE
            rows, unfinished = rows[goes_on], unfinished[goes_on]
        return totals & _INT_MASK


def padded_bytes(memory: Memory, addresses: range) -> bytes:
    """A part of an nmethod that was padded to a whole word. A snapshot does not learn of this read.

    In malloc memory the padding is whatever lay there before, so a snapshot leaves it out, and it may be absent.
    """
    data, absent = memory.peek(addresses.start, len(addresses))
    if absent:
        data = data[: absent.index(1)]
        if len(addresses) - len(data) >= memory.word_size:
            raise memory.fault(addresses.start + len(data))
    return memory.read(addresses.start, len(data)) if memory.watches else data
