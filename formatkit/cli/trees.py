"""A tree, for people."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from formatkit.engine.console import Console, Style
from formatkit.model.node import Grid, Link, Node, join_path, unless_cyclic, value_text
from formatkit.model.text import plural, printable

ITEMS_SHOWN = 12

_LONGEST_TEXT = 160
_AROUND_FOCUS = 3
_CELLS_A_LINE = 64
_GRID_LINES_SHOWN = 16
_CELL_MARKS = "·#x+o*%@"


class _Line(NamedTuple):
    place: str
    body: str


class TreeWriter:
    """Writes a line for each node: its bytes, then its name, value and meaning.

    An array is cut after `items` elements, but for those near the root's focus and those with findings,
    and the focus's siblings get one line each. With `items` None nothing is cut. Below `depth` only the
    way to the focus and to findings is shown.
    """

    def __init__(self, console: Console, items: int | None = ITEMS_SHOWN, depth: int | None = None) -> None:
        self._console = console
        self._items = items
        self._depth = depth
        self._wanted: set[str] = set()
        self._focus: str | None = None

    def write(self, root: Node, damaged_paths: list[str]) -> None:
        self._focus = root.focus
        self._wanted = {*damaged_paths[:ITEMS_SHOWN], *filter(None, [root.focus])}
        lines = list(self._lines([root], "", "", ""))
        width = max(len(line.place) for line in lines)
        for place, body in lines:
            self._console.line(self._console.paint(place.ljust(width + 2 * bool(width)), "dim") + body)

    def _lines(self, trail: list[Node], path: str, lead: str, indent: str) -> Iterator[_Line]:
        paint, node = self._console.paint, trail[-1]
        children = node.children
        too_deep = self._depth is not None and len(indent) >= 2 * self._depth
        folded = (too_deep or self._is_beside_focus(path)) and not self._leads_on(path)
        ellipsis = paint(" …", "dim") if folded and children else ""
        yield _Line(_place(node), paint(lead, "dim") + self._describe(node, path) + ellipsis)
        margin = paint(indent + ("│ " if children and not folded else "  "), "dim")
        for finding in node.findings[: self._items]:
            style: Style = "red" if finding.severity == "error" else "yellow"
            yield _Line("", margin + paint(f"{finding.severity}: {finding.message}", style))
        if unshown := len(node.findings) - len(node.findings[: self._items]):
            yield _Line("", margin + paint(f"… {plural(unshown, 'more finding')}", "dim"))
        if node.grid:
            yield from (_Line("", margin + paint(line)) for line in self._grid(node.grid))
        if folded:
            return
        parts = self._parts(node, path)
        for position, part in enumerate(parts):
            branch, below = ("└ ", "  ") if position == len(parts) - 1 else ("├ ", "│ ")
            if isinstance(part, range):
                cut = f"… {plural(len(part), 'more item')} not shown; use --all or --json"
                yield _Line("", paint(indent + branch + cut, "dim"))
            else:
                child = unless_cyclic(children[part], trail)
                yield from self._lines([*trail, child], join_path(path, child.name), indent + branch, indent + below)

    def _is_beside_focus(self, path: str) -> bool:
        if self._items is None or not path.endswith("]") or not self._focus or path == self._focus:
            return False
        return self._focus.startswith(path[: path.rindex("[") + 1])

    def _leads_on(self, path: str) -> bool:
        return any(wanted.startswith((f"{path}.", f"{path}[")) or not path for wanted in self._wanted)

    def _parts(self, node: Node, path: str) -> list[int | range]:
        """The positions of the children to show, and the ranges of those that are cut."""
        count = len(node.children)
        if self._items is None or node.kind != "array" or count <= self._items + 1:
            return list(range(count))
        steps = (wanted[len(path) + 1 :].partition("]")[0] for wanted in self._wanted if wanted.startswith(f"{path}["))
        centres = [int(step) for step in steps if step.isdecimal()]
        shown = {index for centre in centres for index in range(centre - _AROUND_FOCUS, centre + _AROUND_FOCUS + 1)}
        if not (self._focus or "").startswith(f"{path}["):
            shown.update(range(self._items))
        parts: list[int | range] = []
        position = 0
        for index in [*sorted(index for index in shown if 0 <= index < count), count]:
            if index > position:
                parts.append(range(position, index))
            parts.append(index)
            position = index + 1
        return parts[:-1]

    def _describe(self, node: Node, path: str) -> str:
        paint = self._console.paint
        # One more than is shown tells that there is more.
        longest = None if self._items is None else _LONGEST_TEXT + 1
        value, text = self._cut(value_text(node, longest)), self._cut(printable((node.text or "")[:longest]))
        name = paint(node.name, "dim" if node.kind == "gap" else "blue")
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


def _mark(state: int) -> str:
    return _CELL_MARKS[state % len(_CELL_MARKS)]


def _place(node: Node) -> str:
    if node.at is None:
        return ""
    return f"{node.at:#x}:{node.size or 0}" + (f" &{node.mask.hex()}" if node.mask else "")


def _link_text(link: Link) -> str:
    """The arguments that follow a link, quoted, since people paste them into a shell."""
    words = [str(link.format), *(() if link.at is None else ("--at", hex(link.at)))]
    for name, value in link.options.items():
        words += "-o", f"{name}={value}"
    return "→ " + shlex.join([*words, *(("--member", link.member) if link.member else ())])
