"""Objects that a collector has copied, and whose old copies still stand (oopDesc::forwardee)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from formatkit.jvm.hotspot.heap.object_classes import Addresses
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.mark_word import FORWARDED, LOCK_MASK
from formatkit.jvm.hotspot.spaces import heap_range, is_collecting
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached

# A collector that slides objects together also notes where each will go, but there no copy stands yet.
_SHARE_WITH_COPIES = 0.99


@cached
def may_have_moved(vm: Vm) -> bool:
    """Whether there may be old copies of objects. Shenandoah moves them while the program runs."""
    return vm.flags.collector() == "Shenandoah" or is_collecting(vm)


def forwardees(vm: Vm, words: NDArray[np.uint64]) -> tuple[NDArray[np.intp], Addresses]:
    """Which of these mark words lead to another place in the heap, and where."""
    heap, targets = heap_range(vm), words.astype(np.int64) - FORWARDED
    moved = np.flatnonzero((targets & LOCK_MASK == 0) & (targets >= heap.start) & (targets < heap.stop))
    return moved, targets[moved]


def current_places(vm: Vm, addresses: Addresses, words: NDArray[np.uint64] | None = None) -> Addresses:
    """Where the objects at these addresses are now. `words` are their mark words, if those are at hand."""
    if not may_have_moved(vm):
        return addresses
    memory = vm.memory
    moved, targets = forwardees(vm, memory.gather(addresses, "word").values if words is None else words)
    # One for which there was no room leads to itself.
    is_elsewhere = targets != addresses[moved]
    moved, targets = moved[is_elsewhere], targets[is_elsewhere]
    if not len(moved):
        return addresses
    is_copy = memory.gather(targets, "word").values & LOCK_MASK != FORWARDED
    if not oops(vm).compact_headers:
        cell = oops(vm).klass_cell(0)
        old, new = (memory.gather(each + cell.start, f"u{len(cell)}").values for each in (addresses[moved], targets))
        is_copy &= old == new
    if is_copy.mean() < _SHARE_WITH_COPIES:
        return addresses
    places = addresses.copy()
    places[moved[is_copy]] = targets[is_copy]
    return places
