"""A type cell as a tree, from its Kaitai spec."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Input, LazyNodes, Link, Node, parse, value_text
from formatkit.jvm.hotspot.profiles import FORMAT as PROFILE
from formatkit.jvm.hotspot.profiles import profile_at, profile_title
from formatkit.jvm.hotspot.vm import Vm, require_vm
from formatkit.plugins.hotspot.links import name_target
from formatkit.plugins.hotspot.type_entry import hotspot_type_entry_ksy


def decode(input: Input, at: int) -> Node:
    vm = require_vm(input)
    entry = entry_node(input, vm, at, "type_entry")
    if found := profile_at(input, at):
        entry.add(Node("profile", text=profile_title(vm, found[1].method), link=Link(at, PROFILE)))
    return entry


def decode_raw(input: Input, at: int | None) -> Node:
    """The cell at an address or, with none, every word of the input."""
    cells = raw_cells(input)
    if at is not None or len(cells) <= 1:
        return entry_node(input, None, cells.start if at is None else at, "type_entry")
    entries = LazyNodes(
        len(cells), lambda index: entry_node(input, None, cells[index], f"[{index}]"), damaged=[len(cells) - 1]
    )
    return Node("type_entries", at=cells.start, size=cells.stop - cells.start, kind="array", children=entries)


def raw_cells(input: Input) -> range:
    """The address of each word of the input. The last may be cut short."""
    start, word = input.start, input.memory.word_size
    size = input.memory.present(start)
    input.limits.require("count", size // word, "the number of cells")
    return range(start, start + size, word)


def entry_node(input: Input, vm: Vm | None, at: int, name: str) -> Node:
    memory = input.memory
    params = {"big_endian": memory.endian == "big", "word_size": memory.word_size}
    entry = parse(hotspot_type_entry_ksy, memory, at, params=params, name=name, limits=input.limits)
    if entry.get("state"):
        entry.text = " ".join(_words(entry, vm))
    return entry


def _words(entry: Node, vm: Vm | None) -> Iterator[str]:
    """As HotSpot prints an entry."""
    state, pointer = str(entry["state"].text), entry["klass"]
    if state == "klass":
        yield (vm and name_target(vm, pointer, "Klass").text) or value_text(pointer)
    else:
        pointer.link, pointer.text = None, "leftover bits" if pointer.value else None
        yield state
    entry["cell"].link = None
    if entry["null_seen"].value:
        yield "(null seen)"
