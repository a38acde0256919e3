"""The code cache: heaps that are cut into blocks, each free or holding a blob of code."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.vm import Vm, require_vm

if TYPE_CHECKING:
    from formatkit.engine.input import Input

_NMETHOD_NAMES = ("nmethod", "native nmethod")
_MOST_HEAPS = 16
# A byte of the segment map is 0 where a block starts, this where none was made, and else a step back.
_UNUSED = 0xFF


class CodeHeap(NamedTuple):
    number: int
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


class CodeCache:
    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._block_size = vm.layouts.struct("HeapBlock").size
        self._nmethod_size = vm.layouts.struct("nmethod").size
        self._read_block = vm.reader("HeapBlock::Header", "_length _used")
        self._read_blob = vm.reader("CodeBlob", "_name _size _header_size")
        # A name elsewhere may dangle, into a thread's stack for one.
        self._name = cache(lambda at: readable(vm.string, at) if at in vm.library.addresses else None)
        self.heaps = [self._heap(index, address) for index, address in enumerate(self._heap_addresses())]

    def heap_at(self, address: int) -> CodeHeap | None:
        return next((heap for heap in self.heaps if address in heap.addresses), None)

    def blob_at(self, address: int) -> Blob | None:
        """The blob that holds an address, found through the segment map with no walk."""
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
        """Every live blob, in order of heap and address."""
        for heap in self.heaps:
            try:
                yield from self._blobs_of(heap, damage)
            except Unreadable as error:
                damage.add(error, f"the segment map of code heap {heap.number}", None)

    def _blobs_of(self, heap: CodeHeap, damage: Damage) -> Iterator[Blob]:
        segments = self._vm.memory.read(heap.segment_map, len(heap.addresses) // heap.segment_size)
        segments = segments.rstrip(bytes([_UNUSED])) + b"\0"
        segment = 0
        while segment < len(segments) - 1:
            start = heap.addresses.start + segment * heap.segment_size
            length = segments.index(0, segment + 1) - segment
            try:
                block = self._read_block(start)
                blob = self._blob(start, length * heap.segment_size) if block["_used"] else None
                if block["_length"] != length:
                    length = self._settle(heap, start, block["_length"], length, blob, damage)
                if blob:
                    yield blob._replace(room=length * heap.segment_size - self._block_size)
            except Unreadable as error:
                damage.add(error, "a block of the code cache", start + self._block_size)
            segment += length

    def _settle(self, heap: CodeHeap, start: int, stated: int, mapped: int, blob: Blob | None, damage: Damage) -> int:
        """The length of a block whose header and the segment map disagree. The blob's own size decides."""
        problem = f"its header gives it {stated:,} segments, and the segment map {mapped:,}"
        if blob and stated == -(-(blob.size + self._block_size) // heap.segment_size) > 0:
            wrong = heap.segment_map + (start - heap.addresses.start) // heap.segment_size + min(stated, mapped)
            length, error = stated, BadDataError(problem, wrong, 1)
        else:
            length, error = mapped, BadDataError(problem, start, self._block_size)
        damage.add(error, "a block of the code cache", start + self._block_size)
        return length

    def _blob(self, block: int, block_size: int) -> Blob:
        address = block + self._block_size
        fields = self._read_blob(address)
        name = self._name(fields["_name"])
        # Either sign is enough, so that damage to the other does not hide an nmethod.
        is_nmethod = name in _NMETHOD_NAMES or fields["_header_size"] == self._nmethod_size
        return Blob(address, fields["_size"], block_size - self._block_size, name, is_nmethod)

    def _heap_addresses(self) -> list[int]:
        layouts, memory = self._vm.layouts, self._vm.memory
        if layouts.find("CodeCache", "_heap"):
            return [layouts.static("CodeCache", "_heap")]
        if not (array := layouts.static("CodeCache", "_heaps")):
            return []
        owner = "GrowableArrayBase" if "GrowableArrayBase" in layouts.structs else "GenericGrowableArray"
        if not 0 <= (count := layouts.read(array, owner, "_len")) <= _MOST_HEAPS:
            raise BadDataError(f"the code cache claims {count:,} heaps", array)
        elements = layouts.read(array, "GrowableArray<int>", "_data")
        return [memory.word(elements + index * memory.word_size) for index in range(count)]

    def _heap(self, index: int, address: int) -> CodeHeap:
        layouts, space = self._vm.layouts, self._vm.reader("VirtualSpace", "_low _high")
        code, segments = (space(address + layouts.offset("CodeHeap", name)) for name in ("_memory", "_segmap"))
        shift = layouts.read(address, "CodeHeap", "_log2_segment_size")
        if not (3 <= shift <= 16 and 0 <= code["_high"] - code["_low"] < 1 << 40):
            raise BadDataError(f"code heap {index} has impossible bounds or segments", address)
        return CodeHeap(index, range(code["_low"], code["_high"]), segments["_low"], 1 << shift)


def code_cache(input: Input) -> CodeCache:
    return input.cached(_code_cache)


def may_be_metadata(input: Input, address: int) -> bool:
    """False where no class, method or profile can be. It spares `info` a walk of them all to place a pc."""
    region = input.memory.region_at(address)
    if region is None or (region.permissions == "r-x" and not region.label.endswith((".jsa", ".aot"))):
        return False
    return address not in require_vm(input).library.addresses and code_cache(input).heap_at(address) is None


def _code_cache(input: Input) -> CodeCache:
    return CodeCache(require_vm(input))
