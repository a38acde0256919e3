"""List every instance of a format, a row each. `formatkit formats FORMAT` names the columns."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments, tables
from formatkit.cli.console import Console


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
            table = table.where(*args.where)
            tables.write_table(table.group_by(*args.group_by) if args.group_by else table, args, console)
    return 0
