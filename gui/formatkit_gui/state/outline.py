"""A decoded tree, as the rows that show it. Making a row may decode, so jobs do that and widgets only read."""

from __future__ import annotations

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain

from formatkit import (
    Format,
    FormatkitError,
    Input,
    LazyNodes,
    Memory,
    Node,
    children_so_far,
    preview_text,
    size_so_far,
)
from formatkit_gui.jobs import checkpoint, pausing
from formatkit_gui.state.items import BUCKET, LONGEST_CELL, Item, Key, Route, is_counted, is_word, len_so_far
from formatkit_gui.state.request import Target
from formatkit_gui.state.spaces import Space
from formatkit_gui.state.turns import Turns

_ELEMENTS_A_STEP = 2048
# Of a longer array, only the elements that have rows are kept.
_MOST_KEPT = 10_000
_INDEX = re.compile(r"\[(-?\d{1,20})\]")


class Outline:
    """One target's tree. A plugin's exception, met while a part of it is made, becomes a finding there.

    A big array is read only as far as is needed, and in short steps, between which other jobs use the tree.
    """

    def __init__(self, target: Target, format: Format, input: Input, space: Space, root: Node) -> None:
        self.target = target
        self.format = format
        self.input = input
        self.space = space
        self._spaces: dict[Memory, Space] = {space.memory: space}
        # Several jobs read one tree, and a lazy node must be made only once.
        self._turns = Turns()
        self.uncounted: list[LazyNodes] = []
        """The arrays that have a row, and had no count when it was made."""
        self.root = self._item(root, None, 0, ())

    def below(self, node: Node) -> Sequence[Node]:
        try:
            with self.decoding():
                return children_so_far(node)
        except FormatkitError as error:
            node.children = ()
            return node.fail(error).children

    def child(self, children: Sequence[Node], index: int) -> Node:
        return self._made(index, lambda: children[index]) if isinstance(children, LazyNodes) else children[index]

    def passing(self, children: Sequence[Node], index: int) -> Node:
        """A child for a moment's use. One of a big array is not kept."""
        if isinstance(children, LazyNodes) and (children.count_so_far > _MOST_KEPT or not children.is_counted):
            return self._made(index, partial(children.passing, index))
        return self.child(children, index)

    def each(self, children: Sequence[Node]) -> Iterator[tuple[int, Node]]:
        """All children with their positions. Lazy ones are not kept."""
        if not isinstance(children, LazyNodes):
            yield from enumerate(children)
            return
        index = 0
        while self.count_to(children, index + 1) > index:
            yield index, self._made(index, partial(children.passing, index))
            index += 1

    def count_on(self, children: LazyNodes) -> None:
        """Find some more elements of an array."""
        checkpoint()
        with self._turns.when_free(), self.blaming():
            children.count_to(children.count_so_far + _ELEMENTS_A_STEP)

    def count_to(self, children: Sequence[Node], least: int = sys.maxsize) -> int:
        """Find so many children, if there are. Returns how many are known."""
        while isinstance(children, LazyNodes) and not children.is_counted and children.count_so_far < least:
            self.count_on(children)
        return len_so_far(children)

    def damaged(self, children: LazyNodes) -> list[int] | None:
        """As `LazyNodes.damaged`. The parser reads the rest under its own lock, which it takes for each element."""
        self.count_to(children)
        with pausing(self._turns.stand_back), self.blaming():
            return children.damaged

    def load(self, item: Item) -> list[Item]:
        """An item's rows: its children or, where they are many, buckets of them."""
        children = self.below(item.node)
        with self.decoding():
            rows = list(item.children or ())
            for positions in item.missing_rows(children):
                if len(positions) > 1:
                    rows.append(Item(item.node, item, len(rows), item.route, item.space, positions))
                else:
                    child = self.child(children, positions.start)
                    rows.append(self._item(child, item, len(rows), (*item.route, positions.start)))
            if item.children is None or len(rows) > len(item.children):
                item.children = rows
            return item.children

    def catch_up(self) -> None:
        """Give the items the counts, sizes and rows that have come to light since they were made."""
        for item in self.root.made_items():
            if item.expandable:
                with self.decoding():
                    item.measure()
                if item.children is not None:
                    self.load(item)

    def at_route(self, route: Route) -> Item:
        item = self.root
        for position in route:
            if not (rows := list(self._down_to(item, position))):
                break
            item = rows[-1]
        return item

    def at_key(self, key: Key) -> Item:
        """The item with that key or, if it is gone, its nearest ancestor."""
        item = self.root
        for name, position in key:
            rows = chain(self._down_to(item, position), self.load(item))
            if (same := next((row for row in rows if row.name == name), None)) is None:
                break
            item = same
        return item

    def at_path(self, path: str) -> Item:
        trail = self.trail(path)
        with self.decoding():
            route = tuple(map(_position, trail, trail[1:]))
        return self.at_route(route)

    def trail(self, path: str) -> list[Node]:
        """As `Node.trail` of the root."""
        for step in _INDEX.finditer(path):
            with self.decoding():
                array = self.root.node.get(path[: step.start()])
            if array:
                index = int(step[1])
                self.count_to(self.below(array), index + 1 if index >= 0 else sys.maxsize)
        with self.decoding():
            return self.root.node.trail(path)

    def at_address(self, address: int, space: Space) -> Item | None:
        """The innermost node with that byte. Bit fields share bytes, so their word is the answer."""
        route = self._locate(self.root.node, self.space.memory, address, space.memory, 0)
        return None if route is None else self.at_route(route)

    def near(self, children: Sequence[Node], window: range) -> list[tuple[int, Node]]:
        """The children that may lie in a window, with their positions. Of a long lazy array no others are made."""

        def start_of(index: int) -> int:
            return self.passing(children, index).at or 0

        indexes = range(len_so_far(children))
        if isinstance(children, LazyNodes) and (len(indexes) > BUCKET or not children.is_counted):
            if not children.ordered:
                return []
            while not children.is_counted and self._start_of_last(children) < window.stop:
                self.count_on(children)
            indexes = range(children.count_so_far)
            # One more before, which may be longer; and bit fields are at most eight to a byte.
            low = max(0, bisect_right(indexes, window.start, key=start_of) - 2)
            indexes = indexes[low : bisect_left(indexes, window.stop, key=start_of)][: 8 * len(window) + 2]
        return [(index, self.passing(children, index)) for index in indexes]

    def inner(self, node: Node, depth: int) -> Sequence[Node]:
        """The children for a walk, which must end even if the tree does not."""
        return self.below(node) if node.expandable and depth < self.input.limits.depth else ()

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """For any use of nodes that may run the plugin."""
        checkpoint()
        with self._turns.now(), self.blaming():
            yield

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """As `decoding`, for what needs no lock."""
        with self.input.registry.blaming(self.format), self.input.memory.decoding(self.format.name):
            yield

    def _start_of_last(self, children: LazyNodes) -> int:
        """It is a part of counting, so it must not have the counting stand back."""
        with self._turns.when_free(), self.blaming():
            return children.passing(children.count_so_far - 1).at or 0

    def _down_to(self, item: Item, position: int) -> Iterator[Item]:
        """The buckets that hold one of an item's children, and then that child. Nothing if it has none there."""
        if not 0 <= position < self.count_to(self.below(item.node), position + 1):
            return
        while True:
            item = next(row for row in self.load(item) if position in row.positions)
            yield item
            if not item.span:
                return

    def _locate(self, node: Node, memory: Memory, address: int, wanted: Memory, depth: int) -> Route | None:
        # Not Node.locate, in which one child's exception would hide all the others.
        memory = node.space or memory
        near = self.near(self.inner(node, depth), range(address, address + 1))
        # A child may lie outside its parent, so the others are tried too, after those that cover the byte.
        for index, child in sorted(near, key=lambda pair: not _covers(pair[1], address)):
            if (child.expandable or _covers(child, address)) and not (child.mask and is_word(node)):
                route = self._locate(child, memory, address, wanted, depth + 1)
                if route is not None:
                    return (index, *route)
        return () if memory is wanted and _covers(node, address) else None

    def _made(self, index: int, make: Callable[[], Node]) -> Node:
        try:
            with self.decoding():
                return make()
        except FormatkitError as error:
            return Node(f"[{index}]").fail(error)

    def _item(self, node: Node, parent: Item | None, row: int, route: Route) -> Item:
        # Its value is its length.
        if node.kind == "array" and not is_counted(children := self.below(node)):
            assert isinstance(children, LazyNodes)
            self.uncounted.append(children)
        if node.space and node.space not in self._spaces:
            self._spaces.setdefault(node.space, Space(node.space))
        space = self._spaces[node.space] if node.space else parent.space if parent else self.space
        item = Item(node, parent, row, route, space)
        if node.kind == "struct" and not (item.value or item.meaning) and parent:
            item.expandable = bool(self.below(node))
            with suppress(FormatkitError), self.decoding():
                item.preview = preview_text(node)[:LONGEST_CELL]
        return item


def _covers(node: Node, address: int) -> bool:
    """A node that has no size yet covers only what its children do."""
    return size_so_far(node) is not None and node.covers(address)


def _position(parent: Node, child: Node) -> int:
    children, number = children_so_far(parent), child.name[1:-1]
    if number.isdecimal() and int(number) < len_so_far(children) and children[int(number)] is child:
        return int(number)
    return next(index for index, sibling in enumerate(children) if sibling is child)
