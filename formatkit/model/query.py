"""Filtering, sorting and grouping a table's rows."""

from __future__ import annotations

import fnmatch
import operator
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from formatkit.errors import UsageError
from formatkit.lazy import numpy as np
from formatkit.model.cells import Cells, Floats, Numbers, Objects
from formatkit.model.column import Column
from formatkit.model.text import parse_integer

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CONDITION = re.compile(r"\s*([\w.]+)\s*(!=|>=|<=|==?|>|<)\s*(.*?)\s*", re.DOTALL)
_DERIVED = re.compile(r"(group_)?count|change|(total|max|delta|old|new)_\w+")
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}


class Rows(Protocol):
    """What these functions need of a Table."""

    columns: tuple[Column, ...]

    def column(self, name: str) -> Column: ...
    def cells(self, name: str) -> Cells: ...
    def __len__(self) -> int: ...


class Groups(NamedTuple):
    """The columns and cells of a grouped table, and the keys to sort it by."""

    columns: list[Column]
    data: dict[str, Cells]
    order_by: list[str]


def matching(table: Rows, condition: str) -> NDArray[np.bool_]:
    """For each row, whether it meets a condition."""
    if not (parts := _CONDITION.fullmatch(condition)):
        raise UsageError(f"{condition!r} is no condition; write KEY=GLOB, KEY!=GLOB, KEY>N or KEY<N")
    name, relation, wanted = parts.groups()
    column, cells = table.column(name), table.cells(name)
    if relation == "!=":
        return ~_compare(column, cells, "=", wanted)
    return _compare(column, cells, "=" if relation == "==" else relation, wanted)


def split_conditions(conditions: Sequence[str], columns: Sequence[Column]) -> tuple[list[str], list[str]]:
    """Those for rows with these columns, and those for what grouping or a diff makes of the rows.

    Where the rows have a `count` of their own, a group's is `group_count`.
    """
    own, of_rows, of_result = {column.name for column in columns}, [], []
    for condition in conditions:
        if (parts := _CONDITION.fullmatch(condition)) and parts[1] not in own and _DERIVED.fullmatch(parts[1]):
            of_result.append(condition.strip().removeprefix("group_"))
        else:
            of_rows.append(condition)
    return of_rows, of_result


def _compare(column: Column, cells: Cells, relation: str, wanted: str) -> NDArray[np.bool_]:
    compare = _COMPARISONS[relation]
    as_glob = relation == "=" and (wanted in ("", "null") or "*" in wanted or "?" in wanted)
    if column.kind in ("address", "integer", "float") and not as_glob:
        number = _parse_float(wanted) if column.kind == "float" else parse_integer(wanted)
        if isinstance(cells, Numbers):
            meets: NDArray[np.bool_] = compare(cells.numbers, number)
            return meets if cells.present is None else meets & cells.present
        return _each(cells, lambda value: isinstance(value, int | float) and compare(value, number))
    if column.kind == "mixed" and relation != "=":
        number = parse_integer(wanted)
        return _each(cells, lambda value: isinstance(value, int | float) and compare(value, number))
    if relation != "=":
        if column.kind != "text":
            raise UsageError(f"{column.name} holds no numbers or text, so it takes = or !=, not {relation}")
        return _each(cells, lambda value: isinstance(value, str) and compare(value, wanted))
    if column.kind == "boolean" and not as_glob and (wanted := wanted.lower()) not in ("true", "false"):
        raise UsageError(f"{column.name} is true or false, not {wanted!r}")
    # "[" stays a letter, since "[I" is a class name.
    fits = re.compile(fnmatch.translate(wanted.replace("[", "[[]"))).match

    def test(value: Any) -> bool:
        if value is None:
            return wanted in ("", "null")
        items = value if column.kind == "list" or isinstance(value, list) else ()
        return any(fits(column.text(candidate)) for candidate in (value, *items))

    return _each(cells, test)


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{text!r} is not a number") from None


def _each(cells: Cells, test: Callable[[Any], bool]) -> NDArray[np.bool_]:
    codes, values = cells.coded()
    return np.array([test(value) for value in values], np.bool_)[codes]


def sorted_order(table: Rows, keys: Sequence[str]) -> NDArray[np.intp]:
    """The positions of the rows in sorted order. Rows that tie keep theirs."""
    ranks = [_ranks(table.cells(key.removeprefix("-")), falling=key.startswith("-")) for key in keys]
    return np.lexsort(ranks[::-1])


def _ranks(cells: Cells, falling: bool) -> NDArray[Any]:
    if isinstance(cells, Floats):
        # What is no number sorts last, with None.
        floats = cells.numbers if cells.present is None else np.where(cells.present, cells.numbers, np.nan)
        return -floats if falling else floats
    if isinstance(cells, Numbers) and cells.present is None:
        return ~cells.numbers if falling else cells.numbers
    codes, values = cells.coded()
    order = [code for code, value in enumerate(values) if value is not None]
    try:
        order.sort(key=values.__getitem__, reverse=falling)
    except TypeError:  # Lists and mixed columns may hold values of different types. Numbers then come first.
        numbers = [code for code in order if isinstance(values[code], int)]
        others = [code for code in order if not isinstance(values[code], int)]
        numbers.sort(key=values.__getitem__, reverse=falling)
        others.sort(key=lambda code: repr(values[code]), reverse=falling)
        order = numbers + others
    rank_of = np.full(len(values), len(values))
    rank_of[order] = np.arange(len(order))
    return rank_of[codes]


def grouped(table: Rows, keys: Sequence[str]) -> Groups:
    """A row for each distinct value of the keys, with its count and each quantity's total and maximum."""
    if not keys:
        raise UsageError("grouping needs at least one column")
    if "count" in keys:
        raise UsageError("rows can't be grouped by count, since that is the name of each group's size")
    measures = [(Column("count", "integer", "rows in the group"), np.broadcast_to(np.int64(1), len(table)))]
    for quantity in (column.name for column in table.columns if column.quantity):
        amounts = _amounts(table.cells(quantity))
        measures.append((Column(f"total_{quantity}", "integer", f"the group's total {quantity}"), amounts))
        measures.append((Column(f"max_{quantity}", "integer", f"the group's max {quantity}"), amounts))
    return _aggregated(table, keys, measures)


def regrouped(groups: Rows, keys: Sequence[str]) -> Groups:
    """Merges the rows of grouped tables that were joined, in which a value of the keys may stand more than once."""
    measures = [(column, _amounts(groups.cells(column.name))) for column in groups.columns if column.name not in keys]
    return _aggregated(groups, keys, measures)


def _aggregated(table: Rows, keys: Sequence[str], measures: list[tuple[Column, NDArray[Any]]]) -> Groups:
    groups, first_rows = _groups(table, keys)
    columns = [Column(key, table.column(key).kind, table.column(key).help) for key in dict.fromkeys(keys)]
    data = {key: table.cells(key).take(first_rows) for key in keys}
    for column, amounts in measures:
        if column.name.startswith("max_"):
            values = amounts[first_rows]
            np.maximum.at(values, groups, amounts)
        else:
            values = np.zeros(len(first_rows), amounts.dtype)
            np.add.at(values, groups, amounts)
        columns.append(column)
        data[column.name] = Objects(values) if values.dtype == object else Numbers(values)
    totals = [column.name for column, _ in measures if column.name.startswith("total_")]
    return Groups(columns, data, [*(f"-{name}" for name in totals[:1]), "-count", *keys])


def _groups(table: Rows, keys: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's group, and a row of each group."""
    groups, count = np.zeros(len(table), np.intp), 1
    for key in keys:
        codes, values = table.cells(key).coded()
        if count == 1:
            groups, count = codes, len(values)
        else:
            distinct, groups = np.unique(groups * len(values) + codes, return_inverse=True)
            count = len(distinct)
    a_row = np.full(count, -1, np.intp)
    a_row[groups] = np.arange(len(table))
    used = a_row >= 0
    return (np.cumsum(used) - 1)[groups], a_row[used]


def _amounts(cells: Cells) -> NDArray[Any]:
    """A quantity with 0 for None, in a type in which no total overflows."""
    if not isinstance(cells, Numbers):
        return np.array([value or 0 for value in cells.values()], object)
    numbers = cells.numbers if cells.present is None else np.where(cells.present, cells.numbers, 0)
    widest = max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))
    return numbers.astype(np.int64 if widest * len(numbers) < (1 << 63) else object)
