"""RAM classes and their fields as rows, as places, and as trees with the layout of their instances."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from formatkit import Finding, Grid, Labels, LazyNodes, Link, Node, Place, Table, bit_node, plural
from formatkit.jvm import Damage, as_warnings, j9, or_none
from formatkit.lazy import numpy as np
from formatkit.plugins.j9.ramclass import Fields, RamClasses
from formatkit.plugins.j9.ramclass.checks import check_layout

# Of a slot's roles, the picture shows the last.
_ROLES = ("padding", "reference", "leaf", "data", "lockword", "finalize link", "self-referencing", "backfill gap")
_DATA = "data"
_WHY_NO_LOCKWORD = {
    "array": "an array never has one",
    "primitive": "a primitive type has no instances",
    "interface": "an interface has no instances of its own",
}


def class_table(vm: j9.Vm) -> Table:
    columns, reader, damage = RamClasses.columns, j9.ram_reader(vm), Damage()
    classes = j9.all_ram_classes(vm).items
    rows = [_row(reader, ram, damage) for ram in classes]

    def reason(index: int) -> str | None:
        layout = _layout(vm, classes[index], Damage())
        return layout.lockword.reason if layout else _WHY_NO_LOCKWORD.get(rows[index]["kind"])

    data = {column.name: [row.get(column.name) for row in rows] for column in columns}
    reasons = {"lockword_reason": Labels(np.arange(len(rows)), reason)}
    return Table(columns, {**data, **reasons}, [*_walk_findings(vm), *damage.findings])


def field_table(vm: j9.Vm) -> Table:
    damage = Damage(j9.layout_calculator(vm).findings)
    found = [(ram, layout) for ram in j9.all_ram_classes(vm).items if (layout := _layout(vm, ram, damage))]
    counts = np.array([len(layout.fields) for _, layout in found], np.intp)
    owners = np.repeat(np.arange(len(found)), counts)
    addresses = np.array([ram.address for ram, _ in found], np.uint64)[owners]
    fields = [field for _, layout in found for field in layout.fields]
    data = {name: [field[position] for field in fields] for position, name in enumerate(j9.PlacedField._fields)}
    classes: dict[str, Any] = {
        "at": addresses,
        "ramclass": addresses,
        "class": Labels(owners, [layout.name for _, layout in found]),
    }
    return Table(Fields.columns, {**data, **classes}, [*_walk_findings(vm), *damage.findings])


def places(vm: j9.Vm, address: int) -> Iterator[Place]:
    if ram := j9.ram_class_at(vm, address):
        reader = j9.ram_reader(vm)
        name = or_none(reader.name, ram) or "?"
        yield Place(RamClasses.name, ram.address, reader.size, f"RAM class {name}")


def _walk_findings(vm: j9.Vm) -> list[Finding]:
    return [*j9.class_segments(vm).findings, *j9.all_ram_classes(vm).findings]


def _layout(vm: j9.Vm, ram: j9.RamClass, damage: Damage) -> j9.ObjectLayout | None:
    with damage.reading("the layout", ram.address):
        if j9.ram_reader(vm).kind(ram) == "class":
            return j9.layout_calculator(vm).layout(ram)
    return None


def _row(reader: j9.RamReader, ram: j9.RamClass, damage: Damage) -> dict[str, Any]:
    kind = damage.attempt("its ROM class", ram.address, reader.kind, ram)
    row = {
        "at": ram.address,
        "address": ram.address,
        "name": damage.attempt("the name", ram.address, reader.name, ram) if kind else None,
        "kind": kind,
        "state": ram.state,
        "rom_class": ram.rom_class,
        "loader": ram.loader,
        "superclass": damage.attempt("the superclass", ram.address, reader.superclass, ram) or None,
    }
    # In any other kind of class these words mean other things.
    return row | _layout_cells(reader, ram, damage) if kind == "class" else row


def _layout_cells(reader: j9.RamReader, ram: j9.RamClass, damage: Damage) -> dict[str, Any]:
    def offsets(field: str) -> list[int] | None:
        description = damage.attempt(field, ram.address, reader.description, ram, field)
        return [reader.vm.reference_size * (slot + 1) for slot in description.marked()] if description else None

    numbers = ram.numbers(reader.memory.word_size)
    return {
        "size": ram.size,
        "lock_offset": numbers["lockOffset"],
        "backfill_offset": numbers["backfillOffset"],
        "finalize_link_offset": numbers["finalizeLinkOffset"],
        "self_referencing": [offset for name, offset in numbers.items() if name.startswith("self")] or None,
        "reference_offsets": offsets(j9.REFERENCES),
        "leaf_offsets": offsets(j9.LEAVES),
    }


def fields_tree(vm: j9.Vm, at: int) -> Node:
    root = tree(vm, at)
    root.focus = "fields" if root.get("fields") else None
    return root


def tree(vm: j9.Vm, at: int) -> Node:
    reader, damage = j9.ram_reader(vm), Damage()
    ram = reader.read(at) if reader.has_eyecatcher(at) else j9.ram_class_at(vm, at) or reader.read(at)
    root = Node("ram_class", at=ram.address, size=reader.size, children=list(_identity(reader, ram, damage)))
    if wrong_eyecatcher := reader.check_eyecatcher(ram):
        damage.add(wrong_eyecatcher)
    if kind := damage.attempt("its ROM class", ram.address, reader.kind, ram):
        name = damage.attempt("the name", ram.address, reader.name, ram) or "?"
        root.text = f"{kind} {name}" + ("" if ram.state == "loaded" else f", {ram.state}")
    if kind == "class":
        root.add(*_instance(vm, ram, damage))
    elif kind:
        root.add(Node("lockword", text=f"none: {_WHY_NO_LOCKWORD[kind]}"))
    for finding in damage.findings:
        holder = next((node for node in root if node.covers(finding.damage_at or 0)), root)
        holder.findings.append(finding)
    return root


def _field(
    reader: j9.RamReader, ram: j9.RamClass, name: str, text: str | None = None, link: Link | None = None
) -> Node:
    node = reader.vm.layouts.field_node(ram.address, "J9Class", name)
    node.text, node.link = text, link or node.link
    return node


def _identity(reader: j9.RamReader, ram: j9.RamClass, damage: Damage) -> Iterator[Node]:
    yield _field(reader, ram, "eyecatcher", f"{ram.eyecatcher:#x}")
    yield _field(reader, ram, "romClass", link=Link(ram.rom_class, "j9.romclass"))
    yield _field(reader, ram, "superclasses")
    if parent := damage.attempt("the superclass", ram.address, reader.superclass, ram):
        name = damage.attempt("the superclass", ram.address, lambda: reader.name(reader.read(parent)))
        at, size = ram.superclasses + (ram.depth - 1) * reader.memory.word_size, reader.memory.word_size
        yield Node("superclass", parent, kind="address", text=name, at=at, size=size, link=Link(parent, "j9.ramclass"))
    yield _field(reader, ram, "classDepthAndFlags", f"depth {ram.depth}")
    yield _field(reader, ram, "classLoader", link=Link(ram.loader, "struct", {"type": "J9ClassLoader"}))
    stored = reader.vm.object("J9Class", ram.address)
    if stored.has("classObject") and (mirror := or_none(stored.classObject.value)):
        yield _field(reader, ram, "classObject", link=Link(mirror, "j9.object"))


def _instance(vm: j9.Vm, ram: j9.RamClass, damage: Damage) -> Iterator[Node]:
    reader, unchecked = j9.ram_reader(vm), Damage()
    layout = unchecked.attempt("the fields are not known", ram.address, j9.layout_calculator(vm).layout, ram)
    damage.add(*as_warnings(unchecked.findings))
    if layout and ram.state == "loaded" and not j9.layout_calculator(vm).findings:
        check_layout(vm, ram, damage)
    for name, value in ram.numbers(reader.memory.word_size).items():
        node = _field(reader, ram, name, _meaning(name, value, ram.size, reader.vm.reference_size, layout))
        node.value = value
        yield node
    references, leaves = (
        damage.attempt(f, ram.address, reader.description, ram, f) for f in (j9.REFERENCES, j9.LEAVES)
    )
    yield _description(reader, ram, j9.REFERENCES, references, "reference")
    if ram.leaf_description is not None:
        yield _description(reader, ram, j9.LEAVES, leaves, "leaf", "leaves")
    if references:
        yield _Slots(reader, ram, references, leaves, layout).node()
    if layout:
        yield Node("fields", kind="array", children=[_field_node(n, field) for n, field in enumerate(layout.fields)])


def _meaning(name: str, value: int, size: int, header: int, layout: j9.ObjectLayout | None) -> str | None:
    if name == "totalInstanceSize":
        return f"{plural(size + header, 'byte')} with the header"
    if name == "lockOffset":
        state = "no lockword" if value == j9.NO_LOCKWORD else "has a lockword"
        return f"{state}: {layout.lockword.reason}" if layout and layout.lock_offset == value else state
    if name == "backfillOffset":
        return "no gap" if value == size + header else "4 free bytes, which a subclass may take"
    if not value:
        return "none"
    return next((field.name for field in layout.fields if field.offset == value), None) if layout else None


def _description(
    reader: j9.RamReader, ram: j9.RamClass, field: str, description: j9.InstanceDescription | None, *nouns: str
) -> Node:
    node = _field(reader, ram, field)
    if description:
        words = plural(description.size(reader.memory.word_size) // reader.memory.word_size, "word")
        form = "tagged" if description.shift else f"points at {words}"
        node.text = f"{form}: {plural(len(description.marked()), *nouns)} in {plural(description.slots, 'slot')}"
        node.link = None if description.shift else node.link
    return node


def _field_node(index: int, field: j9.PlacedField) -> Node:
    origin = f"{'hidden, added to' if field.hidden else 'declared in'} {field.declared_in}"
    return Node(f"[{index}]", field.offset, text=f"{field.name} {field.signature}, {origin}")


class _Slots:
    """An instance slot by slot. Each slot's node is its bit in the class's description.

    The roles come from what the J9Class stores, and the names from the calculated `layout`, if there is one.
    """

    def __init__(
        self,
        reader: j9.RamReader,
        ram: j9.RamClass,
        references: j9.InstanceDescription,
        leaves: j9.InstanceDescription | None,
        layout: j9.ObjectLayout | None,
    ) -> None:
        self._memory = reader.memory
        self._width = reader.vm.reference_size
        self._references = references
        self._has_layout = layout is not None
        self._fields: defaultdict[int, list[j9.PlacedField]] = defaultdict(list)
        for field in layout.fields if layout else ():
            for offset in range(field.offset, field.offset + field.size, self._width):
                self._fields[self._slot(offset)].append(field)
        offsets = {
            "lockword": [ram.lock_offset],
            "finalize link": [ram.finalize_link_offset],
            "self-referencing": [ram.self_referencing_1 or 0, ram.self_referencing_2 or 0],
            "backfill gap": [ram.backfill_offset],
        }
        marked = {"reference": references.marked(), "leaf": leaves.marked() if leaves else []}
        self._roles: defaultdict[int, list[str]] = defaultdict(list)
        for role, slots in (marked | {role: list(map(self._slot, some)) for role, some in offsets.items()}).items():
            for slot in slots:
                self._roles[slot].append(role)

    def node(self) -> Node:
        count, size = self._references.slots, self._references.size(self._memory.word_size)
        cells = bytearray([_ROLES.index("padding" if self._has_layout else _DATA)]) * count
        for slot in self._fields.keys() | self._roles.keys():
            if 0 <= slot < count:
                cells[slot] = _ROLES.index(self._roles_of(slot)[-1])
        children = LazyNodes(count, self._slot_node, ordered=False, damaged=())
        grid = Grid(_ROLES, bytes(cells)) if count else None
        return Node("slots", kind="array", at=self._references.at, size=size, children=children, grid=grid)

    def _slot(self, offset: int) -> int:
        return offset // self._width - 1

    def _roles_of(self, slot: int) -> list[str]:
        roles = self._roles.get(slot, [])
        # With references of 8 bytes, the gap shares its slot with a field.
        if roles == ["backfill gap"] and slot in self._fields:
            return [_DATA, *roles]
        return roles or ["padding" if self._has_layout and slot not in self._fields else _DATA]

    def _slot_node(self, slot: int) -> Node:
        size, value = self._memory.word_size, (self._references.bits >> slot) & 1
        word, bit = self._references.bit(slot, size)
        stored = word < self._references.at + self._references.size(size)
        node = bit_node(f"[{slot}]", value, self._memory, word, size, bit) if stored else Node(f"[{slot}]", value)
        roles = self._roles_of(slot)
        named = (field for field in self._fields.get(slot, ()) if not field.hidden or _DATA in roles)
        names = ", ".join(f"{field.name} {field.signature}" for field in named)
        node.text = f"offset {(slot + 1) * self._width}, {', '.join(roles)}" + (f": {names}" if names else "")
        return node
