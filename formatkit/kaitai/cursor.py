"""A Kaitai stream that reads through Memory."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kaitaistruct import KaitaiStream

from formatkit.errors import BadDataError, FaultError
from formatkit.kaitai.failures import NegativeSizeError, ShortError
from formatkit.memory.space import Memory
from formatkit.model.text import plural

if TYPE_CHECKING:
    from formatkit.kaitai.reading import Reading, Span

NUMBER_CODES = {
    "u1": "B", "s1": "b", "u2": "H", "s2": "h", "u4": "I", "s4": "i", "u8": "Q", "s8": "q", "f4": "f", "f8": "d",
}  # fmt: skip

_FIRST_LOOK = 64
_LONGEST_LOOK = 1 << 20


class Cursor(KaitaiStream):  # type: ignore[misc]
    """The `length` bytes from `base`; with no length, whatever memory has from there on.

    A substream belongs to the field `owner`. Its length may claim more than the stream around it has,
    so `reach` is how far it can really be read, and `bound` the stream that sets that end.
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
        self._present: int | None = None

    def pos(self) -> int:
        return self.position

    def size(self) -> int:
        if self.length is not None:
            return self.length
        if self._present is None:
            self._present = self.memory.present(self.base)
        return self._present

    def is_eof(self) -> bool:
        return not self.bits_left and self.position >= self.size()

    def seek(self, position: int) -> None:
        if position < 0:
            raise BadDataError(f"its position is negative ({position})")
        self.position, self.bits, self.bits_left = position, 0, 0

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
        self.reading.budget.earn(address, size)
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
                self.reading.budget.spend_on(searched)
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
for _type, _code in NUMBER_CODES.items():
    for _suffix, _order in ({"": ">"} if _type[1] == "1" else {"be": ">", "le": "<"}).items():
        setattr(Cursor, f"read_{_type}{_suffix}", _number_reader(struct.Struct(_order + _code)))
