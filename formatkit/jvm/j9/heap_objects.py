"""Objects in the Java heap, by their headers (oti/j9nonbuilder.h, and gc_glue_java/ArrayletObjectModelBase.hpp)."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.j9.classes import RamClass, ram_class_addresses, ram_reader
from formatkit.jvm.j9.primitives import align
from formatkit.jvm.j9.vm import Vm
from formatkit.lazy import numpy as np
from formatkit.memory.bulk import positions_among

HEADER_FLAGS = 0xFF
"""A J9Class is aligned so that the low byte of a pointer to it can hold an object's flags."""

_ALIGNMENT = 8
_LENGTH_SIZE = 4
_WIDEST_SHIFT = 4
_ELEMENT_SIZES = {"Z": 1, "B": 1, "C": 2, "S": 2, "I": 4, "F": 4, "J": 8, "D": 8}
# A hash code, or the least size of an object, may put the next one this much later.
_SLACK = 8
# So many objects in a row are no chance.
_SHORTEST_RUN = 3
_HEADERS_TRIED = 64
_WINDOWS = (16 << 10, 4 << 20)


class HeapObject(NamedTuple):
    """`size` counts the header and no padding.

    An array has a `length`, stored at `length_at`, and an `element` signature such as "I" or "Ljava/lang/String;".
    `elements` are their addresses; none where the collector keeps them apart from the array.
    """

    address: int
    ram: RamClass
    size: int
    length: int | None = None
    length_at: int = 0
    element: str = ""
    elements: range = range(0)


def read_object(vm: Vm, address: int) -> HeapObject:
    """The object that starts at an address. BadDataError if its header names no class that can have instances."""
    reader = ram_reader(vm)
    if address % _ALIGNMENT:
        raise BadDataError(f"{address:#x} is not aligned as an object is")
    pointer = vm.memory.integer(address, vm.reference_size) & ~HEADER_FLAGS
    if vm.memory.region_at(pointer) and not vm.memory.has(pointer):
        raise vm.memory.fault(pointer)
    if not reader.has_eyecatcher(pointer):
        raise BadDataError(f"the header at {address:#x} names no class")
    ram = reader.read(pointer)
    if (kind := reader.kind(ram)) == "array":
        return _read_array(vm, address, ram)
    if kind != "class":
        raise BadDataError(f"the header at {address:#x} names the {kind} {reader.name(ram)}, which has no instances")
    return HeapObject(address, ram, vm.reference_size + ram.size)


def read_reference(vm: Vm, at: int) -> int:
    """The address of the object that a slot refers to; 0 for null."""
    shift = vm.optional("compressedPointersShift") if vm.reference_size < vm.memory.word_size else 0
    return vm.memory.integer(at, vm.reference_size) << min(shift, _WIDEST_SHIFT)


def object_around(vm: Vm, address: int) -> HeapObject | None:
    """The object that holds an address, if it is one of several in a row. Nothing marks where an object starts."""
    for window in _WINDOWS:
        for run in _runs(vm, max(0, address - window), address + window, address):
            holding = [found for found in run if 0 <= address - found.address < found.size]
            if holding and len(run) >= _SHORTEST_RUN:
                return holding[0]
    return None


def _read_array(vm: Vm, address: int, ram: RamClass) -> HeapObject:
    element, length_at = ram_reader(vm).name(ram)[1:], address + vm.reference_size
    header = vm.optional("contiguousIndexableHeaderSize") or align(vm.reference_size + _LENGTH_SIZE, _ALIGNMENT)
    # An array that is empty, or cut into leaves, has 0 here and its length after that.
    if not (length := vm.memory.u32(length_at)):
        length_at += _LENGTH_SIZE
        size = vm.optional("discontiguousIndexableHeaderSize") or align(length_at + _LENGTH_SIZE - address, _ALIGNMENT)
        return HeapObject(address, ram, size, vm.memory.u32(length_at), length_at, element)
    width, first = _ELEMENT_SIZES.get(element, vm.reference_size), address + header
    # From the header's last word, dataAddr, a collector may lead to elements that lie outside the heap.
    if vm.optional("isIndexableDataAddrPresent") and vm.memory.word(first - vm.memory.word_size) != first:
        return HeapObject(address, ram, header, length, length_at, element)
    elements = range(first, first + length * width, width)
    return HeapObject(address, ram, header + length * width, length, length_at, element, elements)


def _runs(vm: Vm, start: int, stop: int, last: int) -> Iterator[list[HeapObject]]:
    """Objects that follow each other, from headers up to `last`. A seeming one inside a run is passed over."""
    headers = _possible_headers(vm, start, stop)
    known, sure_until = set(headers), 0
    step = max(vm.optional("objectAlignmentInBytes"), _ALIGNMENT)
    after = bisect_right(headers, last)
    for first in headers[max(0, after - _HEADERS_TRIED) : after]:
        if first < sure_until:
            continue
        run: list[HeapObject] = []
        at: int | None = first
        while at and (at <= last or len(run) < _SHORTEST_RUN) and (found := or_none(read_object, vm, at)):
            run.append(found)
            end = align(at + found.size, step)
            at = next((each for each in (end, align(end + _SLACK, step)) if each in known), None)
        if len(run) >= _SHORTEST_RUN:
            sure_until = run[-1].address + run[-1].size
        yield run


def _possible_headers(vm: Vm, start: int, stop: int) -> list[int]:
    """The aligned places at which the address of a class stands."""
    start, stop = align(start, _ALIGNMENT), stop - stop % _ALIGNMENT
    addresses = vm.input.kept(ram_class_addresses)
    present = [region for region in vm.memory.regions(start, stop) if region.present]
    if not (addresses and present):
        return []
    start, stop = present[0].start - present[0].start % _ALIGNMENT, align(present[-1].end, _ALIGNMENT)
    data = vm.memory.peek(start, stop - start).data
    words = np.frombuffer(data, vm.memory.dtype(f"u{vm.reference_size}"))[:: _ALIGNMENT // vm.reference_size]
    pointers = words & ~words.dtype.type(HEADER_FLAGS)
    named = positions_among(pointers, np.array(addresses, np.uint64))
    return [start + _ALIGNMENT * index for index in named.tolist()]
