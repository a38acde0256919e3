"""Shares a long scan between two threads. Reading and numpy both release the GIL, so it nearly halves the wait."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

from formatkit import Cancelled, Memory, Progress

T = TypeVar("T")

SMALLEST_SHARED = 256 << 20


def scan_in_halves(
    scan: Callable[[int, int, Progress | None], T], memory: Memory, span: range, overlap: int, progress: Progress | None
) -> list[T]:
    """The results of `scan(start, end, progress)`, in order. The first half runs `overlap` bytes into the second."""
    # With watches, one thread keeps their trace in order.
    if memory.watches or (middle := _middle(memory, span)) is None:
        return [scan(span.start, span.stop, progress)]
    from concurrent.futures import ThreadPoolExecutor

    abandoned = threading.Event()

    def stop_if_abandoned(task: str, done: int, total: int | None) -> None:
        if abandoned.is_set():
            raise Cancelled

    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(scan, middle, span.stop, stop_if_abandoned)
        try:
            return [scan(span.start, min(middle + overlap, span.stop), progress), second.result()]
        finally:
            abandoned.set()


def _middle(memory: Memory, span: range) -> int | None:
    """The address with half of the present bytes before it; None if they are too few to share."""
    regions = [region for region in memory.regions(span.start, span.stop) if region.backing]
    total = sum(region.end - region.start for region in regions)
    left = total // 2
    for region in regions if total >= SMALLEST_SHARED else ():
        if left < region.size:
            return region.start + left
        left -= region.size
    return None
