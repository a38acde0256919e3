"""An ELF file as a process has loaded it. It looks up dynamic symbols as glibc's do_lookup_x (elf/dl-lookup.c)."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from itertools import count, islice

from formatkit import architectures
from formatkit.errors import BadDataError
from formatkit.memory.space import Memory
from formatkit.sources import elf
from formatkit.sources.link_map import dynamic_entries

_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_GNU_HASH = 4, 5, 6, 10, 0x6FFFFEF5
_PF_W = 2
_GNU_HASH_HEADER_SIZE = 16
_END_OF_CHAIN = 1
_LONGEST_CHAIN = 4096
_LARGEST_TABLE = 256 << 20


class Library:
    """The ELF file whose header is at `base`. It takes `addresses`, of which `data` can be written.

    `variables` is `data` without its start that only the loader writes, which in C++ is mostly vtables.
    `bias` is what loading added to the file's own addresses. `eh_frame_hdr` is the index of its unwinding tables.
    """

    def __init__(self, memory: Memory, base: int) -> None:
        self.memory = memory
        self._header = elf.parse_header(memory.read(base, 64))
        stated = self._header.segment_count
        segments = elf.read_segments(self._header, lambda offset, size: memory.read(base + offset, size), stated)
        loads = [segment for segment in segments if segment.type == elf.PT_LOAD]
        if not loads:
            raise BadDataError(f"the ELF file at {base:#x} has nothing to load", base)
        self.bias = base - loads[0].address + loads[0].offset
        self.addresses = range(base, self._placed(loads[-1]).stop)
        self.data = [self._placed(load) for load in loads if load.flags & _PF_W]
        relro = next((self._placed(each) for each in segments if each.type == elf.PT_GNU_RELRO), range(0))
        after_relro = (range(relro.stop, data.stop) if data.start in relro else data for data in self.data)
        self.variables = [data for data in after_relro if data]
        self.eh_frame_hdr = next((self._placed(each) for each in segments if each.type == elf.PT_GNU_EH_FRAME), None)
        dynamic = next((segment for segment in segments if segment.type == elf.PT_DYNAMIC), None)
        entries = dict(dynamic_entries(memory, self.bias + dynamic.address)) if dynamic else {}
        self._strings_size = entries.get(_DT_STRSZ, 0)
        # glibc makes these addresses absolute, but not on riscv64; musl never does.
        self._tables = {tag: value + self.bias if value < base else value for tag, value in entries.items()}

    def symbol(self, name: str) -> int | None:
        """The address of a dynamic symbol that the library defines."""
        if not {_DT_SYMTAB, _DT_STRTAB} <= self._tables.keys():
            return None
        memory, wanted = self.memory, name.encode()
        chain = self._gnu_chain(wanted) if _DT_GNU_HASH in self._tables else self._sysv_chain(wanted)
        # In both classes, an Elf_Sym starts with st_name and has st_value a word in.
        for index in islice(chain, _LONGEST_CHAIN):
            entry = self._tables[_DT_SYMTAB] + index * self._header.symbol_size
            if memory.c_string(self._tables[_DT_STRTAB] + memory.u32(entry)) == wanted:
                value = memory.word(entry + memory.word_size)
                return self.bias + value if value else None
        return None

    def dynamic_symbols(self) -> elf.Symbols | None:
        """Its .dynsym and .dynstr."""
        if not {_DT_SYMTAB, _DT_STRTAB} <= self._tables.keys():
            return None
        entries = self._read_table(self._tables[_DT_SYMTAB], self._symbol_count() * self._header.symbol_size)
        return elf.Symbols(entries, self._read_table(self._tables[_DT_STRTAB], self._strings_size))

    def build_id(self) -> bytes | None:
        """What the linker wrote to tell this build from any other."""
        return elf.build_id(self._header, self._read_present)

    def _read_present(self, offset: int, size: int) -> bytes:
        address = self.addresses.start + offset
        return self.memory.read(address, self.memory.present(address, size))

    def _read_table(self, address: int, size: int) -> bytes:
        if size > _LARGEST_TABLE:
            raise BadDataError(f"the table of dynamic symbols at {address:#x} claims {size:,} bytes", address)
        return self.memory.read(address, size)

    def _symbol_count(self) -> int:
        """Only the hash tables tell. GNU's has no count, but its last chain ends with the last symbol."""
        memory = self.memory
        if (table := self._tables.get(_DT_HASH)) is not None:
            return memory.integer(table + self._hash_entry_size, self._hash_entry_size)
        if _DT_GNU_HASH not in self._tables:
            return 0
        buckets, bucket_count, _ = self._gnu_buckets()
        firsts = struct.unpack(f"{self._header.order}{bucket_count}I", self._read_table(buckets, 4 * bucket_count))
        last_chain = islice(self._gnu_chain_from(max(firsts, default=0)), _LONGEST_CHAIN)
        return max(last_chain, default=-1) + 1

    @property
    def _hash_entry_size(self) -> int:
        architecture = architectures.of_elf(self._header.machine, self.memory.word_size, self.memory.endian)
        return architecture.elf_hash_entry_size if architecture else 4

    def _placed(self, segment: elf.Segment) -> range:
        return range(self.bias + segment.address, self.bias + segment.address + segment.memory_size)

    def _gnu_buckets(self) -> tuple[int, int, int]:
        """Their address, their count, and the first symbol that is in any."""
        memory, table = self.memory, self._tables[_DT_GNU_HASH]
        bucket_count, first_hashed, filter_words = (memory.u32(table + 4 * index) for index in range(3))
        return table + _GNU_HASH_HEADER_SIZE + filter_words * memory.word_size, bucket_count, first_hashed

    def _gnu_chain(self, name: bytes) -> Iterator[int]:
        buckets, bucket_count, _ = self._gnu_buckets()
        hashed = 5381
        for byte in name:
            hashed = (hashed * 33 + byte) & 0xFFFFFFFF
        if bucket_count:
            yield from self._gnu_chain_from(self.memory.u32(buckets + 4 * (hashed % bucket_count)))

    def _gnu_chain_from(self, first: int) -> Iterator[int]:
        if not first:
            return
        buckets, bucket_count, first_hashed = self._gnu_buckets()
        for index in count(first):
            yield index
            if self.memory.u32(buckets + 4 * (bucket_count + index - first_hashed)) & _END_OF_CHAIN:
                return

    def _sysv_chain(self, name: bytes) -> Iterator[int]:
        memory, table, width = self.memory, self._tables.get(_DT_HASH), self._hash_entry_size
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
