"""Where a blob's frame keeps references and saved registers at each safepoint (compiler/oopMap.hpp and .cpp)."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.const_method import excluded_bytes
from formatkit.jvm.hotspot.scopes import STACK_SLOT_SIZE
from formatkit.jvm.hotspot.streams import CompressedStream
from formatkit.jvm.hotspot.vm import Vm

_KINDS = ("oop", "narrowoop", "callee_saved", "derived_oop", "value")
_WITH_CONTENT = ("callee_saved", "derived_oop")
_MOST_MAPS = 1 << 20
# The register of a value has at most 14 bits.
_MOST_VALUES = 1 << 14
_LONGEST_VALUE = 10
_COUNT_SIZE = 4


class OopMap(NamedTuple):
    """The map that the record at `at` gives for a pc, as an offset into the code. `count` values start at `data`."""

    at: int
    pc_offset: int
    count: int  # type: ignore[assignment]
    data: int


class OopMapValue(NamedTuple):
    """What the VMReg `register` holds. `content` is the VMReg of a saved register, or of a derived pointer's base."""

    addresses: range
    kind: str
    register: int
    content: int | None


class OopMaps:
    """The oop maps of one blob, in order of pc."""

    def __init__(self, vm: Vm, blob: int) -> None:
        self._vm = vm
        cell = vm.object("CodeBlob", blob)._oop_maps
        self.address = cell.value()
        self._immutable = "ImmutableOopMapSet" in vm.layouts.structs
        count = 0
        if self.address:
            count = (cell._count if self._immutable else cell._om_count).value()
        if not 0 <= count <= _MOST_MAPS:
            raise BadDataError(f"the blob at {blob:#x} claims {count:,} oop maps", self.address, _COUNT_SIZE)
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[OopMap]:
        return map(self._map, range(self._count))

    def at_offset(self, pc_offset: int) -> OopMap | None:
        """As ImmutableOopMapSet::find_map_at_offset."""
        index = bisect_left(range(self._count), pc_offset, key=lambda index: self._map(index).pc_offset)
        found = self._map(index) if index < self._count else None
        return found if found and found.pc_offset == pc_offset else None

    def values(self, map: OopMap) -> Iterator[OopMapValue]:
        """As OopMapStream gives them."""
        vm = self._vm
        if not 0 <= map.count <= _MOST_VALUES:
            raise BadDataError(f"an oop map claims {map.count:,} values", map.at, _COUNT_SIZE)
        if not map.count:
            return
        # Nothing gives the size of one map. A peek keeps what follows it out of snapshots.
        size = vm.memory.present(map.data, map.count * _LONGEST_VALUE)
        if not size:
            raise vm.memory.fault(map.data)
        stream = CompressedStream(vm.memory.peek(map.data, size).data, map.data, excluded_bytes(vm))
        kinds, shift = vm.cached(oop_map_kinds), vm.constants["OopMapValue::register_shift"]
        for _ in range(map.count):
            at, bits = stream.address, stream.read_int()
            if (kind := kinds.get(bits & ((1 << shift) - 1))) is None:
                raise BadDataError(f"an oop map's value {bits:#x} is of no known kind", at, stream.address - at)
            content = stream.read_int() if kind in _WITH_CONTENT else None
            vm.memory.read(at, stream.address - at)
            yield OopMapValue(range(at, stream.address), kind, bits >> shift, content)

    def _map(self, index: int) -> OopMap:
        vm = self._vm
        if not self._immutable:
            map = vm.object("OopMapSet", self.address)._om_data[index][0]
            return OopMap(map.address, map._pc_offset.value(), map._omv_count.value(), map._omv_data.value())
        # The pairs follow the set's header, and the maps follow the pairs.
        pairs = self.address + vm.layouts.struct("ImmutableOopMapSet").size
        pair_size = vm.layouts.struct("ImmutableOopMapPair").size
        pair = vm.object("ImmutableOopMapPair", pairs + index * pair_size)
        map = vm.object("ImmutableOopMap", pairs + self._count * pair_size + pair._oopmap_offset.value())
        return OopMap(pair.address, pair._pc_offset.value(), map._count.value(), map.address + map.type.size)


def oop_map_kinds(vm: Vm) -> dict[int, str]:
    """By the number in a value's low bits."""
    numbers = {kind: vm.constants.get(f"OopMapValue::{kind}_value") for kind in _KINDS}
    return {number: kind for kind, number in numbers.items() if number is not None}


def stack_offset(vm: Vm, register: int) -> int | None:
    """The distance of a VMReg from the frame's stack pointer; None if it is a real register."""
    slot = register - vm.layouts.static("VMRegImpl", "stack0")
    return slot * STACK_SLOT_SIZE if slot >= 0 else None


def register_name(vm: Vm, register: int) -> str:
    """A VMReg by the VM's own name for it, or as a place on the stack, such as [sp+16]."""
    if (offset := stack_offset(vm, register)) is not None:
        return f"[sp+{offset}]"
    names = vm.layouts.offset("VMRegImpl", "regName[0]")
    return vm.object("char*", names + register * vm.memory.word_size).string() or f"register {register}"
