"""What a snapshot must keep of the threads, beyond what their listings and checks read.

The scopes and oop maps of compiled frames are kept by their own formats, which every snapshot takes.
"""

from __future__ import annotations

import argparse
import io

from formatkit import Console, native
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.plugins.hotspot.thread import thread_dump
from formatkit.plugins.hotspot.thread.wording import wording

# With `locals` it would read the text of the strings that they refer to, which is part of the heap.
_FULLEST_DUMP = argparse.Namespace(mixed=True, locals=False, quick=False, json=False)


def ranges(vm: hotspot.Vm) -> list[range]:
    """A snapshot also keeps what is read here. Threads and frames need the same, so that is read once."""
    return vm.cached(_read_threads)


def _read_threads(vm: hotspot.Vm) -> list[range]:
    unseen = io.StringIO()
    thread_dump.run(vm.input, _FULLEST_DUMP, Console(unseen, unseen))
    or_none(hotspot.last_words, vm)
    or_none(native.last_words, vm.input)
    headers = []
    for thread in hotspot.all_threads(vm).items:
        for frame in hotspot.walk_stack(vm, thread, Damage()):
            or_none(_read_locals, vm, frame)
            or_none(_read_slots, vm, frame)
        if thread.address:
            struct = vm.layouts.struct("JavaThread" if thread.kind == "java" else "Thread")
            headers.append(range(thread.address, thread.address + struct.size))
    return headers


def _read_locals(vm: hotspot.Vm, frame: hotspot.Frame) -> None:
    """Of an object, only its class."""
    for local in hotspot.frame_locals(vm, frame):
        is_reference = local.type is not None and local.type not in hotspot.PRIMITIVE_CODES
        if is_reference and isinstance(local.value, int):
            wording(vm).object(local.value)


def _read_slots(vm: hotspot.Vm, frame: hotspot.Frame) -> None:
    if frame.activation:
        for at in hotspot.frame_slots(vm, frame.activation).values():
            vm.memory.word(at)
