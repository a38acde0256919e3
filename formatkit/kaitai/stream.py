"""The calls through which a generated parser tells what it is reading. rewrite.py puts them in."""

from __future__ import annotations

import sys
import zlib
from array import array
from collections.abc import Callable, Iterator
from typing import Any

from formatkit.errors import BadDataError, LimitError
from formatkit.kaitai.cursor import NUMBER_CODES, Cursor
from formatkit.kaitai.failures import NegativeSizeError, ShortError
from formatkit.kaitai.reading import Record, Span
from formatkit.limits import DEEPEST
from formatkit.memory.space import Memory
from formatkit.model.text import plural

_LONGEST_SHIFT = 256


class _Enums(array):  # type: ignore[type-arg]
    """Numbers that are read as the members of an enum."""

    _enum: Callable[[int], int]

    @classmethod
    def of(cls, enum: Callable[[int], int], code: str) -> array[Any]:
        numbers = cls(code)
        numbers._enum = enum
        return numbers

    def __getitem__(self, index: Any) -> Any:
        return Cursor.resolve_enum(self._enum, super().__getitem__(index))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


class Stream(Cursor):
    """Published parsers call these methods, so they keep their names and meanings."""

    def enter(self, parser: object) -> Record:
        """An object was made for the field being read."""
        reading = self.reading
        record = reading.current.record = Record(parser, reading.schema.of(type(parser)), reading.current)
        if record.type.instances or record.type.has_text:
            reading.pending.append(record)
        return record

    def begin(self, parser: Any, name: str) -> None:
        record: Record = parser._record
        field = record.type.fields[name]
        span = record.fields[name] = Span(field, record.span, self)
        if field.repeated:
            span.items = []
        if field.process:
            self.reading.processes = True
        if field.positioned:
            self.reading.placed.setdefault(self, []).append(span)
        self._open(span)

    def begin_item(self) -> None:
        parent = self.reading.current
        assert parent.items is not None
        span = Span(parent.field, parent, self, len(parent.numbers or ()) + len(parent.items))
        parent.items.append(span)
        self._open(span)

    def end(self) -> None:
        span = self.reading.current
        span.end = 8 * self.position - self.bits_left
        span.little = self.little
        self.reading.current = span.resume

    def save(self) -> tuple[int, int, int, bool, Span]:
        return self.position, self.bits, self.bits_left, self.little, self.reading.current

    def restore(self, saved: tuple[int, int, int, bool, Span]) -> None:
        """Go back to where an instance was asked for. Fields that an error left open end where they got to."""
        span = self.reading.current
        while span is not saved[4]:
            span.stream.finish(span)
            span = span.resume
        self.position, self.bits, self.bits_left, self.little, _ = saved

    def finish(self, span: Span) -> None:
        if span.end is None:
            span.end = max(span.start, 8 * self.position - self.bits_left)
            span.little = self.little

    def indices(self, count: int) -> range:
        self.reading.limits.require("count", count, "the number of elements", self.base + self.position)
        return range(count)

    def shift_left(self, value: int, count: int) -> int:
        """Python's integers have no width, so a count from the data could ask for gigabytes."""
        if not 0 <= count <= _LONGEST_SHIFT:
            raise BadDataError(f"an expression shifts left by {count:,} bits")
        return value << count

    def read_numbers(self, type: str, count: int | None, enum: Callable[[int], int] | None = None) -> array[Any]:
        """So many numbers of a type such as "u2be"; with no count, all that are left."""
        numbers = _Enums.of(enum, NUMBER_CODES[type[:2]]) if enum else array(NUMBER_CODES[type[:2]])
        size = numbers.itemsize
        if count is None:
            count = max(-((self.position - self.size()) // size), int(self.bits_left > 0))
        if not self.indices(count):
            return numbers
        self.align_to_byte()
        # The others are read one by one, so that an error or a watch names its element.
        watched = any(watch.overlaps(self.base + self.position, count * size) for watch in self.memory.watches)
        at_once = 0 if watched else self.available(count * size) // size
        numbers.frombytes(self._read_bytes_not_aligned(at_once * size))
        if type.endswith("be") == (sys.byteorder == "little"):
            numbers.byteswap()
        span, items = self.reading.current, list[Span]()
        span.numbers, span.items = numbers, items
        for _ in range(count - at_once):
            self.begin_item()
            number = getattr(self, f"read_{type}")()
            self.end()
            numbers.append(number)
            items.pop()
        return numbers

    def window(self, size: int | None = None) -> Stream:
        """The next `size` bytes, or all that are left, as a substream. `read_into` says if they are too few."""
        self.align_to_byte()
        size = max(0, self.size() - self.position) if size is None else size
        if size < 0:
            raise NegativeSizeError(f"its size is negative ({size})", self.base + self.position)
        inner = self._inner(self.memory, self.base + self.position, size)
        if (left := self.reach - self.position) < size:
            inner.reach, inner.bound = max(0, left), self.bound
        self.position += size if inner.whole() else self.available(size)
        return inner

    def substream(self, data: bytes) -> Stream:
        """A substream of bytes that were read: those at the field's start, unless it has a `process`."""
        span = self.reading.current
        if span.field.process:
            return self._inner(processed_space(span, data), 0, len(data))
        outer = span.stream
        return self._inner(outer.memory, outer.base + span.start // 8, len(data))

    def whole(self) -> bool:
        """Whether all that this substream claims lies within the data."""
        return not self.length or (self.reach == self.length and self.memory.has(self.base + self.length - 1))

    def read_into(self, parser: Any) -> None:
        """Read the one structure of this substream. If its end is sure, an error inside goes no further."""
        owner = self.reading.current
        try:
            parser._read()
        except (LimitError, RecursionError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, ShortError) and not self.whole():
                raise error.within(f"{owner.path} claims {plural(self.size(), 'byte')}") from None
            self.reading.fail(error, owner)
        if not self.whole():
            read = self.save()
            self.seek(0)
            shortage = self.shortage(self.size())
            self.restore(read)
            raise shortage

    def inflate(self, data: bytes) -> bytes:
        reading, inflater = self.reading, zlib.decompressobj()
        inflated = inflater.decompress(data, max(0, reading.limits.string - reading.inflated) + 1)
        reading.inflated += len(inflated)
        if reading.inflated > reading.limits.string:
            limit = f"{reading.limits.string:,} bytes"
            raise LimitError(f"the zlib data unpacks to more than {limit} in all; raise the limit with --max-string")
        if not inflater.eof:
            raise zlib.error("it is cut short")
        return inflated

    def _inner(self, memory: Memory, base: int, length: int) -> Stream:
        span = self.reading.current
        span.inner = Stream(self.reading, memory, base, length, span)
        return span.inner

    def _open(self, span: Span) -> None:
        reading = self.reading
        reading.current = span
        budget = reading.budget
        budget.steps += 1
        if budget.steps > budget.allowed:
            raise budget.refusal(span.extent.start)
        if span.depth > reading.limits.depth or span.depth > DEEPEST:
            reading.limits.require("depth", span.depth, "the depth of nesting", span.extent.start)


def processed_space(span: Span, data: bytes) -> Memory:
    """The space of bytes that a `process` made, which have no address in the input."""
    outer = span.stream.memory
    method = str(span.field.process).partition("(")[0].strip()
    space = Memory.from_bytes(data, 0, outer.endian, outer.word_size, f"{span.path} after {method}")
    span.stream.reading.spaces[space] = span
    return space
