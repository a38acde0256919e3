"""The parts of the Java heap that hold objects, for each collector that fills them from the bottom up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from formatkit.errors import BadDataError, UnavailableError
from formatkit.jvm.hotspot.vm import Vm
from formatkit.model.objects import Object

_LARGEST_SPACE = 1 << 46


class Space(NamedTuple):
    """`used` runs from its bottom to its top."""

    name: str
    used: range


def heap_spaces(vm: Vm) -> list[Space]:
    """The spaces or regions that are not empty. UnavailableError for a collector that has none."""
    collector, heap = vm.flags.collector(), vm.object("Universe")._collectedHeap
    readers = {"G1": _g1, "Parallel": _parallel, "Shenandoah": _shenandoah, "Epsilon": _epsilon}
    if collector == "ZGC":
        raise UnavailableError("ZGC's pages hold dead objects among the live ones, so its heap can't be read in order")
    return [space for space in readers.get(collector, _generations)(vm, heap) if space.used]


def _space(name: str, space: Object, top: str = "_top") -> Space:
    bottom, end = space._bottom.value(), space[top].value()
    if not 0 <= end - bottom < _LARGEST_SPACE:
        raise BadDataError(f"the heap's {name} runs from {bottom:#x} to {end:#x}", space[top].address, space.type.size)
    return Space(name, range(bottom, end))


def _young(young: Object) -> Iterator[Space]:
    yield _space("eden", young._eden_space)
    yield _space("from space", young._from_space)
    yield _space("to space", young._to_space)


def _generations(vm: Vm, heap: Object) -> Iterator[Space]:
    """Serial and CMS (gc/shared/genCollectedHeap.hpp)."""
    heap = heap.cast("GenCollectedHeap*" if "GenCollectedHeap" in vm.layouts.structs else "SerialHeap*")
    if heap.has("_gens"):
        young, old = (vm.object("Generation*", heap._gens.address + n * vm.memory.word_size) for n in range(2))
    else:
        young, old = heap._young_gen, heap._old_gen
    yield from _young(young.cast("DefNewGeneration*"))
    if vm.flags.collector() == "CMS":
        # Its free chunks lie among its objects.
        yield _space("CMS generation", old.cast("ConcurrentMarkSweepGeneration*")._cmsSpace, top="_end")
    else:
        yield _space("old generation", old.cast("TenuredGeneration*")._the_space.cast("ContiguousSpace*"))


def _parallel(vm: Vm, heap: Object) -> Iterator[Space]:
    heap = heap.cast("ParallelScavengeHeap*")
    yield from _young(heap._young_gen)
    yield _space("old generation", heap._old_gen._object_space)


def _g1(vm: Vm, heap: Object) -> Iterator[Space]:
    table = heap.cast("G1CollectedHeap*")._hrm._regions
    struct = "G1HeapRegion" if "G1HeapRegion" in vm.layouts.structs else "HeapRegion"
    return _regions(vm, struct, table._base.value(), table._length.value())


def _shenandoah(vm: Vm, heap: Object) -> Iterator[Space]:
    heap = heap.cast("ShenandoahHeap*")
    return _regions(vm, "ShenandoahHeapRegion", heap._regions.value(), heap._num_regions.value())


def _regions(vm: Vm, struct: str, table: int, count: int) -> Iterator[Space]:
    vm.limits.require("count", count, "the number of heap regions", table)
    for index in range(count):
        if region := vm.memory.word(table + index * vm.memory.word_size):
            yield _space(f"region {index}", vm.object(struct, region))


def _epsilon(vm: Vm, heap: Object) -> Iterator[Space]:
    yield _space("space", heap.cast("EpsilonHeap*")._space)
