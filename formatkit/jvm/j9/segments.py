"""The memory segments in which the VM keeps its classes."""

from __future__ import annotations

from typing import NamedTuple

from formatkit import Finding, Input
from formatkit.jvm.j9.reading import Record
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.vm import require_vm

_RAM_CLASSES = 0x10000
_ROM_CLASSES = 0x20000


class Segment(NamedTuple):
    """[base, alloc) is the part that is in use."""

    address: int
    type: int
    base: int
    alloc: int
    loader: int


class Segments(NamedTuple):
    """The segments of each kind, in address order."""

    ram: list[Segment]
    rom: list[Segment]
    findings: list[Finding]


def class_segments(input: Input) -> Segments:
    """For `input.cached`."""
    vm, report = require_vm(input), Report(input)
    found: list[Segment] = []
    with report.reading("the class segments"):
        record = Record(vm.layouts, "J9MemorySegment", ("type", "heapBase", "heapAlloc", "classLoader"))
        first = vm.layouts.read(vm.read("classMemorySegments"), "J9MemorySegmentList", "nextSegment")
        found.extend(Segment(at, *record.read(at)) for at in vm.linked(first, "J9MemorySegment", "nextSegment"))
    found.sort(key=lambda segment: segment.base)
    ram, rom = ([segment for segment in found if segment.type & kind] for kind in (_RAM_CLASSES, _ROM_CLASSES))
    return Segments(ram, rom, report.findings)
