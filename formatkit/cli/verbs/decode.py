"""Show one structure as a tree tied to its bytes. With no FORMAT the input is probed; a core gives an overview."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from formatkit import lazy
from formatkit.cli import arguments, unknown_files, whole_files
from formatkit.cli.trees import ITEMS_SHOWN, TreeWriter
from formatkit.engine.console import Console
from formatkit.engine.input import Input
from formatkit.model import tree_export
from formatkit.model.finding import Finding
from formatkit.model.node import Node, findings_so_far, is_read, path_below, path_of, space_of
from formatkit.model.text import plural

if TYPE_CHECKING:
    from formatkit.engine.glancing import Glance
    from formatkit.model import paths
else:
    paths = lazy.module("formatkit.model.paths")

_ROWS_IN_OVERVIEW = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help=arguments.INPUT_HELP)
    parser.add_argument("format", metavar="FORMAT", nargs="?", help="a format's name, or the path of a .ksy")
    parser.add_argument("--at", metavar="ADDR", type=arguments.address, help="the address of the instance")
    parser.add_argument("--path", metavar="a.b[3].c", help="only this part of the tree")
    arguments.add_format_options(parser)
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="one JSON document with every range, never cut")
    group.add_argument("--values", action="store_true", help="plain nested JSON values")
    group.add_argument("--hex", action="store_true", help="the bytes beside each field")
    group.add_argument("--all", action="store_true", help="every element of long arrays")
    group.add_argument("--depth", metavar="N", type=arguments.count, help="only so many levels")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    registry = arguments.load_registry(console)
    whole_files.prefer_own_bytes(args, registry, args.input)
    with arguments.opened(args.input, args, console, registry) as input:
        chosen, options = whole_files.chosen_or_recognised(args, input, console)
        is_open_question = not (chosen or options or args.path or input.source.identified) and args.at is None
        if is_open_question and (glance := input.glance()):
            return _write_unknown(input, glance, args, console)
        root = input.decode(chosen, args.at, options)
        with input.registry.blaming(chosen or root):
            trail, problem = _trail(root, args.path)
            items = ITEMS_SHOWN if chosen or args.at or args.path else _ROWS_IN_OVERVIEW
            findings = _write(input, trail, items, args, console)
            if not is_read(trail[-1]):
                step = "`formatkit check --deep` or --json reads them all"
                console.note(f"formatkit: note: big arrays are read only as far as they are shown; {step}")
    if args.path:
        findings += paths.findings_above(trail)
    errors = [finding for finding in findings if finding.severity == "error"]
    if problem:
        console.error(problem)
    elif errors:
        more = f" (and {plural(len(errors) - 1, 'more error')})" if errors[1:] else ""
        console.error(": ".join(filter(None, (errors[0].path, errors[0].message))) + more)
    return 1 if errors else 0


def _write_unknown(input: Input, glance: Glance, args: argparse.Namespace, console: Console) -> int:
    _write(input, [glance.tree()], ITEMS_SHOWN, argparse.Namespace(**vars(args) | {"hex": True}), console)
    console.note(f"formatkit: note: no format recognises {input.name}; to go on:")
    for step in unknown_files.next_steps(input, glance, args):
        console.note(f"  {step}")
    return 0


def _trail(root: Node, path: str | None) -> tuple[list[Node], str | None]:
    """The way to the part to show. If damage hides the one that was asked for, what there is, and why."""
    if path is None:
        return [root], None
    try:
        return paths.trail_to(root, path), None
    except paths.DamagedPathError as error:
        return error.trail, str(error)


def _write(input: Input, trail: list[Node], items: int, args: argparse.Namespace, console: Console) -> list[Finding]:
    """Returns the findings that are known once it is written, with their paths from the root."""
    node, path = trail[-1], path_of(trail)
    node.space = space_of(trail)
    console.clear_progress()
    if args.values or args.json:
        (tree_export.write_tree_values if args.values else tree_export.write_tree_json)(node, console.out)
        console.line()
    else:
        writer = TreeWriter(console, None if args.all else items, args.depth, input.memory if args.hex else None)
        writer.write(node, [finding.path for finding in findings_so_far(node)], path)
    findings = node.all_findings() if args.values or args.json or args.all else findings_so_far(node)
    return [replace(finding, path=path_below(path, finding.path)) for finding in findings]
