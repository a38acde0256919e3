"""Finds MethodData, through the loaded classes or from an address in one, and gives all their records as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from formatkit.jvm.damage import Damage, Unreadable
from formatkit.jvm.hotspot.classes import all_classes
from formatkit.jvm.hotspot.code_cache import may_be_metadata
from formatkit.jvm.hotspot.metadata import MethodNames, all_methods, runs
from formatkit.jvm.hotspot.method_data import (
    BCI_AT,
    FLAGS_AT,
    LARGEST_PROFILE,
    OLD_TRAP_SHIFT,
    PROFILE_PARTS,
    TRAPS_AT,
    TYPE_CHECKS,
    WITH_TYPES,
    Profile,
    ProfileLayout,
    ProfileReader,
    Tag,
    profile_layouts,
)
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.lazy import numpy as np
from formatkit.model.finding import Finding
from formatkit.model.intervals import Intervals

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Positions = NDArray[np.intp]

_LOOK_BACK = 64 << 10
_SIZE_SIZE = 4
# Damage spoils a profile or two. A wrong record size spoils many.
_FEWEST_MISFITS = 4


class Profiles(NamedTuple):
    """Every MethodData, and the reader whose record sizes fit them."""

    reader: ProfileReader
    items: list[Profile]
    findings: list[Finding]


@cached
def all_profiles(vm: Vm) -> Profiles:
    """The profiles of the methods of all classes."""

    def misfits(walk: Profiles) -> int:
        return sum(profile.problem is not None for profile in walk.items)

    likeliest, *others = profile_layouts(vm)
    walk = _walk(vm, likeliest)
    if misfits(walk) < min(_FEWEST_MISFITS, len(walk.items) or 1):
        return walk
    best = min((_walk(vm, layout) for layout in others), key=misfits)
    return best if misfits(best) * _FEWEST_MISFITS <= misfits(walk) else walk


def profile_at(vm: Vm, address: int) -> tuple[ProfileReader, Profile] | None:
    """The MethodData that holds an address. Only for a damaged or huge one, or for none, are all of them walked."""
    if not may_be_metadata(vm, address):
        return None
    reader = _expected_reader(vm)
    if (nearby := _look_back(vm, address)) and not (profile := reader.read(*nearby)).problem:
        return reader, profile
    reader, profiles, _ = all_profiles(vm)
    holding = [profiles[position] for position in _profile_index(vm).containing(address)]
    return (reader, max(holding, key=lambda profile: profile.address)) if holding else None


@cached
def _profile_index(vm: Vm) -> Intervals:
    reader, profiles, _ = all_profiles(vm)
    return Intervals([each.address for each in profiles], [len(each.data) or reader.data_at for each in profiles])


@cached
def _expected_reader(vm: Vm) -> ProfileReader:
    return ProfileReader(vm, profile_layouts(vm)[0])


def _look_back(vm: Vm, address: int) -> tuple[int, int] | None:
    """The MethodData around an address, and its method. Its size reaches the address, and its method points back."""
    memory, word = vm.memory, vm.memory.word_size
    last = address - address % word
    first = max(0, last - _LOOK_BACK)
    sizes = memory.peek(first + _expected_reader(vm).fields["_size"].offset, last - first + _SIZE_SIZE).data
    for start in range(last, first - 1, -word):
        size = int.from_bytes(sizes[start - first : start - first + _SIZE_SIZE], memory.endian)
        if address - start < size <= LARGEST_PROFILE:
            try:
                method = vm.object("MethodData", start)._method
                if method._method_data.value() == start:
                    return start, method.value()
            except Unreadable:
                continue
    return None


def _walk(vm: Vm, layout: ProfileLayout) -> Profiles:
    methods, damage = all_methods(vm), Damage()
    reader, profiles = ProfileReader(vm, layout), []
    profiled = methods.profiles.nonzero()[0]
    for address, method in zip(methods.profiles[profiled].tolist(), methods.addresses[profiled].tolist(), strict=True):
        try:
            profile = reader.read(address, method)
        except Unreadable as error:
            damage.record(error, vm.names.profile_title(method), address)
            continue
        profiles.append(profile)
        if profile.problem:
            damage.record(profile.problem, vm.names.profile_title(method), address)
    return Profiles(reader, profiles, damage.findings)


class TypeCells(NamedTuple):
    """Each cell that holds a type (class TypeEntries): its record, its position, and its number among that one's."""

    records: Positions
    positions: Positions
    indexes: Positions
    is_return: NDArray[np.bool_]


class ProfileRecords:
    """The records of all profiles. Each array has an element for each record.

    `owners` is the number of each record's profile. A position counts bytes through all profiles, laid end to end.
    """

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self.reader, self.profiles, self._findings = all_profiles(vm)
        self._stored = b"".join([profile.data for profile in self.profiles])
        self._starts = np.cumsum([0, *(len(profile.data) for profile in self.profiles)])
        self.profile_addresses = np.array([profile.address for profile in self.profiles], np.uint64)
        parts = [part for profile in self.profiles for part in profile.parts]
        self.offsets = np.fromiter(chain.from_iterable(parts), np.intp)
        self._counts = np.array(list(map(len, parts)), np.intp).reshape(-1, len(PROFILE_PARTS))
        self.owners = np.repeat(np.arange(len(self.profiles)), self._counts.sum(axis=1))
        self.positions = self._starts[self.owners] + self.offsets
        self.tags = self.integers(self.positions, "u1")
        self.method_names = MethodNames(vm, [profile.method for profile in self.profiles])

    @property
    def parts(self) -> Positions:
        """The number of the part that each record is in."""
        return np.repeat(np.arange(self._counts.size) % len(PROFILE_PARTS), self._counts.ravel())

    @cached_property
    def findings(self) -> list[Finding]:
        """What is wrong with the profiles, or with their pointers to their methods."""
        damage = Damage(self._findings)
        for position in self.method_names.unreadable:
            mdo = self._vm.object("MethodData", self.profiles[position].address)
            self.method_names.blame(position, damage, "the method of a profile", mdo.address, mdo._method.address)
        return damage.findings

    def of_kinds(self, tags: Sequence[Tag]) -> Positions:
        """The numbers of the records with these tags."""
        return np.flatnonzero(np.isin(self.tags, tags, kind="table"))

    def type_cells(self) -> TypeCells:
        """Those of arguments, return values and parameters, in order."""
        typed, word = self.of_kinds(WITH_TYPES), self.reader.word
        # A block is pairs of a stack slot and a type, and then a lone type if a return value is profiled.
        blocks = self.positions[typed] + np.array(self.reader.fixed_sizes)[self.tags[typed]]
        lengths = self.counters(blocks - word)
        block, indexes = runs((lengths + 1) // 2)
        is_return = 2 * indexes + 1 == lengths[block]
        cells = np.where(is_return, 2 * indexes, 2 * indexes + 1)
        return TypeCells(typed[block], blocks[block] + cells * word, indexes, is_return)

    def bcis(self, records: Positions) -> NDArray[Any]:
        return self.integers(self.positions[records] + BCI_AT, "u2")

    def flags_and_traps(self) -> tuple[NDArray[Any], NDArray[Any]]:
        flags = self.integers(self.positions + FLAGS_AT, "u1")
        if self.reader.has_trap_word:
            return flags, self.integers(self.positions + TRAPS_AT, "u4")
        return flags & ((1 << OLD_TRAP_SHIFT) - 1), flags >> OLD_TRAP_SHIFT

    def integers(self, positions: Positions, kind: str) -> NDArray[Any]:
        """The integers of a kind such as "u2" or "word" at aligned positions."""
        dtype = self._vm.memory.dtype(kind)
        found: NDArray[Any] = np.frombuffer(self._stored, dtype).take(positions // dtype.itemsize, mode="clip")
        return found.astype(dtype.newbyteorder("="))

    def counters(self, positions: Positions) -> NDArray[np.int64]:
        """Cells that count up. The VM's code adds to the whole word, though its printers cut that to 32 bits."""
        return self.integers(positions, "word").astype(np.int64)

    def counts(self, records: Positions) -> NDArray[np.int64]:
        """The first cell of each record. At a type check it counts failures down from zero."""
        counts = self.counters(self.cell(records, 0))
        if self.reader.word == 4:
            return np.where(np.isin(self.tags[records], TYPE_CHECKS), counts.astype(np.int32), counts)
        return counts

    def cell(self, records: Positions, number: Any) -> Positions:
        """The position of a cell of each of these records."""
        positions: Positions = self.positions[records] + self.reader.header_size + number * self.reader.word
        return positions

    def addresses(self, records: Positions, positions: Positions) -> NDArray[np.uint64]:
        """The address of a position within each of these records."""
        owners = self.owners[records]
        offsets = (positions - self._starts[owners]).astype(np.uint64)
        addresses: NDArray[np.uint64] = self.profile_addresses[owners] + offsets
        return addresses

    def check_classes(self, pointers: NDArray[Any], records: Positions, positions: Positions, damage: Damage) -> None:
        """Record the cells, at these positions within these records, that are not null and lead to no class."""
        names = self._vm.names
        loaded = np.array(sorted([0, *(klass.address for klass in all_classes(self._vm).items)]), pointers.dtype)
        strays = np.flatnonzero(loaded.take(np.searchsorted(loaded, pointers), mode="clip") != pointers)
        cells = self.addresses(records[strays], positions[strays]).tolist()
        for pointer, owner, cell in zip(pointers[strays].tolist(), self.owners[records[strays]], cells, strict=True):
            try:
                names.klass(pointer)
            except Unreadable as error:
                profile = self.profiles[owner]
                what = f"a class pointer in {names.profile_title(profile.method)}"
                damage.pointer(error, what, cell, range(cell, cell + self.reader.word), follows=bool(profile.problem))


@cached
def profile_records(vm: Vm) -> ProfileRecords:
    """The records of `all_profiles`, as arrays."""
    return ProfileRecords(vm)
