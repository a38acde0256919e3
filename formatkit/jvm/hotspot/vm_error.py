"""What the VM said of an error that it raised itself (utilities/vmError.cpp, VMError::report).

VMError keeps the first error's kind, place and message. The type database lists none of those fields and libjvm.so
may be stripped, so they are found by their values: an _id of the VM's own, with a _filename that names a source file
of the VM at the distance that goes with it. Nothing sets them before an error, or changes them after.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from posixpath import basename
from typing import NamedTuple

from formatkit import native
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.vm import Vm
from formatkit.memory.bulk import words_of
from formatkit.memory.watch import Endian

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
    if memory.peek_integer(fields.filename, memory.word_size) not in vm.library.addresses:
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
    for start, data in _data(vm):
        for _, offset in sorted(_ids(data, vm.memory.endian)):
            yield from _last_defined_first(vm, start + offset)
            yield _in_order_of_use(vm, start + offset)


def _ids(data: bytes, endian: Endian) -> Iterator[tuple[int, int]]:
    """Each VMErrorType, with its offset. They share their top byte, which is far quicker to find than their zeros."""
    top_bytes = data[0 if endian == "big" else _ID_SIZE - 1 :: _ID_SIZE]
    index = -1
    while (index := top_bytes.find(_INTERNAL_ERROR >> 24, index + 1)) >= 0:
        offset = index * _ID_SIZE
        if (id := int.from_bytes(data[offset : offset + _ID_SIZE], endian)) <= _OOM_JAVA_HEAP_FATAL:
            yield id, offset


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
        words = words_of(data, memory.endian, word)
        pointers = (each for each in dict.fromkeys(words) if each and not each % word and each not in library)
        for pointer in pointers:
            id = memory.peek_integer(pointer, _ID_SIZE)
            if not _INTERNAL_ERROR <= id <= _OOM_MMAP_ERROR:
                continue
            error = memory.word(start + words.index(pointer) * word)
            # _id, _message, _detail_msg, _thread, _pc, _siginfo, _context, _filename; two ints; two words; _size.
            lineno = error + 8 * word
            detail = or_none(memory.word, error + 2 * word) or 0
            yield _Fields(error, error + 7 * word, lineno, error + word, detail, size=lineno + 8 + 2 * word)


def _data(vm: Vm) -> Iterator[tuple[int, bytes]]:
    """Each part of libjvm.so that has variables, in whole words, with zeros for what the dump lacks."""
    word = vm.memory.word_size
    for data in vm.library.variables:
        start = data.start - data.start % word
        size = min(data.stop - start, _LARGEST_DATA)
        yield start, vm.memory.peek(start, size - size % word).data


def _jni_fatal_error(vm: Vm) -> list[str]:
    """jni_FatalError (prims/jni.cpp) prints and aborts, and keeps nothing.

    The buffer in which it formatted its line is just below the aborting thread's sp, unless later calls wrote over it.
    """
    if not (frames := native.abort_frames(vm.input)):
        return []
    low = max(0, frames[0].sp - _PRINTING_DEPTH)
    if line := _JNI_FATAL_LINE.search(vm.memory.peek(low, frames[0].sp - low).data):
        # It is read with its NUL, so that a snapshot has it.
        return vm.memory.c_string(low + line.start(), len(line[0])).decode(errors="backslashreplace").splitlines()
    symbols = (native.symbol_at(vm.input, frame.pc, frame.is_return) for frame in frames)
    if any(symbol and symbol.name == "jni_FatalError" for symbol in symbols):
        return [f"{_JNI_FATAL} (the dump no longer holds its message)"]
    return []
