"""Say what an input is, why its program died, what it lacks, and what to run next."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from formatkit.cli import arguments, unknown_files
from formatkit.engine.console import Console
from formatkit.model import export
from formatkit.model.description import Info

_LONGEST_COMMAND = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("--json", action="store_true", help="one line of JSON, with everything")
    parser.add_argument("--all", action="store_true", help="how the VM was set up too: its collector, flags and host")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    with arguments.opened(args.input, args, console, quiet=True) as input:
        info, glance = input.info(), input.glance()
        others = ", ".join(format.name for format in input.candidates()[1:])
    if args.json:
        console.line(export.encode(_as_json(info) | (unknown_files.as_json(glance) if glance else {})))
        return 0
    facts = info.facts() if args.all else _brief_facts(info)
    is_cut = not args.all and facts != info.facts()
    facts += [("also fit", [others])] if others else []
    facts += unknown_files.facts(glance, args.all) if glance else []
    steps = unknown_files.next_steps(input, glance, args) if glance else _next_steps(info, args, is_cut=is_cut)
    _write([*facts, ("next", list(steps))], console)
    return 0


def _write(facts: list[tuple[str, list[str]]], console: Console) -> None:
    width = max(len(label) for label, _ in facts) + 2
    for label, lines in facts:
        for index, line in enumerate(lines):
            console.line(console.paint(("" if index else label).ljust(width), "blue") + console.paint(line))


def _brief_facts(info: Info) -> list[tuple[str, list[str]]]:
    facts = dict(info.facts(brief=True))
    if len(command := "".join(facts.get("command line", ()))) > _LONGEST_COMMAND:
        facts["command line"] = [f"{command[:_LONGEST_COMMAND]}…"]
    return list(facts.items())


def _next_steps(info: Info, args: argparse.Namespace, is_cut: bool) -> Iterator[str]:
    command = partial(arguments.command_line, args)
    if info.crash and info.crash.pc and info.crash.where:
        yield command("whatis", hex(info.crash.pc))
    yield from (command(*words) for words in info.commands)
    if info.formats:
        yield command("check")
        yield command("decode")
    yield command("view")
    if is_cut:
        yield command("info", "--all")


def _as_json(info: Info) -> dict[str, Any]:
    keys = asdict(info)
    if crash := keys["crash"]:
        crash.update({key: export.hex_or_none(crash[key]) for key in ("pc", "fault_address")})
    details = keys.pop("details")
    return keys | {key: value for key, value in details.items() if key not in keys}
