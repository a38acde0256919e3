"""Where objects keep their references, as each kind of Klass's oop_oop_iterate finds them."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit.errors import BadDataError
from formatkit.jvm.damage import Damage
from formatkit.jvm.hotspot.heap.headers import WINDOW_SIZE
from formatkit.jvm.hotspot.heap.object_classes import Addresses, Form, HeapObjects, ObjectClass, object_classes
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.metadata import runs
from formatkit.jvm.hotspot.spaces import heap_range
from formatkit.jvm.hotspot.vm import Vm

_CELLS_A_BATCH = 1 << 17
_WIDEST_READ = 4 * WINDOW_SIZE
_OOP_MAP_BLOCK_SIZE = 8
_JDK_8_TABLE_ALIGNMENT = 8
_REFERENCE = "java/lang/ref/Reference"
_KEEP_THEIR_REFERENTS = {"java/lang/ref/SoftReference", "java/lang/ref/FinalReference"}


class Strength(IntEnum):
    """A SOFT reference is a soft or a final one. A GUESSED one is a word of a stack that looks like a reference."""

    STRONG = 0
    SOFT = 1
    GUESSED = 2


class References(NamedTuple):
    """`owners` are indexes into the objects, in order. `cells` are where the references lie. None is null."""

    owners: NDArray[np.intp]
    cells: Addresses
    targets: Addresses
    strengths: NDArray[np.uint8]


class ReferenceReader:
    """Weak and phantom references keep nothing alive, and are left out. `damage` has the classes that are amiss.

    An object has the references that its class's oop map gives, and then a run: its elements, statics or stack.
    """

    def __init__(self, vm: Vm, damage: Damage) -> None:
        self._vm = vm
        self._damage = damage
        self._objects = oops(vm)
        self._classes = object_classes(vm)
        # By class, its part of the two tables below. A count of -1 is not read yet.
        self._firsts = np.zeros(0, np.int64)
        self._counts = np.zeros(0, np.int64)
        self._offsets = np.zeros(1, np.int64)
        self._strengths = np.zeros(1, np.uint8)

    def of(self, objects: HeapObjects) -> Iterator[References]:
        """In batches of bounded size, however long an array is."""
        self._learn(objects.classes)
        mapped = self._counts[objects.classes]
        run_starts, run_lengths, run_strengths = self._runs(objects)
        ends = np.cumsum(mapped + run_lengths)
        starts = ends - mapped - run_lengths
        for low in range(0, int(ends[-1]) if len(ends) else 0, _CELLS_A_BATCH):
            high = low + _CELLS_A_BATCH
            part = slice(ends.searchsorted(low, side="right"), starts.searchsorted(high))
            owners, places = runs(ends[part].clip(max=high) - starts[part].clip(min=low))
            places[owners == 0] += low - starts[part.start]
            owners += part.start

            in_run = places - mapped[owners]
            is_mapped = in_run < 0
            rows = np.where(is_mapped, self._firsts[objects.classes[owners]] + places, 0)
            offsets = run_starts[owners] + in_run * self._objects.reference_size
            cells = objects.addresses[owners] + np.where(is_mapped, self._offsets[rows], offsets)
            strengths = np.where(is_mapped, self._strengths[rows], run_strengths[owners])
            targets = self._read(cells, strengths)
            kept = np.flatnonzero(targets)
            yield References(owners[kept], cells[kept], targets[kept], strengths[kept])

    def _runs(self, objects: HeapObjects) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint8]]:
        vm, classes = self._vm, self._classes
        forms = classes.forms[objects.classes]
        starts = classes.base_sizes[objects.classes].astype(np.int64)
        lengths = np.where(forms == Form.REFERENCE_ARRAY, objects.lengths, 0).astype(np.int64)
        strengths = np.zeros(len(forms), np.uint8)
        cells_a_word = vm.memory.word_size // self._objects.reference_size

        def ints(chosen: NDArray[np.intp], offset: int) -> NDArray[np.int64]:
            return vm.memory.gather(objects.addresses[chosen] + offset, "i4").values.astype(np.int64)

        if len(mirrors := np.flatnonzero(forms == Form.MIRROR)):
            counts = ints(mirrors, vm.layouts.static("java_lang_Class", "_static_oop_field_count_offset"))
            lengths[mirrors] = counts.clip(0, objects.lengths[mirrors] * cells_a_word)
        if len(chunks := np.flatnonzero(forms == Form.STACK_CHUNK)):
            fields = self._objects.fields(classes.rows[objects.classes[chunks[0]]].klass)
            size = ints(chunks, fields["size"].offset).clip(0, objects.lengths[chunks])
            top = ints(chunks, fields["sp"].offset).clip(0, size)
            starts[chunks] += top * vm.memory.word_size
            lengths[chunks] = (size - top) * cells_a_word
            strengths[chunks] = Strength.GUESSED
        return starts, lengths, strengths

    def _read(self, cells: Addresses, strengths: NDArray[np.uint8]) -> Addresses:
        targets = decode_references(self._vm, _integers(self._vm, cells, self._objects.reference_size))
        word = self._vm.memory.word_size
        # A chunk's frames have whole words until a collection compresses them.
        if self._objects.narrow_oops and len(guessed := np.flatnonzero(strengths == Strength.GUESSED)):
            guessed = guessed[cells[guessed] % word == 0]
            heap, words = heap_range(self._vm), _integers(self._vm, cells[guessed], word).astype(np.int64)
            is_whole = (words >= heap.start) & (words < heap.stop)
            targets[guessed[is_whole]] = words[is_whole]
        return targets

    def _learn(self, classes: NDArray[np.int32]) -> None:
        if added := len(self._classes.rows) - len(self._counts):
            self._firsts = np.pad(self._firsts, (0, added))
            self._counts = np.pad(self._counts, (0, added), constant_values=-1)
        new: list[tuple[int, Strength]] = []
        for index in np.unique(classes[self._counts[classes] < 0]).tolist():
            row = self._classes.rows[index]
            what = f"the references in instances of {self._classes.name(index)} are left out"
            cells = self._damage.attempt(what, None, self._mapped, row) or []
            self._firsts[index], self._counts[index] = len(self._offsets) + len(new), len(cells)
            new += cells
        if new:
            self._offsets = np.append(self._offsets, [offset for offset, _ in new])
            self._strengths = np.append(self._strengths, np.array([strength for _, strength in new], np.uint8))

    def _mapped(self, row: ObjectClass) -> list[tuple[int, Strength]]:
        if row.element:
            return []
        vm = self._vm
        cells = dict.fromkeys(reference_offsets(vm, row), Strength.STRONG)
        if vm.layouts.read(row.klass, "InstanceKlass", "_reference_type"):
            # InstanceRefKlass::update_nonstatic_oop_maps takes the fields that a collector treats apart out of the map.
            lineage = {vm.names.klass(klass): klass for klass in self._objects.superclasses(row.klass)}
            fields = self._objects.fields(lineage[_REFERENCE]) if _REFERENCE in lineage else {}
            if "next" in fields:
                cells[fields["next"].offset] = Strength.STRONG
            if "referent" in fields and lineage.keys() & _KEEP_THEIR_REFERENTS:
                cells[fields["referent"].offset] = Strength.SOFT
        return list(cells.items())


def reference_offsets(vm: Vm, row: ObjectClass) -> Iterator[int]:
    """From an instance class's OopMapBlocks, which follow its vtable and its itable. The VM's own fields are there."""
    word, objects = vm.memory.word_size, oops(vm)
    sizes = [vm.layouts.read(row.klass, "InstanceKlass", name) * word for name in ("_vtable_len", "_itable_len")]
    sizes.append(vm.layouts.struct("InstanceKlass").size)
    alignment = _JDK_8_TABLE_ALIGNMENT if vm.jdk == 8 else word
    first = row.klass + sum(size + (-size % alignment) for size in sizes)
    end = first + vm.layouts.read(row.klass, "InstanceKlass", "_nonstatic_oop_map_size") * word
    lowest = objects.header_size
    for block in range(first, end, _OOP_MAP_BLOCK_SIZE):
        offset, count = vm.memory.array(block, 2, "u4").tolist()
        offsets = range(offset, offset + count * objects.reference_size, objects.reference_size)
        if not lowest <= offset < offsets.stop <= row.base_size or offset % objects.reference_size:
            raise BadDataError(f"its oop map has {count:,} references at offset {offset:,}", block, _OOP_MAP_BLOCK_SIZE)
        lowest = offsets.stop
        yield from offsets


def decode_references(vm: Vm, stored: NDArray[Any]) -> Addresses:
    """The addresses that references in the heap stand for; 0 for null."""
    addresses = stored.astype(np.int64)
    if narrow := oops(vm).narrow_oops:
        addresses <<= narrow.shift
        if narrow.base:
            addresses += np.where(stored, narrow.base, 0)
    return addresses


def _integers(vm: Vm, cells: Addresses, size: int) -> NDArray[Any]:
    """0 where the dump lacks them, which a walk reports."""
    low, high = (int(cells.min()), int(cells.max()) + size) if len(cells) else (0, 0)
    if high - low > _WIDEST_READ:
        return vm.memory.gather(cells, f"u{size}").values
    data = vm.memory.peek(low, high - low).data
    return np.frombuffer(data, vm.memory.dtype(f"u{size}"))[(cells - low) // size]
