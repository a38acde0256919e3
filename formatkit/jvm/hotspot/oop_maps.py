"""Where a blob's frame keeps references and saved registers at each safepoint (compiler/oopMap.hpp and .cpp)."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from formatkit.errors import BadDataError, UnavailableError, is_missing
from formatkit.jvm.damage import Damage, Unreadable, behind, or_none
from formatkit.jvm.hotspot.code_cache import Blob, walk_blobs
from formatkit.jvm.hotspot.const_method import excluded_bytes
from formatkit.jvm.hotspot.metadata import runs
from formatkit.jvm.hotspot.nmethods import Fault, NMethod, frame_reaches, read_nmethod
from formatkit.jvm.hotspot.scopes import STACK_SLOT_SIZE
from formatkit.jvm.hotspot.streams import CompressedStream, CompressedStreams
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.lazy import numpy as np
from formatkit.memory.overlay import PAGE_SHIFT, PAGE_SIZE

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.jvm.hotspot.streams import Integers, Rows

_KINDS = ("oop", "narrowoop", "callee_saved", "derived_oop", "value")
_WITH_CONTENT = ("callee_saved", "derived_oop")
# The register of a value has at most 14 bits.
MOST_OOP_MAP_VALUES = 1 << 14
_LONGEST_VALUE = 10
_COUNT_SIZE = 4
_HIGHEST_ADDRESS = 1 << 62
_MOST_TYPE_BITS = 6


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
    """The oop maps of one blob, in order of pc.

    `structs` names the VM's types for the set at `address`, for a map's record, and for what has the map's count.
    """

    def __init__(self, vm: Vm, blob: int) -> None:
        self._vm = vm
        self._layout = layout = vm.cached(_Layout)
        self.structs = layout.structs
        self.address = vm.layouts.read(blob, "CodeBlob", "_oop_maps")
        self._count = 0
        if not self.address:
            return
        with behind(blob + vm.layouts.offset("CodeBlob", "_oop_maps"), vm.memory.word_size):
            count = vm.memory.i32(self.address + layout.maps_count)
        # No two maps have one pc.
        if not 0 <= count <= vm.layouts.read(blob, "CodeBlob", "_size"):
            problem = f"the blob at {blob:#x} claims {count:,} oop maps"
            raise BadDataError(problem, self.address + layout.maps_count, _COUNT_SIZE)
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[OopMap]:
        return map(self._map, range(self._count))

    def __getitem__(self, index: int) -> OopMap:
        return self._map(range(self._count)[index])

    def at_offset(self, pc_offset: int) -> OopMap | None:
        """As ImmutableOopMapSet::find_map_at_offset."""
        index = self.index_near(pc_offset)
        found = None if index is None else self._map(index)
        return found if found and found.pc_offset == pc_offset else None

    def index_near(self, pc_offset: int) -> int | None:
        """Of the first map at or after an offset."""
        index = bisect_left(range(self._count), pc_offset, key=lambda index: self._map(index).pc_offset)
        return index if index < self._count else None

    def values(self, map: OopMap) -> Iterator[OopMapValue]:
        """As OopMapStream gives them."""
        vm = self._vm
        if not 0 <= map.count <= MOST_OOP_MAP_VALUES:
            raise BadDataError(f"an oop map claims {map.count:,} values", self.count_address(map), _COUNT_SIZE)
        if not map.count:
            return
        # Nothing gives the size of one map. A peek keeps what follows it out of snapshots.
        size = vm.memory.present(map.data, map.count * _LONGEST_VALUE)
        if not size:
            raise vm.memory.fault(map.data)
        stream = CompressedStream(vm.memory.peek(map.data, size).data, map.data, excluded_bytes(vm))
        kinds, shift = oop_map_kinds(vm), oop_map_type_bits(vm)
        for _ in range(map.count):
            at, bits = stream.address, stream.read_int()
            if (kind := kinds.get(bits & ((1 << shift) - 1))) is None:
                raise BadDataError(f"an oop map's value {bits:#x} is of no known kind", at, stream.address - at)
            content = stream.read_int() if kind in _WITH_CONTENT else None
            vm.memory.read(at, stream.address - at)
            yield OopMapValue(range(at, stream.address), kind, bits >> shift, content)

    def count_address(self, map: OopMap) -> int:
        """Where a map's count is stored."""
        layout = self._layout
        return (map.data - layout.map_size if layout.immutable else map.at) + layout.values_count

    def text(self, map: OopMap) -> str:
        """Such as "rbp, [sp+16] (narrowoop)"."""
        return ", ".join(oop_map_value_text(self._vm, *value[1:]) for value in self.values(map)) or "no references"

    @property
    def header(self) -> range:
        """The addresses of the set's own fields."""
        return range(self.address, self.address + self._layout.set_size)

    def extent(self) -> range:
        """From the header to the end of the last values that can be read."""
        last = max(self._readable().values(), key=lambda map: map.data, default=None)
        return range(self.address, max(self.header.stop, self._end(last) if last else 0))

    def index_at(self, address: int) -> int | None:
        """Of the first map whose record, count or values hold an address."""
        for index in range(self._count):
            if (at := or_none(self.record, index)) and 0 <= address - at < self._layout.record_size:
                return index
        maps = self._readable()
        before = [index for index, map in maps.items() if self.count_address(map) <= address]
        found = max(before, key=lambda index: maps[index].data, default=None)
        return found if found is not None and address < self._end(maps[found]) else None

    def _readable(self) -> dict[int, OopMap]:
        return {index: map for index in range(self._count) if (map := or_none(self._map, index))}

    def _end(self, map: OopMap) -> int:
        end = map.data
        with suppress(*Unreadable):
            for value in self.values(map):
                end = value.addresses.stop
        return end

    def faults(self, nmethod: NMethod) -> Iterator[Fault]:
        """The first thing wrong with each of an nmethod's maps. What several share is blamed once."""
        (reach,) = frame_reaches(self._vm, [nmethod]).tolist()
        previous: OopMap | None = None
        seen: set[int] = set()
        for index in range(self._count):
            at = self.address
            try:
                at = self.record(index)
                map = self._map(index)
                if not 0 <= map.pc_offset <= len(nmethod.code):
                    raise BadDataError(f"its pc offset, {map.pc_offset:,}, lies outside the code", at, _COUNT_SIZE)
                earlier, previous = previous, map
                if earlier and earlier.pc_offset > map.pc_offset:
                    problem = f"the pc offsets are out of order: {map.pc_offset:,} follows {earlier.pc_offset:,}"
                    raise BadDataError(problem, earlier.at, at - earlier.at + _COUNT_SIZE)
                if map.data not in seen:
                    seen.add(map.data)
                    self._require_in_frame(map, reach)
            except Unreadable as error:
                yield Fault(at, error)
                if is_missing(error):
                    return

    def _require_in_frame(self, map: OopMap, reach: int) -> None:
        for value in self.values(map):
            for register in (value.register, value.content or 0):
                if (offset := stack_offset(self._vm, register)) is not None and offset >= reach:
                    problem = f"[sp+{offset}] lies beyond the frame and its arguments"
                    raise BadDataError(problem, value.addresses.start, len(value.addresses))

    def record(self, index: int) -> int:
        """The `at` of a map, which can be had even if the map is damaged."""
        memory, layout = self._vm.memory, self._layout
        if layout.immutable:
            return self.address + layout.set_size + index * layout.record_size
        with behind(self.address + layout.maps, memory.word_size):
            cell = memory.word(self.address + layout.maps) + index * memory.word_size
            at = memory.word(cell)
        with behind(cell, memory.word_size):
            memory.i32(at)
        return at

    def _map(self, index: int) -> OopMap:
        memory, layout, at = self._vm.memory, self._layout, self.record(index)
        pc_offset = memory.i32(at + layout.pc_offset)
        if not layout.immutable:
            return OopMap(at, pc_offset, memory.i32(at + layout.values_count), memory.word(at + layout.values))
        # The pairs follow the set's header, and the maps follow the pairs.
        map = self.record(self._count) + memory.i32(at + layout.values)
        if not self.record(self._count) <= map < self.address + memory.i32(self.address + layout.maps):
            raise BadDataError(f"its map, at {map:#x}, lies outside the set", at + layout.values, _COUNT_SIZE)
        return OopMap(at, pc_offset, memory.i32(map + layout.values_count), map + layout.map_size)


class _Layout:
    """The offsets of the fields that matter. JDK 8 keeps the compiler's own OopMaps, and later ones pack them.

    `maps` is the set's pointer to its maps or, where they are packed into it, its size. `values` is a record's
    pointer to its values, or the offset of its packed map.
    """

    def __init__(self, vm: Vm) -> None:
        self.immutable = "ImmutableOopMapSet" in vm.layouts.structs
        if self.immutable:
            self.structs = ("ImmutableOopMapSet", "ImmutableOopMapPair", "ImmutableOopMap")
            maps_count, maps, values, values_count = "_count", "_size", "_oopmap_offset", "_count"
        else:
            self.structs = ("OopMapSet", "OopMap", "OopMap")
            maps_count, maps, values, values_count = "_om_count", "_om_data", "_omv_data", "_omv_count"
        set, record, map = self.structs
        self.set_size, self.record_size, self.map_size = (vm.layouts.struct(name).size for name in self.structs)
        self.maps_count = vm.layouts.offset(set, maps_count)
        self.maps = vm.layouts.offset(set, maps)
        self.pc_offset = vm.layouts.offset(record, "_pc_offset")
        self.values = vm.layouts.offset(record, values)
        self.values_count = vm.layouts.offset(map, values_count)


class OopMapTable:
    """The bulk form of OopMaps: a row for each value of each map of some nmethods, in order of nmethod and pc.

    By row: `owners` is the position of the nmethod, `at` the map's record, and `kinds` a key of `oop_map_kinds`.
    `contents` is -1 for none. A map ends where it can't be read. `suspects` marks the nmethods that may have `faults`.
    """

    def __init__(self, vm: Vm, nmethods: Sequence[NMethod]) -> None:
        self._vm = vm
        self._layout = vm.cached(_Layout)
        self._headers: list[tuple[Integers, Integers | int]] = []
        self.suspects = np.zeros(len(nmethods), np.bool_)
        owners, at, pc_offsets, counts, data = self._read_maps(nmethods)
        # Safepoints with the same values often share a map.
        self._data, firsts, numbers = np.unique(data, return_index=True, return_inverse=True)
        lengths, values = self._read_values(counts[firsts], owners[firsts], frame_reaches(vm, nmethods))
        maps, places = runs(lengths[numbers])
        rows = (np.cumsum(counts[firsts]) - counts[firsts])[numbers[maps]] + places
        self.kinds, self.registers, self.contents = values[:, rows]
        codes = np.array([nmethod.code.start for nmethod in nmethods], np.uint64)
        self.owners, self.at = owners[maps], at.view(np.uint64)[maps]
        self.pcs = (codes[owners] + pc_offsets.view(np.uint64))[maps]
        # So far it has only peeked, which no watchpoint sees.
        for extent in self.extents() if vm.memory.watches else ():
            or_none(vm.memory.read, extent.start, len(extent))

    def extents(self) -> Iterator[range]:
        """The bytes that were read. Between them lies whatever malloc had there, which no snapshot should keep."""
        for starts, sizes in (*self._headers, (self._data, self._sizes)):
            yield from map(range, starts.tolist(), (starts + sizes).tolist())

    def _integers(self, addresses: Integers, kind: str, owners: Rows) -> Integers:
        """0 for one that can't be read, whose nmethod is then a suspect."""
        values, present = self._vm.memory.gather(addresses.view(np.uint64), kind, peek=True)
        self.suspects[owners[~present]] = True
        return values.astype(np.int64)

    def _copy_pages(self, sizes: Integers) -> tuple[NDArray[np.uint8], Integers, Integers]:
        """The pages that may hold the values of the maps, end to end, with where in them each map starts.

        The last array has, for each map, the position of the first absent byte from there on.
        """
        firsts = self._data >> PAGE_SHIFT
        maps, places = runs(((self._data + sizes) >> PAGE_SHIFT) - firsts + 1)
        numbers = np.unique(firsts[maps] + places)
        pages = [self._vm.memory.peek(number << PAGE_SHIFT, PAGE_SIZE) for number in numbers.tolist()]
        data = np.frombuffer(b"".join([page.data for page in pages]), np.uint8)
        starts = np.searchsorted(numbers, firsts) * PAGE_SIZE + self._data % PAGE_SIZE
        holes = [
            position * PAGE_SIZE + np.flatnonzero(np.frombuffer(page.absent, np.uint8))
            for position, page in enumerate(pages)
            if page.absent
        ]
        absent = np.concatenate([*holes, [len(data)]])
        return data, starts, absent[np.searchsorted(absent, starts)]

    def _read_maps(self, nmethods: Sequence[NMethod]) -> tuple[Rows, Integers, Integers, Integers, Integers]:
        """For each map: its nmethod, its record, its pc offset, its count and the address of its values."""
        layout, word = self._layout, self._vm.memory.word_size
        blobs = self._vm.objects("CodeBlob", [nmethod.address for nmethod in nmethods])
        sets = blobs._oop_maps.values().astype(np.int64)
        holders = np.flatnonzero(sets)
        sets = sets[holders]
        totals = self._integers(sets + layout.maps_count, "i4", holders)
        absurd = (totals < 0) | (totals > blobs._size.values()[holders])
        self.suspects[holders[absurd]] = True
        totals[absurd] = 0
        numbers, places = runs(totals)
        owners = holders[numbers]
        if layout.immutable:
            at = sets[numbers] + layout.set_size + places * layout.record_size
            header_sizes = layout.set_size + totals * layout.record_size
            offsets = self._integers(at + layout.values, "i4", owners)
            maps = (sets + header_sizes)[numbers] + offsets
            ends = sets + self._integers(sets + layout.maps, "i4", holders)
            sound = (offsets >= 0) & (maps < ends[numbers])
            data = maps + layout.map_size
            self._headers += (sets, header_sizes), (np.unique(maps[sound]) + layout.values_count, _COUNT_SIZE)
        else:
            cells = self._integers(sets + layout.maps, "word", holders)
            maps = at = self._integers(cells[numbers] + places * word, "word", owners)
            data = self._integers(at + layout.values, "word", owners)
            sound = at != 0
            self._headers += (sets, layout.set_size), (cells, totals * word), (at, layout.record_size)
        pc_offsets = self._integers(at + layout.pc_offset, "i4", owners)
        counts = self._integers(maps + layout.values_count, "i4", owners)
        sound &= (counts >= 0) & (counts <= MOST_OOP_MAP_VALUES) & (data >= 0) & (data < _HIGHEST_ADDRESS)
        code_sizes = np.array([len(nmethod.code) for nmethod in nmethods], np.int64)
        outside = (pc_offsets < 0) | (pc_offsets > code_sizes[owners])
        out_of_order = (places > 0) & (pc_offsets < np.roll(pc_offsets, 1))
        self.suspects[owners[~sound | outside | out_of_order]] = True
        kept = sound & (counts > 0)
        return owners[kept], at[kept], pc_offsets[kept], counts[kept], data[kept]

    def _read_values(self, counts: Integers, owners: Rows, reaches: Integers) -> tuple[Integers, NDArray[np.int32]]:
        """How many values of each map can be read, and the kinds, registers and contents of all maps end to end."""
        vm = self._vm
        vm.limits.require("count", int(counts.sum()), "the number of values in oop maps")
        kinds, shift = oop_map_kinds(vm), oop_map_type_bits(vm)
        is_known = np.array([number in kinds for number in range(1 << shift)])
        with_content = np.array([kinds.get(number) in _WITH_CONTENT for number in range(1 << shift)])
        first_slot = vm.layouts.static("VMRegImpl", "stack0")
        excluded = excluded_bytes(vm) if len(counts) else 0
        data, starts, limits = self._copy_pages(counts * _LONGEST_VALUE)
        streams = CompressedStreams(data, starts, excluded)
        values = np.full((3, counts.sum()), -1, np.int32)
        firsts, lengths, rows = np.cumsum(counts) - counts, np.zeros_like(counts), np.arange(len(counts))
        while len(rows):
            bits = streams.read_int(rows)
            registers, types = bits >> shift, bits & ((1 << shift) - 1)
            contents, has_content = np.full(len(rows), -1), with_content[types]
            contents[has_content] = streams.read_int(rows[has_content])
            values[:, firsts[rows] + lengths[rows]] = types, registers, contents
            sound = streams.sound[rows] & (streams.positions[rows] <= limits[rows]) & is_known[types]
            offsets = (np.maximum(registers, contents) - first_slot) * STACK_SLOT_SIZE
            self.suspects[owners[rows[~sound | (offsets >= reaches[owners[rows]])]]] = True
            rows = rows[sound]
            lengths[rows] += 1
            rows = rows[lengths[rows] < counts[rows]]
        self._sizes = streams.positions - starts
        return lengths, values


def oop_maps_owner(vm: Vm, address: int) -> NMethod | None:
    """The nmethod whose oop maps may hold an address in malloc memory: the one whose set starts last before it."""
    blobs, sets = _sets(vm)
    position = int(sets.searchsorted(np.uint64(address), "right")) - 1
    return or_none(read_nmethod, vm, blobs[position]) if position >= 0 and sets[position] else None


@cached
def _sets(vm: Vm) -> tuple[list[Blob], NDArray[np.uint64]]:
    """Nothing leads back from a set to its owner."""
    blobs = [blob for blob in walk_blobs(vm, Damage()) if blob.is_nmethod]
    sets = vm.objects("CodeBlob", [blob.address for blob in blobs])._oop_maps.values()
    order = np.argsort(sets)
    return [blobs[position] for position in order.tolist()], sets[order]


@cached
def oop_map_kinds(vm: Vm) -> dict[int, str]:
    """By the number in a value's low bits."""
    numbers = {kind: vm.constants.get(f"OopMapValue::{kind}_value") for kind in _KINDS}
    return {number: kind for kind, number in numbers.items() if number is not None}


def oop_map_type_bits(vm: Vm) -> int:
    """How many of a value's low bits give its kind."""
    if not 0 < (bits := vm.constants.get("OopMapValue::type_bits", 0)) <= _MOST_TYPE_BITS:
        raise UnavailableError("the VM's type database has no OopMapValue::type_bits")
    return bits


def stack_offset(vm: Vm, register: int) -> int | None:
    """The distance of a VMReg from the frame's stack pointer; None if it is a real register."""
    slot = register - vm.layouts.static("VMRegImpl", "stack0")
    return slot * STACK_SLOT_SIZE if slot >= 0 else None


def register_name(vm: Vm, register: int) -> str:
    """A VMReg by the VM's own name for it, or as a place on the stack, such as [sp+16]."""
    if (offset := stack_offset(vm, register)) is not None:
        return f"[sp+{offset}]"
    names = vm.layouts.offset("VMRegImpl", "regName[0]")
    return or_none(vm.object("char*", names + register * vm.memory.word_size).string) or f"register {register}"


def oop_map_value_text(vm: Vm, kind: str, register: int, content: int | None) -> str:
    """The place, and what it holds unless that is a plain oop."""
    place = register_name(vm, register)
    if content is None:
        return place if kind == "oop" else f"{place} ({kind})"
    return f"{place} ({kind} of {register_name(vm, content)})"
