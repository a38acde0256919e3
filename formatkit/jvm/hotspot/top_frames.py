"""The top of the stack of a thread that was stopped while it ran Java code, at any instruction.

Its top frame may be half built or half gone, and a stub may build none. So each way in which it may stand is tried,
and one is taken only if every frame from there to the outermost is sound, as in frame::safe_for_sender.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.frames import Activation, Walker, code_start
from formatkit.native import NativeFrame

_Way = Callable[[], Activation | None]

_STACK_ALIGNMENT = 16
_TOP_WORDS = 4
_LARGEST_GAP_SEARCHED = 64 << 10


class TopFrame:
    """`frame` is where a thread stands in the VM's code, or returns to it from C."""

    def __init__(self, walker: Walker, stopped: NativeFrame) -> None:
        self._walker = walker
        self._shapes = shapes = walker.shapes
        self._memory = shapes.vm.memory
        self._registers: Mapping[str, int] = stopped.registers
        pc, sp, fp_name = stopped.pc, stopped.sp, shapes.architecture.fp
        walker.require_in_stack(sp, None)
        if (code := shapes.code_at(pc)) is None:
            raise BadDataError(f"its pc {pc:#x} is in no code that the VM made")
        fp = stopped.registers.get(fp_name, 0) if fp_name else self._memory.word(sp)
        self.frame = Activation(code, pc, sp, sp, fp, interrupted=not stopped.is_return)

    @property
    def live_bcp(self) -> int | None:
        """The interpreter saves its bytecode pointer only for a call."""
        return self._registers.get(self._shapes.frames.bcp) if self.frame.interrupted else None

    def is_interpreting(self) -> bool:
        """Whether it is in the interpreter, and its frame pointer is that of its top frame, which is whole."""
        if self.frame.code.kind != "interpreter" or not self._has_interpreted_frame(self.frame):
            return False
        # Compiled code may leave the frame pointer as its interpreted caller had it.
        last_sp = self._shapes.slots.last_sp
        is_calling = last_sp is not None and self._memory.word(self._shapes.slot(self.frame, last_sp))
        return not (is_calling and self._innermost(self._transitions()))

    def may_hide_frames(self) -> bool:
        """Whether compiled frames that could not be found may lie between it and its frame pointer."""
        shapes, frame = self._shapes, self.frame
        if shapes.slots.last_sp is None or not self._memory.word(shapes.slot(frame, shapes.slots.last_sp)):
            return False
        cells = range(frame.sp, min(frame.fp, frame.sp + _LARGEST_GAP_SEARCHED), shapes.word)
        return any(map(self._follows_a_call, (*self._registers.values(), *map(self._memory.word, cells))))

    def caller(self) -> Activation | None:
        """Of a frame that is not a whole interpreted one."""
        frame = self.frame
        own_caller = partial(self._walker.caller, frame)
        is_complete = self._seems_complete()
        if caller := (is_complete and self._innermost([own_caller])) or self._innermost(self._ways()):
            return caller
        if is_complete:
            return own_caller()
        raise BadDataError(f"it was stopped at {frame.pc:#x} in {frame.code.blob.title}, where it has no known frame")

    def _innermost(self, ways: Iterable[_Way]) -> Activation | None:
        """A caller further out may be sound too, but would skip frames in silence."""
        frame, walker = self.frame, self._walker
        callers = sorted(filter(None, map(or_none, ways)), key=lambda caller: caller.raw_sp)
        if self._shapes.frames.return_slot is None and self._has_interpreted_frame(frame):
            callers = [caller for caller in callers if caller.raw_sp <= frame.fp]
        is_leaf = frame.code.kind == "stub"
        return next((caller for caller in callers if walker.leads_to_the_end(caller, after_leaf_call=is_leaf)), None)

    def _has_interpreted_frame(self, frame: Activation) -> bool:
        shapes = self._shapes
        is_built = frame.fp in self._walker.stack and shapes.slot(frame, shapes.slots.monitors_end) >= frame.sp
        return is_built and or_none(shapes.position, frame) is not None

    def _seems_complete(self) -> bool:
        frame, shapes, link = self.frame, self._shapes, self._link
        if not frame.code.frame_size:
            return False
        if not frame.interrupted:
            return True
        if link is not None:
            if or_none(self._memory.word, shapes.links(shapes.caller_sp(frame))[0]) == link:
                return True
            # The link register leads out of a method only until its first call, and once it has been restored.
            returns_to = or_none(shapes.code_at, link & shapes.frames.pc_mask)
            if returns_to and returns_to.blob != frame.code.blob:
                return False
        elif (frame.sp + shapes.word) % _STACK_ALIGNMENT == 0 or self._memory.u8(frame.pc) == shapes.frames.pop_fp:
            return False
        blob = frame.code.blob
        prologue_size = shapes.vm.layouts.read(blob.address, "CodeBlob", "_frame_complete_offset")
        return frame.pc >= code_start(shapes.vm, blob) + prologue_size

    @property
    def _link(self) -> int | None:
        return self._registers.get(self._shapes.architecture.link or "")

    def _ways(self) -> Iterator[_Way]:
        frame, walker, link, word = self.frame, self._walker, self._link, self._shapes.word
        sp, size = frame.sp, frame.code.frame_size
        if frame.code.kind == "interpreter" or "adapter" in frame.code.blob.title:
            yield from self._transitions()
        if self._shapes.architecture.link is None:
            yield lambda: self._at(self._memory.word(sp), sp + word)
        elif link is not None:
            yield lambda: self._at(link, sp)
        if self._shapes.frames.return_slot is not None:
            yield lambda: walker.returning_to(sp, sp)
            yield lambda: self._at(link or 0, frame.fp)
        else:
            yield lambda: walker.returning_to(sp + 2 * word, sp + 2 * word)
            if size:
                yield lambda: self._at(self._memory.word(sp + size - word) if link is None else link, sp + size)
        yield lambda: walker.caller(frame)

    def _at(self, pc: int, sp: int) -> Activation:
        """A caller whose frame pointer has not been saved yet, or has been restored."""
        has_back_chain = self._shapes.frames.return_slot is not None
        return self._walker.activation(pc, sp, sp, self._memory.word(sp) if has_back_chain else self.frame.fp)

    def _transitions(self) -> Iterator[_Way]:
        """Between compiled code and the interpreter, the caller's pc and sp are in registers or atop the stack."""
        frame, stack, word = self.frame, self._walker.stack, self._shapes.word
        cells = range(frame.sp, min(frame.sp + _TOP_WORDS * word, stack.stop), word)
        values = sorted({*self._registers.values(), *map(self._memory.word, cells)})
        sps = [value for value in values if frame.sp <= value < stack.stop and not value % word]
        for pc, sp in product(filter(self._follows_a_call, values), sps):
            yield partial(self._at, pc, sp)

    def _follows_a_call(self, pc: int) -> bool:
        code = or_none(self._shapes.code_at, pc)
        if code is None or code.nmethod is None:
            return False
        return code.is_deopt_handler or bool(or_none(self._shapes.debug_info(code.nmethod.address).pc_desc_at, pc))
