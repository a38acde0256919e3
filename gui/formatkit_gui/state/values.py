"""Turns what the user types or pastes into bytes, and bytes into what they copy."""

from __future__ import annotations

import base64
import re
import struct
from typing import Literal

from formatkit import Memory, Node, UsageError, parse_address, plural, type_text
from formatkit_gui.state.search import hex_digits

Order = Literal["big", "little"]

_FLOAT_CODES = {4: "f", 8: "d"}
_LONGEST_FIELD = 1 << 16
_BYTES_A_LINE = 12
_ENCODINGS = ("utf-8", "latin-1", "utf-16-le", "utf-16-be")


def typed_text(node: Node) -> str:
    """A node's value as it is typed."""
    value = node.value
    if isinstance(value, bytes):
        return value.hex(" ")
    if isinstance(value, bool):
        return str(value).lower()
    return hex(value) if node.kind == "address" and isinstance(value, int) else str(value)


def encoded(node: Node, memory: Memory, text: str) -> bytes:
    """The node's bytes with another value. How it is stored is told from the value that it has."""
    if node.at is None or node.value is None or not node.size:
        raise UsageError(f"{node.name} has no value in bytes of its own; choose a field that has")
    if node.size > _LONGEST_FIELD or not memory.has(node.at, node.size):
        raise UsageError(f"{node.name} is too long to edit by its value, or not all there; edit its bytes")
    old, value = memory.peek(node.at, node.size).data, node.value
    if isinstance(value, bytes):
        new = _same_length(pasted_bytes(text), node) if old == value else None
    elif isinstance(value, str):
        new = _text(node, old, value, text)
    else:
        ways = (_number(node, old, order, text) for order in _orders(node, memory))
        new = next((way for way in ways if way is not None), None)
    if new is None:
        raise UsageError(f"{node.name} is not stored as the value that it shows; edit its bytes")
    return new


def pasted_bytes(text: str) -> bytes:
    """Pairs of hex digits, as a dump or a C array has them."""
    inside = text.partition("{")[2].partition("}")[0] if "{" in text else text
    digits = hex_digits(inside.replace("\\x", ""))
    if not re.fullmatch("([0-9a-f]{2})+", digits):
        raise UsageError("write two hex digits for each byte; text goes into the text column")
    return bytes.fromhex(digits)


def as_c_array(data: bytes) -> str:
    lines = (data[start : start + _BYTES_A_LINE] for start in range(0, len(data), _BYTES_A_LINE))
    body = "".join("    " + " ".join(f"{byte:#04x}," for byte in line) + "\n" for line in lines)
    return f"const unsigned char data[{len(data)}] = {{\n{body}}};\n"


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _orders(node: Node, memory: Memory) -> list[Order]:
    """A value such as zero reads alike in both, so the likelier comes first."""
    stated = re.fullmatch(r"[usf]\d(be|le)", type_text(node))
    is_big = stated[1] == "be" if stated else memory.endian == "big"
    return ["big", "little"] if is_big else ["little", "big"]


def _number(node: Node, old: bytes, order: Order, text: str) -> bytes | None:
    if isinstance(node.value, float):
        return _float(node.value, old, order, text)
    mask = int.from_bytes(node.mask or b"\xff" * len(old), order)
    lowest, bits, word = mask & -mask, mask.bit_count(), int.from_bytes(old, order)
    if not isinstance(node.value, int) or not mask or mask != ((1 << bits) - 1) * lowest:
        return None
    stored = (word & mask) // lowest
    if node.value not in (stored, stored - (1 << bits)):
        return None
    kind = type_text(node)[:1] if re.fullmatch(r"[usb]\d+(be|le)?", type_text(node)) else ""
    allowed = range(0 if kind in ("u", "b") else -(1 << (bits - 1)), 1 << (bits - (kind == "s")))
    if (number := _integer(text)) not in allowed:
        raise UsageError(f"{node.name} holds a number from {allowed[0]:,} to {allowed[-1]:,}")
    return ((word & ~mask) | ((number * lowest) & mask)).to_bytes(len(old), order)


def _integer(text: str) -> int:
    word = text.strip().lower().replace(",", "")
    if word in ("true", "false"):
        return int(word == "true")
    return -parse_address(word[1:]) if word.startswith("-") else parse_address(word)


def _float(value: float, old: bytes, order: Order, text: str) -> bytes | None:
    if len(old) not in _FLOAT_CODES:
        return None
    code = (">" if order == "big" else "<") + _FLOAT_CODES[len(old)]
    try:
        return struct.pack(code, float(text)) if struct.pack(code, value) == old else None
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is no number that a float of {8 * len(old)} bits holds") from None


def _text(node: Node, old: bytes, value: str, text: str) -> bytes | None:
    """A shorter one is padded as the old was, or with zeros."""
    for encoding in _ENCODINGS:
        stored = value.encode(encoding, "replace")
        if old.startswith(stored) and (padding := old[len(stored) :])[:1] in (b"", b"\0", b" "):
            try:
                new = text.encode(encoding)
            except UnicodeError:
                raise UsageError(f"{node.name} is in {encoding}, which lacks some of these characters") from None
            room = len(old) - (type_text(node) == "strz")
            if len(new) > room:
                raise UsageError(f"{node.name} has room for {plural(room, 'byte')}, and this takes {len(new):,}")
            return new.ljust(len(old), padding[:1] or b"\0")
    return None


def _same_length(new: bytes, node: Node) -> bytes:
    if len(new) != node.size:
        raise UsageError(f"{node.name} has {plural(node.size or 0, 'byte')}, not {len(new):,}")
    return new
