"""What all containers share: unpack once, within the limits, and open what comes out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from formatkit.errors import BadDataError, InputError, LimitError
from formatkit.limits import Limits
from formatkit.model.source import Lack, Opening, Source
from formatkit.model.text import byte_count
from formatkit.sources import cache, elf, signatures
from formatkit.sources.raw import raw_file
from formatkit.sources.sparse import PIECE_SIZE, in_whole_pieces, write_sparsely

_MOST_LAYERS = 4

CUT_SHORT = "cut short"


class BrokenStream(Exception):
    """Ends the pieces of a container before their time. Its text completes "the data is"."""


def open_packed(path: Path, packing: str, pieces: Iterable[bytes], opening: Opening, member: str = "") -> Source:
    """Open what `pieces`, which are read only if the cache lacks them, make up. What survives damage is used."""
    if opening.layers >= _MOST_LAYERS:
        raise LimitError(f"the input is packed more than {_MOST_LAYERS} times over; unpack the outer layers yourself")
    origin = f"{path.absolute()}: {member}" if member else str(path.absolute())
    with unpacked(cache.member_key(cache.key_of(path), member), origin, pieces, opening) as entry:
        if entry.damage and not entry.size:
            return raw_file(path, opening.settings, f"{packing} data that is {entry.damage}; get the file again")
        with entry.path.open("rb") as file:
            _size_check(file.read(PIECE_SIZE), opening.settings.limits)(entry.size)
        source = opening.open_file(entry.path, replace(opening, layers=opening.layers + 1))
    source.path = path
    source.packing.insert(0, packing)
    if entry.damage:
        doubt = "" if entry.damage == CUT_SHORT else ", and the bytes before may be wrong"
        what = f"the {packing} data is {entry.damage}: it stops after {byte_count(entry.size)}{doubt}"
        source.missing.insert(0, Lack(what, "get the file again"))
    return source


def unpacked(key: str, origin: str, pieces: Iterable[bytes], opening: Opening) -> AbstractContextManager[cache.Entry]:
    """The cache's file of these pieces."""

    def write(file: BinaryIO) -> str | None:
        damage: list[str] = []
        write_sparsely(within_limits(in_whole_pieces(_surviving(pieces, damage)), opening.settings.limits), file)
        return damage[0] if damage else None

    return cache.Cache().holding(key, origin, write, opening.progress)


def within_limits(pieces: Iterator[bytes], limits: Limits) -> Iterator[bytes]:
    """The pieces, up to the LimitError that stops them. The first must hold the file's headers."""
    head = next(pieces, b"")
    require, size = _size_check(head, limits), 0
    for piece in chain([head], pieces):
        require(size := size + len(piece))
        yield piece


def read_in_steps(
    read: Callable[[int], bytes], errors: tuple[type[Exception], ...], report: Callable[[], None]
) -> Iterator[bytes]:
    """All that a decompressor's `read` gives. Its `errors` become BrokenStream."""
    unreported = PIECE_SIZE
    try:
        while scrap := read(PIECE_SIZE):
            if (unreported := unreported + len(scrap)) >= PIECE_SIZE:
                unreported = 0
                report()
            yield scrap
    except EOFError:
        raise BrokenStream(CUT_SHORT) from None
    except errors as error:
        # A fault of the disk says nothing of the data, and must not be remembered as damage.
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"cannot read the input: {error.strerror}") from error
        raise BrokenStream(f"damaged ({error})") from None


def _surviving(pieces: Iterable[bytes], damage: list[str]) -> Iterator[bytes]:
    try:
        yield from pieces
    except BrokenStream as broken:
        damage.append(str(broken))


def _size_check(head: bytes, limits: Limits) -> Callable[[int], None]:
    """Only a dump, or what may hold one, can be huge. A core's headers say how huge, so a bomb is refused early."""
    core_size: int | None = 0
    if signatures.packing_of(head) or head.startswith(signatures.HEAP_DUMP):
        core_size = None
    elif elf.is_core(head):
        with suppress(BadDataError):
            core_size = elf.stated_size(head)

    def require(size: int) -> None:
        limits.require("unpacked", max(size, core_size or 0), "the unpacked size")
        if core_size is not None:
            limits.require("raw", size - core_size, "the size of the unpacked data that is no core")

    return require
