"""Verifies the methods of a class, as HotSpot's ClassVerifier does, and tells the frame at each instruction."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from formatkit.errors import BadDataError, LimitError
from formatkit.jvm.bytecode import Instruction
from formatkit.jvm.verifier.flow import COPIES_A_STEP, Flow
from formatkit.jvm.verifier.frames import Constants, MethodCode, TypeFrame, VerifyError
from formatkit.jvm.verifier.rules import RULES, STORES
from formatkit.jvm.verifier.types import ClassOutline, Hierarchy
from formatkit.limits import Limits

# HotSpot does not verify the accessors that reflection generates, which break the rules of access on purpose.
_MAGIC_ACCESSORS = frozenset(
    f"{package}/{kind}AccessorImpl"
    for package in ("sun/reflect", "jdk/internal/reflect")
    for kind in ("Magic", "Method", "Constructor", "SerializationConstructor")
)
# What each method adds to its class's allowance, so that one huge method leaves the others their verdicts.
_STEPS_FOR_A_BYTE = 64


class ClassVerifier:
    """`find` gives the other classes by name, or None for one that is unknown.

    `vm_version()` is the class-file version of the VM to follow. It is asked for only where VMs differ.
    `left_open` has, for each assignment so far that got no verdict, the class that it needs.
    """

    def __init__(
        self,
        own: ClassOutline,
        major_version: int,
        pool: Constants,
        find: Callable[[str], ClassOutline | None],
        vm_version: Callable[[], int],
        limits: Limits,
    ) -> None:
        self.left_open: list[str] = []
        self._hierarchy = Hierarchy(own, find, vm_version, limits.depth)
        self._version = major_version
        self._pool = pool
        self._limits = limits
        self._steps_left = limits.count

    def verify(self, method: MethodCode) -> VerifyError | None:
        """A method's first fault. LimitError once the class's frames times their slots pass the limit `count`."""
        self._steps_left = max(self._steps_left, 0) + _STEPS_FOR_A_BYTE * len(method.code)
        try:
            flow = self._flow(method)
            flow.prepare()
            for instruction in flow.instructions.values():
                _step(flow, instruction)
            if flow.falls_through:
                cells, after = method.cells_of(instruction), flow.frame()
                raise VerifyError("Control flow falls through code end", "", cells, None, instruction, after)
        except VerifyError as error:
            is_exempt = not _MAGIC_ACCESSORS.isdisjoint(self._hierarchy.superclasses())
            return None if is_exempt else error.with_traceback(None)
        finally:
            self.left_open += self._hierarchy.left_open.values()
            self._hierarchy.left_open.clear()
        return None

    def frames(self, method: MethodCode) -> dict[int, TypeFrame]:
        """By pc, the frame before each instruction. After a fault there is none until the next that is declared."""
        # Here every copy is kept.
        self._steps_left = self._limits.count // COPIES_A_STEP
        frames: dict[int, TypeFrame] = {}
        with suppress(VerifyError, LimitError):
            flow = self._flow(method)
            flow.checks_jumps = False
            # The frames before a damaged one still hold, but nothing says where the next would have been.
            try:
                flow.prepare()
                last_pc = len(method.code)
            except VerifyError:
                last_pc = max(flow.declared, default=0)
            for pc, instruction in flow.instructions.items():
                if pc in flow.declared:
                    flow.adopt(flow.declared[pc])
                if flow.falls_through and pc <= last_pc:
                    flow.pc = pc
                    frames[pc] = flow.frame()
                    _pass_over(flow, instruction)
        return frames

    def _flow(self, method: MethodCode) -> Flow:
        try:
            return Flow(method, self._version, self._pool, self._hierarchy, self._spend)
        except BadDataError as error:
            raise VerifyError("Method has illegal signature", str(error), is_format_error=True) from None

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            limit = self._limits.count
            raise LimitError(f"its class has over {limit:,} slots to compare; raise the limit with --max-count")


def _step(flow: Flow, instruction: Instruction) -> None:
    flow.pc = pc = instruction.bci
    before = None
    try:
        if pc in flow.declared or not flow.falls_through:
            flow.arrive()
        before = flow.locals, flow.stack, flow.flag_this_uninit
        if pc in flow.handler_edges:
            flow.update_handlers()
        RULES[instruction.opcode](flow, instruction)
        if flow.handlers and instruction.opcode not in STORES:
            flow.throw()
    except LimitError:
        raise
    except BadDataError as damage:
        cells = flow.method.cells_of(instruction)
        raise VerifyError("Invalid constant", str(damage), cells, None, instruction, is_format_error=True) from None
    except VerifyError as error:
        error.instruction = instruction
        error.cells = error.cells or flow.method.cells_of(instruction)
        error.arriving = error.arriving or (before and TypeFrame(pc, *before))
        raise


def _pass_over(flow: Flow, instruction: Instruction) -> None:
    """Carries the frame past an instruction, if it is known there."""
    try:
        RULES[instruction.opcode](flow, instruction)
    except LimitError:
        raise
    except (VerifyError, BadDataError):
        flow.falls_through = False
