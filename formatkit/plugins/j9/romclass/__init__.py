"""OpenJ9's ROM classes, and the stack maps in them."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import AT, Column, Format, Input, hookimpl, lazy
from formatkit.jvm import j9
from formatkit.plugins.j9 import OpenJ9Format, find_vm
from formatkit.plugins.stackmap.provider import StackMapProvider


class RomClasses(OpenJ9Format):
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
    reads_user_data = False
    requires = j9.CLASS_FIELDS

    tree = lazy.function(f"{__name__}.trees:tree")
    table = lazy.function(f"{__name__}.listing:table")
    check = lazy.function(f"{__name__}.listing:check")
    places = lazy.function(f"{__name__}.listing:places")
    ranges = lazy.function(f"{__name__}.listing:ranges")


class RomStackMaps(StackMapProvider):
    reads_user_data = False

    stack_maps = lazy.function(f"{__name__}.listing:stack_maps")
    stack_map_at = lazy.function(f"{__name__}.listing:stack_map_at")

    def applies(self, input: Input) -> bool:
        return find_vm(input) is not None

    def unavailable(self, input: Input) -> str | None:
        return RomClasses().unavailable(input)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(RomClasses())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(RomStackMaps())
