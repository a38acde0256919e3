"""Every object in order of address, as CollectedHeap::object_iterate gives them, and what had to be skipped."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.heap.forwarding import current_places, may_have_moved
from formatkit.jvm.hotspot.heap.headers import FREE, LONGEST_HEADER, WINDOW_SIZE, Window
from formatkit.jvm.hotspot.heap.object_classes import Form, HeapObjects, object_classes
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.mark_word import marks
from formatkit.jvm.hotspot.metadata import runs
from formatkit.jvm.hotspot.spaces import Space, heap_range, heap_spaces, is_collecting
from formatkit.jvm.hotspot.stacks import walk_stack
from formatkit.jvm.hotspot.threads import JvmThread, all_threads
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.hotspot.zgc import why_unwalkable
from formatkit.jvm.vm import cached
from formatkit.model.finding import Finding
from formatkit.model.text import byte_count, plural

GapCause = Literal["damage", "missing", "collection", "allocation", "unloading"]

_GAPS_NAMED = 100
_INT_SIZE = 4
_EXCUSES = {
    "collection": "a collection was changing it",
    "allocation": "a thread was allocating it",
    "unloading": "it looks like a dead object whose class was unloaded",
}
_RUNNING = ("_thread_in_Java", "_thread_in_Java_trans", "_thread_in_vm", "_thread_in_vm_trans")
# Metaspace grows by no more than this at a time, so a class that was in it lay as near to one that still is.
_METASPACE_STEP = 64 << 20


class HeapObject(NamedTuple):
    """One object. `index` is that of its class in ObjectClasses, and `length` is as in HeapObjects."""

    address: int
    index: int  # type: ignore[assignment]
    length: int
    size: int


class Gap(NamedTuple):
    """Bytes in which no object could be told, and the object that ends where they start."""

    skipped: range
    cause: GapCause
    before: HeapObject | None


class HeapWalk:
    """One pass over the heap. It gives the objects a few megabytes at a time, each batch with its space.

    After it, `gaps` has what was skipped and `findings` says so. An old copy of an object that has moved is left out.
    """

    def __init__(self, vm: Vm, task: str = "walking the heap") -> None:
        self._vm = vm
        self._task = task
        self._classes = object_classes(vm)
        self.gaps: list[Gap] = []

    def __iter__(self) -> Iterator[tuple[Space, HeapObjects]]:
        spaces = heap_spaces(self._vm).items
        total, done = sum(len(space.used) for space in spaces), 0
        for space in spaces:
            for reached, objects in self.through(space, space.used.start):
                self._vm.input.progress(self._task, done + reached - space.used.start, total)
                current = self._without_old_copies(objects)
                if len(current.addresses):
                    yield space, current
            done += len(space.used)

    @property
    def skipped(self) -> int:
        """The bytes in all gaps."""
        return sum(len(gap.skipped) for gap in self.gaps)

    @property
    def findings(self) -> list[Finding]:
        findings = [*heap_spaces(self._vm).findings, *self._missing()]
        if is_collecting(self._vm):
            problem = "counts may be off, and references may lead to where objects were or will be"
            findings.append(Finding("warning", f"the heap is in the middle of a collection, so {problem}"))
        gaps = [gap for gap in self.gaps if gap.cause != "missing"]
        gaps.sort(key=lambda gap: gap.cause != "damage")
        findings += map(self._finding, gaps[:_GAPS_NAMED])
        if len(self.gaps) > 1 and gaps:
            amount = f"{plural(self.skipped, 'byte')} of the heap, in {len(self.gaps):,} places, were skipped"
            findings.insert(0, Finding("warning", f"{amount}, and no total counts them"))
        return findings

    def through(self, space: Space, start: int) -> Iterator[tuple[int, HeapObjects]]:
        """A space's objects from `start` on, each batch with how far it reaches. `start` need be no object's."""
        at, before = start, None
        lost_since = None if start == space.used.start else start
        while at < space.used.stop:
            window = Window(self._vm, space, at)
            if window.stop == at:
                lost_since = at if lost_since is None else lost_since
                at = self._next_present(at, space)
            firsts: list[int] = []
            lasts: list[int] = []
            while at < window.stop:
                index = window.index_at(at) if lost_since is None else window.first_credible(at)
                if index is None and lost_since is not None:
                    at = window.stop
                elif index is None and self._learns_class(at):
                    break
                elif index is None:
                    lost_since = at
                else:
                    if lost_since is not None:
                        self._skip(space, range(lost_since, int(window.found.addresses[index])), before)
                    window.follow(index, firsts, lasts)
                    lost_since, before = None, self._one(window.found, lasts[-1])
                    at = int(window.ends[lasts[-1]])
            starts = np.array(firsts, np.intp)
            run, place = runs(np.array(lasts, np.intp) + 1 - starts)
            objects = window.found.take(starts[run] + place)
            yield at, objects.take(objects.classes != FREE) if (objects.classes == FREE).any() else objects
        if lost_since is not None:
            self._skip(space, range(lost_since, space.used.stop), before)

    def _one(self, objects: HeapObjects, index: int) -> HeapObject | None:
        return None if objects.classes[index] == FREE else one_object(self._vm, objects, index)

    def _next_present(self, at: int, space: Space) -> int:
        memory, alignment = self._vm.memory, oops(self._vm).alignment
        at += alignment
        while at < space.used.stop and not memory.has(at):
            region = memory.region_at(at)
            later = (each.start for each in memory.regions(at, space.used.stop))
            at = region.end if region else next(later, space.used.stop)
        return min(at + (-at % alignment), space.used.stop)

    def _learns_class(self, at: int) -> bool:
        known = len(self._classes.rows)
        or_none(lambda: self._classes.index(oops(self._vm).klass(at)))
        return len(self._classes.rows) > known

    def _skip(self, space: Space, skipped: range, before: HeapObject | None) -> None:
        self.gaps.append(Gap(skipped, self._cause(space, skipped), before))

    def _cause(self, space: Space, skipped: range) -> GapCause:
        vm, at = self._vm, skipped.start
        if not vm.memory.has(at, min(LONGEST_HEADER, len(skipped))) or self._is_class_missing(at):
            return "missing"
        if is_collecting(vm):
            return "collection"
        if skipped.stop == space.used.stop and is_allocating(vm, space):
            return "allocation"
        return "unloading" if self._may_be_unloaded(space, at) else "damage"

    def _is_class_missing(self, at: int) -> bool:
        klass = or_none(oops(self._vm).stored_klass, at)
        region = None if klass is None else self._vm.memory.region_at(klass)
        # A file that the dump lacks may be a CDS archive. Metaspace that is only reserved holds no class.
        return region is not None and not region.present and region.permissions.startswith("rw")

    def _may_be_unloaded(self, space: Space, at: int) -> bool:
        """G1 and Shenandoah unload classes, but leave dead objects in their regions and pass them by a bitmap."""
        vm = self._vm
        if vm.flags.collector() not in ("G1", "Shenandoah") or space.name in ("eden", "survivor"):
            return False
        try:
            klass = oops(vm).stored_klass(at)
            if klass % vm.memory.word_size or marks(vm).problem(marks(vm).read(at)) or or_none(oops(vm).klass, at):
                return False
        except Unreadable:
            return False
        is_null = klass == (oops(vm).narrow_klasses or (0, 0))[0]
        return not is_null and abs(self._classes.klasses.astype(np.float64) - klass).min() < _METASPACE_STEP

    def _missing(self) -> Iterator[Finding]:
        memory, spaces = self._vm.memory, heap_spaces(self._vm).items
        regions = (region for space in spaces for region in memory.regions(space.used.start, space.used.stop))
        total = sum(len(space.used) for space in spaces)
        absent = total - sum(region.size for region in regions if region.present)
        skipped = sum(len(gap.skipped) for gap in self.gaps if gap.cause == "missing")
        if absent:
            space = next(each for each in spaces if not memory.has(each.used.start, len(each.used)))
            fault = memory.fault(space.used.start + memory.present(space.used.start))
            what = f"the dump lacks {byte_count(absent)} of the heap's {byte_count(total)}"
            yield Finding("warning", f"{what}, so {plural(skipped, 'byte')} were skipped; the first: {fault}")
        elif skipped:
            yield Finding("warning", f"the dump lacks some objects' classes, so {plural(skipped, 'byte')} were skipped")

    def _finding(self, gap: Gap) -> Finding:
        objects, at = oops(self._vm), gap.skipped.start
        klass = or_none(objects.klass, at)
        row = klass and or_none(lambda: self._classes.rows[self._classes.index(klass)])
        if row and row.form >= Form.REFERENCE_ARRAY:
            cell = range(at + objects.header_size, at + objects.header_size + _INT_SIZE)
            length = or_none(self._vm.memory.i32, cell.start) or 0
            problem = f"the {objects.class_name(at)} at {at:#x} claims {length:,} elements, for which there is no room"
        elif klass:
            cell = range(at, at + objects.header_size)
            problem = f"the {objects.class_name(at)} at {at:#x} has a size for which there is no room"
        else:
            cell = objects.klass_cell(at)
            problem = f"the class pointer of the object at {at:#x} leads to no class"
        clauses = [problem, f"{plural(len(gap.skipped), 'byte')} were skipped, up to {gap.skipped.stop:#x}"]
        clauses.insert(1, _EXCUSES.get(gap.cause) or overrun_text(self._vm, gap.before))
        return Finding("error" if gap.cause == "damage" else "warning", "; ".join(clauses), at, cell.start, len(cell))

    def _without_old_copies(self, objects: HeapObjects) -> HeapObjects:
        if not (may_have_moved(self._vm) and len(objects.addresses)):
            return objects
        places = current_places(self._vm, objects.addresses, mark_words(self._vm, objects))
        return objects.take(places == objects.addresses)


def is_allocating(vm: Vm, space: Space) -> bool:
    """Whether a thread may have taken the last bytes of a space for an object, and not yet have written them."""
    busy = _busy_threads(vm)
    return space.buffer_of in busy if space.buffer_of else bool(busy) and space.name != "survivor"


@cached
def _busy_threads(vm: Vm) -> set[int]:
    def is_busy(thread: JvmThread) -> bool:
        if thread.vm_state in _RUNNING:
            return not thread.crashed
        # It may wait for the collection that makes room for it, and that also takes the room.
        top = next(walk_stack(vm, thread, Damage()), None) if thread.state == "RUNNABLE" else None
        return top is not None and top.kind != "native_method"

    return {thread.address for thread in all_threads(vm).items if is_busy(thread)}


def overrun_text(vm: Vm, before: HeapObject | None) -> str:
    """For a finding: names the object that ends where the damage starts."""
    if before is None:
        return "no object lies just before it"
    name, size = object_classes(vm).name(before.index), plural(before.size, "byte")
    return f"the object before it, which may have overrun, is the {name} at {before.address:#x}, of {size}"


def mark_words(vm: Vm, objects: HeapObjects) -> NDArray[Any]:
    """The mark words of a batch that a walk gave."""
    start, word = int(objects.addresses[0]), vm.memory.word_size
    words = vm.memory.array(start, (int(objects.addresses[-1]) - start) // word + 1, "word")
    return words[(objects.addresses - start) // word]


def one_object(vm: Vm, objects: HeapObjects, index: int) -> HeapObject:
    """One of a batch."""
    one = objects.take(slice(index, index + 1))
    return HeapObject._make(int(column[0]) for column in (*one, object_classes(vm).sizes(one)))


def space_at(vm: Vm, address: int) -> Space | None:
    """The space whose objects reach over an address."""
    spaces = heap_spaces(vm).items
    index = bisect_right(spaces, address, key=lambda space: space.used.start) - 1
    return spaces[index] if index >= 0 and address in spaces[index].used else None


def object_holding(vm: Vm, address: int) -> HeapObject | None:
    """The object of which an address is a part. It reads back only as far as it must; with ZGC, not at all."""
    if why_unwalkable(vm):
        return object_at(vm, address)
    if (space := space_at(vm, address)) is None:
        return None
    distance = WINDOW_SIZE - LONGEST_HEADER
    while True:
        start = max(space.used.start, address - address % oops(vm).alignment - distance)
        is_anchored = start == space.used.start
        for reached, objects in HeapWalk(vm).through(space, start):
            vm.input.progress("looking for the object's start", reached - start, address - start)
            if (index := int(objects.addresses.searchsorted(address, side="right")) - 1) >= 0:
                is_anchored = True
                if address < (found := one_object(vm, objects, index)).address + found.size:
                    return found
            if reached > address:
                break
        if is_anchored:
            return None
        distance *= 4


def object_at(vm: Vm, address: int) -> HeapObject | None:
    """The object that starts at an address, going by its header alone."""
    heap, alignment = heap_range(vm), oops(vm).alignment
    if address not in heap or address % alignment or (klass := or_none(oops(vm).klass, address)) is None:
        return None
    object_classes(vm).index(klass)
    found = Window(vm, Space("", range(address, heap.stop)), address, alignment).found
    return one_object(vm, found, 0) if len(found.addresses) else None
