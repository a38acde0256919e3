"""Shaping a table as the arguments ask, and writing it for people or programs."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from formatkit.cli import arguments
from formatkit.engine.console import Console, Style
from formatkit.model import export
from formatkit.model.column import Column
from formatkit.model.finding import Finding
from formatkit.model.listing import Listing
from formatkit.model.table import Table, mapped
from formatkit.model.text import plural, printable

_ROWS_SHOWN = 50
_WIDEST_CELL = 72
_LONGEST_WARNING = 320


def _names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]


def add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("rows").add_argument
    names: dict[str, Any] = {"type": _names, "action": "extend", "default": []}
    add(
        "--where",
        metavar="KEY=GLOB",
        action="append",
        default=[],
        help="keep rows, or groups, that match; also != > < >= <=",
    )
    add("--group-by", metavar="KEY", **names, help="a row for each value, with its count and totals")
    add("--sort", metavar="KEY", **names, help="rising; -KEY for falling; several with commas")
    add("--limit", metavar="N", type=arguments.count, help="only the first N rows")
    add("--columns", metavar="KEY,KEY", **names, help="only these columns")
    output = parser.add_argument_group("output").add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="JSON Lines, never cut")
    output.add_argument("--csv", action="store_true", help="CSV, never cut")
    output.add_argument("--all", action="store_true", help="every row and column, uncut")


def write_listing(listing: Listing, args: argparse.Namespace, console: Console, cut_cells: bool = True) -> int:
    """Write rows that are already filtered, grouped, sorted and limited. Returns how many there are."""
    batches = (batch.select(*args.columns) if args.columns else batch for batch in listing)
    if args.json or args.csv:
        total = _write_for_programs(batches, args, console)
    else:
        total = _write_for_people(batches, args, console, cut_cells)
    for note in listing.notes:
        console.note(f"formatkit: note: {note}")
    console.warn_of(map(_briefly, listing.findings), "`formatkit check` gives them all")
    return total


def _write_for_programs(batches: Iterable[Table], args: argparse.Namespace, console: Console) -> int:
    total = 0
    for number, batch in enumerate(batches):
        console.clear_progress()
        if args.json:
            export.write_json_lines(batch, console.out)
        else:
            export.write_csv(batch, console.out, header=number == 0)
        total += len(batch)
    return total


def _write_for_people(batches: Iterable[Table], args: argparse.Namespace, console: Console, cut_cells: bool) -> int:
    """Columns are as wide as their widest cell, so the rows to show are kept until the end. The rest are counted."""
    whole = args.all or args.columns
    is_cut = not args.all and args.limit is None
    kept: list[Table] = []
    total = 0
    for batch in batches:
        if not is_cut or total < _ROWS_SHOWN:
            part = batch[: _ROWS_SHOWN - total] if is_cut else batch
            names = [column.name for column in part.columns if whole or not column.detail]
            kept.append(Table.join([part.select(*names)]))
        total += len(batch)
    shown = Table.join(kept)
    _write_aligned(shown, _WIDEST_CELL if cut_cells and not whole else None, console)
    _write_footer(len(shown), total, console)
    return total


def _briefly(finding: Finding) -> str:
    """A finding that is an aside to a listing. A long one loses its later clauses."""
    text = str(finding).removeprefix(f"{finding.severity}: ")
    headline, more, _ = text.partition("; ")
    return f"{headline}; `formatkit check` tells more" if more and len(text) > _LONGEST_WARNING else text


def _write_aligned(table: Table, widest: int | None, console: Console) -> None:
    def spell(column: Column) -> list[str]:
        def cell(value: Any) -> str:
            text = printable(column.text(value)) or "-"
            return text if widest is None or len(text) <= widest else text[: widest - 1] + "…"

        cells = [column.name, *mapped(table, column.name, cell)]
        width = max(map(len, cells))
        return [cell.rjust(width) if column.kind == "integer" else cell.ljust(width) for cell in cells]

    styles: list[Style] = ["cyan" if column.kind == "address" else "" for column in table.columns]
    header, *rows = zip(*map(spell, table.columns), strict=True)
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


def write_rows(rows: Sequence[tuple[str, ...]], indent: str, console: Console) -> None:
    """Names, each with a few cells of text, in aligned columns."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        name, *rest = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        console.line(indent + "  ".join((console.paint(name, "blue"), *map(console.paint, rest))))
