"""A tree, for people."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from formatkit.engine.console import Console, Style
from formatkit.memory.space import Memory
from formatkit.model.node import (
    Grid,
    LazyNodes,
    Link,
    Node,
    children_so_far,
    is_read,
    join_path,
    size_so_far,
    space_of,
    unless_cyclic,
    value_text,
)
from formatkit.model.text import hex_lines, plural, printable

ITEMS_SHOWN = 12

_LONGEST_TEXT = 160
_AROUND_FOCUS = 3
_CELLS_A_LINE = 64
_GRID_LINES_SHOWN = 16
_CELL_MARKS = "·#x+o*%@"
_BYTES_A_LINE = 8
_BYTES_SHOWN = 4 * _BYTES_A_LINE
_HEX_WIDTH = 4 * _BYTES_A_LINE + 3


class _Line(NamedTuple):
    place: str
    body: str
    hex: str = ""


class _Cut(NamedTuple):
    """Elements that are not shown. There may be more than `length` unless it `is_exact`."""

    length: int
    is_exact: bool = True


class TreeWriter:
    """Writes a line for each node: its range, then its name, value and meaning.

    An array is cut after `items` elements, but for those near the root's focus and those with findings,
    and the focus's siblings get one line each. With `items` None nothing is cut. Below `depth` only the
    way to the focus and to findings is shown. Given the tree's `memory`, each field has its bytes beside it.
    """

    def __init__(
        self, console: Console, items: int | None = ITEMS_SHOWN, depth: int | None = None, memory: Memory | None = None
    ) -> None:
        self._console = console
        self._items = items
        self._depth = depth
        self._memory = memory
        self._wanted: set[str] = set()
        self._focus: str | None = None
        self._title = ""

    def write(self, root: Node, damaged_paths: list[str], title: str = "") -> None:
        """`title` stands in place of the root's name."""
        self._focus, self._title = root.focus, title
        self._wanted = {*damaged_paths[:ITEMS_SHOWN], *filter(None, [root.focus])}
        lines = list(self._lines([root], "", "", ""))
        paint, width = self._console.paint, max(len(line.place) for line in lines)
        for place, body, hex in lines:
            shown_bytes = paint(hex.ljust(_HEX_WIDTH), "cyan") if self._memory else ""
            self._console.line(paint(place.ljust(width + 2 * bool(width)), "dim") + shown_bytes + body)

    def _lines(self, trail: list[Node], path: str, lead: str, indent: str) -> Iterator[_Line]:
        paint, node = self._console.paint, trail[-1]
        children = node.children if self._items is None else children_so_far(node)
        too_deep = self._depth is not None and len(indent) >= 2 * self._depth
        folded = (too_deep or self._is_beside_focus(path)) and not self._leads_on(path)
        parts = [] if folded else self._parts(node, children, path)
        ellipsis = paint(" …", "dim") if folded and children else ""
        hex = self._hex(trail, [] if folded else children)
        yield _Line(_place(node), paint(lead, "dim") + self._describe(node, path) + ellipsis, next(hex, ""))
        margin = paint(indent + ("│ " if children and not folded else "  "), "dim")
        yield from (_Line("", margin, line) for line in hex)
        for finding in node.findings[: self._items]:
            style: Style = "red" if finding.severity == "error" else "yellow"
            yield _Line("", margin + paint(f"{finding.severity}: {finding.message}", style))
        if unshown := len(node.findings) - len(node.findings[: self._items]):
            yield _Line("", margin + paint(f"… {plural(unshown, 'more finding')}", "dim"))
        if node.grid:
            yield from (_Line("", margin + paint(line)) for line in self._grid(node.grid))
        # With nothing cut, a big array's elements must not all be kept.
        child_at = children.passing if self._items is None and isinstance(children, LazyNodes) else children.__getitem__
        for position, part in enumerate(parts):
            branch, below = ("└ ", "  ") if position == len(parts) - 1 else ("├ ", "│ ")
            if isinstance(part, _Cut):
                amount = plural(part.length, "more item") if part.is_exact else "more items"
                yield _Line("", paint(f"{indent}{branch}… {amount} not shown; use --all or --json", "dim"))
            else:
                child = unless_cyclic(child_at(part), trail)
                yield from self._lines([*trail, child], join_path(path, child.name), indent + branch, indent + below)

    def _hex(self, trail: list[Node], shown_below: Sequence[Node]) -> Iterator[str]:
        """A node's bytes, unless its children show them."""
        node = trail[-1]
        if self._memory is None or node.at is None or not (size := size_so_far(node)):
            return
        is_parent = node.kind in ("struct", "array")
        if shown_below and is_parent and (node.kind == "array" or any(map(_lies_in_parent, shown_below))):
            return
        memory = space_of(trail) or self._memory
        shown = size if self._items is None else min(size, _BYTES_A_LINE if is_parent else _BYTES_SHOWN)
        yield from hex_lines(*memory.peek(node.at, shown), _BYTES_A_LINE)
        if shown < size and not is_parent:
            yield f"… {plural(size - shown, 'more byte')}"

    def _is_beside_focus(self, path: str) -> bool:
        if self._items is None or not path.endswith("]") or not self._focus or path == self._focus:
            return False
        return self._focus.startswith(path[: path.rindex("[") + 1])

    def _leads_on(self, path: str) -> bool:
        return any(wanted.startswith((f"{path}.", f"{path}[")) or not path for wanted in self._wanted)

    def _parts(self, node: Node, children: Sequence[Node], path: str) -> Sequence[int | _Cut]:
        """The positions of the children to show, and what is cut between them."""
        if self._items is None or node.kind != "array":
            return range(len(children))
        steps = (wanted[len(path) + 1 :].partition("]")[0] for wanted in self._wanted if wanted.startswith(f"{path}["))
        centres = [int(step) for step in steps if step.isdecimal()]
        shown = {index for centre in centres for index in range(centre - _AROUND_FOCUS, centre + _AROUND_FOCUS + 1)}
        if not (self._focus or "").startswith(f"{path}["):
            shown.update(range(self._items))
        count, is_exact = _count(children, max(self._items, *shown, 0) + 2)
        if count <= self._items + 1:
            return range(count)
        parts: list[int | _Cut] = []
        position = 0
        for index in [*sorted(index for index in shown if 0 <= index < count), count]:
            if index > position:
                parts.append(_Cut(index - position, is_exact or index < count))
            parts.append(index)
            position = index + 1
        return parts[:-1]

    def _describe(self, node: Node, path: str) -> str:
        paint = self._console.paint
        # One more than is shown tells that there is more.
        longest = None if self._items is None else _LONGEST_TEXT + 1
        value, text = self._cut(value_text(node, longest)), self._cut(printable((node.text or "")[:longest]))
        name = paint(node.name if path else self._title or node.name, "dim" if node.kind == "gap" else "blue")
        words = [f"{name}:" if value or text else name, paint(value, "cyan" if node.kind == "address" else "")]
        words.append(paint(f"({text})" if value and text else text, "green"))
        if node.link and node.link.format:
            words.append(paint(_link_text(node.link), "dim"))
        if node.space and path:
            words.append(paint(f"in {node.space.name}", "dim"))
        if path and path == self._focus:
            words.append(paint("◀", "bold"))
        return " ".join(filter(None, words))

    def _cut(self, text: str) -> str:
        return text if self._items is None or len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"

    def _grid(self, grid: Grid) -> Iterator[str]:
        starts = range(0, len(grid.cells), _CELLS_A_LINE)
        shown = starts if self._items is None else starts[:_GRID_LINES_SHOWN]
        for start in shown:
            cells = grid.cells[start : start + _CELLS_A_LINE]
            yield f"{start:>{len(str(shown[-1]))}} " + "".join(_mark(state) for state in cells)
        if len(shown) < len(starts):
            yield f"… {plural(len(starts) - len(shown), 'more line')} not shown; use --all"
        counts = ((state, name, grid.cells.count(state)) for state, name in enumerate(grid.states))
        yield "  ".join(f"{_mark(state)} {name} {count:,}" for state, name, count in counts if count)


def _count(children: Sequence[Node], wanted: int) -> tuple[int, bool]:
    """How many there are, reading no more than are `wanted`; and whether those are all."""
    if not isinstance(children, LazyNodes):
        return len(children), True
    children.count_to(wanted)
    return children.count_so_far, children.is_counted


def _lies_in_parent(child: Node) -> bool:
    return child.at is not None and child.space is None


def _mark(state: int) -> str:
    return _CELL_MARKS[state % len(_CELL_MARKS)]


def _place(node: Node) -> str:
    if node.at is None:
        return ""
    size = size_so_far(node)
    return f"{node.at:#x}:{'?' if size is None and not is_read(node) else size or 0}" + (
        f" &{node.mask.hex()}" if node.mask else ""
    )


def _link_text(link: Link) -> str:
    """The arguments that follow a link, quoted, since people paste them into a shell."""
    words = [str(link.format), *(() if link.at is None else ("--at", hex(link.at)))]
    for name, value in link.options.items():
        words += "-o", f"{name}={value}"
    return "→ " + shlex.join([*words, *(("--member", link.member) if link.member else ())])
