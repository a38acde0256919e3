"""Write what an input holds as a file for another tool. Plugins add the kinds, which `formatkit plugins` lists."""

from __future__ import annotations

import argparse
import os

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.errors import UsageError
from formatkit.model import export
from formatkit.model.text import byte_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("kind", metavar="KIND", help="the kind of file")
    parser.add_argument("output", metavar="OUTPUT", help="compressed if it ends in .gz, .zst, .xz, .lz4 or .bz2")
    parser.add_argument("--json", action="store_true", help="one line of JSON")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    if args.output == "-":
        raise UsageError("an export appears whole or not at all, so it can't go to standard output; name a file")
    registry = arguments.load_registry(console)
    exporter = registry.exporter(args.kind)
    with arguments.opened(args.input, args, console, registry) as input:
        findings = exporter.save(input, args.output)
    size = os.path.getsize(args.output)
    if args.json:
        facts = {"path": args.output, "size": size, "kind": args.kind}
        console.line(export.encode(facts | {"findings": [export.finding_json(finding) for finding in findings]}))
    else:
        console.line(console.paint(f"wrote {args.output} ({byte_count(size)})"))
        console.warn_of((finding.message for finding in findings), "--json gives them all")
    return 0
