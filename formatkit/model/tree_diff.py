"""What changed between two trees, by field. Where the bytes lie does not count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, NamedTuple

from formatkit.model.node import Node, join_path, unless_cyclic
from formatkit.progress import Progress, no_progress

# Aligning takes time with the square of this.
_MOST_ALIGNED = 2000
_NODES_A_REPORT = 1000

_Pair = tuple[Node | None, Node | None]


class FieldChange(NamedTuple):
    """`path` is in the new tree or, for what was removed, in the old."""

    change: Literal["added", "removed", "changed"]
    path: str
    old: Node | None
    new: Node | None


def diff_trees(old: Node, new: Node, progress: Progress = no_progress) -> Iterator[FieldChange]:
    """Fields pair by name. Equal elements of two arrays pair first, so that one which was put in shifts no others."""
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
        if _own(before) != _own(after):
            yield FieldChange("changed", path, before, after)
        if before.expandable or after.expandable:
            trails[0].append(before)
            trails[1].append(after)
            is_array = before.kind == after.kind == "array"
            below = _aligned(before.children, after.children, progress) if is_array else _by_name(before, after)
            stack.append((path, below))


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


def _aligned(old: Sequence[Node], new: Sequence[Node], progress: Progress) -> Iterator[_Pair]:
    before, after = (_fingerprints(each, progress) for each in (old, new))
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    blocks = [(0, len(before), 0, len(after))]
    if max(len(before), len(after)) <= _MOST_ALIGNED:
        codes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        blocks = [code[1:] for code in codes if code[0] != "equal"]
    for old_low, old_high, new_low, new_high in blocks:
        for left, right in zip_longest(range(old_low, old_high), range(new_low, new_high)):
            if left is None or right is None or before[left] != after[right]:
                yield (None if left is None else old[start + left]), (None if right is None else new[start + right])


def _fingerprints(elements: Sequence[Node], progress: Progress) -> list[int]:
    prints: list[int] = []
    for element in elements:
        if len(prints) % _NODES_A_REPORT == 0:
            progress("comparing elements", len(prints), len(elements))
        # As text, since Python gives -1 and -2 the same hash.
        prints.append(hash(repr([(path, _own(node)) for path, node in element.walk()])))
    return prints


def _shared_start(first: list[int], second: list[int]) -> int:
    unequal = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(unequal, min(len(first), len(second)))
