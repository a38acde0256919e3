"""The receiver rows of calls and casts, one by one and by call site."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import Column, Finding, Input, Labels, Table
from formatkit.jvm.hotspot.damage import Damage
from formatkit.jvm.hotspot.method_data import WITH_RECEIVERS, Tag
from formatkit.jvm.hotspot.profile_records import Positions, profile_records

_SHAPES = ("never run", "monomorphic", "bimorphic", "megamorphic", "direct")
_MEGAMORPHIC, _DIRECT = _SHAPES.index("megamorphic"), _SHAPES.index("direct")


class _Rows(NamedTuple):
    """The records that have receiver rows, and a matrix of their rows for each property of a row."""

    records: Positions
    positions: Positions
    classes: NDArray[Any]
    counts: NDArray[np.int64]
    findings: list[Finding]


def list_receivers(input: Input, columns: Sequence[Column]) -> Table:
    records, rows = profile_records(input), input.cached(_receiver_rows)
    used = np.nonzero(rows.classes)
    owners = rows.records[used[0]]
    data = records.columns(owners, rows.positions[used])
    data |= {
        "site": Labels((records.tags[owners] == Tag.ReceiverTypeData).view(np.uint8), ("call", "cast")),
        "klass": Labels(rows.classes[used], records.class_name),
        "count": rows.counts[used],
    }
    return Table(columns, data, rows.findings)


def list_call_sites(input: Input, columns: Sequence[Column]) -> Table:
    records, rows = profile_records(input), input.cached(_receiver_rows)
    is_call = records.tags[rows.records] != Tag.ReceiverTypeData
    sites, classes, counts = rows.records[is_call], rows.classes[is_call], rows.counts[is_call]
    others, used = records.counters(records.cell(sites, 0)), np.count_nonzero(classes, axis=1)
    # With every row taken, the further calls were of further classes. With none, the call needed no lookup.
    shapes = np.where((others > 0) & (used == classes.shape[1]), _MEGAMORPHIC, np.minimum(used, _MEGAMORPHIC))
    shapes[(others > 0) & (used == 0)] = _DIRECT

    def commonest(site: int) -> list[tuple[int, int]]:
        pairs = zip(classes[site].tolist(), counts[site].tolist(), strict=True)
        return sorted((pair for pair in pairs if pair[0]), key=lambda pair: -pair[1]) if site >= 0 else []

    keys = np.where(used > 0, np.arange(len(sites)), -1)
    data = records.columns(sites, records.positions[sites]) | {
        "calls": counts.sum(axis=1) + others,
        "shape": Labels(shapes, _SHAPES),
        "receivers": Labels(
            keys, lambda site: [records.class_name(klass) or hex(klass) for klass, _ in commonest(site)]
        ),
        "counts": Labels(keys, lambda site: [count for _, count in commonest(site)]),
        "others": others,
    }
    return Table(columns, data, rows.findings).sort("-calls")


def _receiver_rows(input: Input) -> _Rows:
    records, damage = profile_records(input), Damage("hotspot.receiver")
    reader, sites = records.reader, records.of_kinds(WITH_RECEIVERS)
    positions = records.cell(sites[:, None], 1 + reader.jvmci_cells + 2 * np.arange(reader.receiver_rows))
    classes = records.integers(positions, "word")
    records.check_classes(classes.ravel(), np.repeat(sites, reader.receiver_rows), positions.ravel(), damage)
    counts = np.where(classes != 0, records.counters(positions + reader.word), 0)
    return _Rows(sites, positions, classes, counts, records.findings + damage.findings)
