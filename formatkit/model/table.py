"""Every instance of a format, a row each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import NoneType
from typing import TYPE_CHECKING, Any, overload

from formatkit.errors import UsageError
from formatkit.lazy import numpy as np
from formatkit.model import query
from formatkit.model.cells import Cells, Floats, Numbers, Objects, joined
from formatkit.model.column import Column
from formatkit.model.finding import Finding
from formatkit.model.text import plural, printable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.model.cells import Indexes

    ColumnData = Cells | NDArray[Any] | Sequence[Any]

Row = dict[str, Any]

_ROWS_A_BATCH = 8192
_ROWS_IN_REPR = 5
# Importing numpy takes longer than writing so many rows without it.
_MOST_PLAIN = 2000
_PLAIN_TYPES: dict[str, set[type]] = {
    "address": {int, NoneType},
    "integer": {int, NoneType},
    "boolean": {bool, NoneType},
    "text": {str, NoneType},
    "list": {list, NoneType},
}


class Table:
    """Rows of one format, stored by column.

    `data` has, for each column, an array, a list or Cells, or a function that gives one of those when
    the column is first needed. `findings` says what could not be read, and `notes` what a reader should
    know. Iterating gives each row as a dict; `table["size"]` is a numpy array, and `table[0]` a row.
    """

    def __init__(
        self,
        columns: Iterable[Column],
        data: Mapping[str, ColumnData | Callable[[], ColumnData]],
        findings: Iterable[Finding] = (),
        notes: Iterable[str] = (),
    ) -> None:
        self.columns = tuple(columns)
        self.findings = list(findings)
        self.notes = list(notes)
        self._data = {column.name: data[column.name] for column in self.columns}
        lengths = {len(cells) for cells in self._data.values() if not callable(cells)}
        if len(lengths) > 1:
            raise ValueError(f"the columns differ in length: {sorted(lengths)}")
        self._length = lengths.pop() if lengths else len(self._given(self.columns[0].name))

    @classmethod
    def from_rows(
        cls,
        columns: Iterable[Column],
        rows: Iterable[Mapping[str, Any]],
        findings: Iterable[Finding] = (),
        notes: Iterable[str] = (),
    ) -> Table:
        """A table of dicts. A key that a row lacks is None."""
        columns, rows = tuple(columns), list(rows)
        data = {column.name: [row.get(column.name) for row in rows] for column in columns}
        return cls(columns, data, findings, notes)

    @classmethod
    def join(cls, tables: Sequence[Table]) -> Table:
        """The rows of one or more tables that have the same columns, one after the other."""
        data = {name: _joined(tables, name) for name in tables[0].names}
        findings = [finding for table in tables for finding in table.findings]
        notes = dict.fromkeys(note for table in tables for note in table.notes)
        return cls(tables[0].columns, data, findings, notes)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        raise UsageError(f"there is no column {name!r}; the columns are {', '.join(self.names)}")

    def cells(self, name: str) -> Cells:
        """One column as it is stored."""
        column = self.column(name)
        cells = self._data[name] = _as_cells(column, self._given(name))
        return cells

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """A numpy array for each column, as `pandas.DataFrame` takes them.

        A column of text or lists, or one in which a cell is None, is an array of objects.
        """
        return {name: self[name] for name in self.names}

    def take(self, indexes: Indexes | Sequence[int]) -> Table:
        """The rows at these positions, in that order."""
        picked = indexes if isinstance(indexes, slice) else np.asarray(indexes, np.intp)
        data = {name: partial(self._take_cells, name, picked) for name in self.names}
        return Table(self.columns, data, self.findings, self.notes)

    def select(self, *names: str) -> Table:
        """Only these columns, in that order."""
        columns = [self.column(name) for name in dict.fromkeys(names)]
        return Table(columns, {name: partial(self._stored, name) for name in names}, self.findings, self.notes)

    def where(self, *conditions: str) -> Table:
        """The rows that meet all conditions, each like "state=live", "class!=java/*" or "size>4096"."""
        table = self
        for condition in conditions:
            table = table.take(np.flatnonzero(query.matching(table, condition)))
        return table

    def sort(self, *keys: str) -> Table:
        """The rows in rising order of the keys; falling for one like "-size". None comes last."""
        return self.take(query.sorted_order(self, keys)) if keys else self

    def group_by(self, *keys: str) -> Table:
        """A row for each distinct value of the keys, with `count` and each quantity's total and maximum.

        The biggest total comes first or, with no quantity, the biggest count.
        """
        columns, data, order_by = query.grouped(self, keys)
        return Table(columns, data, self.findings, self.notes).sort(*order_by)

    def batches(self) -> Iterator[Table]:
        """The table in parts of a few thousand rows, so that output needs little memory."""
        return (self.take(slice(start, start + _ROWS_A_BATCH)) for start in range(0, len(self), _ROWS_A_BATCH))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        names = self.names
        for batch in self.batches():
            for values in zip(*(batch.cells(name).values() for name in names), strict=True):
                yield dict(zip(names, values, strict=True))

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: int) -> Row: ...
    @overload
    def __getitem__(self, key: slice) -> Table: ...
    def __getitem__(self, key: str | int | slice) -> NDArray[Any] | Row | Table:
        if isinstance(key, str):
            return self.cells(key).array()
        if isinstance(key, slice):
            return self.take(key)
        index = range(len(self))[key]
        return {name: self.cells(name).take(slice(index, index + 1)).values()[0] for name in self.names}

    def __repr__(self) -> str:
        lines = [f"<Table of {plural(len(self), 'row')}: {', '.join(self.names)}>"]
        for row in self[:_ROWS_IN_REPR]:
            cells = (column.text(row[column.name]) or "-" for column in self.columns if not column.detail)
            lines.append("  " + printable("  ".join(cells)))
        return "\n".join(lines + ["  …"] * (len(self) > _ROWS_IN_REPR))

    def _given(self, name: str) -> ColumnData:
        data = self._data[name]
        if callable(data):
            data = self._data[name] = data()
        return data

    def _stored(self, name: str) -> Cells | list[Any]:
        """A column's Cells or, if it was given as a short list of plain values, that list, which needs no numpy."""
        data, types = self._given(name), _PLAIN_TYPES.get(self.column(name).kind)
        if type(data) is list and len(data) <= _MOST_PLAIN and types and set(map(type, data)) <= types:
            return data
        return self.cells(name)

    def _take_cells(self, name: str, indexes: Indexes) -> Cells | list[Any]:
        if isinstance(indexes, slice) and isinstance(stored := self._stored(name), list):
            return stored[indexes]
        return self.cells(name).take(indexes)


def mapped(table: Table, name: str, convert: Callable[[Any], Any]) -> list[Any]:
    """`convert` of each cell of a column."""
    stored = table._stored(name)
    return list(map(convert, stored)) if isinstance(stored, list) else stored.mapped(convert)


def integers(table: Table, name: str) -> Numbers | None:
    """A column, if it is held as an array of integers."""
    stored = table._stored(name)
    return stored if isinstance(stored, Numbers) and stored.numbers.dtype.kind in "iu" else None


def _joined(tables: Sequence[Table], name: str) -> Cells | list[Any]:
    lists = [stored for table in tables if isinstance(stored := table._stored(name), list)]
    if len(lists) == len(tables):
        return [value for part in lists for value in part]
    return joined([table.cells(name) for table in tables])


def _as_cells(column: Column, data: ColumnData) -> Cells:
    if isinstance(data, Cells):
        return data
    if isinstance(data, np.ndarray) and data.dtype.kind in "iub":
        return Numbers(data)
    if column.kind in ("text", "list", "record", "mixed"):
        return Objects(data)
    if column.kind == "float":
        if isinstance(data, np.ndarray) and data.dtype.kind == "f":
            return Floats(data)
        present = np.array([value is not None for value in data], np.bool_)
        return Floats(np.array([0.0 if value is None else value for value in data], np.float64), present)
    dtype = {"address": np.uint64, "integer": np.int64, "boolean": np.bool_}[column.kind]
    try:
        if None not in data:
            return Numbers(np.array(data, dtype))
        present = np.array([value is not None for value in data])
        return Numbers(np.array([value or 0 for value in data], dtype), present)
    except OverflowError:
        return Objects(data)  # Damaged input can give a number that no machine type holds.
