"""List every instance of a format or, with --path, every element of an array in its tree: a row each."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial

from formatkit.cli import arguments, tables, whole_files
from formatkit.engine.console import Console
from formatkit.errors import UsageError
from formatkit.model.listing import Listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("format", metavar="FORMAT", nargs="?", help="one of `formatkit formats`, or the path of a .ksy")
    parser.add_argument("--path", metavar="a.b", help="list this array of the tree that `decode` shows")
    parser.add_argument("--at", metavar="ADDR", type=arguments.address, help="with --path, the address of the instance")
    arguments.add_format_options(parser)
    tables.add_table_options(parser)
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    registry = arguments.load_registry(console)
    if args.path is not None:
        whole_files.prefer_own_bytes(args, registry, args.input)
    with arguments.opened(args.input, args, console, registry) as input:
        format, options = whole_files.chosen_or_recognised(args, input, console)
        if format is None:
            applying = ", ".join(each.name for each in input.formats())
            raise UsageError(f"name the format to list: {applying}") if applying else input.nothing_applies()
        listing_of = partial(input.listing, format, options=options, path=args.path, at=args.at)
        listing = listing_of(args.where, args.group_by, args.sort, args.limit)
        with input.registry.blaming(format):
            if not tables.write_listing(listing, args, console) and args.limit != 0:
                _suggest_slashes(listing_of, args.where, console)
    return 0


def _suggest_slashes(listing_of: Callable[..., Listing], conditions: list[str], console: Console) -> None:
    """People write java.lang.String, where a JVM has java/lang/String."""

    def finds_any(condition: str) -> bool:
        try:
            return any(listing_of([condition], limit=1))
        except UsageError:
            return False  # The dot was a number's.

    for condition in conditions:
        key, equals, wanted = condition.partition("=")
        slashed = key + equals + wanted.replace(".", "/")
        if slashed != condition and finds_any(slashed) and not finds_any(condition):
            console.note(f"formatkit: note: no row has {condition}; did you mean {slashed}?")
