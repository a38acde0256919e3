"""ELF headers, program headers and notes, of either class and byte order."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.memory.watch import Endian

MAGIC = b"\x7fELF"
ET_CORE = 4
PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_PHDR = 1, 2, 4, 6
PN_XNUM = 0xFFFF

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


PERMISSIONS = ("---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx")


def parse_header(head: bytes) -> Header:
    """The ELF header at the start of `head`."""
    if len(head) < 6 or len(head) < (52 if head[4] == 1 else 64):
        raise BadDataError(f"the ELF header is cut short after {len(head)} bytes")
    if not head.startswith(MAGIC) or head[4] not in (1, 2) or head[5] not in (1, 2):
        raise BadDataError("the ELF header has a wrong magic number, class or byte order")
    layout = ("<" if head[5] == 1 else ">") + ("HH8xII6xHH" if head[4] == 1 else "HH12xQQ6xHH")
    return Header("little" if head[5] == 1 else "big", 4 * head[4], *struct.unpack_from(layout, head, 16))


def count_segments(header: Header, read: Reader) -> int | None:
    """How many program headers there are; None if the count was in a section header that is lost."""
    if header.segment_count != PN_XNUM:
        return header.segment_count
    sh_info = read(header.sections_offset + 12 + 4 * header.word_size, 4) if header.sections_offset else b""
    return int.from_bytes(sh_info, header.endian) if len(sh_info) == 4 else None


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


def parse_notes(header: Header, data: bytes) -> Iterator[Note]:
    """The notes in a PT_NOTE segment. The last one's data may be cut short."""
    position = 0
    while position + 12 <= len(data):
        owner_size, data_size, kind = struct.unpack_from(header.order + "III", data, position)
        if not owner_size:
            return  # Every real note has an owner, and a run of zeros could be long.
        start = position + 12 + _padded(owner_size)
        owner = data[position + 12 : position + 12 + owner_size].rstrip(b"\0")
        yield Note(owner, kind, data[start : start + data_size])
        position = start + _padded(data_size)


def _padded(size: int) -> int:
    return (size + 3) & ~3
