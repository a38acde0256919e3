"""Where the bytes of a region come from."""

from __future__ import annotations

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator

from formatkit import host
from formatkit.memory import file_stamp


class Backing(ABC):
    """A read-only run of bytes. Scans pass over one that is not `searched`, such as a mapped database."""

    searched = True

    @abstractmethod
    def read_into(self, offset: int, buffer: memoryview) -> int:
        """Fill `buffer` from `offset`, and return how many bytes could be read."""

    def extents(self, offset: int, size: int) -> Iterator[range]:
        """The parts of a range that may hold anything but zeros, so that scans can skip the rest."""
        yield range(offset, offset + size)

    def stamp(self) -> str | None:
        """Text that no other bytes have, in any process, so that results can be kept; None if there is no such."""
        return None


class BytesBacking(Backing):
    """Bytes that are already in this process."""

    def __init__(self, data: bytes) -> None:
        self._data = memoryview(data)

    def read_into(self, offset: int, buffer: memoryview) -> int:
        part = self._data[offset : offset + len(buffer)]
        buffer[: len(part)] = part
        return len(part)


class ZeroBacking(Backing):
    """Fresh simulated memory, of any size."""

    def read_into(self, offset: int, buffer: memoryview) -> int:
        buffer[:] = bytes(len(buffer))
        return len(buffer)

    def extents(self, offset: int, size: int) -> Iterator[range]:
        return iter(())


class FileBacking(Backing):
    """A file, opened for reading only.

    It is read, not mapped: a scan through mmap would count the whole core as resident memory, and a
    file that shrinks under a mapping kills the process.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115 - lives as long as its regions
        self.path = os.fspath(path)
        self._stamp = file_stamp.settled_stamp(self._file.fileno())
        self._position_lock = threading.Lock()
        self.size = os.fstat(self._file.fileno()).st_size
        self._known_data = range(0)
        weakref.finalize(self, self._file.close)

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes; fewer at the end of the file."""
        buffer = memoryview(bytearray(max(0, min(size, self.size - offset))))
        return bytes(buffer[: self.read_into(offset, buffer)])

    def read_into(self, offset: int, buffer: memoryview) -> int:
        filled = 0
        with self._position_lock:
            try:
                self._file.seek(offset)
                while filled < len(buffer) and (count := self._file.readinto(buffer[filled:])):
                    filled += count
            # A short count reports either: the caller knows which address that is.
            except OSError:
                self._stamp = None  # Another try may get the bytes.
            except (OverflowError, ValueError):
                pass
        return filled

    def extents(self, offset: int, size: int) -> Iterator[range]:
        end = offset + size
        while offset < end:
            # A snapshot's many segments lie in one extent, so the last answer nearly always serves again.
            if offset not in (extent := self._known_data):
                with self._position_lock:
                    extent = self._known_data = host.next_data_extent(self._file.fileno(), offset, self.size)
            if not extent or extent.start >= end:
                return
            yield range(max(offset, extent.start), min(end, extent.stop))
            offset = extent.stop

    def stamp(self) -> str | None:
        """None once the file has changed, since some of it was read before that."""
        # A pipe's copy is gone at once, and the kernel's files change under one date.
        if self._file.closed or not host.is_stored_file(self.path):
            return None
        return self._stamp if self._stamp == file_stamp.stamp(os.fstat(self._file.fileno())) else None

    def close(self) -> None:
        self._file.close()
