"""Show the rows, or with --group-by the groups, that were added, removed or changed. Groups rank by growth."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments, tables
from formatkit.engine.console import Console
from formatkit.model import diff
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
        wide = diff.spread(changes).sort(*args.sort)
        # JSON has the old and the new row as objects. A table needs a column for each of their values.
        sides = [f"{side}_{field.name}" for field in changes.column("new").fields for side in ("old", "new")]
        flat = [name for name in sides if name in wide.names and (args.csv or args.all)]
        shown = wide if args.columns else wide.select(*changes.names, *flat)
        tables.write_listing(Listing([shown], limit=args.limit), args, console, cut_cells=console.out.isatty())
    return 0
