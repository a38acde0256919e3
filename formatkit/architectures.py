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
    """

    context_distances: tuple[int, ...]
    pc_offset: int
    sp_offset: int
    pc_follows_fault: bool = False


class RelocationWidths(NamedTuple):
    """The bytes in a unit of a relocInfo's offset, and the bits of its format."""

    unit: int
    format_bits: int


class RelativeCall(NamedTuple):
    """A call or jump that is known by `pattern` under `mask` in its first four bytes, read as an integer.

    Its distance is the signed low `bits` of the four bytes at `operand`, times `scale`, and counts from `origin`.
    """

    mask: int
    pattern: int
    operand: int
    bits: int
    scale: int
    origin: int


class Architecture(NamedTuple):
    """A processor, in one word size and byte order.

    `registers` are the names of a thread's saved registers, in the order of `Thread.registers`.
    `relocation_widths` is by the first JDK that uses them, and empty where HotSpot has no compiler.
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
    calls: tuple[RelativeCall, ...] = ()
    capstone: tuple[str, ...] = ()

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
    signal_frame=SignalFrame((-304,), pc_offset=168, sp_offset=160),
    relocation_widths={8: RelocationWidths(1, 2), 21: RelocationWidths(1, 3)},
    relocation_formats=("immediate", "displacement", "call", "compressed"),
    calls=(RelativeCall(mask=0xFE, pattern=0xE8, operand=1, bits=32, scale=1, origin=5),),
    capstone=("X86", "64"),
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
    signal_frame=SignalFrame((SIGINFO_SIZE,), pc_offset=76, sp_offset=48),
    relocation_widths={8: RelocationWidths(1, 1)},
    relocation_formats=("immediate", "displacement"),
    calls=_X86_64.calls,
    capstone=("X86", "32"),
)

_AARCH64 = Architecture(
    name="aarch64",
    aliases=("arm64",),
    elf_machine=183,
    word_size=8,
    endian="little",
    registers=(*_numbered("x", 31), "sp", "pc", "pstate"),
    pc="pc",
    sp="sp",
    signal_frame=SignalFrame((SIGINFO_SIZE,), pc_offset=440, sp_offset=432),
    relocation_widths={
        8: RelocationWidths(1, 2),
        9: RelocationWidths(1, 0),
        17: RelocationWidths(4, 1),
        21: RelocationWidths(4, 2),
    },
    calls=(RelativeCall(mask=0x7C000000, pattern=0x14000000, operand=0, bits=26, scale=4, origin=0),),
    capstone=("ARM64", "ARM"),
)

_ARM32 = Architecture(
    name="arm32",
    aliases=("arm",),
    elf_machine=40,
    word_size=4,
    endian="little",
    registers=(*_numbered("r", 13), "sp", "lr", "pc", "cpsr", "orig_r0"),
    pc="pc",
    sp="sp",
    signal_frame=SignalFrame((SIGINFO_SIZE,), pc_offset=92, sp_offset=84),
    relocation_widths={8: RelocationWidths(4, 0)},
    calls=(RelativeCall(mask=0x0E000000, pattern=0x0A000000, operand=0, bits=24, scale=4, origin=8),),
    capstone=("ARM", "ARM"),
)

_PPC64 = Architecture(
    name="ppc64",
    elf_machine=21,
    word_size=8,
    endian="big",
    registers=(*_numbered("r", 32), *_names("nip msr orig_r3 ctr lr xer cr softe trap dar dsisr result")),
    pc="nip",
    sp="r1",
    omr_pc="NIP",
    # One ucontext of 1,696 bytes or, with transactional memory, two; then a trampoline of six instructions or seven.
    signal_frame=SignalFrame((-1696 - 56, -1696 - 64, -3392 - 56, -3392 - 64), pc_offset=488, sp_offset=240),
    relocation_widths={8: RelocationWidths(4, 1), 21: RelocationWidths(4, 2)},
    # The lowest bit asks for a link, and is no part of the distance.
    calls=(RelativeCall(mask=0xFC000003, pattern=0x48000001, operand=0, bits=26, scale=1, origin=-1),),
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

_RISCV64 = Architecture(
    name="riscv64",
    elf_machine=243,
    word_size=8,
    endian="little",
    registers=_names(
        "pc ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"
    ),
    pc="pc",
    sp="sp",
    signal_frame=SignalFrame((SIGINFO_SIZE,), pc_offset=176, sp_offset=192),
    relocation_widths={8: RelocationWidths(1, 1), 21: RelocationWidths(1, 2)},
    capstone=("RISCV", "RISCV64", "RISCVC"),
)

_S390X = Architecture(
    name="s390x",
    elf_machine=22,
    word_size=8,
    endian="big",
    # The access registers follow, two to a word.
    registers=("pswm", "pswa", *_numbered("r", 16)),
    pc="pswa",
    sp="r15",
    omr_pc="psw",
    elf_hash_entry_size=8,
    signal_frame=SignalFrame((SIGINFO_SIZE,), pc_offset=48, sp_offset=176, pc_follows_fault=True),
    relocation_widths={8: RelocationWidths(2, 2)},
    relocation_formats=("uncompressed", "compressed", "pcrel_addr", "pcrel_data"),
    calls=(RelativeCall(mask=0xFF0E0000, pattern=0xC0040000, operand=2, bits=32, scale=2, origin=0),),
    capstone=("SYSZ", "BIG_ENDIAN"),
)

_S390 = Architecture(
    name="s390",
    elf_machine=22,
    word_size=4,
    endian="big",
    registers=_S390X.registers,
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
