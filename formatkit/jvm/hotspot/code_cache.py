"""The code cache: heaps that are cut into blocks, each free or holding a blob (memory/heap.cpp, code/codeBlob.hpp)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.vm import Vm
from formatkit.model.objects import Object

_NMETHOD_NAMES = ("nmethod", "native nmethod")
_MOST_HEAPS = 16
# A byte of the segment map is 0 where a block starts, this where none was made, and else a step back.
_UNUSED = 0xFF
_SEGMENT_SHIFTS = range(3, 17)
_LARGEST_HEAP = 1 << 40
# By the number of heaps, in the order that CodeCache::heap_compare keeps.
_SEGMENTED_HEAPS = {
    2: ("non-profiled nmethods", "non-nmethods"),
    3: ("non-profiled nmethods", "profiled nmethods", "non-nmethods"),
}


class CodeHeap(NamedTuple):
    """`name` is None unless the cache is segmented."""

    number: int
    name: str | None
    addresses: range
    segment_map: int
    segment_size: int


class Blob(NamedTuple):
    """`room` is what its block leaves for it, and `name` is None where that can't be read."""

    address: int
    size: int
    room: int
    name: str | None
    is_nmethod: bool

    @property
    def title(self) -> str:
        return self.name or "unnamed blob"


class _CodeCache:
    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._block_size = vm.layouts.struct("HeapBlock").size
        self._nmethod_size = vm.layouts.struct("nmethod").size
        self._read_block = vm.layouts.reader("HeapBlock::Header", ("_length", "_used"))
        self._read_blob = vm.layouts.reader("CodeBlob", ("_name", "_size", "_header_size"))
        self._name = cache(self._read_name)
        heaps = self._heap_objects()
        names = _SEGMENTED_HEAPS.get(len(heaps), [None] * len(heaps))
        self.heaps = [self._heap(number, names[number], heap) for number, heap in enumerate(heaps)]

    def heap_at(self, address: int) -> CodeHeap | None:
        return next((heap for heap in self.heaps if address in heap.addresses), None)

    def blob_at(self, address: int) -> Blob | None:
        if (heap := self.heap_at(address)) is None:
            return None
        segment = (address - heap.addresses.start) // heap.segment_size
        while step := self._vm.memory.u8(heap.segment_map + segment):
            if step == _UNUSED or (segment := segment - step) < 0:
                return None
        start = heap.addresses.start + segment * heap.segment_size
        block = self._read_block(start)
        if not block["_used"]:
            return None
        blob = self._blob(start, block["_length"] * heap.segment_size)
        size = blob.size if 0 < blob.size <= blob.room else blob.room
        return blob if 0 <= address - blob.address < size else None

    def blobs(self, damage: Damage) -> Iterator[Blob]:
        for heap in self.heaps:
            with damage.reading(f"the segment map of code heap {heap.number}"):
                yield from self._blobs_of(heap, damage)

    def _blobs_of(self, heap: CodeHeap, damage: Damage) -> Iterator[Blob]:
        segments = self._vm.memory.read(heap.segment_map, len(heap.addresses) // heap.segment_size)
        segments = segments.rstrip(bytes([_UNUSED])) + b"\0"
        segment = 0
        while segment < len(segments) - 1:
            start = heap.addresses.start + segment * heap.segment_size
            length = segments.index(0, segment + 1) - segment
            try:
                stated, is_used = self._read_block.stored(start)
                blob = self._blob(start, length * heap.segment_size) if is_used else None
                if stated != length:
                    length = self._settle(heap, start, stated, length, blob, damage)
                    blob = blob and blob._replace(room=length * heap.segment_size - self._block_size)
                if blob:
                    yield blob
            except Unreadable as error:
                damage.record(error, "a block of the code cache", start + self._block_size)
            segment += length

    def _settle(self, heap: CodeHeap, start: int, stated: int, mapped: int, blob: Blob | None, damage: Damage) -> int:
        """The length of a block whose header and the segment map disagree. The blob's own size decides."""
        problem = f"its header gives it {stated:,} segments, and the segment map {mapped:,}"
        needed = math.ceil((blob.size + self._block_size) / heap.segment_size) if blob else 0
        if 0 < stated == needed:
            first_segment = (start - heap.addresses.start) // heap.segment_size
            wrong = heap.segment_map + first_segment + min(stated, mapped)
            length, error = stated, BadDataError(problem, wrong, 1)
        else:
            length, error = mapped, BadDataError(problem, start, self._block_size)
        damage.record(error, "a block of the code cache", start + self._block_size)
        return length

    def _blob(self, block: int, block_size: int) -> Blob:
        address = block + self._block_size
        name_at, size, header_size = self._read_blob.stored(address)
        name = self._name(name_at)
        # Either sign is enough, so that damage to the other does not hide an nmethod.
        is_nmethod = name in _NMETHOD_NAMES or header_size == self._nmethod_size
        return Blob(address, size, block_size - self._block_size, name, is_nmethod)

    def _read_name(self, at: int) -> str | None:
        # A name outside the library may dangle, into a thread's stack for one.
        name = or_none(self._vm.memory.c_string, at) if at in self._vm.library.addresses else None
        return None if name is None else name.decode(errors="backslashreplace")

    def _heap_objects(self) -> list[Object]:
        code_cache = self._vm.object("CodeCache")
        if code_cache.has("_heap"):
            return [code_cache._heap[0]]
        heaps = code_cache._heaps.cast("GrowableArray<CodeHeap*>*")
        pointers = list(islice(self._vm.elements(heaps), _MOST_HEAPS + 1))
        if len(pointers) > _MOST_HEAPS:
            raise BadDataError(f"the code cache claims more than {_MOST_HEAPS} heaps", heaps.value())
        return [pointer[0] for pointer in pointers]

    def _heap(self, number: int, name: str | None, heap: Object) -> CodeHeap:
        low, high = heap._memory._low.value(), heap._memory._high.value()
        shift = heap._log2_segment_size.value()
        if shift not in _SEGMENT_SHIFTS or not 0 <= high - low < _LARGEST_HEAP:
            raise BadDataError(f"code heap {number} has impossible bounds or segments", heap.address)
        return CodeHeap(number, name, range(low, high), heap._segmap._low.value(), 1 << shift)


def code_heap_at(vm: Vm, address: int) -> CodeHeap | None:
    """The heap of the code cache that holds an address."""
    return vm.cached(_CodeCache).heap_at(address)


def blob_at(vm: Vm, address: int) -> Blob | None:
    """The blob that holds an address, found through the segment map with no walk, as CodeHeap::find_start does."""
    return vm.cached(_CodeCache).blob_at(address)


def walk_blobs(vm: Vm, damage: Damage | None = None) -> Iterator[Blob]:
    """Every live blob, in order of heap and address."""
    return vm.cached(_CodeCache).blobs(damage or vm.damage)


def may_be_metadata(vm: Vm, address: int) -> bool:
    """False where no class, method or profile can be. It spares a walk of them all to place a pc."""
    region = vm.memory.region_at(address)
    if region is None or (region.permissions == "r-x" and not region.label.endswith((".jsa", ".aot"))):
        return False
    return address not in vm.library.addresses and code_heap_at(vm, address) is None
