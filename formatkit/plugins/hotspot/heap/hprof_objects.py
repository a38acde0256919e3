"""HPROF's records, and its sub-records for objects, which are made for all of one class and length at once."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import BadDataError, Finding
from formatkit.jvm import Damage, hotspot

EMPTY_TRACE = 1
"""The serial number of the stack trace that stands for "not known"."""
LONGEST_RECORD = (1 << 32) - 1

_HEAP_DUMP_SEGMENT = 0x1C
_INSTANCE_DUMP, _OBJECT_ARRAY_DUMP, _PRIMITIVE_ARRAY_DUMP = 0x21, 0x22, 0x23
_TYPE_CODES = dict(zip("ZCFDBSIJ", range(4, 12), strict=True))
_OBJECT_TYPE = 2
_SEGMENT_SIZE = 1 << 20
# A longer array is written by itself, a piece at a time.
_LONG_ARRAY = 1 << 15
_ELEMENTS_A_PIECE = 1 << 18
_LENGTH_BITS = 32

_Bytes = NDArray[np.uint8]


class DumpedClass(NamedTuple):
    """`fields` are an instance's, in the order in which they are written."""

    id: int
    fields: list[hotspot.JavaField]


class Records:
    """Writes the file. In the layouts that `pack` takes, which are the struct module's, "P" is an id."""

    def __init__(self, stream: BinaryIO, id_size: int) -> None:
        self.stream = stream
        self.id_size = id_size
        self._id_code = "Q" if id_size == 8 else "I"

    def pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(">" + layout.replace("P", self._id_code), *values)

    def size_of(self, signature: str) -> int:
        return hotspot.PRIMITIVE_SIZES.get(signature, self.id_size)

    def begin(self, tag: int, length: int) -> None:
        self.stream.write(self.pack("BII", tag, 0, length))

    def write(self, tag: int, *body: bytes | memoryview) -> None:
        self.begin(tag, sum(map(len, body)))
        self.stream.writelines(body)

    def segments(self, sub_records: Iterable[bytes | memoryview]) -> None:
        """No sub-record is split between two."""
        segment, size = [], 0
        for sub_record in sub_records:
            segment.append(sub_record)
            if (size := size + len(sub_record)) >= _SEGMENT_SIZE:
                self.write(_HEAP_DUMP_SEGMENT, *segment)
                segment, size = [], 0
        if size:
            self.write(_HEAP_DUMP_SEGMENT, *segment)


def type_code(signature: str) -> int:
    return _TYPE_CODES.get(signature, _OBJECT_TYPE)


class _Recipe(NamedTuple):
    """Side by side stand an instance's bytes, its id and those of its references, and `constants`.

    `columns` picks its sub-record from those. `references` are the places of its references, counted in their size.
    """

    references: NDArray[np.intp]
    constants: _Bytes
    columns: NDArray[np.intp]


class ObjectWriter:
    """An object whose class has no mirror sleeps in a CDS archive, and is left out, as the VM leaves it out."""

    def __init__(self, vm: hotspot.Vm, records: Records, dumped: dict[int, DumpedClass], damage: Damage) -> None:
        self._vm = vm
        self._records = records
        self._dumped = dumped
        self._damage = damage
        self._classes = hotspot.object_classes(vm)
        self._id = np.dtype(f">u{records.id_size}")
        self._stored_reference = vm.memory.dtype(f"u{hotspot.oops(vm).reference_size}")
        self._recipes: dict[int, _Recipe | None] = {}

    def write(self, objects: hotspot.HeapObjects) -> None:
        """Takes one batch of a walk."""
        classes = self._classes
        forms, sizes = classes.forms[objects.classes], classes.sizes(objects)
        is_array = forms >= hotspot.Form.REFERENCE_ARRAY
        is_long = is_array & (sizes > _LONG_ARRAY)
        for index in np.flatnonzero(is_long).tolist():
            self._long_array(hotspot.one_object(self._vm, objects, index))

        is_wanted = ~is_long
        # A class's mirror is written as the class. Those of the primitive types have none.
        if len(mirrors := np.flatnonzero(forms == hotspot.Form.MIRROR)):
            klass_at = self._vm.layouts.static("java_lang_Class", "_klass_offset")
            is_wanted[mirrors] = self._vm.memory.gather(objects.addresses[mirrors] + klass_at, "word").values == 0
        if len(wanted := np.flatnonzero(is_wanted)):
            lengths = np.where(is_array, objects.lengths, 0)
            self._records.segments(self._groups(objects._replace(lengths=lengths).take(wanted)))

    def _groups(self, objects: hotspot.HeapObjects) -> Iterable[memoryview]:
        start = int(objects.addresses[0])
        end = int(objects.addresses[-1] + self._classes.sizes(objects.take(slice(-1, None)))[0])
        data = self._vm.memory.peek(start, end - start).data
        keys = (objects.classes.astype(np.int64) << _LENGTH_BITS) | objects.lengths
        order = np.argsort(keys, kind="stable")
        objects = objects.take(order)
        offsets = objects.addresses - start
        bounds = [0, *(np.flatnonzero(np.diff(keys[order])) + 1).tolist(), len(order)]
        for first, last in pairwise(bounds):
            row, length = self._classes.rows[objects.classes[first]], int(objects.lengths[first])
            if row.klass not in self._dumped:
                continue
            size = row.base_size + (length << row.shift)
            rows = np.ndarray((len(data) - size + 1, size), np.uint8, data, strides=(1, 1))[offsets[first:last]]
            addresses = objects.addresses[first:last]
            yield self._arrays(row, length, addresses, rows) if row.element else self._instances(row, addresses, rows)

    def _ids(self, stored: NDArray[Any]) -> NDArray[Any]:
        addresses = hotspot.decode_references(self._vm, stored)
        return hotspot.current_places(self._vm, addresses.ravel()).reshape(addresses.shape).astype(self._id)

    def _instances(self, row: hotspot.ObjectClass, addresses: NDArray[np.int64], rows: _Bytes) -> memoryview:
        if row.klass not in self._recipes:
            what = f"the instances of {self._vm.names.class_title(row.klass)} are left out"
            self._recipes[row.klass] = self._damage.attempt(what, None, self._recipe, row)
        if (recipe := self._recipes[row.klass]) is None:
            return memoryview(b"")
        ids = np.empty((len(rows), 1 + len(recipe.references)), self._id)
        ids[:, 0] = addresses
        ids[:, 1:] = self._ids(rows.view(self._stored_reference)[:, recipe.references])
        constants = np.broadcast_to(recipe.constants, (len(rows), len(recipe.constants)))
        return np.hstack((rows, ids.view(np.uint8), constants)).take(recipe.columns, axis=1).ravel().data

    def _recipe(self, row: hotspot.ObjectClass) -> _Recipe:
        dumped, id_size = self._dumped[row.klass], self._records.id_size
        references: list[int] = []
        values: list[int] = []
        for field in dumped.fields:
            size = hotspot.PRIMITIVE_SIZES.get(field.signature, self._stored_reference.itemsize)
            if field.offset + size > row.base_size or field.offset % size:
                raise BadDataError(f"its field {field.name} lies at offset {field.offset:,}", row.klass)
            if field.signature in hotspot.PRIMITIVE_SIZES:
                stored = range(field.offset, field.offset + size)
                values += stored if self._vm.memory.endian == "big" else reversed(stored)
            else:
                references.append(field.offset // size)
                first = row.base_size + len(references) * id_size
                values += range(first, first + id_size)
        constants = self._records.pack("BIPI", _INSTANCE_DUMP, EMPTY_TRACE, dumped.id, len(values))
        tag = row.base_size + (1 + len(references)) * id_size
        columns = [tag, *range(row.base_size, row.base_size + id_size), *range(tag + 1, tag + len(constants)), *values]
        return _Recipe(np.array(references, np.intp), np.frombuffer(constants, np.uint8), np.array(columns, np.intp))

    def _arrays(self, row: hotspot.ObjectClass, length: int, addresses: NDArray[np.int64], rows: _Bytes) -> memoryview:
        header, elements = self._array_header(row, 0, length), self._elements(row, rows[:, row.base_size :])
        records = np.empty((len(rows), len(header) + elements.shape[1]), np.uint8)
        records[:, : len(header)] = np.frombuffer(header, np.uint8)
        records[:, 1 : 1 + self._id.itemsize] = addresses.astype(self._id)[:, None].view(np.uint8)
        records[:, len(header) :] = elements
        return records.ravel().data

    def _array_header(self, row: hotspot.ObjectClass, address: int, length: int) -> bytes:
        pack = self._records.pack
        if row.element in _TYPE_CODES:
            return pack("BPIIB", _PRIMITIVE_ARRAY_DUMP, address, EMPTY_TRACE, length, _TYPE_CODES[row.element])
        return pack("BPIIP", _OBJECT_ARRAY_DUMP, address, EMPTY_TRACE, length, self._dumped[row.klass].id)

    def _elements(self, row: hotspot.ObjectClass, stored: _Bytes) -> _Bytes:
        """Big-endian, and references as ids."""
        values = stored.view(self._vm.memory.dtype(f"u{1 << row.shift}"))
        written = values.astype(f">u{1 << row.shift}", copy=False) if row.element in _TYPE_CODES else self._ids(values)
        return written.view(np.uint8)

    def _long_array(self, array: hotspot.HeapObject) -> None:
        """One that no record can hold is cut short, as DumperSupport::calculate_array_max_length has it."""
        row, records = self._classes.rows[array.index], self._records
        if row.klass not in self._dumped:
            return
        header_size, element_size = len(self._array_header(row, 0, 0)), records.size_of(row.element or "L")
        length = min(array.length, (LONGEST_RECORD - header_size) // element_size)
        if length < array.length:
            what = f"the {self._classes.name(array.index)} at {array.address:#x}"
            problem = f"{what} is cut from {array.length:,} to {length:,} elements, the most that HPROF can hold"
            self._damage.add(Finding("warning", problem, array.address))
        records.begin(_HEAP_DUMP_SEGMENT, header_size + length * element_size)
        records.stream.write(self._array_header(row, array.address, length))
        for done in range(0, length, _ELEMENTS_A_PIECE):
            if done:
                self._vm.input.progress("writing a long array", done, length)
            at, count = array.address + row.base_size + (done << row.shift), min(_ELEMENTS_A_PIECE, length - done)
            stored = np.frombuffer(self._vm.memory.peek(at, count << row.shift).data, np.uint8)
            records.stream.write(self._elements(row, stored).data)
