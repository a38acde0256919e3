"""What goes into the calculation of an object's layout, and what comes out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from formatkit.jvm.j9.lockword import DEFAULT, Lockword

Storage = Literal["double", "reference", "single"]
"""Fields are placed in this order. A single takes 4 bytes, even for a boolean."""

NO_LOCKWORD = -1


class FieldSpec(NamedTuple):
    """An instance field. `storage` follows from the signature unless it is given.

    A null-restricted field of a value class that the VM flattens has that class's layout as `flattened`.
    """

    name: str
    signature: str
    storage: Storage | None = None
    is_null_restricted: bool = False
    is_volatile: bool = False
    flattened: ObjectLayout | None = None


@dataclass(frozen=True)
class ClassSpec:
    """A class, with its own instance fields in the order of its class file.

    It `has_finalizer` if it declares `finalize()`, even an empty one. It `is_inner` if it is a member of another.
    """

    name: str
    fields: Sequence[FieldSpec] = ()
    has_synchronized_method: bool = False
    has_finalizer: bool = False
    is_inner: bool = False
    is_contended: bool = False
    is_value: bool = False


@dataclass(frozen=True)
class VmSettings:
    """What a VM decides for all its classes. An object's header has the size of a reference.

    `lockword_exceptions` says for a class name whether it gets a lockword, and `hidden_fields` has the
    fields that the VM adds to the class of a name.
    """

    reference_size: int
    lockword_mode: int = DEFAULT
    lockword_exceptions: Mapping[str, bool] = field(default_factory=dict)
    hidden_fields: Mapping[str, Sequence[FieldSpec]] = field(default_factory=dict)
    cache_line_size: int = 64
    records_self_references: bool = True


class PlacedField(NamedTuple):
    """A field in an object. Its offset counts the header."""

    offset: int
    size: int
    name: str
    signature: str
    declared_in: str
    hidden: bool


@dataclass(frozen=True)
class ObjectLayout:
    """The layout of a class's instances, with each value as J9Class stores it.

    `size` leaves out the header and the offsets count it. A `backfill_offset` at the object's end means
    no gap. Bit i of `references` and `leaves` stands for the slot at header + i * reference size.
    `alignment` is what an instance needs where it is flattened into another object.
    """

    name: str
    depth: int
    size: int
    fields: tuple[PlacedField, ...]
    lockword: Lockword
    lock_offset: int
    backfill_offset: int
    finalize_link_offset: int
    self_referencing: tuple[int, int]
    references: int
    leaves: int
    alignment: Storage = "single"
    padding_before: int = 0

    @property
    def has_lockword(self) -> bool:
        return self.lock_offset != NO_LOCKWORD
