"""Java objects, one at a time: their classes, fields and text (oops/oop.inline.hpp, classfile/javaClasses.cpp)."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot import zgc
from formatkit.jvm.hotspot.classes import well_known_class
from formatkit.jvm.hotspot.field_info import java_fields
from formatkit.jvm.hotspot.vm import Vm

PRIMITIVE_CODES = {"Z": "?", "B": "b", "C": "H", "S": "h", "I": "i", "J": "q", "F": "f", "D": "d"}
"""The struct module's code for each primitive type's descriptor."""
PRIMITIVE_SIZES = {signature: struct.calcsize(f"<{code}") for signature, code in PRIMITIVE_CODES.items()}

_ACC_STATIC = 0x8
_NARROW_SIZE = 4
_LOCK_MASK, _FORWARDED = 3, 3
_HEADER_SIZE_SHIFT, _HEADER_SIZE_MASK = 16, 0xFF
_DEEPEST_HIERARCHY = 1000
_UTF16 = 1
_LEAST_ALIGNMENT = 8
_ALIGNMENTS = (8, 16, 32, 64, 128, 256)


class JavaField(NamedTuple):
    """A static field's `offset` is into its class's mirror."""

    name: str
    signature: str
    offset: int
    is_static: bool
    holder: int


class Compression(NamedTuple):
    """A narrow pointer other than null stands for `base + (narrow << shift)`."""

    base: int
    shift: int


class Oops:
    """Reads the objects of one VM. Each method raises BadDataError or FaultError for what is no such object.

    `narrow_oops` and `narrow_klasses` are None where those pointers are whole words. With `compact_headers`, the
    class is in the mark word. `header_size` is where an array's length lies, and the first field may.
    Each object's address and size are multiples of `alignment`.
    """

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._memory = memory = vm.memory
        flags, word = vm.flags, memory.word_size
        # The flag is gone from the VMs that always compress them.
        has_narrow_klasses = word == 8 and flags.get("UseCompressedClassPointers") is not False
        self.narrow_oops = _compression(vm, "CompressedOops", "oop") if flags.get("UseCompressedOops") else None
        self.narrow_klasses = _compression(vm, "CompressedKlassPointers", "klass") if has_narrow_klasses else None
        self.compact_headers = bool(flags.get("UseCompactObjectHeaders"))
        self.reference_size = _NARROW_SIZE if self.narrow_oops else word
        klass_size = _NARROW_SIZE if self.narrow_klasses else word
        self.header_size = word if self.compact_headers else word + klass_size
        self.alignment = vm.flags.number("ObjectAlignmentInBytes") if word == 8 else _LEAST_ALIGNMENT
        if self.alignment not in _ALIGNMENTS:
            raise BadDataError(f"ObjectAlignmentInBytes is {self.alignment:,}, which no VM allows")
        self._colouring = zgc.colouring(vm)
        self._forwards = bool(flags.get("UseShenandoahGC"))
        self._order = "<" if memory.endian == "little" else ">"
        self.fields = cache(self._fields)
        self.layout = cache(self._layout)
        self.statics = cache(self._statics)
        self.superclasses = cache(self._superclasses)

    def reference(self, at: int) -> int:
        """The object that a field or an array's element at `at` refers to; 0 for null."""
        return self.narrow(at) if self.narrow_oops else self.handle(at)

    def narrow(self, at: int) -> int:
        """The object that a compressed reference refers to."""
        base, shift = self.narrow_oops or (0, 0)
        value = self._memory.u32(at)
        return value and self._current(base + (value << shift))

    def handle(self, at: int) -> int:
        """The object that a whole word in the VM's own structures refers to."""
        value = self._memory.word(at)
        return self._current(self._colouring.address(value) if self._colouring else value)

    def on_stack(self, at: int) -> int:
        """The object that a whole word in a frame refers to."""
        is_plain = isinstance(self._colouring, zgc.Generational)
        return self._memory.word(at) if is_plain else self.handle(at)

    def held_by(self, struct: str, address: int, name: str) -> int:
        """The object of a field of the VM's that is an oop in some builds, and an OopHandle in others."""
        field = self._vm.layouts.field(struct, name)
        at = address + field.offset
        if field.type_name == "OopHandle" and not (at := self._memory.word(at)):
            return 0
        return self.handle(at)

    def klass_cell(self, oop: int) -> range:
        """The bytes of an object that say its class."""
        return range(oop if self.compact_headers else oop + self._memory.word_size, oop + self.header_size)

    def stored_klass(self, oop: int) -> int:
        """Where an object's header says that its Klass is, whether one is there or not."""
        cell = self.klass_cell(oop)
        return self.decode_klass(self._memory.integer(cell.start, len(cell)))

    def decode_klass(self, stored: int) -> int:
        """The address that the value of a `klass_cell` stands for."""
        if self.compact_headers:
            stored >>= self._vm.long_constants["markWord::klass_shift"]
        base, shift = self.narrow_klasses or (0, 0)
        return base + (stored << shift)

    def klass(self, oop: int) -> int:
        """The address of an object's Klass."""
        if not oop:
            raise BadDataError("a reference is null")
        klass = self.stored_klass(oop)
        try:
            self._vm.names.klass(klass)
        except BadDataError:
            raise BadDataError(f"{oop:#x} is no object: its header leads to no class", oop, self.header_size) from None
        return klass

    def class_name(self, oop: int) -> str:
        return self._vm.names.klass(self.klass(oop))

    def is_a(self, oop: int, class_name: str) -> bool:
        """Whether an object is of a class or of one of its subclasses."""
        return class_name in map(self._vm.names.klass, self.superclasses(self.klass(oop)))

    def has(self, oop: int, name: str) -> bool:
        """Whether an object has an instance field."""
        return name in self.fields(self.klass(oop))

    def get(self, oop: int, name: str, declared_in: str | None = None) -> int:
        """An integer field, or the object that a reference field refers to.

        Name the class that it is `declared_in` where a subclass may have a field of the same name.
        """
        klass = self.klass(oop)
        if declared_in:
            klass = next((each for each in self.superclasses(klass) if self._vm.names.klass(each) == declared_in), 0)
        if (field := self.fields(klass).get(name) if klass else None) is None:
            raise BadDataError(f"the {self.class_name(oop)} at {oop:#x} has no field {name}", oop, self.header_size)
        if field.signature not in PRIMITIVE_CODES:
            return self.reference(oop + field.offset)
        return int(self.primitive(oop + field.offset, field.signature))

    def primitive(self, at: int, signature: str) -> int | float:
        code = self._order + PRIMITIVE_CODES[signature]
        value: int | float = struct.unpack(code, self._memory.read(at, struct.calcsize(code)))[0]
        return value

    def elements(self, array: int) -> tuple[int, int]:
        """Where an array's elements start, and how many they are."""
        layout = self._vm.layouts.read(self.klass(array), "Klass", "_layout_helper")
        length = self._memory.i32(array + self.header_size)
        if layout >= 0 or length < 0:
            raise BadDataError(f"{array:#x} is no array", array, self.header_size)
        return array + ((layout >> _HEADER_SIZE_SHIFT) & _HEADER_SIZE_MASK), length

    def text(self, oop: int, longest: int = 4096) -> str | None:
        """A String, or the char[] that old JDKs name a thread with; None for null. A longer one ends in "…"."""
        if not oop:
            return None
        is_array = self.class_name(oop) == "[C"
        array = oop if is_array else self.get(oop, "value")
        start, size = self.elements(array)
        if self.class_name(array) == "[C":
            width, size = 2, 2 * size
        else:
            width = 2 if self.get(oop, "coder") == _UTF16 else 1
        data = self._memory.read(start, min(size, longest * width))
        encoding = "latin-1" if width == 1 else "utf-16-le" if self._order == "<" else "utf-16-be"
        return data.decode(encoding, "surrogatepass") + ("…" if len(data) < size else "")

    def mirror(self, klass: int) -> int:
        """The java.lang.Class of a Klass."""
        return self.held_by("Klass", klass, "_java_mirror")

    def mirrored(self, oop: int) -> int | None:
        """The Klass that a java.lang.Class stands for: 0 for a primitive type, and None for any other object."""
        if self.klass(oop) != well_known_class(self._vm, "Class"):
            return None
        return self._memory.word(oop + self._vm.layouts.static("java_lang_Class", "_klass_offset"))

    def declared_fields(self, klass: int) -> Iterator[JavaField]:
        """The fields that an instance class declares itself, static ones too."""
        pool, names = self._vm.layouts.read(klass, "InstanceKlass", "_constants"), self._vm.names
        for info in java_fields(self._vm, klass):
            name, signature = names.pool_text(pool, info.name_index), names.pool_text(pool, info.signature_index)
            yield JavaField(name, signature, info.offset, bool(info.access_flags & _ACC_STATIC), klass)

    def _superclasses(self, klass: int) -> list[int]:
        """The class itself first, and Object last."""
        chain = [klass]
        while klass := self._vm.layouts.read(klass, "Klass", "_super"):
            chain.append(klass)
            if len(chain) > _DEEPEST_HIERARCHY:
                raise BadDataError(f"the superclasses of {self._vm.names.class_title(chain[0])} do not end", klass)
        return chain

    def _layout(self, klass: int) -> dict[int, JavaField]:
        """The instance fields by offset, a superclass's first."""
        if self._vm.layouts.read(klass, "Klass", "_layout_helper") < 0:
            return {}
        declared = (field for holder in self.superclasses(klass)[::-1] for field in self.declared_fields(holder))
        return {field.offset: field for field in declared if not field.is_static}

    def _fields(self, klass: int) -> dict[str, JavaField]:
        """The instance fields by name. A subclass's hides its superclass's."""
        return {field.name: field for field in self.layout(klass).values()}

    def _statics(self, klass: int) -> dict[int, JavaField]:
        """The static fields by their offset in the mirror."""
        if self._vm.layouts.read(klass, "Klass", "_layout_helper") < 0:
            return {}
        return {field.offset: field for field in self.declared_fields(klass) if field.is_static}

    def _current(self, oop: int) -> int:
        """Shenandoah leaves references to an object's old copy while it works."""
        if oop and self._forwards and (mark := self._memory.word(oop)) & _LOCK_MASK == _FORWARDED:
            return mark - _FORWARDED or oop
        return oop


def oops(vm: Vm) -> Oops:
    """The VM's one reader of objects."""
    return vm.cached(Oops, keeps_reading=True)


def _compression(vm: Vm, struct: str, kind: str) -> Compression:
    """These statics have had three homes."""
    layouts = vm.layouts
    if layouts.find(struct, "_base"):
        return Compression(layouts.static(struct, "_base"), layouts.static(struct, "_shift"))
    home = struct if layouts.find(struct, f"_narrow_{kind}._base") else "Universe"
    return Compression(layouts.static(home, f"_narrow_{kind}._base"), layouts.static(home, f"_narrow_{kind}._shift"))
