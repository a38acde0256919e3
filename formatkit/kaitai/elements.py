"""The children of an array."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

from formatkit import lazy
from formatkit.kaitai.deferred import Deferred
from formatkit.kaitai.reading import NO_NOTES, ProcessedSpace, Span
from formatkit.kaitai.shapes import is_uniform
from formatkit.memory.space import Memory
from formatkit.model.node import LazyNodes, Node

if TYPE_CHECKING:
    from formatkit.kaitai import forms, skimmed_rows
    from formatkit.model.cells import Cells
else:
    forms = lazy.module("formatkit.kaitai.forms")
    skimmed_rows = lazy.module("formatkit.kaitai.skimmed_rows")

_MOST_KEPT = 100_000


class Elements(LazyNodes):
    """Those of the field `span`, or with no span those of a computed list. A repeat of a field shows no `findings`.

    Plugins change the elements that they loop over, so all but huge arrays keep them. Where a plugin changes each as
    it is made, it `is_explained`, and a table must be made of the nodes.
    """

    def __init__(
        self, count: int, make: Callable[[int], Node], span: Span | None = None, findings: bool = True
    ) -> None:
        super().__init__(count, make, ordered=span is not None, damaged=())
        self._span = span
        self.is_explained = False
        self._notes = span.notes if span and findings else NO_NOTES

    @property
    def damaged(self) -> list[int] | None:
        for array in self._notes.unread:
            array.survey()
        return self.damaged_so_far

    @damaged.setter
    def damaged(self, indices: list[int] | None) -> None:
        self._said_damaged = indices or []

    @property
    def damaged_so_far(self) -> list[int] | None:
        return sorted({*self._said_damaged, *self._notes.damaged_items.copy(), *self._made.copy()})

    @property
    def is_read(self) -> bool:
        return all(array.is_read for array in self._notes.unread)

    def plain_integers(self) -> Sequence[int] | None:
        span = self._span
        if span is None or span.numbers is None or span.items or span.field.address or self._made or self.is_explained:
            return None
        # The first stands for all, since they are of one type.
        return span.numbers if span.numbers and not span.numbers.enum and type(span.numbers[0]) is int else None

    @property
    def are_alike(self) -> bool:
        span = self._span
        return bool(span and span.items and span.notes.rest and span.notes.rest.stride and is_uniform(span))

    def cells(self, rows: range) -> tuple[int, Mapping[str, Callable[[], Cells | list[Any]]]]:
        if self._span is None or self.is_explained:
            return super().cells(rows)
        found, rest = forms.cells(self._span, rows), self._span.notes.rest
        return skimmed_rows.cells(rest, rows) if rest and not found[0] else found

    def near(self, address: int, space: Memory | None) -> list[Node]:
        """Adds the elements that reach the address through an offset, or whose `process` made its space."""
        if self._span is None:
            return []
        indices = self._around(address) + self._reaching(self._span, address)
        if isinstance(space, ProcessedSpace):
            makers = (span for span in space.maker.lineage() if span.parent is self._span)
            indices += (span.index for span in makers if span.index is not None)
        return list(map(self.__getitem__, dict.fromkeys(indices)))

    def __iter__(self) -> Iterator[Node]:
        if self.is_counted and len(self) > _MOST_KEPT:
            return self.once()
        return (self[index] if index < _MOST_KEPT else self.passing(index) for index in self.indexes())

    def _around(self, address: int) -> list[int]:
        return self.indexes_near(address, len(self))

    def _reaching(self, span: Span, address: int) -> list[int]:
        indices = [index for instance, index in span.notes.reaches if address in instance.extent]
        for array in span.notes.unread:
            if array.span is not span and array.span.field.reaches_out:
                indices += (part.index or 0 for part in array.span.lineage() if part.parent is span)
        return indices


class DeferredElements(Elements):
    """Those of an array that has put some off."""

    def __init__(self, rest: Deferred, make: Callable[[int], Node], findings: bool) -> None:
        super().__init__(0, make, rest.span, findings)
        self._rest = rest

    def __len__(self) -> int:
        return self._rest.count_to(None)

    @property
    def is_counted(self) -> bool:
        return self._rest.is_counted

    @property
    def count_so_far(self) -> int:
        return self._rest.known

    def count_to(self, most: int) -> int:
        return self._rest.count_to(most)

    def indexes(self) -> Iterator[int]:
        return takewhile(lambda index: self.count_to(index + 1) > index, count())

    def _around(self, address: int) -> list[int]:
        head = len(self._rest.head)
        if (index := self._rest.index_at(address)) < head:
            return self.indexes_near(address, head)
        return [index - 1, index]

    def _reaching(self, span: Span, address: int) -> list[int]:
        # Finding them reads every element, which is not worth it for bytes that the array has itself.
        is_asked = span.field.reaches_out and not any(self[index].covers(address) for index in self._around(address))
        return super()._reaching(span, address) + (self._rest.reaching(address) if is_asked else [])
