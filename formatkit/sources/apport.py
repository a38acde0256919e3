"""Ubuntu's crash reports, which hold the compressed core as base64 under the key CoreDump."""

from __future__ import annotations

import binascii
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from formatkit.model.source import Opening, Source
from formatkit.sources.raw import raw_file
from formatkit.sources.sparse import PIECE_SIZE
from formatkit.sources.unpacking import CUT_SHORT, BrokenStream, open_packed

_NO_CORE = "an apport report with no core in it; open the whole report from /var/crash, or take a core with `gcore PID`"


def open_report(path: Path, opening: Opening) -> Source:
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(PIECE_SIZE), b"")
        if not any(line.rstrip() == b"CoreDump: base64" for line in lines):
            return raw_file(path, opening.settings, _NO_CORE)
        return open_packed(path, "apport", _decoded(file, path.stat().st_size, opening), opening)


def _decoded(file: BinaryIO, size: int, opening: Opening) -> Iterator[bytes]:
    """The value goes on in lines that start with a space. Each is padded by itself, and may be of any length."""
    digits, line_starts = b"", True
    while (part := file.readline(PIECE_SIZE)) and (part.startswith(b" ") or not line_starts):
        opening.progress("unpacking", file.tell(), size)
        digits, line_starts = digits + part.strip(), part.endswith(b"\n")
        whole = len(digits) - len(digits) % 4
        try:
            yield binascii.a2b_base64(digits[:whole], strict_mode=True)
        except binascii.Error as error:
            raise BrokenStream(f"damaged ({error})") from None
        digits = digits[whole:]
    if digits:
        raise BrokenStream(CUT_SHORT)
