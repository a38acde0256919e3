"""A decoded tree, as the rows that show it. Making a row may decode, so jobs do that and widgets only read."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from formatkit import (
    Format,
    FormatkitError,
    Input,
    LazyNodes,
    Memory,
    Node,
    join_path,
    preview_text,
    printable,
    type_text,
    value_text,
)
from formatkit_gui.jobs import checkpoint
from formatkit_gui.state.request import Target
from formatkit_gui.state.spaces import Space

Route = tuple[int, ...]
"""The position of each node among its siblings, on the way down from the root."""

Key = tuple[tuple[str, int], ...]
"""The label and row of each item on the way down. It finds an item again after the tree has changed."""

BUCKET = 100
WIDEST_WORD = 8

_LONGEST_CELL = 400


class Item:
    """A node or, with a `span`, a bucket that stands for those children of a node.

    `children` is None until `Outline.load` has made them.
    """

    def __init__(
        self, node: Node, parent: Item | None, row: int, route: Route, space: Space, span: range | None = None
    ) -> None:
        self.node = node
        self.parent = parent
        self.row = row
        self.route = route
        self.space = space
        self.span = span
        self.children: list[Item] | None = None
        self.expanded = False
        self.path: str = "" if parent is None else parent.path if span else join_path(parent.path, node.name)
        self.label = f"[{span.start} … {span.stop - 1}]" if span else printable(node.name)
        self.value = "" if span else value_text(node, _LONGEST_CELL)[:_LONGEST_CELL]
        self.meaning = "" if span else printable((node.text or "")[:_LONGEST_CELL])
        self.at, self.size = (None, 0) if span else (node.at, node.size or 0)
        self.type = "" if span else printable(type_text(node))
        self.preview = ""
        if self.meaning == self.type:
            self.meaning = ""

    @property
    def lineage(self) -> list[Item]:
        """The items from the root down to this one."""
        return [*self.parent.lineage, self] if self.parent else [self]

    @property
    def tint(self) -> int | None:
        """That of its bytes in the hex view, as a FieldMap gives it; None for what only holds other fields."""
        node, parent = self.node, self.parent
        if node.mask and parent and is_word(parent.node):
            return parent.tint
        is_field = self.at is not None and self.size and node.kind != "gap" and (is_word(node) or not node.expandable)
        has_parts = node.kind in ("struct", "array") and any(
            row.size and not row.node.mask for row in self.children or ()
        )
        return sum(self.route) if is_field and not has_parts and not (node.kind == "struct" and self.preview) else None

    @property
    def key(self) -> Key:
        return tuple((item.label, item.row) for item in self.lineage[1:])

    def open_items(self) -> Iterator[Item]:
        """This item and those below it, as far as they are expanded."""
        if self.expanded:
            yield self
            for child in self.children or ():
                yield from child.open_items()


class Outline:
    """One target's tree. A plugin's exception, met while a part of it is made, becomes a finding there."""

    def __init__(self, target: Target, format: Format, input: Input, space: Space, root: Node) -> None:
        self.target = target
        self.format = format
        self.input = input
        self.space = space
        self._spaces: dict[Memory, Space] = {space.memory: space}
        # Several jobs read one tree, and a lazy node must be made only once.
        self._lock = threading.RLock()
        self.root = self._item(root, None, 0, ())

    def below(self, node: Node) -> Sequence[Node]:
        try:
            with self.decoding():
                return node.children
        except FormatkitError as error:
            node.children = ()
            return node.fail(error).children

    def child(self, children: Sequence[Node], index: int) -> Node:
        return self._made(index, lambda: children[index]) if isinstance(children, LazyNodes) else children[index]

    def each(self, children: Sequence[Node]) -> Iterator[tuple[int, Node]]:
        """All children with their positions. Lazy ones are not kept."""
        if not isinstance(children, LazyNodes):
            yield from enumerate(children)
            return
        nodes = iter(children)
        for index in range(len(children)):
            # An exception ends the iterator, and the rest are then asked for one by one.
            yield index, self._made(index, lambda: next(nodes, None) or children[index])  # noqa: B023

    def load(self, item: Item) -> list[Item]:
        """An item's rows: its children or, where they are many, buckets of them."""
        if item.children is None:
            children = self.below(item.node)
            span = item.span or range(len(children))
            rows = self._buckets(item, span) if len(span) > BUCKET else self._nodes(item, children, span)
            with self._lock:
                item.children = rows if item.children is None else item.children
        return item.children

    def at_route(self, route: Route) -> Item:
        item = self.root
        for index in route:
            rows = self.load(item)
            while rows and rows[0].span:
                rows = self.load(next(bucket for bucket in rows if index in (bucket.span or ())))
            if not rows:
                break
            item = rows[index - rows[0].route[-1]]
        return item

    def at_key(self, key: Key) -> Item:
        """The item with that key or, if it is gone, its nearest ancestor."""
        item = self.root
        for label, row in key:
            rows = self.load(item)
            same = [child for child in (*rows[row : row + 1], *rows) if child.label == label]
            if not same:
                break
            item = same[0]
        return item

    def at_path(self, path: str) -> Item:
        with self.decoding():
            return self.at_route(_route_of(self.root.node.trail(path)))

    def at_address(self, address: int, space: Space) -> Item | None:
        """The innermost node with that byte. Bit fields share bytes, so their word is the answer."""
        route = self._locate(self.root.node, self.space.memory, address, space.memory, 0)
        return None if route is None else self.at_route(route)

    def near(self, children: Sequence[Node], window: range) -> list[tuple[int, Node]]:
        """The children that may lie in a window, with their positions. Of a long lazy array no others are made."""
        indexes = range(len(children))
        if isinstance(children, LazyNodes) and len(children) > BUCKET:
            if not children.ordered:
                return []

            def start_of(index: int) -> int:
                return self.child(children, index).at or 0

            # One more before, which may be longer; and bit fields are at most eight to a byte.
            low = max(0, bisect_right(indexes, window.start, key=start_of) - 2)
            indexes = indexes[low : bisect_left(indexes, window.stop, key=start_of)][: 8 * len(window) + 2]
        return [(index, self.child(children, index)) for index in indexes]

    def inner(self, node: Node, depth: int) -> Sequence[Node]:
        """The children for a walk, which must end even if the tree does not."""
        return self.below(node) if node.expandable and depth < self.input.limits.depth else ()

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """For any use of nodes that may run the plugin."""
        checkpoint()
        with self._lock, self.input.registry.blaming(self.format), self.input.memory.decoding(self.format.name):
            yield

    def _locate(self, node: Node, memory: Memory, address: int, wanted: Memory, depth: int) -> Route | None:
        # Not Node.locate, in which one child's exception would hide all the others.
        memory = node.space or memory
        near = self.near(self.inner(node, depth), range(address, address + 1))
        # A child may lie outside its parent, so the others are tried too, after those that cover the byte.
        for index, child in sorted(near, key=lambda pair: not pair[1].covers(address)):
            if (child.expandable or child.covers(address)) and not (child.mask and is_word(node)):
                route = self._locate(child, memory, address, wanted, depth + 1)
                if route is not None:
                    return (index, *route)
        return () if memory is wanted and node.covers(address) else None

    def _made(self, index: int, make: Callable[[], Node]) -> Node:
        try:
            with self.decoding():
                return make()
        except FormatkitError as error:
            return Node(f"[{index}]").fail(error)

    def _nodes(self, parent: Item, children: Sequence[Node], span: range) -> list[Item]:
        return [self._item(self.child(children, i), parent, row, (*parent.route, i)) for row, i in enumerate(span)]

    def _buckets(self, parent: Item, span: range) -> list[Item]:
        step = BUCKET
        while len(span) > step * BUCKET:
            step *= BUCKET
        parts = (span[low : low + step] for low in range(0, len(span), step))
        return [Item(parent.node, parent, row, parent.route, parent.space, part) for row, part in enumerate(parts)]

    def _item(self, node: Node, parent: Item | None, row: int, route: Route) -> Item:
        if node.kind == "array":
            self.below(node)  # Its value is its length.
        if node.space and node.space not in self._spaces:
            self._spaces.setdefault(node.space, Space(node.space))
        space = self._spaces[node.space] if node.space else parent.space if parent else self.space
        item = Item(node, parent, row, route, space)
        if node.kind == "struct" and not (item.value or item.meaning) and parent:
            self.below(node)
            with suppress(FormatkitError), self.decoding():
                item.preview = preview_text(node)[:_LONGEST_CELL]
        return item


def is_word(node: Node) -> bool:
    return node.at is not None and 0 < (node.size or 0) <= WIDEST_WORD


def _route_of(trail: Sequence[Node]) -> Route:
    return tuple(map(_position, trail, trail[1:]))


def _position(parent: Node, child: Node) -> int:
    children, number = parent.children, child.name[1:-1]
    if number.isdecimal() and int(number) < len(children) and children[int(number)] is child:
        return int(number)
    return next(index for index, sibling in enumerate(children) if sibling is child)
