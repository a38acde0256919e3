"""Where the frames of HotSpot's compiled code hold references at each safepoint."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from formatkit import AT, Column, Format, Input, hookimpl, lazy
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot import CODE_FIELDS, METHOD_COLUMNS, METHOD_KEYS, HotSpotFormat, is_snapshot

_DECODER = f"{__name__}.decoder"


class OopMapValues(HotSpotFormat):
    name = "hotspot.oopmap"
    summary = "a register or stack slot that holds a reference at a safepoint of compiled code"
    columns = (
        AT,
        Column("compile_id", "integer", "of the nmethod"),
        *(Column(column.name, help=column.help, detail=True) for column in METHOD_COLUMNS),
        Column("address", "address", "the pc of the safepoint; for a call, its return address"),
        Column("location", help="a register, or a stack slot such as [sp+16]"),
        Column("kind", help="oop, narrowoop, derived_oop or callee_saved"),
        Column("of", help="where the base of a derived oop is, or which register is saved"),
    )
    identity = (*METHOD_KEYS, "location", "kind")
    reads_user_data = False
    requires = (
        *CODE_FIELDS, "CodeBlob._oop_maps", "CodeBlob._frame_size", "ImmutableOopMapPair._pc_offset|OopMap._omv_data",
        "VMRegImpl.stack0", "VMRegImpl.regName[0]", "ConstMethod._size_of_parameters",
    )  # fmt: skip

    def unavailable(self, input: Input) -> str | None:
        if (lack := super().unavailable(input)) or not (vm := self.find(input)):
            return lack
        if is_snapshot(input) and hotspot.snapshot_lacks(vm, partial(_oop_maps, vm)):
            return "this snapshot was made without oop maps; take a new one from the core"
        return None

    batches = lazy.function(f"{_DECODER}:batches")
    tree = lazy.function(f"{_DECODER}:tree")
    places = lazy.function(f"{_DECODER}:places")
    ranges = lazy.function(f"{_DECODER}:ranges")


def _oop_maps(vm: hotspot.Vm, nmethod: hotspot.NMethod) -> int:
    return vm.layouts.read(nmethod.address, "CodeBlob", "_oop_maps")


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(OopMapValues())
