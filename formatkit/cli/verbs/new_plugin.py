"""Write a small installable package that adds a format: a spec, its parser, an entry point and tests."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path

from formatkit.cli import arguments
from formatkit.engine import entry_points
from formatkit.engine.console import Console
from formatkit.errors import UsageError
from formatkit.kaitai.scaffold import write_plugin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the new format's name, such as wav or my-log")
    parser.add_argument("--into", metavar="DIR", type=Path, help="the folder to write (./NAME)")


def run(args: argparse.Namespace, console: Console) -> int:
    if args.name in {*arguments.load_registry(console).formats, *dict(entry_points.installed())}:
        raise UsageError(f"an installed format or plugin is called {args.name}; choose another name")
    folder = args.into or Path(args.name)
    for path in write_plugin(args.name, folder):
        console.line(console.paint(f"wrote {path}"))
    # With no "./", pip would take the folder for the name of a package on PyPI.
    place = os.path.join(os.curdir, folder)
    python = "python" if Path(shutil.which("python") or "").parent == Path(sys.executable).parent else sys.executable
    console.line("\nInstall it beside formatkit, and try it:")
    for command in (
        [python, "-m", "pip", "install", "--editable", place],
        ["formatkit", "decode", os.path.join(place, "tests", "sample.bin")],
    ):
        console.line("  " + console.paint(shlex.join(command), "bold"))
    return 0
