"""Type cells as rows, and as the trees of their Kaitai spec (oops/methodData.hpp, class TypeEntries)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import formatkit
from formatkit import Finding, Input, LazyNodes, Link, Node, lazy, plural, value_text
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.lazy import numpy as np
from formatkit.plugins.hotspot import name_target, profile_columns, profile_findings
from formatkit.plugins.hotspot.type_entry import TypeEntries

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PARSER = lazy.module("formatkit.plugins.hotspot.type_entry.hotspot_type_entry_ksy")
_STATES = ("none", "klass", "unknown")
_ROLES = ("argument", "return", "parameter")
# What each digit of TypeProfileLevel governs.
_LEVEL_DIGITS = ("parameters", "return values", "arguments")


def table(vm: hotspot.Vm) -> formatkit.Table:
    records, damage = hotspot.profile_records(vm), Damage()
    word = records.reader.word
    rows, positions, index, is_return = records.type_cells()
    states, pointers = _split(records.integers(positions, "word"))
    roles = np.where(is_return, _ROLES.index("return"), _ROLES.index("argument"))
    roles[records.tags[rows] == hotspot.Tag.ParametersTypeData] = _ROLES.index("parameter")
    data = profile_columns(vm, rows, positions) | states
    data["role"] = formatkit.Labels(roles, _ROLES)
    data["index"] = np.where(is_return, 0, index)
    data["stack_slot"] = formatkit.Numbers(records.counters(positions - word), ~is_return)
    data["klass"] = formatkit.Labels(pointers, partial(or_none, vm.names.klass))
    records.check_classes(pointers, rows, positions, damage)
    return formatkit.Table(TypeEntries.columns, data, profile_findings(vm) + damage.findings, _level_notes(vm))


def raw_table(input: Input) -> formatkit.Table:
    columns, cells, word = TypeEntries.columns, _raw_cells(input), input.memory.word_size
    count, rest = divmod(cells.stop - cells.start, word)
    states, pointers = _split(input.memory.array(cells.start, count, "word"))
    data = (
        dict.fromkeys((column.name for column in columns), formatkit.Labels(np.zeros(count, np.uint8), [None])) | states
    )
    data["at"] = np.uint64(cells.start) + np.arange(0, count * word, word, dtype=np.uint64)
    data["klass"] = formatkit.Labels(pointers, lambda pointer: f"{pointer:#x}" if pointer else None)
    problem = f"the last cell has only {plural(rest, 'byte')} of {word}; is --word-size right?"
    return formatkit.Table(columns, data, [Finding("error", problem, cells[-1], cells[-1], rest)] if rest else [])


def _split(cells: NDArray[Any]) -> tuple[dict[str, Any], NDArray[Any]]:
    """The columns of the status bits, and the pointers: null where only leftover bits remain."""
    unknown = (cells & hotspot.TYPE_UNKNOWN) != 0
    pointers = np.where(unknown, 0, cells - (cells & (hotspot.TYPE_UNKNOWN | hotspot.TYPE_NULL_SEEN)))
    states = np.where(pointers != 0, _STATES.index("klass"), _STATES.index("none"))
    states[unknown] = _STATES.index("unknown")
    return {"state": formatkit.Labels(states, _STATES), "null_seen": (cells & hotspot.TYPE_NULL_SEEN) != 0}, pointers


def _level_notes(vm: hotspot.Vm) -> list[str]:
    level = vm.flags.number("TypeProfileLevel")
    if not level:
        return ["TypeProfileLevel is 0, so the VM kept no type entries; -XX:TypeProfileLevel=222 profiles all methods"]
    digits = list(zip(_LEVEL_DIGITS, f"{level:03}", strict=False))
    scopes = {"0": "are not profiled", "1": "are profiled only in method-handle code"}
    named = {scope: [kind for kind, given in digits if given == digit] for digit, scope in scopes.items()}
    if not (limits := [f"{', '.join(kinds)} {scope}" for scope, kinds in named.items() if kinds]):
        return []
    return [f"TypeProfileLevel is {level}, so {' and '.join(limits)}; -XX:TypeProfileLevel=222 profiles all methods"]


def tree(vm: hotspot.Vm, at: int) -> Node:
    entry = _entry_node(vm.input, vm, at, "type_entry")
    if found := hotspot.profile_at(vm, at):
        _, profile = found
        entry.add(Node("profile", text=vm.names.profile_title(profile.method), link=Link(at, "hotspot.profile")))
    return entry


def raw_tree(input: Input, at: int | None) -> Node:
    """The cell at an address or, with none, every word of the input."""
    cells = _raw_cells(input)
    if at is not None or len(cells) <= 1:
        return _entry_node(input, None, cells.start if at is None else at, "type_entry")
    entries = LazyNodes(
        len(cells), lambda index: _entry_node(input, None, cells[index], f"[{index}]"), damaged=[len(cells) - 1]
    )
    return Node("type_entries", at=cells.start, size=cells.stop - cells.start, kind="array", children=entries)


def _raw_cells(input: Input) -> range:
    """The address of each word of the input. The last may be cut short."""
    start, word = input.start, input.memory.word_size
    size = input.memory.present(start)
    input.limits.require("count", size // word, "the number of cells")
    return range(start, start + size, word)


def _entry_node(input: Input, vm: hotspot.Vm | None, at: int, name: str) -> Node:
    memory = input.memory
    params = {"big_endian": memory.endian == "big", "word_size": memory.word_size}
    entry = formatkit.parse(_PARSER, memory, at, params=params, name=name, limits=input.limits)
    if entry.get("state"):
        entry.text = " ".join(_words(entry, vm))
    return entry


def _words(entry: Node, vm: hotspot.Vm | None) -> Iterator[str]:
    """As TypeEntries::print_klass prints an entry."""
    state, pointer = str(entry["state"].text), entry["klass"]
    if state == "klass":
        yield (vm and name_target(vm, pointer, "Klass").text) or value_text(pointer)
    else:
        pointer.link, pointer.text = None, "leftover bits" if pointer.value else None
        yield state
    entry["cell"].link = None
    if entry["null_seen"].value:
        yield "(null seen)"
