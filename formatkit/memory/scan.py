"""Passing over all of memory, in constant space."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from formatkit.lazy import numpy as np
from formatkit.memory.pages import PageStore
from formatkit.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A chunk stays in a core's own cache, with what is made from it. A smaller one costs more in Python than it saves.
_CHUNK_SIZE = 512 << 10
_CHUNKS_A_REPORT = 16
# The system's copy and numpy's loops are quickest on whole lines of that cache.
_CACHE_LINE = 64
# Passing over so many zeros costs about what starting another chunk does.
_WIDEST_BRIDGE = 64 << 10


class Chunk(NamedTuple):
    """Consecutive bytes from `address`. The first `size` are this chunk's own; the rest overlap the next."""

    address: int
    size: int
    data: NDArray[np.uint8]


def chunks(
    store: PageStore, start: int, end: int, overlap: int, progress: Progress | None, across_holes: bool
) -> Iterator[Chunk]:
    stretches = _stretches(store, start, end, overlap, _WIDEST_BRIDGE * across_holes)
    total, done, count = sum(high - low for low, high in stretches), 0, 0
    buffer = _aligned_buffer(_CHUNK_SIZE + overlap)
    view = buffer.data
    for low, high in stretches:
        for address in range(low, high, _CHUNK_SIZE):
            if progress and count % _CHUNKS_A_REPORT == 0:
                progress("scanning memory", done, total)
            size = min(_CHUNK_SIZE, high - address)
            length = min(size + overlap, end - address)
            if length == len(view) and _read_whole(store, address, view):
                yield Chunk(address, size, buffer)
            else:
                parts = store.fill(address, view[:length], scanning=True)
                for part in _bridged(buffer, parts) if across_holes else parts:
                    if (own := min(size, part.stop) - part.start) > 0:
                        yield Chunk(address + part.start, own, buffer[part.start : part.stop])
            done += size
            count += 1


def _aligned_buffer(size: int) -> NDArray[np.uint8]:
    room = np.empty(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size]


def _read_whole(store: PageStore, address: int, buffer: memoryview) -> bool:
    """Fill a buffer with one read, if it lies in one region and nothing is edited, as nearly every chunk does."""
    with store.lock:
        region = None if store.overlay else store.regions.find(address)
    if not (region and region.backing and region.backing.searched) or address + len(buffer) > region.end:
        return False
    return region.backing.read_into(region.offset + address - region.start, buffer) == len(buffer)


def _bridged(buffer: NDArray[np.uint8], parts: list[range]) -> list[range]:
    """The parts as one, with zeros between them."""
    for before, after in pairwise(parts):
        buffer[before.stop : after.start] = 0
    return [range(parts[0].start, parts[-1].stop)] if parts else []


def _stretches(store: PageStore, start: int, end: int, margin: int, bridge: int) -> list[tuple[int, int]]:
    """The ranges that may hold anything but zeros, joined where no more than `bridge` bytes lie between.

    Each starts at least `margin` early, since what is looked for may begin with zeros that lie in a hole.
    """
    with store.lock:
        regions = store.regions.within(start, end)
        found = [(address, address + len(data)) for address, data in store.overlay.edits(start, end - start)]
    for region in regions:
        if region.backing and region.backing.searched:
            shift = region.start - region.offset
            found += [(e.start + shift, e.stop + shift) for e in region.backing.extents(region.offset, region.size)]
    merged: list[tuple[int, int]] = []
    for low, high in sorted(found):
        early = (low - margin) // _CACHE_LINE * _CACHE_LINE if margin else low
        if merged and early <= merged[-1][1] + bridge:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((max(start, early), high))
    return merged


def matches(chunk: Chunk, pattern: bytes, align: int) -> list[int]:
    """The addresses in a chunk's own part at which `pattern` starts."""
    first = -chunk.address % align
    stop = min(chunk.size, len(chunk.data) - len(pattern) + 1)
    if stop <= first:
        return []
    # One comparison of a whole word, or of a byte that is not zero, leaves few places to look closer at.
    if align % 4 == 0 and len(pattern) >= 4 and any(pattern[:4]):
        words = chunk.data[first : first + (stop - first + 3) // 4 * 4].view(np.uint32)
        starts = np.flatnonzero(words == np.frombuffer(pattern, np.uint32, 1)[0]) * 4 + first
    else:
        anchor = len(pattern) - len(pattern.lstrip(b"\0"))
        starts = np.flatnonzero(chunk.data[first + anchor : stop + anchor] == pattern[anchor]) + first
    starts = starts[(starts - first) % align == 0]
    for offset, byte in enumerate(pattern):
        if not len(starts):
            break
        starts = starts[chunk.data[starts + offset] == byte]
    return [chunk.address + offset for offset in starts.tolist()]
