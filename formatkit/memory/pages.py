"""The bytes of an address space: its regions under its edits, cached by the page."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Literal, NamedTuple

from formatkit.errors import FaultError
from formatkit.memory.overlay import PAGE_SHIFT, PAGE_SIZE, Overlay, pages_of
from formatkit.memory.regions import ADDRESS_LIMIT, RegionMap

_PAGES_CACHED = 8192
# Longer reads go around the cache, which they would only flush.
_LONGEST_CACHED_READ = 8 * PAGE_SIZE


class Peek(NamedTuple):
    """Bytes that may have holes. `absent` is None if there are none, else 1 for each byte that is one."""

    data: bytes
    absent: bytes | None


class PageEvent(NamedTuple):
    """A range was mapped or unmapped, or a page was loaded from its backing."""

    kind: Literal["mapped", "unmapped", "loaded"]
    address: int
    size: int


class PageStore:
    """Serves bytes, and knows nothing of integers or watchpoints."""

    def __init__(self) -> None:
        self.regions = RegionMap()
        self.overlay = Overlay()
        self.lock = threading.RLock()
        self.tracers: list[Callable[[PageEvent], None]] = []
        # Each of these sets is told the number of every page that is asked for.
        self.readers: tuple[set[int], ...] = ()
        # The cached pages that a read may slice with no further check. Memory decides which those are.
        self.quick: dict[int, bytes] = {}
        self._cached: dict[int, Peek] = {}

    def page(self, number: int) -> Peek:
        for pages in self.readers:
            pages.add(number)
        if (page := self._cached.get(number)) is None:
            with self.lock:
                if len(self._cached) >= _PAGES_CACHED:
                    self.forget()
                page = self._cached[number] = self._assemble(number << PAGE_SHIFT, PAGE_SIZE)
            if self.tracers and (page.absent is None or 0 in page.absent):
                self.trace(PageEvent("loaded", number << PAGE_SHIFT, PAGE_SIZE))
        return page

    def peek(self, address: int, size: int) -> Peek:
        if size > _LONGEST_CACHED_READ:
            return self._assemble(address, size)
        low = address & (PAGE_SIZE - 1)
        if 0 < size <= PAGE_SIZE - low:
            data, absent = self.page(address >> PAGE_SHIFT)
        else:
            # The lock keeps a write from landing between one page and the next.
            with self.lock:
                data, absent = self.join([self.page(number) for number in pages_of(address, size)])
        absent = absent and absent[low : low + size]
        return Peek(data[low : low + size], absent if absent and 1 in absent else None)

    @staticmethod
    def join(pages: list[Peek]) -> Peek:
        if len(pages) == 1:
            return pages[0]
        data = b"".join([page.data for page in pages])
        if all(page.absent is None for page in pages):
            return Peek(data, None)
        whole = bytes(PAGE_SIZE)
        return Peek(data, b"".join([page.absent or whole for page in pages]))

    def read(self, address: int, size: int) -> bytes:
        # A damaged length must fail before anything of that size is allocated.
        if size > _LONGEST_CACHED_READ:
            if (present := self.present(address, size)) < size:
                raise self.fault(address + present)
            for pages in self.readers:
                pages.update(pages_of(address, size))
        data, absent = self.peek(address, size)
        if absent:
            raise self.fault(address + absent.index(1))
        return data

    def present(self, address: int, size: int) -> int:
        end = address
        while end < address + size and (region := self.regions.find(end)) and region.backing:
            end = region.end
        return max(0, min(size, end - address))

    def fill(self, address: int, buffer: memoryview, scanning: bool = False) -> list[range]:
        """Copy what is present into `buffer`, and return the parts of it that were filled."""
        with self.lock:
            regions = self.regions.within(address, address + len(buffer))
            edits = list(self.overlay.edits(address, len(buffer)))
        filled: list[range] = []
        for region in regions:
            if region.backing and (region.backing.searched or not scanning):
                low = region.start - address
                high = low + region.backing.read_into(region.offset, buffer[low : region.end - address])
                if filled and filled[-1].stop == low:
                    low = filled.pop().start
                filled.append(range(low, high))
        for start, data in edits:
            buffer[start - address : start - address + len(data)] = data
        return filled

    def fault(self, address: int) -> FaultError:
        if region := self.regions.find(address):
            why = "its bytes could not be read" if region.present else region.why_missing
            return FaultError(address, "missing", ": ".join(filter(None, (region.label, why))))
        if not self.regions:
            return FaultError(address, "unmapped", "the input is empty")
        below = self.regions.before(address)
        if below and (address == below.end or len(self.regions) == 1):
            return FaultError(address, "unmapped", f"the data ends at {below.end:#x}")
        return FaultError(address, "unmapped")

    def forget(self, address: int = 0, size: int = ADDRESS_LIMIT) -> None:
        with self.lock:
            if size > PAGE_SIZE * len(self._cached):
                self._cached.clear()
                self.quick.clear()
                return
            for number in pages_of(address, size):
                self._cached.pop(number, None)
                self.quick.pop(number, None)

    def trace(self, event: PageEvent) -> None:
        for tracer in self.tracers:
            tracer(event)

    def _assemble(self, address: int, size: int) -> Peek:
        data = bytearray(size)
        # Nearly every page lies in one region, with no edits.
        region = self.regions.find(address)
        if region and region.backing and address + size <= region.end and not self.overlay:
            count = region.backing.read_into(region.offset + address - region.start, memoryview(data))
            return Peek(bytes(data), None if count == size else bytes(count).ljust(size, b"\1"))
        filled = self.fill(address, memoryview(data))
        if filled == [range(size)]:
            return Peek(bytes(data), None)
        absent = bytearray(b"\x01") * size
        for part in filled:
            absent[part.start : part.stop] = bytes(len(part))
        return Peek(bytes(data), bytes(absent))
