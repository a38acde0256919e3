"""ELF core dumps, from the kernel, gcore or a VM."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from formatkit.errors import BadDataError, InputError
from formatkit.memory.backing import FileBacking
from formatkit.memory.regions import ADDRESS_LIMIT, Region
from formatkit.memory.space import Memory
from formatkit.model.source import Lack, Opening, Process, Source
from formatkit.model.text import byte_count
from formatkit.sources import elf
from formatkit.sources.core_notes import read_process
from formatkit.sources.linux import arch_name

_NOT_DUMPED = "left out when the dump was written"
_CUT_OFF = "the file is cut short"


def open_core(path: Path, head: bytes, opening: Opening) -> Source | None:
    """None for an ELF file that is no core."""
    try:
        header = elf.parse_header(head)
        if header.type != elf.ET_CORE:
            return None
        return _open(path, header, opening)
    except BadDataError as error:
        raise InputError(f"cannot read {path} as a core: {error}; get the file again, or use --raw") from error


def _open(path: Path, header: elf.Header, opening: Opening) -> Source:
    file = FileBacking(path)
    count = elf.count_segments(header, file.read) or elf.PN_XNUM
    opening.settings.limits.require("count", count, "the number of segments")
    segments = elf.read_segments(header, file.read, count)
    note_data = (file.read(segment.offset, segment.file_size) for segment in segments if segment.type == elf.PT_NOTE)
    process = read_process(header, (note for data in note_data for note in elf.parse_notes(header, data)))

    memory = Memory(header.endian, header.word_size)
    for region in _regions(file, segments, process):
        memory.map_region(region)
    arch = arch_name(header.machine, header.word_size, header.endian)
    source = Source("elf-core", memory, path, arch, process)
    source.resources.callback(file.close)
    expected_size = max((segment.offset + segment.file_size for segment in segments if segment.file_size), default=0)
    if len(segments) < count or file.size < expected_size:
        lost = f"{byte_count(expected_size - file.size)} or more" if file.size < expected_size else "all memory"
        source.missing.append(Lack(f"the file is cut short: {lost} is lost", "get the whole file"))
    return source


def _regions(file: FileBacking, segments: list[elf.Segment], process: Process) -> Iterator[Region]:
    loads = sorted((segment for segment in segments if segment.type == elf.PT_LOAD), key=lambda s: s.address)
    # gcore writes no segment for a mapping that it leaves out; only the list of files tells of it.
    starts = {segment.address for segment in loads}
    for mapped in process.files:
        if mapped.start not in starts:
            yield Region(mapped.start, mapped.end, label=mapped.path, why_missing=_NOT_DUMPED)
    labels = {mapped.start: mapped.path for mapped in process.files}
    # Missing ranges go first: a VM that appends segments to its own dump leaves the empty ones in place.
    for segment in loads:
        start, end = segment.address, min(segment.address + segment.memory_size, ADDRESS_LIMIT)
        if (held := start + _held(file, segment)) < end:
            why = _CUT_OFF if held < start + segment.file_size else _NOT_DUMPED
            yield Region(held, end, None, 0, labels.get(start, ""), segment.permissions, why)
    for segment in loads:
        start = segment.address
        end = min(start + _held(file, segment), ADDRESS_LIMIT)
        yield Region(start, end, file, segment.offset, labels.get(start, ""), segment.permissions)


def _held(file: FileBacking, segment: elf.Segment) -> int:
    """How many of a segment's bytes are in the file. The rest are missing, not zeros as in a program."""
    return max(0, min(segment.file_size, file.size - segment.offset))
