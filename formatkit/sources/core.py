"""ELF core dumps, from the kernel, gcore or a VM."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from formatkit import architectures
from formatkit.errors import BadDataError, LimitError
from formatkit.memory.backing import FileBacking
from formatkit.memory.regions import ADDRESS_LIMIT, Region, RegionMap
from formatkit.memory.space import Memory
from formatkit.model.source import Lack, Opening, Process, Source
from formatkit.model.text import byte_count
from formatkit.sources import arguments, core_notes, elf, link_map, snapshot_note
from formatkit.sources.filling import CUT_OFF, LEFT_OUT, fill_holes
from formatkit.sources.raw import raw_file
from formatkit.sources.snapshot_source import SnapshotSource

_WHOLE_FILE = "get the whole file, and check `ulimit -c` and the free space where it was written"


def open_core(path: Path, head: bytes, opening: Opening) -> Source:
    try:
        header = elf.parse_header(head)
        source = _open(FileBacking(path), header, opening)
    except LimitError:
        raise
    except BadDataError as error:
        return raw_file(path, opening.settings, f"an ELF file that can't be read: {error}; get the file again")
    source.path = path
    return source


def _open(file: FileBacking, header: elf.Header, opening: Opening) -> Source:
    count = elf.count_segments(header, file.read)
    opening.settings.limits.require("count", count, "the number of segments")
    segments = elf.read_segments(header, file.read, count)
    notes = list(elf.read_notes(header, file.read, segments, (core_notes.OWNER, snapshot_note.OWNER)))
    process = core_notes.read_process(header, notes)
    loads = sorted((segment for segment in segments if segment.type == elf.PT_LOAD), key=attrgetter("address"))
    held = list(_held_regions(file, loads, process))
    # Each scan passes over every segment, so a small file must not pose as a vast one.
    if sum(end - start for start, end, *_ in held) > 4 * file.size:
        raise BadDataError("its segments lie on top of each other in the file")

    marked = next((note for note in notes if note.owner == snapshot_note.OWNER), None)
    original = snapshot_note.unpack(marked) if marked else None
    regions = RegionMap().covered_with(original.outline if original else _unsegmented_regions(loads, process))
    # Missing ranges go first: a VM that appends segments to its own dump leaves the empty ones in place.
    regions = regions.covered_with(_missing_regions(file, loads, process)).covered_with(held)
    memory = Memory.from_regions(regions, header.endian, header.word_size)
    arch = architectures.name_of_elf(header.machine, header.word_size, header.endian)
    kind = SnapshotSource if original else Source
    source = kind("elf-core", memory, None, arch, process)
    source.file = file
    source.resources.callback(file.close)
    if lack := _truncation(file, segments, count):
        source.missing.append(lack)
    if header.segment_count == elf.PN_XNUM > count:
        source.warnings.append(f"the ELF header's count of segments is damaged; {count:,} were found")
    if original and isinstance(source, SnapshotSource):
        original.restore(source)
    else:
        if not core_notes.files_are_sound(header, notes, process):
            source.warnings.append("the core's list of mapped files is damaged, so some may be missing or misnamed")
            process.files = link_map.mended_files(memory, process)
        process.files = process.files or link_map.linked_files(memory, process)
        process.command_line = arguments.whole_command_line(memory, process)
        fill_holes(source, header.machine, opening)
    return source


def _unsegmented_regions(loads: list[elf.Segment], process: Process) -> Iterator[Region]:
    """gcore writes no segment for a mapping that it leaves out; only the list of files tells of it."""
    starts = {segment.address for segment in loads}
    for mapped in process.files:
        if mapped.start not in starts:
            yield Region(mapped.start, mapped.end, label=mapped.path, why_missing=LEFT_OUT)


def _missing_regions(file: FileBacking, loads: list[elf.Segment], process: Process) -> Iterator[Region]:
    """What a segment covers beyond its bytes in the file is missing, not zeros as in a program."""
    labels = {mapped.start: mapped.path for mapped in process.files}
    for _, flags, offset, start, file_size, memory_size in loads:
        if file_size == memory_size and offset + file_size <= file.size:
            continue
        held, dumped = min(file_size, max(0, file.size - offset)), min(file_size, memory_size)
        for low, high, why in ((held, dumped, CUT_OFF), (dumped, memory_size, LEFT_OUT)):
            if start + low < (end := min(start + high, ADDRESS_LIMIT)):
                yield Region(start + low, end, None, 0, labels.get(start, ""), elf.PERMISSIONS[flags & 7], why)


def _held_regions(file: FileBacking, loads: list[elf.Segment], process: Process) -> Iterator[Region]:
    labels = {mapped.start: mapped.path for mapped in process.files}
    for _, flags, offset, start, file_size, memory_size in loads:
        if (size := min(file_size, memory_size, file.size - offset, ADDRESS_LIMIT - start)) > 0:
            yield Region(start, start + size, file, offset, labels.get(start, ""), elf.PERMISSIONS[flags & 7])


def _truncation(file: FileBacking, segments: list[elf.Segment], count: int) -> Lack | None:
    if len(segments) < count:
        return Lack("the file is cut short in its table of segments: all memory is lost", _WHOLE_FILE)
    if (size := elf.extent(segments)) <= file.size:
        return None
    lost = f"the file is cut short: {byte_count(size - file.size)} of {byte_count(size)} is lost"
    if any(s.type == elf.PT_NOTE and s.offset + s.file_size > file.size for s in segments):
        lost += ", with notes of its threads and files"
    return Lack(lost, _WHOLE_FILE)
