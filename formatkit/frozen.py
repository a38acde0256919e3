"""Frozen dataclasses that take half as long to define, for those that every command loads.

`dataclass` writes and compiles the source of each method for each class, which would be a tenth of a command's start.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True)`."""
    made: Any = dataclass(frozen=True, eq=False, repr=False)(cls)
    compared = attrgetter(*(each.name for each in fields(made) if each.compare))
    shown = [each.name for each in fields(made) if each.repr]

    def equals(self: T, other: object) -> Any:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    def represent(self: T) -> str:
        members = ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
        return f"{type(self).__qualname__}({members})"

    made.__eq__ = equals
    made.__hash__ = lambda self: hash(compared(self))
    made.__repr__ = represent
    return cls
