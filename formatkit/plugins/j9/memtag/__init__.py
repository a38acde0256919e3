"""The tags around each block of OpenJ9's native memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from formatkit import AT, Column, Format, Input, Place, hookimpl, lazy
from formatkit.jvm import j9
from formatkit.plugins.j9 import may_be_memory

_places: Callable[..., Iterable[Place]] = lazy.function(f"{__name__}.decoder:places")


class MemoryTags(Format):
    name = "j9.memtag"
    summary = "blocks of OpenJ9's native memory, live and freed, with the call site that allocated each"
    columns = (
        AT,
        Column("address", "address", "the header tag", detail=True),
        Column("data", "address", "the pointer that the program holds", detail=True),
        Column("state", help="live, freed or damaged"),
        Column("damage", help="the part that was overwritten: header, padding or footer"),
        Column("size", "integer", "the bytes that were asked for", quantity=True),
        Column("category", help="what the VM counts the block as"),
        Column("callsite", help="where it was allocated, most often FILE:LINE"),
    )
    identity = ("address",)
    reads_user_data = False

    decode = lazy.function(f"{__name__}.decoder:decode")
    list = lazy.function(f"{__name__}.decoder:table")
    needs = lazy.function(f"{__name__}.decoder:ranges")

    def applies(self, input: Input) -> bool:
        return may_be_memory(input) and j9.holds_tags(input)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        return _places(input, address) if self.applies(input) else ()


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(MemoryTags())
