"""The rules of the VM's own -Xcheck:vm for ROM classes, and that all their parts can be read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from formatkit import BadDataError, Finding, Input
from formatkit.jvm.j9.reading import behind, follow
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.rom import MEMBER_ENTRIES, TEXT_ENTRIES, Entry, RomClass, RomReader
from formatkit.jvm.j9.rom_index import all_rom_classes, segment_of
from formatkit.jvm.j9.rom_members import Member, string_pointers


class _Part(NamedTuple):
    """What the header's field `pointer` leads to."""

    pointer: str
    what: str
    at: int
    read: Callable[[], object]


def check_all(input: Input) -> list[Finding]:
    reader, index, report = input.cached(RomReader), input.cached(all_rom_classes), Report(input)
    # Classes share their strings. A bad one is reported once, for the class that it names if there is one.
    seen: set[int] = set()
    for rom in index.classes:
        _check_names(reader, rom, {"className": rom.name_at}, seen, report)
    for rom in index.classes:
        _check_other_names(reader, rom, seen, report)
        _check_rules(input, rom, report, read_parts=rom.address not in index.misfits)
    return [*index.findings, *report.findings]


def check_header(input: Input, rom: RomClass) -> list[Finding]:
    reader, report = input.cached(RomReader), Report(input)
    _check_names(reader, rom, {"className": rom.name_at}, set(), report)
    _check_other_names(reader, rom, set(), report)
    _check_rules(input, rom, report, read_parts=False)
    return report.findings


def _check_rules(input: Input, rom: RomClass, report: Report, read_parts: bool) -> None:
    reader, segment = input.cached(RomReader), segment_of(input, rom.address)
    if rom.ram_cp_count > rom.rom_cp_count:
        message = f"ramConstantPoolCount is {rom.ram_cp_count:,}, more than the {rom.rom_cp_count:,} entries there are"
        report.add(Finding("error", message, rom.address, reader.field_address(rom, "ramConstantPoolCount"), 4))
    for part in _parts(reader, rom):
        if segment and not segment.base <= part.at < segment.alloc:
            bounds = f"[{segment.base:#x}, {segment.alloc:#x})"
            message = f"{part.pointer} leads to {part.at:#x}, outside the class's segment {bounds}"
            report.add(Finding("error", message, rom.address, reader.field_address(rom, part.pointer), 4))
        elif read_parts:
            report.attempt(part.what, rom.address, part.read)


def _parts(reader: RomReader, rom: RomClass) -> Iterator[_Part]:
    """Those that the class has. In an array or primitive type, the pointers to the others hold numbers."""
    for pointer, what, at, count in (
        ("interfaces", "the interfaces", rom.interfaces_at, rom.interface_count),
        ("innerClasses", "the inner classes", rom.inner_classes_at, rom.inner_class_count),
    ):
        if count:
            yield _Part(pointer, what, at, partial(reader.names, at, count))
    if rom.field_count:
        yield _Part("romFields", "the fields", rom.fields_at, partial(_read_strings, reader, reader.fields(rom)))
    if rom.method_count:
        yield _Part("romMethods", "the methods", rom.methods_at, partial(_read_strings, reader, reader.methods(rom)))
    if rom.cp_shape_at or rom.rom_cp_count:
        yield _Part("cpShapeDescription", "the constant pool", rom.cp_shape_at, partial(_read_entries, reader, rom))


def _check_other_names(reader: RomReader, rom: RomClass, seen: set[int], report: Report) -> None:
    names = {"superclassName": rom.superclass_at, "outerClassName": rom.outer_class_at}
    _check_names(reader, rom, {field: address for field, address in names.items() if address}, seen, report)


def _check_names(reader: RomReader, rom: RomClass, names: dict[str, int], seen: set[int], report: Report) -> None:
    for field, address in names.items():
        if not address:
            report.fault(BadDataError("it is null", reader.field_address(rom, field), 4), field, rom.address)
        elif address not in seen:
            seen.add(address)
            with report.reading(field, rom.address), behind(reader.field_address(rom, field), 4):
                reader.valid_text(address)


def _read_strings(reader: RomReader, members: Iterable[Member]) -> None:
    for member in members:
        reader.text(member.name_at)
        reader.text(member.signature_at)
        for pointer in string_pointers(reader.memory, member):
            reader.optional_text(follow(reader.memory, pointer))


def _read_entries(reader: RomReader, rom: RomClass) -> None:
    for index, kind in enumerate(reader.entry_types(rom)):
        at = reader.entry_address(rom, index)
        if kind in TEXT_ENTRIES:
            reader.text(follow(reader.memory, at))
        elif kind in MEMBER_ENTRIES:
            reader.name_and_signature(at + 4)
        elif kind == Entry.CONSTANT_DYNAMIC:
            reader.name_and_signature(at)
