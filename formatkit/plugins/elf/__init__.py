"""ELF files: executables, libraries, object files, and a core as the file that it is."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import AT, Column, Describer, Format, Input, SymbolProvider, hookimpl, lazy
from formatkit.plugins import file_starts_with

if TYPE_CHECKING:
    from formatkit import Description, NamedRange

MAGIC = b"\x7fELF"

_DECODER = f"{__name__}.decoder"
_describe: Callable[[Input], Description] = lazy.function(f"{_DECODER}:describe")
_has_symbols: Callable[[Input], bool] = lazy.function(f"{_DECODER}:has_symbols")
_loaded_symbol: Callable[[Input, int], NamedRange | None] = lazy.function(f"{__name__}.loaded:symbol")

_SHORTEST_HEADER = 52
_TYPE_AT = 16
_CORE_TYPES = (b"\4\0", b"\0\4")


def is_elf_file(input: Input) -> bool:
    """Whether the input is this and nothing more, as a core is a process and a launcher may be a jar."""
    if input.source.archive or not file_starts_with(input, MAGIC):
        return False
    head, absent = input.memory.peek(input.start, _SHORTEST_HEADER)
    may_be_core = absent is not None or head[_TYPE_AT : _TYPE_AT + 2] in _CORE_TYPES
    # A core that can't be opened is to be refused as a core, with the reason.
    return not (may_be_core and input.source.identified)


class ElfFiles(Format):
    name = "elf"
    summary = "a segment or section of an ELF executable, library, object file or core"
    magic = MAGIC
    columns = (
        AT,
        Column("kind", help="segment or section"),
        Column("index", "integer", "its number in its table"),
        Column("type", help="such as load or progbits; the number, in hex, if it has no name"),
        Column("flags", help="like r-x for a segment, and readelf's letters for a section"),
        Column("address", "address", "where it lies in memory, before the file is moved by the loader"),
        Column("offset", "address", "where it lies in the file"),
        Column("size", "integer", "its bytes in the file", quantity=True),
        Column("memory_size", "integer", "its bytes in memory", quantity=True),
        Column("name", help="a section's name"),
        Column("alignment", "integer", detail=True),
        Column("link", "integer", "a section's sh_link", detail=True),
        Column("info", "integer", "a section's sh_info", detail=True),
        Column("entry_size", "integer", "a section's sh_entsize", detail=True),
    )
    identity = ("kind", "name", "type")
    # A core's notes have registers and a command line.
    reads_user_data = True
    gives_way = True

    decode = lazy.function(f"{_DECODER}:decode")
    list = lazy.function(f"{_DECODER}:parts")
    check = lazy.function(f"{_DECODER}:check")
    whatis = lazy.function(f"{_DECODER}:places")

    def probe(self, input: Input) -> bool:
        return is_elf_file(input)


class ElfSymbols(Format):
    name = "elf.symbol"
    summary = "a symbol of an ELF file"
    columns = (
        AT,
        Column("table", help="its section, such as .dynsym"),
        Column("index", "integer", "its number in that", detail=True),
        Column("value", "address", "its address or, in an object file, its offset in its section"),
        Column("size", "integer", "bytes", quantity=True),
        Column("type", help="such as func, object or tls"),
        Column("bind", help="local, global, weak or unique"),
        Column("visibility", help="default, internal, hidden or protected", detail=True),
        Column("section", help="the name of the section that has it, or undef, abs or common"),
        Column("name", help="as it is stored, so a C++ name is mangled"),
    )
    identity = ("table", "name")
    reads_user_data = False

    decode = lazy.function(f"{_DECODER}:decode_symbol")
    batches = lazy.function(f"{_DECODER}:symbols")

    def applies(self, input: Input) -> bool:
        return is_elf_file(input) and _has_symbols(input)


class ElfFacts(Describer):
    # It reads nothing of a process, and only those have snapshots.
    reads_user_data = False

    def describe(self, input: Input) -> Description | None:
        return _describe(input) if is_elf_file(input) else None


class LoadedSymbols(SymbolProvider):
    reads_user_data = False

    def symbol(self, input: Input, address: int) -> NamedRange | None:
        return _loaded_symbol(input, address) if input.source.process else None


@hookimpl
def register_formats(register: Callable[[Format], None]) -> None:
    register(ElfFiles())
    register(ElfSymbols())


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(ElfFacts())
    register(LoadedSymbols())
