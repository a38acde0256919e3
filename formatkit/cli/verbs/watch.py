"""Poll ranges of a running process and print each change, old → new, until the process ends or Ctrl-C is pressed."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from time import monotonic, sleep

from formatkit.cli import arguments
from formatkit.engine.console import Console
from formatkit.engine.input import Input
from formatkit.engine.placing import field_trail
from formatkit.errors import FormatkitError, InputError, UsageError
from formatkit.memory.watch import Access
from formatkit.model import export
from formatkit.model.node import value_text
from formatkit.model.text import parse_address

# Decoding takes far longer than polling, and changes that come meanwhile are seen as one.
_DECODED_A_POLL = 8


@arguments.typed
def _range(text: str) -> tuple[int, int | None]:
    return arguments.watched_range(text) if ":" in text else (parse_address(text), None)


@arguments.typed
def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise UsageError(f"{text!r} is not a number of seconds")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="pid:N")
    parser.add_argument("ranges", metavar="ADDR[:LEN]", type=_range, nargs="*", help="a word, or LEN bytes")
    parser.add_argument("--interval", metavar="SECONDS", type=_seconds, default=0.1, help="between polls (0.1)")
    parser.add_argument("--duration", metavar="SECONDS", type=_seconds, help="stop after so long")
    parser.add_argument("--count", metavar="N", type=arguments.count, help="stop after so many changes")
    parser.add_argument("--json", action="store_true", help="JSON Lines")
    arguments.add_input_options(parser)


def run(args: argparse.Namespace, console: Console) -> int:
    ranges, args.watch = [*args.ranges, *args.watch], []
    if not ranges:
        raise UsageError("name an address to watch; a listing's `at` column gives those of its rows")
    with arguments.opened(args.input, args, console) as input:
        meanings = _start(input, ranges, console)
        for change, meaning in islice(_changes(input, args.interval, args.duration, console), args.count):
            _write(change, meanings.get(change.address), meaning, args.json, console)
            meanings[change.address] = meaning
    return 0


def _start(input: Input, ranges: list[tuple[int, int | None]], console: Console) -> dict[int, str | None]:
    """Set the watches, and return what each means now."""
    if not (input.source.process and input.source.process.live):
        raise InputError(f"{input.name} can't change; watch pid:N, or add --watch ADDR to another command")
    memory = input.memory
    watches = [memory.watch(address, size or memory.word_size) for address, size in ranges]
    for watch in watches:
        input.limits.require("string", watch.size, "the size of a watched range")
    memory.poll()
    meanings = {}
    for watch in watches:
        if (present := memory.present(watch.address, watch.size)) < watch.size:
            console.warn(f"{memory.fault(watch.address + present)}; it is watched in case that changes")
            continue
        now = Access("load", "", watch.address, memory.peek(watch.address, watch.size).data, None, "", memory.endian)
        meaning = meanings[watch.address] = _meaning(input, watch.address)
        console.note(f"watching {watch.address:#x}:{watch.size}  {now.text}  {meaning or ''}".rstrip())
    return meanings


def _changes(
    input: Input, interval: float, duration: float | None, console: Console
) -> Iterator[tuple[Access, str | None]]:
    started = monotonic()
    while duration is None or monotonic() - started < duration:
        sleep(interval)
        for index, change in enumerate(input.memory.poll()):
            yield change, _meaning(input, change.address) if index < _DECODED_A_POLL else None
        if not input.memory.regions():
            console.note("the process has ended")
            return


def _meaning(input: Input, address: int) -> str | None:
    """What the field at an address says, such as a class's name, if a format knows of one."""
    with suppress(FormatkitError):
        trail = field_trail(input.decode(at=address), address)
        if len(trail) > 1:
            *_, parent, field = trail
            # A field that is all of its parent, or nearly so, may leave the telling to that.
            told = parent.text if (parent.size or 0) <= 2 * (field.size or 0) else None
            return field.text or told or f"{field.name} {value_text(field)}"
    return None


def _write(change: Access, was: str | None, meaning: str | None, as_json: bool, console: Console) -> None:
    now = datetime.now().astimezone()
    if as_json:
        values = {"old": export.hex_or_none(change.old_value), "new": f"{change.value:#x}"}
        place = {"time": now.isoformat(timespec="milliseconds"), "at": f"{change.address:#x}", "size": change.size}
        console.line(export.encode(place | values | {"old_text": was, "new_text": meaning}))
    else:
        place_text = console.paint(f"{now.time().isoformat('milliseconds')}  {change.address:#x}:{change.size}", "dim")
        said = " → ".join(filter(None, (was, meaning))) if meaning else ""
        console.line(f"{place_text}  {console.paint(change.text)}  {console.paint(said, 'green')}")
    console.out.flush()
