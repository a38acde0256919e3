"""What changed between two trees, by field. Where the bytes lie does not count."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Literal, NamedTuple

from formatkit.lazy import numpy as np
from formatkit.memory.space import Memory
from formatkit.model.alignment import Block, unmatched
from formatkit.model.cells import Numbers
from formatkit.model.node import (
    ADDRESSES,
    LazyNodes,
    Node,
    children_so_far,
    each_child,
    join_path,
    space_of,
    unless_cyclic,
)
from formatkit.progress import Progress, no_progress

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NODES_A_REPORT = 1000
_ELEMENTS_A_BATCH = 1 << 18
_PAIRED_BY_PLACE = 8
_BYTES_A_LOOK = 1 << 20
_BYTES_SHOWN = 16
_NAMING_FIELDS = ("name", "id", "key")
# Of splitmix64, which spreads each bit of a number over all of them.
_MIXERS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))

_Pair = tuple[Node | None, Node | None]
_Spaces = tuple[Memory | None, Memory | None]


class FieldChange(NamedTuple):
    """`path` is in the new tree or, for what was removed, in the old."""

    change: Literal["added", "removed", "changed"]
    path: str
    old: Node | None
    new: Node | None


def diff_trees(
    old: Node, new: Node, progress: Progress = no_progress, memories: tuple[Memory, Memory] | None = None
) -> Iterator[FieldChange]:
    """Fields pair by name. Equal elements of two arrays pair first, so that one which was put in shifts no others.

    Given the trees' `memories`, a field that is too big to have a value is compared by its bytes. If they differ, the
    change has the first few that do.
    """
    trails: tuple[list[Node], list[Node]] = [], []
    stack: list[tuple[str, Iterator[_Pair]]] = [("", iter([(old, new)]))]
    count = 0
    while stack:
        parent, pairs = stack[-1]
        if (pair := next(pairs, None)) is None:
            del stack[-1], trails[0][-1:], trails[1][-1:]
            continue
        if (count := count + 1) % _NODES_A_REPORT == 0:
            progress("comparing fields", count, None)
        before, after = (node and unless_cyclic(node, trail) for node, trail in zip(pair, trails, strict=True))
        path = join_path(parent, (after or before or old).name) if trails[0] else ""
        if before is None or after is None:
            yield FieldChange("added" if after else "removed", path, before, after)
            continue
        spaces: _Spaces = None, None
        if memories:
            spaces = space_of([*trails[0], before]) or memories[0], space_of([*trails[1], after]) or memories[1]
        if _own(before) != _own(after):
            yield FieldChange("changed", path, before, after)
        elif _is_opaque(before) and _is_opaque(after) and (parts := _differing_parts((before, after), spaces)):
            yield FieldChange("changed", path, *parts)
        if before.expandable or after.expandable:
            trails[0].append(before)
            trails[1].append(after)
            is_array = before.kind == after.kind == "array"
            below = _aligned(before.children, after.children, spaces, progress) if is_array else _by_name(before, after)
            stack.append((path, below))


def first_difference(old: Memory, old_at: int, new: Memory, new_at: int, size: int) -> int | None:
    """The offset of the first byte that differs between two ranges."""
    for offset in range(0, size, _BYTES_A_LOOK):
        length = min(_BYTES_A_LOOK, size - offset)
        before, after = old.peek(old_at + offset, length).data, new.peek(new_at + offset, length).data
        if before != after:
            return offset + int((np.frombuffer(before, np.uint8) != np.frombuffer(after, np.uint8)).argmax())
    return None


def _is_opaque(node: Node) -> bool:
    return node.value is None and node.kind in ("value", "gap") and not node.expandable and bool(node.size)


def _differing_parts(nodes: tuple[Node, Node], spaces: _Spaces) -> tuple[Node, Node] | None:
    (old, new), (old_space, new_space) = nodes, spaces
    if old_space is None or new_space is None or old.at is None or new.at is None:
        return None
    size = min(old_space.present(old.at, old.size or 0), new_space.present(new.at, new.size or 0))
    if (offset := first_difference(old_space, old.at, new_space, new.at, size)) is None:
        return None
    length = min(_BYTES_SHOWN, size - offset)

    def part(node: Node, space: Memory, at: int) -> Node:
        return Node(node.name, space.peek(at, length).data, at=at, size=length, space=node.space)

    return part(old, old_space, old.at + offset), part(new, new_space, new.at + offset)


def _own(node: Node) -> object:
    """A leaf with no value has only its text, or its size. A float that is no number must equal itself."""
    if node.value is None:
        return None if node.expandable or node.kind in ("array", "struct") else (node.text, node.size)
    return repr(node.value) if isinstance(node.value, float) else node.value


def _by_name(old: Node, new: Node) -> Iterator[_Pair]:
    unpaired: dict[str, list[Node]] = {}
    for child in old.children:
        unpaired.setdefault(child.name, []).append(child)
    for child in new.children:
        namesakes = unpaired.get(child.name)
        yield (namesakes.pop(0) if namesakes else None), child
    yield from ((child, None) for rest in unpaired.values() for child in rest)


def _aligned(old: Sequence[Node], new: Sequence[Node], spaces: _Spaces, progress: Progress) -> Iterator[_Pair]:
    """The elements that differ. Of those between two equal ones, any of the same name or first field pair next."""
    before = _bulk_fingerprints(old)
    after = None if before is None else _bulk_fingerprints(new)
    if before is None or after is None:
        before, after = _fingerprints(old, spaces[0], progress), _fingerprints(new, spaces[1], progress)
    for block in unmatched(before, after):
        for left, right in _pairs(old, new, block):
            if left is None or right is None or before[left] != after[right]:
                yield (None if left is None else _passing(old, left)), (None if right is None else _passing(new, right))


def _pairs(old: Sequence[Node], new: Sequence[Node], block: Block) -> Iterator[tuple[int | None, int | None]]:
    if not (block.old and block.new) or len(block.old) == len(block.new) <= _PAIRED_BY_PLACE:
        yield from zip_longest(*block)
        return
    before, after = (
        np.array([hash(repr(_label(_passing(elements, index)))) for index in indexes])
        for elements, indexes in zip((old, new), block, strict=True)
    )
    left = right = 0
    for rest in unmatched(before, after):
        yield from zip(block.old[left : rest.old.start], block.new[right : rest.new.start], strict=True)
        yield from zip_longest(block.old[rest.old.start : rest.old.stop], block.new[rest.new.start : rest.new.stop])
        left, right = rest.old.stop, rest.new.stop
    yield from zip(block.old[left:], block.new[right:], strict=True)


def _passing(elements: Sequence[Node], index: int) -> Node:
    return elements.passing(index) if isinstance(elements, LazyNodes) else elements[index]


def _label(element: Node) -> Hashable:
    if element.kind != "struct":
        return element.value
    named = (child for name in _NAMING_FIELDS if (child := element.get(name)))
    plain = (child for child in children_so_far(element) if child.value is not None)
    child = next(named, None) or (None if element.text else next(plain, None))
    return (child.text or child.value) if child else element.text


def _fingerprints(elements: Sequence[Node], space: Memory | None, progress: Progress) -> NDArray[np.uint64]:
    prints = np.empty(len(elements), np.int64)
    for index in range(len(prints)):
        if index % _NODES_A_REPORT == 0:
            progress("comparing elements", index, len(prints))
        prints[index] = _fingerprint([_passing(elements, index)], space)
    return prints.view(np.uint64)


def _fingerprint(trail: list[Node], space: Memory | None) -> int:
    node = trail[-1]
    space = space and (node.space or space)
    checksum = 0
    if space and node.at is not None and _is_opaque(node):
        end = node.at + space.present(node.at, node.size or 0)
        for at in range(node.at, end, _BYTES_A_LOOK):
            checksum = zlib.crc32(space.peek(at, min(_BYTES_A_LOOK, end - at)).data, checksum)
    below = []
    for child in each_child(node) if node.expandable else ():
        trail.append(unless_cyclic(child, trail))
        below.append((child.name, _fingerprint(trail, space)))
        trail.pop()
    # As text, since Python gives -1 and -2 the same hash.
    return hash(repr((_own(node), checksum, below)))


def _bulk_fingerprints(elements: Sequence[Node]) -> NDArray[np.uint64] | None:
    """From the columns of an array, where those are all that its elements have."""
    if not (isinstance(elements, LazyNodes) and elements and elements.is_read):
        return None
    leaves = {path for path, node in elements[0].walk() if node.kind != "struct"}
    parts: list[NDArray[np.uint64]] = []
    start = 0
    while elements.count_to(start + 1) > start:
        count, columns = elements.cells(range(start, start + _ELEMENTS_A_BATCH))
        if not count or leaves != columns.keys() - {ADDRESSES}:
            return None
        prints = np.zeros(count, np.uint64)
        for path in sorted(leaves):
            cells = columns[path]()
            if isinstance(cells, Numbers):
                numbers = cells.numbers
                prints ^= numbers.view(np.uint64) if numbers.dtype.kind == "f" else numbers.astype(np.uint64)
            elif isinstance(cells, list):
                return None
            else:
                prints ^= np.array(cells.mapped(lambda value: hash(repr(value))), np.int64).view(np.uint64)
            prints ^= np.int64(hash(path)).view(np.uint64)
            for shift, factor in _MIXERS:
                prints = (prints ^ (prints >> shift)) * np.uint64(factor)
        parts.append(prints)
        start += count
    return np.concatenate(parts)
