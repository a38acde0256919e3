"""Names an address by the ELF symbol that contains it, as HotSpot's ElfSymbolTable::lookup does for hs_err."""

from __future__ import annotations

import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import compress, islice
from pathlib import Path
from posixpath import basename, splitext
from typing import NamedTuple, NoReturn

from formatkit import architectures, lazy
from formatkit.engine.found_symbols import found_symbols
from formatkit.engine.input import Input
from formatkit.errors import BadDataError, FaultError, FormatkitError
from formatkit.memory.backing import FileBacking
from formatkit.memory.bulk import words_of
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.model.source import Opening
from formatkit.native.library import Library
from formatkit.native.modules import Module, modules
from formatkit.sources import elf
from formatkit.sources.matching import Candidate, Matcher
from formatkit.sources.snapshot_source import NamedRange, stored_symbol
from formatkit.sources.sysroot import Finder

_pycxxfilt = lazy.module("pycxxfilt")

# Elf32_Sym and Elf64_Sym, by the size of a word: st_name, st_info and st_shndx, and the words of st_value and st_size.
_NAME_INFO_SHNDX = {4: "I8xBxH", 8: "IBxH16x"}
_VALUE_WORD, _SIZE_WORD = 1, 2
_STT_MASK, _STT_FUNC, _STT_TLS = 0xF, 2, 6
_STB_SHIFT, _STB_LOCAL = 4, 0
_SHN_UNDEF, _SHN_ABS = 0, 0xFFF1

_MOST_ALIASES = 64
_LARGEST_SMALL = 16 << 10
_LONGEST_NAME = 4096
_QUALIFIERS = re.compile(r"(?<=\))( const| volatile| &&?)+$")


class Symbol(NamedTuple):
    """Where an address lies: `library_offset` bytes into the file at the path `library`, as it was loaded.

    If a symbol contains the address, it is `offset` bytes into `name`, which is demangled and has no parameters.
    `size` is that symbol's.
    """

    library: str
    library_offset: int
    name: str | None
    offset: int
    size: int = 0

    def __str__(self) -> str:
        place = f"{basename(self.library)}+{self.library_offset:#x}"
        return f"{place} {self.name}+{self.offset:#x}" if self.name else place


def symbol_at(input: Input, address: int, is_return: bool = False) -> Symbol | None:
    """The file and the symbol that hold an address; None outside any mapped file and its .bss.

    A return address is named for the call before it, which may be the last instruction of its function.
    """
    return input.cached(_Symbols, keeps_reading=True).at(address, is_return)


def demangled(name: str) -> str:
    """A C++ name without its parameters. It keeps the suffix of a part that the compiler split off, as in f.cold."""
    if not name.startswith("_Z"):
        return name
    mangled, dot, suffix = name.partition(".")
    try:
        readable = _pycxxfilt.demangle(mangled)
    except ValueError:
        return name
    return _without_parameters(readable) + dot + suffix if readable else name


def _without_parameters(signature: str) -> str:
    signature = _QUALIFIERS.sub("", signature)
    if not signature.endswith(")"):
        return signature
    depth = 0
    for index in reversed(range(len(signature))):
        depth += {")": 1, "(": -1}.get(signature[index], 0)
        if not depth:
            return signature[:index]
    return signature


class _Entry(NamedTuple):
    name: str
    start: int
    size: int
    is_local: bool


class _Table:
    """The symbols of one file. A libjvm.so has 60,000, so only those near an address are unpacked.

    A small one that holds an address starts just below it. The few large ones are all tried.
    """

    def __init__(self, input: Input, symbols: elf.Symbols) -> None:
        memory, architecture = input.memory, input.source.architecture
        self._symbols = symbols
        self._layout = struct.Struct(("<" if memory.endian == "little" else ">") + _NAME_INFO_SHNDX[memory.word_size])
        self._mode_bits = architecture.unwinding.mode_bits if architecture and architecture.unwinding else 0
        count, stride = len(symbols.entries) // self._layout.size, self._layout.size // memory.word_size
        words = words_of(symbols.entries[: count * self._layout.size], memory.endian, memory.word_size)
        self._values, self._sizes = words[_VALUE_WORD::stride], words[_SIZE_WORD::stride]
        self._by_value = sorted(compress(range(count), self._sizes), key=self._values.__getitem__)
        self._large = list(compress(range(count), map(_LARGEST_SMALL.__lt__, self._sizes)))

    def containing(self, address: int) -> _Entry | None:
        """The symbol that contains one of the file's own addresses."""
        low = bisect_left(self._by_value, address - _LARGEST_SMALL, key=self._values.__getitem__)
        high = bisect_right(self._by_value, address | self._mode_bits, key=self._values.__getitem__)
        near = {*self._by_value[low:high], *self._large}
        reaching = sorted(index for index in near if address < self._values[index] + self._sizes[index])
        placed = filter(None, map(self._placed_entry, reaching))
        hits = islice((entry for entry in placed if 0 <= address - entry.start < entry.size), _MOST_ALIASES)
        return min((entry for entry in hits if entry.name), key=_rank, default=None)

    def _placed_entry(self, index: int) -> _Entry | None:
        """None for a symbol that takes up no addresses."""
        name, info, section = self._layout.unpack_from(self._symbols.entries, index * self._layout.size)
        if section in (_SHN_UNDEF, _SHN_ABS) or (info & _STT_MASK) == _STT_TLS:
            return None
        start = self._values[index] & ~(self._mode_bits if (info & _STT_MASK) == _STT_FUNC else 0)
        return _Entry(self._name(name), start, self._sizes[index], (info >> _STB_SHIFT) == _STB_LOCAL)

    def _name(self, start: int) -> str:
        end = self._symbols.names.find(0, start, start + _LONGEST_NAME)
        name = self._symbols.names[start:end].decode(errors="backslashreplace") if end > 0 else ""
        unversioned = name.partition("@")[0]
        return unversioned if unversioned.isprintable() else ""


def _rank(entry: _Entry) -> tuple[int, bool, int, int]:
    """The innermost symbol comes first and, of its aliases, the one that a program would call it by."""
    underscores = len(entry.name) - len(entry.name.lstrip("_"))
    return entry.size, entry.is_local, underscores, len(entry.name)


class _Symbols:
    """The symbols of a process. Each file's are read when an address first falls in it."""

    def __init__(self, input: Input) -> None:
        self._input = input
        self._modules = modules(input)
        self._finder = Finder(Opening(input.settings, _open_nothing, input.progress), input.source.resources)
        self._tables: dict[Module, _Table | None] = {}
        self._known: dict[tuple[int, bool], Symbol | None] = {}

    def at(self, address: int, is_return: bool) -> Symbol | None:
        if (address, is_return) not in self._known:
            self._known[address, is_return] = self._look_up(address, address - 1 if is_return else address)
        return self._known[address, is_return]

    def _look_up(self, address: int, inside: int) -> Symbol | None:
        if (module := self._modules.at(inside) or self._modules.with_bss_at(inside)) is None:
            return None
        nameless = Symbol(module.path, address - module.base, None, 0)
        if (found := stored_symbol(self._input.source, inside) or self._in_table(module, inside)) is None:
            return nameless
        found_symbols(self._input).add(found)
        return nameless._replace(name=found.name, offset=address - found.start, size=found.size)

    def _in_table(self, module: Module, address: int) -> NamedRange | None:
        if (library := module.library) is None or not 0 <= address - library.bias < (1 << 64):
            return None
        if module not in self._tables:
            symbols = self._symtab(module, library) or _dynamic_symbols(library)
            self._tables[module] = _Table(self._input, symbols) if symbols else None
        table = self._tables[module]
        if table is None or (found := table.containing(address - library.bias)) is None:
            return None
        return NamedRange(library.bias + found.start, found.size, demangled(found.name))

    def _symtab(self, module: Module, library: Library) -> elf.Symbols | None:
        build_id = None
        with suppress(BadDataError, FaultError):
            build_id = library.build_id()
        for candidate in self._candidates(module.path, build_id):
            # Another build is no news, since a machine's own libraries nearly always differ from a dump's.
            with suppress(FormatkitError, OSError), closing(candidate.open()) as file:
                header = elf.parse_header(file.read(0, PAGE_SIZE))
                if build_id and elf.build_id(header, file.read) != build_id:
                    continue
                if not build_id and not self._looks_the_same(file, header, module, library):
                    continue
                if symbols := self._read_symtab(candidate, file, header):
                    return symbols
        return None

    def _candidates(self, path: str, build_id: bytes | None) -> Iterator[Candidate]:
        """The file itself, then its debug file as distributions install it, and as a JDK's build leaves it."""
        yield from self._finder.candidates(path)
        if build_id:
            digits = build_id.hex()
            yield from self._finder.candidates(f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
            yield from self._finder.candidates(f"{splitext(path)[0]}.debuginfo")

    def _looks_the_same(self, file: FileBacking, header: elf.Header, module: Module, library: Library) -> bool:
        """With no build ID to go by, every function must start where the dump's .eh_frame_hdr says that it does."""
        memory, machine = self._input.memory, architectures.elf_machine(self._input.source.arch or "")
        Matcher(memory, machine, self._input.progress).library(file, module.mappings)
        segments = elf.read_segments(header, file.read, header.segment_count)
        index = next((segment for segment in segments if segment.type == elf.PT_GNU_EH_FRAME), None)
        if index is None:
            return True
        stored = file.read(index.offset, index.file_size)
        dumped, absent = memory.peek(library.bias + index.address, len(stored))
        return not absent and dumped == stored

    def _read_symtab(self, candidate: Candidate, file: FileBacking, header: elf.Header) -> elf.Symbols | None:
        try:
            return elf.read_symtab(header, file.read)
        except BadDataError as error:
            warning = f"the symbols of {candidate.where} are not used: {error}"
            if warning not in self._input.source.warnings:
                self._input.source.warnings.append(warning)
            return None


def _dynamic_symbols(library: Library) -> elf.Symbols | None:
    try:
        return library.dynamic_symbols()
    except (BadDataError, FaultError):
        return None


def _open_nothing(path: Path, opening: Opening) -> NoReturn:
    raise BadDataError(f"{path} is a library, and no input")
