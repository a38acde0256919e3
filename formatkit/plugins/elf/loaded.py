"""The symbols of the ELF files that a process has loaded, for `whatis`."""

from __future__ import annotations

from formatkit import Input, NamedRange, native


def symbol(input: Input, address: int) -> NamedRange | None:
    found = native.symbol_at(input, address)
    if found is None or found.name is None:
        return None
    return NamedRange(address - found.offset, found.size, found.name)
