"""RAM classes: the J9Class that the VM keeps for each class that a loader has loaded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from formatkit import BadDataError, Finding, Input
from formatkit.jvm.j9.flags import ClassFlag
from formatkit.jvm.j9.reading import Record, behind, chain
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.rom import RomReader
from formatkit.jvm.j9.segments import Segment, class_segments

EYECATCHER = 0x99669966
Kind = Literal["class", "interface", "array", "primitive"]

_FIELDS = (
    "eyecatcher", "romClass", "superclasses", "classDepthAndFlags", "classLoader", "totalInstanceSize",
    "instanceDescription", "lockOffset", "backfillOffset", "finalizeLinkOffset", "nextClassInSegment",
)  # fmt: skip
_FIELDS_OF_SOME_BUILDS = ("instanceLeafDescription", "selfReferencingField1", "selfReferencingField2", "classFlags")
_DEPTH = 0xFFFF
_REPLACED = 0x4000000
_UNLOADING = 0x8000000
_MOST_DIMENSIONS = 255
_KINDS: tuple[tuple[int, Kind], ...] = (
    (ClassFlag.ARRAY.value, "array"),
    (ClassFlag.PRIMITIVE.value, "primitive"),
    (ClassFlag.INTERFACE.value, "interface"),
)
_LETTERS = dict(zip(("boolean", "byte", "char", "short", "int", "long", "float", "double"), "ZBCSIJFD", strict=True))


class RamClass(NamedTuple):
    """A J9Class's words as they are stored, unsigned. The last four are None in a build that lacks them."""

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

    @property
    def depth(self) -> int:
        return self.depth_and_flags & _DEPTH

    @property
    def state(self) -> str:
        return (
            "unloading"
            if self.depth_and_flags & _UNLOADING
            else "replaced"
            if self.depth_and_flags & _REPLACED
            else "loaded"
        )


class RamReader:
    """For `input.cached`."""

    def __init__(self, input: Input) -> None:
        self.roms = input.cached(RomReader)
        self.vm = self.roms.vm
        self.memory = input.memory
        self._optional = [name for name in _FIELDS_OF_SOME_BUILDS if self.vm.layouts.find("J9Class", name)]
        self._record = Record(self.vm.layouts, "J9Class", (*_FIELDS, *self._optional))
        self._classes: dict[int, RamClass] = {}
        self.size = self.vm.layouts.struct("J9Class").size

    def read(self, address: int) -> RamClass:
        if (ram := self._classes.get(address)) is None:
            values = self._record.read(address)
            optional = dict(zip(self._optional, values[len(_FIELDS) :], strict=True))
            ram = RamClass._make((address, *values[: len(_FIELDS)], *map(optional.get, _FIELDS_OF_SOME_BUILDS)))
            self._classes[address] = ram
        return ram

    def field_address(self, ram: RamClass, field: str) -> int:
        return ram.address + self.vm.layouts.offset("J9Class", field)

    def signed(self, word: int) -> int:
        bits = 8 * self.memory.word_size
        return word - (word >> bits - 1 << bits)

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
        layouts = self.vm.layouts
        leaf = self.leaf_type(ram)
        if not 0 < (arity := layouts.read(ram.address, "J9ArrayClass", "arity")) <= _MOST_DIMENSIONS:
            at = ram.address + layouts.offset("J9ArrayClass", "arity")
            raise BadDataError(f"an array can't have {arity:,} dimensions", at, self.memory.word_size)
        name = self._rom_name(leaf)
        return "[" * arity + (_LETTERS.get(name, name) if self.kind(leaf) == "primitive" else f"L{name};")

    def leaf_type(self, array: RamClass) -> RamClass:
        at = array.address + self.vm.layouts.offset("J9ArrayClass", "leafComponentType")
        with behind(at, self.memory.word_size):
            return self.read(self.memory.word(at))

    def _rom_name(self, ram: RamClass) -> str:
        return self.roms.text(self.roms.read(ram.rom_class).name_at)


class RamClasses(NamedTuple):
    classes: list[RamClass]
    findings: list[Finding]


def all_ram_classes(input: Input) -> RamClasses:
    """Every RAM class, in address order. For `input.cached`."""
    reader, report = input.cached(RamReader), Report(input)
    found: dict[int, RamClass] = {}
    for segment in input.cached(class_segments).ram:
        with report.reading(f"the classes of the segment at {segment.address:#x}"):
            found.update((ram.address, ram) for ram in _walk(reader, segment, report))
    return RamClasses(sorted(found.values()), report.findings)


def eyecatcher_finding(reader: RamReader, ram: RamClass) -> Finding:
    at, size = reader.field_address(ram, "eyecatcher"), reader.memory.word_size
    return Finding(
        "error", "the eyecatcher is wrong", ram.address, at, size, f"{EYECATCHER:#x}", f"{ram.eyecatcher:#x}"
    )


def _walk(reader: RamReader, segment: Segment, report: Report) -> Iterator[RamClass]:
    link = segment.base
    for address in chain(reader.memory.word(link), lambda at: reader.read(at).next, reader.vm.limits, "the list"):
        with behind(link, reader.memory.word_size):
            ram = reader.read(address)
        if ram.eyecatcher != EYECATCHER:
            # With the right loader it is a class whose first word was overwritten.
            if ram.loader != segment.loader:
                raise BadDataError(
                    f"the list leads to {address:#x}, which is no J9Class", link, reader.memory.word_size
                )
            report.add(eyecatcher_finding(reader, ram))
        yield ram
        link = reader.field_address(ram, "nextClassInSegment")
