"""A thread's stack as its program sees it: a frame for each method, inlined or not (runtime/vframe.cpp)."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple

from formatkit import native
from formatkit.errors import BadDataError, FaultError
from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.code_cache import code_heap_at
from formatkit.jvm.hotspot.const_method import line_of
from formatkit.jvm.hotspot.continuations import CONTINUATION_CLASS, ENTER_SPECIAL, entry_behind, frozen_frames
from formatkit.jvm.hotspot.frames import Activation, Walker, shapes
from formatkit.jvm.hotspot.scopes import PcDesc, Scope
from formatkit.jvm.hotspot.threads import JvmThread, where_stopped
from formatkit.jvm.hotspot.vm import Vm
from formatkit.model.finding import Finding

FrameKind = Literal["interpreted", "compiled", "inlined", "native_method", "stub", "c"]

_RUNS_JAVA = ("_thread_in_Java", "_thread_in_Java_trans")
_LARGEST_GAP_SEARCHED = 64 << 10


class Frame(NamedTuple):
    """A method, a stub of the VM's or a C function. `method` is a Method's address, or 0.

    Inlined methods share the `activation` of the one that was compiled, and `callee` is the activation that it
    called. A frame is not `exact` where compiled code was stopped between two of its records, and the next one stands
    in. A `virtual` one belongs to the virtual thread that is mounted. `c` is how a C frame was found.
    """

    kind: FrameKind
    pc: int | None
    sp: int
    method: int = 0
    bci: int | None = None
    activation: Activation | None = None
    callee: Activation | None = None
    desc: PcDesc | None = None
    scope: Scope | None = None
    exact: bool = True
    virtual: bool = False
    c: native.NativeFrame | None = None


def walk_stack(vm: Vm, thread: JvmThread, damage: Damage | None = None, mixed: bool = False) -> Iterator[Frame]:
    """A thread's frames, innermost first; with `mixed`, C frames too. One that can't be read ends it with a finding."""
    damage = damage or vm.damage
    is_virtual = bool(thread.virtual)
    with damage.reading(f"the stack of {thread.title}", thread.address or None):
        for frame in _Stack(vm, thread, damage, mixed).frames():
            yield frame._replace(virtual=True) if is_virtual else frame
            if is_virtual and frame.kind == "native_method":
                is_virtual = vm.names.method(frame.method)[:2] != (CONTINUATION_CLASS, ENTER_SPECIAL)


def frame_line(vm: Vm, frame: Frame) -> int | None:
    """A frame's line in its source file; None where there is none, or it can't be read."""
    return None if frame.bci is None else vm.cached(_Shared, keeps_reading=True).line(frame.method, frame.bci)


class _Shared:
    """Threads mostly stand at the same places, so what follows from a place is worked out once."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self.line = cache(lambda method, bci: or_none(line_of, vm, method, bci))
        self.chain = cache(self._chain)

    def _chain(self, nmethod: int, pc: int) -> tuple[PcDesc | None, list[Scope]]:
        info = shapes(self._vm).debug_info(nmethod)
        if (desc := info.pc_desc_near(pc)) is None:
            return None, []
        scopes = info.chain(desc)
        for scope in scopes:
            self._vm.names.method(scope.method)
        return desc, scopes


class _Stack:
    def __init__(self, vm: Vm, thread: JvmThread, damage: Damage, mixed: bool) -> None:
        self._vm = vm
        self._thread = thread
        self._damage = damage
        self._mixed = mixed
        self._shared = vm.cached(_Shared, keeps_reading=True)

    def frames(self) -> Iterator[Frame]:
        vm, thread = self._vm, self._thread
        if thread.kind != "java":
            if self._mixed:
                yield from self._c_frames(where_stopped(vm, thread), until=None)
            return
        walker = Walker(vm, thread.address, thread.stack)
        if anchored := walker.anchored(vm.object("JavaThread", thread.address)._anchor.address):
            if self._mixed:
                yield from self._c_frames(where_stopped(vm, thread), until=anchored.raw_sp)
            yield from self._java_frames(walker, anchored, None)
        elif thread.vm_state in _RUNS_JAVA or thread.crashed:
            yield from self._running_frames(walker)
        elif self._mixed:
            yield from self._c_frames(where_stopped(vm, thread), until=None)

    def _running_frames(self, walker: Walker) -> Iterator[Frame]:
        """With no anchor, only its registers say where a thread is. It may be in a C function that Java code called."""
        if (top := where_stopped(self._vm, self._thread)) is None:
            self._warn("it was running Java code, and the input does not have its registers")
            return
        try:
            stopped = yield from self._unwound(top, until=None)
        except Unreadable as error:
            self._warn_of_c_frames(error, "its Java frames lie behind C frames that can't be walked")
            return
        if stopped is None:
            return
        registers = {**stopped.registers, walker.shapes.architecture.pc: stopped.pc}
        first = walker.stopped(registers, interrupted=not stopped.is_return)
        if first.code.kind in ("entry", "upcall") or self._is_interpreting(walker, first, registers):
            live_bcp = registers.get(walker.shapes.frames.bcp) if first.interrupted else None
            yield from self._methods(first, None, live_bcp)
            caller = walker.caller(first)
        else:
            if first.code.nmethod:
                yield from self._methods(first, None, is_anywhere=True)
            else:
                yield Frame("stub", first.pc, first.sp, activation=first)
            caller = walker.caller_of_stopped(first, registers)
        yield from self._java_frames(walker, caller, first)

    def _is_interpreting(self, walker: Walker, frame: Activation, registers: Mapping[str, int]) -> bool:
        """Whether the frame pointer is that of a whole interpreted frame, as it is but while one is made or removed."""
        shape = walker.shapes
        if frame.code.kind != "interpreter" or frame.fp not in walker.stack:
            return False
        state = shape.slot(frame, shape.slots.monitors_end)
        if state < frame.sp or or_none(shape.position, frame) is None:
            return False
        if shape.slots.last_sp is not None and self._vm.memory.word(shape.slot(frame, shape.slots.last_sp)):
            # It has made a call, and compiled code leaves the frame pointer alone.
            cells = range(frame.sp, min(state, frame.sp + _LARGEST_GAP_SEARCHED), shape.word)
            places = (
                or_none(shape.code_at, value) for value in (*registers.values(), *map(self._vm.memory.word, cells))
            )
            if any(code and code.nmethod for code in places):
                self._warn("it was entering or leaving the interpreter, so compiled frames at its top may be missing")
        return True

    def _java_frames(self, walker: Walker, frame: Activation | None, callee: Activation | None) -> Iterator[Frame]:
        while frame:
            if frame.code.kind == "return_barrier":
                continuation, frame = entry_behind(walker, self._vm, frame)
                with self._damage.reading(f"the virtual thread on {self._thread.title}", self._thread.address):
                    for frozen in frozen_frames(self._vm, self._thread.address, continuation):
                        yield from self._methods(frozen, None)
            yield from self._methods(frame, callee)
            callee, frame = frame, walker.caller(frame)
            if self._mixed and callee.code.kind in ("entry", "upcall"):
                yield from self._c_frames(walker.c_caller(callee), until=frame.raw_sp if frame else None)

    def _methods(
        self, frame: Activation, callee: Activation | None, live_bcp: int | None = None, is_anywhere: bool = False
    ) -> Iterator[Frame]:
        """The frames of one activation. Unless it may be anywhere in its code, it must be at a call or a safepoint."""
        nmethod = frame.code.nmethod
        if frame.code.kind == "interpreter":
            method, bci = shapes(self._vm).position(frame, live_bcp)
            yield Frame("native_method" if bci is None else "interpreted", frame.pc, frame.raw_sp, method, bci, frame)
        elif nmethod is None:
            yield Frame("stub", frame.pc, frame.sp, activation=frame)
        elif nmethod.native:
            self._vm.names.method(nmethod.method)
            yield Frame("native_method", frame.pc or None, frame.sp, nmethod.method, None, frame, callee)
        else:
            desc, scopes = self._shared.chain(nmethod.address, frame.pc)
            exact = desc is not None and desc.pc == frame.pc
            if not exact and not is_anywhere:
                problem = f"the return address {frame.pc:#x} follows no call in {nmethod.title(self._vm)}"
                raise BadDataError(problem, frame.pc_at or None, self._vm.memory.word_size)
            if not scopes:
                yield Frame("compiled", frame.pc, frame.sp, nmethod.method, None, frame, exact=False)
            for scope in scopes:
                kind: FrameKind = "compiled" if scope is scopes[-1] else "inlined"
                yield Frame(kind, frame.pc, frame.sp, scope.method, scope.bci, frame, callee, desc, scope, exact)

    def _c_frames(self, top: native.NativeFrame | None, until: int | None) -> Iterator[Frame]:
        """Java frames do not depend on these, so one that can't be walked ends only this stretch."""
        try:
            stopped = (yield from self._unwound(top, until)) if top else None
        except Unreadable as error:
            self._warn_of_c_frames(error, "some of its C frames are missing")
            return
        # The VM calls some of its own stubs.
        if stopped and stopped is top and (until is None or stopped.sp < until):
            yield Frame("stub", stopped.pc, stopped.sp, c=stopped)

    def _unwound(self, top: native.NativeFrame, until: int | None) -> Generator[Frame, None, native.NativeFrame | None]:
        """Gives the C frames below the stack pointer `until`, and returns the first that is in the VM's code."""
        vm = self._vm
        for frame in native.frames_from(vm.input, top, self._thread.stack or None):
            if code_heap_at(vm, frame.pc):
                return frame
            if until is not None and frame.sp >= until and frame.is_return:
                break
            if self._mixed:
                yield Frame("c", frame.pc, frame.sp, c=frame)
        return None

    def _warn_of_c_frames(self, error: BadDataError | FaultError, what: str) -> None:
        finding = Finding.from_error(error, f"the stack of {self._thread.title}: {what}", self._thread.address or None)
        self._damage.add(replace(finding, severity="warning"))

    def _warn(self, problem: str) -> None:
        self._damage.add(Finding("warning", f"the stack of {self._thread.title}: {problem}", self._thread.address))
