"""The stack maps of an archive or folder, packed for a listing a few megabytes of classes at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from formatkit import Finding, Input, Labels
from formatkit.lazy import numpy as np
from formatkit.plugins.classfile.bulk import Classes, Unusual
from formatkit.plugins.classfile.reader import UTF8, Member, class_in, members, stack_maps_in
from formatkit.plugins.stackmap.provider import PackedStackMaps, StackMap

if TYPE_CHECKING:
    from formatkit.plugins.classfile.bulk import Numbers

_BYTES_A_PACK = 4 << 20
_CLASSES_A_PACK = 8192
# Above it, an address might wrap around.
_HIGHEST_BASE = (1 << 64) - (1 << 32)
_NAME_AT, _DESCRIPTOR_AT = 2, 4


def packs(input: Input) -> Iterator[PackedStackMaps | StackMap | Finding]:
    for group in _groups(members(input)):
        try:
            yield _pack(input, group)
        except Unusual:
            yield from _one_by_one(input, group)


def _one_by_one(input: Input, group: list[Member | Finding]) -> Iterator[StackMap | Finding]:
    return stack_maps_in(class_in(input, member) for member in group)


def _groups(found: Iterable[Member | Finding]) -> Iterator[list[Member | Finding]]:
    group: list[Member | Finding] = []
    size = 0
    for member in found:
        group.append(member)
        size += len(member.data) if isinstance(member, Member) else 0
        if size >= _BYTES_A_PACK or len(group) == _CLASSES_A_PACK:
            yield group
            group, size = [], 0
    if group:
        yield group


def _pack(input: Input, group: list[Member | Finding]) -> PackedStackMaps:
    files = [member for member in group if isinstance(member, Member)]
    base = input.settings.base or 0
    if len(files) < len(group) or base > _HIGHEST_BASE:
        raise Unusual
    found = Classes([file.data for file in files])
    of_class, methods, starts, ends = found.stack_map_tables()

    def text_of_method(offset: int) -> Labels:
        return Labels(*found.texts(found.constant(of_class, found.u2(methods + offset), UTF8)))

    def class_names_at(tables: Numbers, indexes: Numbers) -> tuple[Numbers, list[str]] | None:
        try:
            return found.texts(found.class_name(of_class[tables], indexes))
        except Unusual:
            return None

    return PackedStackMaps(
        data=found.data,
        starts=starts,
        ends=ends,
        at=(starts - found.starts[of_class]).astype(np.uint64) + np.uint64(base),
        class_name=Labels(*found.texts(found.names[of_class])),
        method=text_of_method(_NAME_AT),
        signature=text_of_method(_DESCRIPTOR_AT),
        member=Labels(of_class, [file.name for file in files]),
        class_names_at=class_names_at,
        one_by_one=partial(_one_by_one, input, group),
    )
