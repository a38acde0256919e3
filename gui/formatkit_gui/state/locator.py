"""Finds a tree and a place in it. This runs in jobs, and changes nothing that is shown."""

from __future__ import annotations

import gc
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from formatkit import Format, Input, Link, UsageError
from formatkit_gui.state.items import WIDEST_WORD, Item, Key, Route, is_counted, len_so_far
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.recognition import places_at
from formatkit_gui.state.request import Target, is_spec
from formatkit_gui.state.spaces import Space, Spaces
from formatkit_gui.state.specs import Specs

_ROWS_OPENED = 28
_MOST_ROWS_OPENED = 1500
_OBJECTS_OF_A_BIG_TREE = 500_000


class ByteRange(NamedTuple):
    """Some bytes of a space."""

    space: Space
    start: int
    size: int = 1


class HistoryEntry(NamedTuple):
    """All that it takes to come back to a view. Each of `restorers` puts a page or a panel back as it was."""

    target: Target | None
    selected: Key | None
    expanded: list[Key]
    byte_range: ByteRange
    restorers: tuple[Callable[[], object], ...] = ()


class ArrayPlace(NamedTuple):
    """An array in a target's tree."""

    target: Target
    key: Key
    path: str

    def index_of(self, item: Item) -> int | None:
        """The element that an item of the same tree is, or lies in."""
        key, depth = item.key, len(self.key)
        names, own_names = ([name for name, _ in steps] for steps in (key[:depth], self.key))
        return item.route[depth] if len(item.route) > depth and names == own_names else None


class Location(NamedTuple):
    """A tree, the item to select in it, and the bytes to select if they are not that item's."""

    outline: Outline | None
    item: Item | None
    byte_range: ByteRange | None = None


class Locator:
    """Each method gives the Location for one way of navigating."""

    def __init__(self, spaces: Spaces, specs: Specs) -> None:
        self._spaces = spaces
        self._specs = specs
        self._left_a_big_tree = False

    def resolve(self, input: Input, format: str) -> tuple[Format, dict[str, Any]]:
        return (self._specs.load(format), {}) if is_spec(format) else input.resolve(format)

    def decode(self, target: Target) -> Outline:
        input, space = self._spaces.of(target.member)
        format, implied = self.resolve(input, target.format)
        target = replace(target, options=implied | dict(target.options))
        if self._left_a_big_tree:
            # Trees have cycles, so the last but one would stay until the window is idle.
            gc.collect()
        before = sys.getallocatedblocks()
        try:
            return Outline(target, format, input, space, input.decode(format, target.at, **target.options))
        finally:
            self._left_a_big_tree = sys.getallocatedblocks() - before > _OBJECTS_OF_A_BIG_TREE

    def reach(self, target: Target, start: int | None, size: int | None) -> Location:
        outline = self.decode(target)
        item = outline.at_path(outline.root.node.focus or "")
        if start is None or outline.space.memory.region_at(start) is None:
            _open_up(outline, item)
            return Location(outline, item, None if range_of(item) else ByteRange(outline.space, target.at or 0))
        found = outline.at_address(start, outline.space) or item
        _open_up(outline, item if item in found.lineage else outline.root)
        return _location_at(outline, found, outline.space, start, size)

    def identify(self, outline: Outline | None, space: Space, address: int, size: int | None) -> Location:
        if space.memory.region_at(address) is None:
            raise space.memory.fault(address)
        item = outline.at_address(address, space) if outline else None
        # Raw bytes inside the shown tree, such as a block's contents, may be an instance of their own.
        if space.input and (item is None or item.size > WIDEST_WORD):
            places = [place for place in places_at(outline, space, address) if place.kind == "instance"]
            known = [place for place in places if place.format in space.input.registry.formats]
            if known and (item is None or known[-1].size < item.size):
                return self.reach(
                    Target(known[-1].format, known[-1].at, known[-1].options, space.member), address, size
                )
        return _location_at(outline, item, space, address, size)

    def damaged_node(self, outline: Outline, route: Route, start: int | None, size: int) -> Location:
        item = outline.at_route(route)
        exists = start is not None and item.space.memory.region_at(start)
        return Location(outline, item, ByteRange(item.space, start or 0, size) if exists else None)

    def element(self, shown: Outline | None, place: ArrayPlace, index: int) -> Location:
        outline = shown if shown and shown.target == place.target else self.decode(place.target)
        return Location(outline, outline.at_route((*array_at(outline, place).route, index)))

    def restore(self, entry: HistoryEntry) -> Location:
        return reopened(self.decode(entry.target), entry) if entry.target else Location(None, None, entry.byte_range)


def array_at(outline: Outline, place: ArrayPlace) -> Item:
    item = outline.at_key(place.key)
    if item.path != place.path or item.node.kind != "array":
        raise UsageError(f"the tree no longer has an array {place.path}")
    return item


def link_of(item: Item) -> Link | None:
    """Where an item leads: its link or, for a pointer with none, the bytes that it points to."""
    node = item.node
    if item.span:
        return None
    # One with parts is a pattern of bits.
    is_pointer = node.kind == "address" and not item.expandable and node.value
    return node.link or (Link(node.value) if is_pointer and isinstance(node.value, int) else None)


def range_of(item: Item | None) -> ByteRange | None:
    return None if item is None or item.at is None else ByteRange(item.space, item.at, item.size)


def _location_at(outline: Outline | None, item: Item | None, space: Space, start: int, size: int | None) -> Location:
    whole_item = size is None and item is not None and item.at == start
    return Location(outline, item, None if whole_item else ByteRange(space, start, size or 1))


def reopened(outline: Outline, entry: HistoryEntry) -> Location:
    for item in list(outline.root.open_items()):
        item.expanded = False
    for item in (outline.root, *map(outline.at_key, entry.expanded)):
        item.expanded = bool(outline.load(item))
        _open_buckets_above(item)
    selected = None if entry.selected is None else outline.at_key(entry.selected)
    if selected:
        _open_buckets_above(selected)
    return Location(outline, selected, entry.byte_range if entry.byte_range.space.input else None)


def _open_buckets_above(item: Item) -> None:
    """They may be others than those that were open, since an array with no count yet has buckets of its own."""
    for above in item.lineage[:-1]:
        above.expanded |= bool(above.span)


def _open_up(outline: Outline, item: Item) -> None:
    """Expand an item, and below it as much as fits in a few rows."""
    item.expanded = bool(outline.load(item))
    queue = deque(outline.load(item))
    room = _ROWS_OPENED - len(queue)
    while queue and room > 0:
        child = queue.popleft()
        children = () if child.span else outline.below(child.node)
        if 0 < len_so_far(children) <= room or not is_counted(children):
            child.expanded = True
            queue.extend(outline.load(child))
            room -= len(outline.load(child))


def open_all(outline: Outline, top: Item) -> bool:
    """Expand all below an item, level by level. False if there was too much."""
    queue, room = deque([top]), _MOST_ROWS_OPENED
    while queue and room > 0:
        item = queue.popleft()
        item.expanded = bool(rows := outline.load(item))
        queue.extend(row for row in rows if row.expandable)
        room -= len(rows)
    return not queue
