"""Write a small ELF core with only the bytes that the formats need: no Java heap, thread stacks or environment."""

from __future__ import annotations

import argparse
import os

from formatkit.cli import arguments
from formatkit.cli.console import Console
from formatkit.errors import UsageError
from formatkit.model import export
from formatkit.model.text import byte_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a core, or pid:N")
    parser.add_argument("output", metavar="OUTPUT", help="compressed if it ends in .zst, .xz, .gz, .lz4 or .bz2")
    parser.add_argument("--json", action="store_true", help="one line of JSON")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    if args.output == "-":
        raise UsageError("a snapshot is read back to check it, so it can't go to standard output; name a file")
    with arguments.opened(args.input, args, console) as input:
        input.snapshot(args.output)
        formats = [format.name for format in input.formats()]
    size = os.path.getsize(args.output)
    if args.json:
        console.line(export.encode({"path": args.output, "size": size, "formats": formats}))
    else:
        console.line(console.paint(f"wrote {args.output} ({byte_count(size)}) with {', '.join(formats)}"))
    return 0
