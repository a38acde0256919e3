"""HotSpot's profiles: their records, their receiver rows, and call sites ranked by them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Format, Node, Options, Place, hookimpl
from formatkit.plugins.hotspot import METHOD_KEYS, PROFILE_COLUMNS, HotSpotFormat

if TYPE_CHECKING:
    from formatkit import Input, Table

_BCI = Column("bci", "integer", "the bytecode index")


class _PartOfProfile(HotSpotFormat):
    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        from formatkit.plugins.hotspot.profile.tree import decode

        return decode(input, self.address(input, at))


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
    )
    identity = (*METHOD_KEYS, "bci", "kind")

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.hotspot.profile.records import list_records

        return list_records(input, self.columns)

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        from formatkit.plugins.hotspot.profile.places import places

        return places(input, address) if self.applies(input) else ()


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

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.hotspot.profile.receivers import list_receivers

        return list_receivers(input, self.columns)


class CallSites(_PartOfProfile):
    name = "hotspot.call-site"
    summary = "a virtual or interface call, with its shape and receivers; the hottest first"
    columns = (
        AT,
        *PROFILE_COLUMNS,
        _BCI,
        Column("calls", "integer", "how often it ran while it was profiled", quantity=True),
        Column("shape", help="never run, monomorphic, bimorphic, megamorphic, or direct for a statically bound call"),
        Column("receivers", "list", "the classes in its rows, the commonest first"),
        Column("counts", "list", "the calls of each of those"),
        Column("others", "integer", "the calls that no row counted"),
    )
    identity = (*METHOD_KEYS, "bci")

    def list(self, input: Input, options: Options) -> Table:
        from formatkit.plugins.hotspot.profile.receivers import list_call_sites

        return list_call_sites(input, self.columns)


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    for format in (Records(), Receivers(), CallSites()):
        register(format)
