"""All tagged blocks. Their headers and footers are paired, which tells damage from noise and from reuse."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from formatkit.engine.input import Input
from formatkit.jvm.j9.tag_search import Flags, Tags, Words, padded_size, sound_tags
from formatkit.jvm.j9.tags import Block, Overwrite, overwrites, tag_size
from formatkit.memory.space import Memory
from formatkit.model.intervals import Intervals
from formatkit.progress import Progress

_BLOCKS_A_BATCH = 8192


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
        return Intervals(self.tags.address, spans(self.memory, self.tags))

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
    headers, closed, footers, unsound = sound_tags(memory, start, end, progress)
    owners, has_header = _owners(headers, footers)
    whole = has_header & footers.flag
    for ours, theirs in zip(headers.columns()[1:4], footers.columns()[1:4], strict=True):
        whole[has_header] &= ours[owners[has_header]] == theirs[has_header]
    doubtful = ~(headers.flag | closed)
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


def spans(memory: Memory, tags: Tags) -> Words:
    """The bytes of each block, with its tags and padding."""
    return padded_size(tags.size) + np.uint64(2 * tag_size(memory))


def _ends(memory: Memory, tags: Tags) -> Words:
    return tags.address + spans(memory, tags)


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
