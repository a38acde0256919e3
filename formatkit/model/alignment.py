"""Lines up two sequences of keys, as a diff of text lines up lines."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Any, NamedTuple

from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Trying every alignment takes time with the square of this.
_MOST_TRIED = 2000
_MOST_SPLITS = 8
_RUN = 16
_RUN_FACTOR = 0x9E3779B97F4A7C15


class Block(NamedTuple):
    """Positions in each sequence. Before, between and after the blocks, the two are equal."""

    old: range
    new: range


def unmatched(old: NDArray[Any], new: NDArray[Any]) -> Iterator[Block]:
    """The parts that differ, in order. The keys are 64-bit integers."""
    return _unmatched(old.view(np.uint64), new.view(np.uint64), 0, 0, _MOST_SPLITS)


def _unmatched(old: NDArray[Any], new: NDArray[Any], old_at: int, new_at: int, splits: int) -> Iterator[Block]:
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    old_at, new_at = old_at + start, new_at + start
    if not (len(old) or len(new)):
        return
    if max(len(old), len(new)) <= _MOST_TRIED:
        for code, *bounds in SequenceMatcher(None, old.tolist(), new.tolist(), autojunk=False).get_opcodes():
            if code != "equal":
                yield Block(
                    range(old_at + bounds[0], old_at + bounds[1]), range(new_at + bounds[2], new_at + bounds[3])
                )
        return
    # Where keys repeat, as bytes do, a run of them may still be unique.
    anchors = (_anchors(old, new) or _anchors(_runs(old), _runs(new))) if splits else []
    if not anchors:
        yield Block(range(old_at, old_at + len(old)), range(new_at, new_at + len(new)))
        return
    left = right = 0
    for old_start, new_start, length in [*anchors, (len(old), len(new), 0)]:
        yield from _unmatched(old[left:old_start], new[right:new_start], old_at + left, new_at + right, splits - 1)
        left, right = old_start + length, new_start + length


def _shared_start(first: NDArray[Any], second: NDArray[Any]) -> int:
    length = min(len(first), len(second))
    unequal = first[:length] != second[:length]
    return int(unequal.argmax()) if unequal.any() else length


def _runs(keys: NDArray[Any]) -> NDArray[Any]:
    """For each position, a key for the run of keys that starts there."""
    count = max(0, len(keys) - _RUN + 1)
    runs = np.zeros(count, np.uint64)
    for offset in range(_RUN):
        runs = (runs ^ keys[offset : offset + count]) * np.uint64(_RUN_FACTOR)
        runs ^= runs >> 32
    return runs


def _anchors(old: NDArray[Any], new: NDArray[Any]) -> list[tuple[int, int, int]]:
    """Stretches of keys that each side has just once, in the same order: the start in each, and the length.

    This is patience diff, on whole stretches so that its loop is short where little has changed.
    """
    (old_keys, old_places), (new_keys, new_places) = _unique(old), _unique(new)
    _, in_old, in_new = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
    if not len(in_old):
        return []
    order = np.argsort(old_places[in_old])
    lefts, rights = old_places[in_old][order], new_places[in_new][order]
    firsts = np.flatnonzero(np.r_[True, (np.diff(lefts) != 1) | (np.diff(rights) != 1)])
    lengths = np.diff(np.r_[firsts, len(lefts)])
    stretches = list(zip(lefts[firsts].tolist(), rights[firsts].tolist(), lengths.tolist(), strict=True))
    return _heaviest_rising(stretches)


def _unique(keys: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    distinct, places, counts = np.unique(keys, return_index=True, return_counts=True)
    return distinct[counts == 1], places[counts == 1]


def _heaviest_rising(stretches: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Those with the most keys in all whose starts in the new sequence rise."""
    # The best chains so far, by where they end. One that ends later is kept only if it is heavier.
    ends: list[int] = []
    chains: list[tuple[int, int]] = []
    before: list[int] = []
    for index, (_, start, length) in enumerate(stretches):
        place = bisect_left(ends, start)
        weight, previous = chains[place - 1] if place else (0, -1)
        before.append(previous)
        beaten = place
        while beaten < len(chains) and chains[beaten][0] <= weight + length:
            beaten += 1
        ends[place:beaten], chains[place:beaten] = [start], [(weight + length, index)]
    chosen, index = [], chains[-1][1]
    while index >= 0:
        chosen.append(stretches[index])
        index = before[index]
    return chosen[::-1]
