"""Bytes typed or pasted as hex, bare or with offsets as xxd, hexdump, gdb, hs_err and a VerifyError print them."""

from __future__ import annotations

import re
from dataclasses import replace

from formatkit.errors import UsageError
from formatkit.memory.watch import Endian
from formatkit.model.source import Settings, Source
from formatkit.sources.raw import raw_bytes

_SEPARATORS = re.compile(r"[\s,;{}\[\]]+|(?=\\x)")
_PREFIXED_DIGITS = re.compile(r"(0x|\\x)?([0-9a-f]+)")
# An offset has a colon, after any <symbol+4> of gdb's. hexdump -C has none, but eight digits and a text column.
_OFFSET = re.compile(r"\s*(?:=>\s*)?(0x)?([0-9a-f]+)(?:\s*<.*?>)?:(?:\s+|$)", re.IGNORECASE)
_BARE_OFFSET = re.compile(r"\s*()([0-9a-f]{8})(?:  (?=.*\|\s*$)|\s*$)", re.IGNORECASE)
_GAP = re.compile(r"\s\s+")
_REPEAT = "*"
_WORD_DIGITS = 8


def open_hex(text: str, settings: Settings) -> Source:
    dump = _Dump(settings)
    lines = [line for line in _lines(text) if line.strip()]
    has_offsets = any(_OFFSET.match(line) or (_BARE_OFFSET.match(line) and "|" in line) for line in lines)
    data = dump.read(lines) if has_offsets else b"".join(_parse(word) for word in _words(text))
    if not data:
        raise UsageError("no bytes follow hex:; write them as in hex:00ff or 'hex:0x00, 0xff'")
    source = raw_bytes(data, replace(settings, base=dump.start if settings.base is None else settings.base))
    source.name = "the pasted hex"
    if dump.has_numbers and settings.endian is None:
        source.warnings.append("the paste has whole words, which are taken as little-endian; --endian says otherwise")
    return source


class _Dump:
    """Lines that each start with an offset. `has_numbers` says that some were words, and not bytes in order."""

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.limits
        self._endian: Endian = settings.endian or "little"
        self.start: int | None = None
        self.has_numbers = False

    def read(self, lines: list[str]) -> bytes:
        data, row, repeats = bytearray(), b"", False
        for line in lines:
            if line.strip() == _REPEAT:
                repeats = True
                continue
            if not (offset := _OFFSET.match(line) or _BARE_OFFSET.match(line)):
                # A heading, such as "Bytecode:", may come first.
                if self.start is None and ":" in line:
                    continue
                raise UsageError(f"{_shown(line.strip())!r} has no offset, as the other lines have")
            at = int(offset[2], 16)
            self.start = at if self.start is None else self.start
            gap = at - self.start - len(data)
            if repeats and row and gap > 0 and gap % len(row) == 0:
                self._limits.require("string", at - self.start, "the size of the pasted bytes")
                data += row * (gap // len(row))
            elif gap:
                expected = self.start + len(data)
                raise UsageError(f"the offset {at:#x} stands where {expected:#x} should; paste lines that follow on")
            row, repeats = self._row(line[offset.end() :], is_address=bool(offset[1])), False
            data += row
        return bytes(data)

    def _row(self, text: str, is_address: bool) -> bytes:
        """A column of text may look like hex, so it is known by being the text of the bytes before it."""
        for gap in _GAP.finditer(text):
            try:
                data = self._bytes(text[: gap.start()], is_address, self._endian)
            except UsageError:
                break
            if _is_text_of(data, text[gap.end() :]):
                return data
            other: Endian = "big" if self._endian == "little" else "little"
            if _is_text_of(self._bytes(text[: gap.start()], is_address, other), text[gap.end() :]):
                raise UsageError(f"the text beside the pasted words shows them {other}-endian; give --endian {other}")
        return self._bytes(text, is_address, self._endian)

    def _bytes(self, text: str, is_address: bool, endian: Endian) -> bytes:
        data = b""
        for word in _words(text):
            group = _parse(word)
            # gdb and hs_err print a word as a number. xxd and a VerifyError group bytes in their own order.
            is_number = len(group) > 1 and (word.startswith("0x") or (is_address and len(word) >= _WORD_DIGITS))
            self.has_numbers |= is_number
            data += int.from_bytes(group).to_bytes(len(group), endian) if is_number else group
        return data


def _is_text_of(data: bytes, column: str) -> bool:
    spelt = "".join(chr(byte) if 0x20 <= byte < 0x7F else "." for byte in data)
    return column.strip() in (spelt.strip(), f"|{spelt}|")


def _lines(text: str) -> list[str]:
    """A paste may have lost its line ends. Then each further offset starts a line."""
    lines = text.splitlines()
    return re.split(r"\s+(?=(?:0x)?[0-9a-fA-F]{7,}(?:\s*<\S*>)?:\s)", text) if len(lines) == 1 else lines


def _words(text: str) -> list[str]:
    return [word for word in _SEPARATORS.split(text.lower()) if word]


def _shown(text: str) -> str:
    return text if len(text) <= 24 else f"{text[:20]}…"


def _parse(word: str) -> bytes:
    if not (match := _PREFIXED_DIGITS.fullmatch(word)):
        raise UsageError(f"{_shown(word)!r} is not hex; paste bytes, alone or as xxd, hexdump -C or gdb prints them")
    prefix, digits = match.groups()
    if prefix and len(digits) == 1:
        return bytes([int(digits, 16)])
    if len(digits) % 2:
        raise UsageError(f"{_shown(word)!r} has an odd number of hex digits; each byte takes two")
    return bytes.fromhex(digits)
