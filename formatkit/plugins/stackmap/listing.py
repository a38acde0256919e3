"""Every frame, a row each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from formatkit import MEMBER, Column, Finding, Input, Labels, Table
from formatkit.plugins.stackmap.checks import surplus
from formatkit.plugins.stackmap.finder import all_tables
from formatkit.plugins.stackmap.frames import FRAME_KINDS, Frames, Types
from formatkit.plugins.stackmap.provider import Dialect


def list_frames(input: Input, columns: Sequence[Column], dialect: Dialect) -> Table:
    frames = Frames()
    methods, ends = [], [0]
    for table in all_tables(input, dialect):
        if isinstance(table, Finding):
            frames.findings.append(table)
            continue
        size = frames.read(table)
        if size != len(table.data):
            frames.findings += surplus(table, size)
        methods.append((table.class_name, table.method, table.signature, table.member))
        ends.append(len(frames.at))

    method_of = np.repeat(np.arange(len(methods)), np.diff(ends))
    frame_types = np.array(frames.frame_type, np.int64)
    names = ("class", "method", "signature", "member")
    data: dict[str, Any] = {
        **{name: Labels(method_of, [method[part] for method in methods]) for part, name in enumerate(names)},
        "at": np.array(frames.at, np.uint64),
        "pc": np.array(frames.pc, np.int64),
        "kind": Labels(frame_types, FRAME_KINDS),
        "frame_type": frame_types,
        "locals": _type_lists(frames.locals),
        "stack": _type_lists(frames.stack),
    }
    return Table([column for column in columns if input.source.archive or column != MEMBER], data, frames.findings)


def _type_lists(cells: list[Types]) -> Labels:
    distinct = list(dict.fromkeys(cells))
    key_of = {types: key for key, types in enumerate(distinct)}
    return Labels(np.fromiter(map(key_of.__getitem__, cells), np.intp, len(cells)), lambda key: list(distinct[key]))
