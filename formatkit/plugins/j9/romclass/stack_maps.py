"""Tells `stackmap` where the tables of ROM methods are."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from formatkit import BadDataError, Finding, Input
from formatkit.jvm.j9.flags import MethodFlag
from formatkit.jvm.j9.report import Report, as_warnings
from formatkit.jvm.j9.rom import RomClass, RomReader
from formatkit.jvm.j9.rom_index import all_rom_classes, class_around, segment_of
from formatkit.plugins.stackmap.opcodes import standard_opcode_name
from formatkit.plugins.stackmap.provider import StackMap

# The VM rewrites bytecode as it makes a ROM class, but keeps each instruction where it was.
_OWN_OPCODES = {
    20: "ldc2lw",
    **dict(enumerate(("return0", "return1", "return2", "syncReturn0", "syncReturn1", "syncReturn2"), 172)),
    213: "iincw",
    **dict(enumerate(("aload0getfield", "newdup"), 215)),
    **dict(enumerate((f"{kind}{action}w" for action in ("load", "store") for kind in "ilfda"), 217)),
    **dict(enumerate(("returnFromConstructor", "genericReturn"), 228)),
    **dict(enumerate(("invokeinterface2", "invokehandle", "invokehandlegeneric"), 231)),
    **dict(enumerate(("invokestaticsplit", "invokespecialsplit", "returnC", "returnS", "returnB", "returnZ"), 234)),
    249: "ldc2dw",
}


def all_stack_maps(input: Input) -> Iterator[StackMap | Finding]:
    index, report = input.cached(all_rom_classes), Report(input)
    for rom in index.classes:
        with report.reading(f"the methods of the ROM class at {rom.address:#x}"):
            yield from _tables(input, rom, report)
    yield from as_warnings([*index.findings, *report.findings])


def stack_map_at(input: Input, address: int) -> StackMap | None:
    if (rom := class_around(input, address)) is None:
        return None
    tables = _tables(input, rom, Report(input))
    return next((table for table in tables if table.at <= address < table.at + len(table.data)), None)


def _tables(input: Input, rom: RomClass, report: Report) -> Iterator[StackMap]:
    reader = input.cached(RomReader)
    types = report.attempt("a constant pool", None, _entry_types, input, rom)
    class_name_at = None if types is None else partial(reader.class_name, rom, types)

    def text(address: int) -> str | None:
        return report.attempt("a name", None, reader.text, address)

    for method in reader.methods(rom):
        if part := method.parts.get("stack_map"):
            yield StackMap(
                part.start + 4,
                reader.memory.read(part.start + 4, len(part) - 4),
                text(rom.name_at),
                text(method.name_at),
                text(method.signature_at),
                bool(method.modifiers & MethodFlag.STATIC.value),
                class_name_at,
                method.parts["bytecode"],
                _opcode_name,
                "openj9",
            )


def _opcode_name(opcode: int) -> str | None:
    return _OWN_OPCODES.get(opcode) or standard_opcode_name(opcode)


def _entry_types(input: Input, rom: RomClass) -> bytes:
    if rom.rom_cp_count and segment_of(input, rom.cp_shape_at) != segment_of(input, rom.address):
        raise BadDataError(f"the types of its entries lie outside the segment of the class at {rom.address:#x}")
    return input.cached(RomReader).entry_types(rom)
