"""Holds what each J9Class stores against what follows from the ROM classes."""

from __future__ import annotations

from dataclasses import replace

from formatkit import BadDataError, FaultError, Finding, Input, bit_node, plural
from formatkit.jvm.j9.class_layouts import Calculator
from formatkit.jvm.j9.object_layout import lay_out
from formatkit.jvm.j9.object_model import ObjectLayout
from formatkit.jvm.j9.ram import EYECATCHER, RamClass, RamReader, all_ram_classes
from formatkit.jvm.j9.reading import behind
from formatkit.jvm.j9.report import Report, as_warnings, or_none
from formatkit.jvm.j9.rom_index import all_rom_classes
from formatkit.jvm.j9.segments import class_segments
from formatkit.plugins.j9.ramclass.stored import LEAVES, REFERENCES, Description, read_description, stored_numbers

_CONSEQUENCES = {
    (REFERENCES, 0): "is not marked as a reference, so the collector would free or move what it points at",
    (REFERENCES, 1): "is marked as a reference, so the collector would follow it",
    (LEAVES, 0): "is not marked as a leaf",
    (LEAVES, 1): "is marked as a leaf, so the collector would not scan what it points at",
}


def check_all(input: Input) -> list[Finding]:
    reader, (classes, findings) = input.cached(RamReader), input.cached(all_ram_classes)
    report, unchecked = Report(input), Report(input)
    unchecked.add(*input.cached(class_segments).findings)
    known, strays = {ram.address for ram in classes}, input.cached(all_rom_classes).strays
    # The settings are the VM's, so damage to them is no class's finding.
    can_compare = report.attempt("the VM's settings for object layout", None, lambda: input.cached(Calculator).settings)
    for ram in classes:
        if ram.state == "unloading":
            continue  # What it points at may be freed already.
        if ram.rom_class in strays:
            at, size = reader.field_address(ram, "romClass"), reader.memory.word_size
            report.add(Finding("error", f"there is no ROM class at {ram.rom_class:#x}", ram.address, at, size))
            continue
        kind = unchecked.attempt("its ROM class", ram.address, reader.kind, ram)
        if kind == "array":
            leaf = or_none(reader.leaf_type, ram)
            (unchecked if leaf and leaf.rom_class in strays else report).attempt(
                "the name", ram.address, reader.name, ram
            )
        has_parent = report.attempt("the superclass", ram.address, _check_parent, reader, ram, known)
        if can_compare and has_parent and kind == "class" and ram.state == "loaded":
            unchecked.attempt("the layout is not checked", ram.address, check_layout, input, ram, report)
    return [*findings, *report.findings, *as_warnings(unchecked.findings)]


def check_layout(input: Input, ram: RamClass, report: Report) -> None:
    """Raises if the layout can't be worked out."""
    reader = input.cached(RamReader)
    found = _differences(reader, ram, input.cached(Calculator).layout(ram), report)
    if found and _follows_from_parent(input, ram):
        found = [replace(finding, message=f"{finding.message}, as in its superclass") for finding in as_warnings(found)]
    report.add(*found)


def _check_parent(reader: RamReader, ram: RamClass, known: set[int]) -> bool:
    """True, or raises."""
    word = reader.memory.word_size
    if not ram.depth:
        if or_none(reader.kind, ram) == "class" and reader.roms.read(ram.rom_class).superclass_at:
            problem = "the depth is 0, but the ROM class names a superclass"
            raise BadDataError(problem, reader.field_address(ram, "classDepthAndFlags"), word)
        return True
    with behind(reader.field_address(ram, "superclasses"), word):
        parent = reader.read(reader.superclass(ram))
    is_class = parent.address in known or parent.eyecatcher == EYECATCHER
    # A parent that seems too deep has only a wrong depth of its own, unless it really has such a line of parents.
    is_too_deep = parent.depth >= ram.depth and or_none(reader.superclass, parent) in known
    if is_too_deep or not is_class:
        problem = f"{parent.address:#x} can't be the J9Class at depth {ram.depth - 1}"
        raise BadDataError(problem, reader.field_address(ram, "superclasses"), word)
    return True


def _differences(reader: RamReader, ram: RamClass, layout: ObjectLayout, report: Report) -> list[Finding]:
    computed = {
        "totalInstanceSize": layout.size,
        "lockOffset": layout.lock_offset,
        "backfillOffset": layout.backfill_offset,
        "finalizeLinkOffset": layout.finalize_link_offset,
        "selfReferencingField1": layout.self_referencing[0],
        "selfReferencingField2": layout.self_referencing[1],
    }
    found = [
        _wrong_number(reader, ram, layout, field, computed[field], stored)
        for field, stored in stored_numbers(reader, ram).items()
        if stored != computed[field]
    ]
    if ram.size != layout.size:
        return found[:1]  # The size says how the descriptions are to be read, and the offsets go with it.
    for field, bits in ((REFERENCES, layout.references), (LEAVES, layout.leaves)):
        description = report.attempt(field, ram.address, read_description, reader, ram, field)
        if description and description.bits != bits:
            found.append(_wrong_bits(reader, ram, layout, field, description, description.bits ^ bits))
    return found


def _wrong_number(
    reader: RamReader, ram: RamClass, layout: ObjectLayout, field: str, right: int, stored: int
) -> Finding:
    message = f"{field} of {layout.name} is {stored}, but its ROM classes give {right}"
    if field == "lockOffset":
        message += f" ({layout.lockword.reason})"
    at, size = reader.field_address(ram, field), reader.memory.word_size
    return Finding("error", message, ram.address, at, size, str(right), str(stored))


def _wrong_bits(
    reader: RamReader, ram: RamClass, layout: ObjectLayout, field: str, description: Description, wrong: int
) -> Finding:
    memory, slot = reader.memory, (wrong & -wrong).bit_length() - 1
    offset, stored = (slot + 1) * reader.vm.reference_size, description.bits >> slot & 1
    held = next((f"{f.name} {f.signature}" for f in layout.fields if 0 <= offset - f.offset < f.size), "no field")
    message = f"in {layout.name}, offset {offset} ({held}) {_CONSEQUENCES[field, stored]}"
    if others := wrong.bit_count() - 1:
        message += f"; {field} has {plural(others, 'more wrong bit')}"
    word, bit = description.bit(slot, memory.word_size)
    byte = bit_node("", None, memory, word, memory.word_size, bit).at
    return Finding("error", message, ram.address, byte, 1, f"bit {1 - stored}", f"bit {stored}")


def _follows_from_parent(input: Input, ram: RamClass) -> bool:
    """Whether the class is just what the VM would have built on what its superclass stores."""
    reader, calculator = input.cached(RamReader), input.cached(Calculator)
    if not ram.depth:
        return False
    parent, header = reader.read(reader.superclass(ram)), reader.vm.reference_size
    try:
        references, leaves = (read_description(reader, parent, field) for field in (REFERENCES, LEAVES))
    except (BadDataError, FaultError):
        return False
    as_stored = replace(
        calculator.layout(parent),
        size=parent.size,
        lock_offset=reader.signed(parent.lock_offset),
        backfill_offset=min(max(parent.backfill_offset, header), header + parent.size),
        finalize_link_offset=parent.finalize_link_offset,
        self_referencing=(parent.self_referencing_1 or 0, parent.self_referencing_2 or 0),
        references=references.bits if references else 0,
        leaves=leaves.bits if leaves else 0,
    )
    return not _differences(reader, ram, lay_out(calculator.spec(ram), as_stored, calculator.settings), Report(input))
