"""Finds libjvm.so in a process, and looks up its dynamic symbols as glibc's do_lookup_x does (elf/dl-lookup.c)."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, islice
from pathlib import PurePosixPath

from formatkit import architectures
from formatkit.errors import BadDataError
from formatkit.memory.space import Memory
from formatkit.model.source import Process
from formatkit.sources import elf
from formatkit.sources.link_map import dynamic_entries

LIBRARY_NAME = "libjvm.so"

_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_GNU_HASH = 4, 5, 6, 0x6FFFFEF5
_PF_W = 2
_GNU_HASH_HEADER_SIZE = 16
_END_OF_CHAIN = 1
_LONGEST_CHAIN = 4096


class Library:
    """The ELF file whose header is at `base`. It takes `addresses`, of which `data` can be written."""

    def __init__(self, memory: Memory, base: int) -> None:
        self.memory = memory
        self._header = elf.parse_header(memory.read(base, 64))
        stated = self._header.segment_count
        segments = elf.read_segments(self._header, lambda offset, size: memory.read(base + offset, size), stated)
        loads = [segment for segment in segments if segment.type == elf.PT_LOAD]
        if not loads:
            raise BadDataError(f"the ELF file at {base:#x} has nothing to load", base)
        self._bias = base - loads[0].address + loads[0].offset
        self.addresses = range(base, self._placed(loads[-1]).stop)
        self.data = [self._placed(load) for load in loads if load.flags & _PF_W]
        dynamic = next((segment for segment in segments if segment.type == elf.PT_DYNAMIC), None)
        entries = dict(dynamic_entries(memory, self._bias + dynamic.address)) if dynamic else {}
        # glibc makes these addresses absolute, but not on riscv64; musl never does.
        self._tables = {tag: value + self._bias if value < base else value for tag, value in entries.items()}

    def symbol(self, name: str) -> int | None:
        """The address of a dynamic symbol that the library defines."""
        if not {_DT_SYMTAB, _DT_STRTAB} <= self._tables.keys():
            return None
        memory, wanted = self.memory, name.encode()
        chain = self._gnu_chain(wanted) if _DT_GNU_HASH in self._tables else self._sysv_chain(wanted)
        # In both classes, an Elf_Sym starts with st_name and has st_value a word in.
        entry_size = 24 if memory.word_size == 8 else 16
        for index in islice(chain, _LONGEST_CHAIN):
            entry = self._tables[_DT_SYMTAB] + index * entry_size
            if memory.c_string(self._tables[_DT_STRTAB] + memory.u32(entry)) == wanted:
                value = memory.word(entry + memory.word_size)
                return self._bias + value if value else None
        return None

    def _placed(self, segment: elf.Segment) -> range:
        return range(self._bias + segment.address, self._bias + segment.address + segment.memory_size)

    def _gnu_chain(self, name: bytes) -> Iterator[int]:
        memory, table = self.memory, self._tables[_DT_GNU_HASH]
        bucket_count, first_hashed, filter_words = (memory.u32(table + 4 * index) for index in range(3))
        buckets = table + _GNU_HASH_HEADER_SIZE + filter_words * memory.word_size
        hashed = 5381
        for byte in name:
            hashed = (hashed * 33 + byte) & 0xFFFFFFFF
        if not bucket_count or not (first := memory.u32(buckets + 4 * (hashed % bucket_count))):
            return
        for index in count(first):
            yield index
            if memory.u32(buckets + 4 * (bucket_count + index - first_hashed)) & _END_OF_CHAIN:
                return

    def _sysv_chain(self, name: bytes) -> Iterator[int]:
        memory, table = self.memory, self._tables.get(_DT_HASH)
        architecture = architectures.of_elf(self._header.machine, memory.word_size, memory.endian)
        width = architecture.elf_hash_entry_size if architecture else 4
        if table is None or not (bucket_count := memory.integer(table, width)):
            return
        hashed = 0
        for byte in name:
            hashed = (hashed << 4) + byte
            hashed = (hashed ^ ((hashed >> 24) & 0xF0)) & 0x0FFFFFFF
        index = memory.integer(table + width * (2 + hashed % bucket_count), width)
        while index:
            yield index
            index = memory.integer(table + width * (2 + bucket_count + index), width)


def candidates(memory: Memory, process: Process) -> Iterator[tuple[int, str | None]]:
    """Where libjvm.so may start, with its path where the process names one."""
    files = [file for file in process.files if not file.offset]
    names = [PurePosixPath(file.path).name for file in files]
    if any(name.startswith("libj9vm") for name in names):
        return  # OpenJ9 has a libjvm.so too.
    named = [file for file, name in zip(files, names, strict=True) if name == LIBRARY_NAME]
    yield from ((file.start, file.path) for file in named)
    # The notes are lost or damaged, or the VM was renamed or linked into its launcher.
    is_mapped = any(PurePosixPath(file.path).name == LIBRARY_NAME for file in process.files)
    starts = [file.start for file in files]
    if not files or is_mapped:  # Its own first mapping may be among what is lost.
        starts = [region.start for region in memory.regions()]
    yield from ((start, None) for start in starts if _is_elf(memory, start))


def _is_elf(memory: Memory, address: int) -> bool:
    region = memory.region_at(address)
    if region is None or region.backing is None or not region.backing.searched:
        return False
    return memory.peek(address, len(elf.MAGIC)).data == elf.MAGIC
