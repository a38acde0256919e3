"""Every sound tag, from one pass over memory that runs no Python for a single tag.

The pass has two stages. While a chunk is in the processor's cache, the bytes of whatever may be a tag are copied out
of it. Those of many chunks are then checked together, since a call of numpy costs more than a chunk's few tags do.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit.jvm.j9.tags import (
    ALIGNMENT,
    FREED_HEADER,
    LIVE_FOOTER,
    LIVE_HEADER,
    PADDING,
    TAG_FIELDS,
    size_limit,
    tag_size,
)
from formatkit.memory.space import Memory
from formatkit.progress import Progress

Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]

# The bits in which the three eyecatchers agree. One comparison of those leaves few places to look closer at.
_COMMON_BITS = ~((LIVE_HEADER ^ LIVE_FOOTER) | (LIVE_HEADER ^ FREED_HEADER)) & 0xFFFFFFFF
# A footer is taken with the bytes before it, which hold its block's padding.
_LEAD = 8
_CANDIDATES_A_BATCH = 8192
_GROWTH = 4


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


class SoundTags(NamedTuple):
    """The headers in address order, and the live footers.

    Most blocks are whole and have no tag inside them. The header of such a one is `closed`, and its footer is left
    out. `unsound` counts the eyecatchers of live headers that have a wrong sum.
    """

    headers: Tags
    closed: Flags
    footers: Tags
    unsound: int


def sound_tags(memory: Memory, start: int, end: int, progress: Progress | None) -> SoundTags:
    """Those in a range of memory."""
    headers = _Pile("u8", "u8", "u8", "u8", "?", "?")
    footers = _Pile("u8", "u8", "u8", "u8", "?")
    unsound = 0
    for addresses, records in _batches(memory, start, end, progress):
        eyecatchers = records["eyeCatcher"].astype(np.uint32)
        sizes, sites, categories = (records[name].astype(np.uint64) for name in ("allocSize", "callSite", "category"))
        words = addresses ^ sizes ^ sites ^ categories
        residue = (words ^ (words >> np.uint64(32))).astype(np.uint32) ^ eyecatchers ^ records["sumCheck"]
        if memory.word_size == 4:
            residue ^= records["filler"]
        sound = (residue == 0) & (sizes < size_limit(memory))
        live, freed = eyecatchers == LIVE_HEADER, eyecatchers == FREED_HEADER
        unsound += int(np.count_nonzero(live & ~sound))

        is_header = sound & (live | freed)
        is_footer = sound & (eyecatchers == LIVE_FOOTER)
        starts = addresses - padded_size(sizes) - np.uint64(tag_size(memory))
        padded = _is_padded(records["lead"], sizes)

        closed = np.zeros(len(records), np.bool_)
        closed[:-1] = is_header[:-1] & is_footer[1:] & padded[1:] & (addresses[:-1] == starts[1:])
        for values in (sizes, sites, categories):
            closed[:-1] &= values[:-1] == values[1:]
        is_footer[1:] &= ~closed[:-1]

        headers.add(is_header, addresses, sizes, sites, categories, freed, closed)
        footers.add(is_footer, starts, sizes, sites, categories, padded)
    *columns, closed = headers.columns()
    return SoundTags(Tags(*columns), closed, Tags(*footers.columns()), unsound)


def padded_size(sizes: Words) -> Words:
    return (sizes + np.uint64(ALIGNMENT - 1)) & ~np.uint64(ALIGNMENT - 1)


def _is_padded(leads: Words, sizes: Words) -> Flags:
    wrong = leads ^ np.frombuffer(PADDING * _LEAD, np.uint64)
    data_bits = (sizes & np.uint64(ALIGNMENT - 1)) << np.uint64(3)
    padded: Flags = (data_bits == 0) | ((wrong >> data_bits) == 0)
    return padded


def _batches(memory: Memory, start: int, end: int, progress: Progress | None) -> Iterator[tuple[Words, NDArray[Any]]]:
    """The addresses and bytes of what may be tags, many chunks' worth at a time."""
    batch = _Batch(memory)
    sieve = None
    for address, size, data in memory.chunks(start, end, tag_size(memory) - 1, progress, across_holes=True):
        first = -address % memory.word_size
        # Nearly every chunk is the same buffer, filled anew.
        if sieve is None or sieve.data is not data or sieve.bounds != (first, size):
            sieve = _Sieve(memory, data, first, size)
        sieve.sift(address + first, batch)
        if batch.count >= _CANDIDATES_A_BATCH:
            yield batch.emptied()
    if batch.count:
        yield batch.emptied()


class _Batch:
    """What may be tags, in address order. The record of each is its lead and its own bytes."""

    def __init__(self, memory: Memory) -> None:
        kinds = {"I": memory.dtype("u4"), "P": memory.dtype("word")}
        fields = [("lead", "<u8"), *((name, kinds[code]) for name, code in TAG_FIELDS.items())]
        self._record = np.dtype(fields if memory.word_size == 8 else [*fields, ("filler", kinds["I"])])
        self._step = np.uint64(memory.word_size)
        self._records = np.empty(0, f"V{self._record.itemsize}")
        self._bases: list[int] = []
        self._positions: list[NDArray[np.intp]] = []
        self.count = 0

    def add(self, base: int, positions: NDArray[np.intp], records: NDArray[np.void]) -> None:
        """`positions` count words from the address `base`."""
        end = self.count + len(positions)
        if end > len(self._records):
            self._records = _grown(self._records[: self.count], end)
        self._records[self.count : end] = records
        self._bases.append(base)
        self._positions.append(positions)
        self.count = end

    def emptied(self) -> tuple[Words, NDArray[Any]]:
        """The addresses, and the records, which are valid until more are added."""
        addresses = np.concatenate(self._positions).astype(np.uint64)
        addresses *= self._step
        addresses += np.repeat(np.array(self._bases, np.uint64), list(map(len, self._positions)))
        records = self._records[: self.count].view(self._record)
        self._bases, self._positions, self.count = [], [], 0
        return addresses, records


class _Sieve:
    """Picks what may be tags from the words of a buffer, from its byte `first` up to its byte `size`."""

    def __init__(self, memory: Memory, data: NDArray[np.uint8], first: int, size: int) -> None:
        self.data = data
        self.bounds = first, size
        self._bytes = data[first:]
        self._width = tag_size(memory)
        self._step = memory.word_size
        count = len(range(first, min(size, len(data) - self._width + 1), self._step))
        self._words = np.ndarray(count, f"<u{self._step}", self._bytes)
        self._leading = np.empty(count, np.uint32)
        self._matches = np.empty(count, np.bool_)
        # Eyecatchers are compared as they are stored, so that nothing is swapped.
        self._mask = _as_stored(memory, _COMMON_BITS)
        self._wanted = _as_stored(memory, LIVE_HEADER & _COMMON_BITS)
        # The first word or two have no room for a lead before them. Each later one has a window on its record.
        early = _LEAD // self._step
        self._early_matches = self._matches[:early].data
        self._later_matches = self._matches[early:]
        self._windows = np.ndarray(len(self._later_matches), f"V{_LEAD + self._width}", self._bytes, 0, self._step)

    def sift(self, address: int, batch: _Batch) -> None:
        """Add to the batch from what the buffer holds. `address` is that of its first word."""
        leading = self._leading
        # The cast keeps each word's first four bytes. It is quicker than a stride, and leaves less to compare.
        leading[...] = self._words
        np.bitwise_and(leading, self._mask, leading)
        np.equal(leading, self._wanted, self._matches)
        if True in self._early_matches:
            self._add_early(address, batch)
        (positions,) = self._later_matches.nonzero()
        if len(positions):
            batch.add(address + _LEAD, positions, self._windows[positions])

    def _add_early(self, address: int, batch: _Batch) -> None:
        positions = np.flatnonzero(self._early_matches)
        tags = (self._bytes[position * self._step :][: self._width].tobytes() for position in positions)
        # The bytes before the chunk are not at hand. Zeros are no padding, so such a block gets a closer look.
        records = b"".join(bytes(_LEAD) + tag for tag in tags)
        batch.add(address, positions, np.frombuffer(records, self._windows.dtype))


def _as_stored(memory: Memory, value: int) -> NDArray[np.uint32]:
    """An array with no dimensions, which numpy takes as it is, where it would convert a number at each call."""
    return np.array(int.from_bytes(value.to_bytes(4, memory.endian), "little"), np.uint32)


class _Pile:
    """Columns that grow a batch at a time."""

    def __init__(self, *kinds: str) -> None:
        self._columns = [np.empty(0, kind) for kind in kinds]
        self._count = 0

    def add(self, wanted: Flags, *parts: NDArray[Any]) -> None:
        (picked,) = wanted.nonzero()
        start, end = self._count, self._count + len(picked)
        for number, part in enumerate(parts):
            if end > len(self._columns[number]):
                self._columns[number] = _grown(self._columns[number][:start], end)
            # In its usual mode, `take` goes through a buffer of its own.
            part.take(picked, out=self._columns[number][start:end], mode="clip")
        self._count = end

    def columns(self) -> list[NDArray[Any]]:
        return [column[: self._count] for column in self._columns]


def _grown(items: NDArray[Any], count: int) -> NDArray[Any]:
    """A copy with room for well over `count` items. Room takes no memory until it is written."""
    grown = np.empty(_GROWTH * count, items.dtype)
    grown[: len(items)] = items
    return grown
