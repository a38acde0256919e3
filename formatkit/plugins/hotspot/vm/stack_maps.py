"""The stack map tables that HotSpot keeps with each method that it verified."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from formatkit import BadDataError, Finding, Input
from formatkit.jvm.hotspot.classes import Klass, method_cells
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.methods import Addresses, MethodNames, Methods, all_methods, methods_of, pointers
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.vm import Vm, require_vm
from formatkit.plugins.stackmap.opcodes import standard_opcode_name
from formatkit.plugins.stackmap.provider import StackMap

_LENGTH_SIZE = 4
_LONGEST_TABLE = 1 << 24
_NEARBY = 1 << 17
_ACC_STATIC = 8
# The interpreter rewrites opcodes to quicker ones of its own, numbered from 203. These are what they stand for.
_REWRITTEN = (
    *["getfield"] * 8, *["putfield"] * 9, *["aload_0"] * 4, *["iload"] * 3, "invokevirtual", "lookupswitch",
    "lookupswitch", "ldc", "ldc_w", "return", "invokevirtual", "getfield", "putfield", "aload_0", "iload",
)  # fmt: skip
_ORIGINAL_OPCODES = dict(enumerate(_REWRITTEN, 203))


def all_stack_maps(input: Input) -> Iterator[StackMap | Finding]:
    vm, methods, damage = require_vm(input), all_methods(input), Damage("stackmap")
    yield from _stack_maps(vm, methods, pointers(vm, methods.consts, "ConstMethod", "_stackmap_data"), damage)
    yield from methods.findings + damage.findings


def stack_map_at(input: Input, address: int) -> StackMap | None:
    vm = require_vm(input)

    def among(methods: Methods) -> StackMap | None:
        arrays = pointers(vm, methods.consts, "ConstMethod", "_stackmap_data")
        arrays[arrays != arrays[arrays < address].max(initial=0)] = 0
        tables = _stack_maps(vm, methods, arrays, Damage("stackmap"))
        return next((table for table in tables if 0 <= address - table.at < len(table.data)), None)

    return among(methods_of(vm, list(_likely_holders(vm, address)))) or among(all_methods(input))


def _likely_holders(vm: Vm, address: int) -> Iterator[Klass]:
    """A table mostly lies near its ConstMethod, so the nearest pointer to before the address may lead to its class."""
    memory, layouts, word = vm.memory, vm.layouts, vm.memory.word_size
    start = max(0, address - address % word - _NEARBY)
    words = np.frombuffer(memory.peek(start, 2 * _NEARBY).data, memory.dtype("word")).astype(np.uint64)
    for index in np.flatnonzero(words == words[words <= max(0, address - _LENGTH_SIZE)].max(initial=1))[:4].tolist():
        try:
            const = start + index * word - layouts.offset("ConstMethod", "_stackmap_data")
            holder = layouts.read(layouts.read(const, "ConstMethod", "_constants"), "ConstantPool", "_pool_holder")
            vm.names.require_klass(holder)
            yield Klass(holder, 0, False, method_cells(vm, holder))
        except Unreadable:
            continue


def _stack_maps(vm: Vm, methods: Methods, arrays: Addresses, damage: Damage) -> Iterator[StackMap]:
    """The tables of the methods whose element of `arrays` is not null."""
    having = arrays.nonzero()[0]
    addresses, consts = methods.addresses[having], methods.consts[having]
    names = (labels.values() for labels in MethodNames(vm, addresses).columns().values())
    access = pointers(vm, addresses, "Method", "_access_flags")
    pools, code_sizes = (pointers(vm, consts, "ConstMethod", name) for name in ("_constants", "_code_size"))
    code_at, cell_at = vm.layouts.struct("ConstMethod").size, vm.layouts.offset("ConstMethod", "_stackmap_data")
    class_names = cache(lambda pool: cache(partial(vm.names.pool_class, pool)))
    numbers = (column.tolist() for column in (arrays[having], addresses, consts, access, pools, code_sizes))
    for array, method, const, flags, pool, code_size, holder, name, signature in zip(*numbers, *names, strict=True):
        try:
            data = _table_bytes(vm, array)
        except Unreadable as error:
            what, cell = f"the stack map of {readable(vm.names.title, method) or 'a method'}", const + cell_at
            damage.pointer(error, what, array + _LENGTH_SIZE, range(cell, cell + vm.memory.word_size))
            continue
        code = range(const + code_at, const + code_at + code_size)
        is_static = bool(flags & _ACC_STATIC)
        yield StackMap(
            array + _LENGTH_SIZE,
            data,
            holder,
            name,
            signature,
            is_static,
            class_names(pool),
            code,
            _opcode_name,
        )


def _table_bytes(vm: Vm, array: int) -> bytes:
    if not 0 <= (length := vm.memory.i32(array)) <= _LONGEST_TABLE:
        raise BadDataError(f"the array at {array:#x} claims {length:,} bytes")
    return vm.memory.read(array + _LENGTH_SIZE, length)


def _opcode_name(opcode: int) -> str | None:
    return _ORIGINAL_OPCODES.get(opcode) or standard_opcode_name(opcode)
