"""Writes ELF cores."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from formatkit.architectures import SIGINFO_SIZE, elf_machine
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.memory.regions import Region
from formatkit.memory.space import Memory
from formatkit.model.source import Process
from formatkit.sources import core_notes, elf

_COPY_STEP = 1 << 20
_SEGV_MAPERR = 1


def write_core(
    stream: BinaryIO,
    memory: Memory,
    regions: Sequence[Region],
    arch: str,
    process: Process,
    more_notes: Iterable[elf.Note] = (),
) -> None:
    """Write these regions of `memory`, edits included. One that is not present gets a segment with no bytes.

    `more_notes` go first, so that a copy which is cut short has them if it has any.
    """
    word_size = memory.word_size
    count = len(regions) + 1
    header_size, segment_size, section_size = (64, 56, 64) if word_size == 8 else (52, 32, 40)
    # A count that does not fit in the ELF header goes into the first section header.
    sections = int(count >= elf.PN_XNUM)
    segments_at = header_size + sections * section_size
    header = elf.Header(
        memory.endian, word_size, elf.ET_CORE, elf_machine(arch), segments_at,
        sections * header_size, segment_size, min(count, elf.PN_XNUM),
    )  # fmt: skip
    notes = b"".join(_pack_note(header, note) for note in (*more_notes, *_notes(header, process)))

    stream.write(elf.MAGIC + bytes([word_size // 4, 1 if memory.endian == "little" else 2, 1]).ljust(12, b"\0"))
    stream.write(_pack(header, "HHIPPP", header.type, header.machine, 1, 0, segments_at, header.sections_offset))
    stream.write(_pack(header, "I6H", 0, header_size, segment_size, header.segment_count, section_size, sections, 0))
    if sections:
        stream.write(_pack(header, "II4PIIPP", 0, 0, 0, 0, 0, 1, 0, count, 0, 0))
    offset = segments_at + count * segment_size
    stream.write(_pack_segment(header, elf.Segment(elf.PT_NOTE, 0, offset, 0, len(notes), 0), 4))
    offset += len(notes)
    for region in regions:
        held = region.size if region.present else 0
        flags = elf.PERMISSIONS.index(region.permissions or "rw-")
        stream.write(_pack_segment(header, elf.Segment(elf.PT_LOAD, flags, offset, region.start, held, region.size), 1))
        offset += held
    stream.write(notes)
    for region in regions:
        for address in range(region.start, region.end, _COPY_STEP) if region.present else ():
            stream.write(memory.peek(address, min(_COPY_STEP, region.end - address)).data)


def _pack(header: elf.Header, layout: str, *values: int | bytes) -> bytes:
    return struct.pack(header.order + layout.replace("P", header.word), *values)


def _pack_segment(header: elf.Header, segment: elf.Segment, alignment: int) -> bytes:
    place = segment.offset, segment.address, 0, segment.file_size, segment.memory_size
    if header.word_size == 8:
        return _pack(header, "II6P", segment.type, segment.flags, *place, alignment)
    return _pack(header, "8I", segment.type, *place, segment.flags, alignment)


def _pack_note(header: elf.Header, note: elf.Note) -> bytes:
    owner = note.owner + b"\0"
    sizes = _pack(header, "III", len(owner), len(note.data), note.type)
    return sizes + owner + bytes(-len(owner) % 4) + note.data + bytes(-len(note.data) % 4)


def _notes(header: elf.Header, process: Process) -> Iterator[elf.Note]:
    def note(kind: int, layout: str, *values: int | bytes) -> elf.Note:
        return elf.Note(core_notes.OWNER, kind, _pack(header, layout, *values))

    word = header.word_size
    for index, thread in enumerate(process.threads):
        layout = f"I8xH2x{2 * word}xI{12 + 8 * word}x{len(thread.registers)}P{word}x"
        yield note(core_notes.NT_PRSTATUS, layout, thread.signal, thread.signal, thread.id, *thread.registers)
        if index == 0 and (process.fault_address, process.signal_code) != (None, None):
            layout = f"iii{word - 4}xP{SIGINFO_SIZE - 8 - 2 * word}x"
            code = _SEGV_MAPERR if process.signal_code is None else process.signal_code
            yield note(core_notes.NT_SIGINFO, layout, thread.signal, 0, code, process.fault_address or 0)
    if process.pid is not None:
        arguments = (process.command_line or "").encode(errors="backslashreplace")[:79]
        yield note(core_notes.NT_PRPSINFO, f"{3 * word}xI28x80s", process.pid, arguments)
    if process.auxv:
        words = [number for entry in process.auxv.items() for number in entry]
        yield note(core_notes.NT_AUXV, f"{len(words)}P", *words)
    if files := process.files:
        # Offsets count in pages where they can: on 32 bits, a count of bytes might not fit.
        unit = 1 if any(file.offset % PAGE_SIZE for file in files) else PAGE_SIZE
        words = [len(files), unit, *(n for file in files for n in (file.start, file.end, file.offset // unit))]
        paths = "".join(f"{file.path}\0" for file in files).encode(errors="surrogateescape")
        yield note(core_notes.NT_FILE, f"{len(words)}P{len(paths)}s", *words, paths)
