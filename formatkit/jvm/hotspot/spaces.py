"""The parts of the Java heap that hold objects, for each collector that fills them from the bottom up."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError, UnavailableError
from formatkit.jvm.damage import Damage, Found
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.hotspot.zgc import why_unwalkable
from formatkit.jvm.vm import cached
from formatkit.model.objects import Object

CMS_SPACE = "old (CMS)"

_ZGC_FILE = "java_heap"
_CONTINUED = "humongous, continued"
_SHENANDOAH_STATES = {
    "humongous_start": "humongous", "pinned_humongous_start": "humongous", "humongous_cont": _CONTINUED, "trash": None,
}  # fmt: skip
_G1_TAGS = {"Eden": "eden", "Surv": "survivor", "StartsHumongous": "humongous", "ContinuesHumongous": _CONTINUED}
_LENGTH_SIZE = 4
# From then on the room that ends an allocation buffer is that of a plain Object, and no longer of an int[].
_FIRST_JDK_WITH_OBJECT_RESERVE = 12


class Space(NamedTuple):
    """`name` is such as "eden" or "old". `buffer_of` is the JavaThread whose allocation buffer starts where it ends."""

    name: str
    used: range
    buffer_of: int = 0


@cached
def heap_range(vm: Vm) -> range:
    """All the addresses that the heap may ever take. For ZGC, which does not say, those that it has mapped."""
    if why_unwalkable(vm) and (process := vm.input.source.process):
        parts = [file for file in process.files if _ZGC_FILE in file.path]
        return range(min((file.start for file in parts), default=0), max((file.end for file in parts), default=0))
    reserved = vm.object("Universe")._collectedHeap._reserved
    start = reserved._start.value()
    return range(start, start + reserved._word_size.value() * vm.memory.word_size)


def is_collecting(vm: Vm) -> bool:
    """Whether the world is stopped for a collection."""
    heap = vm.object("Universe")._collectedHeap
    return any(heap.has(name) and heap[name] for name in ("_is_gc_active", "_is_stw_gc_active"))


@cached
def heap_spaces(vm: Vm) -> Found[Space]:
    """The stretches in which one object follows another, by address. UnavailableError for ZGC.

    The regions of a humongous object are one, and what is still unused of each allocation buffer is cut out.
    """
    if lack := why_unwalkable(vm):
        raise UnavailableError(lack)
    readers = {"G1": _g1, "Parallel": _parallel, "Shenandoah": _shenandoah, "Epsilon": _epsilon}
    damage, spaces = Damage(), list[Space]()
    with damage.reading("the heap's spaces can't all be found, so objects are left out"):
        spaces += readers.get(vm.flags.collector(), _generations)(vm, vm.object("Universe")._collectedHeap, damage)
    spaces.sort(key=lambda space: space.used.start)
    unused = sorted(_unused_buffers(vm, damage), key=lambda buffer: buffer[0].start)
    parts = [part for space in _joined(spaces) for part in _around(space, unused) if part.used]
    return Found(parts, damage.findings)


def _joined(spaces: list[Space]) -> list[Space]:
    """JDK 8 does not describe a region's type, but there the first of a humongous object's covers the others."""
    joined: list[Space] = []
    for space in spaces:
        last = joined[-1].used if joined else range(0)
        if space.used.start < last.stop or (space.name == _CONTINUED and space.used.start == last.stop):
            joined[-1] = joined[-1]._replace(used=range(last.start, max(last.stop, space.used.stop)))
        elif space.used:
            joined.append(space)
    return joined


def _around(space: Space, unused: list[tuple[range, int]]) -> Iterator[Space]:
    start, stop = space.used.start, space.used.stop
    first, last = (bisect_left(unused, bound, key=lambda buffer: buffer[0].start) for bound in (start, stop))
    for buffer, thread in unused[first:last]:
        yield Space(space.name, range(start, buffer.start), thread)
        start = max(start, buffer.stop)
    yield Space(space.name, range(start, stop))


def _unused_buffers(vm: Vm, damage: Damage) -> Iterator[tuple[range, int]]:
    """From each ThreadLocalAllocBuffer's top to its hard_end lies what was there before the last collection."""
    word, heap, reserve = vm.memory.word_size, heap_range(vm), _buffer_reserve(vm)
    for thread in vm.threads(damage):
        with damage.reading(f"the allocation buffer of the thread at {thread.address:#x}"):
            buffer = thread._tlab
            start, top = buffer._start.value(), buffer._top.value()
            # Sampling of allocations lowers `_end`. The true one is the next field, which the VM does not describe.
            end = vm.memory.word(buffer._end.address + (word if vm.jdk > 8 else 0))
            if not (start and top and end):
                continue
            if not heap.start <= start <= top <= end <= heap.stop or (top | end) % word:
                raise BadDataError(f"it runs from {start:#x} over {top:#x} to {end:#x}", buffer._top.address, word)
            yield range(top, end + reserve), thread.address


def _buffer_reserve(vm: Vm) -> int:
    """ThreadLocalAllocBuffer::alignment_reserve, in bytes."""
    layouts, word, alignment = vm.layouts, vm.memory.word_size, oops(vm).alignment
    name = "_reserve_for_allocation_prefetch"
    homes = (home for home in ("ThreadLocalAllocBuffer", "Abstract_VM_Version") if layouts.find(home, name))
    for_prefetch = next((layouts.static(home, name) * word for home in homes), 0)
    if layouts.find("CollectedHeap", "_lab_alignment_reserve"):
        for_filler = layouts.static("CollectedHeap", "_lab_alignment_reserve") * word
    elif vm.jdk >= _FIRST_JDK_WITH_OBJECT_RESERVE:
        for_filler = 2 * word if 2 * word > alignment else 0
    else:
        for_filler = oops(vm).header_size + _LENGTH_SIZE
    reserve = max(for_prefetch, for_filler)
    return reserve + (-reserve % alignment)


def _spaces(vm: Vm, damage: Damage, named: Iterable[tuple[str, Object]], top: str = "_top") -> Iterator[Space]:
    heap = heap_range(vm)
    for name, space in named:
        with damage.reading(f"the objects of a space ({name}) are left out"):
            bottom, end = space._bottom.value(), space[top].value()
            if not heap.start <= bottom <= end <= heap.stop or (bottom | end) % oops(vm).alignment:
                raise BadDataError(f"it runs from {bottom:#x} to {end:#x}", space[top].address, vm.memory.word_size)
            yield Space(name, range(bottom, end))


def _young(young: Object) -> list[tuple[str, Object]]:
    return [("eden", young._eden_space), ("survivor", young._from_space), ("survivor", young._to_space)]


def _generations(vm: Vm, heap: Object, damage: Damage) -> Iterator[Space]:
    """Serial and CMS (gc/shared/genCollectedHeap.hpp)."""
    heap = heap.cast("GenCollectedHeap*" if "GenCollectedHeap" in vm.layouts.structs else "SerialHeap*")
    if heap.has("_gens"):
        young, old = (vm.object("Generation*", heap._gens.address + n * vm.memory.word_size) for n in range(2))
    else:
        young, old = heap._young_gen, heap._old_gen
    yield from _spaces(vm, damage, _young(young.cast("DefNewGeneration*")))
    if vm.flags.collector() == "CMS":
        # Its free chunks lie among its objects.
        yield from _spaces(vm, damage, [(CMS_SPACE, old.cast("ConcurrentMarkSweepGeneration*")._cmsSpace)], top="_end")
    else:
        yield from _spaces(vm, damage, [("old", old.cast("TenuredGeneration*")._the_space.cast("ContiguousSpace*"))])


def _parallel(vm: Vm, heap: Object, damage: Damage) -> Iterator[Space]:
    heap = heap.cast("ParallelScavengeHeap*")
    return _spaces(vm, damage, [*_young(heap._young_gen), ("old", heap._old_gen._object_space)])


def _g1(vm: Vm, heap: Object, damage: Damage) -> Iterator[Space]:
    table = heap.cast("G1CollectedHeap*")._hrm._regions
    struct = "G1HeapRegion" if "G1HeapRegion" in vm.layouts.structs else "HeapRegion"
    names = {vm.constants.get(f"{struct}Type::{tag}Tag"): name for tag, name in _G1_TAGS.items()}

    def name_of(region: Object) -> str:
        return names.get(vm.memory.u32(region._type._tag.address), "old") if region.has("_type") else "region"

    return _spaces(vm, damage, _regions(vm, damage, struct, table._base, table._length, name_of))


def _shenandoah(vm: Vm, heap: Object, damage: Damage) -> Iterator[Space]:
    heap, struct = heap.cast("ShenandoahHeap*"), "ShenandoahHeapRegion"
    names = {vm.constants.get(f"{struct}::_{state}"): name for state, name in _SHENANDOAH_STATES.items()}

    def name_of(region: Object) -> str | None:
        return names.get(vm.memory.u32(region._state.address), "region")

    return _spaces(vm, damage, _regions(vm, damage, struct, heap._regions, heap._num_regions, name_of))


def _regions(
    vm: Vm, damage: Damage, struct: str, table: Object, length: Object, name_of: Callable[[Object], str | None]
) -> Iterator[tuple[str, Object]]:
    vm.limits.require("count", length.value(), "the number of heap regions", length.address)
    first, word = table.value(), vm.memory.word_size
    for cell in range(first, first + length.value() * word, word):
        region = vm.object(struct, vm.memory.word(cell))
        if region.address and (name := damage.attempt("a region's objects are left out", None, name_of, region)):
            yield name, region


def _epsilon(vm: Vm, heap: Object, damage: Damage) -> Iterator[Space]:
    return _spaces(vm, damage, [("heap", heap.cast("EpsilonHeap*")._space)])
