"""A ROM class's fields and methods as trees."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from formatkit import BadDataError, FaultError, Input, Link, Node, plural
from formatkit.jvm.j9.flags import ExtendedMethodFlag, FieldFlag, MethodFlag
from formatkit.jvm.j9.report import or_none
from formatkit.jvm.j9.rom import RomClass, RomReader
from formatkit.jvm.j9.rom_members import CATCH_SIZE, PARAMETER_SIZE, Member
from formatkit.plugins.j9.romclass import nodes


class MemberTrees:
    def __init__(self, input: Input, rom: RomClass) -> None:
        self._reader = input.cached(RomReader)
        self._memory = input.memory
        self._rom = rom

    def fields(self) -> Node:
        return self._array("fields", self._reader.fields(self._rom), self._field, " ")

    def methods(self) -> Node:
        return self._array("methods", self._reader.methods(self._rom), self._method, "")

    def _array(
        self, name: str, members: Iterable[Member], parts: Callable[[Member], Iterator[Node]], separator: str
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
        except (BadDataError, FaultError) as error:
            array.fail(error)
        return array.add(*children)

    def _label(self, address: int) -> str:
        # The node of the name itself carries the finding.
        return or_none(self._reader.text, address) or "?"

    def _named(self, member: Member) -> Iterator[Node]:
        yield nodes.string(self._reader, "name", member.address)
        yield nodes.string(self._reader, "signature", member.address + 4)

    def _field(self, field: Member) -> Iterator[Node]:
        yield from self._named(field)
        yield nodes.flags(self._memory, "modifiers", field.address + 8, FieldFlag)
        yield from (self._part(field, name, extent) for name, extent in field.parts.items())

    def _method(self, method: Member) -> Iterator[Node]:
        yield from self._named(method)
        yield nodes.flags(self._memory, "modifiers", method.address + 8, MethodFlag)
        sizes = {
            "max_stack": "H",
            "bytecode_size_low": "H",
            "bytecode_size_high": "B",
            "arg_count": "B",
            "temp_count": "H",
        }
        yield from nodes.numbers(self._memory, method.address + 12, **sizes)
        yield from (self._part(method, name, extent) for name, extent in method.parts.items())

    def _part(self, member: Member, name: str, extent: range) -> Node:
        memory, at = self._memory, extent.start
        match name:
            case "bytecode":
                text = "a native method's argument types" if member.modifiers & MethodFlag.NATIVE else None
                return Node(name, memory.read(at, len(extent)) if extent else b"", text=text, at=at, size=len(extent))
            case "constant_value":
                return self._constant(member, at)
            case "extended_modifiers":
                return nodes.flags(memory, name, at, ExtendedMethodFlag)
            case "generic_signature":
                return nodes.string(self._reader, name, at)
            case "debug_info" if not memory.u32(at) & 1:
                node = nodes.pointer(memory, name, at)
                node.text = "out of line"
                return node
        details = {"exception_info": self._exception_info, "parameters": self._parameters, "stack_map": self._stack_map}
        return Node(name, at=at, size=len(extent), children=partial(details.get(name, self._sized), extent))

    def _constant(self, field: Member, at: int) -> Node:
        code = "q" if field.modifiers & FieldFlag.DOUBLE_SIZE else "i"
        letter = self._label(field.signature_at)
        (node,) = nodes.numbers(self._memory, at, constant_value={"Dq": "d", "Fi": "f"}.get(letter + code, code))
        if field.modifiers & FieldFlag.REFERENCE:
            node.text = "an index into the constant pool"
        return node

    def _sized(self, extent: range) -> Iterator[Node]:
        yield from nodes.numbers(self._memory, extent.start, size="I")
        yield Node(
            "data", self._memory.read(extent.start + 4, len(extent) - 4), at=extent.start + 4, size=len(extent) - 4
        )

    def _stack_map(self, extent: range) -> Iterator[Node]:
        at = extent.start + 4
        yield from nodes.numbers(self._memory, extent.start, size="I")
        frames = plural(int.from_bytes(self._memory.read(at, 2), "big"), "frame")
        yield Node("table", text=frames, at=at, size=len(extent) - 4, link=Link(at, "stackmap"))

    def _exception_info(self, extent: range) -> Iterator[Node]:
        yield from nodes.numbers(self._memory, extent.start, catch_count="H", throw_count="H")
        catches = extent[4 : 4 + CATCH_SIZE * self._memory.u16(extent.start)]
        children = [self._catch(index, at) for index, at in enumerate(catches[::CATCH_SIZE])]
        yield Node("catches", kind="array", at=catches.start, size=len(catches), children=children)
        yield nodes.strings(self._reader, "throws", range(catches.stop, extent.stop, 4))

    def _catch(self, index: int, at: int) -> Node:
        fields = nodes.numbers(self._memory, at, start_pc="I", end_pc="I", handler_pc="I", class_index="I")
        node = Node(f"[{index}]", at=at, size=CATCH_SIZE, children=fields)
        try:
            caught = self._memory.u32(at + 12)
            name = self._reader.class_name(self._rom, self._reader.entry_types(self._rom), caught) if caught else "any"
        except (BadDataError, FaultError) as error:
            return node.fail(error)
        node.text = fields[-1].text = name
        return node

    def _parameters(self, extent: range) -> Iterator[Node]:
        def parameter(index: int, at: int) -> Node:
            children = [nodes.string(self._reader, "name", at), *nodes.numbers(self._memory, at + 4, flags="H")]
            return Node(f"[{index}]", at=at, size=PARAMETER_SIZE, children=children)

        yield from nodes.numbers(self._memory, extent.start, count="B")
        children = [parameter(index, at) for index, at in enumerate(extent[1::PARAMETER_SIZE])]
        yield Node("list", kind="array", at=extent.start + 1, size=len(extent) - 1, children=children)
