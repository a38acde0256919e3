"""What follows a ConstMethod: its bytecode, line numbers and other tables (oops/constMethod.hpp and .cpp)."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.hotspot.classes import method_cells, well_known_class
from formatkit.jvm.hotspot.constant_pool import read_shorts
from formatkit.jvm.hotspot.metadata import all_methods, methods_at
from formatkit.jvm.hotspot.streams import CompressedStream
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.lazy import numpy as np
from formatkit.model.intervals import Intervals

_U2 = 2
_LARGEST_CONST_METHOD = 16 << 20
_END_OF_LINES, _WIDE_LINE = 0, 0xFF
_LINE_BITS = 3
_FIRST_JDK_WITHOUT_ZEROS = 20


class Has(IntEnum):
    """The bits of ConstMethod::_flags. An IntFlag would take a microsecond for each test."""

    LINE_NUMBERS = 0x1
    CHECKED_EXCEPTIONS = 0x2
    LOCAL_VARIABLES = 0x4
    EXCEPTION_TABLE = 0x8
    GENERIC_SIGNATURE = 0x10
    METHOD_PARAMETERS = 0x20
    IS_OVERPASS = 0x40
    METHOD_ANNOTATIONS = 0x80
    PARAMETER_ANNOTATIONS = 0x100
    TYPE_ANNOTATIONS = 0x200
    DEFAULT_ANNOTATIONS = 0x400


# Both from the end of the ConstMethod backwards. A table's count follows its elements, which have this size.
_ANNOTATIONS = (Has.METHOD_ANNOTATIONS, Has.PARAMETER_ANNOTATIONS, Has.TYPE_ANNOTATIONS, Has.DEFAULT_ANNOTATIONS)
_COUNTED = {Has.METHOD_PARAMETERS: 4, Has.CHECKED_EXCEPTIONS: 2, Has.EXCEPTION_TABLE: 8, Has.LOCAL_VARIABLES: 12}


class ConstMethod(NamedTuple):
    """`code` is the addresses of its bytecode, and `end` the address after all that follows that."""

    address: int
    pool: int
    flags: int
    code: range
    end: int
    max_locals: int
    max_stack: int


class LocalVariable(NamedTuple):
    """A LocalVariableTableElement. The indexes are into the constant pool."""

    start_bci: int
    length: int
    name_index: int
    descriptor_index: int
    signature_index: int
    slot: int


class _Reader:
    def __init__(self, vm: Vm) -> None:
        layouts = vm.layouts
        flags = "_flags" if layouts.find("ConstMethod", "_flags") else "_flags._flags"
        fields = ("_constants", flags, "_code_size", "_constMethod_size", "_max_locals", "_max_stack")
        self.fields = layouts.reader("ConstMethod", fields).stored
        self.size = layouts.struct("ConstMethod").size


def read_const_method(vm: Vm, method: int) -> ConstMethod:
    """The ConstMethod of a Method."""
    reader, address = vm.cached(_Reader), vm.layouts.read(method, "Method", "_constMethod")
    pool, flags, code_size, words, max_locals, max_stack = reader.fields(address)
    code = range(address + reader.size, address + reader.size + code_size)
    end = address + words * vm.memory.word_size
    if not code.stop <= end <= address + _LARGEST_CONST_METHOD:
        problem = f"the ConstMethod at {address:#x} claims {words:,} words, with {code_size:,} bytes of code"
        raise BadDataError(problem, address, reader.size)
    return ConstMethod(address, pool, flags, code, end, max_locals, max_stack)


def method_holding(vm: Vm, address: int) -> int | None:
    """The method of a loaded class whose Method or ConstMethod holds an address, the code and tables included."""
    methods = all_methods(vm).addresses
    around = (method for _, _, method in methods_at(vm, address))
    return next(around, None) or next((int(methods[each]) for each in _bodies(vm).containing(address)), None)


@cached
def _bodies(vm: Vm) -> Intervals:
    """What follows each ConstMethod. Where its size is not to be trusted, that is only the code."""
    consts = vm.objects("ConstMethod", all_methods(vm).consts)
    sizes = consts._code_size.values().astype(np.int64)
    if vm.layouts.find("ConstMethod", "_constMethod_size"):
        claimed = consts._constMethod_size.values().astype(np.int64) * vm.memory.word_size - consts.type.size
        sizes = np.where(claimed <= _LARGEST_CONST_METHOD, np.maximum(sizes, claimed), sizes)
    return Intervals(consts.addresses + np.uint64(consts.type.size), sizes)


def inline_tables(vm: Vm, const: ConstMethod) -> dict[Has, range]:
    """Where each table lies that the method has. A range steps by its elements; an annotation's is of one pointer."""
    tables, end = {}, const.end

    def take(table: Has, count: int, element_size: int) -> None:
        nonlocal end
        if (start := end - count * element_size) < const.code.stop:
            raise BadDataError(f"the tables of the ConstMethod at {const.address:#x} overlap its code", end, _U2)
        tables[table], end = range(start, end, element_size), start

    for table in _ANNOTATIONS:
        if const.flags & table:
            take(table, 1, vm.memory.word_size)
    if const.flags & Has.GENERIC_SIGNATURE:
        take(Has.GENERIC_SIGNATURE, 1, _U2)
    for table, element_size in _COUNTED.items():
        if const.flags & table:
            end -= _U2
            take(table, vm.memory.u16(end), element_size)
    return tables


def local_variables(vm: Vm, const: ConstMethod) -> list[LocalVariable]:
    """None unless the class was compiled with `-g`."""
    elements = inline_tables(vm, const).get(Has.LOCAL_VARIABLES, range(0))
    shorts, count = read_shorts(vm, elements), len(LocalVariable._fields)
    return [LocalVariable(*shorts[start : start + count]) for start in range(0, len(shorts), count)]


def line_numbers(vm: Vm, const: ConstMethod) -> Iterator[tuple[int, int]]:
    """Each bci with its line, in the class file's order, as CompressedLineNumberReadStream::read_pair gives them."""
    if not const.flags & Has.LINE_NUMBERS:
        return
    start = const.code.stop
    stream = CompressedStream(vm.memory.read(start, const.end - start), start, excluded_bytes(vm))
    bci = line = 0
    while (byte := stream.read_byte()) != _END_OF_LINES:
        if byte == _WIDE_LINE:
            bci += stream.read_signed()
            line += stream.read_signed()
        else:
            bci += byte >> _LINE_BITS
            line += byte & ((1 << _LINE_BITS) - 1)
        yield bci, line


def line_of(vm: Vm, method: int, bci: int) -> int | None:
    """As Method::line_number_from_bci (oops/method.cpp), but None where there is no line."""
    const = read_const_method(vm, method)
    # A synchronized method takes its lock at -1.
    if (bci := max(bci, 0)) >= len(const.code):
        return None
    best_bci, best_line = 0, None
    for start, line in line_numbers(vm, const):
        if start == bci:
            return line
        if best_bci <= start < bci:
            best_bci, best_line = start, line
    return best_line


@cached
def excluded_bytes(vm: Vm) -> int:
    """The `excluded` of this VM's compressed streams. The version decides only in a JDK with no line numbers."""
    shown = or_none(_coding_of_zero, vm)
    return int(vm.jdk >= _FIRST_JDK_WITHOUT_ZEROS) if shown is None else shown


def _coding_of_zero(vm: Vm) -> int | None:
    """A table's first pair is wide unless its line is under 8, and its bci is 0."""
    for cell in method_cells(vm, well_known_class(vm, "Object")):
        const = read_const_method(vm, vm.memory.word(cell))
        if const.flags & Has.LINE_NUMBERS:
            marker, zero = vm.memory.read(const.code.stop, 2)
            if marker == _WIDE_LINE and zero in (0, 1):
                return zero
    return None
