"""HotSpot's compiled methods."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import AT, CodeListing, Column, Format, hookimpl, lazy
from formatkit.plugins.hotspot import CODE_FIELDS, METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat

_DECODER = f"{__name__}.decoder"


class NMethods(HotSpotFormat):
    name = "hotspot.nmethod"
    summary = "a compiled method: its header, sections, relocations and disassembly"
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
    views = (CodeListing("Disassembly", ("disassembly[0]", "disassembly[1]")),)
    reads_user_data = False
    requires = CODE_FIELDS

    tree = lazy.function(f"{_DECODER}:tree")
    table = lazy.function(f"{_DECODER}:table")
    places = lazy.function(f"{_DECODER}:places")
    ranges = lazy.function(f"{_DECODER}:ranges")


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(NMethods())
