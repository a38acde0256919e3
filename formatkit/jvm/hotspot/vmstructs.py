"""vmStructs: the tables in which HotSpot describes its own types, for debuggers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.library import Library
from formatkit.jvm.hotspot.records import RecordReader
from formatkit.model.layout import Field, FieldKind, Layouts, Struct

ROOT_SYMBOL = "gHotSpotVMStructs"

_MOST_ENTRIES = 100_000
_QUALIFIERS = re.compile(r"\b(?:const|volatile)\b")
# Types that the tables leave out, or list without saying that they are signed.
_SIGNED = {"signed char": 1, "int8_t": 1, "jbyte": 1, "int16_t": 2, "jshort": 2, "jint": 4, "int32_t": 4, "jlong": 8}
_UNSIGNED = {"unsigned char": 1, "uint8_t": 1, "uint16_t": 2, "uint32_t": 4, "unsigned": 4}


class _Type(NamedTuple):
    base: str | None
    size: int
    kind: FieldKind | None


class VmStructs:
    """Reads the tables of one libjvm.so."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._memory = memory = library.memory
        self._text = cache(lambda at: memory.c_string(at).decode(errors="backslashreplace") if at else "")

    def layouts(self) -> Layouts:
        word = self._memory.word_size
        types = self._types()
        columns = {"TypeName": word, "FieldName": word, "TypeString": word, "IsStatic": 4, "Offset": 8, "Address": word}
        entries = list(self._entries("Struct", columns))
        owners = {self._text(entry["TypeName"]) for entry in entries}
        fields: defaultdict[str, dict[str, Field]] = defaultdict(dict)
        shape = cache(lambda type_name: self._shape(type_name, types, owners))
        for entry in entries:
            name, type_name = self._text(entry["FieldName"]), self._text(entry["TypeString"])
            size, kind, target = shape(type_name)
            static = bool(entry["IsStatic"])
            field = Field(name, entry["Address" if static else "Offset"], size, kind, type_name, target, static)
            # An array's first element is listed a second time, with no type.
            fields[self._text(entry["TypeName"])].setdefault(name, field)
        known = dict.fromkeys(sorted(owners), _Type(None, 0, None)) | types
        structs = {name: Struct(name, type.size, fields[name], type.base) for name, type in known.items()}
        return Layouts(self._memory, structs)

    def constants(self) -> dict[str, int]:
        entries = self._entries("IntConstant", {"Name": self._memory.word_size, "Value": 4})
        return {self._text(entry["Name"]): (entry["Value"] ^ 1 << 31) - (1 << 31) for entry in entries}

    def _types(self) -> dict[str, _Type]:
        word = self._memory.word_size
        flags = dict.fromkeys(("IsOopType", "IsIntegerType", "IsUnsigned"), 4)
        types = {}
        for entry in self._entries("Type", {"TypeName": word, "SuperclassName": word, "Size": 8} | flags):
            kind: FieldKind | None = "pointer" if entry["IsOopType"] else None
            if entry["IsIntegerType"]:
                kind = "unsigned" if entry["IsUnsigned"] else "signed"
            base = self._text(entry["SuperclassName"]) or None
            types[self._text(entry["TypeName"])] = _Type(base, entry["Size"], kind)
        return types

    def _shape(self, type_name: str, types: dict[str, _Type], owners: set[str]) -> tuple[int, FieldKind, str | None]:
        """The size and kind of a field of some C++ type, and the structure that it embeds or points at."""
        name = _QUALIFIERS.sub("", type_name).strip()
        if name.endswith("*") or name == "address":
            target = name.removesuffix("*").strip()
            return (
                self._memory.word_size,
                "string" if target == "char" else "pointer",
                target if target in owners else None,
            )
        if name in _SIGNED:
            return _SIGNED[name], "signed", None
        if name in _UNSIGNED:
            return _UNSIGNED[name], "unsigned", None
        _, size, kind = types.get(name, (None, 0, None))
        if kind is None and name in owners:
            return size, "embedded", name
        return size, kind or ("unsigned" if size in (1, 2, 4, 8) else "opaque"), None

    def _entries(self, table: str, columns: dict[str, int]) -> Iterator[dict[str, int]]:
        """The rows of a table, whose own layout is in further symbols. The first column is null after the last."""
        memory, prefix = self._memory, f"gHotSpotVM{table}"
        offsets = {name: memory.u64(self._symbol(f"{prefix}Entry{name}Offset")) for name in columns}
        read = RecordReader(memory, (Field(name, offsets[name], size, "unsigned") for name, size in columns.items()))
        first, stride = memory.word(self._symbol(f"{prefix}s")), memory.u64(self._symbol(f"{prefix}EntryArrayStride"))
        key = next(iter(columns))
        for index in range(_MOST_ENTRIES):
            if not (entry := read(first + index * stride))[key]:
                return
            yield entry
        raise BadDataError(f"the table {prefix}s does not end within {_MOST_ENTRIES:,} entries", first)

    def _symbol(self, name: str) -> int:
        if (address := self._library.symbol(name)) is None:
            raise BadDataError(f"libjvm.so has no symbol {name}")
        return address
