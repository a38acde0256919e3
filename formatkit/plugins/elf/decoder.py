"""Finds the ELF file of an input, and gives it as a tree, rows, findings, places or a description."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from formatkit import (
    BadDataError,
    Description,
    Finding,
    Input,
    InputError,
    Labels,
    Memory,
    Node,
    Options,
    Place,
    Region,
    Table,
    UnavailableError,
    UsageError,
    plural,
)
from formatkit.lazy import numpy as np
from formatkit.plugins import file_starts_with, require_one_file, starts_with
from formatkit.plugins.elf import MAGIC, ElfFiles, ElfSymbols, is_elf_file
from formatkit.plugins.elf.reader import (
    ET_REL,
    PARSER,
    PT_DYNAMIC,
    PT_INTERP,
    PT_LOAD,
    PT_NOTE,
    SHF_ALLOC,
    SHN_LORESERVE,
    SHN_XINDEX,
    SHT_NOTE,
    ElfFile,
    Section,
    Segment,
    name_in,
    permissions,
    section_flags,
)
from formatkit.plugins.elf.tree import machine_name, read_tree, summary

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SYMBOLS_A_BATCH = 1 << 16
_STT_TLS = 6
_DT_NEEDED, _DT_SONAME = 1, 14
_BUILD_ID = "GNU build_id "


def decode(input: Input, at: int | None, options: Options) -> Node:
    """An address is that of a header anywhere in the input, or of a part of the file, on which the focus then lies."""
    if at is not None and starts_with(input.memory, at, MAGIC) and (at != input.start or input.source.process):
        return _tree_at(input, input.memory, at, is_mapped=input.source.process is not None)
    memory, start = input.cached(_own_bytes)
    if at is not None and input.source.process and input.memory.region_at(at) and not _is_row(input, at):
        raise UsageError(f"no ELF header is at {at:#x}; a library's is where its first mapping starts")
    return _tree_at(input, memory, start, focus_at=at)


def decode_symbol(input: Input, at: int | None, options: Options) -> Node:
    if at is None:
        raise UsageError("say which symbol to decode with --at ADDR; `formatkit list` gives their addresses")
    file = input.cached(_file)
    table = next((table for table in file.symbol_tables if at in file.extent(table)), None)
    if table is None:
        raise UsageError(f"no symbol's entry is at {at:#x}; `formatkit list` gives their addresses as `at`")
    number = (at - file.extent(table).start) // file.symbol_type.itemsize
    root = _tree_at(input, file.memory, file.start)
    root.focus = f"sections[{table.number}].contents.symbols[{number}]"
    return root


def parts(input: Input, options: Options) -> Table:
    try:
        file = input.cached(_file)
    except BadDataError as error:
        return Table.from_rows(ElfFiles.columns, [], [Finding.from_error(error)])
    rows = [*map(_segment_row, file.segments), *(_section_row(file, section) for section in file.sections)]
    return Table.from_rows(ElfFiles.columns, rows, file.damage())


def has_symbols(input: Input) -> bool:
    return bool(input.cached(_file).symbol_tables)


def symbols(input: Input, options: Options) -> Iterator[Table]:
    try:
        file = input.cached(_file)
    except BadDataError as error:
        yield Table.from_rows(ElfSymbols.columns, [], [Finding.from_error(error)])
        return
    # The damage is the file's own, and `elf` reports it as the error.
    findings = [replace(finding, severity="warning") for finding in file.damage()]
    if not (file.symbol_tables or findings):
        raise UnavailableError(f"{input.name} has no section of symbols")
    for table in file.symbol_tables:
        for rows in _in_batches(file.symbol_count(table)):
            batch = _symbol_table(file, table, rows)
            batch.findings += findings
            findings = []
            yield batch
    if findings:
        yield Table.from_rows(ElfSymbols.columns, [], findings)


def check(input: Input) -> Iterator[Finding]:
    """The listing's findings, and those in notes and dynamic entries. `elf.symbol` checks the symbols."""
    yield from parts(input, {}).findings
    with suppress(BadDataError):
        file = input.cached(_file)
        root = read_tree(input, file.memory, file.start, file)
        for part, node in _nodes_of(file, root, (PT_INTERP, PT_DYNAMIC, PT_NOTE)):
            # A part that is cut has its finding already.
            if len(file.extent(part)) == part.filesz:
                yield from (replace(finding, at=part.at) for finding in node.all_findings())


def places(input: Input, address: int) -> Iterator[Place]:
    if not is_elf_file(input):
        return
    file = input.cached(_file)
    if not 0 <= address - file.start < file.size:
        return
    yield Place(ElfFiles.name, file.start, file.size, f"ELF {summary(file)}")
    for segment in file.segments:
        if segment.type == PT_LOAD and address in (extent := file.extent(segment)):
            vaddr = segment.vaddr + address - extent.start
            text = f"segment {segment.number} (load {permissions(segment.flags)}), which maps it at {vaddr:#x}"
            yield Place(ElfFiles.name, extent.start, len(extent), text)
    for section in file.sections:
        if address in (extent := file.extent(section)):
            text = f"section {file.section_name(section) or section.number}+{address - extent.start:#x}"
            yield Place(ElfFiles.name, extent.start, len(extent), text)
    # Both tables may have a symbol.
    named = {file.symbol_name(table, number): extent for table, number, extent in _symbols_over(file, address)}
    for name, extent in sorted(named.items(), key=lambda pair: -len(pair[1])):
        yield Place(ElfFiles.name, extent.start, len(extent), f"symbol {name or '?'}+{address - extent.start:#x}")


def describe(input: Input) -> Description:
    try:
        file = input.cached(_file)
    except BadDataError as error:
        return Description(details={"content": "an ELF file"}, warnings=[str(error)])
    root = read_tree(input, file.memory, file.start, file)
    interpreters = (node.get("interpreter") for _, node in _nodes_of(file, root, (PT_INTERP,)))
    notes = (note for _, node in _nodes_of(file, root, (PT_NOTE,)) for note in node.get("contents.notes") or ())
    build_ids = (note.text.removeprefix(_BUILD_ID) for note in notes if note.text and note.text.startswith(_BUILD_ID))
    details = {
        "content": f"an ELF file, a {summary(file)}",
        "class": f"elf{8 * file.word_size}",
        "machine": machine_name(file),
        "type": name_in(PARSER.Elf.FileType, file.header.type),
        "interpreter": next((node.value for node in interpreters if node), None),
        "soname": next(iter(_dynamic_names(file, _DT_SONAME)), None),
        "needed": _dynamic_names(file, _DT_NEEDED),
        "build_id": next(build_ids, None),
    }
    listings = [ElfFiles.name, ElfSymbols.name] if file.symbol_tables else [ElfFiles.name]
    warnings = [f"{finding.message}; `formatkit check` gives all findings" for finding in file.damage()[:1]]
    return Description(details=details, warnings=warnings, commands=[("list", name) for name in listings])


def _own_bytes(input: Input) -> tuple[Memory, int]:
    """The memory that holds the file, and where it starts. A core's own memory is that of its process."""
    source = input.source
    if source.process is None:
        require_one_file(input)
        return input.memory, input.start
    if source.file is None:
        raise UsageError(f"{input.name} is no file; `decode --at ADDR` shows a library that is mapped in it")
    memory = Memory(input.memory.endian, input.memory.word_size, "the core file")
    memory.map_region(Region(0, source.file.size, source.file))
    return memory, 0


def _file(input: Input) -> ElfFile:
    if not (input.source.process or file_starts_with(input, MAGIC)):
        raise InputError(f"{input.name} is no ELF file; `formatkit info` says what it is")
    return ElfFile(*input.cached(_own_bytes), input.limits)


def _tree_at(input: Input, memory: Memory, start: int, is_mapped: bool = False, focus_at: int | None = None) -> Node:
    try:
        file = ElfFile(memory, start, input.limits, is_mapped)
    except BadDataError:
        file = None  # The field that is wrong gets the finding.
    root = read_tree(input, memory, start, file)
    if file and not is_mapped:
        root.findings += file.damage()
        if focus_at is not None and (section := file.section_at(focus_at)):
            root.focus = f"sections[{section.number}]"
    if memory is not input.memory:
        root.space = memory
    return root


def _is_row(input: Input, at: int) -> bool:
    file = input.cached(_file)
    return any(part.at == at for table in (file.segments, file.sections) for part in table)


def _nodes_of(file: ElfFile, root: Node, kinds: tuple[int, ...]) -> Iterator[tuple[Segment | Section, Node]]:
    """The segments of some types, with their nodes. A file with no segments has its notes in sections."""
    found: list[tuple[Segment | Section, str]] = [(each, "segments") for each in file.segments if each.type in kinds]
    if PT_NOTE in kinds and not file.segments:
        found += [(each, "sections") for each in file.sections if each.type == SHT_NOTE]
    return ((part, node) for part, table in found if (node := root.get(f"{table}[{part.number}]")))


def _dynamic_names(file: ElfFile, wanted: int) -> list[str]:
    return [file.string(file.dynamic_strings, value) or "?" for tag, value in file.dynamic_entries if tag == wanted]


def _segment_row(segment: Segment) -> dict[str, Any]:
    return {
        "at": segment.at,
        "kind": "segment",
        "index": segment.number,
        "type": name_in(PARSER.Elf.SegmentType, segment.type),
        "flags": permissions(segment.flags),
        "address": segment.vaddr,
        "offset": segment.offset,
        "size": segment.filesz,
        "memory_size": segment.memsz,
        "alignment": segment.align,
    }


def _section_row(file: ElfFile, section: Section) -> dict[str, Any]:
    return {
        "at": section.at,
        "kind": "section",
        "index": section.number,
        "type": name_in(PARSER.Elf.SectionType, section.type),
        "flags": section_flags(section.flags),
        "address": section.addr,
        "offset": section.offset,
        "size": section.filesz,
        "memory_size": section.size if section.flags & SHF_ALLOC else 0,
        "name": file.section_name(section),
        "alignment": section.addralign,
        "link": section.link,
        "info": section.info,
        "entry_size": section.entsize,
    }


def _in_batches(count: int) -> Iterator[range]:
    return (range(first, min(count, first + _SYMBOLS_A_BATCH)) for first in range(0, count, _SYMBOLS_A_BATCH))


def _symbol_table(file: ElfFile, table: Section, rows: range) -> Table:
    entries, names = file.symbols(table, rows), file.symbol_names(table)
    numbers = np.arange(rows.start, rows.stop, dtype=np.uint64)
    addresses = file.extent(table).start + numbers * entries.itemsize
    homes = _home_sections(file, table, rows, entries)

    def section_text(home: int) -> str | None:
        if home <= 0:
            return name_in(PARSER.Elf.SpecialSection, -home)
        return file.section_name(file.sections[home]) if home < len(file.sections) else None

    data: dict[str, Any] = {
        "at": addresses,
        "table": Labels(np.zeros(len(rows), np.uint8), [file.section_name(table)]),
        "index": numbers.astype(np.int64),
        "value": entries["value"].astype(np.uint64),
        "size": entries["size"].astype(np.uint64),
        "type": Labels(entries["info"] & 0xF, partial(name_in, PARSER.Elf.SymbolType)),
        "bind": Labels(entries["info"] >> 4, partial(name_in, PARSER.Elf.SymbolBinding)),
        "visibility": Labels(entries["other"] & 0x3, partial(name_in, PARSER.Elf.SymbolVisibility)),
        "section": Labels(homes, section_text),
        "name": Labels(entries["name"].astype(np.uint32), lambda offset: file.string(names, offset) if offset else ""),
    }
    strings = file.string_table(table.link)
    faults = {
        "a name outside the string table": (entries["name"] >= max(1, strings.size)) if strings else [],
        "a section that the file lacks": (homes >= len(file.sections)) | (homes == -SHN_XINDEX),
    }
    findings = [
        Finding(
            "error", f"{fault} is given to {plural(len(wrong), 'symbol')}, from this one on", int(addresses[wrong[0]])
        )
        for fault, marks in faults.items()
        if len(wrong := np.flatnonzero(marks))
    ]
    return Table(ElfSymbols.columns, data, findings)


def _home_sections(file: ElfFile, table: Section, rows: range, entries: NDArray[Any]) -> NDArray[np.int64]:
    """The number of each symbol's section. Special ones, such as SHN_ABS, are negated, since real ones go as high."""
    homes = entries["shndx"].astype(np.int64)
    homes[homes >= SHN_LORESERVE] *= -1
    extended = file.extended_indexes(table, rows)
    known = homes[: len(extended)]
    known[known == -SHN_XINDEX] = extended[known == -SHN_XINDEX]
    return homes


def _symbols_over(file: ElfFile, address: int) -> Iterator[tuple[Section, int, range]]:
    """The symbols whose bytes in the file include an address, each as its table, its number and those bytes."""
    if (section := file.section_at(address)) is None:
        return
    extent = file.extent(section)
    value = address - extent.start + (0 if file.header.type == ET_REL else section.addr)
    for table in file.symbol_tables if value < (1 << 64) else ():
        for rows in _in_batches(file.symbol_count(table)):
            entries = file.symbols(table, rows)
            starts = entries["value"].astype(np.uint64)
            # A thread's variable has an offset in that thread's block for its value.
            is_here = (_home_sections(file, table, rows, entries) == section.number) & (
                entries["info"] & 0xF != _STT_TLS
            )
            for row in np.flatnonzero(is_here & (starts <= value) & (value - starts < entries["size"])).tolist():
                start = address - (value - int(starts[row]))
                stop = start + int(entries["size"][row])
                yield table, rows.start + row, range(max(start, extent.start), min(stop, extent.stop))
