"""Tables as JSON and CSV, and the JSON of single values and findings."""

from __future__ import annotations

import csv
import json
from functools import cache, partial
from json.encoder import encode_basestring_ascii
from typing import TYPE_CHECKING, Any, TextIO

from formatkit import lazy
from formatkit.model.column import Column, float_json
from formatkit.model.finding import Finding
from formatkit.model.text import printable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.model import cells
    from formatkit.model import table as tables
    from formatkit.model.table import Table
else:
    cells = lazy.module("formatkit.model.cells")
    tables = lazy.module("formatkit.model.table")

_FORMULA_STARTS = ("=", "+", "-", "@")
_PAGE = 0x1000
_FEWEST_SPLIT = 2000

# ASCII only: names may hold lone surrogates and terminal escapes, and both are safe as \u sequences.
encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def hex_or_none(address: int | None) -> str | None:
    return None if address is None else f"{address:#x}"


def write_json_lines(table: Table, stream: TextIO) -> None:
    """Write a JSON object for each row, a line each."""
    # Encoding by the column spells each distinct value once, several times faster than by the row.
    for batch in table.batches():
        pieces = []
        for position, column in enumerate(table.columns):
            key = ("," if position else "{") + encode(column.name) + ":"
            pieces += _members(key, column, batch)
        width = len(pieces) + 1
        parts = ["}\n"] * (width * len(batch))
        for position, piece in enumerate(pieces):
            parts[position::width] = piece
        stream.write("".join(parts))


def _members(key: str, column: Column, batch: Table) -> list[list[str]]:
    """The key with each cell's value, in one piece or two."""
    if (stored := tables.integers(batch, column.name)) is not None:
        template, null = key.replace("%", "%%"), f"{key}null"
        if column.kind == "address":
            return _addresses(template, null, stored)
        return [stored.formatted(f"{template}%d", null)]
    if column.kind in ("address", "record"):
        return [tables.mapped(batch, column.name, lambda value: key + quick_encode(column.json(value)))]
    return [tables.mapped(batch, column.name, lambda value: key + quick_encode(value))]


def _addresses(template: str, null: str, stored: cells.Numbers) -> list[list[str]]:
    """Many addresses may all differ, but their pages repeat, and so do their last three digits."""
    present = stored.numbers if stored.present is None else stored.numbers[stored.present]
    if len(present) < _FEWEST_SPLIT or present.min() < _PAGE:
        return [stored.formatted(f'{template}"%#x"', null)]
    pages, offsets = divmod(stored.numbers, _PAGE)
    if stored.present is not None:
        offsets[~stored.present] = _PAGE
    return [cells.Numbers(pages, stored.present).formatted(f'{template}"%#x', null), _endings()[offsets].tolist()]


@cache
def _endings() -> NDArray[Any]:
    """By an address's offset in its page; the last is that of null."""
    return cells.object_array([*(f'{offset:03x}"' for offset in range(_PAGE)), ""])


def quick_encode(value: Any) -> str:
    """`encode`, but for the set-up that it repeats on each call."""
    if type(value) is str:
        return encode_basestring_ascii(value)
    if type(value) is int:
        return str(value)
    if type(value) is list:
        return f"[{','.join(map(quick_encode, value))}]"
    if value is None:
        return "null"
    if type(value) is float:
        return repr(number) if isinstance(number := float_json(value), float) else encode(number)
    return encode(value)


def write_csv(table: Table, stream: TextIO, header: bool = True) -> None:
    """Write a header and the rows. Text that a spreadsheet would run as a formula gets a leading quote."""
    writer = csv.writer(stream, lineterminator="\n")
    if header:
        writer.writerow(table.names)
    for batch in table.batches():
        texts = [tables.mapped(batch, column.name, partial(_csv_cell, column)) for column in table.columns]
        writer.writerows(zip(*texts, strict=True))


def _csv_cell(column: Column, value: Any) -> str:
    text = printable(column.text(value))
    return f"'{text}" if not isinstance(value, int | float) and text.lstrip().startswith(_FORMULA_STARTS) else text


def finding_json(finding: Finding) -> dict[str, Any]:
    always = {
        "severity": finding.severity,
        "format": finding.format or None,
        "at": hex_or_none(finding.at),
        "damage_at": hex_or_none(finding.damage_at),
        "damage_size": finding.damage_size,
        "message": finding.message,
    }
    further = {"path": finding.path, "expected": finding.expected, "found": finding.found, "member": finding.member}
    return always | {key: value for key, value in further.items() if value}
