"""The small things of which all OpenJ9 structures are made."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from formatkit import BadDataError, FaultError, Layouts, Limits, Memory

_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


def align(number: int, multiple: int) -> int:
    """`number`, rounded up to a multiple."""
    return number + -number % multiple


def packer(memory: Memory, layout: str) -> struct.Struct:
    """A layout of the struct module in this memory's byte order. "P" and "p" are an unsigned and a signed word."""
    return _packer(memory.endian, memory.word_size, layout)


@cache
def _packer(endian: str, word_size: int, layout: str) -> struct.Struct:
    word = _CODES[word_size]
    return struct.Struct(("<" if endian == "little" else ">") + layout.replace("P", word).replace("p", word.lower()))


def resolve(memory: Memory, at: int, distance: int) -> int:
    """Where a self-relative pointer (SRP) that is stored at `at` leads; 0 for null."""
    return distance and (at + distance) % (1 << 8 * memory.word_size)


def follow(memory: Memory, at: int) -> int:
    """The target of the 32-bit SRP at `at`."""
    return resolve(memory, at, memory.i32(at))


@contextmanager
def behind(pointer_at: int, size: int) -> Iterator[None]:
    """For reading what a pointer leads to. If nothing is mapped there, the wrong bytes are the pointer's."""
    try:
        yield
    except FaultError as error:
        if error.reason == "missing":
            raise
        raise BadDataError(str(error), pointer_at, size) from None


def utf8(memory: Memory, address: int) -> bytes:
    """The bytes of a J9UTF8."""
    return memory.read(address + 2, memory.u16(address))


def chain(first: int, following: Callable[[int], int], limits: Limits, what: str, ring: bool = False) -> Iterator[int]:
    """The nodes of a list that ends at null or, for a `ring`, back at the first."""
    seen: set[int] = set()
    node = first
    while node:
        yield node
        seen.add(node)
        limits.require("count", len(seen), f"the length of {what}", node)
        previous, node = node, following(node)
        if ring and node == first:
            return
        if node in seen:
            raise BadDataError(f"{what} has a cycle: {previous:#x} leads back to {node:#x}", previous)


class Record:
    """Reads some integer fields of a structure in one step, for those of which there are many."""

    def __init__(self, layouts: Layouts, name: str, fields: tuple[str, ...]) -> None:
        self._memory = layouts.memory
        found = [layouts.field(name, field) for field in fields]
        layout, end = "", 0
        for field in (stored := sorted(found, key=lambda field: field.offset)):
            if field.size not in _CODES or field.offset < end:
                raise BadDataError(f"the structure blob gives {name}.{field.name} an impossible type or offset")
            code = _CODES[field.size]
            layout += f"{field.offset - end}x{code.lower() if field.kind == 'relative' else code}"
            end = field.offset + field.size
        self._packer = packer(self._memory, layout)
        self._picks = [(stored.index(field), field.offset if field.kind == "relative" else None) for field in found]

    def read(self, address: int) -> list[int]:
        """The fields in the order in which they were named. Integers are unsigned, and SRPs come resolved."""
        memory = self._memory
        values = self._packer.unpack(memory.read(address, self._packer.size))
        return [
            values[index] if offset is None else resolve(memory, address + offset, values[index])
            for index, offset in self._picks
        ]
