"""Recovers the signal that crashed the VM (utilities/vmError.cpp, VMError::report_and_die).

The VM's handler reports the crash and then calls abort, so the core's notes show only SIGABRT. The kernel's
record of the first signal is still on the stack, but among the stale ones of null checks and safepoints, and
those of further crashes during the report. VMError keeps pointers to the right one, in _siginfo and _context.
"""

from __future__ import annotations

import re
import sys
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from formatkit.architectures import SignalFrame
from formatkit.engine.input import Input
from formatkit.errors import UsageError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.vm import Vm, find
from formatkit.jvm.vm import cached, signed
from formatkit.memory.bulk import words_of
from formatkit.memory.space import Memory
from formatkit.model.source import Crash, Process, Source
from formatkit.sources.linux import FAULT_SIGNALS, SIGFPE, SIGILL
from formatkit.sources.signals import Signal, crash_in_notes

_LARGEST_DATA = 64 << 20
_LARGEST_FRAME = 1 << 20
_BLOCK_BITS, _BLOCK_MASK = 16, 0xFFFF
_WORDS_OF_VM_ERROR = 12
_SI_SIGNO, _SI_ERRNO, _SI_CODE = 0, 4, 8

_HS_ERR_HEAD_SIZE = 4 << 20
_HS_ERR_SIGNAL = r"# +SIG\w+ \((0x[0-9a-fA-F]+)\) at pc=(0x[0-9a-fA-F]+), pid=(\d+)"
_HS_ERR_OTHER_ERROR = r"# +((?:Internal|Out of Memory) Error \(.*\)), pid=(\d+)"
_HS_ERR_CODE = r"siginfo: ?si_signo.*si_code[:=] ?(-?\d+)"
_HS_ERR_FAULT_ADDRESS = r"siginfo: ?si_signo.*si_addr[:=] ?(0x[0-9a-fA-F]+)"


class _Reported(NamedTuple):
    signal: Signal
    context: int


def find_crash(input: Input) -> Crash | None:
    """The signal that the VM began to report, a fault that it never saw, or a fatal error that it raised itself."""
    vm, process = find(input), input.source.process
    if process is None:
        return None
    if vm and (reported := _reported_signal(vm)):
        return reported.signal.crash(input.source, "the signal frame on the crashing thread's stack")
    noted = crash_in_notes(input.source)
    if noted is None or process.signal in FAULT_SIGNALS:
        return noted
    if vm and reporting_thread(vm):
        return replace(noted, pc=None, where="the VM reported a fatal error; --hs-err FILE says which")
    return None


def reporting_thread(vm: Vm) -> int | None:
    """The address of the thread that began to report an error, where the VM's type database tells."""
    reporter = vm.layouts.find("VMError", "_thread")
    return (or_none(vm.memory.word, reporter.offset) or None) if reporter else None


def crash_context(vm: Vm) -> int | None:
    """The address of the ucontext of the signal that the VM began to report."""
    reported = _reported_signal(vm)
    return reported.context if reported else None


def read_hs_err(path: Path, source: Source) -> tuple[Crash, int]:
    """The crash that an hs_err_pidN.log gives, and the id of its process."""
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            text = file.read(_HS_ERR_HEAD_SIZE)
    except OSError as error:
        raise UsageError(f"cannot open {path}: {error.strerror}") from error
    if signal := re.search(_HS_ERR_SIGNAL, text):
        fault = re.search(_HS_ERR_FAULT_ADDRESS, text)
        code = re.search(_HS_ERR_CODE, text)
        found = Signal(int(signal[1], 16), int(code[1]) if code else None, int(fault[1], 16) if fault else None)
        return found._replace(pc=int(signal[2], 16)).crash(source, path.name), int(signal[3])
    if other := re.search(_HS_ERR_OTHER_ERROR, text):
        return Crash("SIGABRT", where=other[1], origin=path.name), int(other[2])
    raise UsageError(f"{path} is no hs_err file in UTF-8: it has no line like `#  SIGSEGV (0xb) at pc=0x…, pid=…`")


@cached
def _reported_signal(vm: Vm) -> _Reported | None:
    architecture, process = vm.input.source.architecture, vm.input.source.process
    if process is None or architecture is None or (frame := architecture.signal_frame) is None:
        return None
    for area in _reporter_areas(vm, process):
        words = _words(vm.memory, area)
        pointers = _sieved(process, words)
        for distance in frame.context_distances:
            contexts = pointers.intersection(map(distance.__add__, pointers))
            for info in _on_stacks(vm, process, (context - distance for context in contexts)):
                if signal := _read_frame(vm.memory, info, info + distance, frame):
                    _keep(vm.memory, area, words, info, info + distance)
                    return _Reported(signal, info + distance)
    return None


def _reporter_areas(vm: Vm, process: Process) -> Iterator[range]:
    """Where VMError's fields may be. They are static but in JDK 8, where a static points at them on a stack."""
    memory, word = vm.memory, vm.memory.word_size
    for data in vm.library.variables:
        area = range(data.start - data.start % word, min(data.stop, data.start + _LARGEST_DATA))
        if vm.jdk > 8:
            yield area
            continue
        words = _words(memory, area)
        for pointer in _on_stacks(vm, process, _sieved(process, words)):
            reporter = range(pointer, pointer + _WORDS_OF_VM_ERROR * word)
            up_the_stack = {field for field in _words(memory, reporter) if 0 < field - pointer < _LARGEST_FRAME}
            if len(up_the_stack) > 1:
                _keep(memory, area, words, pointer)
                yield reporter


def _sieved(process: Process, words: array[int]) -> set[int]:
    """The words that may point at or near a thread's latest frames, by bits 16 to 31: a quick first sieve."""
    tops = [thread.sp >> _BLOCK_BITS for thread in process.threads if thread.sp]
    if not tops:
        return set(words)
    # A context may lie a little way outside of the frames in which its siginfo does.
    reach = range(-1, (_LARGEST_FRAME >> _BLOCK_BITS) + 2)
    blocks = {(top + step) & _BLOCK_MASK for top in tops for step in reach}
    halves, stride = memoryview(words).cast("B").cast("H"), words.itemsize // 2
    second_lowest = 1 if sys.byteorder == "little" else stride - 2
    return set(compress(words, map(blocks.__contains__, halves[second_lowest::stride])))


def _on_stacks(vm: Vm, process: Process, pointers: Iterable[int]) -> list[int]:
    """Those that may point into a thread's latest frames. A cut core, or a live process, names no threads."""
    tops = sorted(thread.sp for thread in process.threads if thread.sp)

    def is_near_a_top(pointer: int) -> bool:
        below = bisect_right(tops, pointer)
        return below > 0 and pointer - tops[below - 1] < _LARGEST_FRAME

    outside = sorted(pointer for pointer in pointers if pointer not in vm.library.addresses)
    return list(filter(is_near_a_top, outside)) if tops else outside


def _read_frame(memory: Memory, info: int, context: int, frame: SignalFrame) -> Signal | None:
    word = memory.word_size
    cells = [
        (info + _SI_SIGNO, 4),
        (info + _SI_ERRNO, 4),
        (info + _SI_CODE, 4),
        (info + _SI_CODE + word, word),
        (context + frame.pc_offset, word),
        (context + frame.sp_offset, word),
    ]
    values = (memory.peek_integer(*cell) for cell in cells)
    if (signal := next(values)) not in FAULT_SIGNALS or not all(memory.has(*cell) for cell in cells):
        return None
    errno, code, address, pc, sp = values
    # The kernel puts the frame just below the stack pointer that it saves.
    if errno or not 0 < sp - info < _LARGEST_FRAME:
        return None
    for cell in cells:
        memory.read(*cell)
    found = Signal(signal, signed(code, 32), address, pc, sp)
    if frame.pc_follows_fault and signal in (SIGILL, SIGFPE) and found.fault_address:
        return found._replace(pc=found.fault_address)
    return found


def _words(memory: Memory, area: range) -> array[int]:
    """The words of an area, with 0 for those that are absent. This is a search, so it does not count as reading."""
    size = (area.stop - area.start) // memory.word_size * memory.word_size
    return words_of(memory.peek(area.start, size).data, memory.endian, memory.word_size)


def _keep(memory: Memory, area: range, words: array[int], *values: int) -> None:
    """Read the words that a search found, so that a snapshot has them."""
    for value in values:
        memory.word(area.start + words.index(value) * memory.word_size)
