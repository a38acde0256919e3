"""A thread's stack as its program sees it: a frame for each method, inlined or not (runtime/vframe.cpp)."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Literal, NamedTuple

from formatkit import native
from formatkit.errors import BadDataError, FaultError
from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.code_cache import code_heap_at
from formatkit.jvm.hotspot.const_method import line_of
from formatkit.jvm.hotspot.continuations import ENTER_SPECIAL, entry_behind, frozen_frames
from formatkit.jvm.hotspot.frames import Activation, Walker, shapes
from formatkit.jvm.hotspot.records import scopes_around
from formatkit.jvm.hotspot.scopes import PcDesc, Scope
from formatkit.jvm.hotspot.threads import JvmThread, where_stopped
from formatkit.jvm.hotspot.top_frames import TopFrame
from formatkit.jvm.hotspot.vm import Vm
from formatkit.model.finding import Finding

FrameKind = Literal["interpreted", "compiled", "inlined", "native_method", "stub", "c"]

_RUNS_JAVA = ("_thread_in_Java", "_thread_in_Java_trans")


class Frame(NamedTuple):
    """A method, a stub of the VM's or a C function. `method` is a Method's address, or 0.

    Inlined methods share the `activation` of the one that was compiled, and `callee` is the activation that it
    called. A frame is not `exact` where compiled code was stopped between two of its records, and its bci is
    that of the nearest. A `virtual` one belongs to the virtual thread that is mounted. `c` is how a C frame was found.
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
            # The only nmethod that is a stub is the one that enters a continuation.
            if frame.kind == "stub" and frame.activation and frame.activation.code.nmethod:
                is_virtual = False


def frame_line(vm: Vm, frame: Frame) -> int | None:
    """A frame's line in its source file; None where there is none, or it can't be read."""
    return None if frame.bci is None else vm.cached(_Shared, keeps_reading=True).line(frame.method, frame.bci)


class _Shared:
    """Threads mostly stand at the same places, so what follows from a place is worked out once."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self.line = cache(lambda method, bci: or_none(line_of, vm, method, bci))
        self.chain = cache(self._chain)

    def _chain(self, address: int, pc: int) -> tuple[PcDesc | None, list[Scope]]:
        shape = shapes(self._vm)
        desc, scopes = scopes_around(self._vm, shape.nmethods[address], shape.debug_info(address), pc)
        for scope in scopes:
            self._vm.names.method(scope.method)
        return desc, scopes


class _Stack:
    def __init__(self, vm: Vm, thread: JvmThread, damage: Damage, mixed: bool) -> None:
        self._vm = vm
        self._thread = thread
        self._damage = damage
        self._mixed = mixed
        self._top = partial(where_stopped, vm, thread)
        self._shared = vm.cached(_Shared, keeps_reading=True)

    def frames(self) -> Iterator[Frame]:
        vm, thread = self._vm, self._thread
        if thread.kind != "java":
            if self._mixed:
                yield from self._c_frames(self._top, until=None)
            return
        walker = Walker(vm, thread.address, thread.stack)
        if anchored := walker.anchored(vm.object("JavaThread", thread.address)._anchor.address):
            if self._mixed:
                yield from self._c_frames(self._top, until=anchored.raw_sp)
            yield from self._java_frames(walker, anchored, None)
        elif thread.vm_state in _RUNS_JAVA or thread.crashed:
            yield from self._running_frames(walker)
        elif self._mixed:
            yield from self._c_frames(self._top, until=None)

    def _running_frames(self, walker: Walker) -> Iterator[Frame]:
        """With no anchor, only its registers say where a thread is. It may be in a C function that Java code called."""
        if (registers := self._top()) is None:
            self._warn("it was running Java code, and the input does not have its registers")
            return
        try:
            stopped = yield from self._unwound(registers, until=None)
        except Unreadable as error:
            self._warn_of_c_frames(error, "its Java frames lie behind C frames that can't be walked")
            return
        if stopped is None:
            return
        top = TopFrame(walker, stopped)
        first = top.frame
        if first.code.kind in ("entry", "upcall") or top.is_interpreting():
            if first.code.kind == "interpreter" and top.may_hide_frames():
                self._warn("it was entering or leaving the interpreter, so compiled frames at its top may be missing")
            yield from self._methods(first, None, top.live_bcp)
            caller = walker.caller(first)
        elif first.code.nmethod:
            yield from self._methods(first, None, is_anywhere=True)
            caller = top.caller()
        else:
            yield Frame("stub", first.pc, first.sp, activation=first)
            caller = top.caller()
            # Compiled code has no record of a call to a leaf.
            if caller and caller.code.nmethod:
                yield from self._methods(caller, first, is_anywhere=True)
                first, caller = caller, walker.caller(caller)
        yield from self._java_frames(walker, caller, first)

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
                yield from self._c_frames(partial(walker.c_caller, callee), until=frame.raw_sp if frame else None)

    def _methods(
        self, frame: Activation, callee: Activation | None, live_bcp: int | None = None, is_anywhere: bool = False
    ) -> Iterator[Frame]:
        """The frames of one activation. Unless it may be anywhere in its code, it must be at a call or a safepoint."""
        nmethod = frame.code.nmethod
        if frame.code.kind == "interpreter":
            method, bci = shapes(self._vm).position(frame, live_bcp)
            yield Frame("native_method" if bci is None else "interpreted", frame.pc, frame.raw_sp, method, bci, frame)
        elif nmethod is None or (nmethod.native and self._vm.names.method(nmethod.method)[:2] == ENTER_SPECIAL):
            yield Frame("stub", frame.pc or None, frame.sp, activation=frame)
        elif nmethod.native:
            yield Frame("native_method", frame.pc, frame.sp, nmethod.method, None, frame, callee)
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

    def _c_frames(self, first: Callable[[], native.NativeFrame | None], until: int | None) -> Iterator[Frame]:
        """Java frames do not depend on these, so one that can't be walked ends only this stretch."""
        try:
            top = first()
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
