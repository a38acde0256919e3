"""The rows of a tree. Each holds all that is shown of it, so that the GUI thread never has to ask a lazy node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from formatkit import LazyNodes, Node, children_so_far, join_path, printable, size_so_far, type_text, value_text
from formatkit_gui.state.spaces import Space

Route = tuple[int, ...]
"""The position of each node among its siblings, on the way down from the root."""

Key = tuple[tuple[str, int], ...]
"""The name and position of each node on the way down. It finds an item again after the tree has changed."""

BUCKET = 100
WIDEST_WORD = 8
LONGEST_CELL = 400

_FIRST_ELEMENTS = 10
_WIDENING = 10


class Item:
    """A node or, with a `span`, a bucket that stands for those children of a node. A span may reach past the last.

    `children` is None until `Outline.load` has made them. While a big array is being read, rows are added at the end,
    and an item that ends with that array has no `size` until it `is_measured`.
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
        self.expandable = node.expandable
        self.path: str = "" if parent is None else parent.path if span else join_path(parent.path, node.name)
        self.name = self.label = _span_text(span) if span else printable(node.name)
        self.meaning = "" if span else printable((node.text or "")[:LONGEST_CELL])
        self.at = None if span else node.at
        self.type = "" if span else printable(type_text(node))
        self.preview = ""
        self.value, self.size, self.is_measured = "", 0, True
        self._step: int | None = None
        self._widens = False
        if self.meaning == self.type:
            self.meaning = ""
        self.measure()

    def measure(self) -> None:
        """Take the node's count and size as far as they are known by now. Only a job may."""
        node = self.node
        if self.span:
            self.label = _span_text(self.span[: max(1, len_so_far(children_so_far(node)) - self.span.start)])
            return
        size = size_so_far(node)
        self.value = value_text(node, LONGEST_CELL)[:LONGEST_CELL]
        self.size, self.is_measured = size or 0, size is not None or not self.expandable

    @property
    def positions(self) -> range:
        """Those of its parent's children that it stands for."""
        return self.span or range(self.route[-1], self.route[-1] + 1)

    def missing_rows(self, children: Sequence[Node]) -> Iterator[range]:
        """The positions of each row that is still to be made, of the children that are known.

        The buckets of an array with no count yet grow wider, so that none has to change as more of it is found.
        """
        whole = self.span or range(len_so_far(children))
        if self._step is None:
            self._widens = not (self.span or is_counted(children))
            self._step = 1
            while len(whole) > self._step * BUCKET:
                self._step *= BUCKET
        start = self.children[-1].positions.stop if self.children else whole.start
        while start < min(whole.stop, len_so_far(children)):
            wider = start + 1 if start < _FIRST_ELEMENTS else start * _WIDENING
            stop = wider if self._widens else start + self._step
            yield range(start, stop)
            start = stop

    @property
    def lineage(self) -> list[Item]:
        """The items from the root down to this one."""
        return [*self.parent.lineage, self] if self.parent else [self]

    @property
    def is_word(self) -> bool:
        return self.at is not None and 0 < self.size <= WIDEST_WORD

    @property
    def tint(self) -> int | None:
        """That of its bytes in the hex view, as a FieldMap gives it; None for what only holds other fields."""
        node, parent = self.node, self.parent
        if node.mask and parent and parent.is_word:
            return parent.tint
        is_field = self.at is not None and self.size and node.kind != "gap" and (self.is_word or not self.expandable)
        has_parts = node.kind in ("struct", "array") and any(
            row.size and not row.node.mask for row in self.children or ()
        )
        return sum(self.route) if is_field and not has_parts and not (node.kind == "struct" and self.preview) else None

    @property
    def key(self) -> Key:
        """The buckets on the way are left out, since the same array may be given others next time."""
        return tuple((item.name, item.positions.start) for item in self.lineage[1:] if item is self or not item.span)

    def open_items(self) -> Iterator[Item]:
        """This item and those below it, as far as they are expanded."""
        if self.expanded:
            yield self
            for child in self.children or ():
                yield from child.open_items()

    def made_items(self) -> Iterator[Item]:
        """This item and all that were made below it."""
        yield self
        for child in self.children or ():
            yield from child.made_items()


def is_word(node: Node) -> bool:
    return node.at is not None and 0 < (size_so_far(node) or 0) <= WIDEST_WORD


def is_counted(children: Sequence[Node]) -> bool:
    return not isinstance(children, LazyNodes) or children.is_counted


def len_so_far(children: Sequence[Node]) -> int:
    """Unlike `len`, it reads no more of a big array."""
    return children.count_so_far if isinstance(children, LazyNodes) else len(children)


def _span_text(span: range) -> str:
    return f"[{span.start} … {span.stop - 1}]"
