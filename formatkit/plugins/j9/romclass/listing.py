"""All ROM classes: their rows, places and stack maps, and the rules of verifyJ9ROMClass (vmchk/checkromclasses.c)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from formatkit import BadDataError, Finding, Input, Place, Table
from formatkit.jvm import Damage, as_warnings, behind, j9, or_none
from formatkit.plugins.j9.romclass import RomClasses
from formatkit.plugins.stackmap.provider import StackMap

_SIZE_SIZE = 4


class _Part(NamedTuple):
    """What the header's field `pointer` leads to."""

    pointer: str
    what: str
    at: int
    read: Callable[[], object]


def table(vm: j9.Vm) -> Table:
    reader, index, damage = j9.rom_reader(vm), j9.all_rom_classes(vm), Damage()
    rows = [_row(reader, rom, damage) for rom in index.classes]
    return Table.from_rows(RomClasses.columns, rows, [*index.findings, *damage.findings])


def places(vm: j9.Vm, address: int) -> Iterator[Place]:
    if (rom := j9.rom_class_at(vm, address)) is None:
        return
    reader = j9.rom_reader(vm)
    name = or_none(reader.text, rom.name_at) or "?"
    yield Place(RomClasses.name, rom.address, rom.size, f"ROM class {name}")
    for kind, members, separator in (("field", reader.fields(rom), " "), ("method", reader.methods(rom), "")):
        for member in members:
            if member.address <= address < member.end:
                text = f"{kind} {name}.{reader.text(member.name_at)}{separator}{reader.text(member.signature_at)}"
                if address in (code := member.parts.get("bytecode", range(0))):
                    text += f", pc {address - code.start}"
                yield Place(RomClasses.name, member.address, member.end - member.address, text)
                return


def ranges(vm: j9.Vm) -> Iterator[range]:
    """The strings outside them are read by `check`."""
    index, header_size = j9.all_rom_classes(vm), j9.rom_reader(vm).header_size
    return (rom.extent[:header_size] if rom.address in index.misfits else rom.extent for rom in index.classes)


def _row(reader: j9.RomReader, rom: j9.RomClass, damage: Damage) -> dict[str, Any]:
    types = damage.attempt("the constant pool", rom.address, reader.entry_types, rom)
    return {
        "at": rom.address,
        "address": rom.address,
        "name": damage.attempt("the name", rom.address, reader.text, rom.name_at),
        "rom_size": rom.size,
        "field_count": rom.field_count,
        "method_count": rom.method_count,
        "superclass": damage.attempt("the superclass's name", rom.address, reader.optional_text, rom.superclass_at),
        "outer_class": damage.attempt("the outer class's name", rom.address, reader.optional_text, rom.outer_class_at),
        "interfaces": damage.attempt(
            "the interfaces", rom.address, reader.names, rom.interfaces_at, rom.interface_count
        ),
        "ram_cp_count": rom.ram_cp_count,
        "rom_cp_count": rom.rom_cp_count,
        "cp_types": None if types is None else list(types),
    }


def check(input: Input) -> list[Finding]:
    vm = j9.require(input)
    reader, index, damage = j9.rom_reader(vm), j9.all_rom_classes(vm), Damage()
    # Classes share their strings. A bad one is reported once, for the class that it names if there is one.
    seen: set[int] = set()
    for rom in index.classes:
        _check_names(reader, rom, {"className": rom.name_at}, seen, damage)
    for rom in index.classes:
        _check_other_names(reader, rom, seen, damage)
        _check_rules(vm, rom, damage, read_parts=rom.address not in index.misfits)
    return [*index.findings, *damage.findings]


def check_header(vm: j9.Vm, rom: j9.RomClass) -> list[Finding]:
    reader, damage = j9.rom_reader(vm), Damage()
    _check_names(reader, rom, {"className": rom.name_at}, set(), damage)
    _check_other_names(reader, rom, set(), damage)
    _check_rules(vm, rom, damage, read_parts=False)
    return damage.findings


def _check_rules(vm: j9.Vm, rom: j9.RomClass, damage: Damage, read_parts: bool) -> None:
    reader, segment = j9.rom_reader(vm), j9.rom_segment_at(vm, rom.address)
    if rom.ram_cp_count > rom.rom_cp_count:
        message = f"ramConstantPoolCount is {rom.ram_cp_count:,}, more than the {rom.rom_cp_count:,} entries there are"
        damage.add(Finding("error", message, rom.address, reader.field_address(rom, "ramConstantPoolCount"), 4))
    for part in _parts(reader, rom):
        if segment and not segment.base <= part.at < segment.alloc:
            bounds = f"[{segment.base:#x}, {segment.alloc:#x})"
            message = f"{part.pointer} leads to {part.at:#x}, outside the class's segment {bounds}"
            damage.add(Finding("error", message, rom.address, reader.field_address(rom, part.pointer), 4))
        elif read_parts:
            damage.attempt(part.what, rom.address, part.read)


def _parts(reader: j9.RomReader, rom: j9.RomClass) -> Iterator[_Part]:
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


def _check_other_names(reader: j9.RomReader, rom: j9.RomClass, seen: set[int], damage: Damage) -> None:
    names = {"superclassName": rom.superclass_at, "outerClassName": rom.outer_class_at}
    _check_names(reader, rom, {field: address for field, address in names.items() if address}, seen, damage)


def _check_names(reader: j9.RomReader, rom: j9.RomClass, names: dict[str, int], seen: set[int], damage: Damage) -> None:
    for field, address in names.items():
        if not address:
            damage.record(BadDataError("it is null", reader.field_address(rom, field), 4), field, rom.address)
        elif address not in seen:
            seen.add(address)
            with damage.reading(field, rom.address), behind(reader.field_address(rom, field), 4):
                reader.valid_text(address)


def _read_strings(reader: j9.RomReader, members: Iterable[j9.Member]) -> None:
    for member in members:
        reader.text(member.name_at)
        reader.text(member.signature_at)
        for pointer in j9.string_pointers(reader.memory, member):
            reader.optional_text(j9.follow(reader.memory, pointer))


def _read_entries(reader: j9.RomReader, rom: j9.RomClass) -> None:
    for index, kind in enumerate(reader.entry_types(rom)):
        at = reader.entry_address(rom, index)
        if kind in j9.TEXT_ENTRIES:
            reader.text(j9.follow(reader.memory, at))
        elif kind in j9.MEMBER_ENTRIES:
            reader.name_and_signature(at + 4)  # It follows the class's index.
        elif kind == j9.Entry.CONSTANT_DYNAMIC:
            reader.name_and_signature(at)


def stack_maps(input: Input) -> Iterator[StackMap | Finding]:
    vm = j9.require(input)
    index, damage = j9.all_rom_classes(vm), Damage()
    for rom in index.classes:
        with damage.reading(f"the methods of the ROM class at {rom.address:#x}"):
            yield from _tables(vm, rom, damage)
    yield from as_warnings([*index.findings, *damage.findings])


def stack_map_at(input: Input, address: int) -> StackMap | None:
    vm = j9.require(input)
    if (rom := j9.rom_class_at(vm, address)) is None:
        return None
    tables = _tables(vm, rom, Damage())
    return next((table for table in tables if table.at <= address < table.at + len(table.data)), None)


def _tables(vm: j9.Vm, rom: j9.RomClass, damage: Damage) -> Iterator[StackMap]:
    reader = j9.rom_reader(vm)
    types = damage.attempt("a constant pool", None, _entry_types, vm, rom)
    class_name_at = None if types is None else partial(reader.class_name, rom, types)

    def text(address: int) -> str | None:
        return damage.attempt("a name", None, reader.text, address)

    for method in reader.methods(rom):
        if part := method.parts.get("stack_map"):
            yield StackMap(
                part.start + _SIZE_SIZE,
                reader.memory.read(part.start + _SIZE_SIZE, len(part) - _SIZE_SIZE),
                text(rom.name_at),
                text(method.name_at),
                text(method.signature_at),
                bool(method.modifiers & j9.MethodFlag.STATIC.value),
                class_name_at,
                method.parts["bytecode"],
                j9.opcode_name,
                "openj9",
            )


def _entry_types(vm: j9.Vm, rom: j9.RomClass) -> bytes:
    if rom.rom_cp_count and j9.rom_segment_at(vm, rom.cp_shape_at) != j9.rom_segment_at(vm, rom.address):
        raise BadDataError(f"the types of its entries lie outside the segment of the class at {rom.address:#x}")
    return j9.rom_reader(vm).entry_types(rom)
