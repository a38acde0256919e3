"""List the installed formats or, given one, its options and columns."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from typing import Any

from formatkit.cli import arguments
from formatkit.cli.tables import write_rows
from formatkit.engine.console import Console
from formatkit.engine.format import Format
from formatkit.model import export
from formatkit.model.option import Option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("format", metavar="FORMAT", nargs="?", help="show this format, or .ksy, in full")
    arguments.add_import_dirs(parser)
    parser.add_argument("--json", action="store_true", help="JSON Lines")


def run(args: argparse.Namespace, console: Console) -> int:
    registry = arguments.load_registry(console)
    formats = [format for _, format in sorted(registry.formats.items())]
    if args.format:
        formats = [registry.format(args.format, args.import_dirs)]
    if args.json:
        for format in formats:
            console.line(export.encode(_as_json(format) | {"plugin": registry.plugin_of(format)}))
    elif args.format:
        _write_in_full(formats[0], console)
    else:
        write_rows([(format.name, format.summary) for format in formats], "", console)
    return 0


def _as_json(format: Format) -> dict[str, Any]:
    return {
        "name": format.name,
        "summary": format.summary,
        "options": [asdict(option) for option in format.options],
        "columns": [asdict(column) for column in format.columns],
        "identity": format.identity,
        "cost": format.cost,
        "reads_user_data": format.reads_user_data,
    }


def _write_in_full(format: Format, console: Console) -> None:
    console.line(f"{console.paint(format.name, 'bold')}: {console.paint(format.summary)}")
    sections: dict[str, list[tuple[str, ...]]] = {
        "options (-o NAME=VALUE)": [(option.name, option.kind, _option_help(option)) for option in format.options],
        "columns": [(column.name, column.kind, column.help) for column in format.columns],
    }
    for title, rows in sections.items():
        if rows:
            console.line(f"\n{title}")
            write_rows(rows, "  ", console)


def _option_help(option: Option) -> str:
    remarks = [
        option.help,
        f"one of {', '.join(option.choices)}" if option.choices else "",
        "required" if option.required else "" if option.default is None else f"default {option.default}",
    ]
    return "; ".join(filter(None, remarks))
