"""Numbers of Linux that a dump holds, whatever system reads it."""

from __future__ import annotations

import re
from typing import NamedTuple

_SIGNALS = (
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO",
    "PWR", "SYS",
)  # fmt: skip

FAULT_SIGNALS = (4, 5, 7, 8, 11)
"""The signals whose siginfo holds an address: SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV."""

STOP_SIGNALS = (19, 20, 21, 22)
"""What a debugger records for a process that it only stopped in order to dump it."""

DELETED = " (deleted)"
"""Follows the path of a mapped file that was removed or replaced."""

_LIBRARY = re.compile(r"\.so(\.[0-9.]+)?$")


class Machine(NamedTuple):
    """An architecture's name, and where its pc and stack pointer are among a thread's saved registers."""

    name: str
    pc: int
    sp: int
    address_mask: int = -1


# By ELF machine and word size. The positions follow each architecture's elf_gregset_t.
MACHINES = {
    (62, 8): Machine("x86_64", 16, 19),
    (3, 4): Machine("x86", 12, 15),
    (183, 8): Machine("aarch64", 32, 31),
    (40, 4): Machine("arm32", 15, 13),
    (21, 8): Machine("ppc64", 32, 1),
    (20, 4): Machine("ppc", 32, 1),
    (243, 8): Machine("riscv64", 0, 2),
    (22, 8): Machine("s390x", 1, 17),
    # The top bit of a 31-bit program's pc is its addressing mode.
    (22, 4): Machine("s390", 1, 17, 0x7FFFFFFF),
}


def arch_name(machine: int, word_size: int, endian: str) -> str:
    if (known := MACHINES.get((machine, word_size))) is None:
        return f"machine-{machine}"
    return "ppc64le" if known.name == "ppc64" and endian == "little" else known.name


def signal_name(number: int) -> str:
    return f"SIG{_SIGNALS[number - 1]}" if 1 <= number <= len(_SIGNALS) else f"signal {number}"


def is_library(path: str) -> bool:
    return bool(_LIBRARY.search(path))
