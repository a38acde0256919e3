"""All RAM classes and their fields, as tables and as places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from formatkit import Column, Finding, Input, Labels, Place, Table
from formatkit.jvm.j9.class_layouts import Calculator
from formatkit.jvm.j9.object_model import ObjectLayout, PlacedField
from formatkit.jvm.j9.ram import RamClass, RamReader, all_ram_classes
from formatkit.jvm.j9.report import Report, or_none
from formatkit.jvm.j9.segments import class_segments
from formatkit.plugins.j9.ramclass.stored import LEAVES, REFERENCES, read_description, stored_numbers

WHY_NO_LOCKWORD = {
    "array": "an array never has one",
    "primitive": "a primitive type has no instances",
    "interface": "an interface has no instances of its own",
}


def list_classes(input: Input, columns: Sequence[Column]) -> Table:
    reader, report = input.cached(RamReader), Report(input)
    classes = input.cached(all_ram_classes).classes
    rows = [_row(reader, ram, report) for ram in classes]

    def reason(index: int) -> str | None:
        layout = _layout(input, classes[index], Report(input))
        return layout.lockword.reason if layout else WHY_NO_LOCKWORD.get(rows[index]["kind"])

    data = {column.name: [row.get(column.name) for row in rows] for column in columns}
    reasons = {"lockword_reason": Labels(np.arange(len(rows)), reason)}
    return Table(columns, {**data, **reasons}, [*_walk_findings(input), *report.findings])


def list_fields(input: Input, columns: Sequence[Column]) -> Table:
    report = Report(input)
    found = [(ram, layout) for ram in input.cached(all_ram_classes).classes if (layout := _layout(input, ram, report))]
    counts = np.array([len(layout.fields) for _, layout in found], np.intp)
    owners = np.repeat(np.arange(len(found)), counts)
    addresses = np.array([ram.address for ram, _ in found], np.uint64)[owners]
    fields = [field for _, layout in found for field in layout.fields]
    data = {name: [field[position] for field in fields] for position, name in enumerate(PlacedField._fields)}
    classes: dict[str, Any] = {
        "at": addresses,
        "ramclass": addresses,
        "class": Labels(owners, [layout.name for _, layout in found]),
    }
    return Table(columns, {**data, **classes}, [*_walk_findings(input), *report.findings])


def places(input: Input, format: str, address: int) -> Iterator[Place]:
    if ram := class_around(input, address):
        reader = input.cached(RamReader)
        name = or_none(reader.name, ram) or "?"
        yield Place(format, ram.address, reader.size, f"RAM class {name}")


def class_around(input: Input, address: int) -> RamClass | None:
    size = input.cached(RamReader).size
    return next((ram for ram in input.cached(all_ram_classes).classes if 0 <= address - ram.address < size), None)


def _walk_findings(input: Input) -> list[Finding]:
    return [*input.cached(class_segments).findings, *input.cached(all_ram_classes).findings]


def _layout(input: Input, ram: RamClass, report: Report) -> ObjectLayout | None:
    with report.reading("the layout", ram.address):
        if input.cached(RamReader).kind(ram) == "class":
            return input.cached(Calculator).layout(ram)
    return None


def _row(reader: RamReader, ram: RamClass, report: Report) -> dict[str, Any]:
    kind = report.attempt("its ROM class", ram.address, reader.kind, ram)
    row = {
        "at": ram.address,
        "address": ram.address,
        "name": report.attempt("the name", ram.address, reader.name, ram) if kind else None,
        "kind": kind,
        "state": ram.state,
        "rom_class": ram.rom_class,
        "loader": ram.loader,
        "superclass": report.attempt("the superclass", ram.address, reader.superclass, ram) or None,
    }
    # In any other kind of class these words mean other things.
    return row | _layout_cells(reader, ram, report) if kind == "class" else row


def _layout_cells(reader: RamReader, ram: RamClass, report: Report) -> dict[str, Any]:
    def offsets(field: str) -> list[int] | None:
        description = report.attempt(field, ram.address, read_description, reader, ram, field)
        return [reader.vm.reference_size * (slot + 1) for slot in description.marked()] if description else None

    numbers = stored_numbers(reader, ram)
    return {
        "size": ram.size,
        "lock_offset": numbers["lockOffset"],
        "backfill_offset": numbers["backfillOffset"],
        "finalize_link_offset": numbers["finalizeLinkOffset"],
        "self_referencing": [offset for name, offset in numbers.items() if name.startswith("self")] or None,
        "reference_offsets": offsets(REFERENCES),
        "leaf_offsets": offsets(LEAVES),
    }
