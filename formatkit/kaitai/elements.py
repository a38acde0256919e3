"""The children of an array."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from formatkit.kaitai.reading import Span
from formatkit.memory.space import Memory
from formatkit.model.node import LazyNodes, Node

_MOST_KEPT = 100_000


class Elements(LazyNodes):
    """Those of the field `span`, or with no span those of a computed list.

    Plugins change the elements that they loop over, so all but huge arrays keep them.
    """

    def __init__(
        self, count: int, make: Callable[[int], Node], span: Span | None = None, damaged: Iterable[int] = ()
    ) -> None:
        super().__init__(count, make, ordered=span is not None, damaged=damaged)
        self._span = span

    @property
    def damaged(self) -> list[int] | None:
        return sorted({*self._damaged_as_read, *self._made})

    @damaged.setter
    def damaged(self, indices: list[int] | None) -> None:
        self._damaged_as_read = indices or []

    def plain_integers(self) -> Sequence[int] | None:
        span = self._span
        if span is None or span.numbers is None or span.items or span.field.address or self._made:
            return None
        # The first stands for all, since they are of one type.
        return span.numbers if span.numbers and type(span.numbers[0]) is int else None

    def near(self, address: int, space: Memory | None) -> list[Node]:
        """Adds the elements that reach the address through an offset, or whose `process` made its space."""
        if self._span is None:
            return []
        reading = self._span.stream.reading
        indices = [index for extent, index in reading.reaches(self._span) if address in extent]
        if space and (maker := reading.spaces.get(space)):
            indices += (span.index for span in maker.lineage() if span.parent is self._span and span.index is not None)
        return [*super().near(address, space), *map(self.__getitem__, dict.fromkeys(indices))]

    def __iter__(self) -> Iterator[Node]:
        return super().__iter__() if len(self) > _MOST_KEPT else map(self.__getitem__, range(len(self)))
