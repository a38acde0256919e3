"""The one place for calls that only some operating systems have."""

from __future__ import annotations

import errno
import os
import re
import signal
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

if sys.platform == "linux":
    import fcntl

STANDARD_INPUT = Path("/dev/stdin")
DATES_CHANGES = os.name == "posix"
"""Whether a file's `st_ctime` is the time of its last change. On Windows it is that of its making."""

_KERNEL_FOLDERS = ("/proc/", "/sys/")


def next_data_extent(descriptor: int, offset: int, end: int) -> range:
    """The first stretch of [offset, end) that is no hole in a sparse file; empty if there is none.

    Moves the file position. Where the system can't tell holes from data, all is data.
    """
    if not hasattr(os, "SEEK_DATA"):
        return range(offset, end)
    try:
        start = os.lseek(descriptor, offset, os.SEEK_DATA)
        return range(start, min(end, os.lseek(descriptor, start, os.SEEK_HOLE)))
    except OSError as error:
        return range(0) if error.errno == errno.ENXIO else range(offset, end)


def size_on_disk(status: os.stat_result) -> int:
    """The space that a file takes, which for a sparse one is less than its length."""
    return status.st_blocks * 512 if hasattr(status, "st_blocks") else status.st_size


def has_writer(descriptor: int) -> bool:
    """Whether a file is known to be open or mapped for writing. Only Linux tells, and only the file's owner.

    It refuses a lease for reading on such a file.
    """
    if sys.platform != "linux":
        return False
    try:
        # A writer who comes while the lease is held is announced by a signal. The usual one would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_stored_file(path: str) -> bool:
    """Whether a path leads to a regular file on a disk. Reading a pipe, a device or the kernel may block or act."""
    return os.path.isfile(path) and not os.path.realpath(path).startswith(_KERNEL_FOLDERS)


class Mapping(NamedTuple):
    """One mapping of a process. `name` is a path, a label in brackets, or empty."""

    start: int
    end: int
    permissions: str
    shared: bool
    offset: int
    name: str


class ProcessEntry(NamedTuple):
    """A process of this machine, for a list to choose from."""

    pid: int
    command_line: str


def running_processes() -> list[ProcessEntry]:
    """Those whose memory this user may open, latest first; none on a system without Linux's /proc."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            words = (folder / "cmdline").read_bytes().rstrip(b"\0").replace(b"\0", b" ")
            if words and int(folder.name) != os.getpid() and os.access(folder / "mem", os.R_OK):
                found.append(ProcessEntry(int(folder.name), words.decode(errors="backslashreplace")))
    return sorted(found, reverse=True)


class RunningProcess:
    """A process of this machine, through Linux's /proc. Nothing here stops it or writes to it."""

    def __init__(self, pid: int) -> None:
        if sys.platform != "linux":
            raise OSError(errno.ENOSYS, "a running process can be read only on Linux")
        self.page_size = os.sysconf("SC_PAGE_SIZE")
        # All else is opened relative to the folder, which a later process with the same id does not take over.
        self._folder = os.open(f"/proc/{pid}", os.O_RDONLY | os.O_DIRECTORY)
        self._files: dict[str, BinaryIO] = {}
        self.close = weakref.finalize(self, _close, self._folder, self._files)
        self._files["mem"] = self._open("mem")

    def read_into(self, address: int, buffer: memoryview) -> int:
        """Fill `buffer` from the process's memory, and return how many bytes could be read."""
        try:
            return os.preadv(self._files["mem"].fileno(), [buffer], address)
        except (OSError, OverflowError, ValueError):
            return 0

    def mappings(self) -> list[Mapping]:
        """The mappings as they are now; none once the process has ended."""
        found = []
        for line in self._contents("maps").split(b"\n")[:-1]:
            span, flags, offset, _, _, *name = os.fsdecode(line).split(maxsplit=5)
            start, end = (int(bound, 16) for bound in span.split("-"))
            found.append(Mapping(start, end, flags[:3], flags[3] == "s", int(offset, 16), "".join(name)))
        return found

    def page_entries(self, first_page: int, count: int) -> bytes:
        """A 64-bit word for each page, with one of its top two bits set if the page was ever touched."""
        return self._contents("pagemap", 8 * first_page, 8 * count)

    def process_id(self) -> int | None:
        """The process's own id. /proc answers to the id of each of its threads too."""
        found = re.search(rb"^Tgid:\s*(\d+)", self._contents("status"), re.MULTILINE)
        return int(found[1]) if found else None

    def program_head(self, size: int) -> bytes:
        """The first bytes of the executable."""
        return self._contents("exe", 0, size)

    def arguments(self) -> list[bytes]:
        return self._contents("cmdline").rstrip(b"\0").split(b"\0")

    def auxiliary_vector(self) -> bytes:
        return self._contents("auxv")

    def _open(self, name: str) -> BinaryIO:
        return open(os.open(name, os.O_RDONLY, dir_fd=self._folder), "rb", buffering=0)

    def _contents(self, name: str, offset: int = 0, size: int = -1) -> bytes:
        if not self.close.alive:
            return b""
        try:
            with self._open(name) as file:
                file.seek(offset)
                return file.read(size)
        except OSError:
            return b""


def _close(folder: int, files: dict[str, BinaryIO]) -> None:
    os.close(folder)
    for file in files.values():
        file.close()
