"""Typed objects: a program's structures, read as its own source reads them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from formatkit.errors import BadDataError
from formatkit.lazy import numpy as np
from formatkit.model.layout import Field, Layouts

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

_POINTERS = ("pointer", "string", "relative")


class Object:
    """A structure, pointer or integer at `address`. `type` is a Field that describes it.

    `object.name` is a field, of this structure or of the one that it points at. Write `object["name"]` for a
    name that is no identifier or is one of this class's. `pointer[3]` is what C gives for that.
    Nothing is read until a value is asked for or a pointer is followed, and then a FaultError or BadDataError
    says what is wrong. An object is false if it is a null pointer or a zero.
    """

    # Mangled, since `_layouts` could well be the name of a field.
    __slots__ = ("__layouts", "__owner", "address", "type")

    def __init__(self, layouts: Layouts, address: int, type: Field | str, owner: str = "") -> None:
        self.__layouts = layouts
        self.__owner = owner
        self.address = address
        self.type = layouts.type(type) if isinstance(type, str) else type

    def value(self) -> int:
        """The integer, or the address that a pointer holds."""
        return self.__layouts.value_at(self.address, self.type, self.__owner)

    def string(self, longest: int = 4096) -> str | None:
        """The C string that a pointer leads to, or that an array holds; None for a null pointer."""
        address = self.value() if self.type.kind in _POINTERS else self.address
        return self.__layouts.memory.c_string(address, longest).decode(errors="backslashreplace") if address else None

    def cast(self, type: Field | str) -> Object:
        """The same bytes as another type, such as "InstanceKlass" or "Klass*"."""
        return Object(self.__layouts, self.address, type)

    def has(self, name: str) -> bool:
        """Whether this build's structure has a field."""
        return self.__layouts.find(_struct_of(self.type), name) is not None

    def __getattr__(self, name: str) -> Object:
        if name.startswith(("__", "_Object__")):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, key: str | int) -> Object:
        start = self.value() if self.type.kind in _POINTERS else self.address
        if isinstance(key, int):
            element = _element_of(self.type)
            return Object(self.__layouts, start + key * element.size, element)
        struct = _struct_of(self.type)
        field = self.__layouts.field(struct, key)
        return Object(self.__layouts, field.offset if field.static else start + field.offset, field, struct)

    __iter__ = None  # Python would otherwise index a pointer without end.

    def __bool__(self) -> bool:
        return self.type.kind in ("embedded", "opaque") or self.value() != 0

    def __dir__(self) -> list[str]:
        fields = (name for struct in self.__layouts.lineage(self.type.target or "") for name in struct.fields)
        return [*super().__dir__(), *filter(str.isidentifier, fields)]

    def __repr__(self) -> str:
        return f"<Object {self.type.type_name} at {self.address:#x}>"


class Objects:
    """Many objects of one type, with the same fields and methods as an Object. It is read once, in one gather.

    Nothing is raised for an object that can't be read: its value is 0, and `readable` says which those are.
    """

    __slots__ = ("__layouts", "__owner", "__reached", "__result", "addresses", "type")

    def __init__(
        self,
        layouts: Layouts,
        addresses: ArrayLike,
        type: Field | str,
        owner: str = "",
        reached: NDArray[np.bool_] | bool = True,
    ) -> None:
        self.__layouts = layouts
        self.__owner = owner
        self.__reached = reached
        self.__result: tuple[NDArray[Any], NDArray[np.bool_]] | None = None
        self.addresses: NDArray[np.uint64] = np.asarray(addresses, np.uint64)
        self.type = layouts.type(type) if isinstance(type, str) else type

    def values(self) -> NDArray[Any]:
        """The integers, or the addresses that the pointers hold."""
        return self.__read()[0]

    def readable(self) -> NDArray[np.bool_]:
        """For each, whether it and every pointer on the way to it can be read."""
        return self.__read()[1]

    def cast(self, type: Field | str) -> Objects:
        """The same bytes as another type."""
        return Objects(self.__layouts, self.addresses, type, reached=self.__reached)

    def __getattr__(self, name: str) -> Objects:
        if name.startswith(("__", "_Objects__")):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Objects:
        starts, reached = self.__read() if self.type.kind in _POINTERS else (self.addresses, self.__reached)
        struct = _struct_of(self.type)
        field = self.__layouts.field(struct, name)
        addresses = (np.zeros_like(starts) if field.static else starts) + np.uint64(field.offset)
        return Objects(self.__layouts, addresses, field, struct, reached)

    __iter__ = None

    def __len__(self) -> int:
        return len(self.addresses)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.values(), dtype)

    def __repr__(self) -> str:
        return f"<Objects: {len(self):,} of {self.type.type_name}>"

    def __read(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        self.__result = self.__result or self.__gather()
        return self.__result

    def __gather(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        values, readable = self.__layouts.values_at(self.addresses, self.type, self.__owner)
        readable &= self.__reached
        if self.type.kind == "relative":
            targets = self.addresses + values.astype(np.int64).view(np.uint64)
            highest = np.uint64((1 << (8 * self.__layouts.memory.word_size)) - 1)
            values = np.where(values != 0, targets & highest, np.uint64(0))
        elif self.type.kind in _POINTERS:
            values = values.astype(np.uint64)
        return np.where(readable, values, values.dtype.type(0)), readable


def _struct_of(type: Field) -> str:
    # A pointer to a class that only inherits its fields has no `target` of its own.
    pointee = type.element if type.kind in _POINTERS and type.pointer_depth == 1 else None
    if (struct := type.target or (pointee.target if pointee else None)) is None:
        raise BadDataError(f"the VM's type database knows no fields of {type.type_name}; cast it to a known type")
    return struct


def _element_of(type: Field) -> Field:
    if type.kind not in _POINTERS or type.element is None:
        raise BadDataError(f"{type.type_name} is no pointer to a type that the VM's type database knows")
    return type.element
