"""Writes files that are whole or absent, and never over the input."""

from __future__ import annotations

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from formatkit import lazy
from formatkit.errors import InputError, UsageError
from formatkit.memory.backing import Backing
from formatkit.memory.space import Memory
from formatkit.model.source import Settings, Source
from formatkit.progress import Progress
from formatkit.sources.sparse import PIECE_SIZE, write_sparsely

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from formatkit.sources import compressed
else:
    compressed = lazy.module("formatkit.sources.compressed")


def save_copy(path: Path, name: str, source: Source, settings: Settings, progress: Progress) -> None:
    """A compressed input is saved unpacked."""
    backing, offsets = _original(name, source)
    memory = source.memory
    edits = [edit for address, data in memory.edits() for edit in _in_file(memory, backing, address, data)]
    with replacing(path, name, source, settings) as file:
        write_sparsely(_pieces(backing, offsets, progress), file)
        for offset, data in edits:
            file.seek(offset - offsets.start)
            file.write(data)


@contextmanager
def replacing(path: Path, name: str, source: Source, settings: Settings) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the `with` block ends well. Only its owner may read it, as a core.

    `name`, `source` and `settings` are those of the input, none of whose files it may be.
    """
    _require_other(path, name, source, settings)
    target = Path(os.path.realpath(path))
    try:
        descriptor, partial = tempfile.mkstemp(".part", ".formatkit-", target.parent)
        try:
            with open(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            os.replace(partial, target)
        finally:
            Path(partial).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def compressing(file: BinaryIO, path: Path, quickly: bool = False) -> Iterator[BinaryIO]:
    """A stream that compresses into `file` as the ending of `path` says, and can't seek; or else `file` itself."""
    if (compression := compressed.SUFFIXES.get(path.suffix.lower())) is None:
        yield file
        return
    packer = compressed.quick_writer(file, compression) if quickly else compressed.wrap(file, compression, "wb")
    with packer, io.BufferedWriter(_Forwards(packer), PIECE_SIZE) as stream:
        yield stream


class _Forwards(io.RawIOBase):
    """A stream that only writes. A GzipFile claims that it can seek, so a ZipFile would go back in it, and fail."""

    def __init__(self, packer: io.BufferedIOBase) -> None:
        self._packer = packer

    def writable(self) -> bool:
        return True

    def write(self, data: ReadableBuffer, /) -> int:
        return self._packer.write(data)


def _require_other(path: Path, name: str, source: Source, settings: Settings) -> None:
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise UsageError(f"{path} is no regular file; name a file to write")
    named = source.path
    # A member of a folder has the folder as its path.
    inputs = (named, named and named / name, settings.hs_err, *settings.sysroots)
    if any(other and os.path.exists(other) and path.samefile(other) for other in inputs):
        raise UsageError(f"{path} is the input, which is never changed; name another file")


def _original(name: str, source: Source) -> tuple[Backing, range]:
    """The bytes of the input before any edit."""
    if file := source.file:
        return file, range(file.size)
    regions = source.memory.regions()
    if len(regions) == 1 and (backing := regions[0].backing):
        return backing, range(regions[0].offset, regions[0].offset + regions[0].size)
    step = "; `formatkit snapshot` writes a core of it" if source.process else ""
    raise UsageError(f"{name} is not one file, so there is none to copy{step}")


def _in_file(memory: Memory, backing: Backing, address: int, data: bytes) -> Iterator[tuple[int, bytes]]:
    for region in memory.regions(address, address + len(data)):
        if region.backing is not backing:
            raise UsageError(f"the bytes at {region.start:#x} are not in the input's file; take back the edit there")
        yield region.offset, data[region.start - address : region.end - address]


def _pieces(backing: Backing, offsets: range, progress: Progress) -> Iterator[bytes]:
    for offset in offsets[::PIECE_SIZE]:
        progress("saving", offset - offsets.start, len(offsets))
        piece = bytearray(min(PIECE_SIZE, offsets.stop - offset))
        if backing.read_into(offset, memoryview(piece)) < len(piece):
            raise InputError(f"the input can't be read near offset {offset:#x}, so no copy was written")
        yield bytes(piece)
