"""One ROM class as a tree."""

from __future__ import annotations

from formatkit import BadDataError, Input, Node
from formatkit.jvm.j9.flags import ClassFlag, ExtraClassFlag, flag_text
from formatkit.jvm.j9.report import or_none
from formatkit.jvm.j9.rom import RomClass, RomReader
from formatkit.jvm.j9.rom_index import class_around
from formatkit.plugins.j9.romclass import nodes
from formatkit.plugins.j9.romclass.checks import check_header
from formatkit.plugins.j9.romclass.member_tree import MemberTrees
from formatkit.plugins.j9.romclass.pool_tree import constant_pool


def decode(input: Input, at: int) -> Node:
    reader = input.cached(RomReader)
    rom = class_around(input, at) or reader.read(at)
    name = or_none(reader.text, rom.name_at)
    members = MemberTrees(input, rom)
    children = [
        _header(input, reader, rom),
        constant_pool(reader, rom),
        _names(reader, "interfaces", rom.interfaces_at, rom.interface_count),
        _names(reader, "inner_classes", rom.inner_classes_at, rom.inner_class_count),
        members.fields(),
        members.methods(),
    ]
    return Node("rom_class", text=name, at=rom.address, size=rom.size, children=children)


def _header(input: Input, reader: RomReader, rom: RomClass) -> Node:
    header = reader.vm.layouts.node(rom.address, "J9ROMClass")
    header.name = "header"
    texts = {
        "modifiers": flag_text(rom.modifiers, ClassFlag),
        "extraModifiers": flag_text(rom.extra_modifiers, ExtraClassFlag),
    }
    names = {"className": rom.name_at, "superclassName": rom.superclass_at, "outerClassName": rom.outer_class_at}
    for node in header:
        node.text = texts.get(node.name)
        if address := names.get(node.name):
            node.text = or_none(reader.text, address)
        if node.name in ("romMethods", "romFields") and rom.modifiers & (ClassFlag.ARRAY | ClassFlag.PRIMITIVE):
            node.value, node.kind, node.link = input.memory.u32(node.at or 0), "value", None
            node.text = "no pointer in an array or primitive type"
    for finding in check_header(input, rom):
        (header.locate(finding.damage_at or 0) or [header])[-1].findings.append(finding)
    return header


def _names(reader: RomReader, name: str, at: int, count: int) -> Node:
    try:
        return nodes.strings(reader, name, reader.name_pointers(at, count)) if count else Node(name, kind="array")
    except BadDataError as error:
        return Node(name, kind="array").fail(error)
