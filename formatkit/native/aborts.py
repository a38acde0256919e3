"""What the C library said before it aborted the process.

glibc keeps the message for debuggers, in pages of its own that __abort_msg points to (__libc_message in
sysdeps/posix/libc_fatal.c, and __assert_fail_base in assert/assert.c).
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from posixpath import basename

from formatkit.engine.input import Input
from formatkit.errors import BadDataError, FaultError
from formatkit.memory.overlay import PAGE_SIZE
from formatkit.memory.space import Memory
from formatkit.native.modules import Module, modules
from formatkit.sources.linux import SIGABRT

_LIBC = re.compile(r"libc(\.so\.6(\.1)?|-2\.[\d.]+\.so)")
_AT_PAGESZ = 6
_SIZE_FIELD = 4
_LARGEST_MESSAGE = 1 << 20
_LARGEST_DATA = 256 << 10


def last_words(input: Input) -> list[str]:
    """The lines that glibc printed for a failed assert, a damaged heap or a smashed stack; else none."""
    process = input.source.process
    # A program may catch the signal and live on, and the message is then an old one.
    if process is None or process.signal != SIGABRT:
        return []
    page_size = process.auxv.get(_AT_PAGESZ) or PAGE_SIZE
    loaded = modules(input)
    libcs = [module for path in loaded.paths if _LIBC.fullmatch(basename(path)) for module in loaded.of_path(path)]
    for libc in libcs:
        for cell in _abort_msg_cells(input.memory, libc, page_size):
            with suppress(BadDataError, FaultError):
                if message := _message(input.memory, input.memory.word(cell), page_size):
                    return message.decode(errors="backslashreplace").splitlines()
    return []


def _abort_msg_cells(memory: Memory, libc: Module, page_size: int) -> Iterator[int]:
    """Where __abort_msg is or, if the dump lacks the symbols, each word of libc's data that points at a page."""
    if libc.library is None:
        return
    with suppress(BadDataError, FaultError):
        if cell := libc.library.symbol("__abort_msg"):
            yield cell
            return
    word = memory.word_size
    for data in libc.library.data:
        start = data.start - data.start % word
        held = memory.peek(start, min(data.stop - start, _LARGEST_DATA)).data
        for offset in range(0, len(held), word):
            pointer = int.from_bytes(held[offset : offset + word], memory.endian)
            if pointer and pointer % page_size == 0:
                yield start + offset


def _message(memory: Memory, address: int, page_size: int) -> bytes | None:
    """The text of an abort_msg_s: a size in whole pages, the text that needs that many, and nothing else."""
    size = int.from_bytes(memory.peek(address, _SIZE_FIELD).data, memory.endian)
    if not 0 < size <= _LARGEST_MESSAGE or size % page_size:
        return None
    text, _, rest = memory.peek(address + _SIZE_FIELD, size - _SIZE_FIELD).data.partition(b"\0")
    if not text.endswith(b"\n") or any(rest) or len(rest) > page_size:
        return None
    return memory.read(address, size)[_SIZE_FIELD : _SIZE_FIELD + len(text)]
