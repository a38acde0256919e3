"""HotSpot's profiles: their records, their receiver rows, and call sites ranked by them."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import AT, Column, Format, hookimpl, lazy
from formatkit.plugins.hotspot import METHOD_KEYS, PROFILE_COLUMNS, PROFILE_FIELDS, HotSpotFormat

_BCI = Column("bci", "integer", "the bytecode index")


class _PartOfProfile(HotSpotFormat):
    reads_user_data = False
    requires = PROFILE_FIELDS

    tree = lazy.function(f"{__name__}.trees:tree")


class Records(_PartOfProfile):
    name = "hotspot.profile"
    summary = "a record of a MethodData: what the VM counted at one bytecode"
    columns = (
        AT,
        *PROFILE_COLUMNS,
        Column("part", help="records, extra_data, parameters or exception_handlers", detail=True),
        Column("offset", "integer", "bytes from the first record, as the VM prints it", detail=True),
        _BCI,
        Column("kind", help="BranchData, VirtualCallData and so on"),
        Column("count", "integer", "how often it ran; with receiver rows, what no row counted"),
        Column("taken", "integer", "how often a jump or branch was taken"),
        Column("not_taken", "integer", "how often a branch was not taken"),
        Column("cases", "list", "the counts of a switch, the default first", detail=True),
        Column("flags", "integer", "at a cast, bit 0 says that null came by", detail=True),
        Column("trap", help="why compiled code left for the interpreter here"),
        Column("trap_method", help="the compiled method whose speculation failed here", detail=True),
        Column("receivers", "list", "the classes in its receiver rows", detail=True),
        Column("counts", "list", "how often each of those came by", detail=True),
        Column("types", "list", "the class of each argument, return value or parameter", detail=True),
    )
    identity = (*METHOD_KEYS, "bci", "kind")

    table = lazy.function(f"{__name__}.tables:records")
    places = lazy.function(f"{__name__}.trees:places")


class Receivers(_PartOfProfile):
    name = "hotspot.receiver"
    summary = "a class that was seen as the receiver of a call, or at a cast"
    columns = (
        AT,
        *PROFILE_COLUMNS,
        _BCI,
        Column("site", help="call or cast"),
        Column("klass", help="the receiver's class"),
        Column("count", "integer", "how often it came by", quantity=True),
    )
    identity = (*METHOD_KEYS, "bci", "klass")

    table = lazy.function(f"{__name__}.tables:receivers")


class CallSites(_PartOfProfile):
    name = "hotspot.call-site"
    summary = "a virtual or interface call, with its shape and receivers; the hottest first"
    columns = (
        AT,
        *PROFILE_COLUMNS,
        _BCI,
        Column("calls", "integer", "how often it ran while it was profiled", quantity=True),
        Column("shape", help="never run, monomorphic, bimorphic, megamorphic, direct for a bound call, and so on"),
        Column("receivers", "list", "the classes in its rows, the commonest first"),
        Column("counts", "list", "the calls of each of those"),
        Column("others", "integer", "the calls that no row counted"),
    )
    identity = (*METHOD_KEYS, "bci")

    table = lazy.function(f"{__name__}.tables:call_sites")


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    for format in (Records(), Receivers(), CallSites()):
        register(format)
