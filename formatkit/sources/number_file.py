"""A file of unsigned 64-bit numbers, of which a part can be read, and trusted, without reading the rest.

Each page is followed by a checksum. That also covers the file's key and size and the page's place, so a page of
another file, a page that was moved and a file that was cut are all found out.
"""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from formatkit.memory.backing import FileBacking

_NUMBER_SIZE = 8
_NUMBERS_A_PAGE = 512
_CHECKSUM_SIZE = 4
_PAGE_SIZE = _NUMBERS_A_PAGE * _NUMBER_SIZE + _CHECKSUM_SIZE


class DamagedFile(Exception):
    """The file is not as it was written."""


def file_size(count: int) -> int:
    """The bytes that so many numbers take. The last page is never full, and may be empty."""
    return count * _NUMBER_SIZE + (count // _NUMBERS_A_PAGE + 1) * _CHECKSUM_SIZE


def write_numbers(numbers: memoryview, key: str, file: BinaryIO) -> None:
    size = file_size(len(numbers))
    for page in range(len(numbers) // _NUMBERS_A_PAGE + 1):
        data = numbers[page * _NUMBERS_A_PAGE :][:_NUMBERS_A_PAGE].tobytes()
        file.write(data + _checksum(key, size, page, data))


class NumberFile:
    """Opening it, and each read, may raise DamagedFile."""

    def __init__(self, path: Path, key: str) -> None:
        self._file = FileBacking(path)
        self._key = key
        last = self._file.size // _PAGE_SIZE
        self.count = last * _NUMBERS_A_PAGE + len(self._page(last))

    def read(self, start: int, count: int) -> Sequence[int]:
        """So many numbers from a position."""
        first, skipped = divmod(start, _NUMBERS_A_PAGE)
        numbers = array("Q")
        for page in range(first, (start + count - 1) // _NUMBERS_A_PAGE + 1):
            numbers += self._page(page)
        return numbers[skipped : skipped + count]

    def _page(self, page: int) -> array[int]:
        stored = self._file.read(page * _PAGE_SIZE, _PAGE_SIZE)
        data, checksum = stored[:-_CHECKSUM_SIZE], stored[-_CHECKSUM_SIZE:]
        if len(data) % _NUMBER_SIZE or checksum != _checksum(self._key, self._file.size, page, data):
            raise DamagedFile
        return array("Q", data)


def _checksum(key: str, size: int, page: int, data: bytes) -> bytes:
    place = zlib.crc32(f"{key} {size} {page}".encode())
    return zlib.crc32(data, place).to_bytes(_CHECKSUM_SIZE, "little")
