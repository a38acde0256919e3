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
    table_of_byte, offsets = _numbered(sizes)
    tables = _Bytes(np.frombuffer(pack.data, np.uint8)[pack.starts[table_of_byte] + offsets])
    ends = np.cumsum(sizes)
    starts = ends - sizes
    counts = tables.u2(starts)
    if (counts > sizes).any():
        return None
    # One more than each table has, which must lie at its end.
    table, numbers = _numbered(counts + 1)
    frames = _Chains(tables.frame_ends()).after(starts[table] + COUNT_SIZE, numbers)
    is_frame = numbers < counts[table]
    if (frames[~is_frame] != ends).any():
        return None
    table, numbers, frames = table[is_frame], numbers[is_frame], frames[is_frame]
    # All locals and then all stacks, since they name the same classes.
    lists = _Lists._make(map(np.concatenate, zip(*tables.lists(frames), strict=True)))
    if (spelled := _spelled(pack, tables, np.tile(table, 2), lists)) is None:
        return None
    locals, stack = spelled.take(slice(len(frames))), spelled.take(slice(len(frames), None))
    steps = tables.offset_deltas(frames) + 1
    totals = np.cumsum(steps)
    before_table = (totals - steps)[np.arange(len(frames)) - numbers]
    return FrameColumns(table, frames - starts[table], totals - before_table - 1, tables.u1[frames], locals, stack)


class _Chains:
    """Follows chains of positions, given what follows each. Strides double, so 255 steps take 8 rounds."""

    def __init__(self, following: Numbers) -> None:
        self._strides = [following]

    def after(self, starts: Numbers, steps: Numbers) -> Numbers:
        """Where each start leads in its number of steps."""
        positions = starts.copy()
        for bit in range(int(steps.max(initial=0)).bit_length()):
            if bit == len(self._strides):
                self._strides.append(self._strides[-1][self._strides[-1]])
            moving = np.flatnonzero((steps & (1 << bit)) != 0)
            positions[moving] = self._strides[bit][positions[moving]]
        return positions


class _Bytes:
    """Tables end to end. Whatever can't be read ends at `nowhere`, which is past them all and leads only to itself."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.nowhere = len(data) + 1
        self.u1 = np.zeros(self.nowhere + _PADDING, np.intp)
        self.u1[: len(data)] = data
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


def _numbered(counts: Numbers) -> tuple[Numbers, Numbers]:
    """For each element of lists of these lengths, the number of its list and its own number in that."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def _spelled(pack: PackedStackMaps, tables: _Bytes, table_of_list: Numbers, lists: _Lists) -> Labels | None:
    """Each list as the names of its types. None if an index leads to no class."""
    owners, numbers = _numbered(lists.length)
    types = tables.types.after(lists.start[owners], numbers)
    # A plain type's key is its tag. The names of the others come after those.
    keys = tables.u1[types]
    objects, news = np.flatnonzero(keys == OBJECT), np.flatnonzero(keys == UNINITIALIZED)
    classes = pack.class_names_at(table_of_list[owners[objects]], tables.u2(types[objects] + 1))
    if classes is None:
        return None
    class_keys, class_names = classes
    pcs, pc_keys = np.unique(tables.u2(types[news] + 1), return_inverse=True)
    keys[objects] = len(PLAIN_TYPES) + class_keys
    keys[news] = len(PLAIN_TYPES) + len(class_names) + pc_keys
    names = [*PLAIN_TYPES, *map(object_name, class_names), *map(uninitialized_name, pcs.tolist())]
    return _distinct_lists(keys, lists.length, names)


def _distinct_lists(keys: Numbers, counts: Numbers, names: list[str]) -> Labels:
    """`keys` index `names`, and are those of lists of these lengths, end to end. Equal lists get one label."""
    ends = np.cumsum(counts)
    starts = ends - counts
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
    return Labels(label_of_list, labels)
