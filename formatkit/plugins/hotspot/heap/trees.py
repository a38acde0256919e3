"""One object as a tree tied to its bytes, and as a place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from formatkit import BadDataError, Finding, InputError, LazyNodes, Link, Node, Place, bit_node, plural
from formatkit.jvm import Unreadable, hotspot, or_none
from formatkit.plugins.hotspot import java_type, link_to
from formatkit.plugins.hotspot.heap import JavaObjects
from formatkit.plugins.hotspot.heap.wording import STRING, describe, primitive

_LENGTH_SIZE = 4
_LONGEST_TEXT = 1 << 20
_POINTER_NAMES = {"biased": "thread", "locked": "lock_record", "inflated": "monitor", "forwarded": "forwardee"}


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    heap = hotspot.heap_range(vm)
    space = None if hotspot.why_unwalkable(vm) else hotspot.space_at(vm, address)
    where = f"Java heap, {space.name}" if space else "Java heap"
    if space is None and not hotspot.why_unwalkable(vm):
        where += ", where nothing is allocated"
    extent = space.used if space else heap
    yield Place("hotspot.heap", extent.start, len(extent), where)
    if found := hotspot.object_holding(vm, address):
        yield Place(JavaObjects.name, found.address, found.size, _title(vm, found))


def ranges(vm: hotspot.Vm) -> Iterator[range]:
    """A snapshot also keeps what is read here, which names fields and source files."""
    objects = hotspot.oops(vm)
    for klass in hotspot.all_classes(vm).items:
        for read in (objects.layout, objects.statics, objects.superclasses, partial(hotspot.source_file, vm)):
            or_none(read, klass.address)
        or_none(objects.mirrored, or_none(objects.mirror, klass.address) or 0)
    return (space.used for space in hotspot.heap_spaces(vm).items)


def tree(vm: hotspot.Vm, at: int) -> Node:
    if lack := vm.layouts.lacking(JavaObjects.requires):
        raise InputError(f"{JavaObjects.name} is unavailable: {lack}")
    if at not in hotspot.heap_range(vm):
        raise InputError(f"{at:#x} is not in the Java heap; `formatkit whatis` says what it is")
    if not vm.memory.has(at):
        raise vm.memory.fault(at)
    if (found := hotspot.object_holding(vm, at) or hotspot.object_at(vm, at)) is None:
        return _no_object(vm, at)
    oop, row = found.address, hotspot.object_classes(vm).rows[found.index]
    root = Node("object", text=_title(vm, found), at=oop, size=found.size, children=[_header(vm, oop, row.klass)])
    if row.element:
        return root.add(*_array(vm, found, row))
    root.add(Node("fields", children=lambda: _instance_fields(vm, oop, row)))
    if row.form == hotspot.Form.MIRROR and (klass := or_none(hotspot.oops(vm).mirrored, oop)):
        root.add(Node("statics", children=lambda: _fields(vm, oop, hotspot.oops(vm).statics(klass).values())))
    if row.form == hotspot.Form.STACK_CHUNK:
        root.add(
            Node("stack", text="a virtual thread's frames", at=oop + row.base_size, size=found.size - row.base_size)
        )
    name = hotspot.object_classes(vm).name(found.index)
    if name == STRING and (text := or_none(hotspot.oops(vm).text, oop, _LONGEST_TEXT)) is not None:
        root.add(Node("text", text))
    return root


def _title(vm: hotspot.Vm, found: hotspot.HeapObject) -> str:
    return or_none(describe, vm, found.address) or hotspot.object_classes(vm).name(found.index)


def _no_object(vm: hotspot.Vm, at: int) -> Node:
    objects = hotspot.oops(vm)
    if not hotspot.why_unwalkable(vm) and hotspot.space_at(vm, at) is None:
        raise InputError(f"nothing is allocated at {at:#x} in the Java heap")
    root = Node("object", at=at, size=objects.header_size, children=[_header(vm, at, None)])
    before = or_none(hotspot.object_holding, vm, at - 1)
    problem = f"no object with a sound header is at {at:#x}; {hotspot.overrun_text(vm, before)}"
    return root.fail(BadDataError(problem, at, objects.header_size))


def _header(vm: hotspot.Vm, oop: int, klass: int | None) -> Node:
    objects, word = hotspot.oops(vm), vm.memory.word_size
    mark = hotspot.marks(vm).read(oop)
    mark_node = Node("mark", mark.value, text=mark.state, at=oop, size=word, kind="address", type_name="markWord")
    mark_node.children = lambda: _mark_fields(vm, oop, mark)
    cell = objects.klass_cell(oop)
    pointer = Node("klass", objects.stored_klass(oop), at=cell.start, size=len(cell), kind="address")
    if bits := hotspot.marks(vm).fields.get("klass"):
        pointer = bit_node("klass", pointer.value, vm.memory, oop, word, bits, "address")
    if klass:
        pointer.text, pointer.link = vm.names.class_or_address(klass), link_to(klass, "Klass")
    header = Node("header", at=oop, size=objects.header_size, children=[mark_node, pointer])
    if klass and (mirror := or_none(objects.mirror, klass)):
        header.add(Node("mirror", mirror, text="its static fields", kind="address", link=link_to(mirror, "oopDesc")))
    return header


def _mark_fields(vm: hotspot.Vm, oop: int, mark: hotspot.Mark) -> Iterator[Node]:
    memory, word, marks = vm.memory, vm.memory.word_size, hotspot.marks(vm)
    lock = bit_node("lock", mark.value & marks.lock_bits, memory, oop, word, marks.lock_bits, "enum")
    lock.text = mark.state
    yield lock
    if mark.pointer:
        link = link_to(mark.pointer, "ObjectMonitor") if mark.state == "inflated" else Link(mark.pointer)
        yield Node(_POINTER_NAMES[mark.state], mark.pointer, kind="address", link=link)
    if mark.header_at is None or not memory.has(mark.header_at, word):
        return
    # A biased object has no hash.
    for name in ("age",) if mark.state == "biased" else ("age", "hash"):
        bits = marks.fields[name]
        value = (memory.word(mark.header_at) & bits) // (bits & -bits)
        node = bit_node(name, value, memory, mark.header_at, word, bits)
        node.text = "none yet" if name == "hash" and not value else None
        yield node


def _array(vm: hotspot.Vm, found: hotspot.HeapObject, row: hotspot.ObjectClass) -> Iterator[Node]:
    first, element = found.address + row.base_size, row.element or "L"

    def element_node(index: int) -> Node:
        return _value(vm, f"[{index}]", first + (index << row.shift), element)

    yield Node("length", found.length, at=found.address + hotspot.oops(vm).header_size, size=_LENGTH_SIZE)
    elements = Node("elements", at=first, size=found.length << row.shift, kind="array")
    readable = vm.memory.present(first, found.length << row.shift) >> row.shift
    elements.children = LazyNodes(found.length, element_node, damaged=())
    if readable < found.length:
        what = f"only the first {plural(readable, 'element')} can be read for certain"
        elements.findings.append(Finding.from_error(vm.memory.fault(first + (readable << row.shift)), what))
    yield elements


def _instance_fields(vm: hotspot.Vm, oop: int, row: hotspot.ObjectClass) -> Iterator[Node]:
    """The VM adds fields of its own to a few classes, and does not describe them. An oop map has the references."""
    layout = hotspot.oops(vm).layout(row.klass)
    injected = (offset for offset in hotspot.reference_offsets(vm, row) if offset not in layout)
    unnamed = (hotspot.JavaField(f"<+{offset}>", "L", offset, False, row.klass) for offset in injected)
    return _fields(vm, oop, [*layout.values(), *unnamed])


def _fields(vm: hotspot.Vm, oop: int, fields: Iterable[hotspot.JavaField]) -> Iterator[Node]:
    """In order of address. One that a subclass hides is named with its class."""
    named, later = [], Counter[str]()
    for field in reversed(list(fields)):
        named.append((field, f"{vm.names.class_or_address(field.holder)}::" if later[field.name] else ""))
        later[field.name] += 1
    for field, prefix in sorted(named, key=lambda pair: pair[0].offset):
        node = _value(vm, prefix + field.name, oop + field.offset, field.signature)
        node.doc = f"{field.signature}, declared in {vm.names.class_or_address(field.holder)}"
        yield node


def _value(vm: hotspot.Vm, name: str, at: int, signature: str) -> Node:
    objects = hotspot.oops(vm)
    if signature in hotspot.PRIMITIVE_CODES:
        value, text = primitive(vm, at, signature)
        return Node(
            name, value, text=text, at=at, size=hotspot.PRIMITIVE_SIZES[signature], type_name=java_type(signature)
        )
    node = Node(
        name, 0, text="null", at=at, size=objects.reference_size, kind="address", type_name=java_type(signature)
    )
    try:
        if target := objects.reference(at):
            node.value, node.text = target, None
            node.text, node.link = describe(vm, target), link_to(target, "oopDesc")
    except Unreadable as error:
        finding = Finding.from_error(error, "it leads to no object")
        node.findings.append(replace(finding, damage_at=at, damage_size=node.size))
    return node
