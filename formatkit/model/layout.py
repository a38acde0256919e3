"""Structures whose offsets are known only at run time, from a program's own type database."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from formatkit.errors import BadDataError, FormatkitError
from formatkit.memory.space import Memory
from formatkit.model.node import Link, Node

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from formatkit.engine.input import Input
    from formatkit.memory.bulk import Gathered

FieldKind = Literal["unsigned", "signed", "pointer", "string", "relative", "embedded", "opaque"]

# A damaged database may make a type its own base or member.
_DEEPEST_NESTING = 32


@dataclass(frozen=True)
class Field:
    """One field. A static one has its address as `offset`. `size` is 0 where the database doesn't tell.

    A "string" points at a C string, and a "relative" field holds a signed distance from itself, with 0
    for null. `target` is the structure that is pointed at or embedded.
    """

    name: str
    offset: int
    size: int
    kind: FieldKind
    type_name: str = ""
    target: str | None = None
    static: bool = False


@dataclass(frozen=True)
class Struct:
    """One structure, with its own fields; inherited ones are its base's."""

    name: str
    size: int
    fields: Mapping[str, Field] = field(default_factory=dict)
    base: str | None = None


class Layouts:
    """Reads structures by the names of their fields. `structs` may build each entry on demand."""

    def __init__(self, memory: Memory, structs: Mapping[str, Struct]) -> None:
        self.memory = memory
        self.structs = structs
        self._found: dict[tuple[str, str], Field | None] = {}

    def struct(self, name: str) -> Struct:
        if name not in self.structs:
            raise BadDataError(f"the VM's type database has no type {name}")
        return self.structs[name]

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
            raise BadDataError(f"the VM's type database has no field {name} in {struct}")
        return found

    def offset(self, struct: str, name: str) -> int:
        return self.field(struct, name).offset

    def read(self, address: int, struct: str, name: str) -> int:
        """An integer or pointer field of the structure at `address`. A relative pointer comes resolved."""
        found = self.field(struct, name)
        if self.memory.watches:
            with self.memory.decoding(f"{struct}.{name}"):
                return self._read(address, found)
        return self._read(address, found)

    def static(self, struct: str, name: str) -> int:
        """The value of a static field."""
        return self.read(0, struct, name)

    def gather(self, addresses: ArrayLike, struct: str, name: str) -> Gathered:
        """One integer field, as stored, of many structures."""
        import numpy as np

        found = self.field(struct, name)
        kind = f"{'i' if found.kind in ('signed', 'relative') else 'u'}{self._scalar_size(found)}"
        with self.memory.decoding(f"{struct}.{name}"):
            return self.memory.gather(np.asarray(addresses, np.uint64) + np.uint64(found.offset), kind)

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
        if found.size not in (1, 2, 4, 8):
            raise BadDataError(f"the VM's type database gives {found.name} the type {found.type_name}, no integer")
        return found.size

    def _read(self, address: int, found: Field) -> int:
        at = found.offset if found.static else address + found.offset
        value = self.memory.integer(at, self._scalar_size(found), found.kind in ("signed", "relative"))
        return (at + value) % (1 << 8 * self.memory.word_size) if value and found.kind == "relative" else value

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

        return Node(name, at=address, size=self.struct(struct).size, children=members)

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
        node = Node(name, at=at, size=found.size, text=found.type_name)
        if found.kind in ("embedded", "opaque") or found.size not in (1, 2, 4, 8):
            return node
        try:
            with self.memory.decoding(f"{struct}.{found.name}"):
                node.value = value = self._read(address, found)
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


class LayoutProvider(ABC):
    """A provider of a program's type database, so that its structures decode by name."""

    @abstractmethod
    def layouts(self, input: Input) -> Layouts | None:
        """None if the input is not of this program."""
