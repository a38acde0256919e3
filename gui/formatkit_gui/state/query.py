"""How the user has filtered, grouped and sorted a listing. Applying that runs as a job."""

from __future__ import annotations

import re
from dataclasses import dataclass
from heapq import nsmallest
from typing import Any

from formatkit import Column, Table
from formatkit.lazy import numpy as np
from formatkit_gui.jobs import checkpoint

_VALUE = r'(?:"[^"]*"|\S+)'
_LAST_TERM = re.compile(r'[^\s"]*(?:"[^"]*)?$')
_MOST_OFFERED = 40
_NUMBER = re.compile("0x[0-9a-f]+|-?[1-9][0-9]{0,19}|0")
_FRACTION = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")


@dataclass(frozen=True)
class Query:
    """`filter` holds conditions as `list --where` takes them, and words that some cell must hold.

    `sort` is a column's name, after a "-" for falling order. `details` shows every column.
    """

    filter: str = ""
    group: str = ""
    sort: str = ""
    details: bool = False

    def shown(self, table: Table) -> list[Column]:
        """The columns on show. A row's own address comes last, since its names say more."""
        columns = [column for column in table.columns if self.details or not column.detail]
        return sorted(columns, key=lambda column: column.name == "at" and not self.group)

    def apply(self, table: Table) -> Table:
        names = "|".join(map(re.escape, table.names))
        terms = rf"((?:{names})\s*(?:[!<>=]?=|[<>])\s*|[\w.]+!?=)({_VALUE}?)|({_VALUE})"
        for key, value, word in re.findall(terms, self.filter):
            checkpoint()
            table = table.where(key + value.strip('"')) if key else self._holding(table, word.strip('"').casefold())
        if self.group:
            table = table.group_by(self.group)
        return table.sort(self.sort) if self.sort.removeprefix("-") in table.names else table

    def _holding(self, table: Table, word: str) -> Table:
        found = np.zeros(len(table), np.bool_)
        for column in self.shown(table):
            checkpoint()
            if column.kind in ("address", "integer"):
                if _NUMBER.fullmatch(word):
                    found |= table[column.name] == int(word, 0)
            elif column.kind == "float":
                if _FRACTION.fullmatch(word):
                    found |= table[column.name] == float(word)
            else:
                codes, values = table.cells(column.name).coded()
                found |= np.array([word in column.text(value).casefold() for value in values], np.bool_)[codes]
        return table.take(np.flatnonzero(found))


def condition(column: Column, value: Any) -> str:
    """The term of a filter that picks the rows with this value."""
    text = "null" if value is None else "".join(c if c.isprintable() and c != '"' else "?" for c in column.text(value))
    return f'{column.name}="{text}"' if " " in text or not text else f"{column.name}={text}"


def completions(table: Table, filter: str) -> list[str]:
    """The filter with its last term finished: as a column's name or, after that, as one of the column's values."""
    last = _LAST_TERM.findall(filter)[0]
    head = filter.removesuffix(last)
    name, equals, start = last.partition("=")
    if not equals:
        return [f"{head}{each}=" for each in table.names if last and each.startswith(last)]
    if name not in table.names or (column := table.column(name)).kind not in ("text", "boolean"):
        return []
    wanted = start.strip('"').casefold()
    values = [value for value in table.cells(name).coded()[1] if wanted in column.text(value).casefold()]
    best = nsmallest(_MOST_OFFERED, values, key=lambda value: (len(text := column.text(value)), text))
    return [head + condition(column, value) for value in best]
