"""Writes files in which runs of zeros take no space."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import BinaryIO

PIECE_SIZE = 1 << 20

_BLOCK = 32 << 10
_ZEROS = bytes(_BLOCK)


def write_sparsely(pieces: Iterable[bytes], file: BinaryIO) -> None:
    """Write a new file from its pieces, leaving a hole for each block of zeros."""
    size = written_to = 0
    for piece in pieces:
        for low in range(0, len(piece), _BLOCK):
            block = piece[low : low + _BLOCK]
            if not _ZEROS.startswith(block):
                if written_to != size + low:
                    file.seek(size + low)
                written_to = size + low + file.write(block)
        size += len(piece)
    file.truncate(size)


def in_whole_pieces(scraps: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes in pieces of at least PIECE_SIZE, but for the last, that end where blocks do."""
    held = bytearray()
    for scrap in scraps:
        held += scrap
        if len(held) >= PIECE_SIZE:
            whole = len(held) - len(held) % _BLOCK
            yield bytes(held[:whole])
            del held[:whole]
    if held:
        yield bytes(held)
