"""ZGC's coloured references, which may lead to where an object was before it moved (gc/z/zAddress.inline.hpp)."""

from __future__ import annotations

from functools import cache

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.vm import Vm
from formatkit.lazy import numpy as np

# A ZForwardingEntry has a bit that says it is in use, the new offset, and then the object's index in its page.
_OFFSET_BITS = 45
_MOST_ENTRIES = 1 << 24
_COLOUR_BITS = 16
# One of four bits says which relocations of the young and of the old generation a reference has seen.
_REMAPPED_SHIFT, _REMAPPED_MASK = 12, 0xF
_YOUNG, _OLD = 1, 2
_UNWALKABLE = "ZGC's pages hold dead objects among the live ones, so its heap can't be read in order"


def why_unwalkable(vm: Vm) -> str | None:
    """Why the objects of this VM's collector can't be listed; None if they can."""
    return _UNWALKABLE if vm.flags.collector() == "ZGC" else None


class _Forwardings:
    """A ZForwardingTable: for each granule of the heap, where the objects of its page went (gc/z/zForwarding.hpp)."""

    def __init__(self, vm: Vm, prefix: str, granules: int) -> None:
        self._vm = vm
        self._struct = f"{prefix}Forwarding"
        self._granules = granules
        self._moves = cache(self._read_moves)

    def moved(self, offset: int) -> int | None:
        granule = offset >> self._vm.long_constants["ZGranuleSizeShift"]
        forwarding = self._vm.memory.word(self._granules + granule * self._vm.memory.word_size)
        return self._moves(forwarding).get(offset) if forwarding else None

    def _read_moves(self, address: int) -> dict[int, int]:
        forwarding = self._vm.object(self._struct, address)
        start, shift = forwarding._virtual._start.cast("size_t").value(), forwarding._object_alignment_shift.value()
        if (count := forwarding._entries._length.value()) > _MOST_ENTRIES or shift > _OFFSET_BITS:
            raise BadDataError(f"ZGC's forwarding table at {address:#x} has impossible sizes", address)
        entries = self._vm.memory.array(address + forwarding.type.size, count, "u8")
        used = entries[np.flatnonzero(entries & 1)].tolist()
        mask = (1 << _OFFSET_BITS) - 1
        return {start + ((entry >> (_OFFSET_BITS + 1)) << shift): (entry >> 1) & mask for entry in used}


class SingleGeneration:
    """Up to JDK 23. The colour is in an address's high bits, and the heap is mapped once for each."""

    def __init__(self, vm: Vm) -> None:
        prefix = "X" if "XHeap" in vm.layouts.structs else "Z"
        globals = vm.object(f"{prefix}GlobalsForVMStructs")._instance_p
        self._good = globals[f"_{prefix}AddressGoodMask"][0].value()
        self._colours = self._good | globals[f"_{prefix}AddressBadMask"][0].value()
        heap = vm.object("Universe")._collectedHeap.cast(f"{prefix}CollectedHeap*")._heap
        self._forwardings = None
        if heap.has("_forwarding_table"):
            self._forwardings = _Forwardings(vm, prefix, heap._forwarding_table._map._map.value())

    def address(self, reference: int) -> int:
        offset = reference & ~self._colours
        if reference & self._good or not reference:
            return reference
        moved = self._forwardings.moved(offset) if self._forwardings else None
        return self._good | (offset if moved is None else moved)


class Generational:
    """From JDK 21. The colour is in the low bits of a reference in the heap or a handle; those on stacks have none."""

    def __init__(self, vm: Vm) -> None:
        globals = vm.object("ZGlobalsForVMStructs")._instance_p
        self._offset_mask = globals._ZAddressOffsetMask[0].value()
        good = (globals._ZPointerLoadGoodMask[0].value() >> _REMAPPED_SHIFT) & _REMAPPED_MASK
        # Some machines store the bits inverted. x86 lets the address overlap those above the one that is set.
        self._inversion = _REMAPPED_MASK if good.bit_count() > 1 else 0
        self._overlaps = vm.input.source.arch == "x86_64"
        self._good = self._remapped(good << _REMAPPED_SHIFT)
        self._tables = dict(zip((_OLD, _YOUNG), _generations(vm), strict=False))

    def address(self, reference: int) -> int:
        if not reference >> _COLOUR_BITS:
            return 0
        remapped = self._remapped(reference)
        address = reference >> (_REMAPPED_SHIFT + 1 + remapped if self._overlaps else _COLOUR_BITS)
        offset = address & self._offset_mask
        for generation in (_YOUNG, _OLD):
            table = self._tables.get(generation) if (remapped ^ self._good) & generation else None
            if table and (moved := table.moved(offset)) is not None:
                return address - offset + moved
        return address

    def _remapped(self, reference: int) -> int:
        bits = ((reference >> _REMAPPED_SHIFT) & _REMAPPED_MASK) ^ self._inversion
        return (bits & -bits).bit_length() - 1


def _generations(vm: Vm) -> list[_Forwardings]:
    """The VM does not describe ZGeneration, whose table follows its pointers to the heap's allocator and page table."""
    heap, word = vm.object("Universe")._collectedHeap.cast("ZCollectedHeap*")._heap, vm.memory.word_size
    words = vm.memory.array(heap.address, heap.type.size // word, "word").tolist()
    pointers = [heap._page_allocator.address, heap._page_table.address]
    granule_count = vm.memory.word(heap._page_table.address)
    starts = (index for index in range(len(words) - 3) if words[index : index + 3] == [*pointers, granule_count])
    return [_Forwardings(vm, "Z", words[index + 3]) for index in starts]


def colouring(vm: Vm) -> SingleGeneration | Generational | None:
    """What turns a reference into an address; None unless the collector is ZGC."""
    if not vm.flags.get("UseZGC"):
        return None
    has_generations = vm.layouts.find("ZGlobalsForVMStructs", "_ZPointerLoadShift")
    return Generational(vm) if has_generations and vm.flags.get("ZGenerational") is not False else SingleGeneration(vm)
