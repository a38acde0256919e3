"""OpenJ9's ROM classes, and the stack maps in them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Finding, Format, Node, Options, Place, hookimpl
from formatkit.plugins.j9.vm import VmFormat, has_vm
from formatkit.plugins.stackmap.provider import StackMap, StackMapProvider

if TYPE_CHECKING:
    from formatkit import Input, Table


class RomClasses(VmFormat):
    name = "j9.romclass"
    summary = "OpenJ9's read-only form of each class file: constant pool, fields and methods"
    columns = (
        AT,
        Column("address", "address", "the J9ROMClass", detail=True),
        Column("name", help="the class's name"),
        Column("rom_size", "integer", "its bytes, without the strings that it shares", quantity=True),
        Column("field_count", "integer", "its fields, static ones too"),
        Column("method_count", "integer", "its methods"),
        Column("superclass", help="the name of its superclass"),
        Column("outer_class", help="the class of which it is a member", detail=True),
        Column("interfaces", "list", "the interfaces that it names", detail=True),
        Column("ram_cp_count", "integer", "constant-pool entries that a RAM class has too", detail=True),
        Column("rom_cp_count", "integer", "all constant-pool entries", detail=True),
        Column("cp_types", "list", "the type of each entry, as a number", detail=True),
    )
    identity = ("name",)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.j9.romclass.tree import decode

        return decode(input, self.address(at))

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.j9.romclass.listing import list_classes

        return list_classes(input, self.columns)

    def check(self, input: Input) -> Iterable[Finding]:
        from formatkit.plugins.j9.romclass.checks import check_all

        return check_all(input)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        if not has_vm(input):
            return ()
        from formatkit.plugins.j9.romclass.listing import places

        return places(input, self.name, address)

    def needs(self, input: Input) -> Iterable[range]:
        from formatkit.plugins.j9.romclass.listing import extents

        return extents(input)


class RomStackMaps(StackMapProvider):
    def applies(self, input: Input) -> bool:
        return has_vm(input)

    def stack_maps(self, input: Input) -> Iterable[StackMap | Finding]:
        from formatkit.plugins.j9.romclass.stack_maps import all_stack_maps

        return all_stack_maps(input)

    def stack_map_at(self, input: Input, address: int) -> StackMap | None:
        from formatkit.plugins.j9.romclass.stack_maps import stack_map_at

        return stack_map_at(input, address)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(RomClasses())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(RomStackMaps())
