"""The address space that every decoder reads through."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from formatkit.errors import AlignmentError, BadDataError, FaultError, UsageError
from formatkit.memory import bulk, scan
from formatkit.memory.backing import BytesBacking, ZeroBacking
from formatkit.memory.overlay import PAGE_SHIFT, PAGE_SIZE
from formatkit.memory.pages import PageEvent, PageStore, Peek
from formatkit.memory.regions import ADDRESS_LIMIT, Region, RegionMap
from formatkit.memory.unreadable import UnreadableRanges
from formatkit.memory.watch import Access, Endian, Watch, Watches
from formatkit.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

_IN_PAGE = PAGE_SIZE - 1
_STRING_STEP = 128
_LONG_SIZE = 8


class Memory:
    """A sparse 64-bit address space, with a byte order and a word size.

    An address is present, missing or unmapped. Reading either of the last two raises FaultError and
    never gives zeros. Writes go to an overlay and never reach the input.

    `generation` grows whenever what was decoded earlier may be out of date. Set `check_alignment` to
    have integer accesses at unaligned addresses raise AlignmentError. For those of 8 bytes,
    `check_long_alignment` decides instead, unless it is None. While there is a watch, a spec's big arrays are read at
    once so that it sees every load; unset `eager_when_watched` to have them stay lazy.
    """

    def __init__(self, endian: Endian = "little", word_size: int = 8, name: str = "input") -> None:
        if endian not in ("big", "little") or word_size not in (4, 8):
            raise UsageError(f"memory is big- or little-endian with words of 4 or 8 bytes, not {endian}/{word_size}")
        self.endian: Endian = endian
        self.word_size = word_size
        self.name = name
        self.check_alignment = False
        self.check_long_alignment: bool | None = None
        self.eager_when_watched = True
        self.generation = 0
        self._store = PageStore()
        self._quick = self._store.quick
        self._unreadable = UnreadableRanges(self._store)
        self._watches = Watches()
        self._recorded: builtins.set[tuple[int, int]] | None = None
        self._current_regions: Callable[[], Iterable[Region]] | None = None

    @classmethod
    def from_bytes(
        cls, data: bytes, base: int = 0, endian: Endian = "little", word_size: int = 8, name: str = "input"
    ) -> Memory:
        """Memory that holds `data` at `base`, and nothing else."""
        memory = cls(endian, word_size, name)
        memory.map_bytes(base, data)
        return memory

    @classmethod
    def from_regions(cls, regions: RegionMap, endian: Endian, word_size: int) -> Memory:
        """Memory with all these regions, which is far quicker than mapping many one by one."""
        memory = cls(endian, word_size)
        memory._store.regions = regions
        return memory

    @classmethod
    def following(cls, current_regions: Callable[[], Iterable[Region]], endian: Endian, word_size: int) -> Memory:
        """The memory of a running process, whose regions are asked for again by `drop_cache`."""
        memory = cls(endian, word_size)
        memory._current_regions = current_regions
        memory.drop_cache()
        return memory

    def __repr__(self) -> str:
        regions = len(self._store.regions)
        return f"<Memory {self.name!r}: {8 * self.word_size}-bit, {self.endian}-endian, {regions} regions>"

    def map_region(self, region: Region) -> None:
        """Add a region, in place of whatever it covers."""
        if self._clear(region.start, region.size):
            with self._store.lock:
                self._store.regions.add(region)
                self._changed(region.start, region.size)
            if self._store.tracers:
                self._store.trace(PageEvent("mapped" if region.present else "unmapped", region.start, region.size))

    def map(self, address: int, size: int = PAGE_SIZE, label: str = "") -> None:
        """Map fresh memory, all zeros."""
        self.map_region(Region(address, address + size, ZeroBacking(), label=label))

    def map_bytes(self, address: int, data: bytes, label: str = "") -> None:
        """Map a copy of `data`."""
        self.map_region(Region(address, address + len(data), BytesBacking(bytes(data)), label=label))

    def mark_unreadable(self, address: int, size: int = PAGE_SIZE, why: str = "marked unreadable") -> None:
        """Make a range missing, as if the dump had left it out. Its bytes and edits are kept for `mark_readable`."""
        if _fits(address, size):
            with self._store.lock:
                self._unreadable.mark(Region(address, address + size, why_missing=why))
                self._changed(address, size)
            self._store.trace(PageEvent("unmapped", address, size))

    def mark_readable(self, address: int, size: int = PAGE_SIZE) -> None:
        """Undo `mark_unreadable` in a range. What the dump itself lacks stays missing."""
        if _fits(address, size):
            with self._store.lock:
                restored = self._unreadable.lift(address, address + size)
                self._changed(address, size)
            for region in restored:
                if region.present:
                    self._store.trace(PageEvent("mapped", region.start, region.size))

    def unmap(self, address: int, size: int = PAGE_SIZE) -> None:
        """Remove a range, with its edits."""
        if self._clear(address, size):
            with self._store.lock:
                self._store.regions.remove(address, address + size)
                self._changed(address, size)
            self._store.trace(PageEvent("unmapped", address, size))

    def regions(self, start: int = 0, end: int = ADDRESS_LIMIT) -> list[Region]:
        """The present and missing regions in [start, end), clipped to it, in order."""
        return self._store.regions.within(start, end)

    def region_at(self, address: int) -> Region | None:
        """The region that holds an address; None if it is unmapped."""
        return self._store.regions.find(address)

    def present(self, address: int, size: int = ADDRESS_LIMIT) -> int:
        """How many bytes from `address` on, up to `size`, are present with no break."""
        return self._store.present(address, size)

    def has(self, address: int, size: int = 1) -> bool:
        """Whether a whole range is present."""
        return size >= 0 and self._store.present(address, size) == size

    def fault(self, address: int) -> FaultError:
        """The error that says why an address that is not present can't be read."""
        return self._store.fault(address)

    def drop_cache(self) -> None:
        """Forget every loaded page, so that a live process is read anew. Edits stay."""
        if self._current_regions:
            with self._store.lock:
                self._store.regions = RegionMap().covered_with(self._current_regions())
                self._unreadable.mark_again()
        self._changed(0, ADDRESS_LIMIT)

    def read(self, address: int, size: int) -> bytes:
        """Exactly `size` bytes."""
        page = self._quick.get(address >> PAGE_SHIFT)
        low = address & _IN_PAGE
        if page is not None and 0 <= size <= PAGE_SIZE - low:
            return page[low : low + size]
        return self._read_observed(address, size)

    def peek(self, address: int, size: int) -> Peek:
        """Look at any range, holes and all. No error is raised and no watchpoint fires."""
        return self._store.peek(address, size)

    def peek_integer(self, address: int, size: int) -> int:
        """The unsigned integer of `size` bytes, as `peek` sees them: with zeros for those that are absent."""
        return int.from_bytes(self.peek(address, size).data, self.endian)

    def integer(self, address: int, size: int, signed: bool = False) -> int:
        """The integer of `size` bytes."""
        if self.check_alignment or self.check_long_alignment:
            self._require_alignment(address, size)
        return int.from_bytes(self.read(address, size), self.endian, signed=signed)

    def u8(self, address: int) -> int:
        return self.integer(address, 1)

    def u16(self, address: int) -> int:
        return self.integer(address, 2)

    def u32(self, address: int) -> int:
        return self.integer(address, 4)

    def u64(self, address: int) -> int:
        return self.integer(address, 8)

    def i32(self, address: int) -> int:
        return self.integer(address, 4, signed=True)

    def word(self, address: int) -> int:
        """The unsigned integer of a pointer's size."""
        return self.integer(address, self.word_size)

    def c_string(self, address: int, longest: int = 4096) -> bytes:
        """The bytes before the next NUL. BadDataError if there are more than `longest`."""
        if page := self._quick.get(address >> PAGE_SHIFT):
            low = address & _IN_PAGE
            if (end := page.find(0, low, low + longest + 1)) >= 0:
                return page[low:end]
        length = 0
        while length <= longest:
            data, absent = self.peek(address + length, _STRING_STEP)
            # An absent byte ends the search as a NUL does; the read below then raises the fault.
            ends = [end for end in (data.find(0), absent.find(1) if absent else -1) if end >= 0]
            length += min(ends, default=_STRING_STEP)
            if ends and length <= longest:
                return self.read(address, length + 1)[:-1]
        self._record(address, longest + 1)
        raise BadDataError(f"the string at {address:#x} does not end within {longest:,} bytes", address)

    def get(self, address: int, bits: int) -> int:
        """The unsigned integer of 8, 16, 32 or 64 bits."""
        return self.integer(address, _size_of(bits, (8, 16, 32, 64)))

    def set(self, address: int, bits: int, value: int) -> int:
        """Store an integer of 8, 16, 32 or 64 bits, and return the old one, unsigned."""
        size = _size_of(bits, (8, 16, 32, 64))
        self._require_alignment(address, size)
        if not -(1 << (bits - 1)) <= value < (1 << bits):
            raise UsageError(f"{value:#x} does not fit in {bits} bits")
        return int.from_bytes(self.write(address, value.to_bytes(size, self.endian, signed=value < 0)), self.endian)

    def compare_exchange(self, address: int, bits: int, expected: int, value: int) -> int:
        """Store `value` if the 32 or 64 bits equal `expected`, atomically. Returns what was found."""
        size = _size_of(bits, (32, 64))
        with self._store.lock:
            found = self.integer(address, size)
            if found == (expected + (1 << bits) if expected < 0 else expected):
                self.set(address, bits, value)
            return found

    def write(self, address: int, data: bytes) -> bytes:
        """Store bytes in the overlay, all or none, and return those they replace."""
        with self._store.lock:
            old = self._store.read(address, len(data))
            self._store.overlay.store(address, data)
            self._changed(address, len(data))
            self._watches.report(address, data, self.endian, old)
        return old

    def zero_page(self, address: int) -> None:
        """Store zeros over the page that holds `address`."""
        self.write(address & ~_IN_PAGE, bytes(PAGE_SIZE))

    def edits(self, start: int = 0, end: int = ADDRESS_LIMIT) -> list[tuple[int, bytes]]:
        """The runs of written bytes in [start, end), in order, each with its address."""
        with self._store.lock:
            return list(self._store.overlay.edits(start, end - start))

    def revert(self, address: int = 0, size: int = ADDRESS_LIMIT) -> None:
        """Take back the edits in a range. Watchpoints see that as stores."""
        with self._store.lock:
            edits = self.edits(address, address + size)
            self._store.overlay.discard(address, size)
            self._changed(address, size)
            for start, edited in edits:
                self._watches.report(start, self.peek(start, len(edited)).data, self.endian, edited)

    def watch(self, address: int, size: int = 1, on_hit: Callable[[Access], None] | None = None) -> Watch:
        """Record each load and store that touches a range, whether it is mapped yet or not."""
        if size < 1:
            raise UsageError(f"a watch covers at least one byte, not {size}")
        watch = Watch(address, size, on_hit)
        with self._store.lock:
            self._watches.all += (watch,)
            self._store.forget(address, size)
        return watch

    def unwatch(self, watch: Watch) -> None:
        with self._store.lock:
            self._watches.all = tuple(other for other in self._watches.all if other is not watch)

    def poll(self) -> list[Access]:
        """Read the watched ranges anew, and report as stores what another process changed since the last poll."""
        self.drop_cache()
        return self._watches.poll(self.peek, self.endian, self.word_size)

    @property
    def watches(self) -> tuple[Watch, ...]:
        return self._watches.all

    def page_has_watches(self, address: int) -> bool:
        """Whether any watch touches the page that holds `address`."""
        return self._watches.touch(address & ~_IN_PAGE, PAGE_SIZE)

    def trace_pages(self, tracer: Callable[[PageEvent], None]) -> Callable[[], None]:
        """Tell `tracer` of pages as they are mapped, unmapped and loaded. Returns the call that stops it."""
        self._store.tracers.append(tracer)
        return lambda: self._store.tracers.remove(tracer)

    def decoding(self, field: str | Callable[[], str], endian: Endian | None = None) -> AbstractContextManager[None]:
        """Name what this thread reads inside the `with` block. A callable is asked only on a hit.

        `endian` is the byte order in which watchpoints give the values, where it is not the memory's.
        """
        return self._watches.naming(field, endian)

    @contextmanager
    def recording(self) -> Iterator[list[range]]:
        """Gives a list that, after the `with` block, holds every range read in it. Scans do not count."""
        ranges: list[range] = []
        recorded: builtins.set[tuple[int, int]] = set()
        self._recorded = recorded
        self.drop_cache()
        try:
            yield ranges
        finally:
            self._recorded = None
            ranges.extend(range(address, address + size) for address, size in sorted(recorded))

    @contextmanager
    def pages_read(self) -> Iterator[builtins.set[int]]:
        """Gives a set that grows by the number of each page that any thread reads in the `with` block, but in scans."""
        store, pages = self._store, builtins.set[int]()
        with store.lock:
            store.readers += (pages,)
            # Only the first read of a page then takes the slow way, on which it is counted.
            store.quick.clear()
        try:
            yield pages
        finally:
            with store.lock:
                store.readers = tuple(other for other in store.readers if other is not pages)

    def dtype(self, kind: DTypeLike) -> Any:
        """A numpy dtype in this memory's byte order, unless it states "<" or ">". "word" is a pointer."""
        return bulk.stored_dtype(kind, self.endian, self.word_size)

    def array(self, address: int, count: int, kind: DTypeLike) -> NDArray[Any]:
        """`count` consecutive items, such as "u2" or "word", in the host's byte order."""
        dtype = self.dtype(kind)
        return bulk.to_native(self.read(address, count * dtype.itemsize), dtype)

    def gather(self, addresses: ArrayLike, kind: DTypeLike, peek: bool = False) -> bulk.Gathered:
        """One item, which may be a record of up to a page, from each address.

        An item that can't be read is marked in the result and raises nothing. With `peek`, no watchpoint
        fires and a snapshot does not keep the items.
        """
        observed = [range(watch.address, watch.address + watch.size) for watch in self._watches.all]
        if self._recorded is not None:
            observed = [range(ADDRESS_LIMIT)]
        return bulk.gather(self._store, addresses, self.dtype(kind), [] if peek else observed, self._observe)

    def chunks(
        self,
        start: int = 0,
        end: int = ADDRESS_LIMIT,
        overlap: int = 0,
        progress: Progress | None = None,
        across_holes: bool = False,
    ) -> Iterator[scan.Chunk]:
        """Scan what is present in [start, end), but for mapped data files and stretches known to be all zeros.

        Each chunk runs `overlap` bytes into the next, and is valid only until the next is asked for.
        With `across_holes` it may take in holes, as zeros, which is far quicker on a snapshot's many small
        regions; the caller then asks `has` of what it finds.
        """
        for chunk in scan.chunks(self._store, start, end, overlap, progress, across_holes):
            for region in self.regions(chunk.address, chunk.address + chunk.size) if self._watches.all else ():
                if region.present:
                    own = chunk.data.data[region.start - chunk.address : region.end - chunk.address]
                    self._watches.report(region.start, own, self.endian)
            yield chunk

    def find(
        self, pattern: bytes, start: int = 0, end: int = ADDRESS_LIMIT, align: int = 1, progress: Progress | None = None
    ) -> Iterator[int]:
        """Each multiple of `align` in [start, end) at which `pattern` stands. It must not be all zeros."""
        if not any(pattern):
            raise UsageError("a search needs at least one byte that is not zero")
        if align < 1:
            raise UsageError(f"an alignment is at least 1, not {align}")
        for chunk in self.chunks(start, end, len(pattern) - 1, progress, across_holes=True):
            # Only a pattern with a zero in it can match in a hole.
            found = scan.matches(chunk, pattern, align)
            yield from (address for address in found if self.has(address, len(pattern))) if 0 in pattern else found

    def _require_alignment(self, address: int, size: int) -> None:
        has_own_switch = size == _LONG_SIZE and self.check_long_alignment is not None
        if (self.check_long_alignment if has_own_switch else self.check_alignment) and address % size:
            raise AlignmentError(address, size)

    def _read_observed(self, address: int, size: int) -> bytes:
        if size < 0:
            raise BadDataError(f"the length of the data at {address:#x} is negative ({size})", address)
        low = address & _IN_PAGE
        if 0 < size <= PAGE_SIZE - low and (page := self._quicken(address)):
            return page[low : low + size]
        try:
            data = self._store.read(address, size)
        except FaultError as fault:
            self._record(address, fault.address - address)
            raise
        self._observe(address, data)
        return data

    def _quicken(self, address: int) -> bytes | None:
        """The page that holds an address, if all of it is present and nobody observes it. Later reads slice it."""
        with self._store.lock:
            if self._recorded is not None or (self._watches.all and self.page_has_watches(address)):
                return None
            data, absent = self._store.page(number := address >> PAGE_SHIFT)
            if absent is not None:
                return None
            self._quick[number] = data
            return data

    def _observe(self, address: int, data: bytes) -> None:
        if self._recorded is not None and data:
            self._recorded.add((address, len(data)))
        if self._watches.all:
            self._watches.report(address, data, self.endian)

    def _record(self, address: int, size: int) -> None:
        """Keep what a failed read got through, so that it fails alike in a snapshot; not what a wild length swept."""
        if self._recorded is not None and 0 < size <= 2 * PAGE_SIZE:
            self._recorded.add((address, size))

    def _clear(self, address: int, size: int) -> bool:
        """Make way for a change of mapping. False if the range is empty."""
        if not _fits(address, size):
            return False
        with self._store.lock:
            self._unreadable.lift(address, address + size)
            if self._store.overlay:
                self._store.overlay.discard(address, size)
        return True

    def _changed(self, address: int, size: int) -> None:
        self._store.forget(address, size)
        self.generation += 1


def _fits(address: int, size: int) -> bool:
    """False for an empty range, and UsageError for one that can't be."""
    if address < 0 or size < 0 or address + size > ADDRESS_LIMIT:
        raise UsageError(f"{size:,} bytes at {address:#x} do not fit in a 64-bit address space")
    return size > 0


def _size_of(bits: int, allowed: tuple[int, ...]) -> int:
    if bits not in allowed:
        raise UsageError(f"the width must be one of {', '.join(map(str, allowed))} bits, not {bits}")
    return bits // 8
