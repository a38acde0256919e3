"""The chain of named fields by which a root reaches an object."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import graph
from formatkit.graph import NO_NODE, ROOT
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.frame_values import frame_locals
from formatkit.jvm.hotspot.heap.object_classes import Form, Indexes
from formatkit.jvm.hotspot.heap.object_graph import ObjectGraph
from formatkit.jvm.hotspot.heap.roots import Root
from formatkit.jvm.hotspot.java_objects import oops

StepKind = Literal["static", "field", "element", "local", "vm"]

_NO_CELL = 0


class Step(NamedTuple):
    """The object at `address` holds the next through `field`, which is such as "[3]" for an array's element.

    `class_name` is the object's class; for a static field, the class that has it; and for a local, that of its
    `method`. A "vm" step is a link that only the VM keeps, such as "<class>". It stands for `repeats` alike in a row.
    """

    kind: StepKind
    address: int
    class_name: str
    field: str
    repeats: int = 1
    method: str | None = None


class Path(NamedTuple):
    """From what `root` holds, through the steps. There are none if it holds the object itself."""

    root: Root
    steps: list[Step]


def path_to(heap: ObjectGraph, node: int) -> Path | None:
    """A shortest path; None for garbage."""
    if heap.parents[node] == NO_NODE:
        return None
    parents, trail = heap.parents.data, array("i")
    while node != ROOT:
        trail.append(node)
        node = parents[node]
    nodes = np.array(trail, np.int32)[::-1]
    holders, held = nodes[:-1], nodes[1:]
    offsets, classes = _offsets(heap, holders, held), heap.objects.classes[holders]
    is_new = (offsets == _NO_CELL) | (heap.classes.forms[classes] == Form.MIRROR)
    is_new[1:] |= (classes[1:] != classes[:-1]) | (offsets[1:] != offsets[:-1])
    is_new[:1] = True
    firsts = np.flatnonzero(is_new)
    columns = holders[firsts], held[firsts], offsets[firsts], np.diff(firsts, append=len(holders))
    steps: list[Step] = []
    for holder, target, offset, repeats in zip(*(column.data for column in columns), strict=True):
        heap.vm.input.progress("naming fields", len(steps), len(firsts))
        steps.append(_step(heap, holder, target, offset)._replace(repeats=repeats))
    return Path(heap.roots[ROOT, int(nodes[0])], steps)


def step_at(heap: ObjectGraph, node: int, offset: int) -> Step:
    """Names the reference at an offset in an object."""
    objects, address, name = oops(heap.vm), heap.address(node), heap.class_name(node)
    row = heap.classes.rows[heap.objects.classes[node]]
    if row.element:
        return Step("element", address, name, f"[{(offset - row.base_size) >> row.shift}]")
    if row.form == Form.STACK_CHUNK and offset >= row.base_size:
        return Step("vm", address, name, "<local>")
    if row.form == Form.MIRROR and offset >= row.base_size and (klass := or_none(objects.mirrored, address)):
        static = (or_none(objects.statics, klass) or {}).get(offset)
        return Step("static", address, heap.vm.names.class_or_address(klass), static.name if static else f"<+{offset}>")
    field = (or_none(objects.layout, row.klass) or {}).get(offset)
    return Step("field", address, name, field.name) if field else Step("vm", address, name, f"<+{offset}>")


def _offsets(heap: ObjectGraph, holders: Indexes, held: Indexes) -> NDArray[np.int64]:
    """Where in each holder the first reference to what it holds lies."""
    offsets = np.full(len(holders), _NO_CELL, np.int64)
    for block in graph.blocks(len(holders), "finding fields", heap.vm.input.progress):
        objects, wanted, found = heap.objects.take(holders[block]), held[block], offsets[block]
        for references in heap.reader.of(objects):
            is_it = (heap.nodes(references.targets) == wanted[references.owners]) & (
                found[references.owners] == _NO_CELL
            )
            owners, firsts = np.unique(references.owners[is_it], return_index=True)
            found[owners] = references.cells[is_it][firsts] - objects.addresses[owners]
    return offsets


def _step(heap: ObjectGraph, holder: int, target: int, offset: int) -> Step:
    if offset != _NO_CELL:
        return step_at(heap, holder, offset)
    vm, address, root = heap.vm, heap.address(holder), heap.roots.get((holder, target))
    if root and root.frames and root.frames[-1].method:
        local = or_none(next, _locals_with(heap, root), None)
        method, name = local or (root.frames[-1].method, "<operand>")
        if called := or_none(vm.names.method, method):
            return Step("local", address, called.class_name, name, method=called.name)
    name = heap.class_name(holder)
    if root and root.kind == "constants" and (klass := or_none(oops(vm).mirrored, address)):
        name = vm.names.class_or_address(klass)
    return Step("vm", address, name, f"<{root.kind if root else 'class'}>")


def _locals_with(heap: ObjectGraph, root: Root) -> Iterator[tuple[int, str]]:
    """The Method and name of each local that has a root's object, in the outermost method first."""
    for frame in reversed(root.frames):
        yield from ((frame.method, local.title) for local in frame_locals(heap.vm, frame) if local.value == root.target)
