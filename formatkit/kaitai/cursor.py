"""A Kaitai stream that reads through Memory."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from kaitaistruct import KaitaiStream

from formatkit.errors import BadDataError, FaultError
from formatkit.kaitai.failures import CannotSkimError, NegativeSizeError, ShortError
from formatkit.kaitai.numbers import NUMBER_LAYOUTS
from formatkit.memory.space import Memory
from formatkit.model.text import plural

if TYPE_CHECKING:
    from formatkit.kaitai.deferred import Deferred
    from formatkit.kaitai.reading import Reading, Span

ReadItem = Callable[[Any, int, list[Any]], bool | None]
"""Reads the element of an index from a stream, appends it to a list, and says if a `repeat-until` ends with it."""

_FIRST_LOOK = 64
_LONGEST_LOOK = 1 << 20


class Position(NamedTuple):
    """A stream's next byte, and the bits of the one before that are still to be read."""

    byte: int
    bits: int
    bits_left: int
    little: bool

    @property
    def bit(self) -> int:
        return 8 * self.byte - self.bits_left

    @property
    def packed_bits(self) -> int:
        """`bits` and their number in one byte."""
        return (1 << self.bits_left) | self.bits

    @classmethod
    def unpacked(cls, byte: int, packed_bits: int, little: bool) -> Position:
        bits_left = packed_bits.bit_length() - 1
        return cls(byte, packed_bits ^ (1 << bits_left), bits_left, little)


class Cursor(KaitaiStream):  # type: ignore[misc]
    """The `length` bytes from `base`; with no length, whatever memory has from there on.

    A substream belongs to the field `owner`. Its length may claim more than the stream around it has,
    so `reach` is how far it can really be read, and `bound` the stream that sets that end. After an array
    that was put off, the stream is `unsettled`: its position is worked out only if something asks for it.
    """

    def __init__(
        self, reading: Reading, memory: Memory, base: int, length: int | None, owner: Span | None = None
    ) -> None:
        self.reading = reading
        self.memory = memory
        self.base = base
        self.length = length
        self.owner = owner
        self.reach = (1 << 64) - base if length is None else length
        self.bound = self
        self.position = 0
        self.bits = 0
        self.bits_left = 0
        self.little = False
        self.unsettled: Deferred | None = None
        self._present: int | None = None

    def tell(self) -> Position:
        return Position(self.position, self.bits, self.bits_left, self.little)

    def go_to(self, position: Position) -> None:
        self.position, self.bits, self.bits_left, self.little = position
        self.unsettled = None

    def position_of(self, bit: int, little: bool) -> Position:
        """That of a stream which has read so many bits, the last of them in this order."""
        byte, bits_left = (bit + 7) // 8, -bit % 8
        last = self.memory.peek(self.base + byte - 1, 1).data[0] if bits_left else 0
        bits = last >> (8 - bits_left) if little else last & ((1 << bits_left) - 1)
        return Position(byte, bits, bits_left, little)

    def settle(self) -> None:
        """Go to the end of the array that was put off. One that has failed stays, to stop the next field."""
        if array := self.unsettled:
            self.go_to(array.end)
            self.unsettled = array if array.has_failed else None

    def require_in_step(self) -> None:
        """While a Skimmer runs ahead, no other stream is where the parser thinks."""
        if self.reading.is_skimming:
            raise CannotSkimError

    def pos(self) -> int:
        self.require_in_step()
        self.settle()
        return self.position

    def size(self) -> int:
        if self.length is not None:
            return self.length
        if self._present is None:
            self._present = self.memory.present(self.base)
        return self._present

    def is_eof(self) -> bool:
        self.require_in_step()
        if self.unsettled:
            self.settle()
        return not self.bits_left and self.position >= self.size()

    def seek(self, position: int) -> None:
        if position < 0:
            raise BadDataError(f"its position is negative ({position})")
        self.position, self.bits, self.bits_left, self.unsettled = position, 0, 0, None

    def align_to_byte(self) -> None:
        if not self.bits_left:
            return
        # The fields that have read nothing yet start at the next byte, not at the bits being skipped.
        span, skipped = self.reading.current, 8 * self.position - self.bits_left
        while span.stream is self and span.start == skipped and span.parent:
            span.start += self.bits_left
            span = span.parent
        self.bits = self.bits_left = 0

    def read_bits_int_be(self, count: int) -> int:
        self.little = False
        return int(super().read_bits_int_be(count))

    def read_bits_int_le(self, count: int) -> int:
        self.little = True
        return int(super().read_bits_int_le(count))

    def read_bytes(self, size: int) -> bytes:
        self.align_to_byte()
        if size > self.reading.limits.string and self.available(size) == size:
            self.reading.limits.require("string", size, "its size in bytes", self.base + self.position)
        return self._read_bytes_not_aligned(size)

    def read_bytes_full(self) -> bytes:
        return self.read_bytes(max(0, self.size() - self.position))

    def read_bytes_term(self, term: int, include: bool, consume: bool, required: bool) -> bytes:
        return self.read_bytes_term_multi(bytes([term]), include, consume, required)

    def read_bytes_term_multi(self, term: bytes, include: bool, consume: bool, required: bool) -> bytes:
        self.align_to_byte()
        length, found = self._search(term)
        if not found:
            region = self.memory.region_at(self.base + self.position + length)
            at_end = self.position + length >= self.length if self.length is not None else region is None
            if required or not at_end:
                raise self.shortage(length + 1, f"a terminator ({term.hex(' ')}) after {self.base + self.position:#x}")
            return self.read_bytes(length)
        data = self.read_bytes(length + len(term))
        self.position -= 0 if consume else len(term)
        return data if include else data[:length]

    def available(self, size: int) -> int:
        """How many of the next `size` bytes can be read."""
        size = min(size, self.reach - self.position)
        return self.memory.present(self.base + self.position, size) if size > 0 else 0

    def shortage(self, size: int, wanted: str = "") -> ShortError:
        """The error for `size` bytes that are not all there."""
        address = self.base + self.position
        end = address + self.available(size)
        if not self.reach and not self.owner:
            why = "the data is empty"
        elif end >= self.base + self.reach:
            owner, end = self.bound.owner, self.base + self.reach
            why = f"{owner.path if owner else 'the data'} ends at {end:#x}"
        elif (fault := self.memory.fault(end)).reason == "unmapped" and end and self.memory.has(end - 1):
            why = f"the data ends at {end:#x}"
        else:
            why = str(fault)
        wanted = wanted or f"{plural(size, 'byte')} at {address:#x}"
        return ShortError(f"needs {wanted}, but {why}", address, size)

    def _read_bytes_not_aligned(self, size: int) -> bytes:
        address = self.base + self.position
        if size <= 0:
            if size < 0:
                raise NegativeSizeError(f"its size is negative ({size})", address)
            return b""
        if self.position + size > self.reach or (size > _LONGEST_LOOK and self.available(size) < size):
            raise self.shortage(size)
        try:
            data = self.memory.read(address, size)
        except FaultError:
            raise self.shortage(size) from None
        self.position += size
        self.reading.scope.budget.earn(address, size)
        return data

    def _search(self, term: bytes) -> tuple[int, bool]:
        """How many bytes lie before a terminator, or else before the end; and whether there is one."""
        address, searched, look = self.base + self.position, 0, _FIRST_LOOK
        while True:
            data, absent = self.memory.peek(
                address + searched, max(0, min(look, self.reach - self.position - searched))
            )
            data = data[: absent.index(1)] if absent and 1 in absent else data
            index = data.find(term)
            while index > 0 and index % len(term):
                index = data.find(term, index + 1)
            if index >= 0:
                return searched + index, True
            searched += len(data)
            if len(data) < look:
                self.reading.scope.budget.spend_on(searched)
                return searched, False
            self.reading.limits.require("string", searched, "the number of bytes with no terminator", address)
            look = min(2 * look, _LONGEST_LOOK)


def _number_reader(layout: struct.Struct) -> Callable[[Cursor], Any]:
    size, unpack, little = layout.size, layout.unpack, layout.format[0] == "<"

    def read(cursor: Cursor) -> Any:
        if cursor.bits_left:
            cursor.align_to_byte()
        cursor.little = little
        if cursor.memory.watches:
            with cursor.memory.decoding("", "little" if little else "big"):
                return unpack(cursor._read_bytes_not_aligned(size))[0]
        return unpack(cursor._read_bytes_not_aligned(size))[0]

    return read


# As the runtime's own, but these note the byte order, which the mask of a `-bits` instance needs.
for _type, _layout in NUMBER_LAYOUTS.items():
    setattr(Cursor, f"read_{_type}", _number_reader(_layout))
