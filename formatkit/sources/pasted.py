"""Bytes typed or pasted as hex."""

from __future__ import annotations

import re

from formatkit.errors import UsageError
from formatkit.model.source import Settings, Source
from formatkit.sources.raw import raw_bytes

_SEPARATORS = re.compile(r"[\s,;{}\[\]]+|(?=\\x)")
_PREFIXED_DIGITS = re.compile(r"(0x|\\x)?([0-9a-f]+)")


def open_hex(text: str, settings: Settings) -> Source:
    data = b"".join(_parse(word) for word in _SEPARATORS.split(text.lower()) if word)
    if not data:
        raise UsageError("no bytes follow hex:; write them as in hex:00ff or 'hex:0x00, 0xff'")
    source = raw_bytes(data, settings)
    source.name = "the pasted hex"
    return source


def _parse(word: str) -> bytes:
    shown = word if len(word) <= 24 else f"{word[:20]}…"
    if not (match := _PREFIXED_DIGITS.fullmatch(word)):
        raise UsageError(f"{shown!r} is not hex; paste the bytes alone, with no addresses or text beside them")
    prefix, digits = match.groups()
    if prefix and len(digits) == 1:
        return bytes([int(digits, 16)])
    if len(digits) % 2:
        raise UsageError(f"{shown!r} has an odd number of hex digits; each byte takes two")
    return bytes.fromhex(digits)
