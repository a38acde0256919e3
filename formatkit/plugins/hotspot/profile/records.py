"""A row for each record of each profile."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from formatkit import Column, Input, Labels, Numbers, Table
from formatkit.jvm.hotspot.method_data import PARTS, WITH_COUNT, Tag, trap_text
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.profile_records import ProfileRecords, profile_records


def list_records(input: Input, columns: Sequence[Column]) -> Table:
    records = profile_records(input)
    vm, every = records.vm, np.arange(len(records.tags))

    def counter(cell: int, *tags: Tag) -> Numbers:
        return Numbers(records.counters(records.cell(every, cell)), np.isin(records.tags, tags))

    flags = records.integers(records.positions + 1, "u1")
    if vm.layouts.find("DataLayout", "_header._struct._traps"):
        traps = records.integers(records.positions + 4, "u4")
    else:
        traps, flags = np.divmod(flags, 16)
    first_cells = records.integers(records.cell(every, 0), "word")
    data = records.columns(every, records.positions)
    data |= {
        "part": Labels(records.parts, PARTS),
        "offset": records.offsets - records.reader.data_at,
        "kind": Labels(records.tags, lambda tag: Tag(tag).name),
        "count": counter(0, *WITH_COUNT),
        "taken": counter(0, Tag.JumpData, Tag.BranchData),
        "not_taken": counter(2, Tag.BranchData),
        "cases": Labels(np.where(records.tags == Tag.MultiBranchData, every, -1), partial(_cases, records)),
        "flags": flags,
        "trap": Labels(traps, partial(trap_text, vm)),
        "trap_method": Labels(
            np.where(records.tags == Tag.SpeculativeTrapData, first_cells, 0), partial(readable, vm.names.title)
        ),
    }
    return Table(columns, data, records.findings)


def _cases(records: ProfileRecords, record: int) -> list[int] | None:
    if record < 0:
        return None
    switch = np.array([record])
    (length,) = records.counters(records.cell(switch, 0))
    counts: list[int] = records.counters(records.cell(switch, np.arange(1, length + 1, 2))).tolist()
    return counts
