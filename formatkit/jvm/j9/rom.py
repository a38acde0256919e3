"""One ROM class: the unchanging part of a class, made from its class file (oti/j9nonbuilder.h, struct J9ROMClass).

Its fields and methods are packed, so each one's optional parts lead to the next, as in romFieldSize
(util/fieldutil.c) and nextROMMethod (util/mthutil.c).
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from enum import IntEnum, IntFlag
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm import jvms
from formatkit.jvm.j9.fields import ROM_CLASS_FIELDS
from formatkit.jvm.j9.primitives import SRP_SIZE, UTF8_LENGTH_SIZE, align, follow, packer, utf8
from formatkit.jvm.j9.vm import Vm
from formatkit.memory.space import Memory
from formatkit.model.layout import resolve_relative

ENTRY_SIZE = 8
_MOST_IN_A_CLASS_FILE = 0xFFFF
_HEADERS_KEPT = 8
# As the VM's own check has it: no NUL, and whole sequences of up to three bytes, overlong ones included.
_VALID_NAME = re.compile(rb"(?:[\x01-\x7f]+|[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2})*")
CATCH_SIZE = 16
PARAMETER_SIZE = 6
# J9ROMFieldShape and J9ROMMethod. Both start with SRPs to the name and the signature, and the modifiers.
_FIELD_HEADER = "iiI"
_METHOD_HEADER = "iiI2xHB3x"
_BYTECODE_SIZE_AT = 14
# The extended modifiers are looked at as further bits above the 32 of the modifiers.
_EXTENDED = 32

# The VM rewrites bytecode as it makes a ROM class, but keeps each instruction where it was (oti/bcnames.h).
_OWN_OPCODES = {
    20: "ldc2lw",
    **dict(enumerate(("return0", "return1", "return2", "syncReturn0", "syncReturn1", "syncReturn2"), 172)),
    213: "iincw",
    **dict(enumerate(("aload0getfield", "newdup"), 215)),
    **dict(enumerate((f"{kind}{action}w" for action in ("load", "store") for kind in "ilfda"), 217)),
    **dict(enumerate(("returnFromConstructor", "genericReturn"), 228)),
    **dict(enumerate(("invokeinterface2", "invokehandle", "invokehandlegeneric"), 231)),
    **dict(enumerate(("invokestaticsplit", "invokespecialsplit", "returnC", "returnS", "returnB", "returnZ"), 234)),
    249: "ldc2dw",
}

_Measure = Callable[[Memory, int], int]


class ClassFlag(IntFlag):
    """A ROM class's modifiers: the class file's, and OpenJ9's own above them."""

    PUBLIC = 0x1
    FINAL = 0x10
    SUPER = 0x20
    INTERFACE = 0x200
    ABSTRACT = 0x400
    SYNTHETIC = 0x1000
    ANNOTATION = 0x2000
    ENUM = 0x4000
    ARRAY = 0x10000
    PRIMITIVE = 0x20000


class ExtraClassFlag(IntFlag):
    """A ROM class's extraModifiers."""

    ANONYMOUS = 0x800
    EMPTY_FINALIZER = 0x200000
    CONTENDED = 0x1000000
    NEEDS_FINALIZING = 0x40000000


class FieldFlag(IntFlag):
    """A field's modifiers."""

    PUBLIC = 0x1
    PRIVATE = 0x2
    PROTECTED = 0x4
    STATIC = 0x8
    FINAL = 0x10
    VOLATILE = 0x40
    TRANSIENT = 0x80
    SYNTHETIC = 0x1000
    ENUM = 0x4000
    REFERENCE = 0x20000
    DOUBLE_SIZE = 0x40000
    CONSTANT = 0x400000
    TYPE_ANNOTATIONS = 0x800000
    NULL_RESTRICTED = 0x2000000
    ANNOTATIONS = 0x20000000
    GENERIC_SIGNATURE = 0x40000000


class MethodFlag(IntFlag):
    """A method's modifiers."""

    PUBLIC = 0x1
    PRIVATE = 0x2
    PROTECTED = 0x4
    STATIC = 0x8
    FINAL = 0x10
    SYNCHRONIZED = 0x20
    BRIDGE = 0x40
    VARARGS = 0x80
    NATIVE = 0x100
    ABSTRACT = 0x400
    STRICT = 0x800
    SYNTHETIC = 0x1000
    EXCEPTION_INFO = 0x20000
    DEBUG_INFO = 0x40000
    PARAMETERS = 0x800000
    GENERIC_SIGNATURE = 0x2000000
    EXTENDED_MODIFIERS = 0x4000000
    STACK_MAP = 0x10000000
    ANNOTATIONS = 0x20000000
    PARAMETER_ANNOTATIONS = 0x40000000
    DEFAULT_ANNOTATION = 0x80000000


class ExtendedMethodFlag(IntFlag):
    """A method's extended modifiers."""

    TYPE_ANNOTATIONS = 0x1
    CODE_TYPE_ANNOTATIONS = 0x2


class Entry(IntEnum):
    """The types of constant-pool entries."""

    UNUSED = 0
    CLASS = 1
    STRING = 2
    INT = 3
    FLOAT = 4
    LONG = 5
    DOUBLE = 6
    FIELD = 7
    UNUSED8 = 8
    INSTANCE_METHOD = 9
    STATIC_METHOD = 10
    HANDLE_METHOD = 11
    INTERFACE_METHOD = 12
    METHOD_TYPE = 13
    METHOD_HANDLE = 14
    ANNOTATION_UTF8 = 15
    CONSTANT_DYNAMIC = 17
    INTERFACE_STATIC_METHOD = 18
    INTERFACE_INSTANCE_METHOD = 19


TEXT_ENTRIES = frozenset((Entry.CLASS, Entry.STRING, Entry.METHOD_TYPE, Entry.ANNOTATION_UTF8))
MEMBER_ENTRIES = frozenset(entry for entry in Entry if entry is Entry.FIELD or entry.name.endswith("_METHOD"))


class Member(NamedTuple):
    """A field or method. `parts` has the bytes of each optional part by its name, and of a method's code."""

    address: int
    end: int
    name_at: int
    signature_at: int
    modifiers: int
    parts: dict[str, range]


class RomClass(NamedTuple):
    """A ROM class's header, with its SRPs resolved."""

    address: int
    size: int
    name_at: int
    superclass_at: int
    outer_class_at: int
    modifiers: int
    extra_modifiers: int
    interface_count: int
    interfaces_at: int
    inner_class_count: int
    inner_classes_at: int
    field_count: int
    fields_at: int
    method_count: int
    methods_at: int
    ram_cp_count: int
    rom_cp_count: int
    cp_shape_at: int

    @property
    def extent(self) -> range:
        return range(self.address, self.address + self.size)


class RomReader:
    """Reads ROM classes, and each of the strings that they share only once."""

    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.memory = vm.memory
        self.header_size = vm.layouts.struct("J9ROMClass").size
        self._read_header = vm.layouts.reader("J9ROMClass", ROM_CLASS_FIELDS)
        self._in_order = itemgetter(*ROM_CLASS_FIELDS)
        self._texts: dict[int, str] = {}
        # A class's kind, name and layout each ask for its header.
        self.read = lru_cache(_HEADERS_KEPT)(self._read)

    def _read(self, address: int) -> RomClass:
        return RomClass(address, *self._in_order(self._read_header(address)))

    def field_address(self, rom: RomClass, field: str) -> int:
        return rom.address + self.vm.layouts.offset("J9ROMClass", field)

    def text(self, address: int) -> str:
        """The J9UTF8 at an address."""
        if (text := self._texts.get(address)) is None:
            text = self._texts[address] = jvms.decode_name(utf8(self.memory, address))
        return text

    def optional_text(self, address: int) -> str | None:
        return self.text(address) if address else None

    def valid_text(self, address: int) -> str:
        """The J9UTF8 at an address. BadDataError if it is not well formed."""
        data = utf8(self.memory, address)
        if (valid := _VALID_NAME.match(data)) and valid.end() < len(data):
            problem = f"byte {valid.end()} of {jvms.decode_name(data)!r:.80} is no UTF-8"
            raise BadDataError(problem, address + UTF8_LENGTH_SIZE + valid.end(), 1)
        return self.text(address)

    def name_pointers(self, at: int, count: int) -> range:
        """The addresses of the SRPs in a list of interfaces or inner classes."""
        if count > _MOST_IN_A_CLASS_FILE:
            raise BadDataError(f"there can't be {count:,} of them", at)
        return range(at, at + SRP_SIZE * count, SRP_SIZE)

    def names(self, at: int, count: int) -> list[str]:
        return [self.text(follow(self.memory, pointer)) for pointer in self.name_pointers(at, count)]

    def entry_address(self, rom: RomClass, index: int) -> int:
        return rom.address + self.header_size + ENTRY_SIZE * index

    def entry_types(self, rom: RomClass) -> bytes:
        """A byte for each constant-pool entry. They are stored in 32-bit words, from the low byte up."""
        if not rom.rom_cp_count:
            return b""
        if self.entry_address(rom, rom.rom_cp_count) > rom.extent.stop:
            problem = f"{rom.rom_cp_count:,} entries do not fit in a class of {rom.size:,} bytes"
            raise BadDataError(problem, self.field_address(rom, "romConstantPoolCount"), 4)
        data = self.memory.read(rom.cp_shape_at, align(rom.rom_cp_count, 4))
        words = packer(self.memory, "I").iter_unpack(data)
        ordered = data if self.memory.endian == "little" else b"".join(word.to_bytes(4, "little") for (word,) in words)
        return ordered[: rom.rom_cp_count]

    def class_name(self, rom: RomClass, types: bytes, index: int) -> str:
        """The name in a class entry of the constant pool, whose entries have these types."""
        if index >= len(types) or types[index] != Entry.CLASS:
            raise BadDataError(f"entry {index} of the ROM constant pool is no class")
        return self.text(follow(self.memory, self.entry_address(rom, index)))

    def name_and_signature(self, pointer: int) -> tuple[str, str]:
        """The pair that the SRP at `pointer` leads to."""
        pair = follow(self.memory, pointer)
        return self.text(follow(self.memory, pair)), self.text(follow(self.memory, pair + SRP_SIZE))

    def fields(self, rom: RomClass) -> Iterator[Member]:
        return _walk(self.memory, read_field, rom.fields_at, rom.field_count, rom.extent)

    def methods(self, rom: RomClass) -> Iterator[Member]:
        return _walk(self.memory, _read_method, rom.methods_at, rom.method_count, rom.extent)


def opcode_name(opcode: int) -> str | None:
    """The name of an opcode in a ROM method."""
    return _OWN_OPCODES.get(opcode) or jvms.opcode_name(opcode)


def rom_reader(vm: Vm) -> RomReader:
    """The reader that all share."""
    return vm.cached(RomReader, keeps_reading=True)


def _u32(memory: Memory, at: int) -> int:
    return 4


def _counted(memory: Memory, at: int) -> int:
    return 4 + memory.u32(at)


def _exception_info(memory: Memory, at: int) -> int:
    return 4 + CATCH_SIZE * memory.u16(at) + 4 * memory.u16(at + 2)


def _debug_info(memory: Memory, at: int) -> int:
    """An odd word is the size of what is inline, plus one; an even one is an SRP to elsewhere."""
    word = memory.u32(at)
    return word - 1 if word & 1 else 4


def _parameters(memory: Memory, at: int) -> int:
    return 1 + PARAMETER_SIZE * memory.u8(at)


# Plain ints, since a test of an IntFlag costs as much as reading the part.
_FIELD_PARTS: tuple[tuple[int, str, _Measure], ...] = (
    (FieldFlag.GENERIC_SIGNATURE.value, "generic_signature", _u32),
    (FieldFlag.ANNOTATIONS.value, "annotations", _counted),
    (FieldFlag.TYPE_ANNOTATIONS.value, "type_annotations", _counted),
)
_METHOD_PARTS: tuple[tuple[int, str, _Measure], ...] = (
    (MethodFlag.EXTENDED_MODIFIERS.value, "extended_modifiers", _u32),
    (MethodFlag.GENERIC_SIGNATURE.value, "generic_signature", _u32),
    (MethodFlag.EXCEPTION_INFO.value, "exception_info", _exception_info),
    (MethodFlag.ANNOTATIONS.value, "annotations", _counted),
    (MethodFlag.PARAMETER_ANNOTATIONS.value, "parameter_annotations", _counted),
    (MethodFlag.DEFAULT_ANNOTATION.value, "default_annotation", _counted),
    (ExtendedMethodFlag.TYPE_ANNOTATIONS.value << _EXTENDED, "type_annotations", _counted),
    (ExtendedMethodFlag.CODE_TYPE_ANNOTATIONS.value << _EXTENDED, "code_type_annotations", _counted),
    (MethodFlag.DEBUG_INFO.value, "debug_info", _debug_info),
    (MethodFlag.STACK_MAP.value, "stack_map", Memory.u32),
    (MethodFlag.PARAMETERS.value, "parameters", _parameters),
)


def read_field(memory: Memory, at: int, room: range) -> Member:
    header = packer(memory, _FIELD_HEADER)
    to_name, to_signature, modifiers = header.unpack(_header(memory, at, header.size, room, "field"))
    parts, position = {}, at + header.size
    if modifiers & FieldFlag.CONSTANT.value:
        parts["constant_value"] = range(position, position + (8 if modifiers & FieldFlag.DOUBLE_SIZE.value else 4))
        position = parts["constant_value"].stop
    end = _add_parts(memory, position, modifiers, _FIELD_PARTS, parts, room)
    name_at, signature_at = resolve_relative(memory, at, to_name), resolve_relative(memory, at + SRP_SIZE, to_signature)
    return Member(at, end, name_at, signature_at, modifiers, parts)


def _read_method(memory: Memory, at: int, room: range) -> Member:
    header = packer(memory, _METHOD_HEADER)
    to_name, to_signature, modifiers, low, high = header.unpack(_header(memory, at, header.size, room, "method"))
    code = range(at + header.size, at + header.size + ((high << 16) | low))
    if code.stop > room.stop:
        problem = f"the {len(code):,} bytes of code at {code.start:#x} run past the class's end"
        raise BadDataError(problem, at + _BYTECODE_SIZE_AT, 3)
    parts, position, flags = {"bytecode": code}, code.start + align(len(code), 4), modifiers
    if modifiers & MethodFlag.EXTENDED_MODIFIERS.value:
        flags |= memory.u32(position) << _EXTENDED
    end = _add_parts(memory, position, flags, _METHOD_PARTS, parts, room)
    name_at, signature_at = resolve_relative(memory, at, to_name), resolve_relative(memory, at + SRP_SIZE, to_signature)
    return Member(at, end, name_at, signature_at, modifiers, parts)


def _walk(
    memory: Memory, read: Callable[[Memory, int, range], Member], at: int, count: int, room: range
) -> Iterator[Member]:
    """`count` packed members, which must lie in `room`."""
    for _ in range(count):
        member = read(memory, at, room)
        yield member
        at = member.end


def string_pointers(memory: Memory, member: Member) -> Iterator[int]:
    """The addresses of the SRPs in a member's optional parts that lead to text."""
    if part := member.parts.get("generic_signature"):
        yield part.start
    if part := member.parts.get("exception_info"):
        yield from part[4 + CATCH_SIZE * memory.u16(part.start) :: SRP_SIZE]
    if part := member.parts.get("parameters"):
        yield from part[1::PARAMETER_SIZE]


def _header(memory: Memory, at: int, size: int, room: range, what: str) -> bytes:
    if not room.start <= at <= room.stop - size:
        raise BadDataError(f"a {what} at {at:#x} would lie outside its class", at)
    return memory.read(at, size)


def _add_parts(
    memory: Memory,
    at: int,
    flags: int,
    known: tuple[tuple[int, str, _Measure], ...],
    parts: dict[str, range],
    room: range,
) -> int:
    for flag, name, measure in known:
        if flags & flag:
            size = measure(memory, at)
            if at + size > room.stop or (size < 4 and name != "parameters"):
                problem = f"the {name.replace('_', ' ')} at {at:#x} can't have {size:,} bytes"
                raise BadDataError(f"{problem}: {max(0, room.stop - at):,} are left of the class", at, 4)
            parts[name] = range(at, at + size)
            at += align(size, 4)
    return at
