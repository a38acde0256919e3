"""Passes over a whole tree, collapsed parts included. They run as jobs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from formatkit import Finding, LazyNodes, Memory, Node, join_path, size_so_far, value_text
from formatkit_gui.jobs import checkpoint
from formatkit_gui.state.items import Item, Route, is_word
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.spaces import Space

_MOST_FINDINGS = 10_000

_Numbered = Iterator[tuple[int, Node]]


def walk(outline: Outline, chosen: Callable[[Sequence[Node]], _Numbered]) -> Iterator[tuple[Route, str, Node]]:
    """Each node with its route and path, parents first. It goes down into the children that are `chosen`."""

    def visit(node: Node, route: Route, path: str) -> Iterator[tuple[Route, str, Node]]:
        children = outline.inner(node, len(route))
        yield route, path, node
        for index, child in chosen(children):
            yield from visit(child, (*route, index), join_path(path, child.name))

    return visit(outline.root.node, (), "")


def matches(outline: Outline, text: str) -> Iterator[Route]:
    """The nodes whose name, value or meaning holds `text`, in any case."""
    wanted = text.casefold()
    for route, _, node in walk(outline, outline.each):
        value = node.value
        shown = value if isinstance(value, str) else "" if value is None else value_text(node)
        if any(wanted in part.casefold() for part in (node.name, shown, node.text or "")):
            yield route


@dataclass
class Damage:
    """A tree's findings, each with its node's route, and the worst severity below each ancestor.

    It `is_complete` once the whole tree was checked, and `has_read_on` if that took reading the rest of big arrays.
    """

    findings: dict[Finding, Route] = field(default_factory=dict)
    is_complete: bool = False
    has_read_on: bool = False
    _below: dict[Route, dict[int, str]] = field(default_factory=dict)

    def add(self, finding: Finding, route: Route) -> None:
        self.findings[finding] = route
        for depth, index in enumerate(route):
            worst = self._below.setdefault(route[:depth], {})
            if worst.get(index) != "error":
                worst[index] = finding.severity

    def severity(self, item: Item) -> str | None:
        """The worst of an item's own findings and those below it."""
        below = self._below.get(item.route, {})
        if item.span:
            found = {severity for index, severity in below.items() if index in item.span}
        else:
            found = {*below.values(), *(finding.severity for finding in item.node.findings)}
        return "error" if "error" in found else "warning" if found else None


def damage(outline: Outline) -> Iterator[Damage]:
    """What is known at once and then, if big arrays were unread, all that there is."""
    is_read = True

    def suspects(reads_on: bool, children: Sequence[Node]) -> _Numbered:
        nonlocal is_read
        if isinstance(children, LazyNodes):
            is_read = is_read and children.is_read
            if (damaged := outline.damaged(children) if reads_on else children.damaged_so_far) is not None:
                return ((index, outline.passing(children, index)) for index in damaged)
        return outline.each(children)

    so_far = _damage_of(outline, walk(outline, partial(suspects, False)))
    yield replace(so_far, is_complete=is_read)
    if not is_read:
        whole = _damage_of(outline, walk(outline, partial(suspects, True)))
        yield replace(whole, is_complete=True, has_read_on=True)


def _damage_of(outline: Outline, nodes: Iterator[tuple[Route, str, Node]]) -> Damage:
    found, target = Damage(), outline.target
    for route, path, node in nodes:
        for finding in node.findings:
            if len(found.findings) == _MOST_FINDINGS:
                found.add(Finding("warning", f"only the first {_MOST_FINDINGS:,} findings of the tree are listed"), ())
                return found
            at = target.at if finding.at is None else finding.at
            format = finding.format or outline.format.name
            found.add(replace(finding, path=finding.path or path, at=at, format=format, member=target.member), route)
    return found


class Field(NamedTuple):
    """A node as the hex view draws it. One that only holds others has no `tint`."""

    node: Node
    path: str
    extent: range
    tint: int | None


class FieldMap:
    """The innermost field of each byte in a window of one space."""

    def __init__(self, outline: Outline, space: Space, window: range) -> None:
        self.outline = outline
        self.space = space
        self.window = window
        self._owners: list[Field | None] = [None] * len(window)
        self._visit(outline.root.node, "", outline.space.memory, 0, 0)

    def at(self, address: int) -> Field | None:
        return self._owners[address - self.window.start] if address in self.window else None

    def _visit(self, node: Node, path: str, memory: Memory, tint: int, depth: int) -> None:
        checkpoint()
        memory = node.space or memory
        near = self.outline.near(self.outline.inner(node, depth), self.window)
        numbered = [pair for pair in near if not (pair[1].mask and is_word(node))]
        if node.at is not None and memory is self.space.memory:
            extent = range(node.at, node.at + (size_so_far(node) or 0))
            low, high = max(extent.start, self.window.start), min(extent.stop, self.window.stop)
            if low < high:
                plain = node.kind == "gap" or any(child.at is not None for _, child in numbered)
                owner = Field(node, path or node.name, extent, None if plain else tint)
                self._owners[low - self.window.start : high - self.window.start] = [owner] * (high - low)
        # Where siblings overlap the first wins, as it does for a click.
        for index, child in reversed(numbered):
            self._visit(child, join_path(path, child.name), memory, tint + index, depth + 1)
