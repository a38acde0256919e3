"""Numbers of Linux that a dump holds, whatever system reads it."""

from __future__ import annotations

import re

_SIGNALS = (
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
    "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO",
    "PWR", "SYS",
)  # fmt: skip

SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV = 4, 5, 6, 7, 8, 11

FAULT_SIGNALS = (SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV)
"""The signals whose siginfo holds an address."""

STOP_SIGNALS = (19, 20, 21, 22)
"""What a debugger records for a process that it only stopped in order to dump it."""

DELETED = " (deleted)"
"""Follows the path of a mapped file that was removed or replaced."""

_LIBRARY = re.compile(r"\.so(\.[0-9.]+)?$")


def signal_name(number: int) -> str:
    """A Linux signal's name, such as SIGSEGV."""
    return f"SIG{_SIGNALS[number - 1]}" if 1 <= number <= len(_SIGNALS) else f"signal {number}"


def is_library(path: str) -> bool:
    return bool(_LIBRARY.search(path))
