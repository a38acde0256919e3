"""The calls through which a generated parser tells what it is reading. rewrite.py puts them in."""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Callable
from functools import partial
from typing import Any

from formatkit.errors import BadDataError, LimitError, UsageError
from formatkit.kaitai.cursor import Cursor, Position, ReadItem
from formatkit.kaitai.deferred import HEAD, Deferred, Loop
from formatkit.kaitai.failures import NegativeSizeError, ShortError, StoppedError
from formatkit.kaitai.numbers import NumberArray
from formatkit.kaitai.reading import ProcessedSpace, Reading, Record, Span
from formatkit.kaitai.shapes import is_sure
from formatkit.limits import DEEPEST
from formatkit.memory.space import Memory
from formatkit.model.text import plural

_LONGEST_SHIFT = 256
_MOST_COPIED = 1 << 20
_LONG = 4096
_LONG_IN_BYTES = 1 << 16


class Stream(Cursor):
    """Published parsers call these methods, so they keep their names and meanings.

    `placed` are the instances that lie in this stream. `reached` has the first and last address of each further one,
    which is of an element that is not kept.
    """

    def __init__(
        self, reading: Reading, memory: Memory, base: int, length: int | None, owner: Span | None = None
    ) -> None:
        super().__init__(reading, memory, base, length, owner)
        self.scope = reading.scope
        self.placed: list[Span] = []
        self.reached = array("Q")

    def enter(self, parser: object) -> Record:
        """An object was made for the field being read."""
        reading = self.reading
        record = reading.current.record = Record(parser, reading.schema.of(type(parser)), reading.current)
        if record.type.instances or record.type.has_text:
            reading.scope.pending.append(record)
            reading.scope.eager_until -= record.type.instance_weight
        return record

    def begin(self, parser: Any, name: str) -> None:
        if self.unsettled:
            self._pass_array()
        record: Record = parser._record
        field = record.type.fields[name]
        span = record.fields[name] = Span(field, record.span, self)
        if field.repeated:
            span.items = []
        if field.process:
            self.reading.has_processed = True
        if field.positioned:
            self.reading.scope.placed.append(span)
        self.open(span)

    def begin_item(self) -> None:
        if self.unsettled:
            self._pass_array()
        parent = self.reading.current
        assert parent.items is not None
        span = Span(parent.field, parent, self, len(parent.numbers or ()) + len(parent.items))
        parent.items.append(span)
        self.open(span)

    def open(self, span: Span) -> None:
        reading = self.reading
        reading.current = span
        budget = reading.scope.budget
        budget.steps += 1
        if budget.steps > budget.allowed:
            raise budget.refusal(span.address)
        if span.depth > reading.limits.depth or span.depth > DEEPEST:
            reading.limits.require("depth", span.depth, "the depth of nesting", span.address)

    def end(self) -> None:
        span = self.reading.current
        span.end = 8 * self.position - self.bits_left
        span.little = self.little
        if self.unsettled:
            span.note().tail = self.unsettled
        self.reading.current = span.resume

    def repeat(
        self,
        parser: Any,
        attribute: str,
        read: ReadItem,
        count: int | None = None,
        until: bool = False,
    ) -> None:
        """The loop of the array being read, whose list is that attribute. The other arguments are as for a Loop."""
        reading, span, values = self.reading, self.reading.current, getattr(parser, attribute)
        scope, index = reading.scope, 0
        # What is put off takes no memory, so its count need only be one that the bytes could hold.
        if count is not None and not (reading.is_lazy and count > reading.limits.count and self._could_hold(count)):
            self.indices(count)
        overdrawn_before = scope.overdrawn
        while index < count if count is not None else until or not self.is_eof():
            is_spent = index >= HEAD and scope.overdrawn > 0 and not self._is_nearly_read(span, count, overdrawn_before)
            if (is_spent or (index == HEAD and self._gains_nothing(span, count))) and self._may_put_off(span, values):
                rest = Deferred(span, values, Loop(read, count, until))
                setattr(parser, attribute, rest)
                rest.begin()
                self.unsettled, reading.reads_later = rest, True
                return
            self.begin_item()
            is_last = read(self, index, values)
            self.end()
            if is_last:
                return
            index += 1

    def save(self) -> tuple[Position, Deferred | None, Span]:
        self.require_in_step()
        return self.tell(), self.unsettled, self.reading.current

    def restore(self, saved: tuple[Position, Deferred | None, Span]) -> None:
        """Go back to where an instance was asked for. Fields that an error left open end where they got to."""
        position, unsettled, current = saved
        span = self.reading.current
        while span is not current:
            span.stream.finish(span)
            span = span.resume
        self.go_to(position)
        self.unsettled = unsettled

    def finish(self, span: Span) -> None:
        if span.end is None:
            span.end = max(span.start, 8 * self.position - self.bits_left)
            span.little = self.little
            if self.unsettled:
                span.note().tail = self.unsettled

    def indices(self, count: int) -> range:
        self.reading.limits.require("count", count, "the number of elements", self.base + self.position)
        return range(count)

    def shift_left(self, value: int, count: int) -> int:
        """Python's integers have no width, so a count from the data could ask for gigabytes."""
        if not 0 <= count <= _LONGEST_SHIFT:
            raise BadDataError(f"an expression shifts left by {count:,} bits")
        return value << count

    def read_numbers(self, type: str, count: int | None, enum: Callable[[int], int] | None = None) -> NumberArray:
        """So many numbers of a type such as "u2be"; with no count, all that are left."""
        reading, numbers = self.reading, NumberArray(type, enum)
        size = numbers.itemsize
        if count is None:
            count = max(-((self.position - self.size()) // size), int(self.bits_left > 0))
        is_left = reading.is_lazy and self.available(count * size) > _MOST_COPIED
        if not (is_left or self.indices(count)):
            return numbers
        self.align_to_byte()
        address = self.base + self.position
        # The others are read one by one, so that an error or a watch names its element.
        watched = any(watch.overlaps(address, count * size) for watch in self.memory.watches)
        at_once = 0 if watched else self.available(count * size) // size
        if is_left and at_once:
            numbers.leave_in(self.memory, address, at_once)
            reading.reads_later = True
            reading.scope.budget.earn(address, min(at_once * size, reading.limits.string))
            self.position += at_once * size
        else:
            numbers.add_bytes(self._read_bytes_not_aligned(at_once * size))
        span, items = reading.current, list[Span]()
        span.numbers, span.items = numbers, items
        for _ in range(count - at_once):
            self.begin_item()
            number = getattr(self, f"read_{type}")()
            self.end()
            numbers.added.append(number)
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
            return self._inner(ProcessedSpace(span, data), 0, len(data))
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
        scope, most, inflater = self.reading.scope, self.reading.limits.string, zlib.decompressobj()
        inflated = inflater.decompress(data, max(0, most - scope.inflated) + 1)
        scope.inflated += len(inflated)
        if scope.inflated > most:
            limit = f"{most:,} bytes"
            raise LimitError(f"the zlib data unpacks to more than {limit} in all; raise the limit with --max-string")
        if not inflater.eof:
            raise zlib.error("it is cut short")
        return inflated

    def custom_process(self, *arguments: Any) -> Callable[[bytes], bytes]:
        """The `process` of the field being read, which is none of Kaitai's own."""
        name = self.reading.current.field.process_name
        if (process := self.reading.processes.get(name)) is None:
            raise UsageError(f"the process {name} is not built in, and no plugin provides it as a SpecProcess")
        return partial(_run_process, name, process, arguments)

    def _inner(self, memory: Memory, base: int, length: int) -> Stream:
        span = self.reading.current
        span.inner = Stream(self.reading, memory, base, length, span)
        return span.inner

    def _pass_array(self) -> None:
        self.settle()
        if self.unsettled:
            raise StoppedError

    def _could_hold(self, count: int) -> bool:
        return count <= self.available(count)

    def _is_nearly_read(self, span: Span, count: int | None, overdrawn_before: int) -> bool:
        """Whether the rest of an array, by the cost of its elements so far, fits in the scope's grace."""
        scope, read = self.reading.scope, len(span.items or ())
        if count is None:
            bytes_read = max(1, self.position - span.start // 8)
            count = read * (self.size() - span.start // 8) // bytes_read
        rest = (scope.overdrawn - overdrawn_before) * (count - read) // read
        return scope.overdrawn + max(0, rest) <= scope.grace

    def _gains_nothing(self, span: Span, count: int | None) -> bool:
        """Whether an array is long, and reading on could find nothing wrong with it."""
        is_long = count > _LONG if count is not None else self.size() - self.position > _LONG_IN_BYTES
        return self.reading.is_lazy and is_long and is_sure(span)

    def _may_put_off(self, span: Span, values: list[Any]) -> bool:
        """Not if a switch with no matching case has left an element out of the list."""
        if self.unsettled:
            self._pass_array()
        return len(values) == len(span.items or ())


def _run_process(name: str, process: Callable[..., bytes], arguments: tuple[Any, ...], data: bytes) -> bytes:
    try:
        return bytes(memoryview(process(data, *arguments)))
    except Exception as error:
        raise BadDataError(f"the process {name} failed: {str(error) or type(error).__name__}") from error
