"""An array of plain numbers, which needs no span for each."""

from __future__ import annotations

import struct
import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kaitaistruct import KaitaiStream

from formatkit.memory.space import Memory

NUMBER_CODES = {
    "u1": "B", "s1": "b", "u2": "H", "s2": "h", "u4": "I", "s4": "i", "u8": "Q", "s8": "q", "f4": "f", "f8": "d",
}  # fmt: skip

NUMBER_LAYOUTS = {
    type + suffix: struct.Struct(order + code)
    for type, code in NUMBER_CODES.items()
    for suffix, order in ({"": ">"} if type[1] == "1" else {"be": ">", "le": "<"}).items()
}

_NUMBERS_A_READ = 1 << 16


class NumberArray(Sequence[Any]):
    """Numbers of a type such as "u2be", which with an `enum` are read as its members.

    Either they have been added, or they are left in memory, and read each time that they are asked for.
    """

    def __init__(self, type: str, enum: Callable[[int], int] | None) -> None:
        self.enum = enum
        self.added = array(NUMBER_CODES[type[:2]])
        self.itemsize = self.added.itemsize
        self._is_swapped = type.endswith("be") == (sys.byteorder == "little")
        self._memory: Memory | None = None
        self._addresses = range(0)

    def add_bytes(self, data: bytes) -> None:
        self.added = self._from_bytes(data)

    def leave_in(self, memory: Memory, address: int, count: int) -> None:
        self._memory = memory
        self._addresses = range(address, address + count * self.itemsize, self.itemsize)

    def raw(self, start: int, stop: int) -> array[Any]:
        """Some of them, as plain numbers."""
        if self._memory is None:
            return self.added[start:stop]
        addresses = self._addresses[start:stop]
        return self._from_bytes(self._memory.read(addresses.start, len(addresses) * self.itemsize))

    def __len__(self) -> int:
        return len(self._addresses) or len(self.added)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            return self._named(self.raw(start, stop))
        if self._memory is None:
            number = self.added[index]
        else:
            index = range(len(self))[index]
            number = self.raw(index, index + 1)[0]
        return KaitaiStream.resolve_enum(self.enum, number) if self.enum else number

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), _NUMBERS_A_READ):
            yield from self[start : start + _NUMBERS_A_READ]

    def _named(self, numbers: array[Any]) -> Sequence[Any]:
        return [KaitaiStream.resolve_enum(self.enum, number) for number in numbers] if self.enum else numbers

    def _from_bytes(self, data: bytes) -> array[Any]:
        numbers = array(self.added.typecode, data)
        if self._is_swapped:
            numbers.byteswap()
        return numbers
