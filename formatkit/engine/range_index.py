"""Ranges of addresses as one run of numbers, in which a search reads only a few.

As in `Intervals`, ranges of about one size are kept together, in order of start. The numbers are: the width of a
row, and the count of groups; for each group its count of rows, and its largest size; and then the rows.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Read = Callable[[int, int], Sequence[int]]
"""Gives so many numbers, from a position."""

_HEAD_SIZE = 2
_GROUP_SIZE = 2


def packed(columns: Sequence[ArrayLike]) -> memoryview:
    """The numbers for these columns: the starts, the sizes, and any others."""
    arrays = [np.asarray(column, np.uint64) for column in columns]
    if len(arrays) < 2 or any(array.shape != (arrays[0].size,) for array in arrays):
        raise ValueError("an index takes columns of one length: the starts, the sizes, and any others")
    starts, sizes, *_ = arrays
    magnitudes = np.frexp(sizes)[1].astype(np.uint8)
    order = np.lexsort((starts, magnitudes))
    counts = [count for count in np.bincount(magnitudes).tolist() if count]
    head, done = [len(arrays), len(counts)], 0
    for count in counts:
        head += [count, int(sizes[order[done : done + count]].max())]
        done += count
    numbers = np.empty(len(head) + len(order) * len(arrays), np.uint64)
    numbers[: len(head)] = head
    for place, array in enumerate(arrays):
        numbers[len(head) + place :: len(arrays)] = array[order]
    return numbers.data


def containing(read: Read, address: int) -> list[tuple[int, ...]]:
    """The rows whose range holds an address, sorted."""
    width, group_count = read(0, _HEAD_SIZE)
    groups = read(_HEAD_SIZE, group_count * _GROUP_SIZE)
    position = _HEAD_SIZE + len(groups)

    def start_of(row_at: int) -> int:
        return read(row_at, 1)[0]

    found = []
    for count, largest in zip(groups[::_GROUP_SIZE], groups[1::_GROUP_SIZE], strict=True):
        rows_at = range(position, position + count * width, width)
        first = bisect_left(rows_at, address - largest, key=start_of)
        stop = bisect_right(rows_at, address, first, key=start_of)
        for row_at in rows_at[first:stop]:
            start, size, *values = read(row_at, width)
            if address < start + size:
                found.append((start, size, *values))
        position = rows_at.stop
    return sorted(found)
