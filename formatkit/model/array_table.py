"""Any array of a tree as a table: a row for each element, and a column for each of its plain fields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from formatkit.errors import UsageError
from formatkit.lazy import numpy as np
from formatkit.model.cells import Cells, Labels, Numbers, Objects
from formatkit.model.column import Column, ColumnKind
from formatkit.model.finding import Finding
from formatkit.model.node import (
    ADDRESSES,
    LazyNodes,
    Node,
    children_so_far,
    findings_so_far,
    join_path,
    named_value,
    path_below,
)
from formatkit.model.paths import offer_of_arrays
from formatkit.model.table import Table
from formatkit.model.text import plural
from formatkit.progress import Progress, no_progress

_ELEMENTS_A_BATCH = 2000
_ELEMENTS_A_BULK_BATCH = 1 << 18
_SAMPLE_OF_BULK = 16
_DEEPEST_COLUMN = 3
LONGEST_CELL = 256
_NAMES_IN_NOTE = 5
_OWN_VALUE = "value"
_KINDS: dict[type, ColumnKind] = {bool: "boolean", int: "integer", float: "float", str: "text", bytes: "text"}

_Row = dict[str, tuple[ColumnKind, Any]]


def array_batches(array: Node, path: str = "", progress: Progress = no_progress) -> Iterator[Table]:
    """The rows of an array node, in one or more parts, as a Listing takes them. `path` is for the findings.

    `index` and `at` place each element. A field of a nested structure has a column such as `header.kind`, and an
    element that is itself plain has `value`. Enums are their names, and bytes their hex digits.
    """
    if array.kind != "array":
        raise UsageError(f"{path or array.name} is no array{offer_of_arrays(array, path)}")
    children = array.children
    elements = children if isinstance(children, LazyNodes) else LazyNodes(len(children), children.__getitem__)
    return _Tabulator(elements, path, progress).batches()


class _Tabulator:
    """The columns are those that the first batch has, since they can't change once rows have been given out."""

    def __init__(self, elements: LazyNodes, path: str, progress: Progress) -> None:
        self._elements = elements
        self._path = path
        self._progress = progress
        self._fields: dict[str, Column] = {}
        self._columns: list[Column] = []
        self._left_out: set[str] = set()

    def batches(self) -> Iterator[Table]:
        start = 0
        while True:
            count, bulk = self._elements.cells(range(start, start + _ELEMENTS_A_BULK_BATCH))
            batch = self._bulk(range(start, start + count), bulk) if count else self._one_by_one(start)
            start += len(batch)
            yield batch
            if self._elements.count_to(start + 1) == start:
                return
            total = len(self._elements) if self._elements.is_counted else None
            self._progress(f"listing {self._path or 'the array'}", start, total)

    def _one_by_one(self, start: int) -> Table:
        rows, addresses = [], []
        findings: list[Finding] = []
        for index in range(start, start + _ELEMENTS_A_BATCH):
            if self._elements.count_to(index + 1) == index:
                break
            element = self._elements.passing(index)
            rows.append(_row(element))
            addresses.append(element.at)
            findings += map(partial(self._placed, element), findings_so_far(element))
        self._choose_columns(rows)
        data: list[Any] = [np.arange(start, start + len(rows)), addresses]
        values = list(map(_values, rows))
        data += (_fitted(column, [row.get(path) for row in values]) for path, column in self._fields.items())
        return self._table(data, findings, self._notes((path for row in rows for path in row), start))

    def _bulk(self, rows: range, bulk: Mapping[str, Callable[[], Cells | list[Any]]]) -> Table:
        """A field that is not to be had in bulk, such as a computed one, is read for the rows that are looked at."""
        if not self._columns:
            # All have the same fields, but a computed one may be absent here and there.
            is_computed = set(_row(self._elements.passing(0))) - set(bulk)
            sample = rows[: _ELEMENTS_A_BATCH if is_computed else _SAMPLE_OF_BULK]
            self._choose_columns([_row(self._elements.passing(index)) for index in sample])
        row_at = cache(lambda index: _values(_row(self._elements.passing(index))))
        indexes = cache(partial(np.arange, rows.start, rows.stop))

        def cells(path: str) -> Cells | list[Any]:
            try:
                made = bulk[path]()
            except KeyError:
                return Labels(indexes(), lambda index: row_at(index).get(path))
            return made if isinstance(made, Cells) else _fitted(self._fields[path], made)

        notes = self._notes(
            (path for path in bulk if path != ADDRESSES and path.count(".") < _DEEPEST_COLUMN), rows.start
        )
        data = [Numbers(indexes()), bulk[ADDRESSES], *(partial(cells, path) for path in self._fields)]
        return self._table(data, notes=notes)

    def _table(self, data: list[Any], findings: Sequence[Finding] = (), notes: Sequence[str] = ()) -> Table:
        named = {column.name: cells for column, cells in zip(self._columns, data, strict=True)}
        return Table(self._columns, named, findings, notes)

    def _choose_columns(self, rows: list[_Row]) -> None:
        if self._columns:
            return
        kinds: dict[str, ColumnKind] = {}
        for path, (kind, _) in (cell for row in rows for cell in row.items()):
            kinds[path] = kind if kinds.get(path, kind) == kind else "mixed"
        own_value = _unused(_OWN_VALUE, kinds)
        self._fields = {path: Column(path or own_value, kind) for path, kind in kinds.items()}
        index = Column(_unused("index", kinds), "integer", "the element's place in the array")
        self._columns = [index, Column(_unused("at", kinds), "address", "where it starts"), *self._fields.values()]

    def _notes(self, paths: Iterable[str], start: int) -> list[str]:
        late = [path for path in dict.fromkeys(paths) if path not in self._fields]
        late = [path for path in late if path not in self._left_out]
        self._left_out.update(late)
        if not late:
            return []
        names = ", ".join(late[:_NAMES_IN_NOTE]) + " and more" * (len(late) > _NAMES_IN_NOTE)
        return [f"no column has {names}, which the first {plural(start, 'element')} lack; `decode --path` shows them"]

    def _placed(self, element: Node, finding: Finding) -> Finding:
        path = path_below(join_path(self._path, element.name), finding.path)
        return replace(finding, at=element.at, path=path)


def _unused(name: str, taken: Mapping[str, object]) -> str:
    return f"_{name}" if name in taken else name


def _row(element: Node) -> _Row:
    return dict(_plain_fields(element, "", _DEEPEST_COLUMN))


def _values(row: _Row) -> dict[str, Any]:
    return {path: value for path, (_, value) in row.items()}


def _plain_fields(node: Node, path: str, depth: int) -> Iterator[tuple[str, tuple[ColumnKind, Any]]]:
    if node.kind == "struct":
        for child in children_so_far(node) if depth else ():
            yield from _plain_fields(child, join_path(path, child.name), depth - 1)
    elif node.kind not in ("array", "gap") and (value := named_value(node, lambda leaf: _cell(leaf.value))) is not None:
        yield path, (_kind(node), value)


def _cell(value: Any) -> Any:
    if not isinstance(value, bytes):
        return value
    return value[:LONGEST_CELL].hex() + "…" * (len(value) > LONGEST_CELL)


def _kind(node: Node) -> ColumnKind:
    """An enum's values may or may not have names."""
    if node.kind == "enum" or node._may_be_named:
        return "mixed"
    return "address" if node.kind == "address" else _KINDS.get(type(node.value), "text")


def _fitted(column: Column, values: list[Any]) -> Cells | list[Any]:
    """A later element may have a value of another kind under the same name."""
    types = set(map(type, values)) - {type(None)}
    if column.kind == "address":
        return values if types <= {int} else [value if type(value) is int else None for value in values]
    values = list(map(_cell, values)) if bytes in types else values
    return values if all(_KINDS.get(each) == column.kind for each in types) else Objects(values)
