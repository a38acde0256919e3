"""Recovers the signal that crashed the VM.

The VM's handler reports the crash and then calls abort, so the core's notes show only SIGABRT. The kernel's
record of the first signal is still on the stack, but among the stale ones of null checks and safepoints, and
those of further crashes during the report. The VM's error reporter keeps pointers to the right one.
"""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.vm import Vm
from formatkit.memory.space import Memory
from formatkit.model.description import Crash
from formatkit.model.source import Process
from formatkit.sources.linux import FAULT_SIGNALS, signal_name

_SIGILL, _SIGFPE = 4, 8
_SIGINFO_SIZE = 128
_LARGEST_DATA = 64 << 20
_LARGEST_FRAME = 1 << 20
_WORDS_OF_VM_ERROR = 12


class _Frame(NamedTuple):
    """The kernel's rt_sigframe: how far its ucontext is from its siginfo, and where that has the pc and the sp."""

    distances: tuple[int, ...]
    pc: int
    sp: int


# A second ucontext is there with transactional memory, and the trampoline has six instructions or seven.
_PPC64 = _Frame(tuple(-(1696 * contexts + rest) for contexts in (1, 2) for rest in (56, 64)), 488, 240)
_FRAMES = {
    "x86_64": _Frame((-304,), 168, 160),
    "x86": _Frame((_SIGINFO_SIZE,), 76, 48),
    "aarch64": _Frame((_SIGINFO_SIZE,), 440, 432),
    "arm32": _Frame((_SIGINFO_SIZE,), 92, 84),
    "ppc64": _PPC64,
    "ppc64le": _PPC64,
    "riscv64": _Frame((_SIGINFO_SIZE,), 176, 192),
    "s390x": _Frame((_SIGINFO_SIZE,), 48, 176),
}


def recorded_crash(vm: Vm, process: Process, arch: str | None) -> Crash | None:
    """The signal that the VM began to report; None if there was none."""
    if (frame := _FRAMES.get(arch or "")) is None:
        return None
    for area in _reporter_areas(vm, process):
        words = _words(vm.memory, area)
        pointers = set(words)
        for distance in frame.distances:
            for info in _on_stacks(vm, process, (pointer for pointer in pointers if pointer + distance in pointers)):
                if crash := _read_frame(vm.memory, info, info + distance, frame, arch):
                    _keep(vm.memory, area, words, info, info + distance)
                    return crash
    return None


def noted_crash(vm: Vm | None, process: Process) -> Crash | None:
    """A fault that never reached the VM's handler, or a fatal error that the VM raised itself."""
    if process.signal in FAULT_SIGNALS:
        pc = process.threads[0].pc if process.threads else None
        return Crash(signal_name(process.signal), pc, process.fault_address, origin="the core's notes")
    reporter = vm and vm.layouts.find("VMError", "_thread")
    if vm and reporter and process.signal and readable(vm.memory.word, reporter.offset):
        where = "the VM reported a fatal error; --hs-err FILE says which"
        return Crash(signal_name(process.signal), where=where, origin="the core's notes")
    return None


def ending(vm: Vm | None, process: Process) -> str | None:
    """The signal that had a core written although no crash is known."""
    record = "with no fault on record" if vm else "perhaps after a crash; --hs-err FILE would tell"
    return f"{signal_name(process.signal)}, {record}" if process.signal else None


def _reporter_areas(vm: Vm, process: Process) -> Iterator[range]:
    """Where the reporter's fields may be. They are static but in JDK 8, where a static points at them on a stack."""
    memory = vm.memory
    for data in vm.library.data:
        area = range(data.start - data.start % memory.word_size, min(data.stop, data.start + _LARGEST_DATA))
        if vm.jdk > 8:
            yield area
            continue
        words = _words(memory, area)
        for pointer in _on_stacks(vm, process, set(words)):
            size = _WORDS_OF_VM_ERROR * memory.word_size
            fields = set(_words(memory, reporter := range(pointer, pointer + size)))
            if sum(0 < field - pointer < _LARGEST_FRAME for field in fields) > 1:
                _keep(memory, area, words, pointer)
                yield reporter


def _on_stacks(vm: Vm, process: Process, pointers: Iterable[int]) -> list[int]:
    """Those that may point into a thread's latest frames. A cut core, or a live process, names no threads."""
    outside = sorted(pointer for pointer in pointers if pointer not in vm.library.addresses)
    if not (tops := sorted(thread.sp for thread in process.threads if thread.sp)):
        return outside
    return [p for p in outside if (above := bisect_right(tops, p)) and p - tops[above - 1] < _LARGEST_FRAME]


def _read_frame(memory: Memory, info: int, context: int, frame: _Frame, arch: str | None) -> Crash | None:
    word = memory.word_size
    cells = [(info, 4), (info + 4, 4), (info + 8, 4), (info + 8 + word, word), (context + frame.pc, word)]
    cells.append((context + frame.sp, word))
    values = (int.from_bytes(memory.peek(*cell).data, memory.endian) for cell in cells)
    if (signal := next(values)) not in FAULT_SIGNALS or not all(memory.has(*cell) for cell in cells):
        return None
    errno, code, address, pc, sp = values
    # The kernel puts the frame just below the stack pointer that it saves.
    if errno or not 0 < sp - info < _LARGEST_FRAME:
        return None
    for cell in cells:
        memory.read(*cell)
    # With a code of zero or less a process sent the signal, and its id stands in place of an address.
    fault_address = address if 0 < code < 1 << 31 else None
    if arch == "s390x" and signal in (_SIGILL, _SIGFPE) and fault_address:
        pc = fault_address  # The saved pc is already past the instruction.
    return Crash(signal_name(signal), pc, fault_address, origin="the signal frame on the crashing thread's stack")


def _words(memory: Memory, area: range) -> array[int]:
    """The words of an area, with 0 for those that are absent. This is a search, so it does not count as reading."""
    size = (area.stop - area.start) // memory.word_size * memory.word_size
    words = array("Q" if memory.word_size == 8 else "I", memory.peek(area.start, size).data)
    if memory.endian != sys.byteorder:
        words.byteswap()
    return words


def _keep(memory: Memory, area: range, words: array[int], *values: int) -> None:
    """Read the words that a search found, so that a snapshot has them."""
    for value in values:
        memory.word(area.start + words.index(value) * memory.word_size)
