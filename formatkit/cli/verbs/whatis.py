"""Name everything that contains an address, outermost first, down to the field."""

from __future__ import annotations

import argparse

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.errors import InputError
from formatkit.model import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument(
        "address", metavar="ADDR", type=arguments.address, help="an address, or a sum such as 0x7f00+16"
    )
    parser.add_argument("--json", action="store_true", help="JSON Lines")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    with arguments.opened(args.input, args, console) as input:
        if not (places := input.whatis(args.address)):
            raise InputError(f"{input.memory.fault(args.address)}, so nothing in {input.name} contains it")
    if args.json:
        for place in places:
            row = {"format": place.format, "at": f"{place.at:#x}", "size": place.size, "text": place.text}
            console.line(export.encode(row | ({"options": dict(place.options)} if place.options else {})))
        return 0
    ranges = [f"{place.at:#x}:{place.size}" for place in places]
    range_width, format_width = max(map(len, ranges)), max(len(place.format) for place in places)
    for place, extent in zip(places, ranges, strict=True):
        left = console.paint(extent.ljust(range_width), "dim"), console.paint(place.format.ljust(format_width), "blue")
        console.line("  ".join((*left, console.paint(place.text))))
    return 0
