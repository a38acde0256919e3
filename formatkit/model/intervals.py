"""Finds the ranges that hold an address, among any number of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Intervals:
    """An index of the ranges [start, start + size), which may nest and overlap. `sizes` may be one for all.

    Ranges of about one size are kept together, in order of start. Those that can hold an address then lie side
    by side, and bisection finds them, however large any other range is.
    """

    def __init__(self, starts: ArrayLike, sizes: ArrayLike) -> None:
        all_starts = np.asarray(starts, np.uint64)
        self._sizes = np.broadcast_to(np.asarray(sizes, np.uint64), all_starts.shape)
        _, magnitudes = np.frexp(self._sizes)
        self._groups = []
        for magnitude in np.flatnonzero(np.bincount(magnitudes)):
            members = np.flatnonzero(magnitudes == magnitude)
            members = members[np.argsort(all_starts[members], kind="stable")]
            self._groups.append((members, all_starts[members], int(self._sizes[members].max())))

    def containing(self, address: int) -> list[int]:
        """The positions of the ranges that hold an address, in the order in which they were given."""
        found: list[int] = []
        for members, starts, largest in self._groups if 0 <= address < (1 << 64) else ():
            first = starts.searchsorted(np.uint64(max(0, address - largest)))
            last = starts.searchsorted(np.uint64(address), "right")
            near = members[first:last]
            found += near[np.uint64(address) - starts[first:last] < self._sizes[near]].tolist()
        return sorted(found)
