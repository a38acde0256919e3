"""The names behind pointers to symbols, classes and methods."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from formatkit.errors import BadDataError, FaultError
from formatkit.jvm.names import decode_name

if TYPE_CHECKING:
    from formatkit.jvm.hotspot.vm import Vm

T = TypeVar("T")

# Constant pool tags: a resolved class, an unresolved one, and one whose resolution failed.
_CLASS_TAGS = (7, 100, 103)
_PRIMARY_SUPERS = 8


class MethodName(NamedTuple):
    class_name: str
    name: str
    signature: str

    def __str__(self) -> str:
        return f"{self.class_name}.{self.name}{self.signature}"


def readable(resolve: Callable[[int], T], pointer: int) -> T | None:
    """What a pointer resolves to; None if it is null or leads nowhere."""
    try:
        return resolve(pointer) if pointer else None
    except (BadDataError, FaultError):
        return None


class Names:
    """Each method raises BadDataError or FaultError for a pointer that does not lead to what it should."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._memory = vm.memory
        self._layouts = layouts = vm.layouts
        self._length_at, self._body_at = layouts.offset("Symbol", "_length"), layouts.offset("Symbol", "_body")
        self._slots_at = layouts.struct("ConstantPool").size
        self._check_offset_at = layouts.offset("Klass", "_super_check_offset")
        self._secondary_at = layouts.offset("Klass", "_secondary_super_cache")
        first, word = layouts.offset("Klass", "_primary_supers[0]"), vm.memory.word_size
        self._primaries = range(first, first + _PRIMARY_SUPERS * word, word)
        self.symbol = cache(self._symbol)
        self.klass = cache(self._klass)
        self.method = cache(self._method)

    def require_klass(self, klass: int) -> None:
        """A class is listed among its own supertypes, at the place where subtype checks look for it."""
        offset = self._memory.u32(klass + self._check_offset_at)
        if offset != self._secondary_at and not (
            offset in self._primaries and self._memory.word(klass + offset) == klass
        ):
            raise BadDataError(f"{klass:#x} is no class")

    def pool_class(self, pool: int, index: int) -> str:
        """The class at an index of a constant pool, loaded or not."""
        memory, tags = self._memory, self._layouts.read(pool, "ConstantPool", "_tags")
        if not 0 < index < memory.i32(tags) or memory.u8(tags + 4 + index) not in _CLASS_TAGS:
            raise BadDataError(f"entry {index} of the constant pool is no class")
        slot = self._slot(pool, index)
        if self._layouts.find("ConstantPool", "_resolved_klasses"):
            return self.symbol(memory.word(self._slot(pool, memory.u32(slot) >> 16)))
        value = memory.word(slot)
        return self.symbol(value - 1) if value & 1 else self.klass(value)

    def metadata(self, pointer: int) -> str | None:
        """The class, method or method's profile behind a pointer that may be any of them; None if it is none."""
        return readable(self.klass, pointer) or readable(self._profile, pointer) or readable(self.title, pointer)

    def title(self, method: int) -> str:
        return str(self.method(method))

    def _profile(self, mdo: int) -> str | None:
        method = self._layouts.read(mdo, "MethodData", "_method")
        return (
            f"profile of {self.method(method)}" if self._layouts.read(method, "Method", "_method_data") == mdo else None
        )

    def _slot(self, pool: int, index: int) -> int:
        return pool + self._slots_at + index * self._memory.word_size

    def _symbol(self, symbol: int) -> str:
        return decode_name(self._memory.read(symbol + self._body_at, self._memory.u16(symbol + self._length_at)))

    def _klass(self, klass: int) -> str:
        self.require_klass(klass)
        return self.symbol(self._layouts.read(klass, "Klass", "_name"))

    def _method(self, method: int) -> MethodName:
        read = self._layouts.read
        const = read(method, "Method", "_constMethod")
        pool = read(const, "ConstMethod", "_constants")
        holder = read(pool, "ConstantPool", "_pool_holder")
        slots = (self._slot(pool, read(const, "ConstMethod", name)) for name in ("_name_index", "_signature_index"))
        symbols = (read(holder, "Klass", "_name"), *map(self._memory.word, slots))
        return MethodName(*map(self.symbol, symbols))
