"""Zips that hold a core, as jpackcore makes them: the core, and its libraries under their absolute paths."""

from __future__ import annotations

import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from formatkit.model.source import Opening, Source
from formatkit.sources import elf, signatures
from formatkit.sources.sparse import PIECE_SIZE
from formatkit.sources.unpacking import CUT_SHORT, BrokenStream, open_packed, read_in_steps

# All that zipfile raises for damaged, encrypted or unsupported data.
ZIP_ERRORS = (
    zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, OverflowError, RuntimeError, ValueError,
)  # fmt: skip

_ENCRYPTED = 1
_READABLE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_LOCAL_HEADER = struct.Struct("<4s4xH16xHH")
_NAMED_AS_CORE = re.compile(r"(^|/)core\.(?!.*\.tar\.)[^/]*$")
_HEAD_SIZE = 64
# A core is among the largest members, and looking into each of thousands would take long.
_MEMBERS_LOOKED_INTO = 32


def dumps_in(archive: zipfile.ZipFile, member: str | None) -> list[zipfile.ZipInfo]:
    """The members that are cores; a compressed one counts if the user names it, or it is named core.*."""
    entries = [entry for entry in archive.infolist() if member in (None, entry.filename)]
    found = []
    for entry in sorted(entries, key=lambda entry: -entry.file_size)[:_MEMBERS_LOOKED_INTO]:
        with suppress(*ZIP_ERRORS), archive.open(entry) as stream:
            head = stream.read(_HEAD_SIZE)
            packed = signatures.packing_of(head) in signatures.COMPRESSIONS
            if elf.is_core(head) or (packed and (member or _NAMED_AS_CORE.search(entry.filename))):
                found.append(entry)
    return found


def why_no_single_dump(archive: zipfile.ZipFile, dumps: list[zipfile.ZipInfo]) -> str | None:
    """What a zip is that was probably meant as a dump, with the next step."""
    entries = archive.infolist()
    if dumps:
        return f"a zip with {len(dumps)} cores; choose one, as in --member {dumps[0].filename}"
    # Windows packs large files with Deflate64.
    if any(entry.flag_bits & _ENCRYPTED or entry.compress_type not in _READABLE_METHODS for entry in entries):
        return "a zip that is encrypted, or packed in a way that formatkit can't read; unpack it with `unzip` or `7z x`"
    if any(entry.filename.endswith("/libjvm.so") for entry in entries):
        return "a zip of a JVM's libraries with no core; open the core, and pass this as --sysroot"
    return None


def open_member(path: Path, archive: zipfile.ZipFile, entry: zipfile.ZipInfo, opening: Opening) -> Source:
    settings = replace(opening.settings, sysroots=(*opening.settings.sysroots, path), member=None)
    pieces = member_pieces(archive, entry, opening)
    source = open_packed(path, "zip", pieces, replace(opening, settings=settings), entry.filename)
    source.name = opening.settings.member
    return source


def member_pieces(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, opening: Opening) -> Iterator[bytes]:
    opening.settings.limits.require("unpacked", entry.file_size, f"the unpacked size of {entry.filename}")
    try:
        stream = archive.open(entry)
    except ZIP_ERRORS as error:
        raise BrokenStream(f"damaged ({error})") from None
    with stream:
        yield from read_in_steps(
            stream.read, ZIP_ERRORS, lambda: opening.progress("unpacking", stream.tell(), entry.file_size)
        )


def open_first_member(path: Path, opening: Opening) -> Source | None:
    """For a zip that is cut short, and so has no directory: its first member, if that is a core."""
    with suppress(BrokenStream):
        if elf.is_core(next(_first_member(path, opening), b"")):
            return open_packed(path, "zip", _first_member(path, opening), opening)
    return None


def _first_member(path: Path, opening: Opening) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        magic, method, *skipped = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size))
        if magic != b"PK\3\4" or method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return
        file.seek(_LOCAL_HEADER.size + sum(skipped))
        read = file.read if method == zipfile.ZIP_STORED else _Inflater(file).read
        yield from read_in_steps(read, ZIP_ERRORS, lambda: opening.progress("unpacking", file.tell(), size))


class _Inflater:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._state = zlib.decompressobj(-zlib.MAX_WBITS)

    def read(self, size: int) -> bytes:
        while not self._state.eof:
            packed = self._state.unconsumed_tail or self._file.read(PIECE_SIZE >> 4)
            if data := self._state.decompress(packed, size):
                return data
            if not packed:
                raise BrokenStream(CUT_SHORT)
        return b""
