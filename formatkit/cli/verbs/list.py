"""List every instance of a format, a row each. `formatkit formats FORMAT` names the columns."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments, tables
from formatkit.engine.console import Console
from formatkit.engine.input import Format, Input
from formatkit.model.option import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("format", metavar="FORMAT", help="one of `formatkit formats`")
    arguments.add_format_options(parser)
    tables.add_table_options(parser)
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    with arguments.opened(args.input, args, console) as input:
        format, options = arguments.chosen_format(args, input)
        listing = input.listing(format, args.where, args.group_by, args.sort, args.limit, options)
        with input.registry.blaming(format):
            if not tables.write_listing(listing, args, console) and args.limit != 0:
                _suggest_slashes(input, format, options, args.where, console)
    return 0


def _suggest_slashes(input: Input, format: Format, options: Options, conditions: list[str], console: Console) -> None:
    """People write java.lang.String, where a JVM has java/lang/String."""

    def finds_any(condition: str) -> bool:
        return any(input.listing(format, [condition], limit=1, options=options))

    for condition in conditions:
        slashed = condition.replace(".", "/")
        if slashed != condition and finds_any(slashed) and not finds_any(condition):
            console.note(f"formatkit: note: no row has {condition}; did you mean {slashed}?")
