"""A ROM class's constant pool as a tree."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import BadDataError, FaultError, Node, bit_node, plural
from formatkit.jvm.j9.reading import follow
from formatkit.jvm.j9.rom import ENTRY_SIZE, MEMBER_ENTRIES, TEXT_ENTRIES, Entry, RomClass, RomReader
from formatkit.plugins.j9.romclass import nodes

_NAMES = {entry.value: entry.name.lower() for entry in Entry}
_NUMBERS: dict[int, str] = {Entry.INT: "i", Entry.FLOAT: "f", Entry.LONG: "q", Entry.DOUBLE: "d"}
_HANDLE_KINDS = dict(
    enumerate(
        ("getField", "getStatic", "putField", "putStatic", "invokeVirtual", "invokeStatic", "invokeSpecial",
         "newInvokeSpecial", "invokeInterface"), 1,
    )
)  # fmt: skip
_HANDLE_KIND_SHIFT = 4


def constant_pool(reader: RomReader, rom: RomClass) -> Node:
    def entries() -> Iterator[Node]:
        types = reader.entry_types(rom)
        return (_entry(reader, rom, types, index) for index in range(len(types)))

    size = min(ENTRY_SIZE * rom.rom_cp_count, max(0, rom.size - reader.header_size))
    text = f"{plural(rom.ram_cp_count, 'entry', 'entries')} also in RAM"
    return Node("constant_pool", kind="array", text=text, at=reader.entry_address(rom, 0), size=size, children=entries)


def _entry(reader: RomReader, rom: RomClass, types: bytes, index: int) -> Node:
    kind = types[index]
    type_node = bit_node(
        "type", kind, reader.memory, rom.cp_shape_at + index // 4 * 4, 4, 0xFF << index % 4 * 8, "enum"
    )
    type_node.text, type_node.mask = _NAMES.get(kind), None
    node = Node(f"[{index}]", at=reader.entry_address(rom, index), size=ENTRY_SIZE, children=[type_node])
    try:
        meaning, children = _contents(reader, rom, types, index)
    except (BadDataError, FaultError) as error:
        return node.fail(error)
    node.text = f"{_NAMES.get(kind, f'type {kind}')} {meaning}".strip()
    return node.add(*children)


def _contents(reader: RomReader, rom: RomClass, types: bytes, index: int) -> tuple[str, list[Node]]:
    memory, kind, at = reader.memory, types[index], reader.entry_address(rom, index)
    if kind in TEXT_ENTRIES:
        return reader.text(follow(memory, at)), [nodes.string(reader, "text", at)]
    if kind in _NUMBERS:
        children = nodes.numbers(memory, at, value=_NUMBERS[kind])
        return str(children[0].value), children
    if kind in MEMBER_ENTRIES:
        (owner,) = nodes.numbers(memory, at, class_index="I")
        owner.text = reader.class_name(rom, types, memory.u32(at))
        pair = _pair(reader, at + 4)
        return f"{owner.text}.{pair.text}", [owner, pair]
    if kind == Entry.CONSTANT_DYNAMIC:
        pair = _pair(reader, at)
        return pair.text or "", [pair, *nodes.numbers(memory, at + 4, bootstrap_index_and_type="I")]
    if kind == Entry.METHOD_HANDLE:
        member, handle = nodes.numbers(memory, at, member_index="I", kind_and_type="I")
        handle.text = _HANDLE_KINDS.get(memory.u32(at + 4) >> _HANDLE_KIND_SHIFT)
        return f"{handle.text or '?'} #{memory.u32(at)}", [member, handle]
    return "", []


def _pair(reader: RomReader, at: int) -> Node:
    node = nodes.pointer(reader.memory, "name_and_signature", at)
    node.text = ":".join(reader.name_and_signature(at))
    return node
