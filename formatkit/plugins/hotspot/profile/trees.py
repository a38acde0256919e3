"""One MethodData as a tree, whose records have the cells of their classes in oops/methodData.hpp."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count

from formatkit import InputError, LazyNodes, Node, Place, bit_node, plural
from formatkit.jvm import hotspot, signed
from formatkit.jvm.hotspot import BCI_AT, FLAGS_AT, OLD_TRAP_SHIFT, TRAPS_AT, Profile, ProfileReader, Tag, Vm
from formatkit.plugins.hotspot import header_node, name_target, pointer_node
from formatkit.plugins.hotspot.profile import Records

_SIGNED_CELLS = ("displacement", "target_bci")
_OLD_FLAGS, _OLD_TRAPS = 0x0F, 0xF0
_NULL_SEEN = 1


def places(vm: Vm, address: int) -> Iterator[Place]:
    if found := hotspot.profile_at(vm, address):
        reader, profile = found
        text = f"MethodData, {vm.names.profile_title(profile.method)}"
        yield Place(Records.name, profile.address, len(profile.data) or reader.data_at, text)


def tree(vm: Vm, at: int) -> Node:
    if (found := hotspot.profile_at(vm, at)) is None:
        raise InputError(f"no MethodData holds {at:#x}; `formatkit whatis` says what does")
    reader, profile = found
    header = header_node(vm, profile.address, "MethodData")
    fields = [field for field in header if field.name != "_data[0]"]
    for name, field in reader.fields.items():
        if not header.get(name):
            field_at = profile.address + field.offset
            fields.append(Node(name, vm.layouts.value_at(field_at, field), text="int", at=field_at, size=field.size))
    header.size, header.children = reader.data_at, sorted(fields, key=lambda field: field.at or 0)
    named = zip(hotspot.PROFILE_PARTS, profile.parts, strict=True)
    parts = [_part_node(vm, reader, profile, name, offsets) for name, offsets in named if offsets]
    title, size = vm.names.profile_title(profile.method), len(profile.data) or reader.data_at
    root = Node("method_data", text=title, at=profile.address, size=size, children=[header, *parts])
    # A part starts where its first record does, and a row where its class does.
    for part in parts:
        for record in (record for record in part if record.covers(at)):
            rows = record.get("receivers") or ()
            row = next((f".receivers{row.name}" for row in rows if row.covers(at)), "")
            root.focus = f"{part.name}{record.name}{row}"
    return root.fail(profile.problem) if profile.problem and not header.all_findings() else root


def _part_node(vm: Vm, reader: ProfileReader, profile: Profile, name: str, offsets: list[int]) -> Node:
    def record_node(index: int) -> Node:
        offset = offsets[index]
        record = _Record(vm, reader, profile.address + offset, Tag(profile.data[offset]))
        return record.node(f"[{index}]", reader.size_at(profile.data, offset))

    size = offsets[-1] + reader.size_at(profile.data, offsets[-1]) - offsets[0]
    records = LazyNodes(len(offsets), record_node)
    return Node(name, at=profile.address + offsets[0], size=size, kind="array", children=records)


class _Record:
    """Makes the nodes of one record, taking its cells in turn."""

    def __init__(self, vm: Vm, reader: ProfileReader, at: int, tag: Tag) -> None:
        self._vm, self._reader = vm, reader
        self._at, self._tag = at, tag
        self._cells = count(at + reader.header_size, reader.word)

    def node(self, name: str, size: int) -> Node:
        further = (size - self._reader.fixed_sizes[self._tag]) // self._reader.word
        text = self._tag.name
        if self._tag != Tag.ParametersTypeData:
            text += f" at bci {self._vm.memory.u16(self._at + BCI_AT)}"
        return Node(name, text=text, at=self._at, size=size, children=lambda: (*self._header(), *self._body(further)))

    def _header(self) -> Iterator[Node]:
        memory, at = self._vm.memory, self._at
        yield Node("tag", int(self._tag), text=self._tag.name, kind="enum", at=at, size=1)
        bits = memory.u8(at + FLAGS_AT)
        bci = Node("bci", memory.u16(at + BCI_AT), at=at + BCI_AT, size=2)
        if self._reader.has_trap_word:
            state = memory.u32(at + TRAPS_AT)
            flags = Node("flags", bits, at=at + FLAGS_AT, size=1)
            traps = Node("traps", state, at=at + TRAPS_AT, size=4)
        else:
            state = bits >> OLD_TRAP_SHIFT
            flags = bit_node("flags", bits & _OLD_FLAGS, memory, at + FLAGS_AT, 1, _OLD_FLAGS)
            traps = bit_node("traps", state, memory, at + FLAGS_AT, 1, _OLD_TRAPS)
        traps.text = self._reader.trap_text(state)
        if bits & _NULL_SEEN and self._tag in (Tag.BitData, *hotspot.TYPE_CHECKS):
            flags.text = "null seen"
        yield from (flags, bci, traps) if self._reader.has_trap_word else (flags, traps, bci)

    def _body(self, further: int) -> Iterator[Node]:
        """`further` counts the cells after the fixed ones."""
        tag, reader = self._tag, self._reader
        if tag in hotspot.WITH_COUNT:
            yield self._counter("count")
        if tag in hotspot.WITH_RECEIVERS:
            if reader.jvmci_cells:
                yield self._counter("nonprofiled_count")
            yield from self._array("receivers", reader.receiver_rows, lambda: self._row("klass"))
        if tag in hotspot.VIRTUAL_CALLS:
            yield from self._array("methods", reader.method_rows, lambda: self._row("method"))
        match tag:
            case Tag.JumpData:
                yield from self._counters("taken", "displacement")
            case Tag.BranchData:
                yield from self._counters("taken", "displacement", "not_taken")
            case Tag.ACmpData:
                yield from self._counters("taken", "displacement", "not_taken")
                yield from (self._type("left"), self._type("right"))
            case Tag.ArrayStoreData:
                yield self._type("array")
            case Tag.ArrayLoadData:
                yield from (self._type("array"), self._type("element"))
            case Tag.RetData:
                yield from self._array(
                    "returns", reader.ret_rows, lambda: self._counters("target_bci", "count", "displacement")
                )
            case Tag.MultiBranchData:
                yield self._counter("cell_count")
                if further > 1:
                    yield _group("default", self._counters("count", "displacement"))
                yield from self._array("cases", further // 2 - 1, lambda: self._counters("count", "displacement"))
            case Tag.ArgInfoData:
                yield self._counter("cell_count")
                yield from self._array("arguments", further, lambda: self._counters("modified"))
            case Tag.CallTypeData | Tag.VirtualCallTypeData | Tag.ParametersTypeData:
                yield self._counter("cell_count")
                pairs, has_return = divmod(further, 2)
                name = "parameters" if tag == Tag.ParametersTypeData else "arguments"
                yield from self._array(name, pairs, self._pair)
                if has_return:
                    yield self._type("return")
            case Tag.SpeculativeTrapData:
                yield self._pointer("method")

    def _array(self, name: str, length: int, fields: Callable[[], list[Node]]) -> Iterator[Node]:
        if length > 0:
            array = _group(name, [_group(f"[{index}]", fields()) for index in range(length)])
            array.kind, array.text = "array", None
            yield array

    def _counter(self, name: str) -> Node:
        at, word = next(self._cells), self._reader.word
        value = self._vm.memory.word(at)
        counts_down = name == "count" and self._tag in hotspot.TYPE_CHECKS
        if name in _SIGNED_CELLS:
            value = signed(value, 32)
        elif counts_down or word == 8:
            value = signed(value, 8 * word)
        text = plural(-value, "failed check") if counts_down and value < 0 else None
        return Node(name, value, text=text, at=at, size=word)

    def _counters(self, *names: str) -> list[Node]:
        return [self._counter(name) for name in names]

    def _pointer(self, name: str) -> Node:
        node = pointer_node(self._vm, name, next(self._cells))
        return name_target(self._vm, node, "Klass" if name == "klass" else "Method")

    def _row(self, name: str) -> list[Node]:
        return [self._pointer(name), self._counter("count")]

    def _type(self, name: str) -> Node:
        entry = self._vm.input.decode("hotspot.type-entry", next(self._cells))
        # By itself, an entry links to its profile.
        entry.name, entry.children = name, [child for child in entry if child.name != "profile"]
        return entry

    def _pair(self) -> list[Node]:
        return [self._counter("stack_slot"), self._type("type")]


def _group(name: str, nodes: list[Node]) -> Node:
    text = next((node.text for node in nodes if node.text), None)
    return Node(name, text=text, at=nodes[0].at, size=sum(node.size or 0 for node in nodes), children=nodes)
