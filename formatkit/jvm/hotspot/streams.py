"""HotSpot's compressed streams of integers (code/compressedStream.hpp and utilities/unsigned5.hpp)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from formatkit.errors import BadDataError
from formatkit.lazy import numpy as np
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
    """The bulk form: many streams in one array of bytes, which are read in step.

    A stream is no longer `sound` once it has met an excluded byte, and its integers then mean nothing. Whether it
    has run past its own end is for the caller to see, from its position.
    """

    def __init__(self, data: NDArray[np.uint8], positions: Integers, excluded: int) -> None:
        self._data = data
        self._excluded = excluded
        self.positions = positions.copy()
        self.sound = np.ones(len(positions), np.bool_)

    def read_int(self, rows: Rows) -> Integers:
        """The next integer of each of these streams."""
        totals = self._read_bytes(rows)
        unfinished = np.flatnonzero(totals >= _FIRST_HIGH_BYTE - self._excluded)
        for place in range(1, _LONGEST_INT):
            if not len(unfinished):
                break
            digits = self._read_bytes(rows[unfinished])
            totals[unfinished] += digits << (_BITS_A_BYTE * place)
            unfinished = unfinished[digits >= _FIRST_HIGH_BYTE - self._excluded]
        return totals & _INT_MASK

    def _read_bytes(self, rows: Rows) -> Integers:
        positions = self.positions[rows]
        self.positions[rows] = positions + 1
        digits = self._data.take(positions, mode="clip").astype(np.int64)
        if self._excluded:
            digits -= self._excluded
            self.sound[rows[digits < 0]] = False
        return digits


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
