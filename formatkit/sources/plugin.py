"""Registers the built-in kinds of input. Each imports its reader only when an input is of its kind."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from formatkit import host, lazy
from formatkit.errors import BadDataError, InputError
from formatkit.model.hooks import hookimpl
from formatkit.model.source import Opening, Source, SourceType
from formatkit.sample import sample_path
from formatkit.sources import elf, signatures
from formatkit.sources.raw import raw_file

if TYPE_CHECKING:
    from formatkit import architectures
    from formatkit.sources import apport, archive, compressed, core, live, pasted, piped
else:
    architectures = lazy.module("formatkit.architectures")
    apport = lazy.module("formatkit.sources.apport")
    archive = lazy.module("formatkit.sources.archive")
    compressed = lazy.module("formatkit.sources.compressed")
    core = lazy.module("formatkit.sources.core")
    live = lazy.module("formatkit.sources.live")
    pasted = lazy.module("formatkit.sources.pasted")
    piped = lazy.module("formatkit.sources.piped")

_ELF_HEADER_SIZE = 52


class ElfCores(SourceType):
    name = "elf-core"

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        # A file that ends inside the ELF header may have been a core.
        if not (elf.is_core(head) or (head.startswith(elf.MAGIC) and len(head) < _ELF_HEADER_SIZE)):
            return None
        return core.open_core(path, head, opening)


class Archives(SourceType):
    name = "archive"

    def open_location(self, location: str, opening: Opening) -> Source | None:
        if not os.path.isdir(location):
            return None
        return archive.open_folder(Path(location), opening)

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        if (container := signatures.packing_of(head)) in ("zip", "jmod"):
            return archive.open_zip(path, str(container), opening)
        if container is None and signatures.may_end_in_zip(path, head):
            return archive.open_appended_jar(path, opening)
        return None


class Compressed(SourceType):
    name = "compressed"

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        if (compression := signatures.packing_of(head)) not in signatures.COMPRESSIONS:
            return None
        return compressed.open_compressed(path, str(compression), opening)


class ApportReports(SourceType):
    name = "apport"

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        if signatures.packing_of(head) != "apport":
            return None
        return apport.open_report(path, opening)


class Foreign(SourceType):
    name = "foreign"

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        what = signatures.name_foreign(head)
        return raw_file(path, opening.settings, what) if what else None


class Programs(SourceType):
    name = "elf"

    def open_file(self, path: Path, head: bytes, opening: Opening) -> Source | None:
        """Raw bytes, in the byte order and word size that the file states unless the user does."""
        try:
            header = elf.parse_header(head)
        except BadDataError:
            return None
        given = opening.settings
        settings = replace(given, endian=given.endian or header.endian, word_size=given.word_size or header.word_size)
        source = raw_file(path, settings, signatures.name_foreign(head))
        source.arch = architectures.name_of_elf(header.machine, header.word_size, header.endian)
        return source


class Pipes(SourceType):
    name = "pipe"

    def open_location(self, location: str, opening: Opening) -> Source | None:
        if location != "-" and not _is_special(location):
            return None
        if location == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("nothing is piped to standard input; name a file, or paste bytes as hex:DIGITS")
            source = piped.open_pipe(sys.stdin.buffer, "standard input", opening)
            source.path = host.STANDARD_INPUT
            return source
        if not Path(location).is_fifo():
            raise InputError(f"{location} is a device or a socket; copy the bytes that you mean to a file")
        with open(location, "rb") as pipe:
            return piped.open_pipe(pipe, location, opening)


class Pasted(SourceType):
    name = "hex"

    def open_location(self, location: str, opening: Opening) -> Source | None:
        if not location.startswith("hex:"):
            return None
        return pasted.open_hex(location.removeprefix("hex:"), opening.settings)


class Processes(SourceType):
    name = "process"

    def open_location(self, location: str, opening: Opening) -> Source | None:
        if not location.startswith("pid:"):
            return None
        return live.open_process(location.removeprefix("pid:").strip())


class Sample(SourceType):
    name = "sample"

    def open_location(self, location: str, opening: Opening) -> Source | None:
        if location != "sample:":
            return None
        source = opening.open_file(sample_path(), opening)
        source.name = "the sample"
        return source


def _is_special(location: str) -> bool:
    return os.path.exists(location) and stat.S_IFMT(os.stat(location).st_mode) not in (stat.S_IFREG, stat.S_IFDIR)


@hookimpl
def register_sources(register: Callable[[SourceType], None]) -> None:
    # The last is asked first.
    for kind in (Foreign, Programs, ApportReports, Compressed, Archives, ElfCores, Pipes, Processes, Pasted, Sample):
        register(kind())
