"""Gives each of a class's own fields its position. Positions here do not count the object's header."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from formatkit.jvm.j9.object_model import FieldSpec, Storage
from formatkit.jvm.j9.reading import align

ORDER: tuple[Storage, ...] = ("double", "reference", "single")
_GAP = 4


class Item(NamedTuple):
    """A field that is to be placed, with the room that it takes."""

    spec: FieldSpec
    hidden: bool
    storage: Storage
    size: int


class Placement(NamedTuple):
    """`positions` are in the order of the items. `gap` is the free 4 bytes that are left for a subclass."""

    positions: list[int]
    end: int
    gap: int | None


def measure(spec: FieldSpec, hidden: bool, reference_size: int) -> Item:
    if inner := spec.flattened:
        size = inner.size - inner.padding_before
        # The VM copies such a field in 8-byte steps where references are that wide, and a volatile one in one step.
        if reference_size == 8 or inner.alignment == "double" or (spec.is_volatile and size == 8):
            return Item(spec, hidden, "double", align(size, 8))
        return Item(spec, hidden, inner.alignment, size)
    first = spec.signature[:1]
    storage = spec.storage or ("reference" if first in ("L", "[") else "double" if first in ("J", "D") else "single")
    return Item(spec, hidden, storage, {"double": 8, "reference": reference_size, "single": 4}[storage])


def place(items: Sequence[Item], start: int, gap: int | None, header: int, is_value: bool) -> Placement:
    """After the parent's fields, which end at `start`. The header has the size of a reference."""
    positions: dict[int, int] = {}
    if (header + start) % 8 and any(item.storage == "double" for item in items):
        gap, start = start, start + _GAP
    stands_alone = is_value and (start == 0 or gap == 0)
    if gap is not None and (filler := _filler(items, flat_too=stands_alone)) is not None:
        positions[filler] = gap
        if stands_alone:
            start = align(header + items[filler].size, 8) - header
        gap = None
    end = _pack(items, start, positions)
    if stands_alone:
        gap = None
    elif (header + end) % 8:
        gap, end = end, end + _GAP
    return Placement([positions[index] for index in range(len(items))], end, gap)


def place_contended(items: Sequence[Item], start: int, header: int, line: int) -> Placement:
    """The declared fields get cache lines of their own, wherever the object lies."""
    declared, hidden = ([item for item in items if item.hidden is wanted] for wanted in (False, True))
    first = (header + start + sum(item.size for item in hidden)) // 8 * 8 + line - header
    own: dict[int, int] = {}
    added: dict[int, int] = {}
    end = _pack(declared, first, own)
    # The VM counts hidden fields from the header here, not from the end of the parent's fields.
    _pack(hidden, 0, added)
    positions = [placed[index] for placed in (own, added) for index in range(len(placed))]
    return Placement(positions, align(header + end, line) - header, None)


def _filler(items: Sequence[Item], flat_too: bool) -> int | None:
    """The field that takes a gap: a declared one before a hidden one, and a single before a reference."""
    ranked = [
        (item.hidden, item.spec.flattened is not None, item.size % 8 != _GAP, item.storage != "single", index)
        for index, item in enumerate(items)
        if item.storage != "double" and (flat_too if item.spec.flattened else item.size == _GAP)
    ]
    return min(ranked)[-1] if ranked else None


def _pack(items: Sequence[Item], position: int, positions: dict[int, int]) -> int:
    """Place all that have no position yet, flattened ones first in each kind. Returns where they end."""
    waiting = (index for index in range(len(items)) if index not in positions)
    for index in sorted(waiting, key=lambda i: (ORDER.index(items[i].storage), items[i].spec.flattened is None)):
        positions[index] = position
        position += items[index].size
    return position
