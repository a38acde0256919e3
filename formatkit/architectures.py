"""All that differs by processor, with one entry for each.

Registers follow Linux's elf_gregset_t, and signal frames its rt_sigframe (arch/*/kernel/signal*.c). Relocations
follow HotSpot's cpu/*/relocInfo_*.hpp, and calls its Relocation::pd_call_destination in relocInfo_*.cpp.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from formatkit import lazy

SIGINFO_SIZE = 128

_capstone = lazy.module("capstone")
_RENAMED_IN_CAPSTONE_6 = {"ARM64": "AARCH64", "SYSZ": "SYSTEMZ"}


class SignalFrame(NamedTuple):
    """Where the kernel saves a thread that takes a signal.

    The ucontext lies at one of the `context_distances` from the siginfo, and has the pc and the sp at these offsets.
    `pc_follows_fault` says that the pc saved for SIGILL and SIGFPE is already past the instruction.
    The `registers` lie a word each from `registers_offset` on.
    """

    context_distances: tuple[int, ...]
    pc_offset: int
    sp_offset: int
    pc_follows_fault: bool = False
    registers_offset: int = 0
    registers: tuple[str, ...] = ()


class FrameRecord(NamedTuple):
    """Where a function keeps its caller's fp and pc, and where its caller's sp is, in words from its own fp.

    `sp` is None where the record may lie anywhere in the frame.
    """

    fp: int
    pc: int
    sp: int | None


class Unwinding(NamedTuple):
    """What the C ABI says of a frame.

    `trampolines` are the code that a signal handler returns to, in hex, each with the distance from the sp at that
    point to the ucontext. `cfa_offset` is how far DWARF's canonical frame address lies above the caller's sp.
    With a back chain, the word at the sp is the caller's sp, and the caller's pc lies `back_chain_pc` bytes above that.
    `always_chained` says that the ABI demands the chain. `signed_returns` says that a return address may have a
    signature in its top bits, and `mode_bits` are the low bits of one that choose an instruction set.
    `other_tables` names the section that stands in place of .eh_frame.
    """

    callee_saved: tuple[str, ...]
    trampolines: Mapping[str, int]
    frame_record: FrameRecord | None = None
    cfa_offset: int = 0
    back_chain_pc: int | None = None
    always_chained: bool = False
    signed_returns: bool = False
    mode_bits: int = 0
    other_tables: str | None = None


class RelocationWidths(NamedTuple):
    """The bytes in a unit of a relocInfo's offset, and the bits of its format."""

    unit: int
    format_bits: int


class Bits(NamedTuple):
    """A part of a destination: `width` bits from bit `low` of the four bytes at offset `at`, moved up by `shift`."""

    at: int
    low: int
    width: int
    shift: int = 0
    signed: bool = True


class Call(NamedTuple):
    """Instructions that call or jump to a fixed place. `known_by` has a mask and a pattern for four bytes, by offset.

    The destination is the sum of the `parts`, the `bias` and the `origin`: where the instructions are, their 4 KiB
    page, zero, or the start of the code cache. If it is `indirect`, the word at that address is the destination.
    """

    known_by: Mapping[int, tuple[int, int]]
    parts: tuple[Bits, ...]
    bias: int = 0
    origin: Literal["here", "page", "zero", "code_cache"] = "here"
    indirect: bool = False


class InterpreterSlots(NamedTuple):
    """Where HotSpot's interpreter keeps its state, in words from the frame pointer.

    `monitors` points at the youngest monitor, and they end at `monitors_end`. `last_sp` is null but during a call.
    """

    sender_sp: int
    method: int
    locals: int
    bcp: int
    monitors: int
    monitors_end: int
    last_sp: int | None = None


class JavaFrames(NamedTuple):
    """The shapes of HotSpot's frames (cpu/*/frame_*.hpp). Distances are in words.

    `interpreter` is by the first JDK that has those slots, and `bcp` is the register in which it keeps the bytecode
    pointer. An entry frame has its JavaCallWrapper at one of `call_wrapper` from the frame pointer.

    Most machines save the return address and the frame pointer just below the caller's stack pointer, which is
    `fp_to_caller` above the frame pointer; `fp_vmreg` is HotSpot's number for that register. The others have a back
    chain, and save the return address at `return_slot` above the caller's stack pointer or, in C, at `c_return_slot`.
    `pop_fp` is the one byte of the instruction that restores the frame pointer, where that is a step of its own.
    `pc_mask` takes the signature off a return address. `entry_saves` is where an entry frame keeps the registers of
    its C caller, from that one's stack pointer.
    """

    interpreter: Mapping[int, InterpreterSlots]
    bcp: str
    call_wrapper: tuple[int, ...]
    fp_vmreg: int | None = None
    fp_to_caller: int = 2
    return_slot: int | None = None
    c_return_slot: int = 0
    pop_fp: int | None = None
    pc_mask: int = -1
    entry_saves: Mapping[str, int] = {}


class Architecture(NamedTuple):
    """A processor, in one word size and byte order.

    `registers` are the names of a thread's saved registers, in the order of `Thread.registers`.
    `relocation_widths` is by the first JDK that uses them, and empty where HotSpot has no compiler.
    `calls` are tried in order. `fault_remark` says what a fault's address leaves out, and `addressless_fault` what
    mostly causes a fault for which the kernel gives none.
    `fp` is the frame pointer and `link` the register that a call leaves its return address in, where there are such.
    `dwarf_registers` are the names by DWARF's numbers, with "-" for one that a dump does not hold.
    `omr_pc` is what OpenJ9's crash report calls the pc. `capstone` names that library's architecture and modes.
    """

    name: str
    elf_machine: int
    word_size: int
    endian: Literal["big", "little"]
    registers: tuple[str, ...]
    pc: str
    sp: str
    aliases: tuple[str, ...] = ()
    omr_pc: str = "PC"
    address_mask: int = -1
    elf_hash_entry_size: int = 4
    signal_frame: SignalFrame | None = None
    relocation_widths: Mapping[int, RelocationWidths] = {}
    relocation_formats: tuple[str, ...] = ("uncompressed", "compressed")
    calls: tuple[Call, ...] = ()
    capstone: tuple[str, ...] = ()
    fault_remark: str | None = None
    addressless_fault: str | None = None
    fp: str | None = None
    link: str | None = None
    dwarf_registers: tuple[str, ...] = ()
    java_frames: JavaFrames | None = None
    unwinding: Unwinding | None = None

    def disassembler(self) -> Callable[[bytes, int], Iterator[tuple[int, int, str]]] | None:
        """Gives each instruction's address, size and text, for some code and its address. None without capstone."""
        if not self.capstone or not importlib.util.find_spec("capstone"):
            return None
        family, *modes = self.capstone
        if not hasattr(_capstone, f"CS_ARCH_{family}"):
            family = _RENAMED_IN_CAPSTONE_6[family]
        mode = sum(getattr(_capstone, f"CS_MODE_{name}") for name in modes)
        engine = _capstone.Cs(getattr(_capstone, f"CS_ARCH_{family}"), mode)

        def instructions(code: bytes, address: int) -> Iterator[tuple[int, int, str]]:
            for at, size, mnemonic, operands in engine.disasm_lite(code, address):
                yield at, size, f"{mnemonic} {operands}".strip()

        return instructions


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(count))


def _unsigned(at: int, low: int, width: int, shift: int = 0) -> Bits:
    return Bits(at, low, width, shift, signed=False)


_JDK_8_SLOTS = InterpreterSlots(sender_sp=-1, last_sp=-2, method=-3, locals=-6, bcp=-7, monitors=-8, monitors_end=-8)
# JDK 9 added the class's mirror.
_X86_SLOTS = {8: _JDK_8_SLOTS, 9: _JDK_8_SLOTS._replace(locals=-7, bcp=-8, monitors=-9, monitors_end=-9)}
_X86_POP_FP = 0x5D

_X86_CALLS = (
    Call({0: (0xFE, 0xE8)}, (Bits(1, 0, 32),), bias=5),  # call or jmp
    Call({0: (0xF0FF, 0x800F)}, (Bits(2, 0, 32),), bias=6),  # jcc
)

_X86_64 = Architecture(
    name="x86_64",
    aliases=("x64", "amd64"),
    elf_machine=62,
    word_size=8,
    endian="little",
    registers=_names(
        "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax"
        " rip cs eflags rsp ss fs_base gs_base ds es fs gs"
    ),
    pc="rip",
    sp="rsp",
    omr_pc="RIP",
    fp="rbp",
    java_frames=JavaFrames(
        _X86_SLOTS, bcp="r13", call_wrapper=(-6,), fp_vmreg=10, pop_fp=_X86_POP_FP, entry_saves={"rip": -1, "rbp": -2}
    ),
    dwarf_registers=_names("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip"),
    unwinding=Unwinding(
        _names("rbx rbp r12 r13 r14 r15"),
        {"48c7c00f000000 0f05": 0},  # mov $15, %rax; syscall
        FrameRecord(fp=0, pc=1, sp=2),
    ),
    signal_frame=SignalFrame(
        (-304,),
        pc_offset=168,
        sp_offset=160,
        registers_offset=40,
        registers=_names("r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip eflags"),
    ),
    relocation_widths={8: RelocationWidths(1, 2), 21: RelocationWidths(1, 3)},
    relocation_formats=("immediate", "displacement", "call", "compressed"),
    calls=(
        *_X86_CALLS,
        Call({0: (0xF8FE, 0xB848)}, (_unsigned(2, 0, 32), Bits(6, 0, 32, 32)), origin="zero"),  # movabs
    ),
    capstone=("X86", "64"),
    addressless_fault="a general protection fault, as from a non-canonical pointer or a misaligned vector access",
)

_X86 = Architecture(
    name="x86",
    aliases=("i386", "i686"),
    elf_machine=3,
    word_size=4,
    endian="little",
    registers=_names("ebx ecx edx esi edi ebp eax ds es fs gs orig_eax eip cs eflags esp ss"),
    pc="eip",
    sp="esp",
    omr_pc="EIP",
    fp="ebp",
    java_frames=JavaFrames(
        _X86_SLOTS, bcp="esi", call_wrapper=(2,), fp_vmreg=5, pop_fp=_X86_POP_FP, entry_saves={"eip": -1, "ebp": -2}
    ),
    dwarf_registers=_names("eax ecx edx ebx esp ebp esi edi eip"),
    unwinding=Unwinding(
        _names("ebx ebp esi edi"),
        {"b8ad000000 cd80": 140, "58 b877000000 cd80": -16},  # rt_sigreturn and sigreturn, by int $0x80
        FrameRecord(fp=0, pc=1, sp=2),
    ),
    signal_frame=SignalFrame(
        (SIGINFO_SIZE,),
        pc_offset=76,
        sp_offset=48,
        registers_offset=36,
        registers=_names("edi esi ebp esp ebx edx ecx eax trapno err eip cs eflags"),
    ),
    relocation_widths={8: RelocationWidths(1, 1)},
    relocation_formats=("immediate", "displacement"),
    calls=_X86_CALLS,
    capstone=("X86", "32"),
)

_AARCH64_REGISTERS = (*_numbered("x", 31), "sp", "pc", "pstate")

_AARCH64 = Architecture(
    name="aarch64",
    aliases=("arm64",),
    elf_machine=183,
    word_size=8,
    endian="little",
    registers=_AARCH64_REGISTERS,
    pc="pc",
    sp="sp",
    java_frames=JavaFrames(
        {8: _JDK_8_SLOTS, 9: _JDK_8_SLOTS._replace(locals=-8, bcp=-9, monitors=-10, monitors_end=-10)},
        bcp="x22",
        call_wrapper=(-8,),
        fp_vmreg=58,
        entry_saves={"pc": -1, "x29": -2},
        pc_mask=(1 << 48) - 1,
    ),
    fp="x29",
    link="x30",
    dwarf_registers=_AARCH64_REGISTERS[:33],
    unwinding=Unwinding(
        _AARCH64_REGISTERS[19:30],
        {"681180d2 010000d4": SIGINFO_SIZE},  # mov x8, #139; svc #0
        FrameRecord(fp=0, pc=1, sp=None),
        signed_returns=True,
    ),
    signal_frame=SignalFrame(
        (SIGINFO_SIZE,), pc_offset=440, sp_offset=432, registers_offset=184, registers=_AARCH64_REGISTERS
    ),
    relocation_widths={
        8: RelocationWidths(1, 2),
        9: RelocationWidths(1, 0),
        17: RelocationWidths(4, 1),
        21: RelocationWidths(4, 2),
    },
    calls=(
        Call({0: (0x7C000000, 0x14000000)}, (Bits(0, 0, 26, 2),)),  # b or bl
        Call({0: (0xFF000000, 0x58000000)}, (Bits(0, 5, 19, 2),), indirect=True),  # ldr, in a trampoline
        Call(  # adrp, add
            {0: (0x9F000000, 0x90000000), 4: (0xFFC00000, 0x91000000)},
            (Bits(0, 5, 19, 14), _unsigned(0, 29, 2, 12), _unsigned(4, 10, 12)),
            origin="page",
        ),
        Call(  # movz, movk, movk
            {0: (0xFFE00000, 0xD2800000), 4: (0xFFE00000, 0xF2A00000), 8: (0xFFE00000, 0xF2C00000)},
            (_unsigned(0, 5, 16), _unsigned(4, 5, 16, 16), _unsigned(8, 5, 16, 32)),
            origin="zero",
        ),
    ),
    capstone=("ARM64", "ARM"),
)

_ARM32_REGISTERS = (*_numbered("r", 13), "sp", "lr", "pc", "cpsr")

_ARM32 = Architecture(
    name="arm32",
    aliases=("arm",),
    elf_machine=40,
    word_size=4,
    endian="little",
    registers=(*_ARM32_REGISTERS, "orig_r0"),
    pc="pc",
    sp="sp",
    java_frames=JavaFrames(_X86_SLOTS, bcp="r7", call_wrapper=(0,), fp_vmreg=11),
    fp="r11",
    link="lr",
    dwarf_registers=_ARM32_REGISTERS[:16],
    unwinding=Unwinding(_ARM32_REGISTERS[4:12], {}, mode_bits=1, other_tables=".ARM.exidx"),
    signal_frame=SignalFrame(
        (SIGINFO_SIZE,), pc_offset=92, sp_offset=84, registers_offset=32, registers=_ARM32_REGISTERS
    ),
    relocation_widths={8: RelocationWidths(4, 0)},
    calls=(
        Call({0: (0x0E000000, 0x0A000000)}, (Bits(0, 0, 24, 2),), bias=8),  # b or bl
        Call({0: (0x0FFF0000, 0x059F0000)}, (_unsigned(0, 0, 12),), bias=8, indirect=True),  # ldr from the pc
        Call(  # movw, movt
            {0: (0x0FF00000, 0x03000000), 4: (0x0FF00000, 0x03400000)},
            (_unsigned(0, 0, 12), _unsigned(0, 16, 4, 12), _unsigned(4, 0, 12, 16), _unsigned(4, 16, 4, 28)),
            origin="zero",
        ),
    ),
    capstone=("ARM", "ARM"),
)

_PPC_B, _PPC_NOP = (0xFC000002, 0x48000000), (0xFFFFFFFF, 0x60000000)
# r29 holds the start of the code cache.
_PPC_ADDIS_R29, _PPC_ADDI = (0xFC1F0000, 0x3C1D0000), (0xFC000000, 0x38000000)

_PPC64_REGISTERS = (*_numbered("r", 32), *_names("nip msr orig_r3 ctr lr xer cr softe trap dar dsisr result"))

# addi r1, r1, 128; li r0, 172; sc, in either byte order.
_PPC64_UNWINDING = Unwinding(
    _PPC64_REGISTERS[14:32],
    {"38210080 380000ac 44000002": 128, "80002138 ac000038 02000044": 128},
    back_chain_pc=16,
    always_chained=True,
)

_PPC64 = Architecture(
    name="ppc64",
    elf_machine=21,
    word_size=8,
    endian="big",
    registers=_PPC64_REGISTERS,
    pc="nip",
    sp="r1",
    omr_pc="NIP",
    java_frames=JavaFrames(
        {
            8: InterpreterSlots(sender_sp=-4, method=-12, locals=-11, bcp=-8, monitors=-10, monitors_end=-12),
            9: InterpreterSlots(sender_sp=-4, method=-13, locals=-11, bcp=-8, monitors=-10, monitors_end=-13),
        },
        bcp="r14",
        # JDK 25 moved it from below the saved registers to above them.
        call_wrapper=(-4, -40),
        return_slot=2,
        c_return_slot=2,
        entry_saves={"nip": 2},
    ),
    link="lr",
    dwarf_registers=(*_numbered("r", 32), *"-" * 33, "lr"),
    unwinding=_PPC64_UNWINDING,
    # One ucontext of 1,696 bytes or, with transactional memory, two; then a trampoline of six instructions or seven.
    signal_frame=SignalFrame(
        (-1696 - 56, -1696 - 64, -3392 - 56, -3392 - 64),
        pc_offset=488,
        sp_offset=240,
        registers_offset=232,
        registers=_PPC64_REGISTERS,
    ),
    relocation_widths={8: RelocationWidths(4, 1), 21: RelocationWidths(4, 2)},
    calls=(
        Call({0: _PPC_B}, (Bits(0, 2, 24, 2),)),  # b or bl
        Call({0: (0xFC00FFFF, 0x40000008), 4: _PPC_B}, (Bits(4, 2, 24, 2),), bias=4),  # bc over a b
        Call({0: (0xFC000003, 0x40000000)}, (Bits(0, 2, 14, 2),)),  # bc
        Call({0: _PPC_NOP, 4: (0xFFFFFFFF, 0x60210000)}, (), bias=8),  # a bc to the next instruction: nop, endgroup
        Call({0: _PPC_NOP, 20: _PPC_NOP, 24: _PPC_B}, (Bits(24, 2, 24, 2),), bias=24),  # six nops, bl
        Call({4: _PPC_ADDIS_R29, 8: _PPC_ADDI}, (Bits(4, 0, 16, 16), Bits(8, 0, 16)), origin="code_cache"),
        Call(  # addis, addi, ld, in a trampoline
            {0: _PPC_ADDIS_R29, 4: _PPC_ADDI, 8: (0xFC000003, 0xE8000000)},
            (Bits(0, 0, 16, 16), Bits(4, 0, 16), Bits(8, 0, 16)),
            origin="code_cache",
            indirect=True,
        ),
    ),
    capstone=("PPC", "64", "BIG_ENDIAN"),
)

_PPC64LE = _PPC64._replace(name="ppc64le", endian="little", capstone=("PPC", "64"))

_PPC = Architecture(
    name="ppc",
    elf_machine=20,
    word_size=4,
    endian="big",
    registers=(*_numbered("r", 32), *_names("nip msr orig_r3 ctr lr xer cr mq trap dar dsisr result")),
    pc="nip",
    sp="r1",
    omr_pc="NIP",
)

_AUIPC, _LUI = (0x7F, 0x17), (0x7F, 0x37)
_AUIPC_PARTS = (Bits(0, 12, 20, 12), Bits(4, 20, 12))

_RISCV64_REGISTERS = _names(
    "pc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"
)

_RISCV64 = Architecture(
    name="riscv64",
    elf_machine=243,
    word_size=8,
    endian="little",
    registers=_RISCV64_REGISTERS,
    pc="pc",
    sp="sp",
    java_frames=JavaFrames(
        {8: InterpreterSlots(sender_sp=-3, last_sp=-4, method=-5, locals=-10, bcp=-11, monitors=-12, monitors_end=-12)},
        bcp="s6",
        call_wrapper=(-10,),
        fp_vmreg=16,
        fp_to_caller=0,
        entry_saves={"pc": -1, "s0": -2},
    ),
    fp="s0",
    link="ra",
    dwarf_registers=("-", *_RISCV64_REGISTERS[1:]),
    unwinding=Unwinding(
        _numbered("s", 12),
        {"9308b008 73000000": SIGINFO_SIZE},  # li a7, 139; ecall
        FrameRecord(fp=-2, pc=-1, sp=0),
    ),
    signal_frame=SignalFrame(
        (SIGINFO_SIZE,), pc_offset=176, sp_offset=192, registers_offset=176, registers=_RISCV64_REGISTERS
    ),
    relocation_widths={8: RelocationWidths(1, 1), 21: RelocationWidths(1, 2)},
    calls=(
        Call(  # jal
            {0: (0x7F, 0x6F)},
            (Bits(0, 31, 1, 20), _unsigned(0, 12, 8, 12), _unsigned(0, 20, 1, 11), _unsigned(0, 21, 10, 1)),
        ),
        Call({0: _AUIPC, 4: (0x707F, 0x0067)}, _AUIPC_PARTS),  # auipc, jalr
        Call({0: _AUIPC, 4: (0x707F, 0x0013)}, _AUIPC_PARTS),  # auipc, addi
        Call({0: _AUIPC, 4: (0x707F, 0x3003)}, _AUIPC_PARTS, indirect=True),  # auipc, ld
        Call(  # lui, addi, slli 11, addi, slli 6, jalr
            {0: _LUI, 8: (0xFFF0707F, 0x00B01013), 16: (0xFFF0707F, 0x00601013)},
            (Bits(0, 12, 20, 29), Bits(4, 20, 12, 17), Bits(12, 20, 12, 6), Bits(20, 20, 12)),
            origin="zero",
        ),
        Call(  # lui, lui, slli 18, add, jalr
            {0: _LUI, 4: _LUI, 8: (0xFFF0707F, 0x01201013)},
            (Bits(0, 12, 20, 30), Bits(4, 12, 20, 12), Bits(16, 20, 12)),
            origin="zero",
        ),
    ),
    capstone=("RISCV", "RISCV64", "RISCVC"),
)

# The access registers follow, two to a word.
_S390_REGISTERS = ("pswm", "pswa", *_numbered("r", 16))

_S390X = Architecture(
    name="s390x",
    elf_machine=22,
    word_size=8,
    endian="big",
    registers=_S390_REGISTERS,
    pc="pswa",
    sp="r15",
    omr_pc="psw",
    elf_hash_entry_size=8,
    java_frames=JavaFrames(
        {8: InterpreterSlots(sender_sp=-5, method=-13, locals=-11, bcp=-8, monitors=-10, monitors_end=-13)},
        bcp="r13",
        call_wrapper=(-4,),
        return_slot=1,
        c_return_slot=14,
        entry_saves={f"r{number}": number - 4 for number in range(6, 14)} | {"pswa": 10},
    ),
    link="r14",
    dwarf_registers=_numbered("r", 16),
    unwinding=Unwinding(
        _numbered("r", 14)[6:],
        {"0aad": 296, "0a77": 136},  # rt_sigreturn and sigreturn, by svc
        cfa_offset=160,
        back_chain_pc=112,
    ),
    signal_frame=SignalFrame(
        (SIGINFO_SIZE,),
        pc_offset=48,
        sp_offset=176,
        pc_follows_fault=True,
        registers_offset=40,
        registers=_S390_REGISTERS,
    ),
    relocation_widths={8: RelocationWidths(2, 2)},
    relocation_formats=("uncompressed", "compressed", "pcrel_addr", "pcrel_data"),
    calls=(
        Call({0: (0xFFFFFF0E, 0x0700C004)}, (Bits(4, 0, 32, 1),), bias=2),  # nop, then brasl or brcl
        Call({0: (0xFF0E0000, 0xC0040000)}, (Bits(2, 0, 32, 1),)),  # brasl or brcl
        Call({0: (0xFF0F0000, 0xC4080000)}, (Bits(2, 0, 32, 1),), indirect=True),  # lgrl, from the constants
        Call(  # iihf, iilf
            {0: (0xFF0F0000, 0xC0080000), 6: (0xFF0F0000, 0xC0090000)},
            (Bits(2, 0, 32, 32), _unsigned(8, 0, 32)),
            origin="zero",
        ),
    ),
    capstone=("SYSZ", "BIG_ENDIAN"),
    fault_remark="the processor reports only the 4 KiB page of the address",
)

_S390 = Architecture(
    name="s390",
    elf_machine=22,
    word_size=4,
    endian="big",
    registers=_S390_REGISTERS,
    pc="pswa",
    sp="r15",
    omr_pc="psw",
    # The top bit of a 31-bit program's pc is its addressing mode.
    address_mask=0x7FFFFFFF,
)

ARCHITECTURES: Mapping[str, Architecture] = {
    each.name: each for each in (_X86_64, _X86, _AARCH64, _ARM32, _PPC64, _PPC64LE, _PPC, _RISCV64, _S390X, _S390)
}
"""By the names that `Source.arch` gives."""

_UNKNOWN_PREFIX = "machine-"


def by_name(name: str) -> Architecture | None:
    """The architecture of a name as people type it, such as AMD64 or x86-64."""
    name = name.strip().lower().replace("-", "_")
    return next((each for each in ARCHITECTURES.values() if name in (each.name, *each.aliases)), None)


def of_elf(machine: int, word_size: int, endian: str) -> Architecture | None:
    """The architecture of an ELF file. Its byte order counts only where it tells two apart."""
    fitting = [each for each in ARCHITECTURES.values() if (each.elf_machine, each.word_size) == (machine, word_size)]
    return min(fitting, key=lambda each: each.endian != endian, default=None)


def name_of_elf(machine: int, word_size: int, endian: str) -> str:
    """The name of an ELF file's architecture; "machine-N" for an unknown one."""
    known = of_elf(machine, word_size, endian)
    return known.name if known else f"{_UNKNOWN_PREFIX}{machine}"


def elf_machine(name: str) -> int:
    """The e_machine behind a name that `name_of_elf` gave."""
    return ARCHITECTURES[name].elf_machine if name in ARCHITECTURES else int(name.removeprefix(_UNKNOWN_PREFIX))
