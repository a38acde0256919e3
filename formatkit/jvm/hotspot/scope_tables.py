"""The scopes of many nmethods at once, as arrays. It is the bulk form of DebugInfo, which explains any damage."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from formatkit.jvm.damage import Unreadable
from formatkit.jvm.hotspot import scopes
from formatkit.jvm.hotspot.const_method import excluded_bytes
from formatkit.jvm.hotspot.metadata import MethodNames, runs
from formatkit.jvm.hotspot.nmethods import NMethod
from formatkit.jvm.hotspot.scopes import FIRST_BCI, has_object_properties, location_types, marks_root_objects
from formatkit.jvm.hotspot.streams import CompressedStreams, padded_bytes
from formatkit.jvm.hotspot.vm import Vm
from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.jvm.hotspot.streams import Integers, Rows

_NONE = -1
_INTEGERS_A_SCOPE = 6


class ScopeTable:
    """A row for each method of each chain of some nmethods, in order of nmethod, pc and depth.

    By row: `owners` is the position of the nmethod, `at` the PcDesc, and `method_numbers` the position in `methods`
    and `names`. A chain ends where it can't be read. `suspects` marks the nmethods that may have `DebugInfo.faults`.
    """

    def __init__(self, vm: Vm, nmethods: Sequence[NMethod]) -> None:
        self._vm = vm
        self._nmethods = nmethods
        self.suspects = np.zeros(len(nmethods), np.bool_)
        tables, parts, cells = self._read_sections()
        # The scopes data of all lie end to end, and a position is an index into that.
        self._data = np.frombuffer(b"".join(parts), np.uint8)
        self._sizes = np.array([len(part) for part in parts], np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        owners, at, pcs, positions = self._read_pc_descs(tables)
        descs, self.depths, numbers = self._read_chains(owners, positions, cells)
        self.owners, self.at, self.pcs = owners[descs], at[descs], pcs[descs]
        self.method_numbers, self.bcis = self._method_numbers[numbers], self._bcis[numbers]

    def extents(self) -> Iterator[range]:
        """The scopes data of each, without its padding. A scope is written after its lists, so one comes last."""
        ends = np.where(self.suspects, self._sizes, 0)
        np.maximum.at(ends, self._scope_owners, self._scope_ends - self._starts[self._scope_owners])
        for nmethod, end in zip(self._nmethods, ends.tolist(), strict=True):
            yield nmethod.sections.get("scopes_data", range(0))[:end]

    def check_values(self) -> None:
        """Goes through the locals, expressions, monitors and eliminated objects too, and adds to the suspects."""
        of_locals, of_expressions, of_monitors = self._list_offsets
        owners = self._scope_owners
        holders = np.concatenate([owners, owners, self._object_owners])
        self._check_lists(holders, np.concatenate([of_locals, of_expressions, self._object_offsets]), False)
        self._check_lists(owners, of_monitors, True)

    def _read_sections(self) -> tuple[list[bytes], list[bytes], list[bytes]]:
        """Each nmethod's PcDescs, scopes data and metadata."""
        memory, size = self._vm.memory, self._vm.layouts.struct("PcDesc").size
        tables, parts, cells = [], [], []
        for position, nmethod in enumerate(self._nmethods):
            table = part = metadata = b""
            if records := nmethod.sections.get("scopes_pcs"):
                try:
                    section = nmethod.sections["metadata"]
                    metadata = memory.read(section.start, len(section) - len(section) % memory.word_size)
                    part = padded_bytes(memory, nmethod.sections.get("scopes_data", range(0)))
                    table = memory.read(records.start, len(records) - len(records) % size)
                except Unreadable:
                    self.suspects[position] = True
            tables.append(table)
            parts.append(part)
            cells.append(metadata)
        return tables, parts, cells

    def _read_pc_descs(self, tables: list[bytes]) -> tuple[Rows, NDArray[np.uint64], NDArray[np.uint64], Integers]:
        """For each that has a scope: its nmethod, its address, its pc and the position of that scope."""
        layouts, nmethods = self._vm.layouts, self._nmethods
        size, integer = layouts.struct("PcDesc").size, self._vm.memory.dtype("i4")
        records = np.frombuffer(b"".join(tables), integer).reshape(-1, size // integer.itemsize)
        columns = (layouts.offset("PcDesc", name) // integer.itemsize for name in scopes.PC_DESC_FIELDS)
        pc_offsets, offsets, object_offsets, _ = (records[:, column].astype(np.int64) for column in columns)
        owners, places = runs(np.array([len(table) // size for table in tables]))

        content_sizes = np.array([len(nmethod.content) for nmethod in nmethods], np.int64)
        outside = (pc_offsets < -1) | (pc_offsets > content_sizes[owners] + 1)
        out_of_order = (places > 0) & (pc_offsets < np.roll(pc_offsets, 1))
        described = (offsets > 0) & (offsets < self._sizes[owners])
        has_objects = (object_offsets > 0) & (object_offsets < self._sizes[owners])
        leads_outside = ((offsets != 0) & ~described) | ((object_offsets != 0) & ~has_objects)
        self.suspects[owners[outside | out_of_order | leads_outside]] = True
        self._object_owners, self._object_offsets = owners[has_objects], object_offsets[has_objects]

        owners = owners[described]
        firsts = np.array([nmethod.sections.get("scopes_pcs", range(0)).start for nmethod in nmethods], np.uint64)
        codes = np.array([nmethod.code.start for nmethod in nmethods], np.uint64)
        at = firsts[owners] + (places[described] * size).astype(np.uint64)
        pcs = codes[owners] + pc_offsets[described].view(np.uint64)
        return owners, at, pcs, self._starts[owners] + offsets[described]

    def _read_chains(self, owners: Rows, positions: Integers, cells: list[bytes]) -> tuple[Rows, Rows, Rows]:
        """For each row, the number of its PcDesc, its depth and the number of its scope."""
        numbers_by_position, senders = self._read_scopes(owners, positions, cells)
        levels = []
        descs, numbers = np.arange(len(positions)), numbers_by_position[positions]
        lengths, total = np.zeros(len(positions), np.intp), 0
        while (goes_on := numbers != _NONE).any():
            descs, numbers = descs[goes_on], numbers[goes_on]
            levels.append((descs, numbers))
            lengths[descs] += 1
            total += len(descs)
            self._vm.limits.require("count", total, "the number of inlined scopes")
            numbers = senders[numbers]
        by_row, firsts = np.zeros(total, np.intp), np.cumsum(lengths) - lengths
        for depth, (descs, numbers) in enumerate(levels):
            by_row[firsts[descs] + depth] = numbers
        return *runs(lengths), by_row

    def _read_scopes(self, owners: Rows, positions: Integers, cells: list[bytes]) -> tuple[NDArray[np.int32], Rows]:
        """Reads each scope once, though many chains share it, and numbers the sound ones.

        Returns the number at each position, and the number of each scope's caller.
        """
        cell_counts = np.array([len(part) // self._vm.memory.word_size for part in cells], np.int64)
        numbers = np.full(len(self._data), _NONE, np.int32)
        found, count = [], 0
        while True:
            positions, firsts = np.unique(positions, return_index=True)
            is_new = numbers[positions] == _NONE
            positions, owners = positions[is_new], owners[firsts[is_new]]
            streams, every = self._streams(positions), np.arange(len(positions))
            sender, index, bci, *lists = (streams.read_int(every) for _ in range(_INTEGERS_A_SCOPE))
            starts, sizes = self._starts[owners], self._sizes[owners]
            sound = streams.sound & (streams.positions <= starts + sizes) & (sender < positions - starts)
            sound &= (index <= cell_counts[owners]) & (np.maximum.reduce(lists) < sizes)
            self.suspects[owners[~sound]] = True
            found.append([column[sound] for column in (owners, streams.positions, sender, index, bci, *lists)])
            numbers[positions[sound]] = np.arange(count, count := count + int(sound.sum()))
            has_caller = sound & (sender != 0)
            if not has_caller.any():
                break
            positions, owners = (starts + sender)[has_caller], owners[has_caller]
        owners, self._scope_ends, sender, index, bci, *self._list_offsets = map(
            np.concatenate, zip(*found, strict=True)
        )
        self._scope_owners, self._bcis = owners, (bci + FIRST_BCI).astype(np.int32)
        # The cell in front stands for index 0.
        null = bytes(self._vm.memory.word_size)
        pointers = np.frombuffer(b"".join([null, *cells]), self._vm.memory.dtype("word")).astype(np.uint64)
        firsts = np.cumsum(cell_counts) - cell_counts
        self._name_methods(pointers, np.where(index != 0, firsts[owners] + index, 0), sender == 0)
        return numbers, np.where(sender != 0, numbers[self._starts[owners] + sender], _NONE)

    def _name_methods(self, pointers: NDArray[np.uint64], cells: Rows, is_outermost: NDArray[np.bool_]) -> None:
        """`cells` has, for each scope, the position of its method among the `pointers`."""
        vm, owners = self._vm, self._scope_owners
        own = np.array([nmethod.method for nmethod in self._nmethods], np.uint64)[owners]
        # A zombie's methods may have been unloaded.
        cells = np.where(own != 0, cells, 0)
        used = np.flatnonzero(np.bincount(cells))
        self.methods = np.unique(pointers[used])
        self._method_numbers = np.searchsorted(self.methods, pointers)[cells]
        self.names = MethodNames(vm, self.methods)
        unnamed = self.methods == 0
        unnamed[self.names.unreadable] = True
        code_sizes = np.maximum(vm.objects("Method", self.methods)._constMethod._code_size.values(), 1)
        wrong = unnamed[self._method_numbers] | (is_outermost & (pointers[cells] != own))
        wrong |= (self._bcis < FIRST_BCI) | (self._bcis >= code_sizes[self._method_numbers])
        self.suspects[owners[wrong & (own != 0)]] = True

    def _streams(self, positions: Integers) -> CompressedStreams:
        return CompressedStreams(self._data, positions, excluded_bytes(self._vm) if len(positions) else 0)

    def _check_lists(self, owners: Rows, offsets: Integers, of_monitors: bool) -> None:
        """Each step reads one value of every list that has more. An object's fields lengthen the list that it is in."""
        owners, offsets = owners[offsets != 0], offsets[offsets != 0]
        positions, firsts = np.unique(self._starts[owners] + offsets, return_index=True)
        owners, streams, rows = owners[firsts], self._streams(positions), np.arange(len(positions))
        word = self._vm.memory.word_size
        oop_counts = np.array([len(nmethod.sections["oops"]) // word for nmethod in self._nmethods], np.int64)[owners]
        ends, remaining = (self._starts + self._sizes)[owners], streams.read_int(rows)
        while True:
            streams.sound[rows[streams.positions[rows] + remaining[rows] > ends[rows]]] = False
            rows = rows[streams.sound[rows] & (remaining[rows] > 0)]
            if not len(rows):
                break
            remaining[rows] -= 1
            if of_monitors:
                self._pass_locations(streams, rows)
            objects, merges = self._pass_values(streams, rows, oop_counts)
            nested = np.concatenate([objects, merges])
            if of_monitors:
                # A monitor's owner only names an object, which is spelt out with the others.
                streams.sound[nested] = False
                streams.positions[rows] += 1
            elif len(nested):
                self._pass_heads(streams, objects, merges, oop_counts)
                remaining[nested] += streams.read_int(nested)
        self.suspects[owners[~streams.sound]] = True

    def _pass_values(self, streams: CompressedStreams, rows: Rows, oop_counts: Integers) -> tuple[Rows, Rows]:
        """Reads a value of each stream. Returns those that have only begun an object, and those with a merge."""
        codes = streams.read_int(rows)
        streams.sound[rows[codes > scopes.MERGE]] = False
        self._pass_locations(streams, rows[codes == scopes.LOCATION])
        others = (codes != scopes.LOCATION) & (codes != scopes.MARKER)
        rows, codes = rows[others], codes[others]
        numbers = streams.read_int(rows)
        streams.sound[rows[(codes == scopes.OOP) & (numbers > oop_counts[rows])]] = False
        streams.read_int(rows[(codes == scopes.LONG) | (codes == scopes.DOUBLE)])
        return rows[(codes == scopes.OBJECT) | (codes == scopes.BOX)], rows[codes == scopes.MERGE]

    def _pass_heads(self, streams: CompressedStreams, objects: Rows, merges: Rows, oop_counts: Integers) -> None:
        """Reads what lies between the id and the list: a class and any properties, or a selector and a pointer."""
        streams.positions[objects] += self._vm.cached(marks_root_objects)
        every = np.concatenate([objects, merges])
        for rows in (every, every if has_object_properties(self._vm) else merges):
            streams.sound[np.concatenate(self._pass_values(streams, rows, oop_counts))] = False

    def _pass_locations(self, streams: CompressedStreams, rows: Rows) -> None:
        types = streams.read_int(rows) & scopes.TYPE_MASK
        streams.sound[rows[types >= len(location_types(self._vm))]] = False
