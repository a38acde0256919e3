"""List what each installed plugin adds: formats, commands and kinds of export."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from formatkit.cli import arguments
from formatkit.cli.tables import write_rows
from formatkit.engine.console import Console
from formatkit.model import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="JSON Lines")


def run(args: argparse.Namespace, console: Console) -> int:
    registry = arguments.load_registry(console)
    kinds: dict[str, Mapping[str, Any]] = {
        "format": registry.formats,
        "command": registry.verbs,
        "export": registry.exporters,
    }
    rows = sorted(
        (registry.plugin_of(part), kind, name, part.summary)
        for kind, parts in kinds.items()
        for name, part in parts.items()
    )
    if args.json:
        for row in rows:
            console.line(export.encode(dict(zip(("plugin", "kind", "name", "summary"), row, strict=True))))
    else:
        write_rows(rows, "", console)
    return 0
