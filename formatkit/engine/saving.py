"""Writes files that are whole or absent, and never over the input."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from formatkit.errors import InputError, UsageError
from formatkit.memory.backing import Backing
from formatkit.progress import Progress
from formatkit.sources.sparse import PIECE_SIZE, write_sparsely

if TYPE_CHECKING:
    from formatkit.engine.input import Input


def save_copy(input: Input, path: Path) -> None:
    """A compressed input is saved unpacked."""
    backing, offsets = _original(input)
    edits = [edit for address, data in input.memory.edits() for edit in _in_file(input, backing, address, data)]
    with replacing(path, input) as file:
        write_sparsely(_pieces(backing, offsets, input.progress), file)
        for offset, data in edits:
            file.seek(offset - offsets.start)
            file.write(data)


@contextmanager
def replacing(path: Path, input: Input) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the `with` block ends well. Only its owner may read it, as a core."""
    _require_other(path, input)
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


def _require_other(path: Path, input: Input) -> None:
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise UsageError(f"{path} is no regular file; name a file to write")
    named = input.source.path
    # A member of a folder has the folder as its path.
    inputs = (named, named and named / input.name, input.settings.hs_err, *input.settings.sysroots)
    if any(other and os.path.exists(other) and path.samefile(other) for other in inputs):
        raise UsageError(f"{path} is the input, which is never changed; name another file")


def _original(input: Input) -> tuple[Backing, range]:
    """The bytes of the input before any edit."""
    if file := input.source.file:
        return file, range(file.size)
    regions = input.memory.regions()
    if len(regions) == 1 and (backing := regions[0].backing):
        return backing, range(regions[0].offset, regions[0].offset + regions[0].size)
    step = "; `formatkit snapshot` writes a core of it" if input.source.process else ""
    raise UsageError(f"{input.name} is not one file, so there is none to copy{step}")


def _in_file(input: Input, backing: Backing, address: int, data: bytes) -> Iterator[tuple[int, bytes]]:
    for region in input.memory.regions(address, address + len(data)):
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
