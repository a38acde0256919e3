"""Numbers as people type them, and values as people read them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from formatkit import lazy
from formatkit.errors import UsageError

_INTEGER = re.compile(r"[+-]?(0x[0-9a-f]+|0b[01]+|0o[0-7]+|[0-9]{1,40})")
_PRINTABLE_ASCII = range(0x20, 0x7F)
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")

_close_matches = lazy.function("difflib:get_close_matches")


def parse_integer(text: str) -> int:
    """A decimal number, or one after 0x, 0o or 0b."""
    digits = text.strip().lower().replace("_", "")
    if not _INTEGER.fullmatch(digits):
        hint = f"; for hex, write 0x{digits}" if re.fullmatch("[0-9a-f]+", digits) else ""
        raise UsageError(f"{text!r} is not a number{hint}")
    return int(digits, 10 if digits.lstrip("+-").isdecimal() else 0)


def parse_address(text: str) -> int:
    """An address, or a sum such as 0x7f00+16-0x8."""
    if re.fullmatch("0[0-9]+", bare := text.strip()):
        raise UsageError(f"{bare} could be decimal or hex; write 0x{bare}, or leave out the leading zeros")
    terms = re.split("(?<=.)(?=[+-])", re.sub(r"\s*([+-])\s*", r"\1", bare))
    address = sum(map(parse_integer, terms))
    if not 0 <= address < (1 << 64):
        raise UsageError(f"{bare} lies outside the 64-bit address space")
    return address


def printable(text: str) -> str:
    """`text` with escapes in place of all that a terminal or a widget would act on or hide."""
    if text.isprintable():
        return text
    escapes = {ord(char): char.encode("unicode_escape").decode() for char in set(text) if not char.isprintable()}
    return text.translate(escapes)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message that offers the one of `known` which is closest to `word`; empty if none is close."""
    close = _close_matches(word, known, 1)
    return f"; did you mean {close[0]}?" if close else ""


def byte_count(size: int) -> str:
    """A size such as "12 bytes" or "1.5 MiB"."""
    unit = min(max(0, size.bit_length() - 1) // 10, len(_UNITS) - 1)
    return f"{size / 1024**unit:.1f} {_UNITS[unit]}" if unit else plural(size, "byte")


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """A count with its noun, such as "1 frame" or "2,000 frames"."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def hex_lines(data: bytes, absent: bytes | None, width: int) -> Iterator[str]:
    """Bytes as hex digits and as letters, `width` a line. `absent` has a 1 for each byte that is not there."""
    for start in range(0, len(data), width):
        line = [None if absent and absent[index] else data[index] for index in range(len(data))[start : start + width]]
        digits = " ".join("--" if byte is None else f"{byte:02x}" for byte in line)
        letters = "".join(chr(byte) if byte and byte in _PRINTABLE_ASCII else "." for byte in line)
        yield f"{digits.ljust(3 * width - 1)}  {letters}"
