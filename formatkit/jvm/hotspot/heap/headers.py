"""Finds the objects in a few megabytes at once.

An object's size says where the next one starts, which no vector can follow. So every aligned place whose class
pointer is a known one is taken for a header, and given its size. Nearly all of these end where the next begins.
Only where one does not is there a step in Python: over the field that looked like a header, or into damage.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from formatkit.jvm.hotspot.heap.forwarding import forwardees, may_have_moved
from formatkit.jvm.hotspot.heap.object_classes import Form, HeapObjects, object_classes
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.mark_word import UNLOCKED, marks
from formatkit.jvm.hotspot.spaces import CMS_SPACE, Space
from formatkit.jvm.hotspot.vm import Vm

WINDOW_SIZE = 2 << 20
LONGEST_HEADER = 256
"""All that says an object's size lies within so many bytes of its start."""
FREE = -1
"""The class of a free chunk in CMS's old generation."""

_INT_SIZE = 4
# So many headers in a row do not come about by chance.
_CREDIBLE_RUN = 3


class Window:
    """What looks like a header from `start` to `stop`, in a space. `ends` has where the next would be."""

    def __init__(self, vm: Vm, space: Space, start: int, size: int = WINDOW_SIZE) -> None:
        self._vm = vm
        self._space = space
        self._objects = oops(vm)
        self._classes = object_classes(vm)
        self._start = start
        wanted = min(size + LONGEST_HEADER, space.used.stop - start)
        present = vm.memory.present(start, wanted)
        self._data = vm.memory.read(start, present) + bytes(LONGEST_HEADER)
        self._count = min(size, present) // self._objects.alignment
        self.stop = start + self._count * self._objects.alignment

        found = self._headers()
        ends = found.addresses + self._classes.sizes(found)
        fits = (found.lengths >= 0) & (ends <= space.used.stop)
        if present < wanted:
            headers = np.minimum(self._classes.base_sizes[found.classes], LONGEST_HEADER)
            fits &= found.addresses + headers <= start + present
        if not fits.all():
            found, ends = found.take(fits), ends[fits]
        if space.name == CMS_SPACE:
            found, ends = self._with_free_chunks(found, ends)
        self.found = found
        self.ends: NDArray[np.int64] = ends
        self._link_runs()

    def index_at(self, address: int) -> int | None:
        addresses = self.found.addresses
        index = int(addresses.searchsorted(address))
        return index if index < len(addresses) and addresses[index] == address else None

    def follow(self, index: int, firsts: list[int], lasts: list[int]) -> None:
        """Add each run of the objects that follow one another from this one on, as far as they do."""
        run = int(self._breaks.searchsorted(index))
        breaks, landings, next_runs = self._runs
        while index >= 0:
            firsts.append(index)
            lasts.append(breaks[run])
            index, run = landings[run], next_runs[run]

    def first_credible(self, address: int) -> int | None:
        """From an address on, the first header that is one beyond reasonable doubt."""
        first = int(self.found.addresses.searchsorted(address))
        return next((index for index in range(first, len(self.ends)) if self._is_credible(index)), None)

    def _is_credible(self, index: int) -> bool:
        if not self._starts_a_run(index, _CREDIBLE_RUN):
            return False
        if self.found.classes[index] == FREE:
            return True
        mark = marks(self._vm).read(int(self.found.addresses[index]))
        return marks(self._vm).problem(mark) is None or (mark.state == "forwarded" and may_have_moved(self._vm))

    def _starts_a_run(self, index: int, further: int) -> bool:
        end = int(self.ends[index])
        if not further or end == self._space.used.stop:
            return True
        if end < self.stop:
            following = self.index_at(end)
            return following is not None and self._starts_a_run(following, further - 1)
        is_cut_off = not self._vm.memory.has(end, min(LONGEST_HEADER, self._space.used.stop - end))
        return is_cut_off or len(Window(self._vm, self._space, end, self._objects.alignment).ends) > 0

    def _link_runs(self) -> None:
        addresses, ends = self.found.addresses, self.ends
        self._breaks = np.flatnonzero(ends != np.append(addresses[1:], 0))
        landings = addresses.searchsorted(ends[self._breaks]).clip(max=len(addresses) - 1)
        next_runs = self._breaks.searchsorted(landings)
        landings[addresses[landings] != ends[self._breaks]] = -1
        self._runs = self._breaks.data, landings.data, next_runs.data

    def _column(self, offset: int, kind: str) -> NDArray[Any]:
        """The integer at an offset from each place at which an object can start."""
        return np.ndarray(self._count, self._vm.memory.dtype(kind), self._data, offset, (self._objects.alignment,))

    def _headers(self) -> HeapObjects:
        objects, classes = self._objects, self._classes
        slots, indexes = classes.lookup(self._class_keys())
        forms = classes.forms[indexes]
        lengths = self._column(objects.header_size, "i4")[slots].astype(np.int32)
        lengths[forms == Form.INSTANCE] = 0
        for form, read in ((Form.MIRROR, self._mirror_words), (Form.STACK_CHUNK, self._chunk_words)):
            if len(chosen := np.flatnonzero(forms == form)):
                lengths[chosen] = read(slots[chosen], int(indexes[chosen[0]]))
        return HeapObjects(slots * objects.alignment + self._start, indexes, lengths)

    def _class_keys(self) -> NDArray[Any]:
        vm, objects = self._vm, self._objects
        if not objects.compact_headers:
            keys = self._column(vm.memory.word_size, "u4" if objects.narrow_klasses else "word")
            return keys.astype(keys.dtype.newbyteorder("="))
        words = self._column(0, "word").astype(np.uint64)
        if may_have_moved(vm):
            # The pointer to an object's new copy has taken the place of its class.
            moved, targets = forwardees(vm, words)
            words[moved] = vm.memory.gather(targets, "word").values
        return (words >> marks(vm).constants["klass_shift"]).astype(np.uint32)

    def _ints(self, slots: NDArray[np.intp], offset: int) -> NDArray[np.int64]:
        """Negative, so that they are no sizes, if the VM's word of where they lie is damaged."""
        is_sound = 0 < offset <= LONGEST_HEADER - _INT_SIZE
        return self._column(offset, "i4")[slots].astype(np.int64) if is_sound else np.full(len(slots), -1)

    def _mirror_words(self, slots: NDArray[np.intp], index: int) -> NDArray[np.int64]:
        sizes = self._ints(slots, self._vm.layouts.static("java_lang_Class", "_oop_size_offset"))
        return (sizes - self._classes.rows[index].base_size // self._vm.memory.word_size).clip(min=-1)

    def _chunk_words(self, slots: NDArray[np.intp], index: int) -> NDArray[np.int64]:
        """InstanceStackChunkKlass::instance_size: the stack, then a bit for each place of a reference in it."""
        field = self._objects.fields(self._classes.rows[index].klass).get("size")
        stack = self._ints(slots, field.offset if field else 0)
        words_a_bitmap_word = 8 * self._objects.reference_size
        return np.where(stack < 0, -1, stack + (stack + words_a_bitmap_word - 1) // words_a_bitmap_word)

    def _with_free_chunks(self, found: HeapObjects, ends: NDArray[np.int64]) -> tuple[HeapObjects, NDArray[np.int64]]:
        """FreeChunk::is_free and size (gc/cms/freeChunk.hpp). No block is smaller than a FreeChunk."""
        vm, alignment, word = self._vm, self._objects.alignment, self._vm.memory.word_size
        first_words = self._column(0, "word").astype(np.int64)
        if self._objects.narrow_oops:
            constants = marks(vm).constants
            free_bit = 1 << constants["cms_shift"]
            is_free = first_words & (constants["biased_lock_mask_in_place"] | free_bit) == (UNLOCKED | free_bit)
            words = first_words >> constants["size_shift"]
        else:
            is_free = self._column(vm.layouts.offset("FreeChunk", "_prev"), "word") & 1 == 1
            words = first_words
        smallest = vm.layouts.struct("FreeChunk").size
        smallest += -smallest % alignment
        slots = np.flatnonzero(is_free & (words >= smallest // word) & (words <= len(self._space.used) // word))
        starts = slots * alignment + self._start
        stops = starts + words[slots] * word
        fits = (stops <= self._space.used.stop) & (stops % alignment == 0)
        starts, stops = starts[fits], stops[fits]

        used = ~is_free[(found.addresses - self._start) // alignment]
        found, ends = found.take(used), ends[used]
        places = found.addresses.searchsorted(starts)
        blocks = HeapObjects(
            np.insert(found.addresses, places, starts),
            np.insert(found.classes, places, FREE),
            np.insert(found.lengths, places, 0),
        )
        return blocks, np.insert(np.maximum(ends, found.addresses + smallest), places, stops)
