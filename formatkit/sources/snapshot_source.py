"""A snapshot as an input, and the questions that it answers as its original would, though it has so few bytes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from formatkit.memory.regions import Region
from formatkit.model.source import Source

NOT_KEPT = "left out of the snapshot"


class NamedRange(NamedTuple):
    """A function or a variable, at its address in the process."""

    start: int
    size: int
    name: str


class SnapshotSource(Source):
    """`outline` has the regions of the original, and `symbols` those that were looked up in it. Both are in order."""

    outline: Sequence[Region] = ()
    symbols: Sequence[NamedRange] = ()


def mapping_at(source: Source, address: int) -> Region | None:
    """The region that holds an address. A snapshot's own are only the runs of bytes that it kept of one."""
    if isinstance(source, SnapshotSource):
        index = bisect_right(source.outline, address, key=attrgetter("start")) - 1
        if index >= 0 and address < source.outline[index].end:
            return source.outline[index]
    return source.memory.region_at(address)


def first_undumped(source: Source, addresses: range) -> int | None:
    """The first of these addresses that the dump lacks or, for a snapshot, that its original did."""
    address = addresses.start
    while address < addresses.stop:
        address += source.memory.present(address, addresses.stop - address)
        if address == addresses.stop:
            break
        region = mapping_at(source, address)
        if region is None or region.why_missing != NOT_KEPT:
            return address
        address = region.end
    return None


def stored_symbol(source: Source, address: int) -> NamedRange | None:
    """The innermost of a snapshot's symbols that contains an address."""
    symbols = source.symbols if isinstance(source, SnapshotSource) else []
    below = symbols[: bisect_right(symbols, address, key=attrgetter("start"))]
    return next((symbol for symbol in reversed(below) if address < symbol.start + symbol.size), None)
