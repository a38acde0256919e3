"""What the blob's type names, which are loose C, say about a field."""

from __future__ import annotations

import re
from collections.abc import Callable

from formatkit import Field, Memory
from formatkit.model.layout import FieldKind

_QUALIFIERS = re.compile(r"\b(?:const|volatile|struct|class|union|enum)\s+|\s+")
_INTEGER = re.compile(r"([UI])_?(8|16|32|64|DATA)")
_RELATIVE = re.compile(r"J9(W?)SRP(?:\((.*)\))?")
# The blob spells char as U8, so only a field's name tells text from other bytes.
_NAME_OF_TEXT = re.compile(r"(name|path|home|dir|directory|level|callsite|version|gpinfo)$", re.IGNORECASE)


def make_field(
    name: str, type_name: str, offset: int, room: int, memory: Memory, size_of: Callable[[str], int | None]
) -> Field:
    """`room` is the distance to the next field, which is all that is known of an array's length."""

    def field(size: int, kind: FieldKind, target: str | None = None) -> Field:
        return Field(name, offset, size, kind, type_name, target)

    bare = _QUALIFIERS.sub("", type_name)
    if integer := _INTEGER.fullmatch(bare):
        size = memory.word_size if integer[2] == "DATA" else int(integer[2]) // 8
        return field(size, "signed" if integer[1] == "I" else "unsigned")
    if bare in ("U8*", "char*") and _NAME_OF_TEXT.search(name):
        return field(memory.word_size, "string")
    if bare.endswith("*"):
        return field(memory.word_size, "pointer", None if size_of(bare[:-1]) is None else bare[:-1])
    if relative := _RELATIVE.fullmatch(bare):
        return field(memory.word_size if relative[1] else 4, "relative", relative[2])
    if bare == "bool":
        return field(1, "unsigned")
    if "enum " in type_name and bare.isidentifier():
        return field(size_of(bare) or 4, "signed")
    if size := size_of(bare) or 0:
        return field(size, "embedded", bare)
    return field(room, "opaque")
