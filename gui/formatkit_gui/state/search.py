"""Finds bytes across a whole space."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from formatkit import Memory, UsageError, parse_address
from formatkit_gui.jobs import progress

KINDS = {
    "Hex": "Bytes in hex, with ? for any digit: ca fe ?? b?",
    "Text": "Text, matched exactly as UTF-8",
    "UTF-16 text": "Text, matched exactly as two bytes to the character",
    "Pointer": "An address that some word holds: 0x7f00c0de",
}


class Pattern(NamedTuple):
    """Bytes match where they equal `data` in the bits of `mask`."""

    data: bytes
    mask: bytes


def parse_pattern(kind: str, text: str, memory: Memory) -> Pattern:
    pattern = _hex_pattern(text) if kind == "Hex" else _exact(_encoded(kind, text, memory))
    if not any(pattern.data):
        raise UsageError("a search needs at least one digit that is not zero")
    return pattern


def hex_digits(text: str) -> str:
    """Pasted hex without its 0x, commas and spaces."""
    return re.sub(r"\b0x|[\s,]", "", text.lower())


def _hex_pattern(text: str) -> Pattern:
    digits = hex_digits(text)
    if not re.fullmatch("([0-9a-f?]{2})+", digits):
        raise UsageError("write two hex digits for each byte, with ? for any digit; or choose Text")
    return Pattern(
        bytes.fromhex(digits.replace("?", "0")), bytes.fromhex(re.sub("[^?]", "f", digits).replace("?", "0"))
    )


def _encoded(kind: str, text: str, memory: Memory) -> bytes:
    if kind != "Pointer":
        return text.encode("utf-8" if kind == "Text" else f"utf-16-{memory.endian[0]}e", "surrogatepass")
    if (value := parse_address(text)) >> (8 * memory.word_size):
        raise UsageError(f"{value:#x} does not fit in a pointer of {memory.word_size} bytes")
    return value.to_bytes(memory.word_size, memory.endian)


def _exact(data: bytes) -> Pattern:
    return Pattern(data, b"\xff" * len(data))


def find(memory: Memory, pattern: Pattern, most: int) -> Iterator[list[int]]:
    """The first `most` addresses at which a pattern stands, some at a time."""
    # Zeros and wildcards match nearly everywhere, so they are compared last.
    order = sorted(range(len(pattern.data)), key=lambda offset: (not pattern.data[offset], -pattern.mask[offset]))
    first, *rest = [(offset, pattern.mask[offset], pattern.data[offset]) for offset in order]
    with memory.decoding("your search"):
        for chunk in memory.chunks(overlap=len(order) - 1, progress=progress):
            count = max(0, min(chunk.size, len(chunk.data) - len(order) + 1))
            offset, mask, value = first
            starts = ((chunk.data[offset : offset + count] & mask) == value).nonzero()[0]
            for offset, mask, value in rest:
                starts = starts[(chunk.data[starts + offset] & mask) == value]
            if found := [chunk.address + start for start in starts[:most].tolist()]:
                yield found
            if (most := most - len(found)) == 0:
                return
