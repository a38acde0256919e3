"""The cells of HotSpot's type profile, from a VM or from raw words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Format, Input, Node, Options, hookimpl, lazy
from formatkit.plugins.hotspot import METHOD_KEYS, PROFILE_COLUMNS, PROFILE_FIELDS, HotSpotFormat, is_raw

if TYPE_CHECKING:
    from formatkit import Table

_DECODER = f"{__name__}.decoder"
_raw_tree: Callable[..., Node] = lazy.function(f"{_DECODER}:raw_tree")
_raw_table: Callable[..., Table] = lazy.function(f"{_DECODER}:raw_table")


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
    reads_user_data = False
    requires = PROFILE_FIELDS

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        return _raw_tree(input, at) if is_raw(input, insisted=at is not None) else super().decode(input, at, options)

    def list(self, input: Input, options: Options) -> Table:
        return _raw_table(input) if is_raw(input) else super().list(input, options)

    tree = lazy.function(f"{_DECODER}:tree")
    table = lazy.function(f"{_DECODER}:table")


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(TypeEntries())
