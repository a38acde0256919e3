"""Names an address by the ELF symbol that contains it, as HotSpot's ElfSymbolTable::lookup does for hs_err."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from posixpath import basename, splitext
from typing import NamedTuple, NoReturn

from formatkit import architectures, lazy
from formatkit.engine.input import Input
from formatkit.errors import BadDataError, FaultError, FormatkitError
from formatkit.lazy import numpy as np
from formatkit.memory.backing import FileBacking
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.model.source import Opening
from formatkit.native.library import Library
from formatkit.native.modules import Module, modules
from formatkit.sources import elf
from formatkit.sources.matching import Candidate, Matcher
from formatkit.sources.sysroot import Finder

_pycxxfilt = lazy.module("pycxxfilt")

_ELF32_SYM = [("name", "u4"), ("value", "u4"), ("size", "u4"), ("info", "u1"), ("other", "u1"), ("shndx", "u2")]
_ELF64_SYM = [("name", "u4"), ("info", "u1"), ("other", "u1"), ("shndx", "u2"), ("value", "u8"), ("size", "u8")]
_STT_MASK, _STT_FUNC, _STT_TLS = 0xF, 2, 6
_STB_SHIFT, _STB_LOCAL = 4, 0
_SHN_UNDEF, _SHN_ABS = 0, 0xFFF1

_MOST_ALIASES = 64
_LONGEST_NAME = 4096
_QUALIFIERS = re.compile(r"(?<=\))( const| volatile| &&?)+$")


class Symbol(NamedTuple):
    """Where an address lies: `library_offset` bytes into the file at the path `library`, as it was loaded.

    If a symbol contains the address, it is `offset` bytes into `name`, which is demangled and has no parameters.
    """

    library: str
    library_offset: int
    name: str | None
    offset: int

    def __str__(self) -> str:
        place = f"{basename(self.library)}+{self.library_offset:#x}"
        return f"{place} {self.name}+{self.offset:#x}" if self.name else place


def symbol_at(input: Input, address: int, is_return: bool = False) -> Symbol | None:
    """The file and the symbol that hold an address; None outside any mapped file.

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


class _Table:
    """The symbols of one file that take up addresses. A libjvm.so has 60,000, so they stay in arrays."""

    def __init__(self, input: Input, symbols: elf.Symbols) -> None:
        memory, architecture = input.memory, input.source.architecture
        fields = _ELF64_SYM if memory.word_size == 8 else _ELF32_SYM
        layout = np.dtype(fields).newbyteorder("<" if memory.endian == "little" else ">")
        entries = np.frombuffer(symbols.entries, layout, len(symbols.entries) // layout.itemsize)
        is_placed = (entries["shndx"] != _SHN_UNDEF) & (entries["shndx"] != _SHN_ABS)
        self._entries = entries[is_placed & ((entries["info"] & _STT_MASK) != _STT_TLS)]
        self._starts = self._entries["value"].astype(np.uint64)
        self._sizes = self._entries["size"].astype(np.uint64)
        self._names = symbols.names
        if architecture and architecture.unwinding and (mode_bits := architecture.unwinding.mode_bits):
            is_function = (self._entries["info"] & _STT_MASK) == _STT_FUNC
            self._starts[is_function] &= ~np.uint64(mode_bits)

    def containing(self, address: int) -> tuple[str, int] | None:
        """The name and the start of the symbol that contains one of the file's own addresses."""
        # For a symbol that starts above the address, the difference wraps round to more than any size.
        distances = np.uint64(address) - self._starts
        hits = np.flatnonzero(distances < self._sizes)[:_MOST_ALIASES]
        if not (named := [index for index in hits.tolist() if self._name(index)]):
            return None
        best = min(named, key=self._rank)
        return self._name(best), int(self._starts[best])

    def _rank(self, index: int) -> tuple[int, bool, int, int]:
        """The innermost symbol comes first and, of its aliases, the one that a program would call it by."""
        name = self._name(index)
        is_local = (self._entries["info"][index] >> _STB_SHIFT) == _STB_LOCAL
        underscores = len(name) - len(name.lstrip("_"))
        return int(self._sizes[index]), bool(is_local), underscores, len(name)

    def _name(self, index: int) -> str:
        start = int(self._entries["name"][index])
        end = self._names.find(0, start, start + _LONGEST_NAME)
        name = self._names[start:end].decode(errors="backslashreplace") if end > 0 else ""
        unversioned = name.partition("@")[0]
        return unversioned if unversioned.isprintable() else ""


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
        if (module := self._modules.at(inside)) is None:
            return None
        nameless = Symbol(module.path, address - module.base, None, 0)
        if (library := module.library) is None or not 0 <= inside - library.bias < (1 << 64):
            return nameless
        if module not in self._tables:
            symbols = self._symtab(module, library) or _dynamic_symbols(library)
            self._tables[module] = _Table(self._input, symbols) if symbols else None
        table = self._tables[module]
        if table is None or (found := table.containing(inside - library.bias)) is None:
            return nameless
        name, start = found
        return nameless._replace(name=demangled(name), offset=address - library.bias - start)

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
