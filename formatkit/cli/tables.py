"""Shaping a table as the arguments ask, and writing it for people or programs."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from formatkit.cli import arguments
from formatkit.cli.console import Console, Style
from formatkit.model import export
from formatkit.model.column import Column
from formatkit.model.finding import Finding
from formatkit.model.text import plural, printable

if TYPE_CHECKING:
    from formatkit.model.table import Table

_ROWS_SHOWN = 50
_WIDEST_CELL = 72
_LONGEST_WARNING = 320


def _names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]


def add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rows").add_argument
    names: dict[str, Any] = {"type": _names, "action": "extend", "default": []}
    add("--where", metavar="KEY=GLOB", action="append", default=[], help="keep rows that match; also != > < >= <=")
    add("--group-by", metavar="KEY", **names, help="a row for each value, with its count and totals")
    add("--sort", metavar="KEY", **names, help="rising; -KEY for falling; several with commas")
    add("--limit", metavar="N", type=arguments.count, help="only the first N rows")
    add("--columns", metavar="KEY,KEY", **names, help="only these columns")
    output = parser.add_argument_group("output").add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="JSON Lines, never cut")
    output.add_argument("--csv", action="store_true", help="CSV, never cut")
    output.add_argument("--all", action="store_true", help="every row and column, uncut")


def write_table(table: Table, args: argparse.Namespace, console: Console) -> None:
    """Sort, limit and write a table that is already filtered and grouped."""
    table = table.sort(*args.sort)
    if args.limit is not None:
        table = table[: args.limit]
    if args.columns:
        table = table.select(*args.columns)
    console.clear_progress()
    if args.json:
        export.write_json_lines(table, console.out)
    elif args.csv:
        export.write_csv(table, console.out)
    else:
        whole = args.all or args.columns
        shown = table if args.all or args.limit is not None else table[:_ROWS_SHOWN]
        columns = [column for column in table.columns if whole or not column.detail]
        _write_aligned(shown, columns, None if whole else _WIDEST_CELL, console)
        _write_footer(len(shown), len(table), console)
    for note in table.notes:
        console.note(f"formatkit: note: {note}")
    console.warn_of(map(_briefly, table.findings), "`formatkit check` gives them all")


def _briefly(finding: Finding) -> str:
    """A finding that is an aside to a listing. A long one loses its later clauses."""
    text = str(finding).removeprefix(f"{finding.severity}: ")
    headline, more, _ = text.partition("; ")
    return f"{headline}; `formatkit check` tells more" if more and len(text) > _LONGEST_WARNING else text


def _write_aligned(table: Table, columns: list[Column], widest: int | None, console: Console) -> None:
    def spell(column: Column) -> list[str]:
        def cell(value: Any) -> str:
            text = printable(column.text(value)) or "-"
            return text if widest is None or len(text) <= widest else text[: widest - 1] + "…"

        cells = [column.name, *table.cells(column.name).mapped(cell)]
        width = max(map(len, cells))
        return [cell.rjust(width) if column.kind == "integer" else cell.ljust(width) for cell in cells]

    styles: list[Style] = ["cyan" if column.kind == "address" else "" for column in columns]
    header, *rows = zip(*map(spell, columns), strict=True)
    console.line(console.paint("  ".join(header).rstrip(), "bold"))
    for row in rows:
        console.line("  ".join(map(console.paint, row, styles)))


def _write_footer(shown: int, total: int, console: Console) -> None:
    if shown < total:
        cut = f"… {plural(total - shown, 'more row')} of {total:,} not shown; use --all, --limit N or --json"
        console.line(console.paint(cut, "dim"))
        if console.err.isatty() and not console.out.isatty():
            console.note(cut)  # A grep would swallow the note above.
    elif not total:
        console.line(console.paint("no rows", "dim"))
