"""Unpacks the ordinary members of a zip. For a small one, zipfile's set-up takes as long as the unpacking."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Callable
from itertools import pairwise

ReadAt = Callable[[int, int], bytes]
"""Gives the bytes of the zip at an offset, up to a size."""

# The magic, the flags, and the lengths of the name and of the extra field.
_LOCAL_HEADER = struct.Struct("<4s2xH18xHH")
_MAGIC = b"PK\3\4"
_DEFLATE_OPTIONS, _SIZES_FOLLOW, _UTF8_NAME = 0x6, 0x8, 0x800
_UNUSUAL_FLAGS = ~(_DEFLATE_OPTIONS | _SIZES_FOLLOW | _UTF8_NAME)
# Room for the header and for a name, an extra field and deflate's own overhead of any usual length.
_MOST_OVERHEAD = 4096
# A larger member would gain nothing, and be held twice.
_LARGEST = 1 << 20
# Members are mostly asked for in order, so one read serves dozens.
_WINDOW_SIZE = 64 << 10


class QuickReader:
    """It judges nothing: zipfile is to read, or refuse, whatever this does not give."""

    def __init__(self, archive: zipfile.ZipFile, read_at: ReadAt) -> None:
        self._read_at = read_at
        self._window = 0, b""
        offsets = sorted([archive.start_dir, *(entry.header_offset for entry in archive.infolist())])
        # A member may reach up to the next. Zip bombs have members that overlap, so two at one offset get no room.
        self._room: dict[int, int] = {}
        for offset, following in pairwise(offsets):
            self._room.setdefault(offset, following - offset if 0 <= offset < archive.start_dir else 0)

    def read(self, entry: zipfile.ZipInfo) -> bytes | None:
        """The member's bytes, if its header, size and CRC are all as the directory says."""
        room = min(self._room.get(entry.header_offset, 0), entry.file_size + _MOST_OVERHEAD)
        if entry.flag_bits & _UNUSUAL_FLAGS or entry.file_size > _LARGEST or room < _LOCAL_HEADER.size:
            return None
        try:
            data = _unpack(entry, self._bytes_at(entry.header_offset, room))
        except (struct.error, UnicodeDecodeError, zlib.error):
            return None
        return data if data is not None and len(data) == entry.file_size and zlib.crc32(data) == entry.CRC else None

    def _bytes_at(self, offset: int, size: int) -> bytes:
        # One attribute holds both, since threads may share the reader.
        start, window = self._window
        if offset < start or offset + size > start + len(window):
            start, window = self._window = offset, self._read_at(offset, max(size, _WINDOW_SIZE))
        return window[offset - start : offset - start + size]


def _unpack(entry: zipfile.ZipInfo, record: bytes) -> bytes | None:
    magic, flags, name_length, extra_length = _LOCAL_HEADER.unpack_from(record)
    name_end = _LOCAL_HEADER.size + name_length
    name = record[_LOCAL_HEADER.size : name_end].decode("utf-8" if flags & _UTF8_NAME else "ascii")
    start = name_end + extra_length
    end = start + entry.compress_size
    if magic != _MAGIC or name != entry.orig_filename or end > len(record):
        return None
    if entry.compress_type == zipfile.ZIP_STORED:
        return record[start:end]
    if entry.compress_type != zipfile.ZIP_DEFLATED:
        return None
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    data = inflater.decompress(record[start:end], entry.file_size + 1)
    return data if inflater.eof else None
