"""List every instance of a format, a row each. `formatkit formats FORMAT` names the columns."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from formatkit.cli import arguments, tables
from formatkit.cli.console import Console

if TYPE_CHECKING:
    from formatkit.model.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("format", metavar="FORMAT", help="one of `formatkit formats`")
    arguments.add_format_options(parser)
    tables.add_table_options(parser)
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    with arguments.opened(args.input, args, console) as input:
        format, options = arguments.chosen_format(args, input)
        table = input.list(format, options)
        with input.registry.blaming(format):
            kept = table.where(*args.where)
            tables.write_table(kept.group_by(*args.group_by) if args.group_by else kept, args, console)
            if not len(kept):
                _suggest_slashes(table, args.where, console)
    return 0


def _suggest_slashes(table: Table, conditions: list[str], console: Console) -> None:
    """People write java.lang.String, where a JVM has java/lang/String."""
    for condition in conditions:
        slashed = condition.replace(".", "/")
        if slashed != condition and not len(table.where(condition)) and len(table.where(slashed)):
            console.note(f"formatkit: note: no row has {condition}; did you mean {slashed}?")
