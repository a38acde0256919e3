"""Say what an input is, how its VM was run and where it crashed, what it lacks, and which formats apply."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from typing import Any

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.model import export
from formatkit.model.description import Info


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("--json", action="store_true", help="one line of JSON")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    with arguments.opened(args.input, args, console, quiet=True) as input:
        info = input.info()
    if args.json:
        console.line(export.encode(_as_json(info)))
        return 0
    facts = info.facts()
    width = max(len(label) for label, _ in facts) + 2
    for label, lines in facts:
        for index, line in enumerate(lines):
            console.line(console.paint(("" if index else label).ljust(width), "blue") + console.paint(line))
    return 0


def _as_json(info: Info) -> dict[str, Any]:
    keys = asdict(info)
    if crash := keys["crash"]:
        crash.update({key: export.hex_or_none(crash[key]) for key in ("pc", "fault_address")})
    details = keys.pop("details")
    return keys | {key: value for key, value in details.items() if key not in keys}
