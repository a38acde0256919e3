"""The DDR blob: the VM's own description of its structures, loaded from j9ddr.dat at start-up.

OMR's ddr/lib/ddr-blobgen/java/genBinaryBlob.cpp writes it.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.j9.primitives import SRP_SIZE, packer
from formatkit.limits import Limits
from formatkit.memory.space import Memory
from formatkit.model.layout import Field, FieldKind, Struct

_HEADER = "IxBxxIII"
_STRUCTURE = "5I"
_MEMBER_SIZE = 12
_VERSION = 1
_NO_STRING = 0xFFFFFFFF
_LONGEST_TYPE_NAME = 200
_QUALIFIERS = re.compile(r"\b(?:const|volatile|struct|class|union|enum)\s+|\s+")
_INTEGER = re.compile(r"([UI])_?(8|16|32|64|DATA)")
_RELATIVE = re.compile(r"J9(W?)SRP(?:\((.*)\))?")
# The blob spells char as U8, so only a field's name tells text from other bytes.
_NAME_OF_TEXT = re.compile(r"(name|path|home|dir|directory|level|callsite|version|gpinfo)$", re.IGNORECASE)


class _Entry(NamedTuple):
    base: int
    size: int
    fields: slice
    constants: slice


class Blob(Mapping[str, Struct]):
    """The structures by name. A real blob has thousands, so each is built when it is first asked for."""

    def __init__(self, memory: Memory, address: int, limits: Limits) -> None:
        self._memory = memory
        self._address = address
        header = packer(memory, _HEADER)
        version, word_size, records_size, strings_size, count = header.unpack(memory.read(address, header.size))
        if version != _VERSION:
            raise self._damaged(f"has version {version:#x}, and only version {_VERSION} is known")
        if word_size != memory.word_size:
            raise self._damaged(f"is for words of {word_size} bytes, but the input's have {memory.word_size}")
        limits.require("string", records_size + strings_size, "the size of the structure blob", address)
        self._records = memory.read(address + header.size, records_size)
        self._strings = memory.read(address + header.size + records_size, strings_size)
        self._entries = dict(self._index(count))
        self._structs: dict[str, Struct] = {}
        self._constants: dict[str, dict[str, int]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> Struct:
        if name not in self._structs:
            self._structs[name] = self._build(name, self._entries[name])
        return self._structs[name]

    def constants(self, name: str) -> dict[str, int]:
        """The constants that hang off a structure; none if the blob lacks it."""
        if name not in self._constants and (entry := self._entries.get(name)):
            pairs = packer(self._memory, "IQ").iter_unpack(self._records[entry.constants])
            self._constants[name] = {self._string(key): value for key, value in pairs}
        return self._constants.get(name, {})

    def type(self, name: str) -> Field:
        """A nameless field of a type."""
        return make_field("", name, 0, 0, self._memory, self._size_of)

    def _index(self, count: int) -> Iterator[tuple[str, _Entry]]:
        head, position = packer(self._memory, _STRUCTURE), 0
        try:
            for _ in range(count):
                name, base, size, field_count, constant_count = head.unpack_from(self._records, position)
                fields_at = position + head.size
                constants_at = fields_at + _MEMBER_SIZE * field_count
                position = constants_at + _MEMBER_SIZE * constant_count
                if position > len(self._records):
                    raise self._damaged(f"ends inside the structure {self._string(name)}")
                entry = _Entry(base, size, slice(fields_at, constants_at), slice(constants_at, position))
                yield self._string(name), entry
        except struct.error:
            raise self._damaged(f"is too short for its {count:,} structures") from None

    def _build(self, name: str, entry: _Entry) -> Struct:
        members = list(packer(self._memory, "3I").iter_unpack(self._records[entry.fields]))
        edges = sorted({entry.size, *(offset for _, _, offset in members)})
        room = {offset: following - offset for offset, following in pairwise(edges)}
        fields = (
            make_field(self._string(key), self._string(kind), offset, room.get(offset, 0), self._memory, self._size_of)
            for key, kind, offset in members
        )
        return Struct(name, entry.size, {field.name: field for field in fields}, self._string(entry.base) or None)

    def _size_of(self, name: str) -> int | None:
        return self._entries[name].size if name in self._entries else None

    def _string(self, offset: int) -> str:
        if offset == _NO_STRING:
            return ""
        end = offset + 2 + int.from_bytes(self._strings[offset : offset + 2], self._memory.endian)
        if end > len(self._strings):
            raise self._damaged(f"has a name at offset {offset:,}, which runs past its strings")
        return self._strings[offset + 2 : end].decode(errors="backslashreplace")

    def _damaged(self, problem: str) -> BadDataError:
        return BadDataError(f"the structure blob at {self._address:#x} {problem}", self._address)


def make_field(
    name: str, type_name: str, offset: int, room: int, memory: Memory, size_of: Callable[[str], int | None]
) -> Field:
    """What a type name, which is loose C, says about a field.

    `room` is the distance to the next field, which is all that is known of an array's length.
    """

    def field(size: int, kind: FieldKind, target: str | None = None) -> Field:
        return Field(name, offset, size, kind, type_name, target)

    def leading_to(pointee: str | None, pointer: Field) -> Field:
        if not pointee or len(pointee) > _LONGEST_TYPE_NAME:
            return pointer
        return replace(pointer, element=make_field("", pointee, 0, 0, memory, size_of))

    bare = _QUALIFIERS.sub("", type_name)
    if integer := _INTEGER.fullmatch(bare):
        size = memory.word_size if integer[2] == "DATA" else int(integer[2]) // 8
        return field(size, "signed" if integer[1] == "I" else "unsigned")
    if bare in ("U8*", "char*") and _NAME_OF_TEXT.search(name):
        return leading_to("U8", field(memory.word_size, "string"))
    if bare.endswith("*"):
        pointee = bare.removesuffix("*")
        return leading_to(pointee, field(memory.word_size, "pointer", None if size_of(pointee) is None else pointee))
    if relative := _RELATIVE.fullmatch(bare):
        is_wide, pointee = relative.groups()
        return leading_to(pointee, field(memory.word_size if is_wide else SRP_SIZE, "relative", pointee))
    if bare == "bool":
        return field(1, "unsigned")
    if "enum " in type_name and bare.isidentifier():
        return field(size_of(bare) or 4, "signed")
    if size := size_of(bare) or 0:
        return field(size, "embedded", bare)
    return field(room, "opaque")
