"""Walks a thread's physical Java frames (runtime/frame.cpp, and frame::sender in cpu/*/frame_*.inline.hpp)."""

from __future__ import annotations

from functools import cache
from typing import Literal, NamedTuple

from formatkit.errors import BadDataError, UnavailableError
from formatkit.jvm.damage import Unreadable, behind, or_none
from formatkit.jvm.hotspot.code_cache import Blob, blob_at
from formatkit.jvm.hotspot.const_method import read_const_method
from formatkit.jvm.hotspot.nmethods import NMethod, read_nmethod
from formatkit.jvm.hotspot.scopes import DebugInfo
from formatkit.jvm.hotspot.vm import Vm
from formatkit.native import NativeFrame

CodeKind = Literal["interpreter", "nmethod", "entry", "upcall", "stub", "return_barrier"]

# An nmethod's fields that give the handlers to which a deoptimised frame returns. Builds have had each of them.
_DEOPT_OFFSETS = (
    "_deoptimize_offset", "_deoptimize_mh_offset", "_deopt_handler_offset", "_deopt_mh_handler_offset",
    "_deopt_handler_entry_offset",
)  # fmt: skip
_DEOPT_ADDRESSES = ("_deopt_handler_begin", "_deopt_mh_handler_begin")
# A handler makes a call, so the frame's pc may be a little way into it.
_LONGEST_HANDLER = 16
# No frame has more slots, so a smaller value in a pointer's slot is a distance in words from the frame pointer.
_LARGEST_RELATIVE = 1 << 18
_LARGEST_BCI = 0xFFFF


class Code(NamedTuple):
    """What is at a pc. `frame_size` is in bytes, and 0 where it is not fixed."""

    kind: CodeKind
    blob: Blob
    frame_size: int
    nmethod: NMethod | None = None
    is_deopt_handler: bool = False


class Activation(NamedTuple):
    """One physical frame.

    `sp` is the stack pointer that its code knows, and `raw_sp` the same after a callee has extended the frame.
    `pc_at` and `fp_at` are where its callee saved those two, or 0. An `interrupted` frame was stopped by a signal or
    by the dump, so its `pc` is no return address. A `frozen` one lies in the heap, in a virtual thread's chunk.
    """

    code: Code
    pc: int
    sp: int
    raw_sp: int
    fp: int
    pc_at: int = 0
    fp_at: int = 0
    interrupted: bool = False
    deoptimised: bool = False
    frozen: bool = False


class Shapes:
    """Reads the frames of one VM, whatever their thread. `slots` is the interpreter's state in a frame."""

    def __init__(self, vm: Vm) -> None:
        source = vm.input.source
        if source.architecture is None or (frames := source.architecture.java_frames) is None:
            raise BadDataError(f"HotSpot's frames on {source.arch} are not known")
        self.vm = vm
        self.architecture = source.architecture
        self.frames = frames
        self.slots = frames.interpreter[max(first for first in frames.interpreter if first <= max(vm.jdk, 8))]
        self.word = vm.memory.word_size
        self._read = vm.memory.word
        queue = vm.object("AbstractInterpreter")._code
        start = queue._stub_buffer.value()
        self._interpreter = range(start, start + queue._buffer_limit.value())
        self._entry_return = vm.layouts.static("StubRoutines", "_call_stub_return_address")
        self.code_at = cache(self._code_at)
        self.bytecode = cache(self._bytecode)
        self.debug_info = cache(lambda address: DebugInfo(vm, self.nmethods[address]))
        self.nmethods: dict[int, NMethod] = {}

    def slot(self, frame: Activation, index: int) -> int:
        """The address of a word, counted from the frame pointer."""
        return frame.fp + index * self.word

    def pointer(self, frame: Activation, index: int) -> int:
        """What a slot points at in its own frame. From JDK 21 on, ever more of them hold a distance."""
        value = self.vm.memory.integer(self.slot(frame, index), self.word, signed=True)
        return self.slot(frame, value) if abs(value) < _LARGEST_RELATIVE else value % (1 << (8 * self.word))

    def position(self, frame: Activation, live_bcp: int | None = None) -> tuple[int, int | None]:
        """An interpreted frame's Method and bci, which is None in a native method."""
        method_at, bcp_at = self.slot(frame, self.slots.method), self.slot(frame, self.slots.bcp)
        method = self._read(method_at)
        if (code := self.bytecode(method)) is None:
            raise BadDataError(f"an interpreted frame's method is {method:#x}, which is none", method_at, self.word)
        if not code:
            return method, None
        bcp = live_bcp if live_bcp is not None and live_bcp in code else self._read(bcp_at)
        # JDK 8 turns it into an index during a collection.
        if bcp < len(code) <= _LARGEST_BCI and self.vm.jdk == 8:
            return method, bcp
        if bcp not in code:
            problem = f"a frame of {self.vm.names.title(method)} has the bcp {bcp:#x}, outside its bytecode"
            raise BadDataError(problem, bcp_at, self.word)
        return method, bcp - code.start

    def caller_sp(self, frame: Activation) -> int:
        """Where a complete frame ends: the raw stack pointer of its caller."""
        if self.frames.return_slot is not None:
            return frame.fp
        if frame.code.frame_size:
            return frame.sp + frame.code.frame_size
        return self.slot(frame, self.frames.fp_to_caller)

    def links(self, raw_sp: int) -> tuple[int, int]:
        """Where the callee of the frame with this stack pointer saves that frame's pc and its fp."""
        if self.frames.return_slot is None:
            return raw_sp - self.word, raw_sp - 2 * self.word
        return raw_sp + self.frames.return_slot * self.word, raw_sp

    def _bytecode(self, method: int) -> range | None:
        if or_none(self.vm.names.method, method):
            return read_const_method(self.vm, method).code
        if not self.vm.memory.has(method) and (fault := self.vm.memory.fault(method)).reason == "missing":
            raise fault
        return None

    def _code_at(self, pc: int) -> Code | None:
        if (blob := blob_at(self.vm, pc)) is None:
            return None
        if pc in self._interpreter:
            return Code("interpreter", blob, 0)
        if pc == self._entry_return:
            return Code("entry", blob, 0)
        size = max(0, self.vm.layouts.read(blob.address, "CodeBlob", "_frame_size")) * self.word
        if blob.is_nmethod:
            nmethod = self.nmethods.get(blob.address) or read_nmethod(self.vm, blob)
            if nmethod.problem:
                raise nmethod.problem
            self.nmethods[blob.address] = nmethod
            return Code("nmethod", blob, size, nmethod, self._is_deopt_handler(nmethod, pc))
        if blob.title.startswith("upcall_stub"):
            return Code("upcall", blob, size)
        is_barrier = blob.title.startswith("StubRoutines") and "continuation" in blob.title
        return Code("return_barrier" if is_barrier else "stub", blob, size)

    def _is_deopt_handler(self, nmethod: NMethod, pc: int) -> bool:
        """As nmethod::is_deopt_pc."""
        if nmethod.native:
            return False
        fields = self.vm.object("nmethod", nmethod.address)
        starts = [nmethod.address + fields[name].value() for name in _DEOPT_OFFSETS if fields.has(name)]
        starts += [fields[name].value() for name in _DEOPT_ADDRESSES if fields.has(name)]
        return any(0 <= pc - start <= _LONGEST_HANDLER for start in starts if start in nmethod.content)


def shapes(vm: Vm) -> Shapes:
    return vm.cached(Shapes, keeps_reading=True)


class Walker:
    """Steps through the frames of the JavaThread at `thread`, which lie in `stack`.

    Each step raises BadDataError or FaultError, with the bytes at fault, for a frame that can't be what it seems.
    """

    def __init__(self, vm: Vm, thread: int, stack: range, frozen: bool = False) -> None:
        self.shapes = shapes(vm)
        self._vm = vm
        self._thread = thread
        self.stack = stack
        self._frozen = frozen
        self._frames = self.shapes.frames
        self._word = self.shapes.word
        self._read = vm.memory.word

    def anchored(self, anchor: int) -> Activation | None:
        """The frame that a JavaFrameAnchor records, as JavaThread::pd_last_frame; None if it records none."""
        fields = self._vm.object("JavaFrameAnchor", anchor)
        if not (sp := fields._last_Java_sp.value()):
            return None
        self.require_in_stack(sp, fields._last_Java_sp.address)
        pc_at = fields._last_Java_pc.address
        if not self._read(pc_at):
            # It is then the return address of the call into C.
            pc_at = sp + (self._frames.c_return_slot or -1) * self._word
        fp_at = fields._last_Java_fp.address if fields.has("_last_Java_fp") else sp
        return self.activation(self._read(pc_at), sp, sp, self._read(fp_at), pc_at, fp_at)

    def caller(self, frame: Activation) -> Activation | None:
        """The next Java frame, past any C frames below an entry; None after the outermost."""
        code = frame.code
        if code.kind in ("entry", "upcall"):
            anchor = self._saved_anchor(frame)
            caller = self.anchored(anchor)
            if caller and caller.raw_sp <= frame.raw_sp:
                raise BadDataError("an entry frame's anchor leads back down the stack", anchor, self._word)
            return caller
        raw_sp = self.shapes.caller_sp(frame)
        if not frame.raw_sp < raw_sp < self.stack.stop:
            where = "outside the stack" if raw_sp not in self.stack else "back down the stack, as in a cycle"
            by_fp = not code.frame_size or self._frames.return_slot is not None
            link, at = ("pointer", frame.fp_at) if by_fp else ("size", code.blob.address)
            raise BadDataError(f"a frame's {link} leads to {raw_sp:#x}, {where}", at or None, self._word)
        if code.kind != "interpreter":
            return self.returning_to(raw_sp, raw_sp)
        sp = self.shapes.pointer(frame, self.shapes.slots.sender_sp)
        self.require_in_stack(sp, self.shapes.slot(frame, self.shapes.slots.sender_sp))
        return self.returning_to(raw_sp, sp)

    def returning_to(self, raw_sp: int, sp: int) -> Activation:
        """The frame with these stack pointers, whose callee has saved its pc and fp."""
        pc_at, fp_at = self.shapes.links(raw_sp)
        return self.activation(self._read(pc_at), sp, raw_sp, self._read(fp_at), pc_at, fp_at)

    def activation(
        self, pc: int, sp: int, raw_sp: int, fp: int, pc_at: int = 0, fp_at: int = 0, interrupted: bool = False
    ) -> Activation:
        """As frame::setup, which finds a deoptimised frame's own pc."""
        pc &= self._frames.pc_mask
        if (code := self.shapes.code_at(pc)) is None:
            problem = f"the return address {pc:#x} is in no code that the VM made"
            raise BadDataError(problem, pc_at or None, self._word)
        if self._frozen and code.kind == "interpreter":
            fp = fp_at + self._vm.memory.integer(fp_at, self._word, signed=True) * self._word
        if code.kind in ("interpreter", "entry") and not raw_sp <= fp < self.stack.stop:
            where = "outside the stack" if fp not in self.stack else "back down the stack, as in a cycle"
            raise BadDataError(f"a saved frame pointer leads to {fp:#x}, {where}", fp_at or None, self._word)
        if code.nmethod and code.is_deopt_handler:
            saved_at = sp + self._vm.layouts.read(code.nmethod.address, "nmethod", "_orig_pc_offset")
            if (original := self._read(saved_at)) in code.nmethod.sections["instructions"]:
                return Activation(code, original, sp, raw_sp, fp, saved_at, fp_at, False, True, self._frozen)
        return Activation(code, pc, sp, raw_sp, fp, pc_at, fp_at, interrupted, False, self._frozen)

    def require_sound(self, frame: Activation) -> None:
        """An interpreted frame has a method, and compiled code describes each place that a call returns to."""
        nmethod = frame.code.nmethod
        if frame.code.kind == "interpreter":
            self.shapes.position(frame)
        elif nmethod and not nmethod.native and not self.shapes.debug_info(nmethod.address).pc_desc_at(frame.pc):
            problem = f"the return address {frame.pc:#x} follows no call in {nmethod.title(self._vm)}"
            raise BadDataError(problem, frame.pc_at or None, self._word)

    def c_caller(self, entry: Activation) -> NativeFrame:
        """The C function that called into Java through an entry frame. Of its registers, only these are known."""
        architecture, sp = self.shapes.architecture, self.shapes.caller_sp(entry)
        saved = {name: self._read(sp + index * self._word) for name, index in self._frames.entry_saves.items()}
        if architecture.pc not in saved:
            raise BadDataError(f"an entry frame's C caller is not known on {architecture.name}")
        return NativeFrame(saved[architecture.pc] & self._frames.pc_mask, sp, saved, "entry frame")

    def leads_to_the_end(self, first: Activation, after_leaf_call: bool = False) -> bool:
        """Whether a frame and all its callers are sound. Compiled code has no record of a call to a leaf."""
        frame: Activation | None = first
        try:
            while frame and frame.code.kind != "return_barrier":
                if not (after_leaf_call and frame is first and frame.code.nmethod):
                    self.require_sound(frame)
                frame = self.caller(frame)
        except UnavailableError:
            raise
        except Unreadable:
            return False
        return True

    def _saved_anchor(self, frame: Activation) -> int:
        """The thread's anchor as it was when C called into Java. Both records name their thread."""
        vm, word = self._vm, self._word
        if frame.code.kind == "upcall":
            # UpcallStub::FrameData starts with the anchor, and its offset is the blob's last field.
            blob = frame.code.blob.address
            data = frame.sp + vm.memory.i32(blob + vm.layouts.read(blob, "CodeBlob", "_header_size") - word)
            if self._read(data + vm.layouts.struct("JavaFrameAnchor").size) != self._thread:
                raise BadDataError("an upcall's frame is not of this thread", data, word)
            return data
        cells = [self.shapes.slot(frame, index) for index in self._frames.call_wrapper]
        for cell in cells:
            with behind(cell, word):
                if (wrapper := self._read(cell)) in self.stack and self._read(wrapper) == self._thread:
                    return wrapper + vm.layouts.offset("JavaCallWrapper", "_anchor")
        raise BadDataError("an entry frame leads to no JavaCallWrapper of this thread", cells[0], word)

    def require_in_stack(self, sp: int, at: int | None) -> None:
        if sp not in self.stack:
            raise BadDataError(f"the stack pointer {sp:#x} is outside the thread's stack", at, self._word)


def code_start(vm: Vm, blob: Blob) -> int:
    """As CodeBlob::code_begin, from which its oop maps count."""
    fields = vm.object("CodeBlob", blob.address)
    return fields._code_begin.value() if fields.has("_code_begin") else blob.address + fields._code_offset.value()
