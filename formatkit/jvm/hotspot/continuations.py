"""The frames of a mounted virtual thread that are still in the heap (runtime/stackChunkFrameStream.inline.hpp).

A thread that runs again after a yield gets back only its top frames. The last of those returns to a barrier.
"""

from __future__ import annotations

from collections.abc import Iterator

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.classes import method_cells
from formatkit.jvm.hotspot.frames import Activation, Walker, shapes
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.nmethods import nmethod_at
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import linked_list

CONTINUATION_CLASS = "jdk/internal/vm/Continuation"
ENTER_SPECIAL = (CONTINUATION_CLASS, "enterSpecial")

# A method has at most 255 slots of arguments, and the entry a few more.
_MOST_ARGUMENT_WORDS = 270
_SLOW_PATH_BIT = 1
# The return address and the frame pointer.
_METADATA_WORDS = 2


def entry_behind(walker: Walker, vm: Vm, barrier: Activation) -> tuple[int, Activation]:
    """The Continuation that a return barrier belongs to, and the frame of `enterSpecial` that entered it.

    That frame holds the ContinuationEntry, just past the last frame's arguments. The VM does not describe it, but it
    refers to the Continuation.
    """
    objects, word = oops(vm), vm.memory.word_size
    for at in range(barrier.raw_sp, min(barrier.raw_sp + _MOST_ARGUMENT_WORDS * word, walker.stack.stop), word):
        continuation = or_none(objects.on_stack, at) or 0
        if not or_none(objects.is_a, continuation, CONTINUATION_CLASS):
            continue
        if (code := shapes(vm).code_at(_enter_special(vm, continuation))) is None:
            break
        for entry in range(at, max(at - code.frame_size, barrier.raw_sp - word), -word):
            frame = Activation(code, 0, entry, entry, vm.memory.word(entry))
            if (caller := or_none(walker.caller, frame)) and walker.leads_to_the_end(caller):
                return continuation, frame
    raise BadDataError("no ContinuationEntry follows a virtual thread's return barrier", barrier.pc_at or None, word)


def frozen_frames(vm: Vm, thread: int, continuation: int) -> Iterator[Activation]:
    """The frames in a Continuation's chunks, innermost first."""
    objects = oops(vm)
    first = objects.get(continuation, "tail", CONTINUATION_CLASS)
    for chunk in linked_list(first, lambda chunk: objects.get(chunk, "parent"), vm.limits, "the list of stack chunks"):
        yield from _frames_of(vm, thread, chunk)


def _frames_of(vm: Vm, thread: int, chunk: int) -> Iterator[Activation]:
    objects, word, shape = oops(vm), vm.memory.word_size, shapes(vm)
    start = chunk + (vm.layouts.read(objects.klass(chunk), "Klass", "_layout_helper") & ~_SLOW_PATH_BIT)
    sp, bottom, end = (start + objects.get(chunk, name) * word for name in ("sp", "bottom", "size"))
    if sp >= bottom:
        return
    if shape.frames.return_slot is not None:
        raise BadDataError(f"frames in the heap are not known on {shape.architecture.name}", chunk)
    walker = Walker(vm, thread, range(start, end + word), frozen=True)
    frame: Activation | None = walker.returning_to(sp, sp)
    while frame:
        yield frame
        if frame.code.kind == "interpreter":
            is_last = shape.pointer(frame, shape.slots.locals) + word >= bottom
        else:
            is_last = shape.caller_sp(frame) + _METADATA_WORDS * word >= bottom
        frame = None if is_last else walker.caller(frame)


def _enter_special(vm: Vm, continuation: int) -> int:
    """Where the code of Continuation.enterSpecial starts."""
    objects, names = oops(vm), vm.names
    klass = next(
        each for each in objects.superclasses(objects.klass(continuation)) if names.klass(each) == CONTINUATION_CLASS
    )
    for method in map(vm.memory.word, method_cells(vm, klass)):
        if names.method(method)[:2] == ENTER_SPECIAL:
            nmethod = nmethod_at(vm, vm.layouts.read(method, "Method", "_code"))
            return nmethod.sections["instructions"].start if nmethod and nmethod.sections else 0
    return 0
