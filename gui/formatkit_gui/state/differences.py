"""What differs between two inputs, as tables. Finding it runs as a job."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, pairwise

import formatkit
from formatkit import Column, Memory, Node, Table, value_text
from formatkit.lazy import numpy as np
from formatkit_gui.jobs import progress
from formatkit_gui.state.outline import Outline

MOST_SHOWN = 10_000

_BYTES_A_STEP = 1 << 20
# Differences that are nearer than this count as one.
_SHORTEST_AGREEMENT = 4
_BYTES_SHOWN = 8
_LONGEST_VALUE = 200
_PLACES = (
    *(Column(name, "address", detail=True) for name in ("old_at", "new_at")),
    *(Column(name, "integer", detail=True) for name in ("old_size", "new_size")),
)
_OF_BYTES = (
    Column("address", "address"),
    Column("size", "integer", quantity=True),
    Column("old"),
    Column("new"),
    *_PLACES,
)
_OF_TREES = (Column("change"), Column("path"), Column("old"), Column("new"), *_PLACES)


def of_bytes(old: Memory, new: Memory) -> Table:
    """Bytes pair by address."""
    rows = [
        {"address": start, "size": size, "old": _start_of(old, start, size), "new": _start_of(new, start, size)}
        | {"old_at": start, "old_size": size, "new_at": start, "new_size": size}
        for start, size in islice(_joined(_unequal(old, new)), MOST_SHOWN)
    ]
    return _table(_OF_BYTES, rows)


def of_trees(old: Outline, new: Outline) -> Table:
    with old.decoding(), new.decoding():
        rows = [
            {"change": change, "path": path} | _side("old", before) | _side("new", after)
            for change, path, before, after in islice(
                formatkit.diff_trees(old.root.node, new.root.node, progress, (old.space.memory, new.space.memory)),
                MOST_SHOWN,
            )
        ]
    return _table(_OF_TREES, rows)


def _table(columns: tuple[Column, ...], rows: list[dict[str, object]]) -> Table:
    return Table.from_rows(
        columns, rows, notes=[f"only the first {MOST_SHOWN:,} are shown"] * (len(rows) == MOST_SHOWN)
    )


def _side(side: str, node: Node | None) -> dict[str, object]:
    if node is None:
        return {}
    text = value_text(node, _LONGEST_VALUE) or node.text or formatkit.preview_text(node)
    return {side: text, f"{side}_at": node.at, f"{side}_size": node.size}


def _start_of(memory: Memory, start: int, size: int) -> str:
    data = memory.peek(start, memory.present(start, min(size, _BYTES_SHOWN))).data
    return data.hex(" ") + " …" * (len(data) < size) if data else "absent"


def _unequal(old: Memory, new: Memory) -> Iterator[tuple[int, int]]:
    """Starts and ends, in order. What only one of the two has differs."""
    edges = sorted({edge for each in (old, new) for region in each.regions() for edge in (region.start, region.end)})
    parts = [(low, high) for low, high in pairwise(edges) if old.has(low) or new.has(low)]
    total, done = sum(high - low for low, high in parts), 0
    for low, high in parts:
        for start in range(low, high, _BYTES_A_STEP) if old.has(low) and new.has(low) else ():
            progress("", done + start - low, total)
            before, after = (each.peek(start, min(_BYTES_A_STEP, high - start)).data for each in (old, new))
            if before != after:
                differs = np.frombuffer(before, np.uint8) != np.frombuffer(after, np.uint8)
                bounds = np.flatnonzero(np.diff(differs, prepend=False, append=False)).reshape(-1, 2).tolist()
                yield from ((start + first, start + end) for first, end in bounds)
        if old.has(low) != new.has(low):
            yield low, high
        done += high - low


def _joined(parts: Iterator[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Starts and sizes."""
    run: tuple[int, int] | None = None
    for start, end in parts:
        if run and start - run[1] >= _SHORTEST_AGREEMENT:
            yield run[0], run[1] - run[0]
            run = None
        run = (run[0] if run else start), end
    if run:
        yield run[0], run[1] - run[0]
