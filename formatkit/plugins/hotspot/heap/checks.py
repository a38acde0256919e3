"""`check --deep`: every header, and every reference that the VM may follow."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from formatkit import Finding, Input, plural
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot.heap import require_heap

_NAMED = 100
_NEWEST_BYTES = 256
_OBJECTS_A_STEP = 1 << 16
# These keep the references of dead objects right too, until they are gone.
_THOROUGH_COLLECTORS = ("Serial", "Parallel", "Epsilon")


def check(input: Input) -> Iterator[Finding]:
    vm = require_heap(input)
    heap = hotspot.object_graph(vm)
    yield from heap.findings
    if hotspot.is_collecting(vm):
        yield Finding("warning", "references and mark words are not checked in the middle of a collection")
        return
    yield from _first_of(_wrong_marks(heap), "objects have wrong mark words")
    yield from reference_findings(heap)


def reference_findings(heap: hotspot.ObjectGraph) -> Iterator[Finding]:
    """One that leads into what a walk had to skip only follows from that."""
    vm, (owners, cells, targets, _) = heap.vm, heap.dangling
    counts = (heap.parents[owners] >= 0) | (vm.flags.collector() in _THOROUGH_COLLECTORS)
    # What something live refers to is no dead object of an unloaded class.
    skipped = [gap.skipped for gap in heap.walk.gaps if gap.cause != "unloading"]
    counts &= ~_within(skipped, targets)
    counts[counts] = ~_are_being_made(heap, owners[counts])
    wrong = np.flatnonzero(counts)
    if len(wrong) and (hotspot.heap_spaces(vm).findings or hotspot.is_collecting(vm)):
        yield Finding("warning", f"{plural(len(wrong), 'reference')} lead to objects that were not found")
        return
    for index in wrong[:_NAMED].tolist():
        yield _dangling(heap, int(owners[index]), int(cells[index]), int(targets[index]))
    if len(wrong) > _NAMED:
        yield Finding("error", f"at least {len(wrong) - _NAMED:,} further references lead to no object")


def _dangling(heap: hotspot.ObjectGraph, owner: int, cell: int, target: int) -> Finding:
    vm, address = heap.vm, heap.address(owner)
    step = hotspot.step_at(heap, owner, cell - address)
    if inside := heap.node_holding(target):
        where = f"inside the {heap.class_name(inside)} at {heap.address(inside):#x}"
    else:
        where = "where no object is" if target in hotspot.heap_range(vm) else "outside the heap"
    holder = f"static {step.class_name}.{step.field}" if step.kind == "static" else f"{step.kind} {step.field}"
    problem = f"{holder} of the {heap.class_name(owner)} at {address:#x} refers to {target % (1 << 64):#x}, {where}"
    return Finding("error", f"{problem}; {_before(heap, owner)}", address, cell, hotspot.oops(vm).reference_size)


def _wrong_marks(heap: hotspot.ObjectGraph) -> Iterator[Finding]:
    """An overrun of a few bytes reaches only the next object's first word."""
    vm, marks, count = heap.vm, hotspot.marks(heap.vm), len(heap.parents)
    for first in range(1, count, _OBJECTS_A_STEP):
        vm.input.progress("checking mark words", first, count)
        words = vm.memory.gather(heap.objects.addresses[first : first + _OBJECTS_A_STEP], "word").values
        # A dead object may still name a lock or a monitor that is long gone.
        is_doubtful = ~marks.are_plain(words) & (heap.parents[first : first + _OBJECTS_A_STEP] >= 0)
        doubtful = np.flatnonzero(is_doubtful) + first
        for node in doubtful[~_are_being_made(heap, doubtful)].tolist():
            mark = marks.read(address := heap.address(node))
            if (problem := marks.problem(mark)) and not (mark.state == "forwarded" and hotspot.may_have_moved(vm)):
                what = f"the mark word of the {heap.class_name(node)} at {address:#x}, {mark.value:#x}, {problem}"
                yield Finding("error", f"{what}; {_before(heap, node)}", address, address, vm.memory.word_size)


def _are_being_made(heap: hotspot.ObjectGraph, nodes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """A new object's bytes are still those of older ones, which may look like several objects."""
    if not len(nodes):
        return np.zeros(0, np.bool_)
    spaces = (space.used for space in hotspot.heap_spaces(heap.vm).items if hotspot.is_allocating(heap.vm, space))
    objects = heap.objects.take(nodes)
    return _within([used[-_NEWEST_BYTES:] for used in spaces], objects.addresses + heap.classes.sizes(objects) - 1)


def _within(parts: list[range], addresses: NDArray[np.int64]) -> NDArray[np.bool_]:
    bounds = np.array([(part.start, part.stop) for part in parts], np.int64).ravel()
    inside: NDArray[np.bool_] = bounds.searchsorted(addresses, side="right") % 2 == 1
    return inside


def _before(heap: hotspot.ObjectGraph, node: int) -> str:
    is_adjacent = node > 1 and heap.address(node - 1) + heap.size(node - 1) == heap.address(node)
    return hotspot.overrun_text(heap.vm, hotspot.one_object(heap.vm, heap.objects, node - 1) if is_adjacent else None)


def _first_of(findings: Iterator[Finding], what: str) -> Iterator[Finding]:
    yield from islice(findings, _NAMED)
    if next(findings, None):
        yield Finding("error", f"further {what}")
