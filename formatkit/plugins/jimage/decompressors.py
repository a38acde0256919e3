"""Undoes `jlink --compress`, after libjimage/imageDecompressor.cpp."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable

from formatkit import BadDataError, Limits
from formatkit.jvm import CONSTANT_SIZES, decode_name

Strings = Callable[[int], bytes]
"""Gives the text at an offset in the image's table of strings."""

_MAGIC = 0xCAFEFAFA
# jlink has two compressors, and may apply one after the other.
_MOST_LAYERS = 4

_POOL_COUNT_END = 10
_UTF8, _LONG, _DOUBLE, _SHARED_STRING, _SHARED_DESCRIPTOR = 1, 5, 6, 23, 25
_LONGEST_UTF8 = 0xFFFF
_IS_SHORT_INDEX = 0x80


def decompress(data: bytes, order: str, strings: Strings, limits: Limits) -> bytes:
    """ImageDecompressor::decompress_resource. `order` is the image's, as the struct module spells it."""
    header = struct.Struct(f"{order}IQQI5x")
    magic = struct.pack(f"{order}I", _MAGIC)
    if not data.startswith(magic):
        raise BadDataError("it lacks the header of a compressed resource")
    for _ in range(_MOST_LAYERS):
        if len(data) < header.size:
            raise BadDataError("its header is cut short")
        _, size, unpacked_size, name_offset = header.unpack_from(data)
        if size != len(data) - header.size:
            raise BadDataError(f"it has {len(data) - header.size:,} bytes, and its header says {size:,}")
        limits.require("string", unpacked_size, "its size")
        name, packed = strings(name_offset), data[header.size :]
        if name == b"zip":
            data = _inflate(packed, unpacked_size)
        elif name == b"compact-cp":
            data = _restore_strings(packed, unpacked_size, strings)
        else:
            raise BadDataError(f"it needs the unknown decompressor {decode_name(name)!r}")
        if len(data) != unpacked_size:
            raise BadDataError(f"it does not give the {unpacked_size:,} bytes that its header says")
        if not data.startswith(magic):
            return data
    raise BadDataError(f"it is compressed more than {_MOST_LAYERS} times over")


def _inflate(packed: bytes, size: int) -> bytes:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(packed, size + 1)
    except zlib.error as error:
        raise BadDataError(f"its zlib data is damaged: {str(error).rpartition(': ')[2]}") from None
    if len(data) <= size and not inflater.eof:
        raise BadDataError("its zlib data is cut short")
    return data


class _Stream:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def take(self, size: int) -> bytes:
        start = self._position
        self._position += size
        if self._position > len(self._data):
            raise BadDataError("its constant pool is cut short")
        return self._data[start : self._position]

    def rest(self) -> bytes:
        return self._data[self._position :]

    def index(self) -> int:
        """SharedStringDecompressor::decompress_int: four bytes, or a flag, two bits of length and the number."""
        (first,) = self.take(1)
        if not first & _IS_SHORT_INDEX:
            return (first << 24) | int.from_bytes(self.take(3))
        following = max(0, ((first >> 5) & 3) - 1)
        return ((first & 0x1F) << (8 * following)) | int.from_bytes(self.take(following))


def _restore_strings(packed: bytes, size: int, strings: Strings) -> bytes:
    """SharedStringDecompressor::decompress_resource: a class file whose texts were moved to the image's strings."""
    stream = _Stream(packed)
    restored = bytearray(stream.take(_POOL_COUNT_END))
    slots = iter(range(1, int.from_bytes(restored[-2:])))
    for _ in slots:
        (tag,) = stream.take(1)
        if tag in CONSTANT_SIZES:
            restored.append(tag)
            restored += stream.take(CONSTANT_SIZES[tag])
            if tag in (_LONG, _DOUBLE):
                next(slots, None)
            continue
        text = _text(tag, stream, strings)
        if len(text) > _LONGEST_UTF8 or len(restored) > size:
            raise BadDataError("the texts of its constant pool are too long")
        restored += struct.pack(">BH", _UTF8, len(text)) + text
    return bytes(restored + stream.rest())


def _text(tag: int, stream: _Stream, strings: Strings) -> bytes:
    if tag == _UTF8:
        return stream.take(int.from_bytes(stream.take(2)))
    if tag == _SHARED_STRING:
        return strings(stream.index())
    if tag != _SHARED_DESCRIPTOR:
        raise BadDataError(f"its constant pool has the unknown tag {tag}")
    # The descriptor is stored as "(L;I)V", with a package and a class to put behind each L.
    outline = strings(stream.index())
    indexes = _Stream(stream.take(stream.index()))
    if not indexes.rest():
        return outline
    text, *parts = outline.split(b"L")
    for part in parts:
        package, name = strings(indexes.index()), strings(indexes.index())
        text += b"L" + (package and package + b"/") + name + part
        if len(text) > _LONGEST_UTF8:
            break
    return text
