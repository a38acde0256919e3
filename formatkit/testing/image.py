"""Builds memory for a test."""

from __future__ import annotations

import os
import struct
from pathlib import Path

from formatkit.memory.space import Memory
from formatkit.memory.watch import Endian
from formatkit.model.source import Process
from formatkit.sources.core_writer import write_core


class Image:
    """Memory that grows upwards from `base` as things are put into it.

    A layout is one of the struct module's, with no byte order and with "P" and "p" for an unsigned and
    a signed word.
    """

    def __init__(self, endian: Endian = "little", word_size: int = 8, base: int = 0x10000) -> None:
        self.endian: Endian = endian
        self.word_size = word_size
        self.base = base
        self.data = bytearray()

    @property
    def end(self) -> int:
        return self.base + len(self.data)

    def pack(self, layout: str, *values: object) -> bytes:
        """The bytes of some values, in this image's byte order and word size."""
        word = "Q" if self.word_size == 8 else "I"
        order = "<" if self.endian == "little" else ">"
        return struct.pack(order + layout.replace("P", word).replace("p", word.lower()), *values)

    def allocate(self, size: int, align: int = 8) -> int:
        """The address of `size` new bytes, all zeros."""
        address = self.end + -self.end % align
        self.data += bytes(address + size - self.end)
        return address

    def add(self, data: bytes, align: int = 8) -> int:
        """The address of a new copy of `data`."""
        address = self.allocate(len(data), align)
        self.write(address, data)
        return address

    def add_string(self, text: str) -> int:
        """The address of a new C string."""
        return self.add(text.encode() + b"\0", 1)

    def write(self, address: int, data: bytes) -> None:
        if not self.base <= address <= self.end - len(data):
            raise IndexError(f"{len(data)} bytes at {address:#x} lie outside what was allocated")
        self.data[address - self.base : address - self.base + len(data)] = data

    def store(self, address: int, layout: str, *values: object) -> None:
        self.write(address, self.pack(layout, *values))

    def memory(self) -> Memory:
        """The image as it is now, which `formatkit.open` takes."""
        return Memory.from_bytes(bytes(self.data), self.base, self.endian, self.word_size)

    def save_core(self, path: str | os.PathLike[str], arch: str, process: Process | None = None) -> Path:
        """Write the image as an ELF core of an architecture such as "s390x"."""
        memory = self.memory()
        with open(path, "wb") as stream:
            write_core(stream, memory, memory.regions(), arch, process or Process())
        return Path(path)
