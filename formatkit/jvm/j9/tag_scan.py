"""All tagged blocks, from one pass over memory that runs no Python for a single tag.

Headers and footers are paired afterwards, which tells damage from noise and from reuse.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from formatkit import lazy
from formatkit.engine.input import Input
from formatkit.errors import Cancelled
from formatkit.jvm.j9.tags import (
    ALIGNMENT,
    FREED_HEADER,
    LIVE_FOOTER,
    LIVE_HEADER,
    PADDING,
    TAG_FIELDS,
    Block,
    Overwrite,
    overwrites,
    size_limit,
    tag_size,
)
from formatkit.memory.space import Memory
from formatkit.model.intervals import Intervals
from formatkit.progress import Progress

_futures = lazy.module("concurrent.futures")

T = TypeVar("T")
Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
# From one chunk: the address of its first word, the positions of some words, and the bytes around each of those.
_Candidates = tuple[int, NDArray[np.intp], bytes]

# The bits in which the three eyecatchers agree. One comparison of those leaves few places to look closer at.
_COMMON_BITS = ~((LIVE_HEADER ^ LIVE_FOOTER) | (LIVE_HEADER ^ FREED_HEADER)) & 0xFFFFFFFF
# A footer is taken with the bytes before it, which hold its block's padding.
_LEAD = 8
_CANDIDATES_A_BATCH = 8192
_BLOCKS_A_BATCH = 8192
_SMALLEST_SHARED = 256 << 20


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


@dataclass
class Blocks:
    """Blocks in address order. `tags.flag` marks the freed ones.

    `damage` is by address. `unfinished` are the live blocks whose footer the dump lacks, and `unlisted`
    those, not among the rest, whose header it lacks. `unsound` counts header eyecatchers with a wrong sum.
    """

    memory: Memory
    tags: Tags
    damage: dict[int, list[Overwrite]]
    unfinished: list[Block]
    unlisted: list[Block]
    unsound: int

    def __len__(self) -> int:
        return len(self.tags.address)

    def __getitem__(self, index: int) -> Block:
        return _block(self.tags, index)

    def __iter__(self) -> Iterator[tuple[Block, bool]]:
        """Each block, and whether it is freed."""
        for start in range(0, len(self), _BLOCKS_A_BATCH):
            columns = (column[start : start + _BLOCKS_A_BATCH].tolist() for column in self.tags.columns())
            yield from ((Block(*values), freed) for *values, freed in zip(*columns, strict=True))

    def index(self, address: int) -> int:
        """The position of the block with this header."""
        return int(np.searchsorted(self.tags.address, np.uint64(address)))

    def containing(self, address: int) -> list[int]:
        """The positions of the blocks around an address: live ones or, with none, the nearest freed one."""
        around = self._extents.containing(address)
        return [index for index in around if not self.tags.flag[index]] or around[-1:]

    def neighbours(self, index: int) -> tuple[Block | None, Block | None]:
        """The live blocks before and after a live one."""
        position = int(np.searchsorted(self._live, index))
        before, after = self._live[max(0, position - 1) : position], self._live[position + 1 : position + 2]
        return self[before[0]] if len(before) else None, self[after[0]] if len(after) else None

    @cached_property
    def _extents(self) -> Intervals:
        return Intervals(self.tags.address, _ends(self.memory, self.tags) - self.tags.address)

    @cached_property
    def _live(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.tags.flag)


def all_blocks(input: Input) -> Blocks:
    """Every block of an input. The scan is made once."""
    return input.cached(_all_blocks)


def _all_blocks(input: Input) -> Blocks:
    return find_blocks(input.memory, progress=input.progress)


def find_blocks(memory: Memory, start: int = 0, end: int = 1 << 64, progress: Progress | None = None) -> Blocks:
    """The blocks in a range of memory."""
    headers, footers, unsound = _scan(memory, start, end, progress)
    owners, has_header = _owners(headers, footers)
    whole = has_header & footers.flag
    for ours, theirs in zip(headers.columns()[1:4], footers.columns()[1:4], strict=True):
        whole[has_header] &= ours[owners[has_header]] == theirs[has_header]
    doubtful = ~headers.flag
    doubtful[owners[whole]] = False
    suspects = [_block(headers, index) for index in np.flatnonzero(doubtful).tolist()]

    # A sound live footer names its block even if nothing is left of the header, the size included.
    orphans = np.flatnonzero(~has_header)
    orphans = orphans[~_reused(memory, headers, footers, orphans)]
    _, first = np.unique(footers.address[orphans], return_index=True)
    unlisted: list[Block] = []
    header_overwritten: list[Block] = []
    for block in (_block(footers, index) for index in orphans[first].tolist()):
        if memory.has(block.address, tag_size(memory)):
            header_overwritten.append(block)
        else:
            unlisted.append(block)

    examined = sorted((*suspects, *header_overwritten))
    damage = {block.address: found for block in examined if (found := overwrites(memory, block))}
    unfinished = [block for block in suspects if not memory.has(block.footer(memory), tag_size(memory))]
    return Blocks(memory, _inserted(headers, header_overwritten), damage, unfinished, unlisted, unsound)


def _block(tags: Tags, index: int) -> Block:
    return Block(*(int(column[index]) for column in tags.columns()[:4]))


def _ends(memory: Memory, tags: Tags) -> Words:
    return tags.address + _padded_size(tags.size) + np.uint64(2 * tag_size(memory))


def _owners(headers: Tags, footers: Tags) -> tuple[NDArray[np.intp], Flags]:
    """For each footer, the position of the header at its block's start, and whether there is one."""
    owners = np.searchsorted(headers.address, footers.address)
    found = owners < len(headers.address)
    found[found] = headers.address[owners[found]] == footers.address[found]
    return owners, found


def _reused(memory: Memory, headers: Tags, footers: Tags, orphans: NDArray[np.intp]) -> Flags:
    """Which of these footers are left from an old block whose room a live one has taken."""
    live = ~headers.flag
    if not len(orphans) or not live.any():
        return np.zeros(len(orphans), np.bool_)
    reach = np.maximum.accumulate(_ends(memory, headers)[live])
    earlier = np.searchsorted(headers.address[live], _ends(memory, footers)[orphans])
    overlapped: Flags = (earlier > 0) & (reach[earlier - 1] > footers.address[orphans])
    return overlapped


def _inserted(headers: Tags, blocks: list[Block]) -> Tags:
    if not blocks:
        return headers
    values = np.array(blocks, np.uint64).T
    places = np.searchsorted(headers.address, values[0])
    columns = zip(headers.columns(), (*values, False), strict=True)
    return Tags(*(np.insert(column, places, added) for column, added in columns))


class _Scan(NamedTuple):
    """Headers in address order, live footers, and the number of live header eyecatchers with a wrong sum."""

    headers: Tags
    footers: Tags
    unsound: int


def _scan(memory: Memory, start: int, end: int, progress: Progress | None) -> _Scan:
    parts = scan_in_halves(partial(_scan_part, memory), memory, range(start, end), tag_size(memory) - 1, progress)
    headers, footers, unsound = zip(*parts, strict=True)
    return _Scan(_joined(headers), _joined(footers), sum(unsound))


def _scan_part(memory: Memory, start: int, end: int, progress: Progress | None) -> tuple[_Pile, _Pile, int]:
    headers, footers, unsound = _Pile(), _Pile(), 0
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
        headers.add(sound & (live | freed), addresses, sizes, sites, categories, freed)
        starts = addresses - _padded_size(sizes) - np.uint64(tag_size(memory))
        padded = _is_padded(records["lead"], sizes)
        footers.add(sound & (eyecatchers == LIVE_FOOTER), starts, sizes, sites, categories, padded)
    return headers, footers, unsound


def _padded_size(sizes: Words) -> Words:
    return (sizes + np.uint64(ALIGNMENT - 1)) & ~np.uint64(ALIGNMENT - 1)


def _is_padded(leads: Words, sizes: Words) -> Flags:
    wrong = leads ^ np.frombuffer(PADDING * _LEAD, np.uint64)
    data_bits = (sizes & np.uint64(ALIGNMENT - 1)) * np.uint64(8)
    padded: Flags = (data_bits == 0) | ((wrong >> data_bits) == 0)
    return padded


def _batches(memory: Memory, start: int, end: int, progress: Progress | None) -> Iterator[tuple[Words, NDArray[Any]]]:
    """The addresses and bytes of what may be tags, many chunks' worth at a time."""
    kinds = {"I": memory.dtype("u4"), "P": memory.dtype("word")}
    fields = [("lead", "<u8"), *((name, kinds[code]) for name, code in TAG_FIELDS.items())]
    record = np.dtype(fields if memory.word_size == 8 else [*fields, ("filler", kinds["I"])])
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
        head = [index for index in indexes[:early].tolist() if index < early]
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


def scan_in_halves(
    scan: Callable[[int, int, Progress | None], T], memory: Memory, span: range, overlap: int, progress: Progress | None
) -> list[T]:
    """The results of `scan(start, end, progress)`, in order. The first half runs `overlap` bytes into the second.

    A long scan is shared between two threads. Reading and numpy both release the GIL, so that nearly halves the wait.
    """
    # With watches, one thread keeps their trace in order.
    if memory.watches or (middle := _middle(memory, span)) is None:
        return [scan(span.start, span.stop, progress)]
    abandoned = threading.Event()

    def stop_if_abandoned(task: str, done: int, total: int | None) -> None:
        if abandoned.is_set():
            raise Cancelled

    with _futures.ThreadPoolExecutor(1) as pool:
        second = pool.submit(scan, middle, span.stop, stop_if_abandoned)
        try:
            return [scan(span.start, min(middle + overlap, span.stop), progress), second.result()]
        finally:
            abandoned.set()


def _middle(memory: Memory, span: range) -> int | None:
    """The address with half of the present bytes before it; None if they are too few to share."""
    regions = [region for region in memory.regions(span.start, span.stop) if region.backing]
    total = sum(region.end - region.start for region in regions)
    left = total // 2
    for region in regions if total >= _SMALLEST_SHARED else ():
        if left < region.size:
            return region.start + left
        left -= region.size
    return None
