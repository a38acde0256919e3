"""Takes every sound tag out of memory in one pass, with no Python for a single tag."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import Memory, Progress
from formatkit.jvm.j9.tags import FREED_HEADER, LIVE_FOOTER, LIVE_HEADER, PADDING, size_limit, tag_size

Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]

# The bits in which the three eyecatchers agree. One comparison of those leaves few places to look closer at.
_COMMON_BITS = ~((LIVE_HEADER ^ LIVE_FOOTER) | (LIVE_HEADER ^ FREED_HEADER)) & 0xFFFFFFFF
# A footer is taken with the bytes before it, which hold its block's padding.
_LEAD = 8
_CANDIDATES_A_BATCH = 16384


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
    headers, footers, unsound = _Pile(), _Pile(), 0
    width = tag_size(memory)
    for addresses, records in _batches(memory, start, end, progress):
        words = records[:, _LEAD:].view(memory.dtype("u4"))
        residue = (addresses ^ addresses >> np.uint64(32)).astype(np.uint32)
        for column in words.T:
            residue ^= column
        values = records[:, _LEAD + 8 : _LEAD + 8 + 3 * memory.word_size].view(memory.dtype("word"))
        sound = (residue == 0) & (values[:, 0].astype(np.uint64) < size_limit(memory))
        eyecatchers = words[:, 0]
        unsound += int(np.count_nonzero((eyecatchers == LIVE_HEADER) & ~sound))

        picked = np.flatnonzero(sound & ((eyecatchers == LIVE_HEADER) | (eyecatchers == FREED_HEADER)))
        headers.add(addresses[picked], values[picked], eyecatchers[picked] == FREED_HEADER)
        picked = np.flatnonzero(sound & (eyecatchers == LIVE_FOOTER))
        sizes = values[picked, 0].astype(np.uint64)
        padded = _is_padded(records[picked, :_LEAD], sizes)
        footers.add(addresses[picked] - (padded_size(sizes) + np.uint64(width)), values[picked], padded)
    return Scan(headers.joined(), footers.joined(), unsound)


def padded_size(sizes: Words) -> Words:
    return (sizes + np.uint64(7)) & ~np.uint64(7)


def _is_padded(leads: NDArray[np.uint8], sizes: Words) -> Flags:
    wrong = leads.view("<u8")[:, 0] ^ np.frombuffer(PADDING * _LEAD, "<u8")
    data_bytes = sizes & np.uint64(7)
    padded: Flags = (data_bytes == 0) | (wrong >> (data_bytes * np.uint64(8)) == 0)
    return padded


def _batches(
    memory: Memory, start: int, end: int, progress: Progress | None
) -> Iterator[tuple[Words, NDArray[np.uint8]]]:
    """The addresses and bytes of what may be tags, many chunks' worth at a time."""
    addresses, records, count = [], [], 0
    for found, taken in _candidates(memory, start, end, progress):
        addresses.append(found)
        records.append(taken)
        if (count := count + len(found)) >= _CANDIDATES_A_BATCH:
            yield np.concatenate(addresses), np.concatenate(records)
            addresses, records, count = [], [], 0
    if count:
        yield np.concatenate(addresses), np.concatenate(records)


def _candidates(
    memory: Memory, start: int, end: int, progress: Progress | None
) -> Iterator[tuple[Words, NDArray[np.uint8]]]:
    width, step = tag_size(memory), memory.word_size
    # Whole words are compared as they are stored, so that nothing is swapped or strided.
    mask, wanted = (
        np.frombuffer(value.to_bytes(4, memory.endian).ljust(step, b"\0"), f"u{step}")[0]
        for value in (_COMMON_BITS, LIVE_HEADER & _COMMON_BITS)
    )
    record = np.dtype((np.void, _LEAD + width))
    for address, size, data in memory.chunks(start, end, width - 1, progress):
        first = -address % step
        count = (min(size, len(data) - width + 1) - first + step - 1) // step
        if count <= 0:
            continue
        words = data[first : first + count * step].view(mask.dtype)
        offsets = ((words & mask) == wanted).nonzero()[0] * step + first
        if not len(offsets):
            continue
        shift = -_LEAD
        if offsets[0] < _LEAD:
            # The bytes before the chunk are not at hand. Zeros are no padding, so that block gets a closer look.
            data, shift = np.concatenate((np.zeros(_LEAD, np.uint8), data[: offsets[-1] + width])), 0
        windows = np.ndarray(len(data) - record.itemsize + 1, record, data, strides=1)
        taken = windows[offsets + shift].view(np.uint8).reshape(-1, record.itemsize)
        yield offsets.astype(np.uint64) + np.uint64(address), taken


class _Pile:
    """Columns that grow a batch at a time."""

    def __init__(self) -> None:
        self._columns: list[list[NDArray[Any]]] = [[np.empty(0, kind)] for kind in ("u8", "u8", "u8", "u8", "?")]

    def add(self, addresses: Words, values: NDArray[Any], flags: Flags) -> None:
        parts = addresses, *(column.astype(np.uint64) for column in values.T), flags
        for column, part in zip(self._columns, parts, strict=True):
            column.append(part)

    def joined(self) -> Tags:
        # Each column's parts are let go before the next is joined.
        return Tags(*(np.concatenate(self._columns.pop(0)) for _ in range(len(self._columns))))
