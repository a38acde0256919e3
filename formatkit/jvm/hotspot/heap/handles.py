"""The cells in which JNI and the VM keep references (runtime/jniHandles.cpp, gc/shared/oopStorage.inline.hpp)."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.spaces import heap_range
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import linked_list

# An OopStorage's ActiveArray has its size, its count of blocks and a reference count before the blocks.
_WORDS_BEFORE_BLOCKS = 3
_VM_GLOBAL = b"VM Global"
_MOST_STRONG_STORAGES = 8
_WORDS_OF_A_STORAGE = 24
# libjvm.so's variables take less than this.
_STATICS_SEARCHED = 4 << 20


def jni_global_cells(vm: Vm) -> Iterator[int]:
    field = vm.layouts.field("JNIHandles", "_global_handles")
    first = vm.memory.word(field.offset)
    return _storage_cells(vm, first) if field.type_name.startswith("OopStorage") else handle_block_cells(vm, first)


def vm_global_cells(vm: Vm) -> Iterator[int]:
    """They hold the objects of a CDS archive, and the errors that the VM keeps ready. Old VMs have no such storage.

    The VM does not describe OopStorageSet::_storages, in which it stands near JNI's.
    """
    memory, word = vm.memory, vm.memory.word_size
    at = vm.layouts.field("JNIHandles", "_global_handles").offset
    places = memory.find(memory.read(at, word), max(0, at - _STATICS_SEARCHED), at + _STATICS_SEARCHED, word)
    nearest_first = sorted(range(-_MOST_STRONG_STORAGES, _MOST_STRONG_STORAGES), key=abs)
    near = (place + index * word for place in places for index in nearest_first)
    storage = next((memory.word(cell) for cell in near if or_none(_leads_to_vm_global, vm, cell)), None)
    return iter(()) if storage is None else _storage_cells(vm, storage)


def handle_block_cells(vm: Vm, first: int) -> Iterator[int]:
    """JNIHandleBlock::oops_do. A free cell holds something that is not in the heap or, in JDK 8, a sentinel."""
    deleted = vm.layouts.find("JNIHandles", "_deleted_handle")
    sentinel = vm.memory.word(deleted.offset) if deleted else None
    word, heap, size = vm.memory.word_size, heap_range(vm), vm.constants["JNIHandleBlock::block_size_in_oops"]
    for block in linked_list(first, lambda at: vm.layouts.read(at, "JNIHandleBlock", "_next"), vm.limits):
        start = block + vm.layouts.offset("JNIHandleBlock", "_handles")
        top = min(size, vm.layouts.read(block, "JNIHandleBlock", "_top"))
        held = ((cell, vm.memory.word(cell)) for cell in range(start, start + top * word, word))
        yield from (cell for cell, oop in held if oop in heap and oop != sentinel)
        if top < size:
            break


def _leads_to_vm_global(vm: Vm, cell: int) -> bool:
    memory, storage = vm.memory, vm.memory.word(cell)
    pointers = memory.array(storage, _WORDS_OF_A_STORAGE, "word").tolist()
    is_named = any(or_none(memory.c_string, pointer, len(_VM_GLOBAL)) == _VM_GLOBAL for pointer in pointers)
    return is_named and bool(_blocks(vm, storage))


def _storage_cells(vm: Vm, storage: int) -> Iterator[int]:
    """A block has a cell for each bit of a word, and then that word, which says which are in use."""
    word = vm.memory.word_size
    for block in _blocks(vm, storage):
        in_use = vm.memory.word(block + 8 * word * word)
        yield from (block + index * word for index in range(8 * word) if (in_use >> index) & 1)


def _blocks(vm: Vm, storage: int) -> list[int]:
    """The VM does not describe an OopStorage, but each of its blocks names it, after the word of bits."""
    memory, word = vm.memory, vm.memory.word_size
    owner_at = (8 * word + 1) * word

    def blocks_of(array: int) -> list[int] | None:
        size, count = memory.word(array), memory.word(array + word)
        if not count <= size <= vm.limits.count or size.bit_count() != 1:
            return None
        blocks: list[int] = memory.array(array + _WORDS_BEFORE_BLOCKS * word, count, "word").tolist()
        return blocks if all(memory.word(block + owner_at) == storage for block in blocks) else None

    # Its name comes first in some builds.
    for cell in (storage, storage + word):
        if (blocks := or_none(blocks_of, memory.word(cell))) is not None:
            return blocks
    raise BadDataError(f"the OopStorage at {storage:#x} has no array of blocks", storage, 2 * word)
