"""Whether a file on this machine is the one that a dumped process had mapped."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.memory.backing import FileBacking
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.memory.space import Memory
from formatkit.model.source import MappedFile
from formatkit.progress import Progress
from formatkit.sources import elf

# A CDS archive starts with its magic number, the checksum of its header and its version.
_CDS_MAGICS = (0xF00BABA2, 0xF00BABA8)
_CDS_IDENTITY_SIZE = 12
_CDS_VERSIONS = range(1, 256)


class Candidate(NamedTuple):
    """A file that may be the one named. `chosen` says that the user pointed at it. `open` may raise."""

    where: str
    size: int
    chosen: bool
    open: Callable[[], FileBacking]


class Mismatch(BadDataError):
    """The file is another one. The message says how that shows."""


class Match(NamedTuple):
    """`doubt` says why the file can't be shown to be the right one. It can't stand in for `unlike`."""

    doubt: str | None = None
    unlike: tuple[range, ...] = ()


class Matcher:
    """Compares files with what one dump still holds of them."""

    def __init__(self, memory: Memory, machine: int, progress: Progress) -> None:
        self._memory = memory
        self._machine = machine
        self._progress = progress

    def has_elf_header(self, mappings: list[MappedFile]) -> bool:
        return self._first_page(mappings).startswith(elf.MAGIC)

    def library(self, file: FileBacking, mappings: list[MappedFile]) -> Match:
        if not (head := file.read(0, PAGE_SIZE)).startswith(elf.MAGIC):
            raise Mismatch("it is no ELF file")
        header = elf.parse_header(head)
        if (header.machine, header.word_size) != (self._machine, self._memory.word_size):
            raise Mismatch("it is for another architecture")
        segments = elf.read_segments(header, file.read, header.segment_count)
        doubt = _compare_builds(self._first_page(mappings), head, elf.build_id(header, file.read))
        if elf.extent(segments) > file.size:
            raise Mismatch("it is cut short")
        loads = [segment for segment in segments if segment.type == elf.PT_LOAD]
        if not loads:
            raise Mismatch("it has nothing to load")
        lowest = next((mapping for mapping in mappings if not mapping.offset), mappings[0])
        bias = lowest.start - lowest.offset - (loads[0].address - loads[0].offset)
        dynamic = next((segment for segment in segments if segment.type == elf.PT_DYNAMIC), None)
        if doubt and dynamic and not self._same_dynamic_section(file, dynamic, bias):
            raise Mismatch("it is another build: its dynamic section differs")
        return Match(doubt, tuple(_unlike_the_file(loads, bias, mappings)))

    def class_archive(self, file: FileBacking) -> Match:
        """The archive's own first page is never mapped, but the VM keeps a copy of its header."""
        identity = file.read(0, _CDS_IDENTITY_SIZE)
        if int.from_bytes(identity[:4], self._memory.endian) not in _CDS_MAGICS:
            raise Mismatch("it is no CDS archive for this architecture")
        others = False
        for address in self._memory.find(identity[:4], align=8, progress=self._progress):
            if (copy := self._memory.peek(address, _CDS_IDENTITY_SIZE).data) == identity:
                return Match()
            others |= int.from_bytes(copy[8:], self._memory.endian) in _CDS_VERSIONS
        if others:
            raise Mismatch("its checksum differs from that of the archive which the VM loaded")
        return Match("the dump has no copy of its header to compare")

    def _same_dynamic_section(self, file: FileBacking, dynamic: elf.Segment, bias: int) -> bool:
        """It is among a library's written data, so nearly every dump has it. The linker may add `bias` to values."""
        stored = file.read(dynamic.offset, min(dynamic.file_size, PAGE_SIZE))
        dumped, absent = self._memory.peek(bias + dynamic.address, len(stored))
        if absent:
            return True
        word = self._memory.word_size
        before, after = (
            [int.from_bytes(data[low : low + word], self._memory.endian) for low in range(0, len(data), word)]
            for data in (stored, dumped)
        )
        values = zip(before[::2], before[1::2], after[1::2], strict=False)
        same_values = all(tag == elf.DT_DEBUG or new in (old, old + bias) for tag, old, new in values)
        return same_values and before[::2] == after[::2]

    def _first_page(self, mappings: list[MappedFile]) -> bytes:
        for mapping in mappings:
            if not mapping.offset and (size := self._memory.present(mapping.start, PAGE_SIZE)):
                return self._memory.peek(mapping.start, size).data
        return b""


def _unlike_the_file(loads: list[elf.Segment], bias: int, mappings: list[MappedFile]) -> Iterator[range]:
    """A library's data, by its own headers, since a dump shows relocated data as read-only.

    Also any segment that is not where the mappings put it, as when those were inferred from the link map.
    """
    for segment in loads:
        address = bias + segment.address
        misplaced = any(m.start <= address < m.end and m.offset + address - m.start != segment.offset for m in mappings)
        if misplaced or "w" in segment.permissions:
            yield range(address, address + segment.memory_size)


def _compare_builds(dumped: bytes, head: bytes, build_id: bytes | None) -> str | None:
    """The doubt that remains, given the first page in the dump and in the file."""
    if not dumped.startswith(elf.MAGIC):
        return "the dump lacks its first page, with the build ID"
    wanted = None
    with suppress(BadDataError):
        wanted = elf.build_id(elf.parse_header(dumped), lambda offset, size: dumped[offset : offset + size])
    if wanted and wanted != build_id:
        raise Mismatch(f"its build ID is {build_id.hex()[:40] if build_id else 'absent'}, not {wanted.hex()[:40]}")
    if wanted:
        return None
    if not dumped.startswith(head[: len(dumped)]):
        raise Mismatch("it is another build: its first page differs")
    return "it has no build ID, so only its first page was compared"
