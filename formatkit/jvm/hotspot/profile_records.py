"""The records of all profiles, as arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from formatkit.jvm.hotspot.classes import all_classes
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.method_data import PARTS, Tag
from formatkit.jvm.hotspot.methods import MethodNames
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.profiles import FORMAT, all_profiles, profile_title
from formatkit.jvm.hotspot.vm import require_vm
from formatkit.model.cells import Numbers
from formatkit.model.finding import Finding

if TYPE_CHECKING:
    from formatkit.engine.input import Input

Positions = NDArray[np.intp]


class ProfileRecords:
    """Each array has an element for each record. A position counts bytes through all profiles, laid end to end."""

    def __init__(self, input: Input) -> None:
        self._input = input
        self.vm = vm = require_vm(input)
        self.reader, self.profiles, self._findings = all_profiles(input)
        self._stored = b"".join([profile.data for profile in self.profiles])
        self._starts = np.cumsum([0, *(len(profile.data) for profile in self.profiles)])
        self._addresses = np.array([profile.address for profile in self.profiles], np.uint64)
        parts = [part for profile in self.profiles for part in profile.parts]
        self.offsets = np.fromiter(chain.from_iterable(parts), np.intp)
        self._counts = np.array(list(map(len, parts)), np.intp).reshape(-1, len(PARTS))
        self.owners = np.repeat(np.arange(len(self.profiles)), self._counts.sum(axis=1))
        self.positions = self._starts[self.owners] + self.offsets
        self.tags = self.integers(self.positions, "u1")
        self._names = MethodNames(vm, [profile.method for profile in self.profiles])

    @property
    def parts(self) -> Positions:
        """The number of the part that each record is in."""
        return np.repeat(np.arange(self._counts.size) % len(PARTS), self._counts.ravel())

    @cached_property
    def findings(self) -> list[Finding]:
        damage, cell = Damage(FORMAT), self.vm.layouts.offset("MethodData", "_method")

        def user(index: int) -> tuple[str, int, int]:
            return "the method of a profile", self.profiles[index].address, self.profiles[index].address + cell

        self._names.report(self._input, damage, user)
        return self._findings + damage.findings

    def of_kinds(self, tags: Sequence[Tag]) -> Positions:
        """The numbers of the records with these tags."""
        return np.flatnonzero(np.isin(self.tags, tags, kind="table"))

    def integers(self, positions: Positions, kind: str) -> NDArray[Any]:
        """The integers of a kind such as "u2" or "word" at aligned positions."""
        dtype = self.vm.memory.dtype(kind)
        found: NDArray[Any] = np.frombuffer(self._stored, dtype).take(positions // dtype.itemsize, mode="clip")
        return found.astype(dtype.newbyteorder("="))

    def counters(self, positions: Positions) -> NDArray[np.int64]:
        """Cells that hold 32 bits, whatever is above them."""
        return self.integers(positions, "word").astype(np.uint32).astype(np.int64)

    def cell(self, records: Positions | slice, number: Any) -> Positions:
        """The position of a cell of each of these records."""
        positions: Positions = self.positions[records] + self.reader.header_size + number * self.reader.word
        return positions

    def addresses(self, records: Positions, positions: Positions) -> NDArray[np.uint64]:
        """The address of a position within each of these records."""
        owners = self.owners[records]
        addresses: NDArray[np.uint64] = self._addresses[owners] + (positions - self._starts[owners]).astype(np.uint64)
        return addresses

    def columns(self, records: Positions, positions: Positions) -> dict[str, Any]:
        """The columns that say whose each row is: the rows lie at these positions, within these records."""
        owners, bcis = self.owners[records], self.integers(self.positions[records] + 2, "u2")
        return self._names.columns(owners) | {
            "at": self.addresses(records, positions),
            "mdo": self._addresses[owners],
            "bci": Numbers(bcis, self.tags[records] != Tag.ParametersTypeData),
        }

    @cached_property
    def class_name(self) -> Callable[[int], str | None]:
        return cache(partial(readable, self.vm.names.klass))

    def check_classes(self, pointers: NDArray[Any], records: Positions, positions: Positions, damage: Damage) -> None:
        """Record the cells, at these positions within these records, that are not null and lead to no class."""
        loaded = np.array(sorted([0, *(klass.address for klass in all_classes(self._input)[0])]), pointers.dtype)
        strays = np.flatnonzero(loaded.take(np.searchsorted(loaded, pointers), mode="clip") != pointers)
        cells = self.addresses(records[strays], positions[strays]).tolist()
        for pointer, owner, cell in zip(pointers[strays].tolist(), self.owners[records[strays]], cells, strict=True):
            try:
                self.vm.names.klass(pointer)
            except Unreadable as error:
                profile = self.profiles[owner]
                what = f"a class pointer in {profile_title(self.vm, profile.method)}"
                damage.pointer(error, what, cell, range(cell, cell + self.reader.word), follows=bool(profile.problem))


def profile_records(input: Input) -> ProfileRecords:
    return input.cached(ProfileRecords)
