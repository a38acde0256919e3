"""Where the ROM classes are: packed in their segments, and behind the RAM classes."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

from formatkit import BadDataError, FaultError, Finding, Input
from formatkit.jvm.j9.ram import all_ram_classes
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.rom import RomClass, RomReader
from formatkit.jvm.j9.segments import Segment, class_segments


@dataclass
class RomClasses:
    """All ROM classes, in address order.

    `misfits` are the addresses of those whose romSize is wrong, and `strays` those at which a RAM class
    points though no ROM class is there.
    """

    classes: list[RomClass] = field(default_factory=list)
    misfits: set[int] = field(default_factory=set)
    strays: set[int] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)


def all_rom_classes(input: Input) -> RomClasses:
    """For `input.cached`."""
    reader, segments, report = input.cached(RomReader), input.cached(class_segments), Report(input)
    used = sorted({ram.rom_class for ram in input.cached(all_ram_classes).classes})
    index = RomClasses()
    for segment in segments.rom:
        known = used[bisect_left(used, segment.base) : bisect_left(used, segment.alloc)]
        classes, end = _walk(reader, segment.base, segment.alloc)
        if end == segment.alloc:
            index.classes += classes
            index.strays |= set(known).difference(rom.address for rom in classes)
        else:
            starts = sorted({segment.base, *known})
            for start, limit in zip(starts, [*starts[1:], segment.alloc], strict=True):
                _salvage(reader, start, limit, index, report)
    # The primitive types are in no ROM segment.
    for address in used:
        if not segment_of(input, address):
            _add_loose(reader, address, index, report)
    index.classes = sorted(set(index.classes))
    index.findings = [*segments.findings, *report.findings]
    return index


def segment_of(input: Input, address: int) -> Segment | None:
    segments = input.cached(class_segments).rom
    after = bisect_right(segments, address, key=lambda segment: segment.base)
    return segments[after - 1] if after and address < segments[after - 1].alloc else None


def class_around(input: Input, address: int) -> RomClass | None:
    """The ROM class that holds an address. Where its segment is sound, no other is read."""
    segment = segment_of(input, address)
    classes, end = _walk(input.cached(RomReader), segment.base, segment.alloc) if segment else ([], 0)
    if not segment or end != segment.alloc:
        classes = input.cached(all_rom_classes).classes
    after = bisect_right(classes, address, key=lambda rom: rom.address)
    return next((rom for rom in classes[after - 1 : after] if address == rom.address or address in rom.extent), None)


def _walk(reader: RomReader, address: int, limit: int) -> tuple[list[RomClass], int]:
    """The classes that follow each other from an address, and where they end: at `limit`, if all is well."""
    classes = []
    while address < limit:
        try:
            rom = reader.read(address)
        except FaultError:
            break
        if not reader.header_size <= rom.size <= limit - address or rom.size % 4:
            break
        classes.append(rom)
        address += rom.size
    return classes, address


def _salvage(reader: RomReader, start: int, limit: int, index: RomClasses, report: Report) -> None:
    """Read a damaged segment from one place at which a class is known to start, up to the next."""
    classes, end = _walk(reader, start, limit)
    index.classes += classes
    if end == limit or not (broken := report.attempt("a ROM class", None, reader.read, end)):
        return
    # What has no name is no class: the size of the one before it is too small.
    if classes and not _has_name(reader, broken):
        broken = classes[-1]
    index.classes.append(broken)
    index.misfits.add(broken.address)
    message = f"romSize is {broken.size:,}, but no class follows there; the next known one, or the end, is {limit:#x}"
    report.add(Finding("error", message, broken.address, reader.field_address(broken, "romSize"), 4))


def _add_loose(reader: RomReader, address: int, index: RomClasses, report: Report) -> None:
    try:
        rom = reader.read(address)
    except FaultError as error:
        if error.reason == "missing":
            report.fault(error, "a ROM class")
            return
        rom = None
    if rom and _has_name(reader, rom):
        index.classes.append(rom)
    else:
        index.strays.add(address)


def _has_name(reader: RomReader, rom: RomClass) -> bool:
    try:
        return bool(rom.name_at and reader.valid_text(rom.name_at))
    except (BadDataError, FaultError) as error:
        return isinstance(error, FaultError) and error.reason == "missing"
