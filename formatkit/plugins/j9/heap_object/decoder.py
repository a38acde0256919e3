"""An object as a tree. Its class's description bits say which slots are references, and its layout names them."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import BadDataError, FaultError, Finding, InputError, LazyNodes, Link, Node, Place, bit_node, plural
from formatkit.jvm import Damage, Unreadable, as_warnings, j9, or_none
from formatkit.plugins.j9.heap_object import HeapObjects

# Codes for `j9.packer`. A field of any of the first four types fills a slot of 4 bytes.
_ELEMENT_CODES = {"Z": "B", "B": "b", "C": "H", "S": "h", "I": "i", "F": "f", "J": "q", "D": "d"}
_FIELD_CODES = _ELEMENT_CODES | dict.fromkeys("ZBCS", "i")
_UNSIGNED_CODES = {4: "I", 8: "Q"}
_MOST_REFERENCES_CHECKED = 10_000


def places(vm: j9.Vm, address: int) -> Iterator[Place]:
    # The VM's own structures are full of pointers to classes, and the heap lies in no tagged block.
    if not j9.blocks_at(vm.input, address) and (found := j9.object_around(vm, address)):
        yield Place(HeapObjects.name, found.address, found.size, f"object of {_title(vm, found)}")


def tree(vm: j9.Vm, at: int) -> Node:
    found = _object_at(vm, at)
    root = Node("object", text=_title(vm, found), at=found.address, size=found.size, children=_header(vm, found))
    if found.length is None:
        damage = Damage()
        root.add(*_fields(vm, found, damage))
        root.findings += damage.findings
    else:
        root.add(Node("length", found.length, at=found.length_at, size=4), _elements(vm, found))
    return root


def _object_at(vm: j9.Vm, at: int) -> j9.HeapObject:
    if found := j9.object_around(vm, at):
        return found
    try:
        return j9.read_object(vm, at)
    except BadDataError as error:
        raise InputError(f"there is no object at {at:#x}: {error}; `formatkit whatis` says what is there") from None


def _title(vm: j9.Vm, found: j9.HeapObject) -> str:
    name = or_none(j9.ram_reader(vm).name, found.ram) or "?"
    return name if found.length is None else f"{name}, {plural(found.length, 'element')}"


def _header(vm: j9.Vm, found: j9.HeapObject) -> list[Node]:
    memory, at, size = vm.memory, found.address, vm.reference_size
    pointer_bits = (1 << (8 * size)) - 1 - j9.HEADER_FLAGS
    clazz = bit_node("clazz", found.ram.address, memory, at, size, pointer_bits, "address")
    clazz.text, clazz.link = or_none(j9.ram_reader(vm).name, found.ram), Link(found.ram.address, "j9.ramclass")
    return [clazz, bit_node("flags", memory.integer(at, size) & j9.HEADER_FLAGS, memory, at, size, j9.HEADER_FLAGS)]


def _fields(vm: j9.Vm, found: j9.HeapObject, damage: Damage) -> list[Node]:
    ram, width, unnamed = found.ram, vm.reference_size, Damage()
    description = damage.attempt(j9.REFERENCES, found.address, j9.ram_reader(vm).description, ram, j9.REFERENCES)
    marked = {width * (slot + 1) for slot in description.marked()} if description else set()
    layout = unnamed.attempt("the fields have no names", found.address, j9.layout_calculator(vm).layout, ram)
    damage.add(*as_warnings(unnamed.findings))
    nodes: dict[str, Node] = {}
    unclaimed = set(marked if layout else range(width, found.size, width))
    # A class's own field keeps its name, and one that it hides is named after its class too.
    for field in reversed(layout.fields if layout else ()):
        name = field.name if field.name not in nodes else f"{field.declared_in}::{field.name}"
        nodes[name] = _field(vm, name, found.address + field.offset, field, field.offset in marked)
        unclaimed.discard(field.offset)
    for offset in unclaimed:
        name, at = f"offset_{offset}", found.address + offset
        nodes[name] = _reference(vm, name, at) if offset in marked else _number(vm, name, at, _UNSIGNED_CODES[width])
    return sorted(nodes.values(), key=lambda node: node.at or 0)


def _field(vm: j9.Vm, name: str, at: int, field: j9.PlacedField, is_marked: bool) -> Node:
    if is_marked:
        node = _reference(vm, name, at)
    elif field.signature in _FIELD_CODES and not field.hidden:
        node = _typed(_number(vm, name, at, _FIELD_CODES[field.signature]), field.signature)
    else:
        node = _number(vm, name, at, _UNSIGNED_CODES[field.size])
    node.doc = f"{field.signature}, {'added by the VM to' if field.hidden else 'declared in'} {field.declared_in}"
    if not is_marked and field.signature not in _FIELD_CODES:
        problem = "it is declared as a reference, but its class does not mark it as one"
        node.findings.append(Finding("warning", problem, None, at, field.size))
    return node


def _elements(vm: j9.Vm, found: j9.HeapObject) -> Node:
    places, code = found.elements, _ELEMENT_CODES.get(found.element)
    if found.length and not places:
        return Node("elements", text="kept apart from the array by the collector, and not read")

    def element(index: int) -> Node:
        name, at = f"[{index}]", places[index]
        return _typed(_number(vm, name, at, code), found.element) if code else _reference(vm, name, at)

    size = len(places) * places.step
    present = places[: vm.memory.present(places.start, size) // places.step]
    checked = () if code else range(min(len(present), _MOST_REFERENCES_CHECKED))
    children = LazyNodes(len(present), element, damaged=checked)
    node = Node("elements", kind="array", at=places.start or None, size=size, children=children)
    return node if len(present) == len(places) else node.fail(vm.memory.fault(places[len(present)]))


def _number(vm: j9.Vm, name: str, at: int, code: str) -> Node:
    layout = j9.packer(vm.memory, code)
    node = Node(name, at=at, size=layout.size)
    try:
        (node.value,) = layout.unpack(vm.memory.read(at, layout.size))
    except FaultError as error:
        node.fail(error)
    return node


def _typed(node: Node, signature: str) -> Node:
    if signature == "Z" and node.value in (0, 1):
        node.value = bool(node.value)
    elif signature == "C" and isinstance(node.value, int) and 0 <= node.value <= 0xFFFF:
        node.text = f"'{chr(node.value)}'"
    return node


def _reference(vm: j9.Vm, name: str, at: int) -> Node:
    node = Node(name, at=at, size=vm.reference_size, kind="address")
    try:
        node.value = target = j9.read_reference(vm, at)
    except FaultError as error:
        return node.fail(error)
    try:
        node.text = _title(vm, j9.read_object(vm, target)) if target else "null"
        node.link = Link(target, HeapObjects.name) if target else None
    except Unreadable as error:
        is_missing = isinstance(error, FaultError) and error.reason == "missing"
        problem = "its object can't be read" if is_missing else "it is marked as a reference, but holds no object"
        node.findings.append(Finding("warning" if is_missing else "error", f"{problem}: {error}", None, at, node.size))
    return node
