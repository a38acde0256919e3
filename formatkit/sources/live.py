"""A running process, read without stopping it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from formatkit import architectures, host
from formatkit.errors import BadDataError, InputError, UsageError
from formatkit.memory.backing import Backing
from formatkit.memory.regions import Region
from formatkit.memory.space import Memory
from formatkit.model.source import MappedFile, Process, Source
from formatkit.sources import core_notes, elf
from formatkit.sources.linux import DELETED, is_library

_PAGES_A_QUERY = 1 << 16
_MEMORY_DEVICES = ("/dev/shm/", "/dev/zero", "/dev/hugepages/")
_PTRACE_HELP = (
    "reading another process takes the permission to ptrace it: run formatkit as root, or as the process's user "
    "with `sysctl kernel.yama.ptrace_scope=0`; in a container, add the capability SYS_PTRACE"
)


def open_process(number: str) -> Source:
    if not (number.isascii() and number.isdecimal() and len(number) < 12):
        raise UsageError(f"pid:{number} names no process; write its number, as `jps` or `pgrep java` gives it")
    pid = int(number)
    running = _attach(pid)
    try:
        header = elf.parse_header(running.program_head(64))
    except BadDataError:
        raise InputError(f"process {pid} has no program to read: it has ended, or is part of the kernel") from None
    process = Process(
        running.process_id() or pid,
        b" ".join(running.arguments()).decode(errors="backslashreplace"),
        files=[_file(mapping) for mapping in running.mappings() if mapping.name.startswith("/")],
        auxv=core_notes.parse_auxv(header, running.auxiliary_vector()),
        live=True,
    )
    memory = Memory.following(lambda: _regions(running), header.endian, header.word_size)
    arch = architectures.name_of_elf(header.machine, header.word_size, header.endian)
    source = Source("process", memory, None, arch, process)
    if process.pid != pid:
        source.warnings.append(f"{pid} is a thread of process {process.pid}, which is read instead")
    source.resources.callback(running.close)
    return source


def _attach(pid: int) -> host.RunningProcess:
    try:
        return host.RunningProcess(pid)
    except PermissionError as error:
        raise InputError(f"cannot read process {pid}: {_PTRACE_HELP}") from error
    except (FileNotFoundError, ProcessLookupError) as error:
        raise InputError(f"there is no running process {pid}; `jps` or `pgrep java` lists the JVMs") from error
    except OSError as error:
        raise InputError(f"cannot read process {pid}: {error.strerror}") from error


def _file(mapping: host.Mapping) -> MappedFile:
    return MappedFile(mapping.start, mapping.end, mapping.offset, mapping.name.removesuffix(DELETED))


def _regions(running: host.RunningProcess) -> Iterator[Region]:
    anonymous, searched, data = _AnonymousMemory(running), _ProcessMemory(running), _ProcessMemory(running)
    data.searched = False
    for start, end, permissions, shared, _, name in running.mappings():
        name = name.removesuffix(DELETED)
        if "r" not in permissions:
            yield Region(start, end, None, 0, name, permissions, "the process itself can't read it")
        elif name.startswith(("/dev/", "[vvar", "anon_inode:")) and not name.startswith(_MEMORY_DEVICES):
            yield Region(start, end, None, 0, name, permissions, "reading a device might disturb it")
        elif shared:
            yield Region(start, end, data, start, name, permissions)
        elif name.startswith("/"):
            backing = searched if "w" in permissions or is_library(name) else data
            yield Region(start, end, backing, start, name, permissions)
        else:
            yield Region(start, end, anonymous, start, name, permissions)


class _ProcessMemory(Backing):
    """An offset is an address in the process."""

    def __init__(self, running: host.RunningProcess) -> None:
        self._running = running

    def read_into(self, offset: int, buffer: memoryview) -> int:
        return self._running.read_into(offset, buffer)


class _AnonymousMemory(_ProcessMemory):
    """Scans skip the pages that were never touched, since reading a whole reserved heap would map all of it."""

    def extents(self, offset: int, size: int) -> Iterator[range]:
        page, end = self._running.page_size, offset + size
        last = -(-end // page)
        for first in range(offset // page, last, _PAGES_A_QUERY):
            count = min(_PAGES_A_QUERY, last - first)
            entries = np.frombuffer(self._running.page_entries(first, count), np.uint64)
            touched = (entries >> np.uint64(62)) != 0 if len(entries) == count else np.ones(count, np.bool_)
            edges = np.flatnonzero(np.diff(touched, prepend=False, append=False)).tolist()
            for low, high in zip(edges[::2], edges[1::2], strict=True):
                yield range(max(offset, (first + low) * page), min(end, (first + high) * page))
