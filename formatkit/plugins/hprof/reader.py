"""Quick walks over a dump's records and sub-records, as services/heapDumper.cpp lays them out."""

from __future__ import annotations

import struct
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from formatkit import BadDataError, Finding, Input, byte_count, plural
from formatkit.jvm import decode_name
from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

FILE_HEADER = struct.Struct(">19sIQ")
RECORD_HEADER = struct.Struct(">BII")

UTF8, LOAD_CLASS, UNLOAD_CLASS, FRAME, TRACE, ALLOC_SITES, HEAP_SUMMARY = range(1, 8)
START_THREAD, END_THREAD, HEAP_DUMP, CPU_SAMPLES, CONTROL_SETTINGS = range(0x0A, 0x0F)
HEAP_DUMP_SEGMENT, HEAP_DUMP_END = 0x1C, 0x2C
CLASS_DUMP, INSTANCE_DUMP, OBJ_ARRAY_DUMP, PRIM_ARRAY_DUMP = range(0x20, 0x24)

OBJECT, CHAR, BYTE = 2, 5, 8
PRIMITIVES = {4: "?", 5: "H", 6: "f", 7: "d", 8: "b", 9: "h", 10: "i", 11: "q"}
"""For each type, its code in the struct module."""

_VERSIONS = {b"JAVA PROFILE 1.0.1\0": "1.0.1", b"JAVA PROFILE 1.0.2\0": "1.0.2"}
# What each record's body starts with, and what follows the tag of each root. P stands for an id.
_BODIES = {
    UTF8: "P", LOAD_CLASS: "IPIP", UNLOAD_CLASS: "I", FRAME: "PPPPIi", TRACE: "III", ALLOC_SITES: "HfIIQQI",
    HEAP_SUMMARY: "IIQQ", START_THREAD: "IPIPPP", END_THREAD: "I", HEAP_DUMP: "", CPU_SAMPLES: "II",
    CONTROL_SETTINGS: "IH", HEAP_DUMP_SEGMENT: "", HEAP_DUMP_END: "",
}  # fmt: skip
_ROOTS = {0xFF: "P", 1: "PP", 2: "PIi", 3: "PIi", 4: "PI", 5: "P", 6: "PI", 7: "P", 8: "PII"}
# Which field of a record's body has the id of its name.
_NAME_FIELDS = {LOAD_CLASS: 3, FRAME: 1, START_THREAD: 3}
_RESULTS = (HEAP_DUMP, HEAP_DUMP_END, ALLOC_SITES, CPU_SAMPLES)

# The walk of the records leaps over segments, so it reads little at a time.
_RECORDS_STEP = 16 << 10
_SUB_RECORDS_STEP = 2 << 20
_LONGEST_HEAD = 25
"""The most bytes that it takes to tell the size of a sub-record, but for a class's."""


class ClassDump(NamedTuple):
    """`fields` are the id of the name, and the type, of each of its own instance fields."""

    id: int
    super_id: int
    static_size: int
    fields: list[tuple[int, int]]
    end: int


class Stretch(NamedTuple):
    """Sub-records that follow each other from `at` to `end`. The head of each is in `data`, at one of the `starts`.

    `classes` has those that are classes, and `finding` says why no more of the segment can be read.
    """

    at: int
    end: int
    data: bytes
    starts: list[int]
    classes: list[ClassDump]
    finding: Finding | None


class Dump:
    """An index of the records, as far as they can be read. BadDataError if the header can't be."""

    def __init__(self, input: Input, start: int) -> None:
        self.memory, self._progress, self._limits = input.memory, input.progress, input.limits
        self.start = start
        self.end = self.start + self.memory.present(self.start)
        if self.start + FILE_HEADER.size > self.end:
            raise BadDataError(f"the header is cut short after {plural(self.end - self.start, 'byte')}")
        version, id_size, timestamp = FILE_HEADER.unpack(self.memory.read(self.start, FILE_HEADER.size))
        if version not in _VERSIONS:
            stated = decode_name(version.rstrip(b"\0"))
            raise BadDataError(f"the version is {stated!r}, and not 1.0.1 or 1.0.2", self.start, len(version))
        if id_size not in (4, 8):
            raise BadDataError(f"an id is said to have {id_size:,} bytes, and not 4 or 8", self.start + len(version), 4)
        self.version: str = _VERSIONS[version]
        self.id_size: int = id_size
        self.timestamp: int = timestamp
        self.codes = PRIMITIVES | {OBJECT: "Q" if id_size == 8 else "I"}
        self.widths = {type: struct.calcsize(f">{code}") for type, code in self.codes.items()}
        self._bodies = {tag: self._layout(codes) for tag, codes in _BODIES.items()}
        self.addresses, self.tags, self.times, self.lengths = array("Q"), bytearray(), array("I"), array("I")
        self.findings: list[Finding] = []
        self._index_records()

    def numbers_of(self, *tags: int) -> list[int]:
        """The positions in the index of the records with these tags."""
        numbers: list[int] = np.flatnonzero(np.isin(np.frombuffer(self.tags, np.uint8), tags)).tolist()
        return numbers

    def number_at(self, address: int) -> int | None:
        number = bisect_right(self.addresses, address) - 1
        return number if number >= 0 and address < self.body(number).stop else None

    def body(self, number: int) -> range:
        """The addresses of as much of a record's body as the file has."""
        start = self.addresses[number] + RECORD_HEADER.size
        return range(start, min(start + self.lengths[number], self.end))

    def text_of(self, number: int) -> str | None:
        """A string's own text, or the name that another record has."""
        tag = self.tags[number]
        if tag == UTF8:
            length, body = self.lengths[number] - self.id_size, self.body(number)
            is_readable = 0 <= length <= self._limits.string and len(body) == self.lengths[number]
            return decode_name(self.memory.read(body.start + self.id_size, length)) if is_readable else None
        fields = self._fields(number) if tag in _NAME_FIELDS else None
        return self.string(fields[_NAME_FIELDS[tag]]) if fields else None

    def string(self, id: int) -> str | None:
        ids, numbers = self._strings
        position = int(ids.searchsorted(np.uint64(id)))
        return self.text_of(int(numbers[position])) if position < len(ids) and ids[position] == id else None

    def class_name(self, id: int) -> str | None:
        return self.string(self._classes[0][id]) if id in self._classes[0] else None

    def class_name_by_serial(self, serial: int) -> str | None:
        return self.string(self._classes[1][serial]) if serial in self._classes[1] else None

    def instance_fields(self, class_id: int) -> list[tuple[int, int]] | None:
        """The id of the name, and the type, of each value in an instance. None unless all its classes are at hand."""
        fields, seen = [], set()
        while class_id:
            if class_id in seen or (found := self._leading_classes.get(class_id)) is None:
                return None
            seen.add(class_id)
            fields += found.fields
            class_id = found.super_id
        return fields

    def heap(self) -> Iterator[Stretch]:
        """All sub-records. Damage ends only its own segment."""
        for number in self.numbers_of(HEAP_DUMP, HEAP_DUMP_SEGMENT):
            for stretch in self.segment(number):
                self._progress("reading objects", stretch.at - self.start, self.end - self.start)
                yield stretch

    def segment(self, number: int) -> Iterator[Stretch]:
        body = self.body(number)
        at = body.start
        while at < body.stop:
            stretch = self._stretch(at, body.stop)
            # In a segment that is cut, the last one's fault only follows from that.
            if stretch.finding and len(body) < self.lengths[number]:
                stretch = stretch._replace(finding=replace(stretch.finding, severity="warning"))
            yield stretch
            at = body.stop if stretch.finding else stretch.end

    def _index_records(self) -> None:
        at, end, data, data_at = self.start + FILE_HEADER.size, self.end, b"", 0
        least = {tag: layout.size for tag, layout in self._bodies.items()}
        too_short = array("Q")
        try:
            while at < end:
                if at + RECORD_HEADER.size > data_at + len(data):
                    self._progress("reading records", at - self.start, end - self.start)
                    self._limits.require("count", len(self.tags), "the number of records", at)
                    data, data_at = self.memory.read(at, min(_RECORDS_STEP, end - at)), at
                    if len(data) < RECORD_HEADER.size:
                        raise BadDataError(f"the dump is cut short at {end:#x}, in the header of a record")
                tag, time, length = RECORD_HEADER.unpack_from(data, at - data_at)
                if tag not in least:
                    raise BadDataError(
                        f"the tag {tag:#x} is unknown, so the last {byte_count(end - at)} can't be read", at, 1
                    )
                if length < least[tag]:
                    too_short.append(at)
                self.addresses.append(at)
                self.tags.append(tag)
                self.times.append(time)
                self.lengths.append(length)
                at += RECORD_HEADER.size + length
            self._check_end(at)
        except BadDataError as error:
            self.findings.append(Finding.from_error(error, at=self.addresses[-1] if at > end else None))
        if too_short:
            message = f"{plural(len(too_short), 'record is', 'records are')} too short for the tag, from this one on"
            self.findings.append(Finding("error", message, too_short[0]))

    def _check_end(self, stated_end: int) -> None:
        """A cut between two records shows only in what is lacking."""
        if stated_end > self.end:
            lost = byte_count(stated_end - self.end)
            raise BadDataError(f"the dump is cut short at {self.end:#x}, {lost} before its last record ends")
        if self.tags.rfind(HEAP_DUMP_SEGMENT) > self.tags.rfind(HEAP_DUMP_END):
            raise BadDataError(f"the dump is cut short at {self.end:#x}: no heap_dump_end follows its segments")
        if not any(tag in self.tags for tag in _RESULTS):
            raise BadDataError(f"the dump is cut short at {self.end:#x}, before any heap dump or profile")

    def _stretch(self, at: int, end: int) -> Stretch:
        """This loop runs for every object, so it finds only where each starts."""
        data = self.memory.read(at, min(_SUB_RECORDS_STEP, end - at))
        # At the segment's end, padding lets a head that is cut be read, and then be found too long.
        is_last = at + len(data) == end
        stop = len(data) if is_last else len(data) - _LONGEST_HEAD
        data += bytes(_LONGEST_HEAD * is_last)
        id_size, primitives = self.id_size, {type: self.widths[type] for type in PRIMITIVES}
        roots = {tag: 1 + self._layout(codes).size for tag, codes in _ROOTS.items()}
        # Each object has a tag, its id and the serial of a trace, and then its own fields.
        common = 1 + id_size + 4
        instance = struct.Struct(f">{common + id_size}xI")
        object_array = struct.Struct(f">{common}xI{id_size}x")
        primitive_array = struct.Struct(f">{common}xIB")
        starts, classes, position, finding = list[int](), [], 0, None
        try:
            while position < stop:
                tag = data[position]
                if tag == INSTANCE_DUMP:
                    size = instance.size + instance.unpack_from(data, position)[0]
                elif tag == PRIM_ARRAY_DUMP:
                    length, type = primitive_array.unpack_from(data, position)
                    if type not in primitives:
                        raise BadDataError(f"its elements have the unknown type {type}")
                    size = primitive_array.size + length * primitives[type]
                elif tag == OBJ_ARRAY_DUMP:
                    size = object_array.size + id_size * object_array.unpack_from(data, position)[0]
                elif tag == CLASS_DUMP:
                    classes.append(self._class_dump(at + position, end))
                    size = classes[-1].end - (at + position)
                elif tag in roots:
                    size = roots[tag]
                else:
                    raise BadDataError(f"its tag {tag:#x} is unknown", at + position, 1)
                if position + size > end - at:
                    raise _overrun(end)
                starts.append(position)
                position += size
        except BadDataError as error:
            what = f"the last {byte_count(end - at - position)} of a segment can't be read, from this sub-record on"
            finding = Finding.from_error(error, what, at + position)
        return Stretch(at, at + position, data, starts, classes, finding)

    def _class_dump(self, at: int, end: int) -> ClassDump:
        def take(codes: str) -> tuple[int, ...]:
            nonlocal at
            layout = self._layout(codes)
            at += layout.size
            if at > end:
                raise _overrun(end)
            return layout.unpack(self.memory.read(at - layout.size, layout.size))

        def width_of(type: int) -> int:
            if type not in self.widths:
                raise BadDataError(f"one of its fields has the unknown type {type}", at - 1, 1)
            return self.widths[type]

        def skip_values(key: str) -> int:
            """Pass a count and so many keys, each with a type and a value. Returns the bytes of the values."""
            nonlocal at
            total = 0
            for _ in range(*take("H")):
                width = width_of(take(f"{key}B")[1])
                at += width
                total += width
            return total

        _, id, _, super_id, *_ = take("BPIPPPPPPI")
        skip_values("H")
        static_size = skip_values("P")
        fields = []
        for _ in range(*take("H")):
            name_id, type = take("PB")
            width_of(type)
            fields.append((name_id, type))
        return ClassDump(id, super_id, static_size, fields, at)

    @cached_property
    def _strings(self) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
        """The ids of the strings in rising order, and the number of each one's record. There may be millions."""
        numbers = np.flatnonzero(np.frombuffer(self.tags, np.uint8) == UTF8)
        addresses = np.frombuffer(self.addresses, np.uint64)[numbers] + RECORD_HEADER.size
        ids, is_read = self.memory.gather(addresses, f">u{self.id_size}")
        ids, numbers = ids[is_read].astype(np.uint64), numbers[is_read]
        order = np.argsort(ids, kind="stable")
        return ids[order], numbers[order]

    @cached_property
    def _classes(self) -> tuple[dict[int, int], dict[int, int]]:
        """The id of each class's name, by the class's id and by its serial."""
        loaded = list(filter(None, map(self._fields, self.numbers_of(LOAD_CLASS))))
        return {id: name for _, id, _, name in loaded}, {serial: name for serial, _, _, name in loaded}

    @cached_property
    def _leading_classes(self) -> dict[int, ClassDump]:
        """HotSpot writes all classes before any object. To find later ones would take a walk of the whole heap."""
        classes: dict[int, ClassDump] = {}
        for stretch in self.heap():
            classes |= {found.id: found for found in stretch.classes}
            if any(stretch.data[start] == INSTANCE_DUMP for start in stretch.starts):
                break
        return classes

    def _fields(self, number: int) -> tuple[int, ...] | None:
        layout, body = self._bodies[self.tags[number]], self.body(number)
        return layout.unpack(self.memory.read(body.start, layout.size)) if len(body) >= layout.size else None

    def _layout(self, codes: str) -> struct.Struct:
        return _layout(codes, self.codes[OBJECT])


@cache
def _layout(codes: str, id_code: str) -> struct.Struct:
    return struct.Struct(">" + codes.replace("P", id_code))


def _overrun(end: int) -> BadDataError:
    return BadDataError(f"it runs past {end:#x}")
