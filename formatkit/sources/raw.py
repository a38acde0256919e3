"""Bytes with no container, at the address that the user gives."""

from __future__ import annotations

from pathlib import Path

from formatkit.memory.backing import Backing, BytesBacking, FileBacking
from formatkit.memory.regions import Region
from formatkit.memory.space import Memory
from formatkit.model.source import Settings, Source

EMPTY = "empty (0 bytes); if it should be a core, check `ulimit -c` and the free space where it was written"


def raw_file(path: Path, settings: Settings, identified: str | None = None) -> Source:
    backing = FileBacking(path)
    source = _raw(backing, backing.size, settings, "input")
    source.path, source.file, source.identified = path, backing, identified or source.identified
    source.resources.callback(backing.close)
    return source


def raw_bytes(data: bytes, settings: Settings, name: str = "input") -> Source:
    return _raw(BytesBacking(data), len(data), settings, name)


def _raw(backing: Backing, size: int, settings: Settings, name: str) -> Source:
    memory = Memory(settings.endian or "little", settings.word_size or 8, name)
    base = settings.base or 0
    memory.map_region(Region(base, base + size, backing))
    return Source("raw", memory, identified=None if size else EMPTY)
