"""Stack maps as rows, a frame each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from formatkit import MEMBER, Finding, Input, Labels, Options, Table, lazy
from formatkit.lazy import numpy as np
from formatkit.plugins.stackmap import StackMaps
from formatkit.plugins.stackmap.decoder import raw_table
from formatkit.plugins.stackmap.frames import FRAME_KINDS, Frames, Types, surplus
from formatkit.plugins.stackmap.provider import Dialect, PackedStackMaps, StackMap, providers

if TYPE_CHECKING:
    from formatkit.plugins.stackmap import bulk
else:
    bulk = lazy.module("formatkit.plugins.stackmap.bulk")

_FRAMES_A_BATCH = 16_384
_FEW_FRAMES = 1000


def batches(input: Input, options: Options) -> Iterator[Table]:
    batch = _Batch()
    for found in _tables_and_rows(input, options["dialect"]):
        if isinstance(found, Table):
            if batch.tables or batch.frames.findings:
                yield batch.rows(input)
                batch = _Batch()
            yield found
            continue
        batch.add(found)
        if len(batch.frames.at) >= _FRAMES_A_BATCH:
            yield batch.rows(input)
            batch = _Batch()
    yield batch.rows(input)


def _tables_and_rows(input: Input, dialect: Dialect) -> Iterator[StackMap | Finding | Table]:
    """Each pack comes as its rows if it can be read in bulk, and otherwise as its tables."""
    if not providers(input):
        yield raw_table(input, dialect)
    for provider in providers(input):
        with input.registry.blaming(provider):
            for found in provider.packed_stack_maps(input):
                if isinstance(found, PackedStackMaps):
                    yield from _unpacked(input, found)
                else:
                    yield found


def _unpacked(input: Input, pack: PackedStackMaps) -> Iterable[StackMap | Finding | Table]:
    if (frames := bulk.read_frames(pack)) is None:
        return pack.one_by_one()
    data = {
        "at": pack.at[frames.table] + frames.offset.astype(np.uint64),
        "class": pack.class_name.take(frames.table),
        "method": pack.method.take(frames.table),
        "signature": pack.signature.take(frames.table),
        "member": pack.member.take(frames.table),
        "pc": frames.pc,
        "kind": Labels(frames.frame_type, FRAME_KINDS),
        "frame_type": frames.frame_type,
        "locals": frames.locals,
        "stack": frames.stack,
    }
    return [_rows(input, data)]


class _Batch:
    """Tables that are read one by one."""

    def __init__(self) -> None:
        self.frames = Frames()
        self.tables: list[StackMap] = []
        # 0, and then the number of frames up to the end of each table.
        self._ends = [0]

    def add(self, table: StackMap | Finding) -> None:
        if isinstance(table, Finding):
            self.frames.findings.append(table)
            return
        size = self.frames.read(table)
        if size != len(table.data):
            self.frames.findings += surplus(table, size)
        self.tables.append(table)
        self._ends.append(len(self.frames.at))

    def rows(self, input: Input) -> Table:
        frames, tables = self.frames, self.tables
        table_of = [number for number, (start, end) in enumerate(pairwise(self._ends)) for _ in range(end - start)]
        data = {
            "at": frames.at,
            "class": _labels(table_of, [table.class_name for table in tables]),
            "method": _labels(table_of, [table.method for table in tables]),
            "signature": _labels(table_of, [table.signature for table in tables]),
            "member": _labels(table_of, [table.member for table in tables]),
            "pc": frames.pc,
            "kind": _labels(frames.frame_type, FRAME_KINDS),
            "frame_type": frames.frame_type,
            "locals": _type_lists(frames.locals),
            "stack": _type_lists(frames.stack),
        }
        return _rows(input, data, frames.findings)


def _labels(keys: list[int], labels: Sequence[Any]) -> Labels | list[Any]:
    """The few frames of one class need no numpy."""
    if len(keys) <= _FEW_FRAMES:
        return [labels[key] for key in keys]
    return Labels(np.array(keys, np.intp), labels)


def _type_lists(cells: list[Types]) -> Labels | list[Any]:
    key_of = {types: key for key, types in enumerate(dict.fromkeys(cells))}
    return _labels(list(map(key_of.__getitem__, cells)), list(map(list, key_of)))


def _rows(input: Input, data: dict[str, Any], findings: Iterable[Finding] = ()) -> Table:
    columns = [column for column in StackMaps.columns if input.source.archive or column != MEMBER]
    return Table(columns, data, findings)
