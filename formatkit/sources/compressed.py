"""Files compressed with zstd, gzip, xz, lz4 or bzip2."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, cast

import lz4.frame

from formatkit.model.source import Opening, Source
from formatkit.sources.unpacking import open_packed, read_in_steps

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What the decompressors raise for bad data; lz4's is RuntimeError, and gzip's and bzip2's are OSError.
_ERRORS = (zstd.ZstdError, lzma.LZMAError, zlib.error, RuntimeError, OSError)
# `zstd --long=31` uses the largest window there is.
_LONGEST_WINDOW = zstd.DecompressionParameter.window_log_max.bounds()[1]
_ZSTD_OPTIONS: dict[str, dict[int, int]] = {
    "rb": {zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW},
    "wb": {zstd.CompressionParameter.compression_level: 19, zstd.CompressionParameter.checksum_flag: 1},
}
_PACKED_STEP = 64 << 10
_QUICK_LEVEL = 1

SUFFIXES = {".zst": "zstd", ".gz": "gzip", ".xz": "xz", ".lz4": "lz4", ".bz2": "bzip2"}


def open_compressed(path: Path, compression: str, opening: Opening) -> Source:
    source = open_packed(path, compression, _pieces(path, compression, opening), opening)
    if source.container == "raw" and source.packing and not source.identified and not opening.layers:
        source.warnings.append(f"the input is {compression} data, and was unpacked; --raw reads its own bytes")
    return source


def wrap(file: BinaryIO, compression: str, mode: Literal["rb", "wb"]) -> io.BufferedIOBase:
    """A stream that decompresses from `file`, or compresses into it."""
    if compression == "zstd":
        return zstd.ZstdFile(file, mode, options=_ZSTD_OPTIONS[mode])
    if compression == "xz":
        return lzma.LZMAFile(file, mode)
    if compression == "gzip":
        return gzip.GzipFile("", mode, fileobj=file, mtime=0)
    if compression == "bzip2":
        return bz2.BZ2File(file, mode)
    return cast(io.BufferedIOBase, lz4.frame.LZ4FrameFile(file, mode))


def quick_writer(file: BinaryIO, compression: str) -> io.BufferedIOBase:
    """As `wrap` for writing, at a level that suits gigabytes. For a heap dump, jcmd too recommends gzip's lowest."""
    if compression == "zstd":
        return zstd.ZstdFile(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
    if compression == "xz":
        return lzma.LZMAFile(file, "wb", preset=_QUICK_LEVEL)
    if compression == "gzip":
        return gzip.GzipFile("", "wb", _QUICK_LEVEL, file, mtime=0)
    return wrap(file, compression, "wb")


def _pieces(path: Path, compression: str, opening: Opening) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file, wrap(file, compression, "rb") as stream:
        # `read` would drop what it had gathered when it meets the end of a cut file.
        read = _XzStreams(file).read if compression == "xz" else stream.read1
        yield from read_in_steps(read, _ERRORS, lambda: opening.progress("unpacking", file.tell(), size))


class _XzStreams:
    """LZMAFile takes the zeros that may stand between streams for the end of the file (the .xz format, 2.2)."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)

    def read(self, size: int) -> bytes:
        while True:
            packed = b""
            if self._stream.eof:
                if not (packed := self._after_padding(self._stream.unused_data)):
                    return b""
                self._stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)
            elif self._stream.needs_input and not (packed := self._file.read(_PACKED_STEP)):
                raise EOFError
            if data := self._stream.decompress(packed, size):
                return data

    def _after_padding(self, packed: bytes) -> bytes:
        while not (rest := packed.lstrip(b"\0")) and (packed := self._file.read(_PACKED_STEP)):
            pass
        return rest
