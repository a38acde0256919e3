"""What the VM said of an error that it raised itself (utilities/vmError.cpp, VMError::report).

VMError keeps the first error's kind, place and message. The type database lists none of those fields and libjvm.so
may be stripped, so they are found by their values: an _id of the VM's own, with a _filename that names a source file
of the VM at the distance that goes with it. Nothing sets them before an error, or changes them after.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product
from posixpath import basename
from typing import NamedTuple

from formatkit import native
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.vm import Vm
from formatkit.lazy import numpy as np
from formatkit.native.aborts import abort_frames

# VMErrorType, in utilities/debug.hpp.
_INTERNAL_ERROR = 0xE0000000
_OOM_MALLOC_ERROR = 0xE0000001
_OOM_MMAP_ERROR = 0xE0000002
_OOM_MPROTECT_ERROR = 0xE0000003
_OOM_JAVA_HEAP_FATAL = 0xE0000004
_FAILED_ALLOCATIONS = {
    _OOM_MALLOC_ERROR: "(malloc) failed to allocate",
    _OOM_MMAP_ERROR: "(mmap) failed to map",
    _OOM_MPROTECT_ERROR: "(mprotect) failed to protect",
}

_LARGEST_DATA = 64 << 20
_ID_SIZE = 4
_DETAIL_SIZE = 1024
_WORDS_BEFORE_DETAIL = 10
_LAST_LINE = 100_000
_SOURCE_FILE = re.compile(r"[ -~]+\.(cpp|hpp|ad|h|c)")

_JNI_FATAL = "FATAL ERROR in native method"
_JNI_FATAL_LINE = re.compile(re.escape(_JNI_FATAL).encode() + rb": [^\0-\x08\x0e-\x1f]*\n(?=\0)")
_PRINTING_DEPTH = 16 << 10


class _Fields(NamedTuple):
    """The addresses of VMError's fields, but that `detail` is that of the text, or 0."""

    id: int
    filename: int
    lineno: int
    message: int
    detail: int
    size: int | None


def last_words(vm: Vm) -> list[str]:
    """The lines that head hs_err for an error of the VM's own, or JNI's FatalError. Empty after a signal."""
    for fields in _instance_fields(vm) if vm.jdk == 8 else _static_fields(vm):
        if lines := or_none(_report, vm, fields):
            return lines
    return _jni_fatal_error(vm)


def _report(vm: Vm, fields: _Fields) -> list[str]:
    """Nothing, unless these are VMError's fields."""
    memory = vm.memory
    # Most candidates are wrong, and a snapshot need not keep those.
    if int.from_bytes(memory.peek(fields.filename, memory.word_size).data, memory.endian) not in vm.library.addresses:
        return []
    filename, lineno = _text(vm, memory.word(fields.filename)), memory.i32(fields.lineno)
    if not _SOURCE_FILE.fullmatch(filename) or not 0 < lineno < _LAST_LINE:
        return []
    place = f"({basename(filename)}:{lineno})"
    message, detail = _text(vm, memory.word(fields.message)), _text(vm, fields.detail)
    said = ": ".join(filter(None, (message, detail)))
    if (failure := _FAILED_ALLOCATIONS.get(memory.u32(fields.id))) is None:
        return [f"Internal Error {place}", *said.splitlines()]
    size = "memory" if fields.size is None else f"{memory.word(fields.size)} bytes"
    return [f"Out of Memory Error {place}", f"Native memory allocation {failure} {size}" + (said and f" for {said}")]


def _text(vm: Vm, address: int) -> str:
    return vm.memory.c_string(address).decode(errors="backslashreplace") if address else ""


def _static_fields(vm: Vm) -> Iterator[_Fields]:
    """From JDK 9 on the fields are static, and gcc lays statics out in one of two ways."""
    ids = [id.to_bytes(_ID_SIZE, vm.memory.endian) for id in range(_INTERNAL_ERROR, _OOM_JAVA_HEAP_FATAL + 1)]
    for (start, data), id in product(_data(vm), ids):
        at = -1
        while (at := data.find(id, at + 1)) >= 0:
            if not at % _ID_SIZE:
                yield from _last_defined_first(vm, start + at)
                yield _in_order_of_use(vm, start + at)


def _last_defined_first(vm: Vm, id: int) -> Iterator[_Fields]:
    """_size, _lineno, _filename, a few words that differ by release, _detail_msg, _message, _id."""
    word = vm.memory.word_size
    message = id - word
    detail = message - _DETAIL_SIZE
    for distance in range(1, _WORDS_BEFORE_DETAIL + 1):
        filename = detail - distance * word
        yield _Fields(id, filename, filename - word, message, detail, size=filename - 2 * word)


def _in_order_of_use(vm: Vm, id: int) -> _Fields:
    """_id, _pc, _filename, _lineno, _message, _detail_msg, where gcc uses section anchors. _size has no fixed place."""
    word = vm.memory.word_size
    detail = id + 5 * word
    # Some ABIs align an array to two words.
    if not any(vm.memory.peek(detail, word).data) and detail % (2 * word):
        detail += word
    return _Fields(id, id + 2 * word, id + 3 * word, id + 4 * word, detail, size=None)


def _instance_fields(vm: Vm) -> Iterator[_Fields]:
    """In JDK 8 a VMError is an object on the stack, to which the static first_error points."""
    memory, word, library = vm.memory, vm.memory.word_size, vm.library.addresses
    for start, data in _data(vm):
        words = np.frombuffer(data, memory.dtype("word")).astype(np.uint64)
        cells = np.flatnonzero((words % word == 0) & (words != 0) & ((words < library.start) | (words >= library.stop)))
        ids = memory.gather(words[cells], "u4", peek=True).values
        for cell in cells[(ids >= _INTERNAL_ERROR) & (ids <= _OOM_MMAP_ERROR)].tolist():
            error = memory.word(start + cell * word)
            # _id, _message, _detail_msg, _thread, _pc, _siginfo, _context, _filename; two ints; two words; _size.
            lineno = error + 8 * word
            detail = or_none(memory.word, error + 2 * word) or 0
            yield _Fields(error, error + 7 * word, lineno, error + word, detail, size=lineno + 8 + 2 * word)


def _data(vm: Vm) -> Iterator[tuple[int, bytes]]:
    """Each writable part of libjvm.so, in whole words, with zeros for what the dump lacks."""
    word = vm.memory.word_size
    for data in vm.library.data:
        start = data.start - data.start % word
        size = min(data.stop - start, _LARGEST_DATA)
        yield start, vm.memory.peek(start, size - size % word).data


def _jni_fatal_error(vm: Vm) -> list[str]:
    """jni_FatalError (prims/jni.cpp) prints and aborts, and keeps nothing.

    The buffer in which it formatted its line is just below the aborting thread's sp, unless later calls wrote over it.
    """
    if not (frames := abort_frames(vm.input)):
        return []
    low = max(0, frames[0].sp - _PRINTING_DEPTH)
    if line := _JNI_FATAL_LINE.search(vm.memory.peek(low, frames[0].sp - low).data):
        return line[0].decode(errors="backslashreplace").splitlines()
    symbols = (native.symbol_at(vm.input, frame.pc, frame.is_return) for frame in frames)
    if any(symbol and symbol.name == "jni_FatalError" for symbol in symbols):
        return [f"{_JNI_FATAL} (the dump no longer holds its message)"]
    return []
