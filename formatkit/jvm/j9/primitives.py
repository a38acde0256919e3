"""The small things of which all OpenJ9 structures are made (OMR's include_core/omrsrp.h, oti/j9nonbuilder.h)."""

from __future__ import annotations

import struct
from enum import IntFlag
from functools import cache

from formatkit.memory.space import Memory
from formatkit.model.layout import resolve_relative

SRP_SIZE = 4
"""The bytes of a self-relative pointer."""

UTF8_LENGTH_SIZE = 2


def align(number: int, multiple: int) -> int:
    """`number`, rounded up to a multiple."""
    return number + (-number % multiple)


def packer(memory: Memory, layout: str) -> struct.Struct:
    """A layout of the struct module in this memory's byte order. "P" and "p" are an unsigned and a signed word."""
    return _packer(memory.endian, memory.word_size, layout)


@cache
def _packer(endian: str, word_size: int, layout: str) -> struct.Struct:
    word = "Q" if word_size == 8 else "I"
    return struct.Struct(("<" if endian == "little" else ">") + layout.replace("P", word).replace("p", word.lower()))


def follow(memory: Memory, at: int) -> int:
    """The target of the SRP at `at`; 0 for null."""
    return resolve_relative(memory, at, memory.i32(at))


def utf8(memory: Memory, address: int) -> bytes:
    """The bytes of a J9UTF8."""
    return memory.read(address + UTF8_LENGTH_SIZE, memory.u16(address))


def flag_text(value: int, flags: type[IntFlag]) -> str:
    """The value in hex, then the names of those of its bits that have one."""
    return " ".join([f"{value:#x}", *(name.lower() for name, flag in flags.__members__.items() if value & flag)])
