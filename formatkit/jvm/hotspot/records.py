"""Which methods a pc of compiled code is in, though it may have no record of its own."""

from __future__ import annotations

from itertools import pairwise

from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.nmethods import NMethod
from formatkit.jvm.hotspot.oop_maps import OopMaps
from formatkit.jvm.hotspot.relocations import relocations_of
from formatkit.jvm.hotspot.scopes import DebugInfo, PcDesc, Scope
from formatkit.jvm.hotspot.vm import Vm


def scopes_around(vm: Vm, nmethod: NMethod, info: DebugInfo, pc: int) -> tuple[PcDesc | None, list[Scope]]:
    """The nearest record to a pc, and those of its scopes that the pc is in too, innermost first.

    With -XX:+DebugNonSafepoints, each record describes all the code that leads up to it. Otherwise there are records
    only at calls and polls, and the nearest may be of another path. An inlined method then counts only if the records
    on both sides are in it.
    """
    following = info.pc_desc_near(pc)
    if following and (following.pc == pc or len(info.pc_descs()) > len(OopMaps(vm, nmethod.address))):
        return following, info.chain(following)
    previous = next((desc for desc in reversed(info.pc_descs()) if desc.pc < pc), None)
    returns = or_none(_returns, vm, nmethod) or []
    near = [
        desc for desc in (following, previous) if desc and not any(_lies_between(at, pc, desc.pc) for at in returns)
    ]
    if not near:
        return None, []
    chains = [info.chain(desc)[::-1] for desc in near]
    shared = 1
    for outer, other in zip(pairwise(chains[0]), pairwise(chains[1] if chains[1:] else ()), strict=False):
        if (outer[0].bci, outer[1].method) != (other[0].bci, other[1].method):
            break
        shared += 1
    return near[0], chains[0][:shared][::-1]


def _lies_between(at: int, one: int, other: int) -> bool:
    return min(one, other) <= at < max(one, other)


def _returns(vm: Vm, nmethod: NMethod) -> list[int]:
    """Each polls for a safepoint, which a relocation marks."""
    records = relocations_of(vm, nmethod)
    types = map(records.encoding.type_name, records.types.tolist())
    return [at for at, type in zip(records.addresses.tolist(), types, strict=True) if type == "poll_return"]
