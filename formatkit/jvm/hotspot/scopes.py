"""The methods that are inlined at a pc of compiled code, and their values (code/scopeDesc.cpp and debugInfo.cpp)."""

from __future__ import annotations

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from formatkit.errors import BadDataError, is_missing
from formatkit.jvm.damage import Unreadable, or_none
from formatkit.jvm.hotspot.const_method import excluded_bytes, line_of
from formatkit.jvm.hotspot.metadata import methods_at
from formatkit.jvm.hotspot.nmethods import Fault, NMethod, is_jvmci
from formatkit.jvm.hotspot.streams import CompressedStream, padded_bytes
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached, signed

T = TypeVar("T")

PC_DESC_FIELDS = ("_pc_offset", "_scope_decode_offset", "_obj_decode_offset", "_flags")
FIRST_BCI = -1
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
TYPE_MASK, IN_REGISTER, OFFSET_SHIFT = 0xF, 0x10, 5
STACK_SLOT_SIZE = 4
# The codes of ScopeValue::read_from.
LOCATION, INT, OOP, LONG, DOUBLE, OBJECT, OBJECT_ID, BOX, MARKER, MERGE = range(10)
_FIELD_SIZE = 4
# The first integers of a scope, in order.
_SENDER, _METHOD, _BCI, _LOCALS = range(4)


class PcDesc(NamedTuple):
    """The record at `at`, for the code at `pc`. The offsets are into the scopes data, with 0 for none."""

    at: int
    pc: int
    scope_offset: int
    objects_offset: int
    flags: int


class Scope(NamedTuple):
    """One method of a chain, whose record takes `addresses`. The offsets are into the scopes data, with 0 for none.

    `method` is null in a zombie, whose methods may have been unloaded.
    """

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

    @classmethod
    def long(cls, low: int, high: int) -> Constant:
        """From its signed halves."""
        return cls("long", (high << 32) | (low & 0xFFFFFFFF))

    @classmethod
    def double(cls, reversed_high: int, reversed_low: int) -> Constant:
        """From its halves as they are stored, each with its bits in reverse order."""
        halves = _reversed_bits(reversed_high), _reversed_bits(reversed_low)
        return cls("double", struct.unpack(">d", struct.pack(">II", *halves))[0])


class Eliminated(NamedTuple):
    """An object that escape analysis did away with. `mirror` gives its class, unless it may be one of several."""

    id: int
    mirror: Constant | None


Value = Location | Constant | Eliminated | None
_Objects = dict[int, Eliminated]


class MonitorValue(NamedTuple):
    """`lock` is the BasicLock, and `owner` the object. An `eliminated` lock was never really taken."""

    lock: Location
    owner: Value
    eliminated: bool


class DebugInfo:
    """The PcDescs and scopes of one nmethod. BadDataError says what is wrong with one.

    `records` has the address of each PcDesc, the sentinels included.
    """

    def __init__(self, vm: Vm, nmethod: NMethod) -> None:
        if nmethod.problem:
            raise nmethod.problem
        self._vm = vm
        self._nmethod = nmethod
        self._read_pc_desc = vm.cached(_pc_desc_reader)
        size = vm.layouts.struct("PcDesc").size
        self._code = nmethod.code.start
        table = nmethod.sections.get("scopes_pcs", range(0))
        self.records = range(table.start, table.stop - size + 1, size)
        self._section = nmethod.sections.get("scopes_data", range(0))
        self._scopes: dict[int, tuple[Scope, int]] = {}

    def pc_desc(self, at: int) -> PcDesc:
        """One of the `records`."""
        pc_offset, *rest = self._read_pc_desc(at)
        return PcDesc(at, self._code + pc_offset, *rest)

    def pc_descs(self) -> list[PcDesc]:
        """In order of pc, without the sentinels at both ends."""
        return [desc for desc in map(self.pc_desc, self.records) if desc.scope_offset]

    def pc_desc_at(self, pc: int) -> PcDesc | None:
        """As nmethod::pc_desc_at. A call is described at its return address."""
        found = self.pc_desc_near(pc)
        return found if found and found.pc == pc else None

    def pc_desc_near(self, pc: int) -> PcDesc | None:
        """The first at or after a pc, as nmethod::pc_desc_near: each describes the code that leads up to it."""
        index = bisect_left(self.records, pc, key=lambda at: self.pc_desc(at).pc)
        return next((desc for desc in map(self.pc_desc, self.records[index:]) if desc.scope_offset), None)

    def chain(self, desc: PcDesc) -> list[Scope]:
        """The innermost method first."""
        return list(self.scopes(desc))

    def scopes(self, desc: PcDesc) -> Iterator[Scope]:
        """As `chain`, but it gives those that come before any damage."""
        offset = desc.scope_offset
        if offset:
            self._require_offset(offset, self._field(desc, "_scope_decode_offset"))
        while offset:
            if offset not in self._scopes:
                self._scopes[offset] = self._scope(offset)
            scope, offset = self._scopes[offset]
            yield scope

    def values(self, desc: PcDesc, offset: int) -> list[Value]:
        """A scope's locals or expressions. A long or double takes two, and the second has it."""
        return self._list(offset, self._value, self.objects(desc)) if offset else []

    def monitors(self, desc: PcDesc, offset: int) -> list[MonitorValue]:
        """A scope's locks, the oldest first."""
        return self._list(offset, self._monitor, self.objects(desc)) if offset else []

    def objects(self, desc: PcDesc) -> dict[int, Eliminated]:
        """The objects that don't exist at a pc, by their ids."""
        objects: dict[int, Eliminated] = {}
        if desc.objects_offset:
            self._require_offset(desc.objects_offset, self._field(desc, "_obj_decode_offset"))
            self._list(desc.objects_offset, self._value, objects)
        return objects

    def part_at(self, address: int) -> tuple[PcDesc, range] | None:
        """The scope or list that holds an address in the scopes data, with the first PcDesc that leads to it."""
        users = self._users
        offset = address - self._section.start
        start = max((each for each in users if 0 < each <= offset), default=None)
        if start is None or address not in self._section:
            return None
        stop = min((each for each in users if offset < each < len(self._section)), default=len(self._section))
        return users[start], self._section[start:stop]

    def faults(self) -> Iterator[Fault]:
        """The first thing wrong with each PcDesc, or with what it leads to. What several share is blamed once."""
        previous: PcDesc | None = None
        seen: set[int] = set()
        for at in self.records:
            try:
                desc = self.pc_desc(at)
                self._require_in_code(desc)
                earlier, previous = previous, desc
                if earlier and earlier.pc > desc.pc:
                    problem = f"the pcs are out of order: {desc.pc:#x} follows {earlier.pc:#x}"
                    raise BadDataError(problem, earlier.at, at - earlier.at + _FIELD_SIZE)
                yield from self._faults_of(desc, seen)
            except Unreadable as error:
                yield Fault(at, error)
                if is_missing(error):
                    return

    @cached_property
    def _data(self) -> bytes:
        return padded_bytes(self._vm.memory, self._section)

    @cached_property
    def _excluded(self) -> int:
        return excluded_bytes(self._vm)

    @cached_property
    def _users(self) -> dict[int, PcDesc]:
        """By the offset of each part of the scopes data. The parts lie end to end."""
        users: dict[int, PcDesc] = {}
        for desc in self.pc_descs():
            offsets = [desc.objects_offset]
            for scope in or_none(self.chain, desc) or ():
                offsets += scope.addresses.start - self._section.start, scope.locals_offset
                offsets += scope.expressions_offset, scope.monitors_offset
            for offset in offsets:
                users.setdefault(offset, desc)
        return users

    def _field(self, desc: PcDesc, name: str) -> range:
        at = desc.at + self._vm.layouts.offset("PcDesc", name)
        return range(at, at + _FIELD_SIZE)

    def _integer(self, offset: int, position: int) -> range:
        """The bytes of one of the integers of the scope at an offset, to blame them."""
        stream = self._stream(offset)
        for _ in range(position):
            stream.read_int()
        start = stream.address
        stream.read_int()
        return range(start, stream.address)

    def _require_offset(self, offset: int, stored: range) -> None:
        if not 0 < offset < len(self._section):
            raise _wrong(f"offset {offset:,} is outside the {len(self._section):,} bytes of scopes data", stored)

    def _stream(self, offset: int) -> CompressedStream:
        return CompressedStream(self._data, self._section.start, self._excluded, offset)

    def _scope(self, offset: int) -> tuple[Scope, int]:
        """With the offset of its caller."""
        stream = self._stream(offset)
        sender = stream.read_int()
        cell = self._cell("metadata", stream)
        bci = signed(stream.read_int() + FIRST_BCI, 32)
        lists = stream.read_int(), stream.read_int(), stream.read_int()
        # A caller is written before its callee, so that a chain can't go round.
        if sender >= offset:
            raise _wrong(
                f"a scope's caller, at offset {sender:,}, does not come before it", self._integer(offset, _SENDER)
            )
        for position, list_offset in enumerate(lists, _LOCALS):
            if list_offset >= len(self._section):
                self._require_offset(list_offset, self._integer(offset, position))
        method = self._vm.memory.word(cell) if cell and self._nmethod.method else 0
        return Scope(range(self._section.start + offset, stream.address), method, bci, *lists), sender

    def _cell(self, table: str, stream: CompressedStream) -> int:
        """The address of the cell that an index names. They count from 1, and 0 gives 0."""
        at, index = stream.address, stream.read_int()
        cells = self._nmethod.sections[table][:: self._vm.memory.word_size]
        if index > len(cells):
            problem = f"index {index:,} is past the {len(cells):,} cells of the nmethod's {table}"
            raise _wrong(problem, range(at, stream.address))
        return cells[index - 1] if index else 0

    def _list(self, offset: int, read: Callable[[CompressedStream, _Objects], T], objects: _Objects) -> list[T]:
        stream = self._stream(offset)
        return [read(stream, objects) for _ in range(self._count(stream))]

    def _count(self, stream: CompressedStream) -> int:
        at, count = stream.address, stream.read_int()
        if count > len(stream.data) - stream.position:
            raise _wrong(f"a list claims {count:,} values, which the scopes data can't hold", range(at, stream.address))
        return count

    def _monitor(self, stream: CompressedStream, objects: _Objects) -> MonitorValue:
        return MonitorValue(self._location(stream), self._value(stream, objects), bool(stream.read_byte()))

    def _location(self, stream: CompressedStream) -> Location:
        at, bits = stream.address, stream.read_int()
        if (type := location_types(self._vm).get(bits & TYPE_MASK)) is None:
            raise _wrong(f"a location has the unknown type {bits & TYPE_MASK}", range(at, stream.address))
        number = bits >> OFFSET_SHIFT
        return Location(type, True, number) if bits & IN_REGISTER else Location(type, False, number * STACK_SLOT_SIZE)

    def _value(self, stream: CompressedStream, objects: _Objects, depth: int = 0) -> Value:
        at, code = stream.address, stream.read_int()
        if code == LOCATION:
            return self._location(stream)
        if code == INT:
            return Constant("int", stream.read_signed())
        if code == OOP:
            return Constant("oop", self._cell("oops", stream))
        if code == LONG:
            return Constant.long(stream.read_signed(), stream.read_signed())
        if code == DOUBLE:
            return Constant.double(stream.read_int(), stream.read_int())
        if code == OBJECT_ID:
            id = stream.read_int()
            return objects.get(id) or Eliminated(id, None)
        if code in (OBJECT, BOX, MERGE):
            self._vm.limits.require("depth", depth, "the nesting of eliminated objects", at)
            return self._object(stream, objects, code == MERGE, depth + 1)
        if code == MARKER:
            return None
        raise _wrong(f"a scope's value has the unknown code {code}", range(at, stream.address))

    def _object(self, stream: CompressedStream, objects: _Objects, merge: bool, depth: int) -> Eliminated:
        """As ObjectValue::read_object. A merge has a selector and a pointer in place of a class."""
        id = stream.read_int()
        if merge:
            self._value(stream, objects, depth)
        elif self._vm.cached(marks_root_objects):
            stream.read_byte()
        first = self._value(stream, objects, depth)
        objects[id] = Eliminated(id, first if isinstance(first, Constant) and not merge else None)
        if not merge and has_object_properties(self._vm):
            self._value(stream, objects, depth)
        for _ in range(self._count(stream)):
            self._value(stream, objects, depth)
        return objects[id]

    def _require_in_code(self, desc: PcDesc) -> None:
        # The sentinels lie just outside the content (nmethod::copy_scopes_pcs).
        if not -1 <= desc.pc - self._code <= len(self._nmethod.content) + 1:
            raise _wrong(f"its pc, {desc.pc:#x}, lies outside the code", self._field(desc, "_pc_offset"))

    def _faults_of(self, desc: PcDesc, seen: set[int]) -> Iterator[Fault]:
        """`seen` has the offsets of the scopes and lists that other PcDescs have led to."""
        self.objects(desc)
        for scope in self.scopes(desc):
            if (offset := scope.addresses.start - self._section.start) in seen:
                return
            seen.add(offset)
            if self._nmethod.method and (error := self._method_error(scope, offset)):
                yield Fault(desc.at, error, follows=error.address is None)
                return
            lists = {scope.locals_offset: self._value, scope.expressions_offset: self._value}
            for start, read in (lists | {scope.monitors_offset: self._monitor}).items():
                if start and start not in seen:
                    seen.add(start)
                    self._list(start, read, {})

    def _method_error(self, scope: Scope, offset: int) -> BadDataError | None:
        """An error with no address follows from damage to a method, which is its class's finding."""
        vm, own = self._vm, self._nmethod.method
        try:
            title = vm.names.title(scope.method)
        except Unreadable as error:
            if is_missing(error):
                raise
            if ("Method", scope.method, scope.method) in methods_at(vm, scope.method):
                return BadDataError(f"a scope's method has no name: {error}")
            return _wrong(f"a scope's method, {scope.method:#x}, is none", self._method_bytes(scope, offset))
        # A native method has no bytecode, and is described at bci 0.
        code_size = vm.object("Method", scope.method)._constMethod._code_size.value()
        _, sender = self._scopes[offset]
        # If the nmethod's own pointer is damaged, that is its finding.
        is_foreign = not sender and scope.method != own and or_none(vm.names.title, own) is not None
        if not FIRST_BCI <= scope.bci < max(code_size, 1):
            problem = f"bci {scope.bci} is outside the {code_size:,} bytes of {title}"
            wrong = self._integer(offset, _BCI)
        elif is_foreign:
            problem = f"the outermost scope is of {title}, and not of the nmethod's own method"
            wrong = range(scope.addresses.start, self._integer(offset, _METHOD).stop)
        else:
            return None
        # Such a compiler may describe its substitute for a method, and has bcis of its own.
        return None if is_jvmci(vm, self._nmethod) else _wrong(problem, wrong)

    def _method_bytes(self, scope: Scope, offset: int) -> range:
        """The index is wrong if it names no cell, or one of other metadata. Otherwise the cell is."""
        index = self._integer(offset, _METHOD)
        cell = self._cell("metadata", self._stream(index.start - self._section.start))
        if not cell or self._vm.names.metadata(scope.method):
            return index
        return range(cell, cell + self._vm.memory.word_size)


def chain_text(vm: Vm, chain: Iterable[Scope]) -> str:
    """Such as "Foo.inner(I)I line 12, inlined in Foo.outer()V line 40"."""
    return ", inlined in ".join(scope_text(vm, scope.method, scope.bci) for scope in chain)


def scope_text(vm: Vm, method: int, bci: int) -> str:
    """A method with its line or, if it has no lines, with the bci."""
    if not method or (title := or_none(vm.names.title, method)) is None:
        return f"an unknown method at bci {bci}"
    line = or_none(line_of, vm, method, bci)
    return f"{title} bci {bci}" if line is None else f"{title} line {line}"


def marks_root_objects(vm: Vm) -> bool:
    """Whether an object starts with `_is_root`. That came with this flag, which some vendors backported."""
    return vm.flags.get("ReduceAllocationMerges") is not None


def has_object_properties(vm: Vm) -> bool:
    """Whether an object has one more value after its class. That came with value classes."""
    return "FlatArrayKlass" in vm.layouts.structs


@cached
def location_types(vm: Vm) -> dict[int, str]:
    """The names of Location::Type, by this VM's numbers."""
    # Vectors came in the middle, and the VM does not list them.
    has_vectors = vm.constants.get("Location::addr") == _LOCATION_TYPES.index("addr")
    return dict(enumerate(name for name in _LOCATION_TYPES if has_vectors or name != "vector"))


def _pc_desc_reader(vm: Vm) -> Callable[[int], tuple[int, ...]]:
    return vm.layouts.reader("PcDesc", PC_DESC_FIELDS).stored


def _wrong(problem: str, addresses: range) -> BadDataError:
    return BadDataError(problem, addresses.start, len(addresses))


def _reversed_bits(value: int) -> int:
    return int(f"{value:032b}"[::-1], 2)
