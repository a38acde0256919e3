"""vmStructs: the tables in which HotSpot describes its own types (runtime/vmStructs.hpp, struct VMStructEntry)."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.library import Library
from formatkit.jvm.vm import signed
from formatkit.model.layout import Field, FieldKind, Layouts, RecordReader, Struct

ROOT_SYMBOL = "gHotSpotVMStructs"

_MOST_ENTRIES = 100_000
_LONGEST_TYPE_NAME = 200
_QUALIFIERS = re.compile(r"\b(?:const|volatile)\b")
_CONTAINER = re.compile(r"(?:Growable)?Array<(.+)>")
# Types that the tables leave out, or list without saying that they are signed.
_SIGNED = {"signed char": 1, "int8_t": 1, "jbyte": 1, "int16_t": 2, "jshort": 2, "jint": 4, "int32_t": 4, "jlong": 8}
_UNSIGNED = {"unsigned char": 1, "uint8_t": 1, "uint16_t": 2, "uint32_t": 4, "unsigned": 4}


class _Type(NamedTuple):
    base: str | None = None
    size: int = 0
    kind: FieldKind | None = None


class _Unexported(NamedTuple):
    """A field that some builds do not export, which lies so many words from a `neighbour` that they do."""

    type_name: str
    neighbour: str
    words: int


_UNEXPORTED = {
    ("ClassLoaderData", "_klasses"): _Unexported("Klass*", "_next", words=-4),
    ("Klass", "_next_link"): _Unexported("Klass*", "_next_sibling", words=1),
    ("nmethod", "_relocation_end"): _Unexported("address", "_data_end", words=2),
}


class _Structs(MutableMapping[str, Struct]):
    """The structures by name. A command needs few of the hundreds, so each is built when it is first asked for."""

    def __init__(self, names: Iterable[str], build: Callable[[str], Struct]) -> None:
        self._built: dict[str, Struct | None] = dict.fromkeys(names)
        self._build = build

    def __len__(self) -> int:
        return len(self._built)

    def __iter__(self) -> Iterator[str]:
        return iter(self._built)

    def __contains__(self, name: object) -> bool:
        return name in self._built

    def __getitem__(self, name: str) -> Struct:
        struct = self._built[name]
        if struct is None:
            struct = self._built[name] = self._build(name)
        return struct

    def __setitem__(self, name: str, struct: Struct) -> None:
        self._built[name] = struct

    def __delitem__(self, name: str) -> None:
        del self._built[name]


class _Layouts(Layouts):
    """Also finds the unexported fields, though a structure's `fields` stay those that the VM lists."""

    def find(self, struct: str, name: str) -> Field | None:
        if found := super().find(struct, name):
            return found
        for owner in self.lineage(struct):
            if (known := _UNEXPORTED.get((owner.name, name))) and (neighbour := super().find(struct, known.neighbour)):
                offset = neighbour.offset + known.words * self.memory.word_size
                return replace(self.type(known.type_name), name=name, offset=offset)
        return None


class VmStructs:
    """Reads the tables of one libjvm.so."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._memory = memory = library.memory
        self._text = cache(lambda at: memory.c_string(at).decode(errors="backslashreplace") if at else "")
        self._types: dict[str, _Type] = {}
        # By owner and name, each field's type, its offset or address, and whether it is static.
        self._fields: defaultdict[str, dict[str, tuple[str, int, bool]]] = defaultdict(dict)
        self._field_type = cache(self._describe)

    def layouts(self) -> Layouts:
        word = self._memory.word_size
        self._types = dict(self._read_types())
        columns = {"TypeName": word, "FieldName": word, "TypeString": word, "IsStatic": 4, "Offset": 8, "Address": word}
        text = self._text
        for owner, name, type_name, is_static, offset, address in self._entries("Struct", columns):
            place = address if is_static else offset
            # An array's first element is listed a second time, with no type.
            self._fields[text(owner)].setdefault(text(name), (text(type_name), place, bool(is_static)))
        names = [*sorted(self._fields), *self._types]
        return _Layouts(self._memory, _Structs(names, self._build), cache(self._object_type))

    def int_constants(self) -> dict[str, int]:
        entries = self._entries("IntConstant", {"Name": self._memory.word_size, "Value": 4})
        return {self._text(name): signed(value, 32) for name, value in entries}

    def long_constants(self) -> dict[str, int]:
        entries = self._entries("LongConstant", {"Name": self._memory.word_size, "Value": 8})
        return {self._text(name): value for name, value in entries}

    def _read_types(self) -> Iterator[tuple[str, _Type]]:
        word = self._memory.word_size
        flags = dict.fromkeys(("IsOopType", "IsIntegerType", "IsUnsigned"), 4)
        entries = self._entries("Type", {"TypeName": word, "SuperclassName": word, "Size": 8} | flags)
        for name, base, size, is_oop, is_integer, is_unsigned in entries:
            kind: FieldKind | None = "pointer" if is_oop else None
            if is_integer:
                kind = "unsigned" if is_unsigned else "signed"
            yield self._text(name), _Type(self._text(base) or None, size, kind)

    def _build(self, struct: str) -> Struct:
        fields = {}
        for name, (type_name, place, static) in self._fields.get(struct, {}).items():
            type = self._field_type(type_name)
            fields[name] = Field(name, place, type.size, type.kind, type.type_name, type.target, static, type.element)
        described = self._types.get(struct, _Type())
        return Struct(struct, described.size, fields, described.base)

    def _describe(self, type_name: str) -> Field:
        """A nameless field of a C++ type."""
        name = _QUALIFIERS.sub("", type_name).strip()
        if len(name) > _LONGEST_TYPE_NAME:
            return Field("", 0, 0, "opaque", type_name)
        if name.endswith("*") or name == "address":
            pointee = name.removesuffix("*").strip() if name != "address" else "unsigned char"
            target = pointee if pointee in self._fields else None
            kind: FieldKind = "string" if pointee == "char" else "pointer"
            return Field("", 0, self._memory.word_size, kind, type_name, target, element=self._object_type(pointee))
        if name in _SIGNED:
            return Field("", 0, _SIGNED[name], "signed", type_name)
        if name in _UNSIGNED:
            return Field("", 0, _UNSIGNED[name], "unsigned", type_name)
        type, container = self._types.get(name, _Type()), _CONTAINER.fullmatch(name)
        element = self._object_type(container[1]) if container else None
        if type.kind is None and name in self._fields:
            return Field("", 0, type.size, "embedded", type_name, name, element=element)
        kind = type.kind or ("unsigned" if type.size in (1, 2, 4, 8) else "opaque")
        return Field("", 0, type.size, kind, type_name, element=element)

    def _object_type(self, type_name: str) -> Field:
        """As for a field, but a class that only inherits its fields is a structure too."""
        described, type = self._field_type(type_name), self._types.get(type_name, _Type())
        return replace(described, kind="embedded", target=type_name) if type.base and not type.kind else described

    def _entries(self, table: str, columns: dict[str, int]) -> Iterator[tuple[int, ...]]:
        """The rows of a table, whose own layout is in further symbols. The first column is null after the last."""
        memory, prefix = self._memory, f"gHotSpotVM{table}"
        offsets = {name: memory.u64(self._symbol(f"{prefix}Entry{name}Offset")) for name in columns}
        fields = (Field(name, offsets[name], size, "unsigned") for name, size in columns.items())
        reader = RecordReader(memory, fields)
        first = memory.word(self._symbol(f"{prefix}s"))
        stride = memory.u64(self._symbol(f"{prefix}EntryArrayStride"))
        for index in range(_MOST_ENTRIES):
            entry = reader.stored(first + index * stride)
            if not entry[0]:
                return
            yield entry
        raise BadDataError(f"the table {prefix}s does not end within {_MOST_ENTRIES:,} entries", first)

    def _symbol(self, name: str) -> int:
        if (address := self._library.symbol(name)) is None:
            raise BadDataError(f"libjvm.so has no symbol {name}")
        return address
