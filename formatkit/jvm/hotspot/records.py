"""Reads several fields of a structure at once, for walks that meet thousands of them."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from formatkit.errors import BadDataError
from formatkit.memory.space import Memory
from formatkit.model.layout import Field

_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}
_LARGEST_STRUCTURE = 1 << 16


class RecordReader:
    """Called with a structure's address, gives these integer and pointer fields by name."""

    def __init__(self, memory: Memory, fields: Iterable[Field]) -> None:
        ordered = sorted(fields, key=lambda field: field.offset)
        layout, end = "<" if memory.endian == "little" else ">", 0
        for field in ordered:
            if field.size not in _CODES or not end <= field.offset < _LARGEST_STRUCTURE:
                raise BadDataError(f"the VM's type database gives {field.name} an impossible place or size")
            code = _CODES[field.size]
            layout += f"{field.offset - end}x{code if field.kind == 'signed' else code.upper()}"
            end = field.offset + field.size
        self._read = memory.read
        self._names = [field.name for field in ordered]
        self._layout = struct.Struct(layout)

    def __call__(self, address: int) -> dict[str, int]:
        return dict(zip(self._names, self._layout.unpack(self._read(address, self._layout.size)), strict=True))
