"""A row for each type cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formatkit import Column, Finding, Input, Labels, Numbers, Table, plural
from formatkit.jvm.hotspot.damage import Damage
from formatkit.jvm.hotspot.method_data import WITH_TYPES, Tag
from formatkit.jvm.hotspot.methods import runs
from formatkit.jvm.hotspot.profile_records import profile_records
from formatkit.jvm.hotspot.vm import Vm
from formatkit.plugins.hotspot.type_entry.tree import raw_cells

_NULL_SEEN, _UNKNOWN = 1, 2
_STATES = ("none", "klass", "unknown")
_ROLES = ("argument", "return", "parameter")
# What each digit of TypeProfileLevel governs.
_LEVEL_DIGITS = ("parameters", "return values", "arguments")


def list_entries(input: Input, columns: Sequence[Column]) -> Table:
    records, damage = profile_records(input), Damage("hotspot.type-entry")
    word, typed = records.reader.word, records.of_kinds(WITH_TYPES)
    # A block is pairs of a stack slot and a type, and then a lone type if a return value is profiled.
    blocks = records.positions[typed] + np.array(records.reader.fixed_sizes)[records.tags[typed]]
    lengths = records.counters(blocks - word)
    block, index = runs((lengths + 1) // 2)
    is_return = 2 * index + 1 == lengths[block]
    rows, positions = typed[block], blocks[block] + (2 * index + ~is_return) * word
    states, pointers = _split(records.integers(positions, "word"))
    roles = np.where(records.tags[rows] == Tag.ParametersTypeData, _ROLES.index("parameter"), is_return)
    data = records.columns(rows, positions) | states
    data["role"] = Labels(roles, _ROLES)
    data["index"] = np.where(is_return, 0, index)
    data["stack_slot"] = Numbers(records.counters(positions - word), ~is_return)
    data["klass"] = Labels(pointers, records.class_name)
    records.check_classes(pointers, rows, positions, damage)
    return Table(columns, data, records.findings + damage.findings, _level_notes(records.vm))


def list_raw(input: Input, columns: Sequence[Column]) -> Table:
    cells, word = raw_cells(input), input.memory.word_size
    count, rest = divmod(cells.stop - cells.start, word)
    states, pointers = _split(input.memory.array(cells.start, count, "word"))
    data = dict.fromkeys((column.name for column in columns), Labels(np.zeros(count, np.uint8), [None])) | states
    data["at"] = np.uint64(cells.start) + np.arange(0, count * word, word, dtype=np.uint64)
    data["klass"] = Labels(pointers, lambda pointer: f"{pointer:#x}" if pointer else None)
    problem = f"the last cell has only {plural(rest, 'byte')} of {word}; is --word-size right?"
    return Table(columns, data, [Finding("error", problem, cells[-1], cells[-1], rest)] if rest else [])


def _split(cells: NDArray[Any]) -> tuple[dict[str, Any], NDArray[Any]]:
    """The columns of the status bits, and the pointers: null where only leftover bits remain."""
    unknown = cells & _UNKNOWN != 0
    pointers = np.where(unknown, 0, cells >> 2 << 2)
    states = np.where(unknown, _STATES.index("unknown"), pointers != 0)
    return {"state": Labels(states, _STATES), "null_seen": cells & _NULL_SEEN != 0}, pointers


def _level_notes(vm: Vm) -> list[str]:
    level = vm.flags.number("TypeProfileLevel")
    if not level:
        return ["TypeProfileLevel is 0, so the VM kept no type entries; -XX:TypeProfileLevel=222 profiles all methods"]
    digits = list(zip(_LEVEL_DIGITS, f"{level:03}", strict=False))
    scopes = {"0": "are not profiled", "1": "are profiled only in method-handle code"}
    named = {scope: [kind for kind, given in digits if given == digit] for digit, scope in scopes.items()}
    if not (limits := [f"{', '.join(kinds)} {scope}" for scope, kinds in named.items() if kinds]):
        return []
    return [f"TypeProfileLevel is {level}, so {' and '.join(limits)}; -XX:TypeProfileLevel=222 profiles all methods"]
