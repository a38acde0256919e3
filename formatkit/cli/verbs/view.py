"""Open the viewer: tables of instances, the decoded tree and its bytes. With no INPUT it offers a sample."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.errors import UsageError

_INSTALL_QT = "`pip install 'PySide6-Essentials!=6.12.0'`"
_INSTALL_LIBRARIES = (
    "on Debian or Ubuntu, Qt's libraries come with `sudo apt-get install libegl1 libgl1 libglib2.0-0 libdbus-1-3"
    " libfontconfig1 fonts-dejavu-core libxkbcommon-x11-0 libx11-xcb1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1"
    " libxcb-randr0 libxcb-shape0 libxcb-sync1 libxcb-xfixes0`"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", nargs="?", help=arguments.INPUT_HELP)
    parser.add_argument("format", metavar="FORMAT", nargs="?", help="a format's name, or the path of a .ksy")
    parser.add_argument("--at", metavar="ADDR", type=arguments.address, help="the address to show first")
    arguments.add_format_options(parser)
    parser.add_argument(
        "--screenshot", metavar="FILE.png", type=Path, help="save the loaded window and exit; needs no display"
    )
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    if args.input is None and (args.at is not None or args.options or args.watch or args.patch):
        raise UsageError("--at, -o, --watch and --patch need an INPUT")
    if args.screenshot and args.input and _same_file(args.screenshot, args.input):
        raise UsageError(f"{args.screenshot} is the input, which is never written; choose another name")
    app = _viewer()
    if not args.screenshot:
        _require_display()
    request = args.input and app.Request(
        args.input,
        args.format,
        args.at,
        dict(args.options),
        arguments.open_keywords(args),
        args.import_dirs,
        args.watch,
        args.patch,
    )
    registry = arguments.load_registry(console)
    if args.screenshot:
        app.screenshot(request, registry, args.screenshot)
        return 0
    app.connect_to_display(partial(_give_up, console))
    status: int = app.run(request, registry)
    return status


def _viewer() -> ModuleType:
    try:
        return importlib.import_module("formatkit_gui.app")
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and (error.name or "").startswith("PySide6"):
            raise UsageError(f"the viewer needs PySide6, the gui extra; run {_INSTALL_QT}") from None
        if isinstance(error, ModuleNotFoundError):
            raise
        raise UsageError(f"Qt can't be loaded: {error}; {_INSTALL_LIBRARIES}") from None


def _require_display() -> None:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise UsageError(
            "there is no display; connect with `ssh -X`, add --screenshot FILE.png, or use `formatkit decode`"
        )


def _give_up(console: Console) -> None:
    console.error(f"Qt can't use the display; check DISPLAY, or add --screenshot FILE.png; {_INSTALL_LIBRARIES}")
    os._exit(2)  # Qt would abort as soon as this returned.


def _same_file(first: Path, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)
