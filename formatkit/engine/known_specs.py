"""The specs of the user's library and of plugins' folders, as formats that are compiled when they are first used."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from formatkit import __version__, lazy
from formatkit.engine.format import Format
from formatkit.engine.input import Input
from formatkit.engine.spec_index import INDEX, SpecEntry, library_folder, read_index, specs_below, write_index
from formatkit.errors import UsageError
from formatkit.model.node import Node
from formatkit.model.option import Option, Options, resolve_options

if TYPE_CHECKING:
    from formatkit.engine import spec_format, spec_library, user_spec
    from formatkit.kaitai import cache, schema
else:
    spec_format = lazy.module("formatkit.engine.spec_format")
    spec_library = lazy.module("formatkit.engine.spec_library")
    user_spec = lazy.module("formatkit.engine.user_spec")
    cache = lazy.module("formatkit.kaitai.cache")
    schema = lazy.module("formatkit.kaitai.schema")

LIBRARY = "specs"
"""Stands for the plugin of a spec in the user's library, and before its id where another format has that name."""

_HEAD_SIZE = 8192
# One byte, or only zeros, would fit many a file by chance.
_LEAST_FIXED = 2
# The doubts, least first. Each fixed byte that matches takes two off the first two, and the extension one.
_BY_BYTES, _BY_PACKED_BYTES, _BY_EXTENSION, _AGAINST_BYTES = 100_000, 200_000, 300_000, 400_000


class KnownSpec(Format):
    """`folder` is the plugin's that has it, or None for one in the user's library."""

    gives_way = True

    def __init__(self, entry: SpecEntry, folder: Path | None = None) -> None:
        self.name = entry.id
        self.summary = entry.title
        self.entry = entry
        self._folder = folder

    @cached_property
    def magic(self) -> bytes:
        return next((run for offset, run in self._fixed if not offset), b"")

    @cached_property
    def options(self) -> tuple[Option, ...]:  # type: ignore[override]
        with suppress(UsageError):  # Listing the formats must go on, so only `decode` reports this.
            return spec_format.options_of(self.name, [schema.FieldSpec(**param) for param in self.entry.params])
        return ()

    def probe(self, input: Input) -> bool:
        return self in input.cached(_doubts)

    def doubt(self, input: Input) -> int:
        return input.cached(_doubts)[self]

    def prepare(self) -> None:
        self._spec.prepare()

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        spec = self._spec
        if self._changed and (warning := self._changed) not in input.source.warnings:
            input.source.warnings.append(warning)
        return spec.decode(input, at, resolve_options(self.name, spec.options, options))

    def fit(self, head: bytes, packed_head: bytes, names: Sequence[str]) -> int | None:
        """The doubt that a file is of this format; None if nothing says so. `names` are the file's, in lower case."""
        if any(param.get("type") != "io" for param in self.entry.params):
            return None
        is_named = any(name.endswith(f".{extension}") for name in names for extension in self.entry.extensions)
        length = sum(len(run) for _, run in self._fixed)
        is_telling = length >= _LEAST_FIXED and any(any(run) for _, run in self._fixed)
        for doubt, data in ((_BY_BYTES, head), (_BY_PACKED_BYTES, packed_head if self.magic else b"")):
            if length and (is_telling or is_named) and all(data.startswith(run, at) for at, run in self._fixed):
                return doubt - 2 * length - is_named
        return (_AGAINST_BYTES if length else _BY_EXTENSION) if is_named else None

    @cached_property
    def _fixed(self) -> list[tuple[int, bytes]]:
        return [(offset, bytes.fromhex(digits)) for offset, digits in self.entry.fixed]

    @cached_property
    def _spec(self) -> user_spec.UserSpec:
        if self._folder:
            return user_spec.load_spec(self.entry.origin, [self._folder])
        return user_spec.compiled(spec_library.SpecLibrary().documents(self.entry.id))

    @cached_property
    def _changed(self) -> str | None:
        if self._folder or not (changed := spec_library.SpecLibrary().changed_originals(self.entry.id)):
            return None
        return f"{changed[0]} has changed since {self.name} was added; add it again with `formatkit specs add`"


def of_library() -> list[KnownSpec]:
    folder = library_folder()
    if not os.path.isdir(folder):
        return []
    index = read_index(folder / INDEX)
    return list(map(KnownSpec, index[0] if index else spec_library.SpecLibrary().entries()))


def of_folder(folder: Path) -> tuple[list[KnownSpec], list[str]]:
    """A plugin's specs, and the faults of those that are broken. They are read only when one has changed."""
    if not (paths := list(specs_below(folder))):
        return [], []
    stamps = [__version__, *([path, (facts := os.stat(path)).st_mtime_ns, facts.st_size] for path in paths)]
    cached = cache.cache_folder() / f"folder-{zlib.crc32(os.fsencode(folder)):08x}.json"
    if (index := read_index(cached)) and index[1].get("stamps") == stamps:
        entries, faults = index[0], index[1]["faults"]
    else:
        specs, errors = spec_library.survey(paths, [folder])
        entries, faults = [entry for entry, _ in specs], list(map(str, errors))
        with suppress(OSError):  # A cache that can't be written only costs time.
            write_index(cached, entries, stamps=stamps, faults=faults)
    return [KnownSpec(entry, folder) for entry in entries], faults


def _doubts(input: Input) -> dict[Format, int]:
    """The specs that fit an input. None takes a dump, or an archive in which another format finds something."""
    source, formats = input.source, input.registry.formats.values()
    if source.process or not (size := input.memory.present(input.start, _HEAD_SIZE)):
        return {}
    for format in formats if source.archive else ():
        with input.surviving(format):
            if not isinstance(format, KnownSpec) and format.applies(input) and not format.probe(input):
                return {}
    head, packed_head = input.memory.peek(input.start, size).data, b""
    names = [input.name.lower()]
    if source.packing and source.path and source.path.is_file():
        names.append(os.path.splitext(names[0])[0])
        with source.path.open("rb") as file:
            packed_head = file.read(_HEAD_SIZE)
    fits = ((spec, spec.fit(head, packed_head, names)) for spec in formats if isinstance(spec, KnownSpec))
    doubts: dict[Format, int] = {spec: doubt for spec, doubt in fits if doubt is not None}
    # A file whose first bytes belie its name may be damaged, which its spec will say. That is the last resort.
    return {spec: doubt for spec, doubt in doubts.items() if doubt != _AGAINST_BYTES} or doubts
