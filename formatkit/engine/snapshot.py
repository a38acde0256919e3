"""Writes a core with only the bytes that the formats read."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from formatkit.engine import describing, opening
from formatkit.engine.input import Input
from formatkit.engine.saving import replacing
from formatkit.errors import FormatkitError, PluginError, UsageError
from formatkit.memory.regions import Region
from formatkit.model import export
from formatkit.model.format import Format
from formatkit.model.source import Process
from formatkit.sources import compressed, snapshot_note
from formatkit.sources.core_writer import write_core


def write_snapshot(input: Input, path: Path) -> None:
    """Compressed if the name ends so. What comes out differently in it is added to the input's warnings."""
    source = input.source
    if not source.process or not source.arch:
        if source.identified:
            raise describing.nothing_applies(input)
        raise UsageError(f"{input.name} is no core or running process, and a snapshot is taken of those")
    with replacing(path, input) as file:
        with input.memory.recording() as ranges:
            answers = _answers(input)
            needed = [part for format in input.formats() for part in _needs(input, format)]
        if input.problems:
            raise input.problems[0]
        regions = list(_present(input, _merged([*ranges, *needed])))
        reported = input.info().crash if input.settings.hs_err else source.crash
        note = snapshot_note.pack(snapshot_note.Original.of(source, reported))
        compression = compressed.SUFFIXES.get(path.suffix.lower())
        input.progress("writing the snapshot", 0, None)
        with compressed.wrap(file, compression, "wb") if compression else nullcontext(file) as stream:
            write_core(cast(BinaryIO, stream), input.memory, regions, source.arch, _reduced(source.process), [note])
    if not source.process.live:
        source.warnings += _differences(input, path, answers)


def _answers(input: Input) -> dict[str, object]:
    """All that must be the same in the snapshot, by what it is called."""
    formats = input.formats()
    if not formats:
        raise describing.nothing_applies(input)
    answers: dict[str, object] = {}
    for done, format in enumerate(formats):
        input.progress(f"reading {format.name}", done, len(formats))
        if format.columns:
            answers[f"the listing of {format.name}"] = _listing(input, format)
    info = input.info()
    return answers | {"the check": input.check(), "the VM": (info.vm, info.version), "the crash": info.crash}


def _listing(input: Input, format: Format) -> object:
    """A digest of the rows. They are spelt out, since a column may read memory only when it is asked for."""
    digest = _Digest()
    try:
        table = input.list(format)
        with input.registry.blaming(format):
            export.write_json_lines(table, cast(TextIO, digest))
    except PluginError:
        raise
    except FormatkitError as error:
        return type(error)
    return digest.hash.digest(), table.findings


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


def _merged(ranges: Iterable[range]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, stop in sorted((part.start, part.stop) for part in ranges if part.start < part.stop):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged


def _present(input: Input, ranges: list[tuple[int, int]]) -> Iterator[Region]:
    """The parts of these ranges that can really be read: one that can't must not turn into zeros."""
    for start, stop in ranges:
        for region in input.memory.regions(start, stop):
            if region.present:
                absent = input.memory.peek(region.start, region.size).absent
                if size := absent.index(1) if absent else region.size:
                    yield region.clipped(region.start, region.start + size)


def _reduced(process: Process) -> Process:
    """Registers hold the program's data. Of all threads but the one with the signal, only the pc and sp stay."""
    others = [
        replace(thread, registers=tuple(value if value in (thread.pc, thread.sp) else 0 for value in thread.registers))
        for thread in process.threads[1:]
    ]
    return replace(process, threads=[*process.threads[:1], *others])


def _differences(input: Input, path: Path, answers: dict[str, object]) -> list[str]:
    # As an input, a name such as pid:7 or sample: would mean something else.
    path = path.absolute()
    try:
        with opening.open(path, limits=input.limits, registry=input.registry, progress=input.progress) as snapshot:
            again = _answers(snapshot)
    except FormatkitError as error:
        return [f"the snapshot could not be compared with its original: {error}"]
    return [f"{name} differs in the snapshot" for name, answer in answers.items() if again.get(name) != answer]
