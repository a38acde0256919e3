"""The columns of an array whose elements vary, from the parser's bare objects and with no nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from typing import Any

from kaitaistruct import KaitaiStruct

from formatkit.kaitai.deferred import Deferred
from formatkit.kaitai.schema import Schema, spec_name
from formatkit.model.node import ADDRESSES, join_path

_MOST_ROWS = 8192
# A smaller batch would cost more than it saves.
_LEAST_ROWS = 64
_PLAIN = (int, float, str, bytes)


def cells(array: Deferred, rows: range) -> tuple[int, Mapping[str, Callable[[], Any]]]:
    """As `LazyNodes.cells`."""
    values = array.skimmed(rows[:_MOST_ROWS])
    stream, count = array.span.stream, len(values)
    columns: dict[str, list[Any]] = defaultdict(lambda: [None] * count)
    if count < _LEAST_ROWS or not _add_columns(columns, "", dict(enumerate(values)), stream.reading.schema):
        return 0, {}
    columns[ADDRESSES] = [stream.base + array.start_bit(index) // 8 for index in rows[:count]]
    # These elements have no other field.
    return count, defaultdict(
        lambda: lambda: [None] * count, {path: partial(list, each) for path, each in columns.items()}
    )


def _add_columns(columns: dict[str, list[Any]], path: str, values: dict[int, Any], schema: Schema) -> bool:
    """`values` are those of one field, by row. False if one has parameters, which only some trees show."""
    structures: dict[type, dict[int, Any]] = defaultdict(dict)
    for row, value in values.items():
        if isinstance(value, Enum):
            columns[path][row] = spec_name(value.name)
        elif isinstance(value, _PLAIN):
            columns[path][row] = value
        elif isinstance(value, KaitaiStruct):
            structures[type(value)][row] = value
    for parser_class, objects in structures.items():
        if (spec := schema.of(parser_class)).params:
            return False
        for field in (field for field in spec.seq if not field.hidden):
            members = {row: getattr(each, field.attribute, None) for row, each in objects.items()}
            if not _add_columns(columns, join_path(path, field.name), members, schema):
                return False
    return True
