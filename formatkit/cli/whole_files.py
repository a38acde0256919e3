"""Which format a whole file is taken to be of, for the verbs that work on its tree."""

from __future__ import annotations

import argparse
import io
import os
import sys
from contextlib import suppress
from typing import Any

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.engine.format import Format
from formatkit.engine.input import Input, Plugins, is_spec
from formatkit.errors import UsageError


def prefer_own_bytes(args: argparse.Namespace, registry: Plugins, *locations: str) -> None:
    """A file that starts as the named spec does is what the user means, so it is not unpacked."""
    if args.format and (is_spec(args.format) or args.format in registry.formats):
        args.format = registry.format(args.format, args.import_dirs)
        magic = getattr(args.format, "magic", b"")
        if magic and isinstance(magic, bytes) and args.at is None and not args.member:
            args.raw = args.raw or all(_starts_with(location, magic) for location in locations)


def chosen_or_recognised(
    args: argparse.Namespace, input: Input, console: Console
) -> tuple[Format | None, dict[str, Any]]:
    """The format that FORMAT names or else that the input is, with its options. Where several fit, a note says so."""
    if args.format:
        return arguments.chosen_format(args, input)
    candidates = input.candidates() if args.at is None else []
    for position, format in enumerate(candidates):
        try:
            format.prepare()
        except UsageError as error:
            console.warn(f"{format.name} fits {input.name}, but is broken: {error}")
            continue
        if others := ", ".join(other.name for other in candidates[position + 1 :]):
            console.note(f"formatkit: note: taken as {format.name}; name another that fits after the input: {others}")
        return format, dict(args.options)
    return None, dict(args.options)


def _starts_with(location: str, magic: bytes) -> bool:
    pipe = getattr(sys.stdin, "buffer", None)
    if location == "-" and isinstance(pipe, io.BufferedReader) and not pipe.isatty():
        return pipe.peek(len(magic)).startswith(magic)
    if os.path.isfile(location):
        with suppress(OSError), open(location, "rb") as file:
            return file.read(len(magic)) == magic
    return False
