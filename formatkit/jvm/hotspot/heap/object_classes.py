"""Many objects as arrays, and their classes as a table that gives their sizes (oops/klass.hpp, oopDesc::size)."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.classes import all_classes, well_known_class
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.vm import Vm

Addresses = NDArray[np.int64]
Indexes = NDArray[np.int32]

STACK_CHUNK_CLASS = "jdk/internal/vm/StackChunk"

# A layout helper that is negative has these bytes below its tag.
_HEADER_SIZE_SHIFT, _ELEMENT_TYPE_SHIFT, _BYTE = 16, 8, 0xFF
# BasicType, which also numbers the types in an HPROF file.
_ELEMENT_TYPES = dict(zip(range(4, 13), "ZCFDBSIJL", strict=True))
_LARGEST_ELEMENT_SHIFT = 3
# 65,535 longs of its own, and as many again in each of a few superclasses.
_LARGEST_INSTANCE = 4 << 20


class Form(IntEnum):
    """How an object is laid out. A mirror, which is a java.lang.Class, ends with its class's static fields."""

    INSTANCE = 0
    MIRROR = 1
    STACK_CHUNK = 2
    REFERENCE_ARRAY = 3
    PRIMITIVE_ARRAY = 4


class HeapObjects(NamedTuple):
    """`classes` are indexes into ObjectClasses.

    `lengths` has an array's elements, and the words by which a mirror or a stack chunk outgrows its class.
    """

    addresses: Addresses
    classes: Indexes
    lengths: NDArray[np.int32]

    def take(self, indexes: NDArray[Any] | slice) -> HeapObjects:
        return HeapObjects(self.addresses[indexes], self.classes[indexes], self.lengths[indexes])


class ObjectClass(NamedTuple):
    """An object takes `base_size + (length << shift)` bytes, and padding. `element` is an array's descriptor."""

    klass: int
    form: Form
    base_size: int
    shift: int
    element: str | None = None


class ClassTotals(NamedTuple):
    """A histogram, by index of class."""

    counts: NDArray[np.int64]
    sizes: NDArray[np.int64]


class ObjectClasses:
    """The classes that objects may have, by index. `forms`, `base_sizes` and `shifts` are the columns of `rows`."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._objects = oops(vm)
        self._mirror_class = well_known_class(vm, "Class")
        self._indexes: dict[int, int] = {}
        self.rows: list[ObjectClass] = []
        self.name = cache(self._name)
        """A class's name or, where that can't be read, its address."""
        for klass in all_classes(vm).items:
            or_none(self._add, klass.address)
        self._tabulate()

    def index(self, klass: int) -> int:
        """The index of a Klass. One that no loader lists, as a CDS archive has them, is added."""
        if klass not in self._indexes:
            self._add(klass)
            self._tabulate()
        return self._indexes[klass]

    def lookup(self, keys: NDArray[Any]) -> tuple[NDArray[np.intp], Indexes]:
        """Which of these values is the class pointer of a header, as it is stored; and the class of each that is."""
        if not len(self._keys):
            return np.empty(0, np.intp), np.empty(0, np.int32)
        known = self._keys.astype(keys.dtype)
        near = np.flatnonzero((keys - known[0]) <= (known[-1] - known[0]))
        wanted = keys[near]
        places = known.searchsorted(wanted)
        hits = np.flatnonzero(known[places] == wanted)
        return near[hits], self._by_key[places[hits]]

    def sizes(self, objects: HeapObjects) -> NDArray[np.int64]:
        """In bytes, with the padding."""
        alignment = self._objects.alignment
        sizes = objects.lengths.astype(np.int64)
        sizes <<= self.shifts[objects.classes]
        sizes += self.base_sizes[objects.classes]
        sizes += alignment - 1
        sizes &= -alignment
        return sizes

    def totals(self, batches: Iterable[HeapObjects]) -> ClassTotals:
        """The objects and bytes of each class."""
        totals = np.zeros((2, len(self.rows)), np.int64)
        for objects in batches:
            # A walk may come upon further classes.
            if added := len(self.rows) - totals.shape[1]:
                totals = np.pad(totals, ((0, 0), (0, added)))
            np.add.at(totals[0], objects.classes, 1)
            np.add.at(totals[1], objects.classes, self.sizes(objects))
        return ClassTotals(*totals)

    def _name(self, index: int) -> str:
        return self._vm.names.class_or_address(self.rows[index].klass)

    def _add(self, klass: int) -> None:
        row = self._describe(klass)
        self._indexes[klass] = len(self.rows)
        self.rows.append(row)

    def _describe(self, klass: int) -> ObjectClass:
        vm, word = self._vm, self._vm.memory.word_size
        layout = vm.layouts.read(klass, "Klass", "_layout_helper")
        if layout < 0:
            element = _ELEMENT_TYPES.get((layout >> _ELEMENT_TYPE_SHIFT) & _BYTE)
            form = Form.REFERENCE_ARRAY if element == "L" else Form.PRIMITIVE_ARRAY
            row = ObjectClass(klass, form, (layout >> _HEADER_SIZE_SHIFT) & _BYTE, layout & _BYTE, element)
        else:
            form = Form.MIRROR if klass == self._mirror_class else Form.INSTANCE
            # The low bit asks for the slow way of allocation, as a stack chunk's class does.
            if layout & 1 and or_none(vm.names.klass, klass) == STACK_CHUNK_CLASS:
                form = Form.STACK_CHUNK
            row = ObjectClass(klass, form, layout & -word, word.bit_length() - 1)
        is_sound = self._objects.header_size <= row.base_size <= _LARGEST_INSTANCE
        if not is_sound or row.shift > _LARGEST_ELEMENT_SHIFT or (layout < 0 and row.element is None):
            raise BadDataError(f"{vm.names.class_title(klass)} has the impossible layout {layout:#x}", klass)
        return row

    def _tabulate(self) -> None:
        self.klasses = np.array([row.klass for row in self.rows], np.uint64)
        self.forms = np.array([row.form for row in self.rows], np.uint8)
        self.base_sizes = np.array([row.base_size for row in self.rows], np.int32)
        self.shifts = np.array([row.shift for row in self.rows], np.uint8)
        base, shift = self._objects.narrow_klasses or (0, 0)
        keys = (self.klasses - np.uint64(base)) >> np.uint64(shift)
        # Interfaces and abstract classes may lie where no compressed pointer reaches.
        widest = np.iinfo(np.uint32 if self._objects.narrow_klasses else np.uint64).max
        reached = np.flatnonzero((keys <= widest) & ((keys << np.uint64(shift)) + np.uint64(base) == self.klasses))
        self._by_key = reached[np.argsort(keys[reached])].astype(np.int32)
        self._keys = keys[self._by_key]


def object_classes(vm: Vm) -> ObjectClasses:
    """The VM's one table of the classes that objects have."""
    return vm.cached(ObjectClasses, keeps_reading=True)
