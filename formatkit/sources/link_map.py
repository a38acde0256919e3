"""The libraries of a process as the dynamic linker lists them, for a core that does not list its files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice, zip_longest
from pathlib import PurePosixPath

from formatkit.errors import BadDataError, FaultError
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.memory.space import Memory
from formatkit.model.source import MappedFile, Process
from formatkit.sources import elf

AT_PHDR = 3

_AT_PHNUM, _AT_BASE, _AT_EXECFN = 5, 7, 31
_LONGEST_LIST = 4096
_LARGEST_LINKER = 4 << 20


def linked_files(memory: Memory, process: Process) -> list[MappedFile]:
    """The program and each library, from its start to its dynamic section, which takes in all that is read-only."""
    word, files = memory.word_size, []
    with suppress(BadDataError, FaultError):
        debug = _debug_by_program(memory, process) or _debug_by_linker(memory, process)
        link, seen = memory.word(debug + word) if debug else 0, set[int]()
        while link and link not in seen and len(seen) < _LONGEST_LIST:
            seen.add(link)
            start, name, dynamic, link = (memory.word(link + index * word) for index in range(4))
            with suppress(BadDataError, FaultError):
                # The program comes first, with no name, and its headers are in its first page.
                if len(seen) == 1 and _AT_EXECFN in process.auxv and not memory.c_string(name):
                    start, name = process.auxv.get(AT_PHDR, 0) & -PAGE_SIZE, process.auxv[_AT_EXECFN]
                path = memory.c_string(name).decode(errors="surrogateescape")
                if 0 < start < dynamic and path.startswith("/"):
                    files.append(MappedFile(start, dynamic, 0, path))
    files.sort(key=lambda file: file.start)
    return [file for file, above in zip_longest(files, files[1:]) if above is None or file.end <= above.start]


def mended_files(memory: Memory, process: Process) -> list[MappedFile]:
    """The files of a damaged list, with the linker's word for each library whose start that list has lost."""
    starts = {(file.start, PurePosixPath(file.path).name) for file in process.files if not file.offset}
    linked = linked_files(memory, process)
    libraries = [file for file in linked if not file.start <= process.auxv.get(AT_PHDR, 0) < file.end]
    lost = [file for file in libraries if (file.start, PurePosixPath(file.path).name) not in starts]
    kept = [file for file in process.files if not any(each.start < file.end and file.start < each.end for each in lost)]
    return sorted([*kept, *lost], key=lambda file: file.start)


def dynamic_entries(memory: Memory, address: int) -> Iterator[tuple[int, int]]:
    """The tags and values of a dynamic section."""
    for entry in islice(count(address, 2 * memory.word_size), _LONGEST_LIST):
        if not (tag := memory.word(entry)):
            return
        yield tag, memory.word(entry + memory.word_size)


def _debug_by_program(memory: Memory, process: Process) -> int | None:
    """The linker's r_debug, by the program's DT_DEBUG."""
    headers, word = process.auxv.get(AT_PHDR, 0), memory.word_size
    if not memory.has(headers):
        return None
    shape = elf.Header(memory.endian, word, 0, 0, headers, 0, 56 if word == 8 else 32, 0)
    segments = elf.read_segments(shape, memory.read, min(process.auxv.get(_AT_PHNUM, 0), _LONGEST_LIST))
    addresses = {segment.type: segment.address for segment in segments}
    if elf.PT_DYNAMIC not in addresses:
        return None
    bias = headers - addresses.get(elf.PT_PHDR, headers)
    return dict(dynamic_entries(memory, bias + addresses[elf.PT_DYNAMIC])).get(elf.DT_DEBUG)


def _debug_by_linker(memory: Memory, process: Process) -> int | None:
    """qemu leaves the program's headers out. r_debug is in the linker's data, and ends in the linker's address."""
    word = memory.word_size
    if not (base := process.auxv.get(_AT_BASE)):
        return None
    hits = memory.find(base.to_bytes(word, memory.endian), base, base + _LARGEST_LINKER, word)
    return next(
        (hit - 4 * word for hit in hits if memory.has(hit - 4 * word, 4) and memory.u32(hit - 4 * word) in (1, 2)), None
    )
