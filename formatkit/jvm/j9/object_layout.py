"""Lays out a class's instances as OpenJ9 does. It reads no memory.

Fields are placed as in fieldOffsetsStartDo (vm/resolvefield.cpp) and ObjectFieldInfo.cpp. The lockword follows
checkLockwordNeeded, and the bits calculateInstanceDescription (both in vm/description.c).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from formatkit.jvm.j9.primitives import align

__all__ = ["ClassSpec", "FieldSpec", "ObjectLayout", "PlacedField", "VmSettings", "description_words", "lay_out"]

Storage = Literal["double", "reference", "single"]
"""Fields are placed in this order. A single takes 4 bytes, even for a boolean."""

NO_LOCKWORD = -1
# The values of J9JavaVM.lockwordMode. All but the third are chosen by -Xlockword:mode=NAME.
DEFAULT, ALL, SYNCHRONIZED_ONLY, MINIMIZE_FOOTPRINT = range(4)
_MODE_NAMES = ("default", "all", "synchronized methods only", "minimizeFootprint")
_LOCKWORD = "lockword"
_FINALIZE_LINK = "finalizeLink"
_ORDER: tuple[Storage, ...] = ("double", "reference", "single")
_STORAGE_OF_TYPE: dict[str, Storage] = {"L": "reference", "[": "reference", "J": "double", "D": "double"}
_GAP = 4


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


class Lockword(NamedTuple):
    """Whether a class adds a lockword, uses its parent's or has none, and why."""

    source: Literal["new", "inherited", "none"]
    reason: str


class _Item(NamedTuple):
    """A field that is to be placed, with the room that it takes. Positions do not count the object's header."""

    spec: FieldSpec
    hidden: bool
    storage: Storage
    size: int


class _Placement(NamedTuple):
    """`positions` are in the order of the items. `gap` is the free 4 bytes that are left for a subclass."""

    positions: list[int]
    end: int
    gap: int | None


def lay_out(spec: ClassSpec, parent: ObjectLayout | None, vm: VmSettings) -> ObjectLayout:
    """The layout of a class, given its superclass's. Only java/lang/Object has no parent."""
    header = vm.reference_size
    lockword = _decide_lockword(spec, parent, vm)
    # A direct subclass of Object that wants no lockword takes its room back, and so starts from nothing.
    base = parent if parent and (parent.depth or lockword.source == "inherited") else None
    items = _items(spec, parent, lockword, vm)
    placement = _place(spec, items, base, vm)
    placed = list(zip(items, placement.positions, strict=True))
    hidden = {item.spec.name: header + position for item, position in placed[::-1] if item.hidden}
    own = [
        PlacedField(header + at, it.size, it.spec.name, it.spec.signature, spec.name, it.hidden) for it, at in placed
    ]
    references, leaves = _description(spec, placed, header)
    inherited = parent.lock_offset if parent and lockword.source == "inherited" else NO_LOCKWORD
    return ObjectLayout(
        name=spec.name,
        depth=parent.depth + 1 if parent else 0,
        size=placement.end,
        fields=tuple(sorted((*(base.fields if base else ()), *own))),
        lockword=lockword,
        lock_offset=hidden[_LOCKWORD] if lockword.source == "new" else inherited,
        backfill_offset=header + (placement.end if placement.gap is None else placement.gap),
        finalize_link_offset=(parent and parent.finalize_link_offset) or hidden.get(_FINALIZE_LINK, 0),
        self_referencing=_self_referencing(spec, placed, parent, vm),
        references=references | (base.references if base else 0),
        leaves=leaves | (base.leaves if base else 0),
        alignment=min([base.alignment if base else "single", *(item.storage for item in items)], key=_ORDER.index),
        padding_before=min(placement.positions, default=0) if spec.is_value and not (base and base.size) else 0,
    )


def description_words(bits: int, slots: int, word_size: int) -> int | list[int]:
    """A description as J9Class holds it: one tagged word if the slots fit in it, else the words it points at."""
    width = 8 * word_size
    if slots < width:
        return (bits << 1) | 1
    mask = (1 << width) - 1
    return [(bits >> shift) & mask for shift in range(0, slots, width)]


def _items(spec: ClassSpec, parent: ObjectLayout | None, lockword: Lockword, vm: VmSettings) -> list[_Item]:
    # The links are declared as integers, so that the collector's scan passes over them.
    link_type = "I" if vm.reference_size == 4 else "J"
    hidden = [FieldSpec(_LOCKWORD, link_type)] if lockword.source == "new" else []
    if spec.has_finalizer and parent and not parent.finalize_link_offset:
        hidden.append(FieldSpec(_FINALIZE_LINK, link_type))
    hidden += vm.hidden_fields.get(spec.name, ())
    groups = (spec.fields, False), (hidden, True)
    return [_measure(each, is_hidden, vm.reference_size) for fields, is_hidden in groups for each in fields]


def _place(spec: ClassSpec, items: Sequence[_Item], base: ObjectLayout | None, vm: VmSettings) -> _Placement:
    header, start = vm.reference_size, base.size if base else 0
    if spec.is_contended and vm.cache_line_size:
        return _place_contended(items, start, header, vm.cache_line_size)
    gap = base.backfill_offset - header if base else start
    return _place_plainly(items, start, None if gap == start else gap, header, spec.is_value)


def _description(spec: ClassSpec, placed: Sequence[tuple[_Item, int]], reference_size: int) -> tuple[int, int]:
    """The bits of a class's own references and leaves. As Python ints they run on over any word boundary."""
    references = leaves = 0
    for item, position in placed:
        slot = position // reference_size
        if item.spec.flattened:
            references |= item.spec.flattened.references << slot
        elif item.storage == "reference":
            references |= 1 << slot
            is_primitive_array = len(item.spec.signature) == len("[I")
            is_leaf = is_primitive_array or (spec.name, item.spec.name) == ("java/lang/String", "value")
            if is_leaf and not item.spec.is_null_restricted:
                leaves |= 1 << slot
    return references, leaves


def _self_referencing(
    spec: ClassSpec, placed: Sequence[tuple[_Item, int]], parent: ObjectLayout | None, vm: VmSettings
) -> tuple[int, int]:
    if parent and parent.self_referencing[0]:
        return parent.self_referencing
    # Like the VM, this only drops the ends of a signature, so that class LX takes a field of type X[] for its own.
    offsets = [
        vm.reference_size + position
        for item, position in placed
        if vm.records_self_references and item.storage == "reference" and item.spec.signature[1:-1] == spec.name
    ]
    first, second = [*offsets, 0, 0][:2]
    return first, second


def lockword_mode_name(mode: int) -> str:
    """A lockwordMode as -Xlockword names it."""
    return _MODE_NAMES[mode] if mode < len(_MODE_NAMES) else f"unknown ({mode})"


def _decide_lockword(spec: ClassSpec, parent: ObjectLayout | None, vm: VmSettings) -> Lockword:
    if spec.is_value:
        return Lockword("none", "a value class has no identity")
    if parent is None:
        return Lockword("new", "java/lang/Object always has one")
    # Object's own lockword is not inherited as a matter of course: a direct subclass may drop it.
    if parent.has_lockword and parent.depth > 0:
        return Lockword("inherited", f"its superclass {parent.name} has one")
    wanted, reason = _wanted(spec, parent, vm)
    if not wanted:
        return Lockword("none", reason)
    return Lockword("inherited" if parent.has_lockword else "new", reason)


def _wanted(spec: ClassSpec, parent: ObjectLayout, vm: VmSettings) -> tuple[bool, str]:
    mode = f"in mode {lockword_mode_name(vm.lockword_mode)}"
    if vm.lockword_mode != ALL and spec.name in vm.lockword_exceptions:
        wanted = vm.lockword_exceptions[spec.name]
        return wanted, f"the exceptions table lists it as {'lockword' if wanted else 'noLockword'}"
    if spec.name == "java/lang/Class":
        return True, "java/lang/Class always has one"
    if vm.lockword_mode in (DEFAULT, ALL):
        return True, f"{mode} every class has one" + (", but for the exceptions" if vm.lockword_mode == DEFAULT else "")
    if vm.lockword_mode == MINIMIZE_FOOTPRINT and spec.is_inner and parent.depth == 0:
        return True, f"{mode} a member class that extends Object has one"
    if spec.has_synchronized_method:
        return True, f"{mode} a class with a synchronized instance method has one"
    return False, f"{mode} it would need a synchronized instance method"


def _measure(spec: FieldSpec, hidden: bool, reference_size: int) -> _Item:
    if inner := spec.flattened:
        size = inner.size - inner.padding_before
        # The VM copies such a field in 8-byte steps where references are that wide, and a volatile one in one step.
        if reference_size == 8 or inner.alignment == "double" or (spec.is_volatile and size == 8):
            return _Item(spec, hidden, "double", align(size, 8))
        return _Item(spec, hidden, inner.alignment, size)
    storage = spec.storage or _STORAGE_OF_TYPE.get(spec.signature[:1], "single")
    return _Item(spec, hidden, storage, {"double": 8, "reference": reference_size, "single": 4}[storage])


def _place_plainly(items: Sequence[_Item], start: int, gap: int | None, header: int, is_value: bool) -> _Placement:
    """After the parent's fields, which end at `start`. The header has the size of a reference."""
    positions: dict[int, int] = {}
    if (header + start) % 8 and any(item.storage == "double" for item in items):
        gap, start = start, start + _GAP
    stands_alone = is_value and (start == 0 or gap == 0)
    if gap is not None and (filler := _filler(items, flat_too=stands_alone)) is not None:
        positions[filler] = gap
        if stands_alone:
            start = align(header + items[filler].size, 8) - header
        gap = None
    end = _pack(items, start, positions)
    if stands_alone:
        gap = None
    elif (header + end) % 8:
        gap, end = end, end + _GAP
    return _Placement([positions[index] for index in range(len(items))], end, gap)


def _place_contended(items: Sequence[_Item], start: int, header: int, line: int) -> _Placement:
    """The declared fields get cache lines of their own, wherever the object lies."""
    declared, hidden = ([item for item in items if item.hidden is wanted] for wanted in (False, True))
    first = (header + start + sum(item.size for item in hidden)) // 8 * 8 + line - header
    own: dict[int, int] = {}
    added: dict[int, int] = {}
    end = _pack(declared, first, own)
    # The VM counts hidden fields from the header here, not from the end of the parent's fields.
    _pack(hidden, 0, added)
    positions = [placed[index] for placed in (own, added) for index in range(len(placed))]
    return _Placement(positions, align(header + end, line) - header, None)


def _filler(items: Sequence[_Item], flat_too: bool) -> int | None:
    """The field that takes a gap: a declared one before a hidden one, and a single before a reference."""
    ranked = [
        (item.hidden, item.spec.flattened is not None, item.size % 8 != _GAP, item.storage != "single", index)
        for index, item in enumerate(items)
        if item.storage != "double" and (flat_too if item.spec.flattened else item.size == _GAP)
    ]
    return min(ranked)[-1] if ranked else None


def _pack(items: Sequence[_Item], position: int, positions: dict[int, int]) -> int:
    """Place all that have no position yet, flattened ones first in each kind. Returns where they end."""
    waiting = (index for index in range(len(items)) if index not in positions)
    for index in sorted(waiting, key=lambda i: (_ORDER.index(items[i].storage), items[i].spec.flattened is None)):
        positions[index] = position
        position += items[index].size
    return position
