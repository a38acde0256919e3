"""HotSpot's compiled methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Format, Node, Options, Place, hookimpl
from formatkit.plugins.hotspot import METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat

if TYPE_CHECKING:
    from formatkit import Input, Table


class NMethods(HotSpotFormat):
    name = "hotspot.nmethod"
    summary = "a compiled method: its header, sections and relocations"
    columns = (
        AT,
        Column("address", "address", "the nmethod, as hs_err files give it", detail=True),
        Column("compile_id", "integer", "the number of its compilation"),
        *METHOD_COLUMNS,
        Column("tier", "integer", "0 for a native wrapper, 1 to 3 for C1, 4 for C2 or JVMCI"),
        Column("osr", "boolean", "whether it is entered in the middle of a loop"),
        Column("native", "boolean", "whether it wraps a native method", detail=True),
        Column("state", help="in_use, not_entrant, zombie and so on"),
        Column("size", "integer", "its bytes in the code cache", quantity=True),
    )
    identity = (*METHOD_KEYS, "tier", "osr")

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.hotspot.nmethod.tree import decode

        return decode(input, self.address(input, at))

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.hotspot.nmethod.listing import list_nmethods

        return list_nmethods(input, self.columns)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        from formatkit.plugins.hotspot.nmethod.places import places

        return places(input, address) if self.applies(input) else ()

    def needs(self, input: Input) -> Iterable[range]:
        from formatkit.plugins.hotspot.nmethod.tree import needs

        return needs(input)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(NMethods())
