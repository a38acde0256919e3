"""The rows of profiles: each record, each receiver, and each call site."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from formatkit import Finding, Labels, Numbers, Table
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.jvm.hotspot import Tag
from formatkit.plugins.hotspot import belonging_to, profile_columns, profile_findings
from formatkit.plugins.hotspot.profile import CallSites, Receivers, Records

T = TypeVar("T")

_SHAPES = ("never run", "monomorphic", "bimorphic", "megamorphic", "direct", "unprofiled", "polymorphic")
_MEGAMORPHIC, _DIRECT, _UNPROFILED = map(_SHAPES.index, ("megamorphic", "direct", "unprofiled"))
_POLYMORPHIC = _SHAPES.index("polymorphic")
_NO_ROWS = "TypeProfileWidth is 0, so the VM kept no receivers"
_NOT_TAKEN_CELL = 2
_NO_ROW = -1


class _ReceiverRows(NamedTuple):
    """The records that have receiver rows, and a matrix of their rows for each property of a row."""

    records: NDArray[np.intp]
    positions: NDArray[np.intp]
    classes: NDArray[Any]
    counts: NDArray[np.int64]
    findings: list[Finding]


def records(vm: hotspot.Vm) -> Table:
    every = hotspot.profile_records(vm)
    rows, tags = np.arange(len(every.tags)), every.tags

    def counter(cell: int, *kinds: Tag) -> Numbers:
        return Numbers(every.counters(every.cell(rows, cell)), np.isin(tags, kinds))

    flags, traps = every.flags_and_traps()
    trap_methods = np.where(tags == Tag.SpeculativeTrapData, every.integers(every.cell(rows, 0), "word"), 0)
    data: dict[str, Any] = profile_columns(vm, rows, every.positions) | {
        "part": Labels(every.parts, hotspot.PROFILE_PARTS),
        "offset": every.offsets - every.reader.data_at,
        "kind": Labels(tags, lambda tag: Tag(tag).name),
        "count": Numbers(every.counts(rows), np.isin(tags, hotspot.WITH_COUNT)),
        "taken": counter(0, Tag.JumpData, *hotspot.BRANCHES),
        "not_taken": counter(_NOT_TAKEN_CELL, *hotspot.BRANCHES),
        "cases": Labels(np.where(tags == Tag.MultiBranchData, rows, _NO_ROW), partial(_cases, every)),
        "flags": flags,
        "trap": Labels(traps, every.reader.trap_text),
        "trap_method": Labels(trap_methods, lambda method: or_none(vm.names.title, method)),
        "receivers": partial(_receiver_names, vm),
        "counts": partial(_receiver_counts, vm),
        "types": partial(_types, vm),
    }
    return Table(Records.columns, data, profile_findings(vm))


def _cases(every: hotspot.ProfileRecords, record: int) -> list[int] | None:
    if record == _NO_ROW:
        return None
    # After the length come pairs of a count and a displacement.
    switch = np.array([record])
    (length,) = every.counters(every.cell(switch, 0))
    counts: list[int] = every.counters(every.cell(switch, np.arange(1, length + 1, 2))).tolist()
    return counts


def _receiver_names(vm: hotspot.Vm) -> Labels:
    rows = vm.cached(_receiver_rows)
    used = np.nonzero(rows.classes)
    return _lists(vm, rows.records, rows.records[used[0]], rows.classes[used].tolist(), vm.names.class_or_address)


def _receiver_counts(vm: hotspot.Vm) -> Labels:
    rows = vm.cached(_receiver_rows)
    used = np.nonzero(rows.classes)
    return _lists(vm, rows.records, rows.records[used[0]], rows.counts[used].tolist(), int)


def _types(vm: hotspot.Vm) -> Labels:
    every = hotspot.profile_records(vm)
    cells = every.type_cells()
    stored = every.integers(cells.positions, "word").tolist()
    items = list(zip(stored, cells.is_return.tolist(), strict=True))
    return _lists(vm, every.of_kinds(hotspot.WITH_TYPES), cells.records, items, cache(partial(_type_text, vm)))


def _type_text(vm: hotspot.Vm, item: tuple[int, bool]) -> str:
    cell, is_return = item
    if cell & hotspot.TYPE_UNKNOWN:
        text = "unknown"
    else:
        pointer = cell & ~hotspot.TYPE_NULL_SEEN
        text = vm.names.class_or_address(pointer) if pointer else "none"
    return ("returns " if is_return else "") + text + (" (null seen)" if cell & hotspot.TYPE_NULL_SEEN else "")


def _lists(
    vm: hotspot.Vm, having: NDArray[np.intp], owners: NDArray[np.intp], items: list[T], spell: Callable[[T], Any]
) -> Labels:
    """For each record, a list of the items that it owns; None unless it is among those `having` such a list.

    Many records have the same list, so each distinct one is spelled once.
    """
    bounds = [*np.searchsorted(owners, having).tolist(), len(items)]
    key_of: dict[tuple[T, ...], int] = {}
    keys = np.full(len(hotspot.profile_records(vm).tags), _NO_ROW)
    keys[having] = [key_of.setdefault(tuple(items[start:end]), len(key_of)) for start, end in pairwise(bounds)]
    contents = list(key_of)
    return Labels(keys, lambda key: None if key == _NO_ROW else list(map(spell, contents[key])))


def receivers(vm: hotspot.Vm) -> Table:
    every, rows = hotspot.profile_records(vm), vm.cached(_receiver_rows)
    used = np.nonzero(rows.classes)
    owners = rows.records[used[0]]
    is_cast = np.isin(every.tags[owners], hotspot.TYPE_CHECKS)
    data: dict[str, Any] = profile_columns(vm, owners, rows.positions[used]) | {
        "site": Labels(is_cast.view(np.uint8), ("call", "cast")),
        "klass": Labels(rows.classes[used], partial(or_none, vm.names.klass)),
        "count": rows.counts[used],
    }
    return Table(Receivers.columns, data, rows.findings, _width_notes(every))


def call_sites(vm: hotspot.Vm) -> Table:
    every, rows, names = hotspot.profile_records(vm), vm.cached(_receiver_rows), vm.names
    is_call = np.isin(every.tags[rows.records], hotspot.VIRTUAL_CALLS)
    sites, classes, counts = rows.records[is_call], rows.classes[is_call], rows.counts[is_call]
    others, used = every.counters(every.cell(sites, 0)), np.count_nonzero(classes, axis=1)
    # With every row taken, the further calls were of further classes. With none, the call needed no lookup.
    shapes = np.minimum(used, _MEGAMORPHIC)
    shapes[(others > 0) & (used == every.reader.receiver_rows)] = (
        _MEGAMORPHIC if every.reader.receiver_rows > 1 else _POLYMORPHIC
    )
    shapes[(others > 0) & (used == 0)] = _DIRECT if every.reader.receiver_rows else _UNPROFILED

    def commonest(site: int) -> list[tuple[int, int]]:
        if site == _NO_ROW:
            return []
        pairs = zip(classes[site].tolist(), counts[site].tolist(), strict=True)
        return sorted(((klass, count) for klass, count in pairs if klass), key=lambda pair: -pair[1])

    def class_names(site: int) -> list[str]:
        return [or_none(names.klass, klass) or hex(klass) for klass, _ in commonest(site)]

    keys = np.where(used > 0, np.arange(len(sites)), _NO_ROW)
    data: dict[str, Any] = profile_columns(vm, sites, every.positions[sites]) | {
        "calls": counts.sum(axis=1) + others,
        "shape": Labels(shapes, _SHAPES),
        "receivers": Labels(keys, class_names),
        "counts": Labels(keys, lambda site: [count for _, count in commonest(site)]),
        "others": others,
    }
    return Table(CallSites.columns, data, rows.findings, _width_notes(every)).sort("-calls")


def _width_notes(every: hotspot.ProfileRecords) -> list[str]:
    return [] if every.reader.receiver_rows else [_NO_ROWS]


def _receiver_rows(vm: hotspot.Vm) -> _ReceiverRows:
    every, damage = hotspot.profile_records(vm), Damage()
    reader, sites = every.reader, every.of_kinds(hotspot.WITH_RECEIVERS)
    # The rows follow the count, and each is a class and its count.
    class_cells = 1 + reader.jvmci_cells + 2 * np.arange(reader.receiver_rows)
    positions = every.cell(sites[:, None], class_cells)
    classes = every.integers(positions, "word")
    every.check_classes(classes.ravel(), np.repeat(sites, reader.receiver_rows), positions.ravel(), damage)
    counts = np.where(classes != 0, every.counters(positions + reader.word), 0)
    findings = profile_findings(vm) + belonging_to(Receivers.name, damage.findings)
    return _ReceiverRows(sites, positions, classes, counts, findings)
