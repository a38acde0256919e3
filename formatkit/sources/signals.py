"""What a signal says of a crash (Linux's include/uapi/asm-generic/siginfo.h and kernel/signal.c)."""

from __future__ import annotations

from typing import NamedTuple

from formatkit.memory.space import Memory
from formatkit.model.source import Crash, Source
from formatkit.sources.linux import FAULT_SIGNALS, SIGBUS, SIGSEGV, signal_name

SI_KERNEL = 128

_BUS_ADRALN = 1
_SEGV_MTEAERR, _SEGV_CPERR = 8, 10
_NO_ADDRESS = "the kernel gives no fault address"
# An x86 gives none for an alignment check, and 0 can't be the misaligned address.
_WITHOUT_ADDRESS = {
    (SIGSEGV, _SEGV_MTEAERR): "a memory tag did not match, some time earlier",
    (SIGSEGV, _SEGV_CPERR): "a control protection fault",
    (SIGBUS, _BUS_ADRALN): "a misaligned access",
}
_OVERFLOW = "stack overflow: the thread has reached its stack's guard pages"
_LARGEST_GUARD = 1 << 20
_LARGEST_FRAME = 64 << 10
_SIGNAL_FRAME = 4 << 10


class Signal(NamedTuple):
    """A siginfo's si_signo, si_code and si_addr, and where the thread stood. What was not recorded is None."""

    number: int
    code: int | None = None
    address: int | None = None
    pc: int | None = None
    sp: int | None = None

    @property
    def fault_address(self) -> int | None:
        """si_addr, where it means anything."""
        if self.number not in FAULT_SIGNALS:
            return None
        if self.code is None:
            return self.address
        # With a code of zero or less a process sent the signal, and its id stands in place of an address.
        if self.code <= 0 or self.code == SI_KERNEL:
            return None
        return None if (self.number, self.code) in _WITHOUT_ADDRESS and not self.address else self.address

    def crash(self, source: Source, origin: str) -> Crash:
        return Crash(signal_name(self.number), self.pc, self.fault_address, origin=origin, cause=self._cause(source))

    def _cause(self, source: Source) -> str | None:
        if self.number not in FAULT_SIGNALS:
            return None
        if self.code is not None and self.code <= 0:
            return "a process sent the signal, and no instruction caused it"
        if self.number == SIGSEGV and self._overflows(source.memory):
            return _OVERFLOW
        architecture = source.architecture
        if self.fault_address is not None:
            return architecture.fault_remark if architecture and self.number in (SIGSEGV, SIGBUS) else None
        if self.code == SI_KERNEL:
            usual = architecture and self.number in (SIGSEGV, SIGBUS) and architecture.addressless_fault
            return f"{_NO_ADDRESS} (SI_KERNEL)" + (f"; mostly that is {usual}" if usual else "")
        what = _WITHOUT_ADDRESS.get((self.number, self.code or 0))
        return what and f"{what}; {_NO_ADDRESS}"

    def _overflows(self, memory: Memory) -> bool:
        if self.sp is None:
            return False
        touched = [self.sp]
        if self.fault_address is not None and 0 < self.sp - self.fault_address <= _LARGEST_FRAME:
            touched.append(self.fault_address)
        # The kernel sends this when the frame for a handler finds no room (force_sigsegv).
        if self.code == SI_KERNEL:
            touched.append(max(0, self.sp - _SIGNAL_FRAME))
        return any(_is_guard(memory, address) for address in touched)


def _is_guard(memory: Memory, address: int) -> bool:
    """Whether an address can't be written, and lies a little below memory that can."""
    writable = (region for region in memory.regions(address, address + _LARGEST_GUARD) if "w" in region.permissions)
    return (first := next(writable, None)) is not None and first.start > address


def crash_in_notes(source: Source) -> Crash | None:
    """The signal that had the core written, and where the thread that took it stood."""
    process = source.process
    if process is None or not process.signal:
        return None
    pc, sp = (process.threads[0].pc, process.threads[0].sp) if process.threads else (None, None)
    return Signal(process.signal, process.signal_code, process.fault_address, pc, sp).crash(source, "the core's notes")
