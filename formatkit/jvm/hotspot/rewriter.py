"""A method's bytecode as its class file had it, with the VM's rewriting undone.

It mirrors Rewriter::restore_bytecodes (interpreter/rewriter.cpp) and JvmtiClassFileReconstituter::copy_bytecodes.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from formatkit.errors import BadDataError, FaultError, UnavailableError
from formatkit.jvm import jvms
from formatkit.jvm.bytecode import OPCODES, Instruction, instruction_at, stray_branch
from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.classes import method_cells, well_known_class
from formatkit.jvm.hotspot.const_method import ConstMethod, read_const_method
from formatkit.jvm.hotspot.constant_pool import LOADABLE, METHOD_REFS, ConstantPool, PoolTag, array_cells, read_cells
from formatkit.jvm.hotspot.metadata import opcode_name
from formatkit.jvm.hotspot.vm import Vm

_BREAKPOINT = 202
_U2, _U4 = 2, 4
# ConstantPoolCacheEntry::_indices has the index into the pool below two bytecodes.
_POOL_INDEX_MASK = 0xFFFF
_FINALIZING_RETURN = "return_register_finalizer"


def _own_names(loaded_types: str, stored_types: str) -> tuple[str, ...]:
    """The VM's own opcodes, which follow the breakpoint (interpreter/bytecodes.hpp)."""
    return (
        *(f"fast_{type}getfield" for type in loaded_types), *(f"fast_{type}putfield" for type in stored_types),
        "fast_aload_0", "fast_iaccess_0", "fast_aaccess_0", "fast_faccess_0", "fast_iload", "fast_iload2",
        "fast_icaload", "fast_invokevfinal", "fast_linearswitch", "fast_binaryswitch", "fast_aldc", "fast_aldc_w",
        _FINALIZING_RETURN, "invokehandle", "nofast_getfield", "nofast_putfield", "nofast_aload_0", "nofast_iload",
    )  # fmt: skip


_USUAL_NAMES = _own_names("abcdfils", "abzcdfils")
# Early updates of JDK 8 store a boolean as a byte, and value classes bring a type of their own.
_KNOWN_NAMES = (_USUAL_NAMES, _own_names("abcdfils", "abcdfils"), _own_names("avbcdfils", "avbzcdfils"))
# One that stands for two instructions replaces only the opcode of the first.
_STANDS_FOR = {name: opcode_name(opcode) for opcode, name in enumerate(_USUAL_NAMES, _BREAKPOINT + 1)} | {
    "fast_vgetfield": "getfield",
    "fast_vputfield": "putfield",
}


def _opcodes(*names: str) -> frozenset[int]:
    return frozenset(OPCODES[name] for name in names)


_FIELD_ACCESSES = _opcodes("getstatic", "putstatic", "getfield", "putfield")
_CALLS = _opcodes("invokevirtual", "invokespecial", "invokestatic", "invokeinterface")
_INVOKEDYNAMIC = OPCODES["invokedynamic"]
_NEEDED_TAGS: dict[int, Collection[PoolTag]] = {
    **dict.fromkeys(_FIELD_ACCESSES, (PoolTag.Fieldref,)),
    **dict.fromkeys(_CALLS, METHOD_REFS),
    **dict.fromkeys(_opcodes("ldc", "ldc_w", "ldc2_w"), LOADABLE),
    **dict.fromkeys(_opcodes("new", "anewarray", "checkcast", "instanceof", "multianewarray"), (PoolTag.Class,)),
    _INVOKEDYNAMIC: (PoolTag.InvokeDynamic,),
}


class CacheIndex(NamedTuple):
    """What the VM has put in place of an index into the pool: `size` bytes that lead to an entry of a `table`."""

    table: str
    entry: int
    size: int


class Bytecode(NamedTuple):
    """`stored` is the bytes at `at`, and `code` those of the class file.

    The rest is by bci. `problems` has what is wrong, which spoils one instruction or ends them all.
    """

    at: int
    stored: bytes
    code: bytearray
    instructions: list[Instruction]
    cache_indexes: dict[int, CacheIndex]
    problems: dict[int, BadDataError | FaultError]

    def require_sound(self) -> None:
        """Raises the first of the problems."""
        if self.problems:
            raise self.problems[min(self.problems)]


class _Table(NamedTuple):
    """For each entry, the cell of `size` bytes that holds its index into the pool."""

    name: str
    cells: range
    size: int


class _Opcodes:
    """For each byte, the VM's name for it as an opcode, and the class file's opcode that it stands for."""

    def __init__(self, vm: Vm) -> None:
        own = dict(enumerate(self._names_in(vm), _BREAKPOINT + 1))
        self.names = [own.get(byte) or jvms.opcode_name(byte) for byte in range(256)]
        self.java = [OPCODES[_STANDS_FOR[own[byte]] or ""] if byte in own else byte for byte in range(256)]
        self.fast_loads = {byte for byte, name in own.items() if name.startswith("fast_aldc")}

    @staticmethod
    def _names_in(vm: Vm) -> tuple[str, ...]:
        """vmStructs has no opcodes, but the one that ends Object.<init> tells how many come before it."""
        last = or_none(_end_of_object_init, vm)
        fitting = (names for names in _KNOWN_NAMES if _BREAKPOINT + 1 + names.index(_FINALIZING_RETURN) == last)
        return next(fitting, _USUAL_NAMES)


def _end_of_object_init(vm: Vm) -> int | None:
    for cell in method_cells(vm, well_known_class(vm, "Object")):
        if vm.names.method(method := vm.memory.word(cell)).name == "<init>":
            return vm.memory.u8(read_const_method(vm, method).code.stop - 1)
    return None


def stored_opcode_name(vm: Vm, opcode: int) -> str | None:
    """The VM's name for an opcode in memory, such as fast_igetfield."""
    return vm.cached(_Opcodes).names[opcode]


class BytecodeReader:
    """Reads the methods that share a constant pool."""

    def __init__(self, vm: Vm, pool: ConstantPool) -> None:
        self._vm = vm
        self._pool = pool
        self._opcodes = vm.cached(_Opcodes)
        self._cache = pool.object._cache
        # The Rewriter makes the cache, when the class is linked.
        self._is_rewritten = bool(self._cache)

    def read(self, const: ConstMethod) -> Bytecode:
        stored = read_cells(self._vm, const.code)
        bytecode = Bytecode(const.code.start, stored, bytearray(stored), [], {}, {})
        at, _, code, instructions, _, problems = bytecode
        bci, end = 0, len(code)
        try:
            while bci < end:
                opcode = self._under_breakpoint(const, bci) if code[bci] == _BREAKPOINT else code[bci]
                code[bci] = self._opcodes.java[opcode]
                instruction = instruction_at(code, bci, at)
                if instruction.constant is not None:
                    instruction = self._with_pool_index(bytecode, instruction, opcode)
                instructions.append(instruction)
                bci += instruction.size
        except UnavailableError:
            raise
        except Unreadable as error:
            problems[bci] = error
            return bytecode
        if stray := stray_branch(instructions, at):
            problems[(stray.address or at) - at] = stray
        return bytecode

    def _with_pool_index(self, bytecode: Bytecode, instruction: Instruction, stored_opcode: int) -> Instruction:
        """Its size is known, so the instructions after it can be read whatever its operand is."""
        try:
            if table := self._table_of(instruction.opcode, stored_opcode):
                instruction = instruction._replace(constant=self._restore_index(bytecode, instruction, table))
            self._pool.require(instruction.constant or 0, _NEEDED_TAGS[instruction.opcode])
        except UnavailableError:
            raise
        except Unreadable as error:
            bytecode.problems[instruction.bci] = _placed(error, instruction, bytecode.at)
        return instruction

    def _restore_index(self, bytecode: Bytecode, instruction: Instruction, table: _Table) -> int:
        """Puts back the index into the pool, for which the VM has one into a table, in its own byte order."""
        memory, is_dynamic = self._vm.memory, instruction.opcode == _INVOKEDYNAMIC
        index_size = instruction.operands[0].size
        stored_size = _U4 if is_dynamic else index_size
        operand = slice(instruction.bci + 1, instruction.bci + 1 + stored_size)
        entry = int.from_bytes(bytecode.stored[operand], memory.endian, signed=is_dynamic)
        # Up to JDK 22, invokedynamic has the complement.
        entry = ~entry if entry < 0 else entry
        bytecode.cache_indexes[instruction.bci] = CacheIndex(table.name, entry, stored_size)
        if entry >= len(table.cells):
            raise BadDataError(f"it names {table.name} {entry:,}, and there are only {len(table.cells):,}")
        index = memory.integer(table.cells[entry], table.size) & _POOL_INDEX_MASK
        if index >> (8 * index_size):
            raise BadDataError(f"constant #{index} is past those that it can name")
        bytecode.code[operand] = index.to_bytes(index_size).ljust(stored_size, b"\0")
        return index

    def _table_of(self, opcode: int, stored_opcode: int) -> _Table | None:
        if not self._is_rewritten:
            if stored_opcode != opcode:
                raise BadDataError("it is rewritten, but its constant pool has no cache")
            return None
        if opcode in _FIELD_ACCESSES:
            return self._fields
        if opcode in _CALLS:
            return self._methods
        if opcode == _INVOKEDYNAMIC:
            return self._call_sites
        return self._references if stored_opcode in self._opcodes.fast_loads else None

    @cached_property
    def _fields(self) -> _Table:
        return self._entries("field entry", "_resolved_field_entries", "ResolvedFieldEntry")

    @cached_property
    def _methods(self) -> _Table:
        return self._entries("method entry", "_resolved_method_entries", "ResolvedMethodEntry")

    @cached_property
    def _call_sites(self) -> _Table:
        return self._entries("indy entry", "_resolved_indy_entries", "ResolvedIndyEntry")

    @cached_property
    def _references(self) -> _Table:
        owner = self._cache if self._cache.has("_reference_map") else self._pool.object
        return _Table("resolved reference", array_cells(self._vm, owner._reference_map.value(), _U2), _U2)

    def _entries(self, name: str, array: str, struct: str) -> _Table:
        """From JDK 21 on, one kind of entry after another has moved from the end of the cache to its own array."""
        layouts = self._vm.layouts
        if self._cache.has(array):
            entries = array_cells(self._vm, self._cache[array].value(), layouts.struct(struct).size)
            field = layouts.field(struct, "_cpool_index")
        else:
            name, size = "cache entry", layouts.struct("ConstantPoolCacheEntry").size
            first = self._cache.value() + layouts.struct("ConstantPoolCache").size
            entries = range(first, first + self._cache._length.value() * size, size)
            field = layouts.field("ConstantPoolCacheEntry", "_indices")
        return _Table(name, range(entries.start + field.offset, entries.stop + field.offset, entries.step), field.size)

    def _under_breakpoint(self, const: ConstMethod, bci: int) -> int:
        """As Method::orig_bytecode_at (oops/method.cpp)."""
        method = self._vm.object("ConstMethod", const.address)
        wanted = bci, method._name_index.value(), method._signature_index.value()
        for each in self._vm.walk(self._pool.object._pool_holder._breakpoints, "_next", Damage()):
            is_match = (each._bci.value(), each._name_index.value(), each._signature_index.value()) == wanted
            if is_match and 0 <= (opcode := each._orig_bytecode.value()) < len(self._opcodes.java):
                return opcode
        raise BadDataError(f"there is a breakpoint at bci {bci}, of which its class has no record", const.code[bci], 1)


def _placed(error: BadDataError | FaultError, instruction: Instruction, at: int) -> BadDataError | FaultError:
    """An error with no bytes of its own is the instruction's."""
    if isinstance(error, FaultError) or error.address is not None:
        return error
    message = f"the {instruction.name} at bci {instruction.bci}: {error}"
    return BadDataError(message, at + instruction.bci, instruction.size)
