"""Writes a core with only the bytes that the formats read, of those formats that read no user data."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO, cast

from formatkit.engine import opening
from formatkit.engine.format import Describer, Format
from formatkit.engine.found_symbols import found_symbols
from formatkit.engine.input import Input
from formatkit.engine.saving import compressing, replacing
from formatkit.errors import FormatkitError, PluginError, UsageError
from formatkit.memory.backing import BytesBacking
from formatkit.memory.regions import Region, RegionMap
from formatkit.memory.space import Memory
from formatkit.model import export
from formatkit.model.description import Snapshot
from formatkit.model.source import Process
from formatkit.model.text import did_you_mean
from formatkit.sources import snapshot_note
from formatkit.sources.core_writer import write_core

_BLANK = "*"
_UNDECLARED = "it does not say whether it reads user data"


def write_snapshot(input: Input, path: Path, include: Sequence[str], keep_arguments: bool) -> Snapshot:
    """Compressed if the name ends so. What comes out differently in it is added to the input's warnings."""
    source = input.source
    if not source.process or not source.arch:
        if source.identified:
            raise input.nothing_applies()
        raise UsageError(f"{input.name} is no core or running process, and a snapshot is taken of those")
    chosen, left_out = _choose(input, include)
    with replacing(path, input.name, source, input.settings) as file:
        with input.memory.recording() as ranges:
            answers = _answers(chosen)
            needed = [part for format in chosen.formats() for part in _needs(chosen, format)]
        secrets = [] if keep_arguments else _secrets(chosen)
        if chosen.problems:
            raise chosen.problems[0]
        kept = _copy(input.memory, [*ranges, *needed])
        _blank(kept, secrets)
        reported = chosen.info().crash if input.settings.hs_err else source.crash
        process = source.process if keep_arguments else _without_arguments(source.process)
        if not any(format.reads_registers for format in chosen.formats()):
            process = _without_registers(process)
        original = snapshot_note.Original.of(source, reported, process.command_line, found_symbols(chosen))
        note = snapshot_note.pack(original)
        input.progress("writing the snapshot", 0, None)
        with compressing(file, path) as stream:
            write_core(stream, kept, kept.regions(), source.arch, process, [note])
    if not source.process.live:
        source.warnings += _differences(chosen, path, answers)
    for name, why in left_out.items():
        if why == _UNDECLARED:
            source.warnings.append(f"{name} is left out of the snapshot, since {why}")
    return Snapshot([format.name for format in chosen.formats()], left_out)


def _choose(input: Input, include: Sequence[str]) -> tuple[Input, dict[str, str]]:
    """The input with only the formats and providers that may be run, and why each of the others is left out.

    They are taken out of its registry, and it has its own cache, so no other part can get them to read.
    """
    registry = input.registry
    parts = [*registry.formats.values(), *registry.providers(object)]
    known = {*registry.formats, *map(registry.plugin_of, parts)}
    for name in include:
        if name not in known:
            raise UsageError(f"there is no format or plugin {name!r} to include{did_you_mean(name, known)}")
    with_formats = set(map(registry.plugin_of, registry.formats.values()))
    barred, left_out = [], {}
    for part in parts:
        plugin = registry.plugin_of(part)
        name = part.name if isinstance(part, Format) else f"{type(part).__name__} of plugin {plugin}"
        if (why := _why_barred(part)) and name not in include and plugin not in include:
            barred.append(part)
            # A plugin's formats speak for its providers, unless one fails to declare itself.
            is_provider_named = why == _UNDECLARED or plugin not in with_formats
            if part in input.formats() if isinstance(part, Format) else is_provider_named:
                left_out[name] = why
    if input.formats() and all(format.name in left_out for format in input.formats()):
        reasons = "; ".join(f"{name}: {why}" for name, why in left_out.items())
        raise UsageError(f"every format would be left out of the snapshot ({reasons}); name one with --include")
    return Input(input.name, input.source, input.settings, registry.without(barred), input.progress), left_out


def _why_barred(part: object) -> str | None:
    reads_user_data = getattr(part, "reads_user_data", None)
    if reads_user_data is None:
        return _UNDECLARED
    if reads_user_data:
        return "it reads user data"
    return "it is heavy" if isinstance(part, Format) and part.cost == "heavy" else None


def _answers(input: Input) -> dict[str, object]:
    """All that must be the same in the snapshot, by what it is called."""
    formats = input.formats()
    if not formats:
        raise input.nothing_applies()
    answers: dict[str, object] = {}
    for done, format in enumerate(formats):
        input.progress(f"reading {format.name}", done, len(formats))
        if format.columns:
            answers[f"the listing of {format.name}"] = _listing(input, format)
    info = input.info()
    return answers | {"the check": input.check(deep=True), "the VM": (info.vm, info.version), "the crash": info.crash}


def _listing(input: Input, format: Format) -> object:
    """A digest of the rows. They are spelt out, since a column may read memory only when it is asked for."""
    digest = _Digest()
    try:
        listing = input.listing(format)
        with input.registry.blaming(format):
            for batch in listing:
                export.write_json_lines(batch, cast(TextIO, digest))
    except PluginError:
        raise
    except FormatkitError as error:
        return type(error)
    return digest.hash.digest(), listing.findings


class _Digest(io.TextIOBase):
    def __init__(self) -> None:
        self.hash = hashlib.blake2b()

    def write(self, text: str) -> int:
        self.hash.update(text.encode())
        return len(text)


def _needs(input: Input, format: Format) -> list[range]:
    needed: list[range] = []
    with input.surviving(format):
        needed.extend(format.needs(input))
    return needed


def _secrets(input: Input) -> list[range]:
    secrets: list[range] = []
    for describer in input.registry.providers(Describer):
        with input.surviving(describer):
            secrets.extend(describer.secrets(input))
    return secrets


def _copy(memory: Memory, ranges: Iterable[range]) -> Memory:
    """The parts of these ranges that can really be read: one that can't must not turn into zeros."""
    regions = []
    for start, stop in _merged(ranges):
        for region in memory.regions(start, stop):
            if region.present:
                data, absent = memory.peek(region.start, region.size)
                if size := absent.index(1) if absent else region.size:
                    backing = BytesBacking(data)
                    regions.append(Region(region.start, region.start + size, backing, permissions=region.permissions))
    return Memory.from_regions(RegionMap().covered_with(regions), memory.endian, memory.word_size)


def _merged(ranges: Iterable[range]) -> Iterator[tuple[int, int]]:
    start = stop = 0
    for low, high in sorted((part.start, part.stop) for part in ranges if part.start < part.stop):
        if low > stop:
            yield start, stop
            start = low
        stop = max(stop, high)
    yield start, stop


def _blank(kept: Memory, secrets: list[range]) -> None:
    """Put a star and then NULs over each secret, as far as it was kept."""
    for secret in secrets:
        blank = _BLANK.encode().ljust(len(secret), b"\0")
        for region in kept.regions(secret.start, secret.stop):
            kept.write(region.start, blank[region.start - secret.start : region.end - secret.start])


def _without_registers(process: Process) -> Process:
    """Registers hold the program's data. Of all threads but the one with the signal, only the pc and sp stay."""
    others = [
        replace(thread, registers=tuple(value if value in (thread.pc, thread.sp) else 0 for value in thread.registers))
        for thread in process.threads[1:]
    ]
    return replace(process, threads=[*process.threads[:1], *others])


def _without_arguments(process: Process) -> Process:
    # The notes join the arguments with spaces, so nothing says where a value ends and the next option starts.
    program, _, arguments = (process.command_line or "").partition(" ")
    return replace(process, command_line=f"{program} {_BLANK}") if arguments else process


def _differences(input: Input, path: Path, answers: dict[str, object]) -> list[str]:
    # As an input, a name such as pid:7 or sample: would mean something else.
    path = path.absolute()
    try:
        with opening.open(path, limits=input.limits, registry=input.registry, progress=input.progress) as snapshot:
            again = _answers(snapshot)
    except FormatkitError as error:
        return [f"the snapshot could not be compared with its original: {error}"]
    return [f"{name} differs in the snapshot" for name, answer in answers.items() if again.get(name) != answer]
