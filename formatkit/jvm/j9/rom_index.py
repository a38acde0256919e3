"""Where the ROM classes are: packed in their segments, and behind the RAM classes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from formatkit import BadDataError, FaultError, Finding, Input
from formatkit.jvm.j9.ram import all_ram_classes
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.rom import RomClass, RomReader
from formatkit.jvm.j9.segments import Segment, class_segments


class RomClasses(NamedTuple):
    """All ROM classes in address order. `misfits` are the addresses of those whose romSize is wrong."""

    classes: list[RomClass]
    misfits: set[int]
    findings: list[Finding]


def all_rom_classes(input: Input) -> RomClasses:
    """For `input.cached`."""
    reader, segments, report = input.cached(RomReader), input.cached(class_segments), Report(input)
    report.add(*segments.findings)
    users = {ram.rom_class: ram.address for ram in input.cached(all_ram_classes).classes}
    known = sorted(users)
    found: dict[int, RomClass] = {}
    misfits: set[int] = set()
    for segment in segments.rom:
        for rom, misfit in _walk(reader, segment, known, report):
            found[rom.address] = rom
            if misfit:
                misfits.add(rom.address)
    # The primitive types are in no ROM segment.
    for address in sorted(users.keys() - found.keys()):
        if not segment_of(input, address):
            with report.reading(f"the ROM class of the J9Class at {users[address]:#x}"):
                found[address] = reader.read(address)
    return RomClasses(sorted(found.values()), misfits, report.findings)


def segment_of(input: Input, address: int) -> Segment | None:
    segments = input.cached(class_segments).rom
    index = bisect_right(segments, address, key=lambda segment: segment.base)
    return segments[index - 1] if index and address < segments[index - 1].alloc else None


def class_around(input: Input, address: int) -> RomClass | None:
    """The ROM class that holds an address. Where its segment is sound, no other is read."""
    if segment := segment_of(input, address):
        walked = _walk(input.cached(RomReader), segment, [], Report(input))
        if rom := next((rom for rom, _ in walked if address in rom.extent), None):
            return rom
    classes = input.cached(all_rom_classes).classes
    index = bisect_right(classes, address, key=lambda rom: rom.address)
    return next((rom for rom in classes[index - 1 : index] if address == rom.address or address in rom.extent), None)


def _walk(reader: RomReader, segment: Segment, known: Sequence[int], report: Report) -> Iterator[tuple[RomClass, bool]]:
    """A segment's classes, and whether each one's size is wrong. After damage it goes on at the next `known` one."""
    address = segment.base
    while address < segment.alloc:
        after = bisect_right(known, address)
        limit = min([segment.alloc, *known[after : after + 1]])
        is_known, following = bool(after) and known[after - 1] == address, limit
        with report.reading("a ROM class", address if is_known else None):
            rom = reader.read(address)
            if fits := _fits(reader, rom, limit, is_known):
                following = address + rom.size
            if fits or is_known:
                yield rom, not fits
            if not fits:
                problem = (
                    f"romSize is {rom.size:,}, but the next class or the segment's end is {limit - address:,} bytes on"
                )
                raise BadDataError(problem, reader.field_address(rom, "romSize"), 4)
        address = following


def _fits(reader: RomReader, rom: RomClass, limit: int, is_known: bool) -> bool:
    def plausible(size: int, room: int) -> bool:
        return reader.header_size <= size <= room and size % 4 == 0

    end = rom.address + rom.size
    if not plausible(rom.size, limit - rom.address):
        return False
    # A size that is too small shows in that no class follows. It is the class that is known to be one that is blamed.
    with suppress(FaultError):
        return end == limit or not is_known or plausible(reader.read(end).size, limit - end)
    return True
