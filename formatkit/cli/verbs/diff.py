"""Show the rows, or with --group-by the groups, that were added, removed or changed. Groups rank by growth."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments, tables
from formatkit.engine.console import Console
from formatkit.model.listing import Listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help=arguments.INPUT_HELP)
    parser.add_argument("new", metavar="NEW", help="likewise; --patch and --watch apply to this one")
    parser.add_argument("format", metavar="FORMAT", help="one of `formatkit formats`")
    arguments.add_format_options(parser)
    tables.add_table_options(parser)
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    untouched = argparse.Namespace(**vars(args) | {"patch": [], "watch": []})
    with (
        arguments.opened(args.old, untouched, console) as old,
        arguments.opened(args.new, args, console, old.registry) as new,
    ):
        changes = old.diff(new, args.format, args.where, args.group_by, dict(args.options))
        tables.write_listing(Listing([changes], sort=args.sort, limit=args.limit), args, console)
    return 0
