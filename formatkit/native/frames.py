"""Finds the caller of a C frame: by .eh_frame as libgcc's uw_update_context_1 does (unwind-dw2.c), else by the ABI.

Signal trampolines are told by their code, as in libgcc's fallbacks (config/*/linux-unwind.h), since not all have CFI.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from functools import partial
from posixpath import basename
from typing import NamedTuple

from formatkit.architectures import FrameRecord
from formatkit.engine.input import Input
from formatkit.errors import BadDataError, FaultError, is_missing
from formatkit.model.source import Thread
from formatkit.native.eh_frame import EhFrame, Row, Rule, evaluate
from formatkit.native.modules import Module, modules
from formatkit.sources.snapshot_source import mapping_at

REGISTERS = "registers"
SIGNAL_CONTEXT = "signal context"
EH_FRAME = ".eh_frame"
FRAME_POINTER = "frame pointer"
BACK_CHAIN = "back chain"
RETURN_ADDRESS = "return address"

_AT_ENTRY, _AT_SYSINFO = 9, 32
_LARGEST_START = 128
_INT_80_SIZE = 2
_LARGEST_GUARD = 1 << 20
_LARGEST_SIGNAL_FRAME = 64 << 10
_LARGEST_SIGNAL_STACK = 64 << 20
_SAVE_AREA = range(-512, 512)
_MOST_FRAMES = 1 << 20


class NativeFrame(NamedTuple):
    """A function's activation. `registers` are those that are known, by the names of `Architecture.registers`.

    `found_by` is "registers", "signal context", ".eh_frame", "frame pointer", "back chain" or "return address".
    """

    pc: int
    sp: int
    registers: Mapping[str, int]
    found_by: str

    @property
    def is_return(self) -> bool:
        """Whether the pc is a return address, and not the instruction at which the thread was stopped."""
        return self.found_by not in (REGISTERS, SIGNAL_CONTEXT)


def first_frame(input: Input, thread: Thread) -> NativeFrame | None:
    """Where a thread stood when the dump was made. None if its registers are not known."""
    if thread.pc is None or thread.sp is None:
        return None
    return NativeFrame(thread.pc, thread.sp, thread.named_registers, REGISTERS)


def signal_frame(input: Input, context: int) -> NativeFrame:
    """The frame that a signal interrupted, from the address of its ucontext."""
    memory, architecture = input.memory, input.source.architecture
    if architecture is None or (layout := architecture.signal_frame) is None:
        raise BadDataError(f"the signal context of {input.source.arch or 'this input'} is not known")
    first = context + layout.registers_offset
    registers = {name: memory.word(first + index * memory.word_size) for index, name in enumerate(layout.registers)}
    return NativeFrame(registers[architecture.pc], registers[architecture.sp], registers, SIGNAL_CONTEXT)


def caller_of(input: Input, frame: NativeFrame, stack: range | None = None) -> NativeFrame | None:
    """The next frame out, or None at the outermost. BadDataError or FaultError says why it can't be found.

    `stack` is the thread's stack, where that is known. The caller may lie in no file, as compiled Java code does.
    """
    return input.cached(_Unwinder, keeps_reading=True).caller_of(frame, stack)


def frames_from(input: Input, frame: NativeFrame, stack: range | None = None) -> Iterator[NativeFrame]:
    """A frame and its callers, up to the outermost or to one in generated code, which only its maker can walk.

    It raises as `caller_of` does, after the frames that could be found.
    """
    unwinder = input.cached(_Unwinder, keeps_reading=True)
    # The sp rises at every step but through a signal, so each cycle has one of those.
    interrupted: set[int] = set()
    for _ in range(_MOST_FRAMES):
        yield frame
        if unwinder.is_generated(frame) or (caller := unwinder.caller_of(frame, stack)) is None:
            return
        if caller.found_by == SIGNAL_CONTEXT:
            if caller.sp in interrupted:
                raise BadDataError(f"the signal contexts form a cycle at sp {caller.sp:#x}", caller.sp)
            interrupted.add(caller.sp)
        frame = caller
    raise BadDataError(f"the stack has more than {_MOST_FRAMES:,} native frames", frame.sp)


class _Step(NamedTuple):
    """A row, made ready for many threads, with the registers by name and the return address as the pc.

    Most are saved side by side, so one read gets those: the `words` at `low` from the CFA. `saved` has their indexes.
    """

    row: Row
    low: int
    words: struct.Struct
    saved: list[tuple[str, int]]
    others: list[tuple[str, int, Rule]]


class _Site(NamedTuple):
    """What is known of a pc, whichever thread is there.

    At a signal trampoline the ucontext lies `context_offset` above the sp. `no_row` says why there is no `step`.
    """

    context_offset: int | None = None
    step: _Step | None = None
    no_row: str = ""
    damage: BadDataError | None = None


class _Unwinder:
    """Most threads wait at the same few places, so all that follows from a pc alone is worked out once."""

    def __init__(self, input: Input) -> None:
        architecture = input.source.architecture
        if architecture is None or architecture.unwinding is None:
            raise BadDataError(f"native frames of {input.source.arch or 'this input'} can't be walked")
        self._input = input
        self._memory = input.memory
        self._architecture = architecture
        self._abi = architecture.unwinding
        self._modules = modules(input)
        self._auxv = input.source.process.auxv if input.source.process else {}
        self._names = {number: name for number, name in enumerate(architecture.dwarf_registers) if name != "-"}
        self._return_mask = ~self._abi.mode_bits
        if self._abi.signed_returns and (regions := self._memory.regions()):
            # A signature takes the bits that no address needs, and how many those are is the kernel's choice.
            self._return_mask &= (1 << (regions[-1].end - 1).bit_length()) - 1
        self._tables: dict[Module, EhFrame] = {}
        self._sites: dict[tuple[int, bool], _Site] = {}

    def caller_of(self, frame: NativeFrame, stack: range | None) -> NativeFrame | None:
        site = self._site(frame)
        caller: NativeFrame | None
        if site.context_offset is not None:
            caller = signal_frame(self._input, frame.sp + site.context_offset)
        elif site.damage:
            raise BadDataError(str(site.damage), site.damage.address, site.damage.size)
        elif site.step:
            caller = self._by_row(frame, site.step)
        elif self._is_just_called(frame):
            caller = self._by_return_address(frame)
        elif self._is_in_start(frame):
            caller = None
        else:
            caller = self._without_row(frame, stack, site.no_row)
        if caller:
            self._check(frame, caller, stack)
        return caller

    def is_generated(self, frame: NativeFrame) -> bool:
        """Whether a frame's code is in the dump, is from no file, and is no signal trampoline."""
        if self._modules.at(frame.pc) or not self._is_code(frame.pc) or not self._memory.has(frame.pc):
            return False
        return self._site(frame).context_offset is None

    def _site(self, frame: NativeFrame) -> _Site:
        key = frame.pc, frame.is_return
        if (site := self._sites.get(key)) is None:
            site = self._sites[key] = self._examine(*key)
        return site

    def _examine(self, pc: int, is_return: bool) -> _Site:
        for digits, context_offset in self._abi.trampolines.items():
            code = bytes.fromhex(digits)
            if self._memory.has(pc, len(code)) and self._memory.read(pc, len(code)) == code:
                return _Site(context_offset)
        # A call that never returns may be the last instruction of its function.
        inside = pc - 1 if is_return else pc
        if (module := self._modules.at(inside)) is None:
            return _Site(no_row=f"{pc:#x} is in no library")
        name = basename(module.path)
        lacking = _Site(no_row=f"the dump lacks the .eh_frame of {name} (supply the file with --sysroot)")
        if self._abi.other_tables:
            lacking = _Site(no_row=f"{name} is unwound by {self._abi.other_tables}, which is not supported")
        if module.library is None:
            return lacking
        uncovered = _Site(no_row=f"no .eh_frame covers {name}+{pc - module.base:#x}")
        if module.library.eh_frame_hdr is None:
            return lacking if self._abi.other_tables else uncovered
        table = self._tables.setdefault(module, EhFrame(self._memory, module.library.eh_frame_hdr))
        try:
            row = table.row_at(inside)
        except (BadDataError, FaultError) as error:
            if is_missing(error):
                return lacking
            return _Site(damage=BadDataError(f"the .eh_frame of {name} is damaged: {error}", error.address))
        return _Site(step=self._prepare(row)) if row else uncovered

    def _prepare(self, row: Row) -> _Step:
        word = self._memory.word_size
        # With no rule, the return address is still in the link register.
        rules = {row.return_column: Rule("SAME_VALUE"), **row.rules}
        names = {**self._names, row.return_column: self._architecture.pc}
        offsets, others = {}, []
        for column, rule in rules.items():
            if column not in names:
                continue
            if rule.kind == "OFFSET" and rule.number in _SAVE_AREA and rule.number % word == 0:
                offsets[names[column]] = rule.number
            else:
                others.append((names[column], column, rule))
        low = min(offsets.values(), default=0)
        saved = [(name, (offset - low) // word) for name, offset in offsets.items()]
        count = max((index + 1 for _, index in saved), default=0)
        order = "<" if self._memory.endian == "little" else ">"
        return _Step(row, low, struct.Struct(order + ("Q" if word == 8 else "I") * count), saved, others)

    def _by_row(self, frame: NativeFrame, step: _Step) -> NativeFrame | None:
        row = step.row
        return_rule = row.rules.get(row.return_column)
        if return_rule and return_rule.kind == "UNDEFINED":
            return None
        cfa = self._cfa(frame, row)
        registers = self._preserved(frame)
        if step.saved:
            words = step.words.unpack(self._memory.read(cfa + step.low, step.words.size))
            for name, index in step.saved:
                registers[name] = words[index]
        for name, column, rule in step.others:
            if (value := self._recover(frame, column, rule, cfa)) is None:
                registers.pop(name, None)
            else:
                registers[name] = value
        if (pc := registers.get(self._architecture.pc)) is None:
            raise BadDataError(f"the return address of the frame at {frame.pc:#x} is in a register that is not known")
        sp = registers.get(self._architecture.sp, cfa - self._abi.cfa_offset)
        if row.is_signal_frame:
            return self._frame(pc, sp, registers, SIGNAL_CONTEXT)
        if self._ends_chain(pc, sp):
            return None
        return self._frame(pc & self._return_mask, sp, registers, EH_FRAME)

    def _cfa(self, frame: NativeFrame, row: Row) -> int:
        if row.cfa_expression:
            return evaluate(row.cfa_expression, self._memory, partial(self._required, frame))
        record, fp = self._abi.frame_record, self._architecture.fp
        sp_is_vague = frame.found_by == FRAME_POINTER and record is not None and record.sp is None
        if not (sp_is_vague and self._names.get(row.cfa_register) == self._architecture.sp):
            return self._required(frame, row.cfa_register) + row.cfa_offset
        # The fp points at the saved fp, and the row says how far below the CFA that is.
        column = self._architecture.dwarf_registers.index(fp)
        if (saved := row.rules.get(column)) is None or saved.kind != "OFFSET":
            raise BadDataError(f"the frame at {frame.pc:#x} has no frame pointer, and its sp is not known")
        return self._required(frame, column) - saved.number

    def _recover(self, frame: NativeFrame, column: int, rule: Rule, cfa: int) -> int | None:
        """The caller's value of a register, if it can be known."""
        match rule.kind:
            case "OFFSET":
                return self._memory.word(cfa + rule.number)
            case "VAL_OFFSET":
                return cfa + rule.number
            case "SAME_VALUE":
                return self._value(frame, column)
            case "REGISTER":
                return self._value(frame, rule.number)
            case "EXPRESSION" | "VAL_EXPRESSION":
                value = evaluate(rule.expression, self._memory, partial(self._required, frame), cfa)
                return self._memory.word(value) if rule.kind == "EXPRESSION" else value
        return None

    def _value(self, frame: NativeFrame, column: int) -> int | None:
        name = self._names.get(column, "")
        if name == self._architecture.sp:
            return frame.sp
        return frame.pc if name == self._architecture.pc else frame.registers.get(name)

    def _required(self, frame: NativeFrame, column: int) -> int:
        if (value := self._value(frame, column)) is None:
            name = self._names.get(column, f"DWARF's register {column}")
            raise BadDataError(f"the frame at {frame.pc:#x} is found through {name}, whose value is not known")
        return value

    def _is_just_called(self, frame: NativeFrame) -> bool:
        """Whether all is as a call left it.

        So it is after a call through a bad pointer, and in a __kernel_vsyscall whose first instruction is the system
        call, as in the vDSO that qemu leaves out of its dumps.
        """
        if frame.is_return:
            return False
        vsyscall = self._auxv.get(_AT_SYSINFO)
        return not self._is_code(frame.pc) or (vsyscall is not None and frame.pc - vsyscall in (0, _INT_80_SIZE))

    def _is_in_start(self, frame: NativeFrame) -> bool:
        """Whether a frame is that of the program's entry point, which in old programs only clears the fp."""
        if (entry := self._auxv.get(_AT_ENTRY)) is None or not frame.is_return:
            return False
        return 0 < frame.pc - entry <= _LARGEST_START and frame.registers.get(self._architecture.fp or "") == 0

    def _by_return_address(self, frame: NativeFrame) -> NativeFrame:
        if (link := self._architecture.link) is None:
            pc, sp = self._memory.word(frame.sp), frame.sp + self._memory.word_size
        elif link in frame.registers:
            pc, sp = frame.registers[link], frame.sp
        else:
            raise BadDataError(f"{frame.pc:#x} is not in code, and the value of {link} is not known")
        return self._frame(pc & self._return_mask, sp, self._preserved(frame), RETURN_ADDRESS)

    def _without_row(self, frame: NativeFrame, stack: range | None, no_row: str) -> NativeFrame | None:
        try:
            if interrupted := self._behind_unseen_trampoline(frame):
                return interrupted
            if self._abi.frame_record:
                return self._by_frame_pointer(frame, stack, self._abi.frame_record)
            if self._abi.back_chain_pc is not None:
                return self._by_back_chain(frame, stack, self._abi.back_chain_pc)
        except BadDataError as error:
            raise BadDataError(f"{no_row}, and {error}", error.address, error.size) from None
        raise BadDataError(no_row)

    def _behind_unseen_trampoline(self, frame: NativeFrame) -> NativeFrame | None:
        """Where the dump lacks a trampoline's code, the context shows it.

        A handler starts with the registers that are saved there, but for one or two that the kernel sets.
        """
        if not frame.is_return or self._memory.has(frame.pc):
            return None
        preserved = self._preserved(frame)
        for context_offset in self._abi.trampolines.values():
            context = frame.sp + context_offset
            try:
                interrupted = signal_frame(self._input, context)
                is_on_signal_stack = frame.sp in self._signal_stack(context)
            except FaultError:
                continue
            is_just_above = 0 < interrupted.sp - frame.sp < _LARGEST_SIGNAL_FRAME
            agreeing = sum(interrupted.registers[name] == value for name, value in preserved.items())
            if (is_just_above or is_on_signal_stack) and 2 * agreeing > len(preserved):
                return interrupted
        return None

    def _signal_stack(self, context: int) -> range:
        """A ucontext starts with uc_flags and uc_link, and then has ss_sp, ss_flags and ss_size, a word each."""
        word = self._memory.word_size
        start, size = self._memory.word(context + 2 * word), self._memory.word(context + 4 * word)
        return range(start, start + size) if size <= _LARGEST_SIGNAL_STACK else range(0)

    def _by_frame_pointer(self, frame: NativeFrame, stack: range | None, record: FrameRecord) -> NativeFrame | None:
        name, word = self._architecture.fp or "", self._memory.word_size
        if (fp := frame.registers.get(name)) is None:
            raise BadDataError("the frame pointer is not known")
        # Zero ends a chain. Elsewhere the register may just hold a number.
        if fp == 0 and frame.found_by == FRAME_POINTER:
            return None
        self._require_up_the_stack("frame pointer", fp, frame, stack)
        pc = self._memory.word(fp + record.pc * word) & self._return_mask
        self._require_code(pc)
        sp = fp + (record.pc + 1 if record.sp is None else record.sp) * word
        return self._frame(pc, sp, {name: self._memory.word(fp + record.fp * word)}, FRAME_POINTER)

    def _by_back_chain(self, frame: NativeFrame, stack: range | None, pc_offset: int) -> NativeFrame | None:
        sp = self._memory.word(frame.sp)
        if sp == 0 and self._abi.always_chained:
            return None
        self._require_up_the_stack("back chain", sp, frame, stack)
        pc = self._memory.word(sp + pc_offset)
        if self._ends_chain(pc, sp):
            return None
        self._require_code(pc)
        return self._frame(pc, sp, {}, BACK_CHAIN)

    def _ends_chain(self, pc: int, sp: int) -> bool:
        """Such an ABI starts a program with a frame of zeros, and not with a rule that says so."""
        return self._abi.always_chained and pc == 0 and self._memory.word(sp) == 0

    def _preserved(self, frame: NativeFrame) -> dict[str, int]:
        known = frame.registers
        return {name: known[name] for name in self._abi.callee_saved if name in known}

    def _frame(self, pc: int, sp: int, registers: dict[str, int], found_by: str) -> NativeFrame:
        registers[self._architecture.pc] = pc
        registers[self._architecture.sp] = sp
        return NativeFrame(pc, sp, registers, found_by)

    def _is_code(self, address: int) -> bool:
        """Some dumps do not say what a mapping's permissions were."""
        region = self._memory.region_at(address)
        return region is not None and ("x" in region.permissions or not region.permissions)

    def _require_code(self, pc: int) -> None:
        if not self._is_code(pc):
            raise BadDataError(f"the return address {pc:#x} is not in code")

    def _require_up_the_stack(self, what: str, pointer: int, frame: NativeFrame, stack: range | None) -> None:
        if stack is not None and frame.sp in stack:
            is_on_stack = pointer in stack
        else:
            # After an overflow the sp is in the guard pages, which are a mapping of their own.
            region = mapping_at(self._input.source, pointer)
            is_on_stack = region is not None and region.start < frame.sp + _LARGEST_GUARD
        if not is_on_stack or pointer < frame.sp or pointer % self._memory.word_size:
            raise BadDataError(f"the {what} {pointer:#x} does not point up the stack from {frame.sp:#x}", frame.sp)

    def _check(self, frame: NativeFrame, caller: NativeFrame, stack: range | None) -> None:
        if caller.found_by == SIGNAL_CONTEXT:
            # The pc may be anything, and the handler may have had a stack of its own.
            if caller.sp > frame.sp or self._left_signal_stack(frame, caller, stack):
                return
            raise BadDataError(f"the signal context above {frame.sp:#x} has the lower sp {caller.sp:#x}", frame.sp)
        self._require_code(caller.pc)
        # Only a function that was stopped, and so has called none, can do without any stack.
        if caller.sp < frame.sp or (caller.sp == frame.sp and frame.is_return):
            raise BadDataError(f"the sp does not rise: the caller of {frame.sp:#x} is at {caller.sp:#x}", frame.sp)
        if stack is not None and frame.sp in stack and caller.sp > stack.stop:
            raise BadDataError(f"the caller's sp {caller.sp:#x} is past the stack's end, {stack.stop:#x}", frame.sp)

    def _left_signal_stack(self, frame: NativeFrame, caller: NativeFrame, stack: range | None) -> bool:
        if stack is not None:
            return frame.sp not in stack and caller.sp in stack
        source = self._input.source
        return mapping_at(source, caller.sp) not in (None, mapping_at(source, frame.sp))
