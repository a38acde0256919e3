"""The tags around each block of OpenJ9's native memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Format, Node, Options, Place, hookimpl

if TYPE_CHECKING:
    from formatkit import Input, Table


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

    def applies(self, input: Input) -> bool:
        from formatkit.jvm.j9.presence import holds_tags

        return input.cached(holds_tags)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.j9.memtag.tree import decode

        return decode(input, at)

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.j9.memtag.listing import list_blocks

        return list_blocks(input, self.columns)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        if not self.applies(input):
            return ()
        from formatkit.plugins.j9.memtag.listing import places

        return places(input, self.name, address)

    def needs(self, input: Input) -> Iterable[range]:
        from formatkit.plugins.j9.memtag.listing import tag_ranges

        return tag_ranges(input)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(MemoryTags())
