"""Show one structure as a tree tied to its bytes. With no FORMAT the input is probed; a core gives an overview."""

from __future__ import annotations

import argparse
import io
import os
import sys
from contextlib import suppress

from formatkit.cli import arguments
from formatkit.cli.trees import ITEMS_SHOWN, TreeWriter
from formatkit.engine.console import Console
from formatkit.engine.input import is_spec
from formatkit.model import export
from formatkit.model.finding import Finding
from formatkit.model.node import Node
from formatkit.model.text import plural

_ROWS_IN_OVERVIEW = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("format", metavar="FORMAT", nargs="?", help="a format's name, or the path of a .ksy")
    parser.add_argument("--at", metavar="ADDR", type=arguments.address, help="the address of the instance")
    arguments.add_format_options(parser)
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="one JSON document with every range, never cut")
    group.add_argument("--values", action="store_true", help="plain nested JSON values")
    group.add_argument("--all", action="store_true", help="every element of long arrays")
    group.add_argument("--depth", metavar="N", type=arguments.count, help="only so many levels")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    registry = arguments.load_registry(console)
    if args.format and (is_spec(args.format) or args.format in registry.formats):
        args.format = registry.format(args.format, args.import_dirs)
        args.raw = args.raw or _is_of_format(args)
    with arguments.opened(args.input, args, console, registry) as input:
        chosen, options = arguments.chosen_format(args, input) if args.format else (None, dict(args.options))
        if chosen is None and args.at is None:
            chosen = input.probe()
        root = input.decode(chosen, args.at, options)
        with input.registry.blaming(chosen or root):
            findings = root.all_findings()
            _write(root, findings, ITEMS_SHOWN if chosen or args.at else _ROWS_IN_OVERVIEW, args, console)
    errors = [finding for finding in findings if finding.severity == "error"]
    if errors:
        more = f" (and {plural(len(errors) - 1, 'more error')})" if errors[1:] else ""
        console.error(": ".join(filter(None, (errors[0].path, errors[0].message))) + more)
    return 1 if errors else 0


def _is_of_format(args: argparse.Namespace) -> bool:
    """Whether the file starts as the named spec does. Then it is what the user means, and is not unpacked."""
    magic = getattr(args.format, "magic", b"")
    if not (magic and isinstance(magic, bytes)) or args.at is not None or args.member:
        return False
    pipe = getattr(sys.stdin, "buffer", None)
    if args.input == "-" and isinstance(pipe, io.BufferedReader) and not pipe.isatty():
        return pipe.peek(len(magic)).startswith(magic)
    if os.path.isfile(args.input):
        with suppress(OSError), open(args.input, "rb") as file:
            return file.read(len(magic)) == magic
    return False


def _write(root: Node, findings: list[Finding], items: int, args: argparse.Namespace, console: Console) -> None:
    console.clear_progress()
    if args.values:
        export.write_tree_values(root, console.out)
    elif args.json:
        export.write_tree_json(root, console.out)
    else:
        TreeWriter(console, None if args.all else items, args.depth).write(root, [found.path for found in findings])
        return
    console.line()
