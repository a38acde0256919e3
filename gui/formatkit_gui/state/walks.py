"""Passes over a whole tree, collapsed parts included. They run as jobs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from formatkit import Finding, LazyNodes, Memory, Node, join_path, value_text
from formatkit_gui.jobs import checkpoint
from formatkit_gui.state.outline import Item, Outline, Route, is_word
from formatkit_gui.state.spaces import Space


def walk(outline: Outline, only_damaged: bool = False) -> Iterator[tuple[Route, str, Node]]:
    """Each node with its route and path, parents first."""

    def visit(node: Node, route: Route, path: str) -> Iterator[tuple[Route, str, Node]]:
        children = outline.inner(node, len(route))
        yield route, path, node
        if only_damaged and isinstance(children, LazyNodes) and children.damaged is not None:
            numbered: Iterator[tuple[int, Node]] = ((i, outline.child(children, i)) for i in children.damaged)
        else:
            numbered = outline.each(children)
        for index, child in numbered:
            yield from visit(child, (*route, index), join_path(path, child.name))

    return visit(outline.root.node, (), "")


def matches(outline: Outline, text: str) -> Iterator[Route]:
    """The nodes whose name, value or meaning holds `text`, in any case."""
    wanted = text.casefold()
    for route, _, node in walk(outline):
        value = node.value
        shown = value if isinstance(value, str) else "" if value is None else value_text(node)
        if any(wanted in part.casefold() for part in (node.name, shown, node.text or "")):
            yield route


@dataclass
class Damage:
    """A tree's findings, each with its node's route, and the worst severity below each ancestor."""

    findings: dict[Finding, Route] = field(default_factory=dict)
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


def damage(outline: Outline) -> Damage:
    found, target = Damage(), outline.target
    for route, path, node in walk(outline, only_damaged=True):
        for finding in node.findings:
            at = target.at if finding.at is None else finding.at
            format = finding.format or outline.format.name
            found.add(replace(finding, path=finding.path or path, at=at, format=format, member=target.member), route)
    return found


class Field(NamedTuple):
    """A node as the hex view draws it. One that only holds others has no `tint`."""

    node: Node
    path: str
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
            low, high = max(node.at, self.window.start), min(node.at + (node.size or 0), self.window.stop)
            if low < high:
                plain = node.kind == "gap" or any(child.at is not None for _, child in numbered)
                owner = Field(node, path or node.name, None if plain else tint)
                self._owners[low - self.window.start : high - self.window.start] = [owner] * (high - low)
        # Where siblings overlap the first wins, as it does for a click.
        for index, child in reversed(numbered):
            self._visit(child, join_path(path, child.name), memory, tint + index, depth + 1)
