"""One MethodData as a tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count

from formatkit import Input, InputError, LazyNodes, Node, bit_node, plural
from formatkit.jvm.hotspot.method_data import (
    PARTS,
    VIRTUAL_CALLS,
    WITH_COUNT,
    WITH_RECEIVERS,
    Profile,
    ProfileReader,
    Tag,
    trap_text,
)
from formatkit.jvm.hotspot.profiles import profile_at, profile_title
from formatkit.jvm.hotspot.vm import require_vm
from formatkit.plugins.hotspot.links import header_node, name_target, pointer_node
from formatkit.plugins.hotspot.type_entry.tree import entry_node

_SIGNED_CELLS = ("displacement", "target_bci")


def decode(input: Input, at: int) -> Node:
    if (found := profile_at(input, at)) is None:
        raise InputError(f"no MethodData holds {at:#x}; `formatkit whatis` says what does")
    vm, (reader, profile) = require_vm(input), found
    header = header_node(vm, profile.address, "MethodData")
    header.size, header.children = reader.data_at, [field for field in header if field.name != "_data[0]"]
    parts = [_part_node(input, reader, profile, *part) for part in zip(PARTS, profile.parts, strict=True) if part[1]]
    size = len(profile.data) or reader.data_at
    root = Node(
        "method_data", text=profile_title(vm, profile.method), at=profile.address, size=size, children=[header, *parts]
    )
    # A part starts where its first record does, and a row where its class does.
    for part in parts:
        for record in (record for record in part if record.covers(at)):
            rows = record.get("receivers") or ()
            row = next((f".receivers{row.name}" for row in rows if row.covers(at)), "")
            root.focus = f"{part.name}{record.name}{row}"
    return root.fail(profile.problem) if profile.problem and not header.all_findings() else root


def _part_node(input: Input, reader: ProfileReader, profile: Profile, name: str, offsets: list[int]) -> Node:
    def record_node(index: int) -> Node:
        offset = offsets[index]
        record = _Record(input, reader, profile.address + offset, Tag(profile.data[offset]))
        return record.node(f"[{index}]", reader.size_at(profile.data, offset))

    size = offsets[-1] + reader.size_at(profile.data, offsets[-1]) - offsets[0]
    records = LazyNodes(len(offsets), record_node)
    return Node(name, at=profile.address + offsets[0], size=size, kind="array", children=records)


class _Record:
    """Makes the nodes of one record, taking its cells in turn."""

    def __init__(self, input: Input, reader: ProfileReader, at: int, tag: Tag) -> None:
        self._input, self._vm, self._reader = input, require_vm(input), reader
        self._at, self._tag = at, tag
        self._cells = count(at + reader.header_size, reader.word)

    def node(self, name: str, size: int) -> Node:
        further = (size - self._reader.fixed_sizes[self._tag]) // self._reader.word
        text = self._tag.name
        if self._tag != Tag.ParametersTypeData:
            text += f" at bci {self._vm.memory.u16(self._at + 2)}"
        return Node(name, text=text, at=self._at, size=size, children=lambda: (*self._header(), *self._body(further)))

    def _header(self) -> Iterator[Node]:
        memory, at = self._vm.memory, self._at
        yield Node("tag", int(self._tag), text=self._tag.name, kind="enum", at=at, size=1)
        flags, bci = memory.u8(at + 1), Node("bci", memory.u16(at + 2), at=at + 2, size=2)
        if self._vm.layouts.find("DataLayout", "_header._struct._traps"):
            traps = Node("traps", state := memory.u32(at + 4), at=at + 4, size=4)
            nodes = [Node("flags", flags, at=at + 1, size=1), bci, traps]
        else:
            traps = bit_node("traps", state := flags >> 4, memory, at + 1, 1, 0xF0)
            nodes = [bit_node("flags", flags & 0xF, memory, at + 1, 1, 0x0F), traps, bci]
        traps.text = trap_text(self._vm, state)
        if flags & 1 and self._tag in (Tag.BitData, Tag.ReceiverTypeData):
            nodes[0].text = "null seen"
        yield from nodes

    def _body(self, further: int) -> Iterator[Node]:
        """`further` counts the cells after the fixed ones."""
        tag, reader = self._tag, self._reader
        if tag in WITH_COUNT:
            yield self._counter("count")
        if tag in WITH_RECEIVERS:
            yield from map(self._counter, ["nonprofiled_count"] * reader.jvmci_cells)
            yield from self._array("receivers", reader.receiver_rows, lambda: self._row("klass"))
        if tag in VIRTUAL_CALLS:
            yield from self._array("methods", reader.method_rows, lambda: self._row("method"))
        match tag:
            case Tag.JumpData:
                yield from self._counters("taken", "displacement")
            case Tag.BranchData:
                yield from self._counters("taken", "displacement", "not_taken")
            case Tag.RetData:
                yield from self._array(
                    "returns", reader.ret_rows, lambda: self._counters("target_bci", "count", "displacement")
                )
            case Tag.MultiBranchData:
                yield self._counter("cell_count")
                yield from (_group("default", self._counters("count", "displacement")) for _ in range(further > 1))
                yield from self._array("cases", further // 2 - 1, lambda: self._counters("count", "displacement"))
            case Tag.ArgInfoData:
                yield self._counter("cell_count")
                yield from self._array("arguments", further, lambda: self._counters("modified"))
            case Tag.CallTypeData | Tag.VirtualCallTypeData | Tag.ParametersTypeData:
                yield self._counter("cell_count")
                yield from self._array(
                    "parameters" if tag == Tag.ParametersTypeData else "arguments", further // 2, self._pair
                )
                yield from (self._type("return") for _ in range(further % 2))
            case Tag.SpeculativeTrapData:
                yield self._pointer("method")

    def _array(self, name: str, length: int, fields: Callable[[], list[Node]]) -> Iterator[Node]:
        if length > 0:
            array = _group(name, [_group(f"[{index}]", fields()) for index in range(length)])
            array.kind, array.text = "array", None
            yield array

    def _counter(self, name: str) -> Node:
        """A cell that holds 32 bits, whatever is above them."""
        at = next(self._cells)
        value = self._vm.memory.word(at) & 0xFFFFFFFF
        signed = (value ^ 1 << 31) - (1 << 31)
        node = Node(name, signed if name in _SIGNED_CELLS else value, at=at, size=self._reader.word)
        if name == "count" and signed < 0 and self._tag == Tag.ReceiverTypeData:
            node.text = plural(-signed, "failed check")  # Each counts down from zero.
        return node

    def _counters(self, *names: str) -> list[Node]:
        return [self._counter(name) for name in names]

    def _pointer(self, name: str) -> Node:
        node = pointer_node(self._vm, name, next(self._cells))
        return name_target(self._vm, node, "Klass" if name == "klass" else "Method")

    def _row(self, name: str) -> list[Node]:
        return [self._pointer(name), self._counter("count")]

    def _type(self, name: str) -> Node:
        return entry_node(self._input, self._vm, next(self._cells), name)

    def _pair(self) -> list[Node]:
        return [self._counter("stack_slot"), self._type("type")]


def _group(name: str, nodes: list[Node]) -> Node:
    text = next((node.text for node in nodes if node.text), None)
    return Node(name, text=text, at=nodes[0].at, size=sum(node.size or 0 for node in nodes), children=nodes)
