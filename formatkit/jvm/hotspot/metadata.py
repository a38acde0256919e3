"""The methods of the loaded classes and their stack maps, in bulk (oops/instanceKlass.hpp and constMethod.hpp)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm import jvms
from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.classes import Klass, all_classes, method_cells
from formatkit.jvm.hotspot.names import USUAL_NAME
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.lazy import numpy as np
from formatkit.model.finding import Finding
from formatkit.model.intervals import Intervals

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Addresses = NDArray[np.uint64]

_LENGTH_SIZE = 4
_LONGEST_TABLE = 1 << 24
_NEARBY = 1 << 17
_CANDIDATES_TRIED = 4
_ACC_STATIC = 8
# What the interpreter's quicker opcodes stand for, from _fast_agetfield on (interpreter/bytecodes.hpp).
_FIRST_REWRITTEN = 203
_REWRITTEN = (
    *["getfield"] * 8, *["putfield"] * 9, *["aload_0"] * 4, *["iload"] * 3, "invokevirtual", "lookupswitch",
    "lookupswitch", "ldc", "ldc_w", "return", "invokevirtual", "getfield", "putfield", "aload_0", "iload",
)  # fmt: skip
_ORIGINAL_OPCODES = dict(enumerate(_REWRITTEN, _FIRST_REWRITTEN))


class Methods(NamedTuple):
    """For each method its address, its class, its ConstMethod and its MethodData."""

    addresses: Addresses
    holders: Addresses
    consts: Addresses
    profiles: Addresses
    findings: list[Finding]


class StackMapData(NamedTuple):
    """A method's StackMapTable, which lies at `at`. `code` is the addresses of its bytecode."""

    at: int
    data: bytes
    class_name: str | None
    method: str | None
    signature: str | None
    is_static: bool
    pool: int
    code: range


def opcode_name(opcode: int) -> str | None:
    """The name of the class file's instruction that an opcode in memory stands for."""
    return _ORIGINAL_OPCODES.get(opcode) or jvms.opcode_name(opcode)


@cached
def all_methods(vm: Vm) -> Methods:
    """The methods of all classes. The findings include those of the classes."""
    classes, findings = all_classes(vm)
    methods = _methods_of(vm, classes)
    return methods._replace(findings=findings + methods.findings)


def methods_at(vm: Vm, address: int) -> Iterator[tuple[str, int, int]]:
    """The Method or ConstMethod that holds an address: which of the two, where it starts, and the Method."""
    methods = all_methods(vm)
    for struct, starts, index in _method_indexes(vm):
        for position in index.containing(address):
            yield struct, int(starts[position]), int(methods.addresses[position])


@cached
def _method_indexes(vm: Vm) -> list[tuple[str, Addresses, Intervals]]:
    methods = all_methods(vm)
    kinds = (("Method", methods.addresses), ("ConstMethod", methods.consts))
    return [(struct, starts, Intervals(starts, vm.layouts.struct(struct).size)) for struct, starts in kinds]


def runs(counts: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For runs of these lengths laid end to end, each element's run and its place within it."""
    counts = counts.astype(np.intp, copy=False)
    owners = np.repeat(np.arange(len(counts)), counts)
    starts = np.cumsum(counts) - counts
    return owners, np.arange(len(owners)) - starts[owners]


def _methods_of(vm: Vm, classes: Sequence[Klass]) -> Methods:
    word = vm.memory.word_size
    owners, places = runs(np.array([len(klass.methods) for klass in classes], np.intp))
    holders = np.array([klass.address for klass in classes], np.uint64)[owners]
    cells = np.array([klass.methods.start for klass in classes], np.uint64)[owners] + (places * word).astype(np.uint64)
    pointers = vm.objects("Method*", cells)
    addresses = pointers.values()
    consts, profiles = vm.objects("Method", addresses)._constMethod, vm.objects("Method", addresses)._method_data
    sound = consts.readable() & profiles.readable()
    broken = np.flatnonzero(~pointers.readable() | (~sound & (addresses != 0)))
    # The first broken method of a class stands for the rest.
    _, firsts = np.unique(owners[broken], return_index=True)
    damage = Damage()
    for klass, cell in zip(holders[broken[firsts]].tolist(), cells[broken[firsts]].tolist(), strict=True):
        try:
            vm.object("Method*", cell)._constMethod.value()
            vm.object("Method*", cell)._method_data.value()
        except Unreadable as error:
            damage.pointer(error, f"a method of {vm.names.class_title(klass)}", klass, range(cell, cell + word))
    return Methods(addresses[sound], holders[sound], consts.values()[sound], profiles.values()[sound], damage.findings)


class MethodNames:
    """For each of some methods, the Symbols of its class, name and signature; 0 where one can't be reached.

    `unreadable` has the positions of the methods that lack any of the three.
    """

    def __init__(self, vm: Vm, methods: ArrayLike) -> None:
        self._vm = vm
        self._methods = np.asarray(methods, np.uint64)
        consts = vm.objects("ConstMethod", vm.objects("Method", self._methods)._constMethod)
        pools = vm.objects("ConstantPool", consts._constants)
        slots = pools.addresses + np.uint64(vm.layouts.struct("ConstantPool").size)

        def symbols(indexes: NDArray[Any]) -> Addresses:
            return vm.objects("Symbol*", slots + indexes.astype(np.uint64) * np.uint64(vm.memory.word_size)).values()

        self.symbols = (
            pools._pool_holder._name.values(),
            symbols(consts._name_index.values()),
            symbols(consts._signature_index.values()),
        )
        readable = np.all([self._are_sound(each) for each in self.symbols], axis=0)
        self.unreadable: list[int] = np.flatnonzero(~readable & (self._methods != 0)).tolist()

    def _are_sound(self, symbols: Addresses) -> NDArray[np.bool_]:
        """Only a name of an unusual length is read."""
        lengths = self._vm.objects("Symbol", symbols)._length.values()
        sound: NDArray[np.bool_] = lengths != 0
        for position in np.flatnonzero(lengths > USUAL_NAME).tolist():
            sound[position] = or_none(self._vm.names.symbol, int(symbols[position])) is not None
        return sound

    def blame(self, position: int, damage: Damage, what: str, at: int, cell: int) -> None:
        """Record why the method at a position has no name. The pointer to it is in `cell`, of the instance `at`."""
        vm, method = self._vm, int(self._methods[position])
        try:
            vm.names.method(method)
        except Unreadable as error:
            # Damage to a method of a loaded class is that class's finding.
            is_loaded = ("Method", method, method) in methods_at(vm, method)
            damage.pointer(error, what, at, range(cell, cell + vm.memory.word_size), follows=is_loaded)


def walk_stack_maps(vm: Vm, damage: Damage | None = None) -> Iterator[StackMapData]:
    """The table of each method that has one. The VM keeps them only for the classes that it verifies."""
    methods = all_methods(vm)
    return _stack_maps(vm, methods.addresses, methods.consts, damage or vm.damage)


def stack_map_at(vm: Vm, address: int) -> StackMapData | None:
    """The table that holds an address."""

    def among(arrays: Addresses, methods: Addresses) -> StackMapData | None:
        after = int(arrays.searchsorted(np.uint64(address)))
        nearest = methods[max(0, after - 1) : after]
        tables = _stack_maps(vm, nearest, vm.objects("Method", nearest)._constMethod.values(), Damage())
        return next((table for table in tables if 0 <= address - table.at < len(table.data)), None)

    nearby = _methods_of(vm, list(_likely_holders(vm, address)))
    return among(*_by_stack_map(vm, nearby)) or among(*_all_by_stack_map(vm))


def _by_stack_map(vm: Vm, methods: Methods) -> tuple[Addresses, Addresses]:
    """The arrays of some methods' tables in rising order, and the method of each."""
    arrays = vm.objects("ConstMethod", methods.consts)._stackmap_data.values()
    order = np.argsort(arrays, kind="stable")
    return arrays[order], methods.addresses[order]


@cached
def _all_by_stack_map(vm: Vm) -> tuple[Addresses, Addresses]:
    return _by_stack_map(vm, all_methods(vm))


def _likely_holders(vm: Vm, address: int) -> Iterator[Klass]:
    """A table mostly lies near its ConstMethod, so the nearest pointer to before the address may lead to its class."""
    memory, word = vm.memory, vm.memory.word_size
    start = max(0, address - address % word - _NEARBY)
    words = np.frombuffer(memory.peek(start, 2 * _NEARBY).data, memory.dtype("word")).astype(np.uint64)
    nearest = words[words <= max(0, address - _LENGTH_SIZE)].max(initial=1)
    for index in np.flatnonzero(words == nearest)[:_CANDIDATES_TRIED].tolist():
        try:
            const = start + index * word - vm.layouts.offset("ConstMethod", "_stackmap_data")
            holder = vm.object("ConstMethod", const)._constants._pool_holder.value()
            vm.names.require_klass(holder)
            yield Klass(holder, "InstanceKlass", methods=method_cells(vm, holder))
        except Unreadable:
            continue


def _stack_maps(vm: Vm, methods: Addresses, const_methods: Addresses, damage: Damage) -> Iterator[StackMapData]:
    """The tables of those of the methods that have one."""
    having = vm.objects("ConstMethod", const_methods)._stackmap_data.values().nonzero()
    addresses, consts, names = methods[having], vm.objects("ConstMethod", const_methods[having]), vm.names
    columns = (
        consts._stackmap_data.values(),
        addresses,
        consts.addresses,
        vm.objects("Method", addresses)._access_flags.values(),
        consts._constants.values(),
        consts._code_size.values(),
    )
    text = cache(partial(or_none, names.symbol))
    texts = (map(text, symbols.tolist()) for symbols in MethodNames(vm, addresses).symbols)
    rows = zip(*(column.tolist() for column in columns), *texts, strict=True)
    for array, method, const, flags, pool, code_size, holder, name, signature in rows:
        try:
            if not 0 <= (length := vm.memory.i32(array)) <= _LONGEST_TABLE:
                raise BadDataError(f"the array at {array:#x} claims {length:,} bytes")
            data = vm.memory.read(array + _LENGTH_SIZE, length)
        except Unreadable as error:
            what = f"the stack map of {or_none(names.title, method) or 'a method'}"
            cell = vm.object("ConstMethod", const)._stackmap_data.address
            damage.pointer(error, what, array + _LENGTH_SIZE, range(cell, cell + vm.memory.word_size))
            continue
        # The bytecode follows the ConstMethod.
        code = range(const + consts.type.size, const + consts.type.size + code_size)
        yield StackMapData(array + _LENGTH_SIZE, data, holder, name, signature, bool(flags & _ACC_STATIC), pool, code)
