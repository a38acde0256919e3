"""What the C and C++ libraries said before they aborted the process.

glibc keeps the message for debuggers, in pages of its own that __abort_msg points to (__libc_message in
sysdeps/posix/libc_fatal.c, and __assert_fail_base in assert/assert.c). libstdc++ keeps none, so its words are made
again from the exception, as __verbose_terminate_handler makes them (libsupc++/vterminate.cc).
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from posixpath import basename
from typing import TYPE_CHECKING

from formatkit import lazy
from formatkit.engine.input import Input
from formatkit.errors import BadDataError, FaultError
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.memory.space import Memory
from formatkit.model.source import Process
from formatkit.sources.linux import SIGABRT

# `info` asks this module of every core, and few were aborted.
if TYPE_CHECKING:
    from formatkit.native import frames, modules, symbols
else:
    frames = lazy.module("formatkit.native.frames")
    modules = lazy.module("formatkit.native.modules")
    symbols = lazy.module("formatkit.native.symbols")

_LIBC = re.compile(r"libc(\.so\.6(\.1)?|-2\.[\d.]+\.so)")
_AT_PAGESZ = 6
_SIZE_FIELD = 4
_LARGEST_MESSAGE = 1 << 20
_LARGEST_DATA = 256 << 10

_MOST_FRAMES = 64
_GNU_CXX_CLASS = int.from_bytes(b"GNUCC++\0", "big")
_UNWIND_HEADER_SIZE, _UNWIND_HEADER_ALIGNMENT = 32, 16
_WHAT_SLOT = 2
_STORED_WHATS = ("_ZNKSt13runtime_error4whatEv", "_ZNKSt11logic_error4whatEv")


def last_words(input: Input) -> list[str]:
    """The lines printed for a failed assert, a damaged heap, a smashed stack or an uncaught exception; else none."""
    process = input.source.process
    # A program may catch the signal and live on, so a message counts only if it led to this end.
    if process is None or not any(thread.signal == SIGABRT for thread in process.threads):
        return []
    if (lines := _abort_message(input, process)) and not _only_others_aborted(input):
        return lines
    return _uncaught_exception(input)


def abort_frames(input: Input) -> list[frames.NativeFrame]:
    """The top frames of the thread that took SIGABRT, as far as they can be found."""
    threads = input.source.process.threads if input.source.process else []
    thread = next((thread for thread in threads if thread.signal == SIGABRT), None)
    if thread is None or (first := frames.first_frame(input, thread)) is None:
        return []
    found = [first]
    with suppress(BadDataError, FaultError):
        for frame in islice(frames.frames_from(input, first), 1, _MOST_FRAMES):
            found.append(frame)  # noqa: PERF402 - an error must not lose the frames before it
    return found


def _only_others_aborted(input: Input) -> bool:
    """Whether the stack shows calls of abort, and none that libc made itself."""
    callers = [symbols.symbol_at(input, frame.pc, frame.is_return) for frame in abort_frames(input)]
    by_libc = [
        caller is not None and caller.library == callee.library
        for callee, caller in pairwise(callers)
        if callee and callee.name == "abort"
    ]
    return bool(by_libc) and not any(by_libc)


def _abort_message(input: Input, process: Process) -> list[str]:
    page_size = process.auxv.get(_AT_PAGESZ) or PAGE_SIZE
    loaded = modules.modules(input)
    libcs = [module for path in loaded.paths if _LIBC.fullmatch(basename(path)) for module in loaded.of_path(path)]
    for libc in libcs:
        for cell in _abort_msg_cells(input.memory, libc, page_size):
            with suppress(BadDataError, FaultError):
                if message := _message(input.memory, input.memory.word(cell), page_size):
                    return message.decode(errors="backslashreplace").splitlines()
    return []


def _abort_msg_cells(memory: Memory, libc: modules.Module, page_size: int) -> Iterator[int]:
    """Where __abort_msg is or, if the dump lacks the symbols, each word of libc's data that points at a page."""
    with suppress(BadDataError, FaultError):
        if libc.library and (cell := libc.library.symbol("__abort_msg")):
            yield cell
            return
    word = memory.word_size
    # With its headers lost too, the data is known to lie around the end of what was mapped from the file.
    last = libc.mappings[-1]
    around_the_end = range(max(last.start, last.end - _LARGEST_DATA // 2), last.end + _LARGEST_DATA // 2)
    for data in libc.library.data if libc.library else [around_the_end]:
        start = data.start - data.start % word
        held = memory.peek(start, min(data.stop - start, _LARGEST_DATA)).data
        for offset in range(0, len(held), word):
            pointer = int.from_bytes(held[offset : offset + word], memory.endian)
            if pointer and pointer % page_size == 0:
                yield start + offset


def _message(memory: Memory, address: int, page_size: int) -> bytes | None:
    """The text of an abort_msg_s: a size in whole pages, the text that needs that many, and nothing else."""
    size = memory.peek_integer(address, _SIZE_FIELD)
    if not 0 < size <= _LARGEST_MESSAGE or size % page_size:
        return None
    text, _, rest = memory.peek(address + _SIZE_FIELD, size - _SIZE_FIELD).data.partition(b"\0")
    if not text.endswith(b"\n") or any(rest) or len(rest) > page_size:
        return None
    return memory.read(address, size)[_SIZE_FIELD : _SIZE_FIELD + len(text)]


def _uncaught_exception(input: Input) -> list[str]:
    """__cxa_throw calls terminate if no handler is found, and still has the exception in a register then."""
    for frame, thrower in pairwise(abort_frames(input)):
        symbol = symbols.symbol_at(input, frame.pc, frame.is_return)
        if symbol is None or symbol.name != "__cxa_throw":
            continue
        # What it left as the thrower had it may point to an earlier exception.
        own = [value for name, value in frame.registers.items() if thrower.registers.get(name) != value]
        # It may keep the address of the _Unwind_Exception, or that of the object right after it.
        places = {value - distance for value in own for distance in (0, _UNWIND_HEADER_SIZE)}
        headers = [place for place in places if _is_unwind_header(input.memory, place)]
        if len(headers) == 1:
            with suppress(BadDataError, FaultError):
                return _describe_exception(input, headers[0])
    return []


def _is_unwind_header(memory: Memory, address: int) -> bool:
    return memory.has(address, _UNWIND_HEADER_SIZE) and memory.u64(address) == _GNU_CXX_CLASS


def _describe_exception(input: Input, header: int) -> list[str]:
    memory, word = input.memory, input.memory.word_size
    # A __cxa_exception (libsupc++/unwind-cxx.h) has nine words and two ints before its header, and the type first.
    before = 9 * word + 2 * 4
    type_info = memory.word(header - before - (-before % _UNWIND_HEADER_ALIGNMENT))
    mangled = memory.c_string(memory.word(type_info + word)).decode(errors="backslashreplace").removeprefix("*")
    name = symbols.demangled(f"_ZTS{mangled}").removeprefix("typeinfo name for ").removeprefix("_ZTS")
    lines = [f"terminate called after throwing an instance of '{name}'"]
    thrown = header + _UNWIND_HEADER_SIZE
    # Only the standard what() is known to return the string that follows the vtable's pointer.
    with suppress(BadDataError, FaultError):
        what = symbols.symbol_at(input, memory.word(memory.word(thrown) + _WHAT_SLOT * word))
        if what and what.name in [symbols.demangled(name) for name in _STORED_WHATS]:
            text = memory.c_string(memory.word(thrown + word), _LARGEST_MESSAGE).decode(errors="backslashreplace")
            lines += f"  what():  {text}".splitlines()
    return lines
