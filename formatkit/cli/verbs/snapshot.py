"""Write a small ELF core with only the bytes that the formats need: no Java heap, thread stacks or environment."""

from __future__ import annotations

import argparse
import os

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.errors import UsageError
from formatkit.model import export
from formatkit.model.text import byte_count

_BLANKED = "the program's arguments, and the values of -D properties and agent options; --keep-arguments keeps them"
_MAY_REMAIN = "names of classes, methods and files, other options, and constants in compiled code and ROM classes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a core, or pid:N")
    parser.add_argument("output", metavar="OUTPUT", help="compressed if it ends in .zst, .xz, .gz, .lz4 or .bz2")
    parser.add_argument(
        "--include",
        metavar="NAME",
        action="append",
        default=[],
        help="take in this format, or all of this plugin, though it may read user data",
    )
    parser.add_argument(
        "--keep-arguments", action="store_true", help="keep the program's arguments, -D values and agent options"
    )
    parser.add_argument("--json", action="store_true", help="one line of JSON")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    if args.output == "-":
        raise UsageError("a snapshot is read back to check it, so it can't go to standard output; name a file")
    with arguments.opened(args.input, args, console) as input:
        taken = input.snapshot(args.output, args.include, args.keep_arguments)
    size = os.path.getsize(args.output)
    if args.json:
        facts = {"path": args.output, "size": size, "formats": taken.formats, "left_out": taken.left_out}
        console.line(export.encode(facts | {"arguments_kept": args.keep_arguments}))
        return 0
    lines = [f"wrote {args.output} ({byte_count(size)}) with {', '.join(taken.formats)}"]
    lines += [f"left out {name}: {why}; --include takes it in" for name, why in taken.left_out.items()]
    if not args.keep_arguments:
        lines.append(f"blanked: {_BLANKED}")
    lines.append(f"may remain: {_MAY_REMAIN}" + "".join(f"; whatever {name} reads" for name in args.include))
    for line in lines:
        console.line(console.paint(line))
    return 0
