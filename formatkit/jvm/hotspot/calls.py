"""Where calls go. No relocation says that, so it is read from the instructions, as Relocation::pd_call_destination
does (cpu/*/relocInfo_*.cpp).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from formatkit.architectures import ARCHITECTURES, Call
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.reloc_info import CALLS, Relocations
from formatkit.jvm.hotspot.vm import Vm
from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.jvm.hotspot.reloc_info import Addresses

_PAGE_SIZE = 4096


def call_destinations(vm: Vm, records: Relocations) -> tuple[NDArray[np.intp], Addresses]:
    """The calls whose instructions hold their destination, and where they go, beyond any trampoline."""
    calls = ARCHITECTURES[records.encoding.arch].calls
    rows = np.flatnonzero(records.of_types(*CALLS))
    found = _destinations(vm, calls, records.addresses[rows])
    indirect = np.isin(found, records.addresses[records.of_types("trampoline_stub")])
    beyond = _destinations(vm, calls, found[indirect])
    found[indirect] = np.where(beyond != 0, beyond, found[indirect])
    return rows[found != 0], found[found != 0]


def _destinations(vm: Vm, calls: tuple[Call, ...], addresses: Addresses) -> Addresses:
    """0 where the code is none of these calls, or is absent."""
    found, unknown = np.zeros_like(addresses), np.ones(len(addresses), np.bool_)
    for call in calls:
        rows = np.flatnonzero(unknown)
        for offset, (mask, pattern) in call.known_by.items():
            code = vm.memory.gather(addresses[rows] + np.uint64(offset), "u4").values
            rows = rows[(code & mask) == pattern]
        if len(rows):
            found[rows] = _destinations_of(vm, call, addresses[rows])
            unknown[rows] = False
    return found


def _destinations_of(vm: Vm, call: Call, addresses: Addresses) -> Addresses:
    distances = np.full(len(addresses), call.bias, np.int64)
    present = np.ones(len(addresses), np.bool_)
    for part in call.parts:
        code, readable = vm.memory.gather(addresses + np.uint64(part.at), "u4")
        bits = (code.astype(np.int64) >> part.low) & ((1 << part.width) - 1)
        if part.signed:
            bits -= (bits >> (part.width - 1)) << part.width
        distances += bits << part.shift
        present &= readable
    found = distances.view(np.uint64)
    if call.origin == "code_cache":
        start = or_none(vm.layouts.static, "CodeCache", "_low_bound")
        found += np.uint64(start or 0)
        present &= start is not None
    elif call.origin != "zero":
        found += addresses - addresses % np.uint64(_PAGE_SIZE) if call.origin == "page" else addresses
    found &= np.uint64((1 << (8 * vm.memory.word_size)) - 1)
    if call.indirect:
        found[present] = vm.memory.gather(found[present], "word").values
    found[~present] = 0
    return found
