"""Show what was added, removed or changed: the fields of two files, or a format's rows or groups in two dumps."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments, field_changes, tables, whole_files
from formatkit.engine.console import Console
from formatkit.engine.input import Input, is_spec
from formatkit.errors import UsageError
from formatkit.memory.space import Memory
from formatkit.model import diff, paths
from formatkit.model.listing import Listing
from formatkit.model.node import Node, findings_so_far, path_of, space_of
from formatkit.model.tree_diff import diff_trees, first_difference


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help=arguments.INPUT_HELP)
    parser.add_argument("new", metavar="NEW", help="likewise; --patch and --watch apply to this one")
    parser.add_argument("format", metavar="FORMAT", nargs="?", help="one of `formatkit formats`, or the path of a .ksy")
    parser.add_argument("--tree", action="store_true", help="compare by field, though the format has rows")
    parser.add_argument("--path", metavar="a.b[3].c", help="compare only this part of the trees")
    parser.add_argument("--at", metavar="ADDR", type=arguments.address, help="compare the trees at this address")
    arguments.add_format_options(parser)
    tables.add_table_options(parser)
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    registry = arguments.load_registry(console)
    named = registry.formats.get(args.format)
    has_no_rows = not args.format or is_spec(args.format) or (named and not named.columns)
    by_field = has_no_rows or args.tree or args.path is not None or args.at is not None
    if by_field:
        whole_files.prefer_own_bytes(args, registry, args.old, args.new)
    untouched = argparse.Namespace(**vars(args) | {"patch": [], "watch": []})
    with (
        arguments.opened(args.old, untouched, console, registry) as old,
        arguments.opened(args.new, args, console, registry) as new,
    ):
        (_compare_fields if by_field else _compare_rows)(old, new, args, console)
    return 0


def _compare_fields(old: Input, new: Input, args: argparse.Namespace, console: Console) -> None:
    format, options = whole_files.chosen_or_recognised(args, old, console)
    if format is None and args.at is None:
        applying = ", ".join(each.name for each in old.formats())
        raise UsageError(f"name the format whose rows to compare: {applying}") if applying else old.nothing_applies()
    if format and not args.format and format not in new.candidates():
        raise UsageError(f"{old.name} is {format.name}, but {new.name} is not; name a format to read both as")
    roots = [input.decode(format, args.at, options) for input in (old, new)]
    with old.registry.blaming(format or roots[0]):
        before, after = (paths.trail_to(root, args.path or "") for root in roots)
        memories = space_of(before) or old.memory, space_of(after) or new.memory
        changes = diff_trees(before[-1], after[-1], console.progress, memories)
        rows = field_changes.batches(changes, path_of(after), args.json)
        listing = Listing(rows, args.where, args.group_by, args.sort, args.limit)
        count = tables.write_listing(listing, args, console, cut_cells=console.out.isatty())
        for input, root in zip((old, new), roots, strict=True):
            _warn_of_damage(input, root, console)
    is_whole = not (args.where or args.path or args.at is not None or args.limit == 0)
    if not count and is_whole and (address := _first_difference(old.memory, new.memory, old.start)) is not None:
        console.note(f"formatkit: note: no field differs, but other bytes do, first at {address:#x}")


def _warn_of_damage(input: Input, root: Node, console: Console) -> None:
    errors = (finding for finding in findings_so_far(root) if finding.severity == "error")
    messages = (": ".join(filter(None, (input.name, error.path, error.message))) for error in errors)
    console.warn_of(messages, "`formatkit check` gives them all")


def _first_difference(old: Memory, new: Memory, start: int) -> int | None:
    sizes = old.present(start), new.present(start)
    if (offset := first_difference(old, start, new, start, min(sizes))) is not None:
        return start + offset
    return None if sizes[0] == sizes[1] else start + min(sizes)


def _compare_rows(old: Input, new: Input, args: argparse.Namespace, console: Console) -> None:
    changes = old.diff(new, args.format, args.where, args.group_by, dict(args.options))
    wide = diff.spread(changes).sort(*args.sort)
    # JSON has the old and the new row as objects. A table needs a column for each of their values.
    sides = [f"{side}_{field.name}" for field in changes.column("new").fields for side in ("old", "new")]
    flat = [name for name in sides if name in wide.names and (args.csv or args.all)]
    shown = wide if args.columns else wide.select(*changes.names, *flat)
    tables.write_listing(Listing([shown], limit=args.limit), args, console, cut_cells=console.out.isatty())
