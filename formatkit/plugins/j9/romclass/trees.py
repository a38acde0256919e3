"""One ROM class as a tree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntFlag
from functools import partial

from formatkit import BadDataError, Link, Memory, Node, bit_node, plural
from formatkit.jvm import Unreadable, j9, or_none
from formatkit.plugins.j9.romclass.listing import check_header

_NAMES = {entry.value: entry.name.lower() for entry in j9.Entry}
_NUMBERS: dict[int, str] = {j9.Entry.INT: "i", j9.Entry.FLOAT: "f", j9.Entry.LONG: "q", j9.Entry.DOUBLE: "d"}
_HANDLE_KINDS = dict(
    enumerate(
        ("getField", "getStatic", "putField", "putStatic", "invokeVirtual", "invokeStatic", "invokeSpecial",
         "newInvokeSpecial", "invokeInterface"), 1,
    )
)  # fmt: skip
_HANDLE_KIND_SHIFT = 4
_MODIFIERS_AT = 8
_METHOD_SIZES_AT = 12
_METHOD_SIZES = {
    "max_stack": "H",
    "bytecode_size_low": "H",
    "bytecode_size_high": "B",
    "arg_count": "B",
    "temp_count": "H",
}


def tree(vm: j9.Vm, at: int) -> Node:
    reader = j9.rom_reader(vm)
    rom = j9.rom_class_at(vm, at) or reader.read(at)
    name = or_none(reader.text, rom.name_at)
    members = _MemberTrees(vm, rom)
    children = [
        _header(vm, reader, rom),
        _constant_pool(reader, rom),
        _names(reader, "interfaces", rom.interfaces_at, rom.interface_count),
        _names(reader, "inner_classes", rom.inner_classes_at, rom.inner_class_count),
        members.fields(),
        members.methods(),
    ]
    return Node("rom_class", text=name, at=rom.address, size=rom.size, children=children)


def _header(vm: j9.Vm, reader: j9.RomReader, rom: j9.RomClass) -> Node:
    header = reader.vm.layouts.node(rom.address, "J9ROMClass")
    header.name = "header"
    texts = {
        "modifiers": j9.flag_text(rom.modifiers, j9.ClassFlag),
        "extraModifiers": j9.flag_text(rom.extra_modifiers, j9.ExtraClassFlag),
    }
    names = {"className": rom.name_at, "superclassName": rom.superclass_at, "outerClassName": rom.outer_class_at}
    for node in header:
        node.text = texts.get(node.name)
        if address := names.get(node.name):
            node.text = or_none(reader.text, address)
        if node.name in ("romMethods", "romFields") and rom.modifiers & (j9.ClassFlag.ARRAY | j9.ClassFlag.PRIMITIVE):
            node.value, node.kind, node.link = vm.memory.u32(node.at or 0), "value", None
            node.text = "no pointer in an array or primitive type"
    for finding in check_header(vm, rom):
        (header.locate(finding.damage_at or 0) or [header])[-1].findings.append(finding)
    return header


def _names(reader: j9.RomReader, name: str, at: int, count: int) -> Node:
    try:
        return _strings(reader, name, reader.name_pointers(at, count)) if count else Node(name, kind="array")
    except BadDataError as error:
        return Node(name, kind="array").fail(error)


def _constant_pool(reader: j9.RomReader, rom: j9.RomClass) -> Node:
    def entries() -> Iterator[Node]:
        types = reader.entry_types(rom)
        return (_entry(reader, rom, types, index) for index in range(len(types)))

    size = min(j9.ENTRY_SIZE * rom.rom_cp_count, max(0, rom.size - reader.header_size))
    text = f"{plural(rom.ram_cp_count, 'entry', 'entries')} also in RAM"
    return Node("constant_pool", kind="array", text=text, at=reader.entry_address(rom, 0), size=size, children=entries)


def _entry(reader: j9.RomReader, rom: j9.RomClass, types: bytes, index: int) -> Node:
    kind = types[index]
    word, byte = divmod(index, 4)
    type_node = bit_node("type", kind, reader.memory, rom.cp_shape_at + 4 * word, 4, 0xFF << (8 * byte), "enum")
    type_node.text, type_node.mask = _NAMES.get(kind), None
    node = Node(f"[{index}]", at=reader.entry_address(rom, index), size=j9.ENTRY_SIZE, children=[type_node])
    try:
        meaning, children = _contents(reader, rom, types, index)
    except Unreadable as error:
        return node.fail(error)
    node.text = f"{_NAMES.get(kind, f'type {kind}')} {meaning}".strip()
    return node.add(*children)


def _contents(reader: j9.RomReader, rom: j9.RomClass, types: bytes, index: int) -> tuple[str, list[Node]]:
    memory, kind, at = reader.memory, types[index], reader.entry_address(rom, index)
    if kind in j9.TEXT_ENTRIES:
        return reader.text(j9.follow(memory, at)), [_string(reader, "text", at)]
    if kind in _NUMBERS:
        children = _numbers(memory, at, value=_NUMBERS[kind])
        return str(children[0].value), children
    if kind in j9.MEMBER_ENTRIES:
        (owner,) = _numbers(memory, at, class_index="I")
        owner.text = reader.class_name(rom, types, memory.u32(at))
        pair = _pair(reader, at + 4)
        return f"{owner.text}.{pair.text}", [owner, pair]
    if kind == j9.Entry.CONSTANT_DYNAMIC:
        pair = _pair(reader, at)
        return pair.text or "", [pair, *_numbers(memory, at + 4, bootstrap_index_and_type="I")]
    if kind == j9.Entry.METHOD_HANDLE:
        member, handle = _numbers(memory, at, member_index="I", kind_and_type="I")
        handle.text = _HANDLE_KINDS.get(memory.u32(at + 4) >> _HANDLE_KIND_SHIFT)
        return f"{handle.text or '?'} #{memory.u32(at)}", [member, handle]
    return "", []


def _pair(reader: j9.RomReader, at: int) -> Node:
    node = _pointer(reader.memory, "name_and_signature", at)
    node.text = ":".join(reader.name_and_signature(at))
    return node


class _MemberTrees:
    def __init__(self, vm: j9.Vm, rom: j9.RomClass) -> None:
        self._reader = j9.rom_reader(vm)
        self._memory = vm.memory
        self._rom = rom

    def fields(self) -> Node:
        return self._array("fields", self._reader.fields(self._rom), self._field, " ")

    def methods(self) -> Node:
        return self._array("methods", self._reader.methods(self._rom), self._method, "")

    def _array(
        self, name: str, members: Iterable[j9.Member], parts: Callable[[j9.Member], Iterator[Node]], separator: str
    ) -> Node:
        array, children = Node(name, kind="array"), []
        try:
            for index, member in enumerate(members):
                text = separator.join(map(self._label, (member.name_at, member.signature_at)))
                size = member.end - member.address
                children.append(
                    Node(f"[{index}]", text=text, at=member.address, size=size, children=partial(parts, member))
                )
                array.at = array.at or member.address
                array.size = member.end - array.at
        except Unreadable as error:
            array.fail(error)
        return array.add(*children)

    def _label(self, address: int) -> str:
        # The node of the name itself carries the finding.
        return or_none(self._reader.text, address) or "?"

    def _named(self, member: j9.Member) -> Iterator[Node]:
        yield _string(self._reader, "name", member.address)
        yield _string(self._reader, "signature", member.address + j9.SRP_SIZE)

    def _field(self, field: j9.Member) -> Iterator[Node]:
        yield from self._named(field)
        yield _flags(self._memory, "modifiers", field.address + _MODIFIERS_AT, j9.FieldFlag)
        yield from (self._part(field, name, extent) for name, extent in field.parts.items())

    def _method(self, method: j9.Member) -> Iterator[Node]:
        yield from self._named(method)
        yield _flags(self._memory, "modifiers", method.address + _MODIFIERS_AT, j9.MethodFlag)
        yield from _numbers(self._memory, method.address + _METHOD_SIZES_AT, **_METHOD_SIZES)
        yield from (self._part(method, name, extent) for name, extent in method.parts.items())

    def _part(self, member: j9.Member, name: str, extent: range) -> Node:
        memory, at = self._memory, extent.start
        match name:
            case "bytecode":
                text = "a native method's argument types" if member.modifiers & j9.MethodFlag.NATIVE else None
                return Node(name, memory.read(at, len(extent)) if extent else b"", text=text, at=at, size=len(extent))
            case "constant_value":
                return self._constant(member, at)
            case "extended_modifiers":
                return _flags(memory, name, at, j9.ExtendedMethodFlag)
            case "generic_signature":
                return _string(self._reader, name, at)
            case "debug_info" if not memory.u32(at) & 1:
                node = _pointer(memory, name, at)
                node.text = "out of line"
                return node
        details = {"exception_info": self._exception_info, "parameters": self._parameters, "stack_map": self._stack_map}
        return Node(name, at=at, size=len(extent), children=partial(details.get(name, self._sized), extent))

    def _constant(self, field: j9.Member, at: int) -> Node:
        signature = self._label(field.signature_at)
        if field.modifiers & j9.FieldFlag.DOUBLE_SIZE:
            code = "d" if signature == "D" else "q"
        else:
            code = "f" if signature == "F" else "i"
        (node,) = _numbers(self._memory, at, constant_value=code)
        if field.modifiers & j9.FieldFlag.REFERENCE:
            node.text = "an index into the constant pool"
        return node

    def _sized(self, extent: range) -> Iterator[Node]:
        yield from _numbers(self._memory, extent.start, size="I")
        yield Node(
            "data", self._memory.read(extent.start + 4, len(extent) - 4), at=extent.start + 4, size=len(extent) - 4
        )

    def _stack_map(self, extent: range) -> Iterator[Node]:
        at = extent.start + 4
        yield from _numbers(self._memory, extent.start, size="I")
        frames = plural(int.from_bytes(self._memory.read(at, 2), "big"), "frame")
        yield Node("table", text=frames, at=at, size=len(extent) - 4, link=Link(at, "stackmap"))

    def _exception_info(self, extent: range) -> Iterator[Node]:
        yield from _numbers(self._memory, extent.start, catch_count="H", throw_count="H")
        catches = extent[4 : 4 + j9.CATCH_SIZE * self._memory.u16(extent.start)]
        children = [self._catch(index, at) for index, at in enumerate(catches[:: j9.CATCH_SIZE])]
        yield Node("catches", kind="array", at=catches.start, size=len(catches), children=children)
        yield _strings(self._reader, "throws", range(catches.stop, extent.stop, 4))

    def _catch(self, index: int, at: int) -> Node:
        fields = _numbers(self._memory, at, start_pc="I", end_pc="I", handler_pc="I", class_index="I")
        node = Node(f"[{index}]", at=at, size=j9.CATCH_SIZE, children=fields)
        try:
            caught = self._memory.u32(at + 12)
            name = self._reader.class_name(self._rom, self._reader.entry_types(self._rom), caught) if caught else "any"
        except Unreadable as error:
            return node.fail(error)
        node.text = fields[-1].text = name
        return node

    def _parameters(self, extent: range) -> Iterator[Node]:
        def parameter(index: int, at: int) -> Node:
            children = [_string(self._reader, "name", at), *_numbers(self._memory, at + 4, flags="H")]
            return Node(f"[{index}]", at=at, size=j9.PARAMETER_SIZE, children=children)

        yield from _numbers(self._memory, extent.start, count="B")
        children = [parameter(index, at) for index, at in enumerate(extent[1 :: j9.PARAMETER_SIZE])]
        yield Node("list", kind="array", at=extent.start + 1, size=len(extent) - 1, children=children)


def _numbers(memory: Memory, at: int, **codes: str) -> list[Node]:
    """A node for each of some consecutive numbers, which are given by name with their code in the struct module."""
    nodes = []
    for name, code in codes.items():
        layout = j9.packer(memory, code)
        nodes.append(Node(name, layout.unpack(memory.read(at, layout.size))[0], at=at, size=layout.size))
        at += layout.size
    return nodes


def _flags(memory: Memory, name: str, at: int, meanings: type[IntFlag]) -> Node:
    value = memory.u32(at)
    return Node(name, value, text=j9.flag_text(value, meanings), at=at, size=4)


def _pointer(memory: Memory, name: str, at: int) -> Node:
    """An SRP, with its target as the value."""
    target = j9.follow(memory, at)
    return Node(name, target, kind="address", at=at, size=j9.SRP_SIZE, link=Link(target) if target else None)


def _string(reader: j9.RomReader, name: str, at: int) -> Node:
    """An SRP to a J9UTF8, with the text as the value."""
    target = j9.follow(reader.memory, at)
    node = Node(name, at=at, size=j9.SRP_SIZE, link=Link(target) if target else None)
    try:
        node.value = reader.optional_text(target)
    except Unreadable as error:
        node.fail(error)
    return node


def _strings(reader: j9.RomReader, name: str, pointers: range) -> Node:
    return Node(
        name,
        kind="array",
        at=pointers.start,
        size=j9.SRP_SIZE * len(pointers),
        children=lambda: (_string(reader, f"[{index}]", at) for index, at in enumerate(pointers)),
    )
