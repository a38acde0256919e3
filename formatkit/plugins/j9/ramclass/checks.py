"""Holds what each J9Class stores against what follows from the ROM classes."""

from __future__ import annotations

from dataclasses import replace

from formatkit import BadDataError, Finding, Input, bit_node, plural
from formatkit.jvm import Damage, Unreadable, as_warnings, behind, j9, or_none

_CONSEQUENCES = {
    (j9.REFERENCES, 0): "is not marked as a reference, so the collector would free or move what it points at",
    (j9.REFERENCES, 1): "is marked as a reference, so the collector would follow it",
    (j9.LEAVES, 0): "is not marked as a leaf",
    (j9.LEAVES, 1): "is marked as a leaf, so the collector would not scan what it points at",
}


def check(input: Input) -> list[Finding]:
    vm = j9.require(input)
    reader, (classes, findings) = j9.ram_reader(vm), j9.all_ram_classes(vm)
    damage, unchecked = Damage(), Damage()
    unchecked.add(*j9.class_segments(vm).findings)
    known, strays = {ram.address for ram in classes}, j9.all_rom_classes(vm).strays
    # The settings are the VM's, so damage to them is no class's finding.
    damage.add(*j9.layout_calculator(vm).findings)
    can_compare = not damage.findings
    for ram in classes:
        if ram.state == "unloading":
            continue  # What it points at may be freed already.
        if ram.rom_class in strays:
            at, size = reader.field_address(ram, "romClass"), reader.memory.word_size
            damage.add(Finding("error", f"there is no ROM class at {ram.rom_class:#x}", ram.address, at, size))
            continue
        kind = unchecked.attempt("its ROM class", ram.address, reader.kind, ram)
        if kind == "array":
            leaf = or_none(reader.leaf_type, ram)
            # A leaf type with no ROM class has the finding itself.
            collector = unchecked if leaf and leaf.rom_class in strays else damage
            collector.attempt("the name", ram.address, reader.name, ram)
        has_parent = damage.attempt("the superclass", ram.address, _check_parent, reader, ram, known)
        if can_compare and has_parent and kind == "class" and ram.state == "loaded":
            unchecked.attempt("the layout is not checked", ram.address, check_layout, vm, ram, damage)
    return [*findings, *damage.findings, *as_warnings(unchecked.findings)]


def check_layout(vm: j9.Vm, ram: j9.RamClass, damage: Damage) -> None:
    """Raises if the layout can't be worked out."""
    reader = j9.ram_reader(vm)
    found = _differences(reader, ram, j9.layout_calculator(vm).layout(ram), damage)
    if found and _follows_from_parent(vm, ram):
        found = [replace(finding, message=f"{finding.message}, as in its superclass") for finding in as_warnings(found)]
    damage.add(*found)


def _check_parent(reader: j9.RamReader, ram: j9.RamClass, known: set[int]) -> bool:
    """True, or raises."""
    word = reader.memory.word_size
    if not ram.depth:
        if or_none(reader.kind, ram) == "class" and reader.roms.read(ram.rom_class).superclass_at:
            problem = "the depth is 0, but the ROM class names a superclass"
            raise BadDataError(problem, reader.field_address(ram, "classDepthAndFlags"), word)
        return True
    with behind(reader.field_address(ram, "superclasses"), word):
        parent = reader.read(reader.superclass(ram))
    is_class = parent.address in known or reader.check_eyecatcher(parent) is None
    # A parent that seems too deep has only a wrong depth of its own, unless it really has such a line of parents.
    is_too_deep = parent.depth >= ram.depth and or_none(reader.superclass, parent) in known
    if is_too_deep or not is_class:
        problem = f"{parent.address:#x} can't be the J9Class at depth {ram.depth - 1}"
        raise BadDataError(problem, reader.field_address(ram, "superclasses"), word)
    return True


def _differences(reader: j9.RamReader, ram: j9.RamClass, layout: j9.ObjectLayout, damage: Damage) -> list[Finding]:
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
        for field, stored in ram.numbers(reader.memory.word_size).items()
        if stored != computed[field]
    ]
    if ram.size != layout.size:
        return found[:1]  # The size says how the descriptions are to be read, and the offsets go with it.
    for field, bits in ((j9.REFERENCES, layout.references), (j9.LEAVES, layout.leaves)):
        description = damage.attempt(field, ram.address, reader.description, ram, field)
        if description and description.bits != bits:
            found.append(_wrong_bits(reader, ram, layout, field, description, description.bits ^ bits))
    return found


def _wrong_number(
    reader: j9.RamReader, ram: j9.RamClass, layout: j9.ObjectLayout, field: str, right: int, stored: int
) -> Finding:
    message = f"{field} of {layout.name} is {stored}, but its ROM classes give {right}"
    if field == "lockOffset":
        message += f" ({layout.lockword.reason})"
    at, size = reader.field_address(ram, field), reader.memory.word_size
    return Finding("error", message, ram.address, at, size, str(right), str(stored))


def _wrong_bits(
    reader: j9.RamReader,
    ram: j9.RamClass,
    layout: j9.ObjectLayout,
    field: str,
    description: j9.InstanceDescription,
    wrong: int,
) -> Finding:
    memory, lowest_bit = reader.memory, wrong & -wrong
    slot = lowest_bit.bit_length() - 1
    offset, stored = (slot + 1) * reader.vm.reference_size, (description.bits >> slot) & 1
    held = next((f"{f.name} {f.signature}" for f in layout.fields if 0 <= offset - f.offset < f.size), "no field")
    message = f"in {layout.name}, offset {offset} ({held}) {_CONSEQUENCES[field, stored]}"
    if others := wrong.bit_count() - 1:
        message += f"; {field} has {plural(others, 'more wrong bit')}"
    word, bit = description.bit(slot, memory.word_size)
    byte = bit_node("", None, memory, word, memory.word_size, bit).at
    return Finding("error", message, ram.address, byte, 1, f"bit {1 - stored}", f"bit {stored}")


def _follows_from_parent(vm: j9.Vm, ram: j9.RamClass) -> bool:
    """Whether the class is just what the VM would have built on what its superclass stores."""
    reader, calculator = j9.ram_reader(vm), j9.layout_calculator(vm)
    if not ram.depth:
        return False
    parent, header = reader.read(reader.superclass(ram)), reader.vm.reference_size
    try:
        references, leaves = (reader.description(parent, field) for field in (j9.REFERENCES, j9.LEAVES))
    except Unreadable:
        return False
    as_stored = replace(
        calculator.layout(parent),
        size=parent.size,
        lock_offset=parent.numbers(reader.memory.word_size)["lockOffset"],
        backfill_offset=min(max(parent.backfill_offset, header), header + parent.size),
        finalize_link_offset=parent.finalize_link_offset,
        self_referencing=(parent.self_referencing_1 or 0, parent.self_referencing_2 or 0),
        references=references.bits if references else 0,
        leaves=leaves.bits if leaves else 0,
    )
    return not _differences(reader, ram, j9.lay_out(calculator.spec(ram), as_stored, calculator.settings), Damage())
