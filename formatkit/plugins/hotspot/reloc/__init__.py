"""HotSpot's relocations, from a VM's compiled methods or from a raw stream."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import AT, Column, Format, Input, Node, Option, Options, UsageError, hookimpl, lazy
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot import CODE_FIELDS, METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat, is_raw

__all__ = ["set_oop"]

_DECODER = f"{__name__}.decoder"
_tree: Callable[..., Node] = lazy.function(f"{_DECODER}:tree")
_raw_tree: Callable[..., Node] = lazy.function(f"{_DECODER}:raw_tree")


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
        Column("destination", "address", "where a call goes", detail=True),
    )
    identity = (*METHOD_KEYS, "type")
    reads_user_data = False
    requires = CODE_FIELDS

    def unavailable(self, input: Input) -> str | None:
        known = input.source.architecture
        if self.find(input) and not (known and known.relocation_widths):
            return f"relocations of {input.source.arch} are not known; -o arch=NAME reads them as another's"
        return super().unavailable(input)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        if is_raw(input, insisted=bool(options.get("arch"))):
            return _raw_tree(input, options)
        return _tree(hotspot.require(input), self.address(at), options)

    list = lazy.function(f"{_DECODER}:table")
    places = lazy.function(f"{_DECODER}:places")


def set_oop(input: Input, start: int, end: int, target: int) -> bool:
    """Store `target` in the oop cell of the first oop relocation in the code [start, end) that has one.

    The store goes to the memory's overlay, never to the input. Returns whether anything changed.
    """
    vm = hotspot.require(input)
    if (nmethod := hotspot.nmethod_at(vm, start)) is None:
        raise UsageError(f"no nmethod holds {start:#x}")
    records = hotspot.relocations_of(vm, nmethod)
    rows, cells = hotspot.table_cells(records, "oops", "oop")
    for address, cell in zip(records.addresses[rows].tolist(), cells.tolist(), strict=True):
        if start <= address < end:
            if vm.memory.word(cell) == target:
                return False
            vm.memory.set(cell, 8 * vm.memory.word_size, target)
            return True
    return False


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Relocations())
