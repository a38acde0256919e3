"""The cells of HotSpot's type profile, from a VM or from raw words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Format, Node, Options, hookimpl
from formatkit.plugins.hotspot import METHOD_KEYS, PROFILE_COLUMNS, HotSpotFormat, is_raw

if TYPE_CHECKING:
    from formatkit import Input, Table


class TypeEntries(HotSpotFormat):
    name = "hotspot.type-entry"
    summary = "the class that was seen as an argument, a return value or a parameter"
    columns = (
        AT,
        *PROFILE_COLUMNS,
        Column("bci", "integer", "the call's bytecode index; none for a parameter"),
        Column("role", help="argument, return or parameter"),
        Column("index", "integer", "the entry's number, which counts only references"),
        Column("stack_slot", "integer", "the argument's slot, in which a long or a double takes two", detail=True),
        Column("state", help="none, klass, or unknown for more than one class"),
        Column("klass", help="the one class"),
        Column("null_seen", "boolean", "whether null came by"),
    )
    identity = (*METHOD_KEYS, "bci", "role", "index")

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.hotspot.type_entry import tree

        if is_raw(input, insisted=at is not None):
            return tree.decode_raw(input, at)
        return tree.decode(input, self.address(input, at))

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.hotspot.type_entry import listing

        return (listing.list_raw if is_raw(input) else listing.list_entries)(input, self.columns)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(TypeEntries())
