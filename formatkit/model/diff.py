"""What changed between two tables of one format."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from formatkit.model.column import Column
from formatkit.model.table import Row, Table

_CHANGE = Column("change", "text", "added, removed or changed")
_SUMMARY = Column("differences", "text", "each value that changed, as old → new; the values of an added or removed row")

_Key = tuple[Any, ...]


def diff_rows(old: Table, new: Table, identity: Sequence[str]) -> Table:
    """The rows that were added, removed or changed. A row whose first identifying cell is None pairs by `at`.

    Rows that pair by name are not changed by having moved, so their addresses are not compared.
    """
    by_name = any(new.column(name).kind != "address" for name in identity)
    compared = [
        column
        for column in new.columns
        if column.name not in (*identity, "at", "member") and not (by_name and column.kind == "address")
    ]
    return _diff(old, new, identity, compared, [])


def diff_groups(old: Table, new: Table, keys: Sequence[str]) -> Table:
    """What was added, removed or changed between two grouped tables, with the growth of each total; biggest first."""
    measures = [column for column in new.columns if column.name not in keys]
    totals = [column.name for column in measures if column.name.startswith("total_")]
    changes = _diff(old, new, keys, measures, ["count", *totals])
    return changes.sort(*(f"-delta_{name}" for name in [*totals[:1], "count"]), *keys)


def spread(changes: Table) -> Table:
    """A diff with further columns: old_X and new_X for each column X of its rows, and X for the later of the two."""
    fields = [field for field in changes.column("new").fields if field.name not in changes.names]

    def cells(field: Column, *sides: str) -> list[Any]:
        records = zip(*(changes.cells(side).values() for side in sides), strict=True)
        return [next((record[field.name] for record in pair if record), None) for pair in records]

    data: dict[str, Any] = {name: partial(changes.cells, name) for name in changes.names}
    columns = list(changes.columns)
    for field in fields:
        for prefix, sides in (("old_", ("old",)), ("new_", ("new",)), ("", ("new", "old"))):
            columns.append(replace(field, name=prefix + field.name, detail=True, quantity=False))
            data[prefix + field.name] = partial(cells, field, *sides)
    return Table(columns, data, changes.findings, changes.notes)


def _diff(old: Table, new: Table, identity: Sequence[str], compared: list[Column], growing: list[str]) -> Table:
    shared = tuple(column for column in new.columns if column.name in old.names)
    rows = list(_changed_pairs(old, new, identity, compared))
    olds = iter(old.take([index for index, _ in rows if index is not None]))
    news = iter(new.take([index for _, index in rows if index is not None]))
    changes = (
        _change(None if before is None else next(olds), None if after is None else next(news), compared, growing)
        for before, after in rows
    )
    columns = [
        _CHANGE,
        *(replace(new.column(name), detail=False, quantity=False) for name in dict.fromkeys(identity)),
        *(Column(f"delta_{name}", "integer", f"by how much {name} grew") for name in growing),
        _SUMMARY,
        Column("old", "record", "the row in the old input", detail=True, fields=shared),
        Column("new", "record", "the row in the new input", detail=True, fields=shared),
    ]
    findings = [
        replace(finding, message=f"in the {side} input, {finding.message}")
        for side, table in (("old", old), ("new", new))
        for finding in table.findings
    ]
    return Table.from_rows(columns, changes, findings, dict.fromkeys([*old.notes, *new.notes]))


def _changed_pairs(
    old: Table, new: Table, identity: Sequence[str], compared: list[Column]
) -> Iterator[tuple[int | None, int | None]]:
    """Positions of rows that differ. Among rows of one name, equal ones pair first and the rest in order."""
    old_rows, new_rows = _signatures(old, identity, compared), _signatures(new, identity, compared)
    unpaired: defaultdict[_Key, deque[int]] = defaultdict(deque)
    for index in _without_equal(old_rows, new_rows):
        unpaired[old_rows[index][0]].append(index)
    for index in _without_equal(new_rows, old_rows):
        namesakes = unpaired.get(new_rows[index][0])
        yield (namesakes.popleft() if namesakes else None), index
    yield from ((index, None) for index in sorted(index for rest in unpaired.values() for index in rest))


def _without_equal(rows: list[tuple[_Key, _Key]], others: list[tuple[_Key, _Key]]) -> Iterator[int]:
    available = Counter(others)
    for index, row in enumerate(rows):
        if available[row]:
            available[row] -= 1
        else:
            yield index


def _signatures(table: Table, identity: Sequence[str], compared: list[Column]) -> list[tuple[_Key, _Key]]:
    """For each row, what names it and what it holds."""

    def hashable(columns: list[Column]) -> list[_Key]:
        cells = [
            table.cells(column.name).mapped(repr)
            if column.kind in ("list", "mixed")
            else table.cells(column.name).values()
            for column in columns
        ]
        return list(zip(*cells, strict=True)) if cells else [()] * len(table)

    names = hashable([table.column(name) for name in identity])
    if "at" in table.names:
        places = table.cells("at").values()
        names = [name if name[0] is not None else (*name, at) for name, at in zip(names, places, strict=True)]
    return list(zip(names, hashable([column for column in compared if column.name in table.names]), strict=True))


def _change(old: Row | None, new: Row | None, compared: list[Column], growing: list[str]) -> Row:
    row = {**(new or old or {}), "old": old, "new": new}
    row["change"] = "changed" if old and new else "added" if new else "removed"
    for name in growing:
        row[f"delta_{name}"] = (new[name] if new else 0) - (old[name] if old else 0)
    if old and new:
        row["differences"] = "; ".join(
            f"{column.name} {column.text(old[column.name]) or '-'} → {column.text(new[column.name]) or '-'}"
            for column in compared
            if old[column.name] != new[column.name]
        )
    else:
        cells = ((column.name, column.text(row[column.name])) for column in compared if not column.detail)
        row["differences"] = "; ".join(f"{name} {text}" for name, text in cells if text) or None
    return row
