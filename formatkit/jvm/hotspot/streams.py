"""HotSpot's compressed streams of integers (code/compressedStream.hpp and utilities/unsigned5.hpp)."""

from __future__ import annotations

from formatkit.errors import BadDataError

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
