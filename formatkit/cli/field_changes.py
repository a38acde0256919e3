"""What changed between two trees, as rows."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import Any

from formatkit.model.column import Column
from formatkit.model.node import Node, named_value, path_below, value_text
from formatkit.model.previews import preview_text
from formatkit.model.table import Table
from formatkit.model.tree_diff import FieldChange
from formatkit.model.tree_export import value_json

_COLUMNS = (
    Column("change"),
    Column("path"),
    Column("old", "mixed"),
    Column("new", "mixed"),
    Column("old_at", "address"),
    Column("new_at", "address"),
)
_ROWS_A_BATCH = 256
_SHORT_VALUE = 24


def batches(changes: Iterable[FieldChange], path: str, as_json: bool) -> Iterator[Table]:
    """`path` leads to the two trees. For people, a structure is one line of its first values."""
    rows = (_row(change, path, as_json) for change in changes)
    while True:
        batch = Table.from_rows(_COLUMNS, islice(rows, _ROWS_A_BATCH))
        yield batch
        if len(batch) < _ROWS_A_BATCH:
            return


def _row(change: FieldChange, path: str, as_json: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"change": change.change, "path": path_below(path, change.path)}
    skipped = 0 if as_json else _shared_start(change)
    for side, node in (("old", change.old), ("new", change.new)):
        if node and skipped and isinstance(node.value, bytes):
            row[side] = f"+{skipped}: {value_text(Node(node.name, node.value[skipped:]))}"
        elif node:
            row[side] = _for_programs(node) if as_json else _for_people(node)
        row[f"{side}_at"] = node and node.at
    return row


def _shared_start(change: FieldChange) -> int:
    """The equal bytes at the start of two long values, which would hide their difference."""
    old, new = (node and node.value for node in (change.old, change.new))
    if not (isinstance(old, bytes) and isinstance(new, bytes)) or max(len(old), len(new)) <= _SHORT_VALUE:
        return 0
    return sum(1 for _ in takewhile(bool, map(operator.eq, old, new)))


def _for_programs(node: Node) -> Any:
    return node.text if node.kind == "gap" and node.value is None else node.values(value_json)


def _for_people(node: Node) -> Any:
    if node.kind == "struct":
        return node.text or f"{{{preview_text(node)}}}"
    if node.kind != "address" and isinstance(value := named_value(node, lambda leaf: leaf.value), int | float | str):
        return value
    return value_text(node) or node.text
