"""The frames of thousands of tables at once, with numpy. It reads only tables in which frames.py would find no fault.

Where a frame starts depends on the frames before it. So every byte is taken as if a frame started there, which gives
where that frame would end, and the true frames are those that the start of a table leads to. Types are found likewise.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from formatkit import Labels
from formatkit.lazy import numpy as np
from formatkit.plugins.stackmap.frames import (
    COUNT_SIZE,
    FULL,
    OBJECT,
    ONE_ITEM,
    ONE_ITEM_EXTENDED,
    PLAIN_TYPES,
    RESERVED,
    SAME_EXTENDED,
    UNINITIALIZED,
    object_name,
    uninitialized_name,
)
from formatkit.plugins.stackmap.provider import PackedStackMaps

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Numbers = NDArray[np.intp]

# The arrays take up to 300 times the bytes of the tables, which are a fiftieth of those of usual classes.
_MOST_BYTES = 512 << 10
# Bytes that only look like a full frame give any count, and each further bit of it would cost a pass over all bytes.
_MOST_TYPES = 255
_PADDING = 8

# By the first byte of a type or of a frame. One that starts neither has a size that leads past all tables.
_BYTE = np.arange(256)
_TOO_LONG = _MOST_BYTES + 1
_TYPE_SIZES = np.select([_BYTE < OBJECT, _BYTE <= UNINITIALIZED], [1, 3], _TOO_LONG)
_HEAD_SIZES = np.select([_BYTE < RESERVED, _BYTE >= ONE_ITEM_EXTENDED], [1, 3], _TOO_LONG)
_APPENDED = np.maximum(_BYTE - SAME_EXTENDED, 0)
_STACK_SIZES = (((_BYTE >= ONE_ITEM) & (_BYTE < RESERVED)) | (_BYTE == ONE_ITEM_EXTENDED)).astype(np.intp)
_LISTS_TYPES = (_APPENDED + _STACK_SIZES) > 0


class FrameColumns(NamedTuple):
    """For each frame, the number of its table, its offset in that, and what it says."""

    table: Numbers
    offset: Numbers
    pc: Numbers
    frame_type: Numbers
    locals: Labels
    stack: Labels


class _Lists(NamedTuple):
    """Lists of verification types: where each starts, and how many it has."""

    start: Numbers
    length: Numbers


def read_frames(pack: PackedStackMaps) -> FrameColumns | None:
    """None if a table may have a fault, or if the tables are too large to be read in this way."""
    sizes = pack.ends - pack.starts
    if sizes.sum() > _MOST_BYTES or (sizes < COUNT_SIZE).any():
        return None
    spans = zip(pack.starts.tolist(), pack.ends.tolist(), strict=True)
    tables = _Bytes(b"".join([pack.data[start:end] for start, end in spans]))
    starts = _starts(sizes)
    counts = tables.u2(starts)
    if (counts > sizes).any():
        return None
    chains = _Chains(tables.frame_ends())
    # A fault leads nowhere, so frames that end just where their table does have none.
    if (chains.after(starts + COUNT_SIZE, counts) != starts + sizes).any():
        return None
    frames = chains.along(starts + COUNT_SIZE, counts)
    table = _owners(counts)
    if (types := _locals_and_stacks(pack, tables, table, frames)) is None:
        return None
    # The sum runs through all tables, so each takes off what came before it.
    totals = np.concatenate([[0], np.cumsum(tables.offset_deltas(frames) + 1)])
    pcs = totals[1:] - totals[_starts(counts)][table] - 1
    return FrameColumns(table, frames - starts[table], pcs, tables.u1[frames], *types)


class _Chains:
    """Follows chains of positions, given what follows each. Strides double, so 255 steps take 8 rounds."""

    def __init__(self, following: Numbers) -> None:
        self._following = {1: following}

    def after(self, starts: Numbers, steps: Numbers) -> Numbers:
        """Where each start leads in its number of steps."""
        positions = starts.copy()
        unfinished = np.flatnonzero(steps > 0)
        stride = 1
        while len(unfinished):
            own_steps = steps[unfinished]
            moving = unfinished[(own_steps & stride) != 0]
            positions[moving] = self._by(stride)[positions[moving]]
            stride *= 2
            unfinished = unfinished[own_steps >= stride]
        return positions

    def along(self, starts: Numbers, lengths: Numbers) -> Numbers:
        """The positions of chains of these lengths, end to end. Each round doubles the part of each that is known."""
        positions = np.empty(lengths.sum(), np.intp)
        chains = np.flatnonzero(lengths > 0)
        known, left = _starts(lengths)[chains], lengths[chains]
        positions[known] = starts[chains]
        stride = 1
        while len(leading_on := np.flatnonzero(left > stride)):
            known, left = known[leading_on], left[leading_on]
            positions[known + stride] = self._by(stride)[positions[known]]
            known, left = np.concatenate([known, known + stride]), np.concatenate([left, left - stride])
            stride *= 2
        return positions

    def _by(self, stride: int) -> Numbers:
        """Where each position leads in so many steps, a power of two."""
        if stride not in self._following:
            half = self._by(stride // 2)
            self._following[stride] = half[half]
        return self._following[stride]


class _Bytes:
    """Tables end to end. Whatever can't be read ends at `nowhere`, which is past them all and leads only to itself."""

    def __init__(self, data: bytes) -> None:
        self.nowhere = len(data) + 1
        self.u1 = np.zeros(self.nowhere + _PADDING, np.intp)
        self.u1[: len(data)] = np.frombuffer(data, np.uint8)
        self.types = _Chains(self._ends(_TYPE_SIZES))

    def u2(self, positions: Numbers) -> Numbers:
        return (self.u1[positions] << 8) | self.u1[positions + 1]

    def frame_ends(self) -> Numbers:
        """For each byte, where a frame that started there would end."""
        ends = self._ends(_HEAD_SIZES)
        listing = np.flatnonzero(_LISTS_TYPES[self.u1])
        _, stack = self.lists(listing)
        ends[listing] = self._list_ends(stack)
        return ends

    def lists(self, frames: Numbers) -> tuple[_Lists, _Lists]:
        """The locals and the stack that some frames list. A frame ends with its stack, even if that is empty."""
        types = self.u1[frames]
        is_full = types == FULL
        after_delta = frames + _HEAD_SIZES[types]
        locals = self._list(after_delta, is_full, _APPENDED[types])
        return locals, self._list(self._list_ends(locals), is_full, _STACK_SIZES[types])

    def offset_deltas(self, frames: Numbers) -> Numbers:
        types = self.u1[frames]
        return np.where(types < RESERVED, types % ONE_ITEM, self.u2(frames + 1))

    def _ends(self, size_by_first_byte: Numbers) -> Numbers:
        ends: Numbers = np.arange(len(self.u1)) + size_by_first_byte[self.u1]
        return np.minimum(ends, self.nowhere)

    def _list(self, at: Numbers, has_count: NDArray[np.bool_], implied_count: Numbers) -> _Lists:
        counts = np.where(has_count, self.u2(at), implied_count)
        is_too_long = counts > _MOST_TYPES
        starts = np.where(is_too_long, self.nowhere, np.minimum(at + COUNT_SIZE * has_count, self.nowhere))
        return _Lists(starts, np.where(is_too_long, 0, counts))

    def _list_ends(self, lists: _Lists) -> Numbers:
        return self.types.after(lists.start, lists.length)


def _starts(lengths: Numbers) -> Numbers:
    """Where each of some lists starts, if they lie end to end."""
    return np.cumsum(lengths) - lengths


def _owners(lengths: Numbers) -> Numbers:
    """The number of each element's list."""
    return np.repeat(np.arange(len(lengths)), lengths)


def _locals_and_stacks(
    pack: PackedStackMaps, tables: _Bytes, table_of_frame: Numbers, frames: Numbers
) -> tuple[Labels, Labels] | None:
    """None if an index leads to no class."""
    listing = np.flatnonzero(_LISTS_TYPES[tables.u1[frames]])
    # All locals and then all stacks, since they name the same classes.
    lists = _Lists._make(map(np.concatenate, zip(*tables.lists(frames[listing]), strict=True)))
    table_of_type = np.repeat(np.tile(table_of_frame[listing], 2), lists.length)
    if (named := _named(pack, tables, table_of_type, tables.types.along(*lists))) is None:
        return None
    label_of_list, labels = _distinct_lists(*named, lists.length)
    locals, stacks = keys = np.zeros((2, len(frames)), np.intp)
    keys[:, listing] = label_of_list.reshape(2, -1)
    return Labels(locals, labels), Labels(stacks, labels)


def _named(
    pack: PackedStackMaps, tables: _Bytes, table_of_type: Numbers, types: Numbers
) -> tuple[Numbers, list[str]] | None:
    """A key for each type, and the names that the keys index. None if an index leads to no class."""
    # A plain type's key is its tag. The names of the others come after those.
    keys = tables.u1[types]
    objects, news = np.flatnonzero(keys == OBJECT), np.flatnonzero(keys == UNINITIALIZED)
    classes = pack.class_names_at(table_of_type[objects], tables.u2(types[objects] + 1))
    if classes is None:
        return None
    class_keys, class_names = classes
    pcs, pc_keys = np.unique(tables.u2(types[news] + 1), return_inverse=True)
    keys[objects] = len(PLAIN_TYPES) + class_keys
    keys[news] = len(PLAIN_TYPES) + len(class_names) + pc_keys
    return keys, [*PLAIN_TYPES, *map(object_name, class_names), *map(uninitialized_name, pcs.tolist())]


def _distinct_lists(keys: Numbers, names: list[str], counts: Numbers) -> tuple[Numbers, list[list[str]]]:
    """For lists of types that lie end to end: a key for each, and the distinct lists. The empty one is first."""
    starts = _starts(counts)
    ends = starts + counts
    # Most lists are empty or have one type, and need no search for their like.
    labels: list[list[str]] = [[], *([name] for name in names)]
    label_of_list = np.zeros(len(counts), np.intp)
    single, longer = np.flatnonzero(counts == 1), np.flatnonzero(counts > 1)
    label_of_list[single] = 1 + keys[starts[single]]
    stored, width = keys.tobytes(), keys.itemsize
    spans = zip((width * starts[longer]).tolist(), (width * ends[longer]).tolist(), strict=True)
    label_of = defaultdict[bytes, int](count(len(labels)).__next__)
    label_of_list[longer] = [label_of[stored[start:end]] for start, end in spans]
    _, firsts = np.unique(label_of_list[longer], return_index=True)
    every = np.array(names, object)[keys].tolist()
    spans = zip(starts[longer[firsts]].tolist(), ends[longer[firsts]].tolist(), strict=True)
    labels += [every[start:end] for start, end in spans]
    return label_of_list, labels
