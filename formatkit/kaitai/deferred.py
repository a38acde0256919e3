"""The elements of a big array, each read when it is asked for."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from formatkit.kaitai.budget import Budget
from formatkit.kaitai.cursor import Position, ReadItem
from formatkit.kaitai.instances import read_pending
from formatkit.kaitai.reading import Scope, Span
from formatkit.kaitai.shapes import is_sure, stride_of
from formatkit.kaitai.skimmer import Skimmer

HEAD = 16
"""The elements that every array reads at once. They fill the first screen, and show the shape of the others."""

EAGER_FIELDS_OF_ELEMENT = 500
_RECENT_KEPT = 64
_MOST_FAILED_SKIMS = 32
_ELEMENTS_A_REPORT = 1024


class Loop(NamedTuple):
    """With no `length`, and unless it runs `until` an element says so, an array goes on to the end of its stream."""

    read: ReadItem
    length: int | None
    until: bool


class Element:
    """`end` is None while that of an array inside it is unknown. It `is_last` by its own word, or by its error."""

    __slots__ = ("end", "failed", "is_complete", "is_last", "scope", "span", "value")

    def __init__(self, span: Span, scope: Scope) -> None:
        self.span = span
        self.scope = scope
        self.value: Any = None
        self.end: Position | None = None
        self.failed = False
        self.is_last = False
        self.is_complete = False


class Deferred(Sequence[Any]):
    """Stands in a parser for the list of an array's values, of which `head` has been read.

    Where elements are of one size, `stride` bits, they are found by arithmetic. Others are found by an index of their
    starts, which grows as far as is needed. The first `known` are sure to exist, and the last of those is still unread
    unless the array `is_counted`. The first `surveyed` have been read in full, so their findings are known.
    """

    def __init__(self, span: Span, head: list[Any], loop: Loop) -> None:
        self.span = span
        self.head = head
        self.stride = stride_of(span)
        self.known = len(head) + 1
        self.surveyed = len(head)
        self.is_counted = False
        self.has_failed = False
        self._loop = loop
        self._stream = span.stream
        self._reading = span.stream.reading
        self._scope = self._reading.scope
        self._is_optional = self._scope.is_optional
        self._failures = self._scope.failures
        # An element may ask how far the streams around its own have got.
        around = {part.stream for part in span.lineage()} - {span.stream}
        self._around = [(stream, stream.tell()) for stream in around]
        self._end = self._first = span.stream.tell()
        self._starts = array("Q", [self._first.byte])
        self._pending_bits = bytearray([self._first.packed_bits])
        self._recent: OrderedDict[int, Element] = OrderedDict()
        self._failed_skims = 0
        self._last: Element | None = None
        self._being_read: list[int] = []
        self._reach_indexes = array("Q")
        self._reach_bounds = array("Q")
        self._is_sure = is_sure(span)

    def begin(self) -> None:
        """Take over from the parser's own loop."""
        self.span.note().rest = self
        self._scope.deferred.append(self)
        for part in self.span.lineage():
            part.note().unread.append(self)
            if part.reader:
                break
        if self.stride and not self._loop.until:
            self._skip_to_last(self.stride)

    def count_to(self, most: int | None) -> int:
        """The number of elements, or `most` if there are more."""
        with self._reading.lock:
            while not self.is_counted and (most is None or self.known < most):
                self._advance(sys.maxsize if most is None else most, sys.maxsize)
            return self.known if most is None else min(most, self.known)

    @property
    def end(self) -> Position:
        self.count_to(None)
        return self._end

    @property
    def is_read(self) -> bool:
        """Whether all findings are known."""
        return self.is_counted and (self._is_sure or self.surveyed >= self.known)

    def start_bit(self, index: int) -> int:
        """Where a known element past the head starts in the stream."""
        return self._start(index).bit

    def index_at(self, address: int) -> int:
        """The last element that starts at or before an address; less than the head's length if none past it does."""
        last_bit = 8 * (address - self._stream.base) + 7
        with self._reading.lock:
            while not self.is_counted and self.start_bit(self.known - 1) <= last_bit:
                self._advance(sys.maxsize, last_bit // 8)
            return bisect_right(range(self.known), last_bit, len(self.head), key=self.start_bit) - 1

    def element(self, index: int) -> Element:
        """A known element past the head, with its instances."""
        with self._reading.lock:
            is_next = index == self.surveyed
            element = self._parsed(index, is_next)
            if not element.is_complete:
                self._run(element, self._complete)
                element.is_complete = True
            budget = self._scope.budget
            if budget.exhausted and element.scope.budget is budget and element.span.notes.damaged:
                self._stop_at(element)
            if is_next and all(inner.is_read for inner in element.scope.deferred):
                self.surveyed = index + 1
            return element

    def skimmed(self, indexes: range) -> list[Any]:
        """The values of the first of these elements, for as long as they are sound and have only plain fields."""
        values: list[Any] = []
        with self._reading.lock:
            if indexes.start < len(self.head) or self.count_to(indexes.start + 1) <= indexes.start:
                return []
            stop = self._skim(indexes, values=values)
        return values[: stop - indexes.start]

    def survey(self) -> None:
        """Read every element in full, and keep none."""
        failed_skims = 0
        while not self.is_read and self.count_to(self.surveyed + 1) > (index := self.surveyed):
            self._report(index)
            if failed_skims < _MOST_FAILED_SKIMS:
                failed_skims = 0 if self.skimmed(range(index, _next_report(index))) else failed_skims + 1
                if not failed_skims:
                    continue
            for inner in self.element(index).scope.deferred:
                inner.survey()
            self.surveyed = max(self.surveyed, index + 1)

    def note_reach(self, index: int, extent: range) -> bool:
        """Record the bytes of an instance below an element. False if that has been done before."""
        if index < self.surveyed:
            return False
        if extent:
            self._reach_indexes.append(index)
            self._reach_bounds.extend((extent[0], extent[-1]))
        return True

    def reaching(self, address: int) -> list[int]:
        """The elements that have an instance at an address."""
        self.survey()
        bounds = zip(self._reach_indexes, self._reach_bounds[::2], self._reach_bounds[1::2], strict=True)
        return [index for index, first, last in bounds if first <= address <= last]

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        with self._reading.lock:
            if not self.is_counted:
                self._stream.require_in_step()
            # To an element that is being read, the list is as long as it would be in the parser's own loop.
            return self._being_read[-1] if self._being_read else self.count_to(None)

    def __getitem__(self, index: Any) -> Any:
        with self._reading.lock:
            index = index + len(self) if index < 0 else index
            if 0 <= index < len(self.head):
                return self.head[index]
            if index < 0 or index >= (len(self) if self._being_read else self.count_to(index + 1)):
                raise IndexError(index)
            return self._parsed(index, is_next=False).value

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def _skip_to_last(self, stride: int) -> None:
        """Only the last element is read, which is the first to lack bytes if any does."""
        stream, count = self._stream, self._loop.length
        first = self._first.bit
        present = stream.available(stream.reach) * 8 + self._first.bits_left
        if count is None:
            count = len(self.head) - (first - 8 * stream.size()) // stride
        self.known = max(self.known, min(count, len(self.head) + present // stride + 1))
        self.count_to(None)

    def _start(self, index: int) -> Position:
        past_head = index - len(self.head)
        if not self.stride:
            return Position.unpacked(self._starts[past_head], self._pending_bits[past_head], self._first.little)
        return self._stream.position_of(self._first.bit + past_head * self.stride, self._first.little)

    def _advance(self, most: int, last_byte: int) -> None:
        """Make more elements known, but no more than `most`, nor more than one that starts past `last_byte`."""
        self._stream.require_in_step()
        known = self.known
        self._report(known - 1)
        if not self.stride and self._failed_skims < _MOST_FAILED_SKIMS and known - 1 not in self._recent:
            self._skim(range(known - 1, min(most - 1, _next_report(known - 1))), last_byte)
            self._failed_skims = self._failed_skims + 1 if self.known == known else 0
        if self.known == known:
            self._read_on()

    def _skim(self, indexes: range, last_byte: int = sys.maxsize, values: list[Any] | None = None) -> int:
        """Skim from a known element on, and return the index of the first that was not skimmed.

        It stops before the last element, and before one that it can't skim. If `values` are wanted, that is any for
        which it is not thorough.
        """
        skimmer, (read, count, until) = Skimmer(self._stream), self._loop
        index, depth = indexes.start, self.span.depth + 1
        budget = self._reading.scope.budget if self._reading.is_running else self._scope.budget
        if budget.steps >= budget.allowed:
            return index
        skimmer.go_to(start := self._start(index))
        learnt = self.known, self.surveyed
        size = self._stream.size() if count is None and not until else sys.maxsize
        stop = min(indexes.stop, self.known - 1 if self.is_counted else sys.maxsize if count is None else count - 1)
        self._reading.is_skimming = True
        try:
            with suppress(Exception):
                while index < stop and (before := (skimmer.position, skimmer.bits_left))[0] <= last_byte:
                    skimmer.begin_element(depth)
                    is_last = read(skimmer, index, [] if values is None else values)
                    if is_last or skimmer.position >= size or (skimmer.position, skimmer.bits_left) == before:
                        break
                    if skimmer.is_thorough:
                        self.surveyed += index == self.surveyed
                    elif values is not None:
                        break
                    index += 1
                    if index == self.known:
                        self._add_start(skimmer.tell())
        finally:
            self._reading.is_skimming = False
        # A user may go over the same rows for ever.
        if (self.known, self.surveyed) != learnt:
            base = self._stream.base
            budget.pay_for_skim(range(base + start.byte, base + self._start(index).byte), skimmer.steps)
        return index

    def _add_start(self, start: Position) -> None:
        if not self.stride:
            self._starts.append(start.byte)
            self._pending_bits.append(start.packed_bits)
        self.known += 1

    def _read_on(self) -> None:
        """Read the last known element, to see where it ends and whether another follows."""
        index = self.known - 1
        element = self._parsed(index, is_next=True)
        if element.end is None:
            assert element.span.notes.tail
            element.end = element.span.notes.tail.end
            element.failed = element.span.notes.tail.has_failed
        end, (_, count, until) = element.end, self._loop
        is_at_end = count is None and not until and not end.bits_left and end.byte >= self._stream.size()
        if element.failed or element.is_last or is_at_end or self.known == count:
            self._end, self._last, self.has_failed = end, element, element.failed
            self.is_counted = True
            return
        self._add_start(end)

    def _stop_at(self, element: Element) -> None:
        """Once the budget is spent, every later element would only say so again."""
        assert element.span.index is not None
        self.known, self.surveyed = element.span.index + 1, element.span.index + 1
        self._end = self._end if self.is_counted else element.end or self._start(element.span.index)
        self._last, self.is_counted, self.has_failed = element, True, True

    def _report(self, index: int) -> None:
        if not index % _ELEMENTS_A_REPORT:
            total = self.known if self.is_counted else self._loop.length
            self._reading.progress(f"reading {self.span.path}", index, total)

    def _parsed(self, index: int, is_next: bool) -> Element:
        """A known element, perhaps without its instances.

        A pass in order is held to the array's budget, and an expression to its own. A look at one element, which a
        user may repeat for ever, starts afresh.
        """
        if self._last and self._last.span.index == index:
            return self._last
        if element := self._recent.get(index):
            self._recent.move_to_end(index)
            return element
        self._stream.require_in_step()
        reading = self._reading
        if reading.is_running:
            budget = reading.scope.budget
        else:
            budget = self._scope.budget if is_next else Budget(reading.limits)
        span = Span(self.span.field, self.span, self._stream, index)
        element = Element(span, Scope(budget, EAGER_FIELDS_OF_ELEMENT, self._is_optional, self._failures))
        self._run(element, self._read)
        self._recent[index] = element
        if len(self._recent) > _RECENT_KEPT:
            self._recent.popitem(last=False)
        return element

    def _run(self, element: Element, work: Callable[[Element], None]) -> None:
        """Work on an element, and leave the reading as it was: this may be amid the reading of something else."""
        reading, budget = self._reading, element.scope.budget
        before, held = (reading.current, reading.scope, reading.is_running), budget.held
        reading.current, reading.scope, reading.is_running = self.span, element.scope, True
        try:
            work(element)
        finally:
            reading.current, reading.scope, reading.is_running = before
            budget.release_to(held)

    def _read(self, element: Element) -> None:
        stream, span, values = self._stream, element.span, list[Any]()
        assert span.index is not None
        places = [*self._around, (stream, self._start(span.index))]
        saved = [(each, each.tell(), each.unsettled) for each, _ in places]
        self._being_read.append(span.index)
        try:
            for each, place in places:
                each.go_to(place)
            span.start, span.resume = places[-1][1].bit, self.span
            try:
                stream.open(span)
                element.is_last = bool(self._loop.read(stream, span.index, values))
                stream.end()
            except Exception as error:
                self._reading.fail(error, self.span)
                element.failed = True
            element.value = values[0] if values else None
            element.end = None if span.notes.tail else stream.tell()
        finally:
            self._being_read.pop()
            for each, place, unsettled in saved:
                each.go_to(place)
                each.unsettled = unsettled

    def _complete(self, element: Element) -> None:
        read_pending(self._reading)


def _next_report(index: int) -> int:
    return index + _ELEMENTS_A_REPORT - index % _ELEMENTS_A_REPORT
