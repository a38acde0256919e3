"""Puts together what a container and a Describer say of an input."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from formatkit.errors import InputError
from formatkit.model.description import Description, Info
from formatkit.model.source import Settings, Source
from formatkit.sources.signals import crash_in_notes


def info(
    source: Source,
    settings: Settings,
    found: Description | None,
    formats: list[str],
    place: Callable[[int], str | None],
) -> Info:
    """`found` is None if no Describer knows the program. `place` says what is at an address."""
    found = found or Description(crash=crash_in_notes(source))
    if source.process and not found.vm:
        where = "what the dump holds" if source.missing else "this process; for any other program's core, use gdb"
        found.warnings.append(f"no JVM was found in {where}")
    crash = source.crash if source.crash and not settings.hs_err else found.crash
    if crash and crash.pc is not None and crash.where is None:
        crash = replace(crash, where=place(crash.pc))
    process = {"pid": source.process.pid, "command_line": source.process.command_line} if source.process else {}
    return Info(
        vm=found.vm,
        version=found.version,
        crash=crash,
        details={key: value for key, value in process.items() if value is not None} | source.details | found.details,
        missing=[*source.missing, *found.missing],
        warnings=[*source.warnings, *found.warnings],
        commands=found.commands,
        container=source.container,
        packing=source.packing,
        arch=source.arch,
        endian=source.memory.endian,
        word_size=source.memory.word_size,
        formats=formats,
    )


def nothing_applies(
    name: str, source: Source, recognise: Callable[[], Description | None], is_known: bool
) -> InputError:
    """The error for an input in which no format finds anything or, if it `is_known`, not the one that was asked."""
    if source.identified:
        has_only_bytes = source.container == "raw" and bool(source.memory.regions()) and not is_known
        return InputError(
            f"{name} is {source.identified}" + "; `formatkit info --raw` shows its bytes" * has_only_bytes
        )
    if source.process:
        found = recognise()
        lacks = [*source.missing, *(found.missing if found else ())]
        cause = f"its {found.vm} VM can't be read" if found else "no JVM was found in it"
        step = "; ".join(map(str, lacks)) or "`formatkit info` says what it is"
        return InputError(f"no format applies to {name}: {cause}; {step}")
    if source.archive:
        return InputError(f"no format finds anything in {name}, such as class files; name a file with --member")
    return InputError(f"no format recognises {name}; name one of `formatkit formats`, or a .ksy, after it")
