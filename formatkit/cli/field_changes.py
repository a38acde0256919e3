"""What changed between two trees, as rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from formatkit.model.column import Column
from formatkit.model.export import value_json
from formatkit.model.node import Node, join_path, named_value, value_text
from formatkit.model.previews import preview_text
from formatkit.model.table import Table
from formatkit.model.tree_diff import FieldChange

_COLUMNS = (
    Column("change"),
    Column("path"),
    Column("old", "mixed"),
    Column("new", "mixed"),
    Column("old_at", "address"),
    Column("new_at", "address"),
)
_ROWS_A_BATCH = 256


def batches(changes: Iterable[FieldChange], path: str, as_json: bool) -> Iterator[Table]:
    """`path` leads to the two trees. For people, a structure is one line of its first values."""
    spell = _for_programs if as_json else _for_people
    rows = (
        {
            "change": change.change,
            "path": join_path(path, change.path).removesuffix("."),
            "old": change.old and spell(change.old),
            "new": change.new and spell(change.new),
            "old_at": change.old and change.old.at,
            "new_at": change.new and change.new.at,
        }
        for change in changes
    )
    while True:
        batch = Table.from_rows(_COLUMNS, islice(rows, _ROWS_A_BATCH))
        yield batch
        if len(batch) < _ROWS_A_BATCH:
            return


def _for_programs(node: Node) -> Any:
    return node.text if node.kind == "gap" and node.value is None else node.values(value_json)


def _for_people(node: Node) -> Any:
    if node.kind == "struct":
        return node.text or f"{{{preview_text(node)}}}"
    if node.kind != "address" and isinstance(value := named_value(node, lambda leaf: leaf.value), int | float | str):
        return value
    return value_text(node) or node.text
