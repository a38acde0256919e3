"""A quick reader of an ELF file's tables (the gABI, chapters 4 and 5), for listings. ksy/elf.ksy builds the tree."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from formatkit import BadDataError, FaultError, Finding, Limits, Memory, lazy, plural
from formatkit.lazy import numpy as np
from formatkit.plugins.elf import MAGIC

if TYPE_CHECKING:
    from numpy.typing import NDArray

PARSER = lazy.module("formatkit.plugins.elf.elf_ksy")

ET_REL = 1
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE = 1, 2, 3, 4
SHT_NULL, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM = 0, 2, 3, 4, 7, 8, 9, 11
SHT_SYMTAB_SHNDX = 18
SHF_ALLOC, SHF_COMPRESSED = 0x2, 0x800
SHN_LORESERVE, SHN_XINDEX = 0xFF00, 0xFFFF

_IDENT_SIZE = 16
_PN_XNUM = 0xFFFF
_DT_STRTAB, _DT_STRSZ = 5, 10
_LONGEST_NAME = 1 << 20
_SECTION_FLAGS = {
    0x1: "W", 0x2: "A", 0x4: "X", 0x10: "M", 0x20: "S", 0x40: "I", 0x80: "L", 0x100: "O", 0x200: "G", 0x400: "T",
    0x800: "C", 0x200000: "R", 0x80000000: "E",
}  # fmt: skip
_SYMBOL_FIELDS = {
    4: [("name", "u4"), ("value", "u4"), ("size", "u4"), ("info", "u1"), ("other", "u1"), ("shndx", "u2")],
    8: [("name", "u4"), ("info", "u1"), ("other", "u1"), ("shndx", "u2"), ("value", "u8"), ("size", "u8")],
}


class Header(NamedTuple):
    type: int
    machine: int
    version: int
    entry: int
    phoff: int
    shoff: int
    flags: int
    ehsize: int
    phentsize: int
    phnum: int
    shentsize: int
    shnum: int
    shstrndx: int


class Segment(NamedTuple):
    """An Elf_Phdr, which is the entry `number` of its table and lies `at` an address."""

    number: int
    at: int
    type: int
    flags: int
    offset: int
    vaddr: int
    paddr: int
    filesz: int
    memsz: int
    align: int


class Section(NamedTuple):
    """An Elf_Shdr, which is the entry `number` of its table and lies `at` an address."""

    number: int
    at: int
    name: int
    type: int
    flags: int
    addr: int
    offset: int
    size: int
    link: int
    info: int
    addralign: int
    entsize: int

    @property
    def filesz(self) -> int:
        return 0 if self.type in (SHT_NULL, SHT_NOBITS) else self.size


def name_in(enum: type[IntEnum], number: int) -> str:
    """What one of the spec's enums calls a number; the number in hex if nothing."""
    try:
        # The parser adds this suffix to the words that Python reserves.
        return enum(number).name.removesuffix("_K")
    except ValueError:
        return f"{number:#x}"


def permissions(p_flags: int) -> str:
    return "".join(letter if p_flags & bit else "-" for letter, bit in (("r", 4), ("w", 2), ("x", 1)))


def section_flags(sh_flags: int) -> str:
    return "".join(letter for bit, letter in _SECTION_FLAGS.items() if sh_flags & bit)


def as_text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


class ElfFile:
    """The file whose header is at `start`. BadDataError if that can't be read; other damage goes to `findings`.

    One that `is_mapped` lies in a process as the loader left it: by its segments' addresses, and with no sections.
    """

    def __init__(self, memory: Memory, start: int, limits: Limits, is_mapped: bool = False) -> None:
        self.memory, self.start, self.limits, self.is_mapped = memory, start, limits, is_mapped
        self.size = memory.present(start)
        self.findings: list[Finding] = []
        ident = self._header_bytes(0, _IDENT_SIZE)
        if not ident.startswith(MAGIC) or ident[4] not in (1, 2) or ident[5] not in (1, 2):
            raise BadDataError("the ELF header has a wrong magic number, class or byte order", start, 6)
        self.word_size = 4 * ident[4]
        self.order = "<" if ident[5] == 1 else ">"
        layout = self._layout("HHIWWWIHHHHHH")
        self.header = Header._make(layout.unpack(self._header_bytes(_IDENT_SIZE, layout.size)))
        self.sections = [] if is_mapped else self._read_sections()
        self.segments = self._read_segments()

    @cached_property
    def header_vaddr(self) -> int:
        """The address that the segments give to the header."""
        return next((each.vaddr - each.offset for each in self.segments if each.type == PT_LOAD), 0)

    @cached_property
    def section_names(self) -> Section | None:
        is_extended = self.header.shstrndx == SHN_XINDEX and self.sections
        return self.string_table(self.sections[0].link if is_extended else self.header.shstrndx)

    @cached_property
    def symbol_tables(self) -> list[Section]:
        tables = (each for each in self.sections if each.type in (SHT_SYMTAB, SHT_DYNSYM))
        return [table for table in tables if table.size and not table.flags & SHF_COMPRESSED]

    @cached_property
    def symbol_type(self) -> np.dtype[Any]:
        return np.dtype([(name, self.order + code) for name, code in _SYMBOL_FIELDS[self.word_size]])

    def extent(self, part: Segment | Section) -> range:
        """The addresses of those of its bytes that the file has."""
        return range(self.start + part.offset, self.start + min(part.offset + part.filesz, self.size))

    def section_at(self, address: int) -> Section | None:
        return next((section for section in self.sections if address in self.extent(section)), None)

    def string_table(self, number: int) -> Section | None:
        is_one = number < len(self.sections) and self.sections[number].type == SHT_STRTAB
        return self.sections[number] if is_one else None

    def string(self, table: range, offset: int) -> str | None:
        """None unless the table, which is given by its addresses, has the whole of it."""
        at = table.start + offset
        try:
            return as_text(self.memory.c_string(at, min(table.stop - at - 1, _LONGEST_NAME))) if at in table else None
        except (BadDataError, FaultError):
            return None

    def section_name(self, section: Section) -> str | None:
        return self.section_names and self.string(self.extent(self.section_names), section.name)

    def symbol_names(self, table: Section) -> range:
        strings = self.string_table(table.link)
        return self.extent(strings) if strings else range(0)

    def symbols(self, table: Section, rows: range) -> NDArray[Any]:
        """Those of the entries with these numbers that the file has."""
        return self._array(table, self.symbol_type, rows)

    def symbol_count(self, table: Section) -> int:
        return len(self.extent(table)) // self.symbol_type.itemsize

    def symbol_name(self, table: Section, number: int) -> str | None:
        found = self.symbols(table, range(number, number + 1))
        return self.string(self.symbol_names(table), int(found["name"][0])) if len(found) else None

    def extended_indexes(self, table: Section, rows: range) -> NDArray[Any]:
        """The sections of these symbols, for those that say SHN_XINDEX. There may be fewer, or none."""
        holder = self._extended_index_tables.get(table.number)
        return self._array(holder, np.dtype(f"{self.order}u4"), rows) if holder else np.zeros(0, np.uint32)

    @cached_property
    def dynamic_entries(self) -> list[tuple[int, int]]:
        """The tags and values before the first DT_NULL, as far as they can be read."""
        segment = next((each for each in self.segments if each.type == PT_DYNAMIC), None)
        if segment is None:
            return []
        at, layout = self.start + self._position(segment), self._layout("WW")
        size = self.memory.present(at, min(segment.filesz, self.limits.string))
        entries = layout.iter_unpack(self.memory.read(at, size - size % layout.size))
        return list(takewhile(lambda entry: entry[0], entries))

    @cached_property
    def dynamic_strings(self) -> range:
        """The addresses of DT_STRTAB, which a file with no sections has too."""
        values = dict(self.dynamic_entries)
        stated, size = values.get(_DT_STRTAB, -1), values.get(_DT_STRSZ, 0)
        # In a process, the loader may have added the library's place to the address.
        for vaddr in (stated - self.start + self.header_vaddr, stated) if self.is_mapped else (stated,):
            for segment in self.segments:
                if segment.type == PT_LOAD and 0 <= vaddr - segment.vaddr < segment.filesz:
                    at = self.start + self._position(segment) + vaddr - segment.vaddr
                    return range(at, at + size)
        return range(0)

    def damage(self) -> list[Finding]:
        """What is wrong with the header, the two tables, and the places that those give."""
        findings = [*self.findings, *self._cut_parts()]
        if self.sections and self.header.shstrndx and self.section_names is None:
            findings.append(Finding("error", "e_shstrndx names no string table", self.start))
        for section in self.sections:
            findings += (
                Finding("error", f"section {section.number} {fault}", section.at) for fault in self._faults(section)
            )
        for segment in self.segments:
            if segment.type == PT_LOAD and segment.filesz > segment.memsz:
                message = f"segment {segment.number} has more bytes in the file than in memory"
                findings.append(Finding("error", message, segment.at))
        return findings

    def _faults(self, section: Section) -> Iterator[str]:
        if self.section_names and section.name and section.name >= self.section_names.size:
            yield "has its name outside the table of section names"
        if section.type in (SHT_SYMTAB, SHT_DYNSYM) and not section.flags & SHF_COMPRESSED:
            size = self.symbol_type.itemsize
            if section.entsize != size or section.size % size:
                yield f"is not made of symbols of {size} bytes"
            if self.string_table(section.link) is None:
                yield "is linked to no string table"
        elif section.type in (SHT_REL, SHT_RELA) and section.link >= len(self.sections):
            yield "is linked to no symbol table"

    def _cut_parts(self) -> Iterator[Finding]:
        parts: list[Segment | Section] = [*self.segments, *self.sections]
        if lost := [part for part in parts if part.filesz and part.offset + part.filesz > self.size]:
            first = min(lost, key=lambda part: part.offset)
            others = f" and of {len(lost) - 1:,} more" if lost[1:] else ""
            what = f"{type(first).__name__.lower()} {first.number}"
            yield Finding(
                "error", f"the file ends at {self.start + self.size:#x}, before the end of {what}{others}", first.at
            )

    @cached_property
    def _extended_index_tables(self) -> dict[int, Section]:
        return {each.link: each for each in self.sections if each.type == SHT_SYMTAB_SHNDX}

    def _position(self, segment: Segment) -> int:
        return segment.vaddr - self.header_vaddr if self.is_mapped else segment.offset

    def _array(self, section: Section, dtype: np.dtype[Any], rows: range) -> NDArray[Any]:
        extent = self.extent(section)
        count = max(0, min(rows.stop, len(extent) // dtype.itemsize) - rows.start)
        data = self.memory.read(extent.start + rows.start * dtype.itemsize, count * dtype.itemsize) if count else b""
        return np.frombuffer(data, dtype)

    def _read_sections(self) -> list[Section]:
        header, layout = self.header, self._layout("IIWWWWIIWW")
        if not header.shoff:
            return []
        count = header.shnum
        if not count:
            first = self._table("section", header.shoff, layout, header.shentsize, 1)
            count = Section._make(first[0]).size if first else 0
        return list(map(Section._make, self._table("section", header.shoff, layout, header.shentsize, count)))

    def _read_segments(self) -> list[Segment]:
        header, count = self.header, self.header.phnum
        if not header.phoff:
            return []
        if count == _PN_XNUM and self.sections:
            count = self.sections[0].info
        layout = self._layout("IIWWWWWW" if self.word_size == 8 else "IWWWWWIW")
        entries = self._table("segment", header.phoff, layout, header.phentsize, count)
        if self.word_size == 8:
            return list(map(Segment._make, entries))
        # Here p_flags comes later.
        return [Segment._make((*entry[:3], entry[8], *entry[3:8], entry[9])) for entry in entries]

    def _table(
        self, noun: str, offset: int, layout: struct.Struct, entry_size: int, count: int
    ) -> list[tuple[int, ...]]:
        """As many entries as the file has, each with its number and its address before its fields."""
        if not count:
            return []
        if entry_size != layout.size:
            message = f"the header gives a {noun} {plural(entry_size, 'byte')}, and not {layout.size}"
            self.findings.append(Finding("error", message, self.start))
        whole = min(count, max(0, self.size - offset) // layout.size)
        if whole < count:
            headers = plural(count, f"{noun} header")
            message = f"the file ends at {self.start + self.size:#x}, after {whole:,} of the {headers}"
            self.findings.append(Finding("error", message, self.start))
        at = self.start + offset
        self.limits.require("count", whole, f"the number of {noun}s", at)
        entries = layout.iter_unpack(self.memory.read(at, whole * layout.size) if whole else b"")
        return [(number, at + number * layout.size, *entry) for number, entry in enumerate(entries)]

    def _layout(self, codes: str) -> struct.Struct:
        """W stands for a word."""
        return struct.Struct(self.order + codes.replace("W", "Q" if self.word_size == 8 else "I"))

    def _header_bytes(self, offset: int, size: int) -> bytes:
        if offset + size > self.size:
            raise BadDataError(f"the ELF header is cut short after {plural(self.size, 'byte')}")
        return self.memory.read(self.start + offset, size)
