"""Print the script that completes commands, formats, columns and options: eval "$(formatkit completion bash)"."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter

from formatkit.engine.console import Console
from formatkit.engine.format import Format
from formatkit.engine.known_specs import of_library
from formatkit.engine.registry import Registry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"))


def run(args: argparse.Namespace, console: Console) -> int:
    console.out.write(argcomplete.shellcode(["formatkit"], shell=args.shell))
    return 0


def complete(parser: argparse.ArgumentParser) -> None:
    """Answer the shell's question, and exit."""
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_suggest)  # type: ignore[arg-type]


def _suggest(prefix: str, action: argparse.Action, parsed_args: argparse.Namespace, **more: Any) -> list[str]:
    if action.dest in ("format", "formats"):
        return [*Registry().formats, *FilesCompleter(allowednames=("ksy",))(prefix)]
    if action.dest == "specs" and parsed_args.action == "remove":
        return [format.name for format in of_library()]
    if action.dest in _OF_FORMAT:
        format = Registry().formats.get(getattr(parsed_args, "format", None) or "")
        return _OF_FORMAT[action.dest](format) if format else []
    return list(FilesCompleter()(prefix))


def _columns(format: Format) -> list[str]:
    return [column.name for column in format.columns]


_OF_FORMAT: dict[str, Callable[[Format], list[str]]] = {
    "options": lambda format: [f"{o.name}={choice}" for o in format.options for choice in o.choices or ("",)],
    "where": lambda format: [f"{name}=" for name in _columns(format)],
    "group_by": _columns,
    "sort": _columns,
    "columns": _columns,
}
