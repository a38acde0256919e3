"""The frame that is carried through a method, and its meetings with the declared ones.

It mirrors HotSpot's classfile/stackMapFrame.cpp, and the loop of ClassVerifier::verify_method.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from formatkit.jvm.bytecode import Instruction
from formatkit.jvm.verifier.frames import (
    Constants,
    DeclaredType,
    FrameReader,
    Handler,
    MethodCode,
    TypeFrame,
    VerifyError,
    check_attributes,
    check_boundaries,
    missing_frame,
    read_instructions,
)
from formatkit.jvm.verifier.types import (
    CLASS,
    SECOND_HALF,
    SECOND_HALVES,
    THROWABLE,
    TOP,
    UNINITIALIZED_THIS,
    Hierarchy,
    Types,
    locals_on_entry,
    method_types,
)
from formatkit.model.text import plural

BAD_OPERAND = "Bad type on operand stack"

# Work is counted in steps, of which testing one slot takes one.
COPIES_A_STEP = 8
_STEPS_OF_A_HANDLER = 32
# A stack of up to so many slots is copied in less time than it would take to count that.
_SHALLOW_STACK = 64


class Flow:
    """One pass over a method. Locals and stack are tuples, so that a frame is kept, or seen unchanged, at no cost.

    `spend` is told of the work that the size of the code does not bound, in steps.
    """

    def __init__(
        self, method: MethodCode, version: int, pool: Constants, hierarchy: Hierarchy, spend: Callable[[int], None]
    ) -> None:
        self.method = method
        self.version = version
        self.pool = pool
        self.hierarchy = hierarchy
        self.instructions: dict[int, Instruction] = {}
        self.declared: dict[int, TypeFrame] = {}
        self.locals = locals_on_entry(hierarchy.own.name, method.name, method.descriptor, method.is_static)
        self.stack: Types = ()
        self.flag_this_uninit = UNINITIALIZED_THIS in self.locals[:1]
        _, self.result = method_types(method.descriptor)
        self.pc = 0
        self.falls_through = True
        self.checks_jumps = True
        self._spend = spend
        self._roomy = min(method.max_stack, _SHALLOW_STACK)
        # By pc, the handlers whose range starts or ends there.
        self.handler_edges: defaultdict[int, list[Handler]] = defaultdict(list)
        # Those that cover the current instruction, each with what it catches.
        self.handlers: dict[Handler, str] = {}
        self._locals_shown_to_handlers: Types | None = None

    def frame(self) -> TypeFrame:
        return TypeFrame(self.pc, self.locals, self.stack, self.flag_this_uninit)

    def prepare(self) -> None:
        """Reads the instructions and frames, and checks all that does not depend on the types at an instruction."""
        method, entry = self.method, self.frame()
        check_attributes(method, entry, self.pool)
        self.instructions = read_instructions(method)
        check_boundaries(method, self.instructions)
        # Entries that differ only in where they lie need no second look.
        for handler in {handler[:4]: handler for handler in reversed(method.handlers)}.values():
            self.handler_edges[handler.start_pc].append(handler)
            self.handler_edges[handler.end_pc].append(handler)
            if not self.hierarchy.is_assignable(caught := self._caught_by(handler), THROWABLE):
                reason = f"Catch type is not a subclass of Throwable in exception handler {handler.handler_pc}"
                instruction = self.instructions[handler.handler_pc]
                raise VerifyError(reason, f"it is {caught}", handler.cells[6:], instruction=instruction)
        locals = entry.locals
        for frame in FrameReader(method, self.instructions, self.pool).frames(entry, self.hierarchy.vm_version):
            self.declared[frame.pc] = frame
            if frame.locals is not locals:
                locals = frame.locals
                self._spend(len(locals))

    def arrive(self) -> None:
        """Goes on from the declared frame at an instruction that has one, or that the last does not fall through to."""
        if (declared := self.declared.get(self.pc)) is None:
            why = missing_frame(self.method, self.instructions, self.pc)
            raise VerifyError("Expecting a stack map frame", f"the instruction before does not lead here, and {why}")
        if self.falls_through and (error := self._mismatch(self.stack, self.flag_this_uninit, declared)):
            error.reason = "Instruction type does not match stack map"
            raise error
        self.adopt(declared)

    def adopt(self, declared: TypeFrame) -> None:
        self.locals, self.stack, self.flag_this_uninit = declared.locals, declared.stack, declared.flag_this_uninit
        self.falls_through = True

    def jump(self, target: int) -> None:
        if not self.checks_jumps:
            return
        if error := self._mismatch(self.stack, self.flag_this_uninit, self._declared_at(target)):
            error.reason = f"Inconsistent stackmap frames at branch target {target}"
            raise error

    def update_handlers(self) -> None:
        """Enters and leaves the ranges that start and end at this pc."""
        for handler in self.handler_edges[self.pc]:
            if handler.start_pc == self.pc:
                self.handlers[handler] = self._caught_by(handler)
                self._locals_shown_to_handlers = None
            else:
                del self.handlers[handler]

    def throw(self, flag_this_uninit: bool = False) -> None:
        """As verify_exception_handler_targets: the locals as they are now must fit each handler's frame."""
        if self.locals is self._locals_shown_to_handlers and not flag_this_uninit:
            return
        self._locals_shown_to_handlers = self.locals
        self._spend(_STEPS_OF_A_HANDLER * len(self.handlers))
        for handler, caught in sorted(self.handlers.items(), key=lambda item: item[0].at):
            if not self.method.max_stack:
                raise self._overflow(1)
            declared = self._declared_at(handler.handler_pc)
            if error := self._mismatch((caught,), flag_this_uninit or self.flag_this_uninit, declared):
                error.reason = f"Stack map does not match the one at exception handler {handler.handler_pc}"
                raise error

    def exchange(self, taken: Types, given: Types = ()) -> None:
        """Pops values that can be assigned to `taken`, the last of which is on top, and pushes `given`."""
        stack = self.stack
        if taken:
            if stack[-len(taken) :] != taken:
                self.require(taken)
            stack = stack[: -len(taken)]
        self.stack = stack = stack + given
        if len(stack) > self._roomy:
            if len(stack) > self.method.max_stack:
                raise self._overflow(len(stack))
            self._spend(len(stack) // COPIES_A_STEP)

    def operand(self, depth: int, wanted: str = TOP) -> str:
        """The type of the slot that has `depth` others above it, which must be assignable to `wanted`."""
        if depth >= len(self.stack):
            raise VerifyError("Operand stack underflow", "the instruction needs more than the stack holds")
        found = self.stack[-1 - depth]
        if not self.hierarchy.is_assignable(found, wanted):
            raise self.bad_operand(BAD_OPERAND, depth, wanted)
        return found

    def bad_operand(self, reason: str, depth: int, wanted: str) -> VerifyError:
        index = len(self.stack) - 1 - depth
        return self._bad_type(reason, f"stack[{index}]", self.stack[index], wanted)

    def load(self, index: int, wanted: str) -> str:
        """The type of a local, which must be assignable to `wanted`."""
        if wanted in SECOND_HALF and index + 1 >= len(self.locals):
            detail = f"the frame has {plural(len(self.locals), 'slot')} of locals"
            raise VerifyError("get long/double overflows locals", detail, slot=f"locals[{index}]")
        if index >= self.method.max_locals:
            raise self._no_such_local(index)
        found = self.locals[index] if index < len(self.locals) else TOP
        if not self.hierarchy.is_assignable(found, wanted):
            raise self._bad_type("Bad local variable type", f"locals[{index}]", found, wanted)
        return found

    def store(self, index: int, slots: Types) -> None:
        end = index + len(slots)
        if end > self.method.max_locals:
            raise self._no_such_local(end - 1)
        before, after = self.locals[:index], self.locals[end:]
        # What is left of a long or a double that loses one half is of no use.
        if len(before) < index:
            before += (TOP,) * (index - len(before))
        elif before and before[-1] in SECOND_HALF:
            before = (*before[:-1], TOP)
        if after and after[0] in SECOND_HALVES:
            after = (TOP, *after[1:])
        self.locals = before + slots + after
        self._spend(len(self.locals) // COPIES_A_STEP)

    def initialize(self, uninitialized: str, initialized: str) -> None:
        """After a constructor, every copy of its object is initialized."""
        self._spend(len(self.locals) + len(self.stack))
        if uninitialized in self.locals:
            self.locals = tuple(initialized if slot == uninitialized else slot for slot in self.locals)
        self.stack = tuple(initialized if slot == uninitialized else slot for slot in self.stack)
        if uninitialized == UNINITIALIZED_THIS:
            self.flag_this_uninit = False

    def require(self, taken: Types) -> None:
        """The top of the stack must be assignable to these types."""
        for depth, wanted in enumerate(reversed(taken)):
            # Of a long or a double, the VM misses the lower slot before it minds the type of the upper.
            if wanted in SECOND_HALVES:
                self.operand(depth + 1)
            self.operand(depth, wanted)

    def _caught_by(self, handler: Handler) -> str:
        return CLASS + self.pool.class_name(handler.catch_type) if handler.catch_type else THROWABLE

    def _declared_at(self, target: int) -> TypeFrame:
        if (declared := self.declared.get(target)) is None:
            why = missing_frame(self.method, self.instructions, target)
            raise VerifyError(f"Expecting a stackmap frame at branch target {target}", why)
        return declared

    def _mismatch(self, stack: Types, flag_this_uninit: bool, declared: TypeFrame) -> VerifyError | None:
        """As StackMapFrame::is_assignable_to, for the current locals with this stack. The caller gives the reason."""
        slot = wanted = None
        if len(stack) != len(declared.stack):
            detail = f"the stack has {plural(len(stack), 'slot')}, but the frame declares {len(declared.stack)}"
            index = min(len(stack), len(declared.stack))
            slot, wanted = f"stack[{index}]", next(iter(declared.stack[index:]), None)
        elif misfit := self._misfit("locals", self.locals, declared.locals) or self._misfit(
            "stack", stack, declared.stack
        ):
            slot, found, wanted = misfit
            detail = f"{slot} is {found}, but the frame declares {wanted}"
        elif flag_this_uninit and not declared.flag_this_uninit:
            detail = "`this` may not be initialized yet, but no local of the frame is uninitialized_this"
        else:
            return None
        assert declared.cells is not None
        error = VerifyError("", detail, declared.cells, declared.cells.start, declared=declared, slot=slot)
        error.arriving = TypeFrame(self.pc, self.locals, stack, flag_this_uninit)
        if isinstance(wanted, DeclaredType):
            error.cells = wanted.cells
            if wanted.frame_pc != declared.pc:
                error.detail += f", which it keeps from the frame at pc {wanted.frame_pc}"
        elif wanted:
            error.detail += ", which it keeps from the method's descriptor"
        return error

    def _misfit(self, part: str, arriving: Types, declared: Types) -> tuple[str, str, str] | None:
        """The first slot whose type can't be assigned to the declared one, with the two types."""
        if arriving is declared or not declared:
            return None
        self._spend(len(declared))
        if arriving[: len(declared)] == declared:
            return None
        padded = arriving + (TOP,) * (len(declared) - len(arriving))
        for index, (found, wanted) in enumerate(zip(padded, declared, strict=False)):
            if found != wanted and not self.hierarchy.is_assignable(found, wanted):
                return f"{part}[{index}]", found, wanted
        return None

    def _bad_type(self, reason: str, slot: str, found: str, wanted: str) -> VerifyError:
        needed = wanted.removesuffix("_2nd")
        error = VerifyError(reason, f"{slot} is {found}, but the instruction needs {needed}", slot=slot)
        # All that came to the frame fitted it, so it can be at fault only by saying too little.
        is_vague = found == TOP or (found.startswith(CLASS) and wanted.startswith((CLASS, "an array")))
        if isinstance(found, DeclaredType) and is_vague:
            error.detail += f"; the value has its type from the frame at pc {found.frame_pc}"
            error.cells, error.frame_at, error.declared = found.cells, found.frame_at, self.declared[found.frame_pc]
        return error

    def _overflow(self, size: int) -> VerifyError:
        detail = f"it takes {plural(size, 'slot')}, and max_stack is {self.method.max_stack}"
        return VerifyError("Operand stack overflow", detail, self.method.max_stack_cells)

    def _no_such_local(self, index: int) -> VerifyError:
        detail = f"max_locals is {self.method.max_locals}"
        return VerifyError("Local variable table overflow", detail, slot=f"locals[{index}]")
