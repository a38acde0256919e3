"""The methods that are inlined at each described pc of HotSpot's compiled code."""

from __future__ import annotations

from collections.abc import Callable

from formatkit import AT, Column, Format, Input, hookimpl, lazy
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot import CODE_FIELDS, METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat, is_snapshot


class Scopes(HotSpotFormat):
    name = "hotspot.scope"
    summary = "a method of the inlining chain at a pc of compiled code, with its line and values"
    columns = (
        AT,
        Column("compile_id", "integer", "of the nmethod"),
        Column("address", "address", "the pc; for a call, its return address"),
        Column("depth", "integer", "0 for the innermost method"),
        *METHOD_COLUMNS,
        Column("bci", "integer", "the bytecode index; -1 at the method's entry"),
        Column("line", "integer", "the line of source, if the class has its lines"),
    )
    identity = (*METHOD_KEYS, "bci", "depth")
    reads_user_data = False
    requires = (
        *CODE_FIELDS, "PcDesc._pc_offset", "PcDesc._scope_decode_offset", "PcDesc._obj_decode_offset", "PcDesc._flags",
        "nmethod._scopes_pcs_offset", "nmethod._scopes_data_offset|nmethod._scopes_data_begin",
        "ConstMethod._code_size", "ConstMethod._constMethod_size", "VMRegImpl.stack0", "VMRegImpl.regName[0]",
    )  # fmt: skip

    def unavailable(self, input: Input) -> str | None:
        if lack := super().unavailable(input):
            return lack
        if is_snapshot(input) and (vm := self.find(input)) and hotspot.snapshot_lacks(vm, _first_pc_desc):
            return "this snapshot was made without scopes; take a new one from the core"
        return None

    batches = lazy.function(f"{__name__}.tables:batches")
    check = lazy.function(f"{__name__}.tables:check")
    ranges = lazy.function(f"{__name__}.tables:ranges")
    tree = lazy.function(f"{__name__}.trees:tree")
    places = lazy.function(f"{__name__}.trees:places")


def _first_pc_desc(nmethod: hotspot.NMethod) -> int:
    table = nmethod.sections.get("scopes_pcs")
    return table.start if table else 0


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(Scopes())
