"""Lays out a class's instances as OpenJ9 does. It reads no memory, and is meant for use as a library too."""

from __future__ import annotations

from collections.abc import Sequence

from formatkit.jvm.j9.field_placement import ORDER, Item, Placement, measure, place, place_contended
from formatkit.jvm.j9.lockword import Lockword, decide_lockword
from formatkit.jvm.j9.object_model import NO_LOCKWORD, ClassSpec, FieldSpec, ObjectLayout, PlacedField, VmSettings

__all__ = ["ClassSpec", "FieldSpec", "ObjectLayout", "PlacedField", "VmSettings", "description_words", "lay_out"]

LOCKWORD = "lockword"
FINALIZE_LINK = "finalizeLink"


def lay_out(spec: ClassSpec, parent: ObjectLayout | None, vm: VmSettings) -> ObjectLayout:
    """The layout of a class, given its superclass's. Only java/lang/Object has no parent."""
    header = vm.reference_size
    lockword = decide_lockword(spec, parent, vm)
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
        lock_offset=hidden[LOCKWORD] if lockword.source == "new" else inherited,
        backfill_offset=header + (placement.end if placement.gap is None else placement.gap),
        finalize_link_offset=(parent and parent.finalize_link_offset) or hidden.get(FINALIZE_LINK, 0),
        self_referencing=_self_referencing(spec, placed, parent, vm),
        references=references | (base.references if base else 0),
        leaves=leaves | (base.leaves if base else 0),
        alignment=min([base.alignment if base else "single", *(item.storage for item in items)], key=ORDER.index),
        padding_before=min(placement.positions, default=0) if spec.is_value and not (base and base.size) else 0,
    )


def description_words(bits: int, slots: int, word_size: int) -> int | list[int]:
    """A description as J9Class holds it: one tagged word if the slots fit in it, else the words it points at."""
    width = 8 * word_size
    if slots < width:
        return bits << 1 | 1
    return [bits >> shift & (1 << width) - 1 for shift in range(0, slots, width)]


def _items(spec: ClassSpec, parent: ObjectLayout | None, lockword: Lockword, vm: VmSettings) -> list[Item]:
    # The links are declared as integers, so that the collector's scan passes over them.
    link_type = "I" if vm.reference_size == 4 else "J"
    hidden = [FieldSpec(LOCKWORD, link_type)] if lockword.source == "new" else []
    if spec.has_finalizer and parent and not parent.finalize_link_offset:
        hidden.append(FieldSpec(FINALIZE_LINK, link_type))
    hidden += vm.hidden_fields.get(spec.name, ())
    groups = (spec.fields, False), (hidden, True)
    return [measure(field, is_hidden, vm.reference_size) for fields, is_hidden in groups for field in fields]


def _place(spec: ClassSpec, items: Sequence[Item], base: ObjectLayout | None, vm: VmSettings) -> Placement:
    header, start = vm.reference_size, base.size if base else 0
    if spec.is_contended and vm.cache_line_size:
        return place_contended(items, start, header, vm.cache_line_size)
    gap = base.backfill_offset - header if base else start
    return place(items, start, None if gap == start else gap, header, spec.is_value)


def _description(spec: ClassSpec, placed: Sequence[tuple[Item, int]], reference_size: int) -> tuple[int, int]:
    """The bits of a class's own references and leaves. As Python ints they run on over any word boundary."""
    references = leaves = 0
    for (field, _, storage, _), position in placed:
        slot = position // reference_size
        if field.flattened:
            references |= field.flattened.references << slot
        elif storage == "reference":
            references |= 1 << slot
            is_leaf = len(field.signature) == len("[I") or (spec.name, field.name) == ("java/lang/String", "value")
            leaves |= (is_leaf and not field.is_null_restricted) << slot
    return references, leaves


def _self_referencing(
    spec: ClassSpec, placed: Sequence[tuple[Item, int]], parent: ObjectLayout | None, vm: VmSettings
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
