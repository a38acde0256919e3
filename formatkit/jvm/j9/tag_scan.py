"""Takes every sound tag out of memory in one pass, with no Python for a single tag."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import Memory, Progress
from formatkit.jvm.j9.tags import FREED_HEADER, LIVE_FOOTER, LIVE_HEADER, PADDING, size_limit, tag_size
from formatkit.jvm.j9.two_threads import scan_in_halves

Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
# From one chunk: the address of its first word, the positions of some words, and the bytes around each of those.
_Candidates = tuple[int, NDArray[np.intp], bytes]

# The bits in which the three eyecatchers agree. One comparison of those leaves few places to look closer at.
_COMMON_BITS = ~((LIVE_HEADER ^ LIVE_FOOTER) | (LIVE_HEADER ^ FREED_HEADER)) & 0xFFFFFFFF
# A footer is taken with the bytes before it, which hold its block's padding.
_LEAD = 8
_CANDIDATES_A_BATCH = 8192


@dataclass
class Tags:
    """Sound tags, by column. `address` is that of the block's header, also for a footer.

    For a header, `flag` says that it is freed; for a footer, that its padding was seen to be whole.
    """

    address: Words
    size: Words
    site: Words
    category: Words
    flag: Flags

    def columns(self) -> list[NDArray[Any]]:
        return [self.address, self.size, self.site, self.category, self.flag]


class Scan(NamedTuple):
    """Headers in address order, live footers, and the number of live header eyecatchers with a wrong sum."""

    headers: Tags
    footers: Tags
    unsound: int


def scan(memory: Memory, start: int, end: int, progress: Progress | None) -> Scan:
    parts = scan_in_halves(partial(_scan_part, memory), memory, range(start, end), tag_size(memory) - 1, progress)
    headers, footers, unsound = zip(*parts, strict=True)
    return Scan(_joined(headers), _joined(footers), sum(unsound))


def _scan_part(memory: Memory, start: int, end: int, progress: Progress | None) -> tuple[_Pile, _Pile, int]:
    headers, footers, unsound = _Pile(), _Pile(), 0
    for addresses, records in _batches(memory, start, end, progress):
        eyecatchers = records["eyecatcher"].astype(np.uint32)
        sizes, sites, categories = (records[name].astype(np.uint64) for name in ("size", "site", "category"))
        words = addresses ^ sizes ^ sites ^ categories
        residue = (words ^ words >> np.uint64(32)).astype(np.uint32) ^ eyecatchers ^ records["sum"]
        if memory.word_size == 4:
            residue ^= records["filler"]
        sound = (residue == 0) & (sizes < size_limit(memory))
        live, freed = eyecatchers == LIVE_HEADER, eyecatchers == FREED_HEADER
        unsound += int(np.count_nonzero(live & ~sound))
        headers.add(sound & (live | freed), addresses, sizes, sites, categories, freed)
        starts = addresses - padded_size(sizes) - np.uint64(tag_size(memory))
        padded = _is_padded(records["lead"], sizes)
        footers.add(sound & (eyecatchers == LIVE_FOOTER), starts, sizes, sites, categories, padded)
    return headers, footers, unsound


def padded_size(sizes: Words) -> Words:
    return (sizes + np.uint64(7)) & ~np.uint64(7)


def _is_padded(leads: Words, sizes: Words) -> Flags:
    wrong = leads ^ np.frombuffer(PADDING * _LEAD, np.uint64)
    data_bits = (sizes & np.uint64(7)) << np.uint64(3)
    padded: Flags = (data_bits == 0) | (wrong >> data_bits == 0)
    return padded


def _batches(memory: Memory, start: int, end: int, progress: Progress | None) -> Iterator[tuple[Words, NDArray[Any]]]:
    """The addresses and bytes of what may be tags, many chunks' worth at a time."""
    u32, word = memory.dtype("u4"), memory.dtype("word")
    fields = [("lead", "<u8"), ("eyecatcher", u32), ("sum", u32), ("size", word), ("site", word), ("category", word)]
    record = np.dtype(fields if memory.word_size == 8 else [*fields, ("filler", u32)])
    candidates = _candidates(memory, start, end, progress)
    while batch := list(_up_to(candidates, _CANDIDATES_A_BATCH)):
        bases, indexes, taken = zip(*batch, strict=True)
        offsets = np.concatenate(indexes).astype(np.uint64) * np.uint64(memory.word_size)
        addresses = np.repeat(np.array(bases, np.uint64), list(map(len, indexes))) + offsets
        yield addresses, np.frombuffer(b"".join(taken), record)


def _up_to(candidates: Iterator[_Candidates], count: int) -> Iterator[_Candidates]:
    for found in candidates:
        yield found
        if (count := count - len(found[1])) <= 0:
            return


def _candidates(memory: Memory, start: int, end: int, progress: Progress | None) -> Iterator[_Candidates]:
    width, step = tag_size(memory), memory.word_size
    # Eyecatchers are compared as they are stored, so that nothing is swapped.
    mask, wanted = (
        np.frombuffer(value.to_bytes(4, memory.endian), "<u4")[0]
        for value in (_COMMON_BITS, LIVE_HEADER & _COMMON_BITS)
    )
    word, window = np.dtype(f"<u{step}"), np.dtype((np.void, _LEAD + width))
    for address, size, data in memory.chunks(start, end, width - 1, progress, across_holes=True):
        first = -address % step
        count = (min(size, len(data) - width + 1) - first + step - 1) // step
        if count <= 0:
            continue
        # The cast keeps each word's first four bytes. It is quicker than a stride, and leaves less to compare.
        leading = np.ndarray(count, word, data, first).astype(np.uint32)
        leading &= mask
        indexes = (leading == wanted).nonzero()[0]
        if not len(indexes):
            continue
        # The bytes before the chunk are not at hand. Zeros are no padding, so such a block gets a closer look.
        early = _LEAD // step
        head = indexes[:early][indexes[:early] < early].tolist() if indexes[0] < early else []
        taken = b"".join([bytes(_LEAD) + data[first + index * step :][:width].tobytes() for index in head])
        if count > early:
            windows = np.ndarray(count - early, window, data, first, step)
            taken += windows[indexes[len(head) :] - early].tobytes()
        yield address + first, indexes, taken


class _Pile:
    """Columns that grow a batch at a time."""

    def __init__(self) -> None:
        self.columns: list[list[NDArray[Any]]] = [[np.empty(0, kind)] for kind in ("u8", "u8", "u8", "u8", "?")]

    def add(self, wanted: Flags, *parts: NDArray[Any]) -> None:
        picked = np.flatnonzero(wanted)
        for column, part in zip(self.columns, parts, strict=True):
            column.append(part.take(picked))


def _joined(piles: Sequence[_Pile]) -> Tags:
    # Each column's parts are let go before the next is joined.
    count = len(piles[0].columns)
    return Tags(*(np.concatenate([part for pile in piles for part in pile.columns.pop(0)]) for _ in range(count)))
