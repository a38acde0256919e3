"""The arguments that several verbs share, and opening the input that they describe."""

from __future__ import annotations

import argparse
import dataclasses
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from formatkit.engine import opening
from formatkit.engine.console import Console
from formatkit.engine.format import Format
from formatkit.engine.input import Input, Plugins
from formatkit.engine.registry import Registry
from formatkit.errors import FaultError, UsageError
from formatkit.limits import Limits
from formatkit.model.text import parse_address, parse_integer

T = TypeVar("T")

INPUT_HELP = "a core, file, archive or folder; - for standard input; pid:N; or hex:DIGITS"


def typed(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Lets argparse show the message of a parser's UsageError."""

    def checked(text: str) -> T:
        try:
            return parse(text)
        except UsageError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


address = typed(parse_address)


@typed
def count(text: str) -> int:
    if (number := parse_integer(text)) < 0:
        raise UsageError(f"{number} is negative")
    return number


@typed
def watched_range(text: str) -> tuple[int, int]:
    start, _, length = text.partition(":")
    if (size := parse_integer(length or "1")) < 1:
        raise UsageError("a watch covers at least one byte")
    return parse_address(start), size


@typed
def _patch(text: str) -> tuple[int, bytes]:
    start, _, digits = text.partition("=")
    try:
        data = bytes.fromhex(digits.strip().lower().removeprefix("0x"))
    except ValueError:
        data = b""
    if not data:
        raise UsageError(f"{text!r} is not ADDR=HEX, with two hex digits for each byte in the order of memory")
    return parse_address(start), data


@typed
def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value


def add_format_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--option",
        dest="options",
        metavar="NAME=VALUE",
        type=_option,
        action="append",
        default=[],
        help="a format's option, or a spec's parameter",
    )
    add_import_dirs(parser)


def add_import_dirs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-I",
        "--import-dir",
        dest="import_dirs",
        metavar="DIR",
        action="append",
        default=[],
        help="a folder with the specs that a .ksy imports",
    )


def chosen_format(args: argparse.Namespace, input: Input) -> tuple[Format, dict[str, Any]]:
    """The format that FORMAT names, and all of its options."""
    format, implied = input.resolve(args.format, args.import_dirs)
    return format, implied | dict(args.options)


def add_input_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--base", metavar="ADDR", type=address, help="the address of raw bytes (0)")
    add("--endian", choices=("big", "little"), help="the byte order of raw bytes (little)")
    add("--word-size", type=int, choices=(4, 8), help="the pointer size of raw bytes (8)")
    add("--raw", action="store_true", help="take the file as raw bytes, whatever it looks like")
    add("--member", metavar="NAME", help="one file of an archive or folder")
    add("--sysroot", metavar="DIR", **many, help="a folder with the files that the dump names")
    add("--hs-err", metavar="FILE", help="the VM's report of the crash")
    add("--classpath", metavar="PATH", **many, help="the classes that the input's refer to, as for java")
    add("--jdk", metavar="PATH", help="the JDK that they run on (JAVA_HOME, or that of java)")
    add("--watch", metavar="ADDR[:LEN]", type=watched_range, **many, help="trace each access to a range")
    add("--patch", metavar="ADDR=HEX", type=_patch, **many, help="read as if these bytes were there")
    add = parser.add_argument_group("limits").add_argument
    for limit in dataclasses.fields(Limits):
        help = f"most {limit.metadata['help']} ({limit.default:,})"
        add(f"--max-{limit.name}", metavar="N", type=count, default=limit.default, help=help)


def open_keywords(args: argparse.Namespace) -> dict[str, Any]:
    """What the input options say, as keywords for `formatkit.open`."""
    limits = Limits(**{limit.name: getattr(args, f"max_{limit.name}") for limit in dataclasses.fields(Limits)})
    plain = {name: getattr(args, name) for name in ("base", "endian", "word_size", "raw", "member", "hs_err")}
    return plain | {"sysroots": args.sysroot, "limits": limits, "classpath": args.classpath, "jdk": args.jdk}


def command_line(args: argparse.Namespace, verb: str, *words: str) -> str:
    """A command for the user to run next, on the same input."""
    options = [word for sysroot in args.sysroot for word in ("--sysroot", sysroot)]
    for name in ("member", "base", "endian", "word_size"):
        if (value := getattr(args, name)) is not None:
            options += f"--{name.replace('_', '-')}", hex(value) if name == "base" else str(value)
    # Pasted bytes may fill a screen, and a pipe can be read only once.
    location = "INPUT" if args.input == "-" or args.input.startswith("hex:") else args.input
    return shlex.join(["formatkit", verb, location, *words, *options, *["--raw"] * args.raw])


def load_registry(console: Console) -> Registry:
    registry = Registry()
    for problem in registry.problems:
        console.warn(str(problem))
    return registry


@contextmanager
def opened(
    location: str, args: argparse.Namespace, console: Console, registry: Plugins | None = None, quiet: bool = False
) -> Iterator[Input]:
    """The input, with its watches and patches in place. Unless `quiet`, ends by warning of what it lacks."""
    registry = registry or load_registry(console)
    with opening.open(location, registry=registry, progress=console.progress, **open_keywords(args)) as input:
        for start, size in args.watch:
            input.memory.watch(start, size, lambda access: console.note(f"watch: {access}"))
        if input.source.archive and (args.patch or args.watch):
            console.warn("--patch and --watch apply to the archive's packed bytes; name a file in it with --member")
        for start, data in args.patch:
            try:
                input.memory.write(start, data)
            except FaultError as error:
                raise UsageError(f"cannot patch {start:#x}: {error}") from error
        try:
            yield input
        finally:
            for problem in input.problems:
                console.warn(str(problem))
        if not quiet:
            console.warn_of(map(str, [*input.source.missing, *input.source.warnings]), "`formatkit info` tells more")
