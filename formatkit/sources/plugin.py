"""Registers the built-in kinds of input. Each imports its reader only when an input is of its kind."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from formatkit.model.hooks import hookimpl
from formatkit.model.source import Opening, Source, SourceType


class ElfCores(SourceType):
    name = "elf-core"

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        if not head.startswith(b"\x7fELF"):
            return None
        from formatkit.sources.core import open_core

        return open_core(path, head, opening)


class Archives(SourceType):
    name = "archive"

    def open_location(self, location: str, opening: Opening) -> Source | None:
        if not location or not Path(location).is_dir():
            return None
        from formatkit.sources.archive import open_folder

        return open_folder(Path(location), opening)

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        if not head.startswith((b"PK\3\4", b"PK\5\6", b"JM\1\0PK")):
            return None
        from formatkit.sources.archive import open_zip

        return open_zip(path, "jmod" if head.startswith(b"JM") else "zip", opening)


@hookimpl
def register_sources(register: Callable[[SourceType], None]) -> None:
    register(Archives())
    register(ElfCores())
