"""One ROM class: the unchanging part of a class, made from its class file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from formatkit import BadDataError, Input
from formatkit.jvm.j9 import rom_members
from formatkit.jvm.j9.reading import Record, follow, packer, utf8
from formatkit.jvm.j9.rom_members import Member
from formatkit.jvm.j9.vm import require_vm
from formatkit.jvm.names import decode_name

ENTRY_SIZE = 8
_HEADER_FIELDS = (
    "romSize", "className", "superclassName", "outerClassName", "modifiers", "extraModifiers",
    "interfaceCount", "interfaces", "innerClassCount", "innerClasses", "romFieldCount", "romFields",
    "romMethodCount", "romMethods", "ramConstantPoolCount", "romConstantPoolCount", "cpShapeDescription",
)  # fmt: skip
_MOST_IN_A_CLASS_FILE = 0xFFFF
# As the VM's own check has it: no NUL, and whole sequences of up to three bytes, overlong ones included.
_VALID_NAME = re.compile(rb"(?:[\x01-\x7f]+|[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2})*")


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
    """Reads ROM classes, and each of the strings that they share only once. For `input.cached`."""

    def __init__(self, input: Input) -> None:
        self.vm = require_vm(input)
        self.memory = input.memory
        self.header_size = self.vm.layouts.struct("J9ROMClass").size
        self._header = Record(self.vm.layouts, "J9ROMClass", _HEADER_FIELDS)
        self._texts: dict[int, str] = {}

    def read(self, address: int) -> RomClass:
        return RomClass(address, *self._header.read(address))

    def field_address(self, rom: RomClass, field: str) -> int:
        return rom.address + self.vm.layouts.offset("J9ROMClass", field)

    def text(self, address: int) -> str:
        """The J9UTF8 at an address."""
        if (text := self._texts.get(address)) is None:
            text = self._texts[address] = decode_name(utf8(self.memory, address))
        return text

    def optional_text(self, address: int) -> str | None:
        return self.text(address) if address else None

    def valid_text(self, address: int) -> str:
        """The J9UTF8 at an address. BadDataError if it is not well formed."""
        data = utf8(self.memory, address)
        if (valid := _VALID_NAME.match(data)) and valid.end() < len(data):
            raise BadDataError(
                f"byte {valid.end()} of {decode_name(data)!r:.80} is no UTF-8", address + 2 + valid.end(), 1
            )
        return self.text(address)

    def name_pointers(self, at: int, count: int) -> range:
        """The addresses of the SRPs in a list of interfaces or inner classes."""
        if count > _MOST_IN_A_CLASS_FILE:
            raise BadDataError(f"there can't be {count:,} of them", at)
        return range(at, at + 4 * count, 4)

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
        data = self.memory.read(rom.cp_shape_at, (rom.rom_cp_count + 3) // 4 * 4)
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
        return self.text(follow(self.memory, pair)), self.text(follow(self.memory, pair + 4))

    def fields(self, rom: RomClass) -> Iterator[Member]:
        return rom_members.walk(self.memory, rom_members.read_field, rom.fields_at, rom.field_count, rom.extent)

    def methods(self, rom: RomClass) -> Iterator[Member]:
        return rom_members.walk(self.memory, rom_members.read_method, rom.methods_at, rom.method_count, rom.extent)
