"""Filtering, sorting and grouping a table's rows."""

from __future__ import annotations

import fnmatch
import operator
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from formatkit.errors import UsageError
from formatkit.model.cells import Cells, Numbers, Objects
from formatkit.model.column import Column
from formatkit.model.text import parse_integer

if TYPE_CHECKING:
    from formatkit.model.table import Table

_CONDITION = re.compile(r"\s*(\w+)\s*(!=|>=|<=|==?|>|<)\s*(.*?)\s*", re.DOTALL)
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}


def matching(table: Table, condition: str) -> NDArray[np.bool_]:
    """For each row, whether it meets a condition."""
    if not (parts := _CONDITION.fullmatch(condition)):
        raise UsageError(f"{condition!r} is no condition; write KEY=GLOB, KEY!=GLOB, KEY>N or KEY<N")
    name, relation, wanted = parts.groups()
    column, cells = table.column(name), table.cells(name)
    if relation == "!=":
        return ~_compare(column, cells, "=", wanted)
    return _compare(column, cells, "=" if relation == "==" else relation, wanted)


def _compare(column: Column, cells: Cells, relation: str, wanted: str) -> NDArray[np.bool_]:
    compare = _COMPARISONS[relation]
    as_glob = relation == "=" and (wanted in ("", "null") or "*" in wanted or "?" in wanted)
    if column.kind in ("address", "integer") and not as_glob:
        number = parse_integer(wanted)
        if isinstance(cells, Numbers):
            meets: NDArray[np.bool_] = compare(cells.numbers, number)
            return meets if cells.present is None else meets & cells.present
        return _each(cells, lambda value: value is not None and compare(value, number))
    if relation != "=":
        if column.kind != "text":
            raise UsageError(f"{column.name} holds no numbers or text, so it takes = or !=, not {relation}")
        return _each(cells, lambda value: value is not None and compare(value, wanted))
    if column.kind == "boolean" and not as_glob and (wanted := wanted.lower()) not in ("true", "false"):
        raise UsageError(f"{column.name} is true or false, not {wanted!r}")
    # "[" stays a letter, since "[I" is a class name.
    fits = re.compile(fnmatch.translate(wanted.replace("[", "[[]"))).match

    def test(value: Any) -> bool:
        if value is None:
            return wanted in ("", "null")
        items = value if column.kind == "list" else ()
        return any(fits(column.text(candidate)) for candidate in (value, *items))

    return _each(cells, test)


def _each(cells: Cells, test: Callable[[Any], bool]) -> NDArray[np.bool_]:
    codes, values = cells.coded()
    return np.array([test(value) for value in values], np.bool_)[codes]


def sorted_order(table: Table, keys: Sequence[str]) -> NDArray[np.intp]:
    """The positions of the rows in sorted order. Rows that tie keep theirs."""
    ranks = [_ranks(table.cells(key.removeprefix("-")), falling=key.startswith("-")) for key in keys]
    return np.lexsort(ranks[::-1])


def _ranks(cells: Cells, falling: bool) -> NDArray[Any]:
    if isinstance(cells, Numbers) and cells.present is None:
        return ~cells.numbers if falling else cells.numbers
    codes, values = cells.coded()
    order = [code for code, value in enumerate(values) if value is not None]
    try:
        order.sort(key=values.__getitem__, reverse=falling)
    except TypeError:  # Lists may hold values of different types.
        order.sort(key=lambda code: repr(values[code]), reverse=falling)
    rank_of = np.full(len(values), len(values))
    rank_of[order] = np.arange(len(order))
    return rank_of[codes]


def grouped(table: Table, keys: Sequence[str]) -> tuple[list[Column], dict[str, Cells], list[str]]:
    """The columns and cells of the grouped table, and the keys to sort it by."""
    if not keys:
        raise UsageError("grouping needs at least one column")
    if "count" in keys:
        raise UsageError("rows can't be grouped by count, since that is the name of each group's size")
    groups, first_rows = _groups(table, keys)
    columns = [Column(key, table.column(key).kind, table.column(key).help) for key in dict.fromkeys(keys)]
    data = {key: table.cells(key).take(first_rows) for key in keys}
    columns.append(Column("count", "integer", "rows in the group"))
    data["count"] = Numbers(np.bincount(groups, minlength=len(first_rows)))
    quantities = [column.name for column in table.columns if column.quantity]
    for name in quantities:
        amounts = _amounts(table.cells(name))
        totals, maxima = np.zeros(len(first_rows), amounts.dtype), amounts[first_rows]
        np.add.at(totals, groups, amounts)
        np.maximum.at(maxima, groups, amounts)
        for label, values in (("total", totals), ("max", maxima)):
            columns.append(Column(f"{label}_{name}", "integer", f"the group's {label} {name}"))
            data[f"{label}_{name}"] = Objects(values) if values.dtype == object else Numbers(values)
    return columns, data, [*(f"-total_{name}" for name in quantities[:1]), "-count", *keys]


def _groups(table: Table, keys: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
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
    return numbers.astype(np.int64 if widest * len(numbers) < 1 << 63 else object)
