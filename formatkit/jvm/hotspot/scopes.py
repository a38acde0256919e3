"""The methods that are inlined at a pc of compiled code, and their values (code/scopeDesc.cpp and debugInfo.cpp)."""

from __future__ import annotations

import struct
from bisect import bisect_left
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.const_method import excluded_bytes
from formatkit.jvm.hotspot.nmethods import NMethod
from formatkit.jvm.hotspot.streams import CompressedStream
from formatkit.jvm.hotspot.vm import Vm

T = TypeVar("T")

_PC_DESC_FIELDS = ("_pc_offset", "_scope_decode_offset", "_obj_decode_offset", "_flags")
_FIRST_BCI = -1
_LOCATION_TYPES = (
    "invalid",
    "normal",
    "oop",
    "int_in_long",
    "lng",
    "float_in_dbl",
    "dbl",
    "vector",
    "addr",
    "narrowoop",
)
_TYPE_MASK, _IN_REGISTER, _OFFSET_SHIFT = 0xF, 0x10, 5
STACK_SLOT_SIZE = 4
# The codes of ScopeValue::read_from.
_LOCATION, _INT, _OOP, _LONG, _DOUBLE, _OBJECT, _OBJECT_ID, _BOX, _MARKER, _MERGE = range(10)


class PcDesc(NamedTuple):
    """The record at `at`, for the code at `pc`. The offsets are into the scopes data, with 0 for none."""

    at: int
    pc: int
    scope_offset: int
    objects_offset: int
    flags: int


class Scope(NamedTuple):
    """One method of a chain, whose record takes `addresses`. The offsets are into the scopes data, with 0 for none."""

    addresses: range
    method: int
    bci: int
    locals_offset: int
    expressions_offset: int
    monitors_offset: int


class Location(NamedTuple):
    """`number` is a register's VMReg, or a distance in bytes from the frame's stack pointer."""

    type: str
    in_register: bool
    number: int


class Constant(NamedTuple):
    """An oop's `value` is the address of its cell in the nmethod, or 0 for null."""

    type: Literal["int", "long", "double", "oop"]
    value: int | float


class Eliminated(NamedTuple):
    """An object that escape analysis did away with. `mirror` gives its class, unless it may be one of several."""

    id: int
    mirror: Constant | None


Value = Location | Constant | Eliminated | None


class MonitorValue(NamedTuple):
    """`lock` is the BasicLock, and `owner` the object. An `eliminated` lock was never really taken."""

    lock: Location
    owner: Value
    eliminated: bool


class DebugInfo:
    """The PcDescs and scopes of one nmethod. BadDataError says what is wrong with one."""

    def __init__(self, vm: Vm, nmethod: NMethod) -> None:
        if nmethod.problem:
            raise nmethod.problem
        self._vm = vm
        self._nmethod = nmethod
        self._read_pc_desc = vm.layouts.reader("PcDesc", _PC_DESC_FIELDS).stored
        size = vm.layouts.struct("PcDesc").size
        self._code = nmethod.sections["instructions"].start
        table = nmethod.sections.get("scopes_pcs", range(0))
        self._records = range(table.start, table.stop - size + 1, size)
        self._section = nmethod.sections.get("scopes_data", range(0))
        self._data: bytes | None = None

    def pc_descs(self) -> list[PcDesc]:
        """In order of pc, without the sentinels at both ends."""
        return [desc for desc in map(self._pc_desc, self._records) if desc.scope_offset]

    def pc_desc_at(self, pc: int) -> PcDesc | None:
        """As nmethod::pc_desc_at. A call is described at its return address."""
        found = self.pc_desc_near(pc)
        return found if found and found.pc == pc else None

    def pc_desc_near(self, pc: int) -> PcDesc | None:
        """The first at or after a pc, as nmethod::pc_desc_near: each describes the code that leads up to it."""
        index = bisect_left(self._records, pc, key=lambda at: self._pc_desc(at).pc)
        found = self._pc_desc(self._records[index]) if index < len(self._records) else None
        return found if found and found.scope_offset else None

    def chain(self, desc: PcDesc) -> list[Scope]:
        """The innermost method first."""
        scopes, offset, origin = [], desc.scope_offset, desc.at
        while offset:
            stream = self._stream(offset, origin)
            origin = stream.address
            sender = stream.read_int()
            method = self._cell("metadata", stream)
            bci = stream.read_int() + _FIRST_BCI
            offsets = stream.read_int(), stream.read_int(), stream.read_int()
            # A caller is written before its callee, so that a chain can't go round.
            if sender >= offset:
                raise BadDataError(f"the scope at {origin:#x} has a caller that does not come before it", origin, 1)
            scopes.append(Scope(range(origin, stream.address), method and self._vm.memory.word(method), bci, *offsets))
            offset = sender
        return scopes

    def values(self, desc: PcDesc, offset: int) -> list[Value]:
        """A scope's locals or expressions. A long or double takes two, and the second has it."""
        return self._list(desc, offset, self._value)

    def monitors(self, desc: PcDesc, offset: int) -> list[MonitorValue]:
        """A scope's locks, the oldest first."""

        def monitor(stream: CompressedStream, objects: dict[int, Eliminated]) -> MonitorValue:
            return MonitorValue(self._location(stream), self._value(stream, objects), bool(stream.read_byte()))

        return self._list(desc, offset, monitor)

    def _pc_desc(self, at: int) -> PcDesc:
        pc_offset, *rest = self._read_pc_desc(at)
        return PcDesc(at, self._code + pc_offset, *rest)

    def _stream(self, offset: int, origin: int) -> CompressedStream:
        section = self._section
        if not 0 < offset < len(section):
            raise BadDataError(f"offset {offset:,} is outside the {len(section):,} bytes of scopes data", origin, 1)
        if self._data is None:
            self._data = self._vm.memory.read(section.start, len(section))
        return CompressedStream(self._data, section.start, excluded_bytes(self._vm), offset)

    def _cell(self, table: str, stream: CompressedStream) -> int:
        """The address of the cell that an index names. They count from 1, and 0 gives 0."""
        at, index = stream.address, stream.read_int()
        cells = self._nmethod.sections[table][:: self._vm.memory.word_size]
        if index > len(cells):
            raise BadDataError(f"index {index:,} is past the {len(cells):,} of the nmethod's {table}", at, 1)
        return cells[index - 1] if index else 0

    def _list(self, desc: PcDesc, offset: int, read: Callable[[CompressedStream, dict[int, Eliminated]], T]) -> list[T]:
        if not offset:
            return []
        objects: dict[int, Eliminated] = {}
        if desc.objects_offset:
            pool = self._stream(desc.objects_offset, desc.at)
            for _ in range(pool.read_int()):
                self._value(pool, objects)
        stream = self._stream(offset, desc.at)
        return [read(stream, objects) for _ in range(stream.read_int())]

    def _location(self, stream: CompressedStream) -> Location:
        at, bits = stream.address, stream.read_int()
        types = self._vm.cached(_location_types)
        if (type := types.get(bits & _TYPE_MASK)) is None:
            raise BadDataError(f"a location has the unknown type {bits & _TYPE_MASK}", at, 1)
        number = bits >> _OFFSET_SHIFT
        return Location(type, True, number) if bits & _IN_REGISTER else Location(type, False, number * STACK_SLOT_SIZE)

    def _value(self, stream: CompressedStream, objects: dict[int, Eliminated], depth: int = 0) -> Value:
        at, code = stream.address, stream.read_int()
        if code == _LOCATION:
            return self._location(stream)
        if code == _INT:
            return Constant("int", stream.read_signed())
        if code == _OOP:
            return Constant("oop", self._cell("oops", stream))
        if code == _LONG:
            low, high = stream.read_signed(), stream.read_signed()
            return Constant("long", (high << 32) | (low & 0xFFFFFFFF))
        if code == _DOUBLE:
            halves = _reversed_bits(stream.read_int()), _reversed_bits(stream.read_int())
            return Constant("double", struct.unpack(">d", struct.pack(">II", *halves))[0])
        if code == _OBJECT_ID:
            id = stream.read_int()
            return objects.get(id) or Eliminated(id, None)
        if code in (_OBJECT, _BOX, _MERGE):
            self._vm.limits.require("depth", depth, "the nesting of eliminated objects", at)
            return self._object(stream, objects, code == _MERGE, depth + 1)
        if code == _MARKER:
            return None
        raise BadDataError(f"a scope's value has the unknown code {code}", at, 1)

    def _object(self, stream: CompressedStream, objects: dict[int, Eliminated], merge: bool, depth: int) -> Eliminated:
        """As ObjectValue::read_object. A merge has a selector and a pointer in place of a class."""
        id = stream.read_int()
        if merge:
            self._value(stream, objects, depth)
        elif self._vm.cached(marks_root_objects):
            stream.read_byte()
        first = self._value(stream, objects, depth)
        objects[id] = Eliminated(id, first if isinstance(first, Constant) and not merge else None)
        for _ in range(stream.read_int()):
            self._value(stream, objects, depth)
        return objects[id]


def marks_root_objects(vm: Vm) -> bool:
    """Whether an object starts with `_is_root`. That came with this flag, which some vendors backported."""
    return vm.flags.get("ReduceAllocationMerges") is not None


def _location_types(vm: Vm) -> dict[int, str]:
    # Vectors came in the middle, and the VM does not list them.
    has_vectors = vm.constants.get("Location::addr") == _LOCATION_TYPES.index("addr")
    return dict(enumerate(name for name in _LOCATION_TYPES if has_vectors or name != "vector"))


def _reversed_bits(value: int) -> int:
    return int(f"{value:032b}"[::-1], 2)
