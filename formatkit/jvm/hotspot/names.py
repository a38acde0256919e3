"""The names behind pointers to symbols, classes and methods (oops/symbol.hpp, klass.hpp and constantPool.hpp)."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.damage import or_none
from formatkit.jvm.jvms import decode_name
from formatkit.jvm.vm import BaseVm

USUAL_NAME = 256
"""Few names have more bytes."""

# JVM_CONSTANT_Class, JVM_CONSTANT_UnresolvedClass and JVM_CONSTANT_UnresolvedClassInError.
_CLASS_TAGS = (7, 100, 103)
_ARRAY_LENGTH_SIZE = 4
_PRIMARY_SUPER_LIMIT = 8
_UNRESOLVED_BIT = 1
_SYMBOL_LENGTH_SIZE = 2


class MethodName(NamedTuple):
    """As a string, such as java/lang/Object.wait(J)V."""

    class_name: str
    name: str
    signature: str

    def __str__(self) -> str:
        return f"{self.class_name}.{self.name}{self.signature}"


class Names:
    """`symbol`, `klass` and `method` give the name at an address, and read each only once.

    They raise BadDataError or FaultError for a pointer that does not lead to what it should.
    """

    def __init__(self, vm: BaseVm) -> None:
        self._vm = vm
        self._memory = vm.memory
        layouts, word = vm.layouts, vm.memory.word_size
        self._length_at = layouts.offset("Symbol", "_length")
        self._body_at = layouts.offset("Symbol", "_body")
        self._slots_at = layouts.struct("ConstantPool").size
        self._check_offset_at = layouts.offset("Klass", "_super_check_offset")
        self._secondary_at = layouts.offset("Klass", "_secondary_super_cache")
        first = layouts.offset("Klass", "_primary_supers[0]")
        self._primaries = range(first, first + _PRIMARY_SUPER_LIMIT * word, word)
        self.symbol = cache(self._symbol)
        self.klass = cache(self._klass)
        self.method = cache(self._method)

    def require_klass(self, klass: int) -> None:
        """A class is listed among its own supertypes, where Klass::is_subtype_of looks for it."""
        offset = self._memory.u32(klass + self._check_offset_at)
        if offset == self._secondary_at:
            return
        if offset not in self._primaries or self._memory.word(klass + offset) != klass:
            raise BadDataError(f"{klass:#x} is no class")

    def pool_class(self, pool: int, index: int) -> str:
        """The class at an index of a constant pool, loaded or not, as ConstantPool::klass_name_at gives it."""
        memory, layouts = self._memory, self._vm.layouts
        tags = layouts.read(pool, "ConstantPool", "_tags")
        if not 0 < index < memory.i32(tags) or memory.u8(tags + _ARRAY_LENGTH_SIZE + index) not in _CLASS_TAGS:
            raise BadDataError(f"entry {index} of the constant pool is no class")
        slot = self._slot(pool, index)
        if layouts.find("ConstantPool", "_resolved_klasses"):
            name_index = memory.u32(slot) >> 16
            return self.symbol(memory.word(self._slot(pool, name_index)))
        value = memory.word(slot)
        return self.symbol(value - _UNRESOLVED_BIT) if value & _UNRESOLVED_BIT else self.klass(value)

    def pool_text(self, pool: int, index: int) -> str:
        """The Utf8 entry at an index of a constant pool."""
        return self.symbol(self._memory.word(self._slot(pool, index)))

    def metadata(self, pointer: int) -> str | None:
        """The class, method or method's profile behind a pointer that may be any of them; None if it is none."""
        return or_none(self.klass, pointer) or or_none(self._profile, pointer) or or_none(self.title, pointer)

    def title(self, method: int) -> str:
        """A method's class, name and signature."""
        return str(self.method(method))

    def class_or_address(self, klass: int) -> str:
        """A class's name, or its address where that can't be read."""
        return or_none(self.klass, klass) or hex(klass)

    def class_title(self, klass: int) -> str:
        """For messages: "class NAME", or its address where the name can't be read."""
        return f"class {self.class_or_address(klass)}"

    def profile_title(self, method: int) -> str:
        """For messages: "the profile of METHOD", or of its address where the name can't be read."""
        return f"the profile of {or_none(self.title, method) or f'method {method:#x}'}"

    def _profile(self, mdo: int) -> str | None:
        method = self._vm.object("MethodData", mdo)._method
        return f"profile of {self.method(method.value())}" if method._method_data.value() == mdo else None

    def _slot(self, pool: int, index: int) -> int:
        return pool + self._slots_at + index * self._memory.word_size

    def _symbol(self, symbol: int) -> str:
        length = self._memory.integer(symbol + self._length_at, _SYMBOL_LENGTH_SIZE)
        # Modified UTF-8 has no zero byte, and what follows a Symbol soon has one.
        head = self._memory.read(symbol + self._body_at, min(length, USUAL_NAME))
        body = head if length == len(head) or 0 in head else self._memory.read(symbol + self._body_at, length)
        if 0 in body or not length:
            problem = f"the Symbol at {symbol:#x} claims {length:,} bytes" + (", past its text" if length else "")
            raise BadDataError(problem, symbol + self._length_at, _SYMBOL_LENGTH_SIZE)
        return decode_name(body)

    def _klass(self, klass: int) -> str:
        self.require_klass(klass)
        return self.symbol(self._vm.layouts.read(klass, "Klass", "_name"))

    def _method(self, method: int) -> MethodName:
        read = self._vm.layouts.read
        const = read(method, "Method", "_constMethod")
        pool = read(const, "ConstMethod", "_constants")
        class_name = read(read(pool, "ConstantPool", "_pool_holder"), "Klass", "_name")
        name = self._memory.word(self._slot(pool, read(const, "ConstMethod", "_name_index")))
        signature = self._memory.word(self._slot(pool, read(const, "ConstMethod", "_signature_index")))
        return MethodName(self.symbol(class_name), self.symbol(name), self.symbol(signature))
