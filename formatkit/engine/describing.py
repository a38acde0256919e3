"""Answers `info`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from formatkit.engine import placing
from formatkit.errors import InputError
from formatkit.model.description import Crash, Describer, Description, Info
from formatkit.model.source import Process
from formatkit.sources.linux import signal_name

if TYPE_CHECKING:
    from formatkit.engine.input import Input


def describe(input: Input) -> Info:
    source = input.source
    formats = [format.name for format in input.formats()]
    if source.identified and not formats:
        raise nothing_applies(input)
    found = _recognise(input) or Description(crash=_crash_in_notes(source.process))
    if source.process and not found.vm:
        where = "what the dump holds" if source.missing else "this process; for any other program's core, use gdb"
        found.warnings.append(f"no JVM was found in {where}")
    crash = source.crash if source.crash and not input.settings.hs_err else found.crash
    if crash and crash.pc is not None and crash.where is None:
        crash = replace(crash, where=placing.one_line(input, crash.pc))
    process = {"pid": source.process.pid, "command_line": source.process.command_line} if source.process else {}
    return Info(
        vm=found.vm,
        version=found.version,
        crash=crash,
        details={key: value for key, value in process.items() if value is not None} | source.details | found.details,
        missing=[*source.missing, *found.missing],
        warnings=[*source.warnings, *found.warnings],
        container=source.container,
        packing=source.packing,
        arch=source.arch,
        endian=input.memory.endian,
        word_size=input.memory.word_size,
        formats=formats,
    )


def nothing_applies(input: Input) -> InputError:
    """The error for an input in which no format finds anything."""
    source = input.source
    if source.identified:
        return InputError(f"{input.name} is {source.identified}")
    if source.process:
        found = _recognise(input)
        lacks = [*source.missing, *(found.missing if found else ())]
        cause = f"its {found.vm} VM can't be read" if found else "no JVM was found in it"
        step = "; ".join(map(str, lacks)) or "`formatkit info` says what it is"
        return InputError(f"no format applies to {input.name}: {cause}; {step}")
    if source.archive:
        return InputError(f"no format finds anything in {input.name}, such as class files; name a file with --member")
    return InputError(f"no format recognises {input.name}; name one of `formatkit formats`, or a .ksy, after it")


def _recognise(input: Input) -> Description | None:
    for describer in input.registry.providers(Describer):
        with input.surviving(describer):
            if description := describer.describe(input):
                return description
    return None


def _crash_in_notes(process: Process | None) -> Crash | None:
    if process is None or not process.signal:
        return None
    pc = process.threads[0].pc if process.threads else None
    return Crash(signal_name(process.signal), pc, process.fault_address, origin="the core's notes")
