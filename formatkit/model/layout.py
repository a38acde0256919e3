"""Structures whose offsets are known only at run time, from a program's own type database."""

from __future__ import annotations

import struct as packing
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field
from operator import itemgetter
from typing import TYPE_CHECKING, Literal

from formatkit.errors import BadDataError, FormatkitError, UnavailableError
from formatkit.frozen import frozen
from formatkit.lazy import numpy as np
from formatkit.memory.bulk import Gathered
from formatkit.memory.space import Memory
from formatkit.model.node import Link, Node

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

FieldKind = Literal["unsigned", "signed", "pointer", "string", "relative", "embedded", "opaque"]

# A damaged database may make a type its own base or member.
_DEEPEST_NESTING = 32
_LARGEST_STRUCTURE = 1 << 16
_SIGNED_KINDS = ("signed", "relative")
_INTEGER_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


@frozen
class Field:
    """One field. A static one has its address as `offset`. `size` is 0 where the database doesn't tell.

    A "string" points at a C string, and a "relative" field holds a signed distance from itself, with 0
    for null. `target` is the structure that is pointed at or embedded. `element` describes what a pointer
    leads to, or what a container such as Array<Method*> holds; it has no name, and an offset of 0.
    """

    name: str
    offset: int
    size: int
    kind: FieldKind
    type_name: str = ""
    target: str | None = None
    static: bool = False
    element: Field | None = None

    @property
    def pointer_depth(self) -> int:
        """How many pointers lead to the innermost type: 2 for Method**, 0 for an integer or a structure."""
        if self.kind not in ("pointer", "string", "relative"):
            return 0
        return 1 + (self.element.pointer_depth if self.element else 0)

    @property
    def is_signed(self) -> bool:
        return self.kind in _SIGNED_KINDS


@frozen
class Struct:
    """One structure, with its own fields; inherited ones are its base's."""

    name: str
    size: int
    fields: Mapping[str, Field] = field(default_factory=dict)
    base: str | None = None


class RecordReader:
    """Reads several integer and pointer fields of a structure in one step, for walks that meet thousands."""

    def __init__(self, memory: Memory, fields: Iterable[Field]) -> None:
        self._memory = memory
        given = list(fields)
        ordered = sorted(given, key=lambda field: field.offset)
        self._in_given_order = itemgetter(*map(ordered.index, given)) if given != ordered else None
        self._names = [field.name for field in ordered]
        self._relative = [(field.name, field.offset) for field in ordered if field.kind == "relative"]
        layout, end = "<" if memory.endian == "little" else ">", 0
        for member in ordered:
            if member.size not in _INTEGER_CODES or not end <= member.offset < _LARGEST_STRUCTURE:
                raise BadDataError(f"the VM's type database gives {member.name} an impossible place or size")
            code = _INTEGER_CODES[member.size]
            layout += f"{member.offset - end}x{code.lower() if member.is_signed else code}"
            end = member.offset + member.size
        self._layout = packing.Struct(layout)

    def stored(self, address: int) -> tuple[int, ...]:
        """The fields as they are stored, in the order in which they were given. It is the quicker way."""
        values = self._layout.unpack(self._memory.read(address, self._layout.size))
        return self._in_given_order(values) if self._in_given_order else values

    def __call__(self, address: int) -> dict[str, int]:
        """The fields by name. Relative pointers come resolved."""
        stored = self._layout.unpack(self._memory.read(address, self._layout.size))
        values = dict(zip(self._names, stored, strict=True))
        for name, offset in self._relative:
            values[name] = resolve_relative(self._memory, address + offset, values[name])
        return values


def resolve_relative(memory: Memory, at: int, distance: int) -> int:
    """Where a self-relative pointer that is stored at `at` leads; 0 for null."""
    return distance and (at + distance) % (1 << (8 * memory.word_size))


class Layouts:
    """Reads structures by the names of their fields. `structs` may build each entry on demand.

    `types` describes a type from its name in the program's language. Without it, only structures have names.
    """

    def __init__(
        self, memory: Memory, structs: Mapping[str, Struct], types: Callable[[str], Field] | None = None
    ) -> None:
        self.memory = memory
        self.structs = structs
        self._types = types
        self._found: dict[tuple[str, str], Field | None] = {}

    def struct(self, name: str) -> Struct:
        if name not in self.structs:
            raise UnavailableError(f"the VM's type database has no type {name}")
        return self.structs[name]

    def type(self, name: str) -> Field:
        """A nameless field of a type such as "Klass" or "Method**"."""
        described = self._types(name) if self._types else None
        if described and described.kind != "opaque":
            return described
        return Field("", 0, self.struct(name).size, "embedded", name, name)

    def lineage(self, name: str) -> list[Struct]:
        """A structure and its bases, itself first."""
        lineage: list[Struct] = []
        ancestor: str | None = name
        while ancestor is not None and ancestor in self.structs and len(lineage) < _DEEPEST_NESTING:
            lineage.append(self.structs[ancestor])
            ancestor = lineage[-1].base
        return lineage

    def find(self, struct: str, name: str) -> Field | None:
        """A field of a structure or of its bases, if this build has it."""
        if (struct, name) not in self._found:
            owners = (owner for owner in self.lineage(struct) if name in owner.fields)
            self._found[struct, name] = next((owner.fields[name] for owner in owners), None)
        return self._found[struct, name]

    def field(self, struct: str, name: str) -> Field:
        if (found := self.find(struct, name)) is None:
            raise UnavailableError(f"the VM's type database has no field {name} in {struct}")
        return found

    def lacking(self, needed: Iterable[str]) -> str | None:
        """What to say of the first of these that this build does not describe.

        Each is like "Klass" or "Klass._name", or several with "|" between them, of which one will do.
        """
        for each in needed:
            choices = [choice.partition(".")[::2] for choice in each.split("|")]
            if not any(self.find(struct, name) if name else struct in self.structs for struct, name in choices):
                return f"the VM's type database has no {each.replace('|', ' or ')}"
        return None

    def offset(self, struct: str, name: str) -> int:
        return self.field(struct, name).offset

    def read(self, address: int, struct: str, name: str) -> int:
        """An integer or pointer field of the structure at `address`. A relative pointer comes resolved."""
        found = self._found.get((struct, name)) or self.field(struct, name)
        return self.value_at(found.offset if found.static else address + found.offset, found, struct)

    def static(self, struct: str, name: str) -> int:
        """The value of a static field."""
        return self.read(0, struct, name)

    def gather(self, addresses: ArrayLike, struct: str, name: str) -> Gathered:
        """One integer field, as stored, of many structures."""
        found = self.field(struct, name)
        return self.values_at(np.asarray(addresses, np.uint64) + np.uint64(found.offset), found, struct)

    def reader(self, struct: str, required: Iterable[str], optional: Iterable[str] = ()) -> RecordReader:
        """Reads these fields of a structure at once; the optional ones where this build has them."""
        fields = [self.field(struct, name) for name in required]
        fields += filter(None, (self.find(struct, name) for name in optional))
        return RecordReader(self.memory, fields)

    def value_at(self, at: int, type: Field, struct: str = "") -> int:
        """The integer or pointer that is stored at `at`. Watchpoints hear of it as a field of `struct`."""
        if struct and self.memory.watches:
            with self.memory.decoding(f"{struct}.{type.name}"):
                return self.value_at(at, type)
        size = type.size if type.size in _INTEGER_CODES else self._scalar_size(type)
        value = self.memory.integer(at, size, type.kind in _SIGNED_KINDS)
        return resolve_relative(self.memory, at, value) if type.kind == "relative" else value

    def values_at(self, addresses: ArrayLike, type: Field, struct: str = "") -> Gathered:
        """The integers or pointers, as stored, at many addresses."""
        kind = f"{'i' if type.is_signed else 'u'}{self._scalar_size(type)}"
        with self.memory.decoding(struct and f"{struct}.{type.name}"):
            return self.memory.gather(addresses, kind)

    def node(self, address: int, struct: str, link: Callable[[int, str], Link] | None = None) -> Node:
        """The tree of a structure. `link` makes the link for a pointer to a structure of a given name."""
        return self._struct_node(struct, address, struct, link, 0)

    def statics_node(self, struct: str, link: Callable[[int, str], Link] | None = None) -> Node:
        """The tree of a structure's static fields."""
        statics = [found for found in self.struct(struct).fields.values() if found.static]
        return Node(struct, children=[self._field_node(0, struct, found, link, 0) for found in statics])

    def field_node(self, address: int, struct: str, name: str) -> Node:
        """The node of one field."""
        return self._field_node(address, struct, self.field(struct, name), None, 0)

    def _scalar_size(self, found: Field) -> int:
        if found.size not in _INTEGER_CODES:
            name = found.name or "this object"
            raise BadDataError(f"the VM's type database gives {name} the type {found.type_name}, no integer")
        return found.size

    def _struct_node(
        self, name: str, address: int, struct: str, link: Callable[[int, str], Link] | None, depth: int
    ) -> Node:
        def members() -> Iterator[Node]:
            fields = {found.name: found for owner in self.lineage(struct)[::-1] for found in owner.fields.values()}
            for found in sorted(fields.values(), key=lambda found: found.offset):
                if not found.static:
                    node = self._field_node(address, struct, found, link, depth)
                    yield node
                    if node.findings:
                        return  # The fields after it would only repeat the fault.

        return Node(name, at=address, size=self.struct(struct).size, children=members, type_name=struct)

    def _field_node(
        self, address: int, struct: str, found: Field, link: Callable[[int, str], Link] | None, depth: int
    ) -> Node:
        at = found.offset if found.static else address + found.offset
        # A dot in a name would read as a step of a path.
        name = found.name.replace(".", "_")
        if found.kind == "embedded" and found.target and found.target in self.structs and depth < _DEEPEST_NESTING:
            node = self._struct_node(name, at, found.target, link, depth + 1)
            node.text = found.type_name
            return node
        node = Node(name, at=at, size=found.size, text=found.type_name, type_name=found.type_name)
        if found.kind in ("embedded", "opaque") or found.size not in _INTEGER_CODES:
            return node
        try:
            node.value = value = self.value_at(at, found, struct)
        except FormatkitError as error:
            return node.fail(error)
        if found.kind in ("pointer", "string", "relative"):
            node.kind = "address"
            if value:
                typed = link and found.target and found.target in self.structs and link(value, found.target)
                node.link = typed or Link(value)
                if found.kind == "string":
                    node.text = self._string_at(value) or node.text
        return node

    def _string_at(self, address: int) -> str | None:
        try:
            return self.memory.c_string(address).decode(errors="backslashreplace")
        except FormatkitError:
            return None  # Such a pointer need not lead to text, nor into pages that were dumped.
