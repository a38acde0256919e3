"""Edits, kept apart from the input that they cover."""

from __future__ import annotations

import re
from collections.abc import Iterator

PAGE_SHIFT = 12
PAGE_SIZE = 1 << PAGE_SHIFT

_EDITED_RUN = re.compile(b"\x01+")


def pages_of(address: int, size: int) -> range:
    """The numbers of the pages that a range touches."""
    return range(address >> PAGE_SHIFT, ((address + size - 1) >> PAGE_SHIFT) + 1) if size > 0 else range(0)


class Overlay:
    """Edited bytes by page.

    It marks single bytes and does not copy whole pages, so that in a live process the bytes beside an
    edit still change.
    """

    def __init__(self) -> None:
        self._pages: dict[int, tuple[bytearray, bytearray]] = {}

    def __bool__(self) -> bool:
        return bool(self._pages)

    def store(self, address: int, data: bytes) -> None:
        for number in pages_of(address, len(data)):
            if number not in self._pages:
                self._pages[number] = bytearray(PAGE_SIZE), bytearray(PAGE_SIZE)
        for base, low, high, values, marks in self._touching(address, len(data)):
            values[low:high] = data[base + low - address : base + high - address]
            marks[low:high] = b"\x01" * (high - low)

    def discard(self, address: int, size: int) -> None:
        for base, low, high, _, marks in self._touching(address, size):
            marks[low:high] = bytes(high - low)
            if 1 not in marks:
                del self._pages[base >> PAGE_SHIFT]

    def edits(self, address: int, size: int) -> Iterator[tuple[int, bytes]]:
        """Each run of edited bytes in a range, in order. A run ends with its page."""
        for base, low, high, values, marks in self._touching(address, size):
            for run in _EDITED_RUN.finditer(marks, low, high):
                yield base + run.start(), bytes(values[run.start() : run.end()])

    def _touching(self, address: int, size: int) -> Iterator[tuple[int, int, int, bytearray, bytearray]]:
        pages = pages_of(address, size)
        if pages.stop - pages.start <= len(self._pages):
            numbers = [number for number in pages if number in self._pages]
        else:
            numbers = sorted(number for number in self._pages if number in pages)
        for number in numbers:
            base = number << PAGE_SHIFT
            yield base, max(0, address - base), min(PAGE_SIZE, address + size - base), *self._pages[number]
