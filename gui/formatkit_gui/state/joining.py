"""Joins the batches of an array into one table, in little more memory than that takes. It runs as a job."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from formatkit import Column, Labels, Numbers, Table, plural
from formatkit.lazy import numpy as np
from formatkit_gui.jobs import checkpoint


def joined(batches: Iterable[Table]) -> Table:
    """There is at least one batch, and the first column has each row's position."""
    gathered: dict[Column, _Gathered] = {}
    notes: list[str] = []
    rows = findings = 0
    for batch in batches:
        notes += batch.notes
        findings += len(batch.findings)
        for column in batch.columns[1:]:
            gathered.setdefault(column, _Gathered(column)).add(batch)
        rows += len(batch)
    data: dict[str, Any] = {batch.names[0]: np.arange(rows, dtype=np.min_scalar_type(rows))}
    for column in list(gathered):
        checkpoint()
        data[column.name] = gathered.pop(column).whole()
    if findings:
        notes.append(f"its elements have {plural(findings, 'finding')}")
    return Table(batch.columns, data, notes=notes)


class _Gathered:
    """One column. Plain numbers grow in one buffer, and all from the first batch of another kind on are parts."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._buffer = bytearray()
        self._dtype: Any = None
        self._parts: list[Table] = []
        self._is_on_demand = False

    def add(self, batch: Table) -> None:
        cells = batch.cells(self._column.name)
        is_plain = isinstance(cells, Numbers) and cells.present is None and not self._parts
        if is_plain and (not self._buffer or cells.array().dtype == self._dtype):
            self._dtype = cells.array().dtype
            self._buffer += cells.array().tobytes()
            return
        self._parts.append(self._table(cells))
        # A computed field is read for each row that is looked at, which joining would do for all.
        self._is_on_demand |= isinstance(cells, Labels) and np.array_equal(cells.keys, batch[batch.names[0]])

    def whole(self) -> Any:
        numbers = [self._table(np.frombuffer(self._buffer, self._dtype))] if self._buffer or not self._parts else []
        parts = numbers + self._parts
        if self._is_on_demand:
            return _on_demand(parts)
        return (Table.join(parts) if self._parts else parts[0]).cells(self._column.name)

    def _table(self, cells: Any) -> Table:
        return Table([self._column], {self._column.name: cells})


def _on_demand(parts: list[Table]) -> Labels:
    """Each of the parts has one column."""
    starts = list(accumulate(map(len, parts), initial=0))

    def look_up(row: int) -> Any:
        checkpoint()
        number = bisect_right(starts, row) - 1
        (value,) = parts[number][row - starts[number]].values()
        return value

    return Labels(np.arange(starts[-1]), look_up)
