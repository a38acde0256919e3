"""One RAM class as a tree, with the layout of its instances."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Input, Link, Node, plural
from formatkit.jvm.j9.class_layouts import Calculator
from formatkit.jvm.j9.object_model import NO_LOCKWORD, ObjectLayout, PlacedField
from formatkit.jvm.j9.ram import EYECATCHER, RamClass, RamReader, eyecatcher_finding
from formatkit.jvm.j9.report import Report, as_warnings
from formatkit.plugins.j9.ramclass.checks import check_layout
from formatkit.plugins.j9.ramclass.listing import WHY_NO_LOCKWORD, class_around
from formatkit.plugins.j9.ramclass.slots import Slots
from formatkit.plugins.j9.ramclass.stored import LEAVES, REFERENCES, Description, read_description, stored_numbers


def decode(input: Input, at: int) -> Node:
    reader, report = input.cached(RamReader), Report(input)
    ram = reader.read(at) if _has_eyecatcher(reader, at) else class_around(input, at) or reader.read(at)
    root = Node("ram_class", at=ram.address, size=reader.size, children=list(_identity(reader, ram, report)))
    if ram.eyecatcher != EYECATCHER:
        report.add(eyecatcher_finding(reader, ram))
    if kind := report.attempt("its ROM class", ram.address, reader.kind, ram):
        name = report.attempt("the name", ram.address, reader.name, ram) or "?"
        root.text = f"{kind} {name}" + ("" if ram.state == "loaded" else f", {ram.state}")
    if kind == "class":
        root.add(*_instance(input, ram, report))
    elif kind:
        root.add(Node("lockword", text=f"none: {WHY_NO_LOCKWORD[kind]}"))
    for finding in dict.fromkeys(report.findings):
        holder = next((node for node in root if node.covers(finding.damage_at or 0)), root)
        holder.findings.append(finding)
    return root


def _has_eyecatcher(reader: RamReader, at: int) -> bool:
    memory = reader.memory
    stored = memory.peek(at + reader.vm.layouts.offset("J9Class", "eyecatcher"), memory.word_size).data
    return int.from_bytes(stored, memory.endian) == EYECATCHER


def _field(reader: RamReader, ram: RamClass, name: str, text: str | None = None, link: Link | None = None) -> Node:
    node = reader.vm.layouts.field_node(ram.address, "J9Class", name)
    node.text, node.link = text, link or node.link
    return node


def _identity(reader: RamReader, ram: RamClass, report: Report) -> Iterator[Node]:
    yield _field(reader, ram, "eyecatcher", f"{ram.eyecatcher:#x}")
    yield _field(reader, ram, "romClass", link=Link(ram.rom_class, "j9.romclass"))
    yield _field(reader, ram, "superclasses")
    if parent := report.attempt("the superclass", ram.address, reader.superclass, ram):
        name = report.attempt("the superclass", ram.address, lambda: reader.name(reader.read(parent)))
        at, size = ram.superclasses + (ram.depth - 1) * reader.memory.word_size, reader.memory.word_size
        yield Node("superclass", parent, kind="address", text=name, at=at, size=size, link=Link(parent, "j9.ramclass"))
    yield _field(reader, ram, "classDepthAndFlags", f"depth {ram.depth}")
    yield _field(reader, ram, "classLoader", link=Link(ram.loader, "struct", {"type": "J9ClassLoader"}))


def _instance(input: Input, ram: RamClass, report: Report) -> Iterator[Node]:
    reader, unchecked = input.cached(RamReader), Report(input)
    layout = unchecked.attempt("the fields are not known", ram.address, input.cached(Calculator).layout, ram)
    report.add(*as_warnings(unchecked.findings))
    if layout and ram.state == "loaded":
        check_layout(input, ram, report)
    for name, value in stored_numbers(reader, ram).items():
        node = _field(reader, ram, name, _meaning(name, value, ram.size, reader.vm.reference_size, layout))
        node.value = value
        yield node
    references, leaves = (
        report.attempt(f, ram.address, read_description, reader, ram, f) for f in (REFERENCES, LEAVES)
    )
    yield _description(reader, ram, REFERENCES, references, "reference")
    if ram.leaf_description is not None:
        yield _description(reader, ram, LEAVES, leaves, "leaf", "leaves")
    if references:
        yield Slots(reader, ram, references, leaves, layout).node()
    if layout:
        yield Node("fields", kind="array", children=[_field_node(n, field) for n, field in enumerate(layout.fields)])


def _meaning(name: str, value: int, size: int, header: int, layout: ObjectLayout | None) -> str | None:
    if name == "totalInstanceSize":
        return f"{plural(size + header, 'byte')} with the header"
    if name == "lockOffset":
        state = "no lockword" if value == NO_LOCKWORD else "has a lockword"
        return f"{state}: {layout.lockword.reason}" if layout and layout.lock_offset == value else state
    if name == "backfillOffset":
        return "no gap" if value == size + header else "4 free bytes, which a subclass may take"
    if not value:
        return "none"
    return next((field.name for field in layout.fields if field.offset == value), None) if layout else None


def _description(reader: RamReader, ram: RamClass, field: str, description: Description | None, *nouns: str) -> Node:
    node = _field(reader, ram, field)
    if description:
        words = plural(description.size(reader.memory.word_size) // reader.memory.word_size, "word")
        form = "tagged" if description.shift else f"points at {words}"
        node.text = f"{form}: {plural(len(description.marked()), *nouns)} in {plural(description.slots, 'slot')}"
        node.link = None if description.shift else node.link
    return node


def _field_node(index: int, field: PlacedField) -> Node:
    origin = f"{'hidden, added to' if field.hidden else 'declared in'} {field.declared_in}"
    return Node(f"[{index}]", field.offset, text=f"{field.name} {field.signature}, {origin}")
