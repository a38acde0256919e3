"""Which program or library an address lies in."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter

from formatkit.engine.input import Input
from formatkit.errors import BadDataError, FaultError
from formatkit.memory.space import Memory
from formatkit.model.source import MappedFile
from formatkit.native.library import Library

VDSO = "[vdso]"

_AT_SYSINFO_EHDR = 33


@dataclass(eq=False)
class Module:
    """One loading of a file, at `base`. It has no `library` if it is no ELF file, or if its headers are lost."""

    path: str
    base: int
    library: Library | None
    mappings: list[MappedFile]


class Modules:
    """A process may map thousands of files, so each is looked at when an address first falls in it."""

    def __init__(self, input: Input) -> None:
        self._memory = input.memory
        process = input.source.process
        files = list(process.files) if process else []
        if process and (start := process.auxv.get(_AT_SYSINFO_EHDR)) and (vdso := _library_at(self._memory, start)):
            files.append(MappedFile(start, vdso.addresses.stop, 0, VDSO))
        self._files = sorted(files, key=attrgetter("start"))
        self._starts = [file.start for file in self._files]
        self._by_path: dict[str, list[MappedFile]] = defaultdict(list)
        for file in self._files:
            self._by_path[file.path].append(file)
        self._modules: dict[MappedFile, Module] = {}

    @property
    def paths(self) -> list[str]:
        return list(self._by_path)

    def at(self, address: int) -> Module | None:
        """The module of which a mapping holds the address."""
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address >= self._files[index].end:
            return None
        return self._module_of(self._files[index])

    def with_bss_at(self, address: int) -> Module | None:
        """The module whose .bss holds the address. That follows its last mapping, as memory of no file."""
        index = bisect_right(self._starts, address) - 1
        module = self._module_of(self._files[index]) if index >= 0 else None
        return module if module and module.library and address in module.library.addresses else None

    def of_path(self, path: str) -> list[Module]:
        """Each loading of one of the `paths`."""
        return list(dict.fromkeys(map(self._module_of, self._by_path[path])))

    def _module_of(self, file: MappedFile) -> Module:
        if file not in self._modules:
            self._modules |= self._group(self._by_path[file.path])
        return self._modules[file]

    def _group(self, mappings: list[MappedFile]) -> dict[MappedFile, Module]:
        modules = {}
        module: Module | None = None
        for mapping in mappings:
            if module is None or not _continues(module, mapping):
                library = None if mapping.offset else _library_at(self._memory, mapping.start)
                module = Module(mapping.path, mapping.start - mapping.offset, library, [])
            module.mappings.append(mapping)
            modules[mapping] = module
        return modules


def modules(input: Input) -> Modules:
    return input.cached(Modules, keeps_reading=True)


def _continues(module: Module, mapping: MappedFile) -> bool:
    """Several segments of a small library may start in its first page, so an offset of 0 need not start a module."""
    if module.library:
        return mapping.start in module.library.addresses
    return mapping.offset != 0


def _library_at(memory: Memory, base: int) -> Library | None:
    try:
        return Library(memory, base)
    except (BadDataError, FaultError):
        return None
