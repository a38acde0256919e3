"""A method's bytecode, and the loaded classes as a jar."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import AT, CodeListing, Column, Exporter, Format, hookimpl, lazy
from formatkit.plugins.hotspot import CLASS_FIELDS, METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat

_DECODER = f"{__name__}.decoder"


class Methods(HotSpotFormat):
    name = "hotspot.method"
    summary = "a method: its bytecode, with the stack map frames and the profile"
    columns = (
        AT,
        *METHOD_COLUMNS,
        Column("access", help="its modifiers, such as public static"),
        Column("code_size", "integer", "its bytes of bytecode", quantity=True),
        Column("profiled", "boolean", "whether it has a MethodData"),
        Column("code", "address", "its bytecode", detail=True),
        Column("holder", "address", "its class", detail=True),
    )
    identity = METHOD_KEYS
    named_by = ("class", "method")
    views = (CodeListing("Bytecode", ("code",)),)
    # Its check disassembles every method.
    cost = "heavy"
    # The application's code and string constants are no part of a snapshot unless they are asked for.
    reads_user_data = True
    requires = (*CLASS_FIELDS, "Method._access_flags", "ConstMethod._code_size")

    tree = lazy.function(f"{__name__}.trees:tree")
    table = lazy.function(f"{_DECODER}:table")
    check = lazy.function(f"{_DECODER}:check")
    places = lazy.function(f"{_DECODER}:places")
    ranges = lazy.function(f"{_DECODER}:ranges")


class Classes(Exporter):
    name = "classes"
    summary = "the classes that HotSpot has loaded, as a jar"

    write = lazy.function(f"{__name__}.jar:write")


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Methods())


@hookimpl
def register_exporters(register: Callable[[Exporter], None]) -> None:
    register(Classes())
