"""All ROM classes, as a table, as places and as the ranges that a snapshot keeps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from formatkit import Column, Input, Place, Table
from formatkit.jvm.j9.report import Report, or_none
from formatkit.jvm.j9.rom import RomClass, RomReader
from formatkit.jvm.j9.rom_index import all_rom_classes, class_around


def list_classes(input: Input, columns: Sequence[Column]) -> Table:
    reader, index, report = input.cached(RomReader), input.cached(all_rom_classes), Report(input)
    rows = [_row(reader, rom, report) for rom in index.classes]
    return Table.from_rows(columns, rows, [*index.findings, *report.findings])


def places(input: Input, format: str, address: int) -> Iterator[Place]:
    if (rom := class_around(input, address)) is None:
        return
    reader = input.cached(RomReader)
    name = or_none(reader.text, rom.name_at) or "?"
    yield Place(format, rom.address, rom.size, f"ROM class {name}")
    for kind, members, separator in (("field", reader.fields(rom), " "), ("method", reader.methods(rom), "")):
        for member in members:
            if member.address <= address < member.end:
                text = f"{kind} {name}.{reader.text(member.name_at)}{separator}{reader.text(member.signature_at)}"
                if address in (code := member.parts.get("bytecode", range(0))):
                    text += f", pc {address - code.start}"
                yield Place(format, member.address, member.end - member.address, text)
                return


def extents(input: Input) -> Iterator[range]:
    """The strings outside them are read by `check`."""
    index, header_size = input.cached(all_rom_classes), input.cached(RomReader).header_size
    return (rom.extent[:header_size] if rom.address in index.misfits else rom.extent for rom in index.classes)


def _row(reader: RomReader, rom: RomClass, report: Report) -> dict[str, Any]:
    types = report.attempt("the constant pool", rom.address, reader.entry_types, rom)
    return {
        "at": rom.address,
        "address": rom.address,
        "name": report.attempt("the name", rom.address, reader.text, rom.name_at),
        "rom_size": rom.size,
        "field_count": rom.field_count,
        "method_count": rom.method_count,
        "superclass": report.attempt("the superclass's name", rom.address, reader.optional_text, rom.superclass_at),
        "outer_class": report.attempt("the outer class's name", rom.address, reader.optional_text, rom.outer_class_at),
        "interfaces": report.attempt(
            "the interfaces", rom.address, reader.names, rom.interfaces_at, rom.interface_count
        ),
        "ram_cp_count": rom.ram_cp_count,
        "rom_cp_count": rom.rom_cp_count,
        "cp_types": None if types is None else list(types),
    }
