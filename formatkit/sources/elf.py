"""ELF headers, program headers, notes and symbol tables, of either class and byte order."""

from __future__ import annotations

import struct
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.memory.watch import Endian

MAGIC = b"\x7fELF"
ET_CORE = 4
PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_PHDR = 1, 2, 4, 6
PT_GNU_EH_FRAME = 0x6474E550
PT_GNU_RELRO = 0x6474E552
PN_XNUM = 0xFFFF
DT_DEBUG = 21

_PT_LOOS, _PT_HIPROC = 0x60000000, 0x7FFFFFFF
_NT_GNU_BUILD_ID = 3
_SHT_SYMTAB, _SHT_STRTAB = 2, 3
_NO_END = 1 << 64
_LONGEST_OWNER = 32
_LONGEST_NOTE = 256 << 20

Reader = Callable[[int, int], bytes]
"""Gives up to so many bytes from an offset in an ELF file."""


class Header(NamedTuple):
    endian: Endian
    word_size: int
    type: int
    machine: int
    segments_offset: int
    sections_offset: int
    segment_size: int
    segment_count: int

    @property
    def order(self) -> str:
        """The byte order, for the struct module."""
        return "<" if self.endian == "little" else ">"

    @property
    def word(self) -> str:
        """A word, for the struct module."""
        return "Q" if self.word_size == 8 else "I"

    @property
    def symbol_size(self) -> int:
        """The size of an Elf_Sym."""
        return 24 if self.word_size == 8 else 16


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int

    @property
    def permissions(self) -> str:
        return PERMISSIONS[self.flags & 7]


class Note(NamedTuple):
    owner: bytes
    type: int
    data: bytes


class Symbols(NamedTuple):
    """The bytes of a symbol table, and of the string table that has its names."""

    entries: bytes
    names: bytes


class _Section(NamedTuple):
    type: int
    offset: int
    size: int
    link: int


PERMISSIONS = ("---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx")


def parse_header(head: bytes) -> Header:
    """The ELF header at the start of `head`."""
    if len(head) < 6 or len(head) < (52 if head[4] == 1 else 64):
        raise BadDataError(f"the ELF header is cut short after {len(head)} bytes")
    if not head.startswith(MAGIC) or head[4] not in (1, 2) or head[5] not in (1, 2):
        raise BadDataError("the ELF header has a wrong magic number, class or byte order")
    layout = ("<" if head[5] == 1 else ">") + ("HH8xII6xHH" if head[4] == 1 else "HH12xQQ6xHH")
    return Header("little" if head[5] == 1 else "big", 4 * head[4], *struct.unpack_from(layout, head, 16))


def is_core(head: bytes) -> bool:
    return head.startswith(MAGIC) and (head[5:6], head[16:18]) in ((b"\1", b"\4\0"), (b"\2", b"\0\4"))


def count_segments(header: Header, read: Reader) -> int:
    """How many program headers there are."""
    if header.segment_count != PN_XNUM:
        return header.segment_count
    sh_info = read(header.sections_offset + 12 + 4 * header.word_size, 4) if header.sections_offset else b""
    if len(sh_info) == 4 and (count := int.from_bytes(sh_info, header.endian)) >= PN_XNUM:
        return count
    # The section header with the count comes last, and is the first thing to be cut off. Or the header is damaged.
    segments, table_end = read_segments(header, read, PN_XNUM), _NO_END
    for count, segment in enumerate(segments):
        is_program_header = segment.type in (PT_LOAD, PT_NOTE) or _PT_LOOS <= segment.type <= _PT_HIPROC
        if not is_program_header or header.segments_offset + count * header.segment_size >= table_end:
            return count
        if segment.file_size and segment.offset > header.segments_offset:
            table_end = min(table_end, segment.offset)
    if table_end == _NO_END:
        return len(segments)  # The table ends the file, as where a VM has added segments to its own dump.
    return max(PN_XNUM, (table_end - header.segments_offset) // header.segment_size)


def stated_size(head: bytes) -> int | None:
    """How long a file's segments say that it is; None if their table is not all in `head`."""
    header = parse_header(head)
    segments = read_segments(header, lambda offset, size: head[offset : offset + size], header.segment_count)
    return extent(segments) if len(segments) == header.segment_count != PN_XNUM else None


def extent(segments: list[Segment]) -> int:
    """The offset at which the last of the segments' bytes end."""
    return max((offset + size for _, _, offset, _, size, _ in segments if size), default=0)


def read_segments(header: Header, read: Reader, count: int) -> list[Segment]:
    """As many of `count` program headers as can be read."""
    layout = struct.Struct(header.order + ("IIQQ8xQQ8x" if header.word_size == 8 else "III4xIII4x"))
    if count and header.segment_size != layout.size:
        raise BadDataError(f"the ELF header gives program headers {header.segment_size} bytes, not {layout.size}")
    table = read(header.segments_offset, count * layout.size)
    entries = layout.iter_unpack(table[: len(table) - len(table) % layout.size])
    if header.word_size == 8:
        return list(map(Segment._make, entries))
    return [Segment(kind, flags, *place) for kind, *place, flags in entries]


def read_notes(header: Header, read: Reader, segments: list[Segment], owners: Container[bytes]) -> Iterator[Note]:
    """The notes of these owners. The last one's data may be cut short."""
    position = 0
    for segment in sorted((s for s in segments if s.type == PT_NOTE), key=lambda s: s.offset):
        position, end = max(position, segment.offset), segment.offset + segment.file_size
        while position + 12 <= end and len(head := read(position, 12 + _LONGEST_OWNER)) >= 12:
            owner_size, data_size, kind = struct.unpack_from(header.order + "III", head)
            if not owner_size:
                break  # Every real note has an owner, and a run of zeros could be long.
            start = position + 12 + _padded(owner_size)
            if (owner := head[12 : 12 + owner_size].rstrip(b"\0")) in owners and start <= end:
                yield Note(owner, kind, read(start, min(data_size, end - start, _LONGEST_NOTE)))
            position = start + _padded(data_size)


def build_id(header: Header, read: Reader) -> bytes | None:
    """What the linker wrote to tell this build of a program or library from any other."""
    notes = read_notes(header, read, read_segments(header, read, header.segment_count), (b"GNU",))
    return next((note.data for note in notes if note.type == _NT_GNU_BUILD_ID), None)


def read_symtab(header: Header, read: Reader) -> Symbols | None:
    """A file's .symtab; None if it is stripped."""
    sections = _read_sections(header, read)
    symtab = next((section for section in sections if section.type == _SHT_SYMTAB), None)
    if symtab is None:
        return None
    if symtab.link >= len(sections) or (strtab := sections[symtab.link]).type != _SHT_STRTAB:
        raise BadDataError("its symbol table has no string table")
    symbols = Symbols(read(symtab.offset, symtab.size), read(strtab.offset, strtab.size))
    if (len(symbols.entries), len(symbols.names)) != (symtab.size, strtab.size):
        raise BadDataError("its symbol table is cut short")
    return symbols


def _read_sections(header: Header, read: Reader) -> list[_Section]:
    if not header.sections_offset:
        return []
    layout = struct.Struct(header.order + ("4xI16xQQI20x" if header.word_size == 8 else "4xI8xIII12x"))
    e_shnum = read(24 + 3 * header.word_size + 12, 2)
    size = int.from_bytes(e_shnum, header.endian) * layout.size
    if len(table := read(header.sections_offset, size)) < size:
        raise BadDataError("its table of sections is cut short")
    return list(map(_Section._make, layout.iter_unpack(table)))


def _padded(size: int) -> int:
    return (size + 3) & ~3
