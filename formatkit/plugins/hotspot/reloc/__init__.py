"""HotSpot's relocations, from a VM's compiled methods or from a raw stream."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Format, Node, Option, Options, Place, hookimpl
from formatkit.plugins.hotspot import METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat, is_raw

if TYPE_CHECKING:
    from formatkit import Input, Table

__all__ = ["set_oop"]


class Relocations(HotSpotFormat):
    name = "hotspot.reloc"
    summary = "a place in compiled code that refers to an object, a class, a call or a constant"
    options = (
        Option("arch", help="x86_64, x86, aarch64, arm32, ppc64, ppc64le, riscv64 or s390x; a raw stream needs it"),
        Option("jdk", "integer", "the JDK's version, such as 17; a raw stream needs it"),
        Option("code", "address", "of a raw stream: the address that its offsets start from", default=0),
        Option("instructions", "address", "of a raw stream: where the instructions start, after the constants"),
        Option("stubs", "address", "of a raw stream: where the stubs start"),
        Option("type_bits", "integer", "for a build that differs: the bits of a word's type, 4 or 5"),
        Option("format_bits", "integer", "for a build that differs: the bits of a word's format, 0 to 3"),
        Option("unit", "integer", "for a build that differs: the bytes in a unit of offset, 1, 2 or 4"),
        Option("disassemble", "boolean", "list each instruction too; it needs capstone", default=False),
    )
    columns = (
        AT,
        Column("compile_id", "integer", "of the nmethod"),
        *(Column(column.name, help=column.help, detail=True) for column in METHOD_COLUMNS),
        Column("address", "address", "the place in the code that it applies to"),
        Column("type", help="oop, metadata, static_call, poll and so on"),
        Column("format", "integer", "how the instruction holds the value", detail=True),
        Column("format_name", help="the format's name on this architecture"),
        Column("word", "integer", "the record's 16 bits", detail=True),
        Column("data", "list", "the signed words of its prefix", detail=True),
        Column("target", "address", "the address that its data gives"),
        Column("index", "integer", "the table index, section number or constant's offset that its data gives"),
        Column("refers_to", help="the class, method, call, section, blob or library that it points at"),
    )
    identity = (*METHOD_KEYS, "type")

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.hotspot.reloc import tree

        if is_raw(input, insisted=bool(options.get("arch"))):
            return tree.decode_raw(input, options)
        return tree.decode(input, self.address(input, at), options)

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.hotspot.reloc.listing import list_relocations

        return list_relocations(input, self.columns, options)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        from formatkit.plugins.hotspot.reloc.places import places

        return places(input, address) if self.applies(input) else ()


def set_oop(input: Input, start: int, end: int, target: int) -> bool:
    """Store `target` in the oop cell of the first oop relocation in the code [start, end) that has one.

    The store goes to the memory's overlay, never to the input. Returns whether anything changed.
    """
    from formatkit.plugins.hotspot.reloc import editing

    return editing.set_oop(input, range(start, end), target)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Relocations())
