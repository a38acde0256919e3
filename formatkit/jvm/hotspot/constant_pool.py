"""A ConstantPool, in the class file's terms (oops/constantPool.hpp and utilities/constantTag.hpp)."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterator
from enum import IntEnum
from functools import lru_cache

from formatkit.errors import BadDataError
from formatkit.jvm.damage import behind
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.jvms import decode_name

_LENGTH_SIZE = 4
_U2, _U4 = 2, 4
# What a class file can count in two bytes, and room for the arrays that hold several numbers for each.
_MOST_CONSTANTS = 0xFFFF
_LONGEST_ARRAY = 1 << 24
_SYMBOLS_KEPT = 1 << 16
_INVALID = 0
# The low bits of a slot mark a class that is not resolved (JDK 8), and a string that was patched (to JDK 16).
_UNRESOLVED_BIT, _SLOT_MARKS = 1, 3


class PoolTag(IntEnum):
    """The kinds of constant, as JVMS 4.4 names them."""

    Utf8 = 1
    Integer = 3
    Float = 4
    Long = 5
    Double = 6
    Class = 7
    String = 8
    Fieldref = 9
    Methodref = 10
    InterfaceMethodref = 11
    NameAndType = 12
    MethodHandle = 15
    MethodType = 16
    Dynamic = 17
    InvokeDynamic = 18


NUMBER_CODES = {PoolTag.Integer: "i", PoolTag.Float: "f", PoolTag.Long: "q", PoolTag.Double: "d"}
METHOD_REFS = (PoolTag.Methodref, PoolTag.InterfaceMethodref)
MEMBER_REFS = (PoolTag.Fieldref, *METHOD_REFS)
LOADABLE = (*NUMBER_CODES, PoolTag.Class, PoolTag.String, PoolTag.MethodHandle, PoolTag.MethodType, PoolTag.Dynamic)
_KINDS_OF_HANDLE = (
    "getField", "getStatic", "putField", "putStatic",
    "invokeVirtual", "invokeStatic", "invokeSpecial", "newInvokeSpecial", "invokeInterface",
)  # fmt: skip
REFERENCE_KINDS = {kind: f"REF_{name}" for kind, name in enumerate(_KINDS_OF_HANDLE, 1)}

# The VM has tags of its own for a class that is not resolved, and for a constant whose resolution failed.
_TAGS = {tag.value: tag for tag in PoolTag} | {
    100: PoolTag.Class,
    103: PoolTag.Class,
    104: PoolTag.MethodHandle,
    105: PoolTag.MethodType,
    106: PoolTag.Dynamic,
}
# What the two halves of a slot must lead to. None is for a number that is no index into the pool.
_HALVES: dict[PoolTag, tuple[Collection[PoolTag] | None, Collection[PoolTag]]] = {
    **dict.fromkeys(MEMBER_REFS, ((PoolTag.Class,), (PoolTag.NameAndType,))),
    **dict.fromkeys((PoolTag.Dynamic, PoolTag.InvokeDynamic), (None, (PoolTag.NameAndType,))),
    PoolTag.NameAndType: ((PoolTag.Utf8,), (PoolTag.Utf8,)),
    PoolTag.MethodHandle: (None, MEMBER_REFS),
}


def array_cells(vm: Vm, array: int, element_size: int) -> range:
    """The addresses of the elements of an Array<T> (oops/array.hpp); none for a null pointer."""
    if not array:
        return range(0, 0, element_size)
    if not 0 <= (count := vm.memory.i32(array)) <= _LONGEST_ARRAY:
        raise BadDataError(f"the array at {array:#x} claims {count:,} elements", array, _LENGTH_SIZE)
    first = array + max(_LENGTH_SIZE, min(element_size, vm.memory.word_size))
    return range(first, first + count * element_size, element_size)


def read_cells(vm: Vm, cells: range) -> bytes:
    """All the bytes of some elements."""
    return vm.memory.read(cells.start, cells.stop - cells.start) if cells else b""


def read_shorts(vm: Vm, cells: range) -> tuple[int, ...]:
    """The same as u2 numbers."""
    data = read_cells(vm, cells)
    return struct.unpack(f"{'<' if vm.memory.endian == 'little' else '>'}{len(data) // _U2}H", data)


def class_name_bytes(vm: Vm, klass: int) -> bytes:
    """A class's name in modified UTF-8."""
    vm.names.require_klass(klass)
    return vm.cached(_Symbols, keeps_reading=True).utf8(vm.layouts.read(klass, "Klass", "_name"))


class _Symbols:
    """Reads a Symbol as it is stored. Unlike a name, it may be empty."""

    def __init__(self, vm: Vm) -> None:
        self._memory = vm.memory
        self._length_at = vm.layouts.offset("Symbol", "_length")
        self._body_at = vm.layouts.offset("Symbol", "_body")
        self.utf8 = lru_cache(_SYMBOLS_KEPT)(self._utf8)

    def _utf8(self, symbol: int) -> bytes:
        length = self._memory.u16(symbol + self._length_at)
        body = self._memory.read(symbol + self._body_at, length) if length else b""
        if 0 in body:
            problem = f"the Symbol at {symbol:#x} claims {length:,} bytes, past its text"
            raise BadDataError(problem, symbol + self._length_at, _U2)
        return body


class ConstantPool:
    """Its constants have the class file's indexes. The VM may have added some after those."""

    def __init__(self, vm: Vm, address: int) -> None:
        self._vm = vm
        self.address = address
        self.object = vm.object("ConstantPool", address)
        self._symbols = vm.cached(_Symbols, keeps_reading=True)
        self._slots = address + self.object.type.size
        self._has_name_indexes = self.object.has("_resolved_klasses")
        self._tag_cells = array_cells(vm, self.object._tags.value(), 1)
        if not 0 < len(self._tag_cells) <= _MOST_CONSTANTS or len(self._tag_cells) != self.object._length.value():
            problem = f"the constant pool at {address:#x} has {len(self._tag_cells):,} tags"
            length = self.object._length
            raise BadDataError(f"{problem} for {length.value():,} entries", length.address, length.type.size)
        self._tags = read_cells(vm, self._tag_cells)
        self._known_tags = {index: _TAGS[tag] for index, tag in enumerate(self._tags) if index and tag in _TAGS}

    def __len__(self) -> int:
        return len(self._tags)

    def slot(self, index: int) -> int:
        """The address of a constant."""
        return self._slots + index * self._vm.memory.word_size

    def is_unused(self, index: int) -> bool:
        """So are the second half of a long or a double, and the spare slots of an anonymous class."""
        return self._tags[index] == _INVALID

    def tag(self, index: int) -> PoolTag:
        if tag := self._known_tags.get(index):
            return tag
        if not 0 < index < len(self._tags) or self.is_unused(index):
            raise BadDataError(f"there is no constant #{index}")
        problem = f"constant #{index} has the tag {self._tags[index]}, which no loaded class has"
        raise BadDataError(problem, self._tag_cells[index], 1)

    def require(self, index: int, tags: Collection[PoolTag]) -> int:
        """The index, if it is that of a constant with one of these tags."""
        if self._known_tags.get(index) not in tags:
            wanted = " or ".join(each.name for each in tags)
            raise BadDataError(f"constant #{index} has the tag {self.tag(index).name}, where {wanted} is needed")
        return index

    def number_bits(self, index: int) -> bytes:
        """An Integer, Float, Long or Double as a class file has it. A NaN keeps its bits."""
        size = struct.calcsize(f">{NUMBER_CODES[self.tag(index)]}")
        return self._vm.memory.integer(self.slot(index), size).to_bytes(size)

    def number(self, index: int) -> int | float:
        value: int | float = struct.unpack(f">{NUMBER_CODES[self.tag(index)]}", self.number_bits(index))[0]
        return value

    def halves(self, index: int) -> tuple[int, int]:
        """The two numbers of a constant that has two, such as a Methodref, in the class file's order."""
        packed = self._vm.memory.u32(self.slot(index))
        halves = packed & 0xFFFF, packed >> 16
        for half, tags in zip(halves, _HALVES[self.tag(index)], strict=True):
            try:
                if tags:
                    self.require(half, tags)
            except BadDataError as error:
                raise BadDataError(f"in constant #{index}, {error}", self.slot(index), 2 * _U2) from None
        return halves

    def handle(self, index: int) -> tuple[int, int]:
        """The kind of a MethodHandle, which is a key of REFERENCE_KINDS, and its member."""
        kind, member = self.halves(index)
        if kind not in REFERENCE_KINDS:
            raise BadDataError(f"constant #{index} is a handle of the unknown kind {kind}", self.slot(index), 2 * _U2)
        return kind, member

    def utf8(self, index: int) -> bytes:
        """The text of a Utf8, a Class, a String or a MethodType."""
        memory, slot = self._vm.memory, self.slot(index)
        match self.tag(index):
            case PoolTag.Class if self._has_name_indexes:
                return self.utf8(self.require(memory.u32(slot) >> 16, (PoolTag.Utf8,)))
            case PoolTag.MethodType:
                return self.utf8(self.require(memory.u32(slot), (PoolTag.Utf8,)))
            case PoolTag.String if not memory.word(slot) & ~_SLOT_MARKS:
                return b""  # JDK 8 forgets the text of a string that an anonymous class had patched.
            case PoolTag.Class if not memory.word(slot) & _UNRESOLVED_BIT:
                with behind(slot, memory.word_size):
                    return class_name_bytes(self._vm, memory.word(slot))
        self.require(index, (PoolTag.Utf8, PoolTag.Class, PoolTag.String))
        symbol = memory.word(slot) & ~_SLOT_MARKS
        with behind(slot, memory.word_size):
            return self._symbols.utf8(symbol)

    def text(self, index: int) -> str:
        """`utf8`, for showing."""
        return decode_name(self.utf8(index))

    def bootstrap_methods(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The MethodHandle and the arguments of each, as ConstantPool::bootstrap_argument_index_at finds them."""
        vm = self._vm
        entries = self.object._bsm_entries if self.object.has("_bsm_entries") else None
        cells = array_cells(vm, (entries._bootstrap_methods if entries else self.object._operands).value(), _U2)
        operands = read_shorts(vm, cells)
        starts = map(vm.memory.u32, array_cells(vm, entries._offsets.value(), _U4)) if entries else _starts(operands)
        try:
            for start in starts:
                method, count = operands[start], operands[start + 1]
                arguments = (self.require(operands[start + 2 + each], LOADABLE) for each in range(count))
                yield self.require(method, (PoolTag.MethodHandle,)), tuple(arguments)
        except IndexError:
            problem = "the bootstrap methods run past the end of their array"
            raise BadDataError(problem, cells.start, len(cells) * _U2) from None


def _starts(operands: tuple[int, ...]) -> Iterator[int]:
    """Up to JDK 25, the bootstrap methods follow their offsets, each of which is in two halves."""

    def offset_at(position: int) -> int:
        return operands[position] | (operands[position + 1] << 16)

    yield from map(offset_at, range(0, offset_at(0) if operands else 0, 2))
