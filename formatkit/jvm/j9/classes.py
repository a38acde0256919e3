"""The VM's classes: the segments that hold them, each J9Class (a RAM class), and where the ROM classes are."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from formatkit.engine.input import Input
from formatkit.errors import BadDataError, FaultError, is_missing
from formatkit.jvm.damage import Damage, Found, Unreadable, behind, or_none
from formatkit.jvm.j9.fields import RAM_CLASS_FIELDS, SEGMENT_FIELDS
from formatkit.jvm.j9.pools import read_pool
from formatkit.jvm.j9.primitives import align
from formatkit.jvm.j9.rom import ClassFlag, RomClass, RomReader, rom_reader
from formatkit.jvm.j9.vm import Vm, require
from formatkit.jvm.vm import cached, linked_list, signed
from formatkit.model.finding import Finding
from formatkit.model.text import plural

REFERENCES = "instanceDescription"
LEAVES = "instanceLeafDescription"

_MEMORY_TYPE_RAM_CLASS = 0x10000
_MEMORY_TYPE_ROM_CLASS = 0x20000
_DESCRIPTION_TAG = 1
_EYECATCHER = 0x99669966
Kind = Literal["class", "interface", "array", "primitive"]

_FIELDS_OF_SOME_BUILDS = (
    "instanceLeafDescription",
    "selfReferencingField1",
    "selfReferencingField2",
    "classFlags",
    "subclassTraversalLink",
)
_DEPTH = 0xFFFF
_REPLACED = 0x4000000
_UNLOADING = 0x8000000
_MOST_DIMENSIONS = 255
# The bytes of a ROM segment up to which a walk costs less than an index.
_LARGEST_WALKED = 256 << 10
_KINDS: tuple[tuple[int, Kind], ...] = (
    (ClassFlag.ARRAY.value, "array"),
    (ClassFlag.PRIMITIVE.value, "primitive"),
    (ClassFlag.INTERFACE.value, "interface"),
)
_LETTERS = dict(zip(("boolean", "byte", "char", "short", "int", "long", "float", "double"), "ZBCSIJFD", strict=True))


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


@cached
def class_segments(vm: Vm) -> Segments:
    """The J9MemorySegments that hold classes."""
    damage, found, what = Damage(), [], "the class segments"
    with damage.reading(what):
        read = vm.layouts.reader("J9MemorySegment", SEGMENT_FIELDS)
        for address in _segment_addresses(vm, damage, what):
            fields = read(address)
            found.append(Segment(address, *(fields[name] for name in SEGMENT_FIELDS)))
    found.sort(key=lambda segment: segment.base)
    ram = [segment for segment in found if segment.type & _MEMORY_TYPE_RAM_CLASS]
    rom = [segment for segment in found if segment.type & _MEMORY_TYPE_ROM_CLASS]
    return Segments(ram, rom, damage.findings)


def _segment_addresses(vm: Vm, damage: Damage, what: str) -> Iterator[int]:
    """Those on the list, and then any others of the pool from which it takes them (vm/segment.c)."""
    owner, listed = vm.java_vm.classMemorySegments.cast("J9MemorySegmentList*"), set()
    end = owner.nextSegment
    for segment in vm.walk(end.cast("J9MemorySegment*"), "nextSegment", damage, what=what):
        end = segment.nextSegment
        listed.add(segment.address)
        yield segment.address
    # Damage to the pool is that pool's finding.
    pool = or_none(lambda: read_pool(vm.input, owner.segmentPool.value(), Damage()))
    if not pool or (pool.count or 0) <= len(listed) or not (lost := sorted(set(pool.elements()) - listed)):
        return
    if or_none(end.value) == 0:
        message = f"the list of class segments ends early, after {len(listed):,} of the {pool.count:,} in its pool"
        damage.add(Finding("error", message, None, end.address, end.type.size))
    yield from lost


class RamClass(NamedTuple):
    """A J9Class's words as they are stored. The last five are None in a build that lacks them."""

    address: int
    eyecatcher: int
    rom_class: int
    superclasses: int
    depth_and_flags: int
    loader: int
    size: int
    description: int
    lock_offset: int
    backfill_offset: int
    finalize_link_offset: int
    next: int
    leaf_description: int | None
    self_referencing_1: int | None
    self_referencing_2: int | None
    class_flags: int | None
    next_in_hierarchy: int | None

    @property
    def depth(self) -> int:
        return self.depth_and_flags & _DEPTH

    @property
    def state(self) -> str:
        if self.depth_and_flags & _UNLOADING:
            return "unloading"
        return "replaced" if self.depth_and_flags & _REPLACED else "loaded"

    def numbers(self, word_size: int) -> dict[str, int]:
        """The size and offsets that this build stores, signed, by the names of their fields."""
        numbers = {
            "totalInstanceSize": self.size,
            "lockOffset": self.lock_offset,
            "backfillOffset": self.backfill_offset,
            "finalizeLinkOffset": self.finalize_link_offset,
            "selfReferencingField1": self.self_referencing_1,
            "selfReferencingField2": self.self_referencing_2,
        }
        return {name: signed(word, 8 * word_size) for name, word in numbers.items() if word is not None}


class InstanceDescription(NamedTuple):
    """A bit for each of `slots` slots, as calculateInstanceDescription sets them (vm/description.c).

    Bit 0 is bit `shift` of the word at `at`: 1 in a tagged word, else 0.
    """

    bits: int
    slots: int
    at: int
    shift: int

    def bit(self, slot: int, word_size: int) -> tuple[int, int]:
        """The address of the word with a slot's bit, and that bit."""
        index, bit = divmod(slot + self.shift, 8 * word_size)
        return self.at + index * word_size, 1 << bit

    def size(self, word_size: int) -> int:
        """The bytes of the words that hold the bits."""
        return word_size if self.shift else align(self.slots, 8 * word_size) // 8

    def marked(self) -> list[int]:
        """The slots whose bit is set."""
        lowest_first = f"{self.bits:b}"[::-1][: self.slots]
        return [match.start() for match in re.finditer("1", lowest_first)]


class RamReader:
    """Reads each J9Class only once."""

    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.memory = vm.memory
        self.roms = rom_reader(vm)
        self.size = vm.layouts.struct("J9Class").size
        self._read_fields = vm.layouts.reader("J9Class", RAM_CLASS_FIELDS, _FIELDS_OF_SOME_BUILDS)
        self._classes: dict[int, RamClass] = {}

    def read(self, address: int) -> RamClass:
        return self._classes.get(address) or self.read_anew(address)

    def read_anew(self, address: int) -> RamClass:
        fields = self._read_fields(address)
        ram = self._classes[address] = RamClass._make(
            (address, *map(fields.get, RAM_CLASS_FIELDS + _FIELDS_OF_SOME_BUILDS))
        )
        return ram

    def field_address(self, ram: RamClass, field: str) -> int:
        return ram.address + self.vm.layouts.offset("J9Class", field)

    def has_eyecatcher(self, address: int) -> bool:
        """Whether a J9Class seems to start at an address. It only peeks."""
        stored = self.memory.peek(address + self.vm.layouts.offset("J9Class", "eyecatcher"), self.memory.word_size)
        return int.from_bytes(stored.data, self.memory.endian) == _EYECATCHER

    def check_eyecatcher(self, ram: RamClass) -> Finding | None:
        if ram.eyecatcher == _EYECATCHER:
            return None
        at, size = self.field_address(ram, "eyecatcher"), self.memory.word_size
        expected, found = f"{_EYECATCHER:#x}", f"{ram.eyecatcher:#x}"
        return Finding("error", "the eyecatcher is wrong", ram.address, at, size, expected, found)

    def description(self, ram: RamClass, field: str) -> InstanceDescription | None:
        """The bits behind REFERENCES or LEAVES; None in a build that keeps no leaf bits."""
        if (word := ram.description if field == REFERENCES else ram.leaf_description) is None:
            return None
        memory, at = self.memory, self.field_address(ram, field)
        self.vm.limits.require("count", ram.size, "the instance size", self.field_address(ram, "totalInstanceSize"))
        slots, width = ram.size // self.vm.reference_size, 8 * memory.word_size
        is_tagged, fits = bool(word & _DESCRIPTION_TAG), slots < width
        # Builds with value types leave a class without references tagged and empty, however large it is.
        if word == _DESCRIPTION_TAG or (is_tagged and fits):
            return InstanceDescription(word >> 1, slots, at, 1)
        if is_tagged or fits:
            form = "is tagged, but has no room for" if is_tagged else "is not tagged, though it has room for"
            raise BadDataError(f"it {form} the class's {slots:,} slots", at, memory.word_size)
        with behind(at, memory.word_size):
            words = memory.array(word, align(slots, width) // width, "word").astype(f"<u{memory.word_size}")
        return InstanceDescription(int.from_bytes(words.tobytes(), "little"), slots, word, 0)

    def superclass(self, ram: RamClass) -> int:
        """The parent's address; 0 for none."""
        return self.memory.word(ram.superclasses + (ram.depth - 1) * self.memory.word_size) if ram.depth else 0

    def kind(self, ram: RamClass) -> Kind:
        modifiers = self.roms.read(ram.rom_class).modifiers
        return next((kind for flag, kind in _KINDS if modifiers & flag), "class")

    def name(self, ram: RamClass) -> str:
        """Arrays share their ROM classes, so their names are made from their leaf types."""
        if self.kind(ram) != "array":
            return self._rom_name(ram)
        leaf, stored = self.leaf_type(ram), self.vm.object("J9ArrayClass", ram.address).arity
        if not 0 < (arity := stored.value()) <= _MOST_DIMENSIONS:
            raise BadDataError(f"an array can't have {arity:,} dimensions", stored.address, stored.type.size)
        name = self._rom_name(leaf)
        return "[" * arity + (_LETTERS.get(name, name) if self.kind(leaf) == "primitive" else f"L{name};")

    def leaf_type(self, array: RamClass) -> RamClass:
        pointer = self.vm.object("J9ArrayClass", array.address).leafComponentType
        with behind(pointer.address, pointer.type.size):
            return self.read(pointer.value())

    def _rom_name(self, ram: RamClass) -> str:
        return self.roms.text(self.roms.read(ram.rom_class).name_at)


def ram_reader(vm: Vm) -> RamReader:
    """The reader that all share."""
    return vm.cached(RamReader, keeps_reading=True)


@cached
def all_ram_classes(vm: Vm) -> Found[RamClass]:
    """Every RAM class, in address order, from each segment's list as in allClassesNextDo (vm/segment.c)."""
    reader, damage = ram_reader(vm), Damage()
    found: dict[int, RamClass] = {}
    # By segment, the address of the link that ends its list.
    ends: dict[Segment, int] = {}
    for segment in class_segments(vm).ram:
        last = None
        with damage.reading(f"the classes of the segment at {segment.address:#x}"):
            for last in _ram_classes_of(reader, segment, damage):
                found[last.address] = last
        ends[segment] = segment.base if last is None else reader.field_address(last, "nextClassInSegment")
    lost = list(_lost_classes(reader, found))
    losers = Counter(filter(None, (_segment_of(class_segments(vm).ram, ram.address) for ram in lost)))
    for segment, count in losers.items():
        if or_none(vm.memory.word, ends[segment]) == 0:
            more = plural(count, "further class", "further classes")
            message = f"the classes of the segment at {segment.address:#x} end early: the ring of subclasses has {more}"
            damage.add(Finding("error", message, None, ends[segment], vm.memory.word_size))
    found |= {ram.address: ram for ram in lost}
    return Found(sorted(found.values()), damage.findings)


def _lost_classes(reader: RamReader, listed: dict[int, RamClass]) -> Iterator[RamClass]:
    """Those that only subclassTraversalLink leads to. Every loaded class is on that ring."""
    known = set(listed)
    for ram in listed.values():
        link = ram.next_in_hierarchy if ram.state == "loaded" else None
        while link and link not in known and reader.has_eyecatcher(link) and (lost := or_none(reader.read, link)):
            known.add(link)
            yield lost
            link = lost.next_in_hierarchy


def _segment_of(segments: list[Segment], address: int) -> Segment | None:
    """The last of some sorted segments that starts at or before an address."""
    after = bisect_right(segments, address, key=lambda segment: segment.base)
    return segments[after - 1] if after else None


def ram_class_at(vm: Vm, address: int) -> RamClass | None:
    """The RAM class whose J9Class holds an address."""
    reader, addresses = ram_reader(vm), vm.input.kept(ram_class_addresses)
    first = bisect_right(addresses, address - reader.size)
    return reader.read(addresses[first]) if first < len(addresses) and addresses[first] <= address else None


def ram_class_addresses(input: Input) -> list[int]:
    """For `Input.kept`."""
    return [ram.address for ram in all_ram_classes(require(input)).items]


def _ram_classes_of(reader: RamReader, segment: Segment, damage: Damage) -> Iterator[RamClass]:
    link, word = segment.base, reader.memory.word_size
    for address in linked_list(reader.memory.word(link), lambda at: reader.read(at).next, reader.vm.limits):
        with behind(link, word):
            ram = reader.read_anew(address)
        if wrong_eyecatcher := reader.check_eyecatcher(ram):
            # With the right loader it is a class whose first word was overwritten.
            if ram.loader != segment.loader:
                raise BadDataError(f"the list leads to {address:#x}, which is no J9Class", link, word)
            damage.add(wrong_eyecatcher)
        yield ram
        link = reader.field_address(ram, "nextClassInSegment")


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


@cached
def all_rom_classes(vm: Vm) -> RomClasses:
    """Those that lie packed in the ROM segments, and those behind the RAM classes."""
    reader, segments, damage = rom_reader(vm), class_segments(vm), Damage()
    used = sorted({ram.rom_class for ram in all_ram_classes(vm).items})
    index = RomClasses()
    for segment in segments.rom:
        known = used[bisect_left(used, segment.base) : bisect_left(used, segment.alloc)]
        classes, end = _packed(reader, segment.base, segment.alloc)
        if end == segment.alloc:
            index.classes += classes
            index.strays |= set(known).difference(rom.address for rom in classes)
        else:
            starts = sorted({segment.base, *known})
            for start, limit in zip(starts, [*starts[1:], segment.alloc], strict=True):
                _salvage(reader, start, limit, index, damage)
    # The primitive types are in no ROM segment.
    for address in used:
        if not rom_segment_at(vm, address):
            _add_loose(reader, address, index, damage)
    index.classes = sorted(set(index.classes))
    index.findings = [*segments.findings, *damage.findings]
    return index


def rom_segment_at(vm: Vm, address: int) -> Segment | None:
    """The segment of ROM classes whose used part holds an address."""
    segment = _segment_of(class_segments(vm).rom, address)
    return segment if segment and address < segment.alloc else None


def rom_class_at(vm: Vm, address: int) -> RomClass | None:
    """The ROM class that holds an address. Where its segment is sound and small, no other is read."""
    segment = rom_segment_at(vm, address)
    addresses = (segment and _packed_around(vm, segment, address)) or vm.input.kept(_rom_class_addresses)
    if not (after := bisect_right(addresses, address)):
        return None
    rom = rom_reader(vm).read(addresses[after - 1])
    return rom if address == rom.address or address in rom.extent else None


def _packed_around(vm: Vm, segment: Segment, address: int) -> list[int]:
    """The addresses of some classes of a segment, with the one that holds an address; none if it is damaged."""
    if _is_large(segment):
        return [start for start, _, owner in vm.input.indexed(_large_segments, address) if owner == segment.address]
    return [rom.address for rom in _sound_classes(vm, segment)]


def _is_large(segment: Segment) -> bool:
    return segment.alloc - segment.base > _LARGEST_WALKED


def _sound_classes(vm: Vm, segment: Segment) -> list[RomClass]:
    classes, end = _packed(rom_reader(vm), segment.base, segment.alloc)
    return classes if end == segment.alloc else []


def _large_segments(input: Input) -> list[list[int]]:
    """The start, size and segment of each class in those that are sound, such as the shared class cache's."""
    vm = require(input)
    large = filter(_is_large, class_segments(vm).rom)
    found = [(rom, segment) for segment in large for rom in _sound_classes(vm, segment)]
    return [[rom.address for rom, _ in found], [rom.size for rom, _ in found], [each.address for _, each in found]]


def _rom_class_addresses(input: Input) -> list[int]:
    return [rom.address for rom in all_rom_classes(require(input)).classes]


def _packed(reader: RomReader, address: int, limit: int) -> tuple[list[RomClass], int]:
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


def _salvage(reader: RomReader, start: int, limit: int, index: RomClasses, damage: Damage) -> None:
    """Read a damaged segment from one place at which a class is known to start, up to the next."""
    classes, end = _packed(reader, start, limit)
    index.classes += classes
    if end == limit or not (broken := damage.attempt("a ROM class", None, reader.read, end)):
        return
    # What has no name is no class: the size of the one before it is too small.
    if classes and not _has_name(reader, broken):
        broken = classes[-1]
    index.classes.append(broken)
    index.misfits.add(broken.address)
    message = f"romSize is {broken.size:,}, but no class follows there; the next known one, or the end, is {limit:#x}"
    damage.add(Finding("error", message, broken.address, reader.field_address(broken, "romSize"), 4))


def _add_loose(reader: RomReader, address: int, index: RomClasses, damage: Damage) -> None:
    try:
        rom = reader.read(address)
    except FaultError as error:
        if error.reason == "missing":
            damage.record(error, "a ROM class")
            return
        rom = None
    if rom and _has_name(reader, rom):
        index.classes.append(rom)
    else:
        index.strays.add(address)


def _has_name(reader: RomReader, rom: RomClass) -> bool:
    try:
        return bool(rom.name_at and reader.valid_text(rom.name_at))
    except Unreadable as error:
        return is_missing(error)
