"""What can be drawn of the selected node: the bits of its word, and a grid. Finding them runs as a job."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from formatkit import LazyNodes, Memory, Node, printable, size_so_far, value_text
from formatkit_gui.state.items import BUCKET, WIDEST_WORD, Item, is_word
from formatkit_gui.state.outline import Outline

_GRID_SEARCH_DEPTH = 2
_LONGEST_MEANING = 20


class BitField(NamedTuple):
    name: str
    value: str
    mask: int
    selected: bool


class Word(NamedTuple):
    """An integer of `bits` bits, and the fields that it is made of."""

    value: int
    bits: int
    fields: list[BitField]


def word_of(outline: Outline, item: Item) -> Word | None:
    """The word that the item is, is a bit field of, or starts with."""
    node, memory = item.node, item.space.memory
    if item.span:
        return None
    if node.mask and item.parent:
        return _word(memory, item.parent.node, _few(outline, item.parent.node) or [node], node, node)
    for holder in (node, *(child for child in _few(outline, node) if child.at == node.at)):
        children = _few(outline, holder)
        if first := next((child for child in children if child.mask and child.at is not None), None):
            return _word(memory, holder, children, first, None)
    if is_word(node) and isinstance(node.value, int):
        return _word(memory, node, [node, *(_few(outline, item.parent.node) if item.parent else ())], node, None)
    return None


def grid_of(outline: Outline, item: Item) -> Item | None:
    """The item with a grid that is nearest above this one, else near below it or one of its ancestors."""
    lineage = [above for above in reversed(item.lineage) if not above.span]
    if holder := next((above for above in lineage if above.node.grid), None):
        return holder
    return next(filter(None, (_grid_below(outline, above, _GRID_SEARCH_DEPTH) for above in lineage)), None)


def _grid_below(outline: Outline, item: Item, depth: int) -> Item | None:
    if not depth or item.node.kind != "struct":
        return None
    rows = [row for row in outline.load(item) if not row.span]
    deeper = (row if row.node.grid else _grid_below(outline, row, depth - 1) for row in rows)
    return next(filter(None, deeper), None)


def _few(outline: Outline, node: Node) -> Sequence[Node]:
    children = outline.below(node)
    return () if isinstance(children, LazyNodes) or len(children) > BUCKET else children


def _word(memory: Memory, parent: Node, siblings: Sequence[Node], seed: Node, selected: Node | None) -> Word | None:
    extent = _extent(parent, siblings, seed)
    data, absent = memory.peek(extent.start, min(len(extent), WIDEST_WORD))
    if absent or not 0 < len(extent) <= WIDEST_WORD:
        return None
    parts = [node for node in siblings if node.mask and _within(node, extent)] or [seed]
    # A format may have a byte order of its own. The right one gives the fields the values that they have.
    orders: tuple[Literal["big", "little"], ...] = (memory.endian, "little" if memory.endian == "big" else "big")
    order = max(orders, key=lambda order: _agreement(parts, extent, data, order))
    fields = [
        BitField(printable(node.name), _short_value(node), _mask(node, extent, order), node is selected)
        for node in parts
    ]
    return Word(int.from_bytes(data, order), 8 * len(extent), fields)


def _extent(parent: Node, siblings: Sequence[Node], seed: Node) -> range:
    """The smallest whole field that holds `seed`, else the bytes that it shares with its siblings."""
    wholes = [_range(node) for node in (*siblings, parent) if is_word(node) and not node.mask]
    if holding := [whole for whole in wholes if _within(seed, whole)]:
        return min(holding, key=len)
    extent = _range(seed)
    masked = [_range(node) for node in siblings if node.mask]
    for other in (*masked, *reversed(masked)):
        if other.start < extent.stop and extent.start < other.stop:
            extent = range(min(extent.start, other.start), max(extent.stop, other.stop))
    return extent


def _range(node: Node) -> range:
    return range(0) if node.at is None else range(node.at, node.at + (size_so_far(node) or 0))


def _within(node: Node, extent: range) -> bool:
    return node.at is not None and extent.start <= node.at and _range(node).stop <= extent.stop


def _mask(node: Node, extent: range, order: Literal["big", "little"]) -> int:
    mask = bytes(_range(node).start - extent.start) + (node.mask or b"\xff" * (node.size or 0))
    return int.from_bytes(mask.ljust(len(extent), b"\0"), order)


def _agreement(parts: Sequence[Node], extent: range, data: bytes, order: Literal["big", "little"]) -> int:
    word, masks = int.from_bytes(data, order), [_mask(node, extent, order) for node in parts]
    return sum(
        node.value in (word & mask, (word & mask) // (mask & -mask))
        for node, mask in zip(parts, masks, strict=True)
        if mask
    )


def _short_value(node: Node) -> str:
    if node.text and len(node.text) <= _LONGEST_MEANING:
        return f"{value_text(node, _LONGEST_MEANING)} ({printable(node.text)})"
    return value_text(node, _LONGEST_MEANING)
