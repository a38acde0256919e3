"""Streams of relocInfo (code/relocInfo.hpp): how they are packed, and a decoder of many at once.

None of this is in the VM's type database. ksy/hotspot_reloc.ksy gives the same records one by one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from formatkit import architectures
from formatkit.errors import UsageError
from formatkit.jvm.hotspot.nmethods import NMethod
from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Integers = NDArray[np.integer[Any]]
    Addresses = NDArray[np.uint64]
    Flags = NDArray[np.bool_]

# relocInfo::relocType
TYPES = (
    "none", "oop", "virtual_call", "opt_virtual_call", "static_call", "static_stub", "runtime_call", "external_word",
    "internal_word", "section_word", "poll", "poll_return", "metadata", "trampoline_stub", "runtime_call_w_cp",
    "data_prefix", "post_call_nop", "entry_guard", "barrier",
)  # fmt: skip
JAVA_CALLS = ("virtual_call", "opt_virtual_call", "static_call")
CALLS = (*JAVA_CALLS, "runtime_call", "runtime_call_w_cp")
PREFIX = TYPES.index("data_prefix")
SECTIONS = ("constants", "instructions", "stubs")
WORD_SIZE = 2

# What a target's distance counts from: a section, by its number, or one of these.
FROM_RECORD, FROM_ZERO, NO_TARGET = 4, 5, 6
NO_INDEX = -(1 << 40)

_INSTRUCTIONS = SECTIONS.index("instructions")
_SECTION_BITS = 2
_MOST_SHARED = 3
_LONGEST_PAYLOAD = 4
_OLDEST_JDK = 8
_FIRST_JDK_WITH_5_TYPE_BITS = 19
_FIRST_JDK_WITHOUT_ENTRY_GUARD = 28
_TYPES_WITHOUT_ENTRY_GUARD = (*TYPES[: TYPES.index("entry_guard")], "barrier", "patchable_barrier")
_SMALLEST_PAGE = 4096
_NO_DATA, _IMMEDIATE_ZERO = -1, -2


class _Payload(NamedTuple):
    """What a record's data means; each part is a number, or an array for many records."""

    origin: Any = NO_TARGET
    distance: Any = 0
    index: Any = NO_INDEX


@dataclass(frozen=True)
class RelocEncoding:
    """How a build packs a word: from the top down its type, its format, and its offset in units of `unit` bytes."""

    arch: str
    jdk: int
    word_size: int
    endian: Literal["big", "little"]
    type_bits: int
    format_bits: int
    unit: int

    @classmethod
    def of(cls, arch: str, jdk: int) -> RelocEncoding:
        """What OpenJDK uses on an architecture, in a version."""
        found = architectures.by_name(arch)
        if found is None or not found.relocation_widths:
            known = ", ".join(name for name, each in architectures.ARCHITECTURES.items() if each.relocation_widths)
            raise UsageError(f"relocations of {arch} are not known; choose one of {known} with -o arch=NAME")
        if jdk < _OLDEST_JDK:
            raise UsageError(f"relocations are known from JDK {_OLDEST_JDK} on, not for JDK {jdk}")
        widths = found.relocation_widths[max(first for first in found.relocation_widths if first <= jdk)]
        type_bits = 5 if jdk >= _FIRST_JDK_WITH_5_TYPE_BITS else 4
        return cls(found.name, jdk, found.word_size, found.endian, type_bits, widths.format_bits, widths.unit)

    def __str__(self) -> str:
        return f"type_bits={self.type_bits} format_bits={self.format_bits} unit={self.unit}"

    @property
    def types(self) -> tuple[str, ...]:
        """The names of relocInfo::relocType, by number."""
        return _TYPES_WITHOUT_ENTRY_GUARD if self.jdk >= _FIRST_JDK_WITHOUT_ENTRY_GUARD else TYPES

    def type_name(self, type: int) -> str:
        return self.types[type] if type < len(self.types) else f"type_{type}"

    def format_name(self, type: int, format: int) -> str | None:
        """None for a barrier, whose format says which of its collector's barriers it is."""
        names = architectures.ARCHITECTURES[self.arch].relocation_formats
        return names[format] if format < len(names) and not self.type_name(type).endswith("barrier") else None

    def _payload(self, type: int, data: Sequence[Any], count: Any) -> _Payload | None:
        """Each Relocation's unpack_data (code/relocInfo.cpp), for `count` words of which `data` is the first four."""
        # Relocation::unpack_1_int gives `single`, and unpack_2_ints `first` and `second`.
        single = np.where(count > 1, _long(data[0], data[1]), data[0])
        first = np.where(count > 2, _long(data[0], data[1]), data[0])
        second = np.where(count > 3, _long(data[2], data[3]), np.where(count > 2, data[2], data[1]))
        match self.type_name(type):
            case "oop" | "metadata":
                return _Payload(index=first if self.jdk < 23 else single)
            case "virtual_call":
                back, index = (single, NO_INDEX) if self.jdk == 8 else (first, second)
                return _Payload(np.where(back != 0, FROM_RECORD, FROM_ZERO), -back * self.unit, index)
            case "static_call" | "opt_virtual_call" if self.jdk > 8:
                return _Payload(index=single)
            case "static_stub":
                # While the JDK had an ahead-of-time compiler, a flag followed.
                back = first if 9 <= self.jdk <= 16 else single
                return _Payload(_INSTRUCTIONS, -back * self.unit)
            case "trampoline_stub":
                return _Payload(_INSTRUCTIONS, -single * self.unit)
            case "internal_word":
                return _Payload(np.where(single != 0, FROM_RECORD, FROM_ZERO), -single * self.unit)
            case "section_word":
                section, back = single & ((1 << _SECTION_BITS) - 1), single >> _SECTION_BITS
                return _Payload(section, -back * self.unit, section)
            case "runtime_call_w_cp":
                return _Payload(index=single * 4)
            case "external_word" if self.jdk >= 24:
                return _Payload(index=single)
            case "external_word":
                address = (single & 0xFFFFFFFF) if self.word_size == 4 else (second << 32) + (first & 0xFFFFFFFF)
                is_stub_number = (address > 0) & (address < _SMALLEST_PAGE) & (self.jdk == 8)
                origin = np.where(is_stub_number, NO_TARGET, FROM_ZERO)
                return _Payload(origin, address, np.where(is_stub_number, address, NO_INDEX))
        return None


def _long(high: Any, low: Any) -> Any:
    return (high << 16) + (low & 0xFFFF)


class RelocStream(NamedTuple):
    """The bytes `data` of a stream that takes `addresses`. They stop short where the rest is absent.

    `origins` is where the constants, instructions and stubs start, if known. A raw stream has no `nmethod`.
    """

    addresses: range
    data: bytes
    origins: tuple[int | None, ...]
    nmethod: NMethod | None = None


class Relocations:
    """The records of some streams, as RelocIterator::next gives them. Each array has an element for each record.

    `firsts` is each stream's first record, then their number. A position counts words through all the streams:
    `bounds` has those at which the streams start, and `cut` those of prefixes that their stream ends in or after.
    """

    def __init__(self, streams: Sequence[RelocStream], encoding: RelocEncoding) -> None:
        self.streams, self.encoding = streams, encoding
        self._sections: dict[str, tuple[Addresses, Addresses]] = {}
        lengths = [len(stream.data) // WORD_SIZE for stream in streams]
        stored = b"".join([stream.data[: length * WORD_SIZE] for stream, length in zip(streams, lengths, strict=True)])
        self._words = np.frombuffer(stored, ">u2" if encoding.endian == "big" else "<u2").astype(np.uint16, copy=False)
        self.bounds = np.cumsum([0, *lengths])
        self._type_shift = 16 - encoding.type_bits
        self._offset_bits = self._type_shift - encoding.format_bits
        # Below a prefix's type, this bit says that the number under it counts words of data, and is not the datum.
        self._counted_bit = 1 << (self._type_shift - 1)
        self._number_mask = self._counted_bit - 1
        self._prefixes, self._owners, self.cut, is_record = self._find_prefixes()
        self.positions = np.flatnonzero(is_record)
        self.firsts = np.searchsorted(self.positions, self.bounds)
        self.words = self._words[self.positions]
        self.types = self.words >> self._type_shift

    def __len__(self) -> int:
        return len(self.words)

    def of_types(self, *names: str) -> Flags:
        """For each record, whether it is of one of these types."""
        wanted = np.array([self.encoding.type_name(type) in names for type in range(1 << self.encoding.type_bits)])
        matches: Flags = wanted[self.types]
        return matches

    def by_stream(self, values: Sequence[int] | Addresses) -> Addresses:
        """For each record, its stream's value."""
        return np.asarray(values, np.uint64)[self.stream_numbers]

    def section_bounds(self, name: str) -> tuple[Addresses, Addresses]:
        """For each stream, where a section of its nmethod starts and ends."""
        if name not in self._sections:
            parts = [stream.nmethod.sections[name] for stream in self.streams if stream.nmethod]
            starts = np.array([part.start for part in parts], np.uint64)
            self._sections[name] = starts, np.array([part.stop for part in parts], np.uint64)
        return self._sections[name]

    @cached_property
    def stream_numbers(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.streams)), np.diff(self.firsts))

    @property
    def at(self) -> Addresses:
        """Where each record's own word lies."""
        within = self.positions - self.bounds[self.stream_numbers]
        at = self.by_stream([stream.addresses.start for stream in self.streams])
        at += (WORD_SIZE * within).astype(np.uint64)
        return at

    @property
    def formats(self) -> Integers:
        return (self.words >> self._offset_bits) & ((1 << self.encoding.format_bits) - 1)

    @cached_property
    def addresses(self) -> Addresses:
        """The place in the code to which each applies."""
        offsets = self.words & ((1 << self._offset_bits) - 1)
        totals = np.zeros(len(self) + 1, np.uint64)
        np.cumsum(offsets, out=totals[1:])
        totals *= np.uint64(self.encoding.unit)
        code_starts = np.array([stream.origins[0] or 0 for stream in self.streams], np.uint64)
        return totals[1:] + np.repeat(code_starts - totals[self.firsts[:-1]], np.diff(self.firsts))

    @cached_property
    def data_keys(self) -> NDArray[np.int64]:
        """A key for `data`: the position of a counted prefix or, below zero, no data or an immediate datum."""
        words = self._words[self._prefixes].astype(np.int64)
        immediates = _IMMEDIATE_ZERO - (words & self._number_mask)
        keys = np.full(len(self), _NO_DATA, np.int64)
        rows = np.searchsorted(self.positions, self._owners)
        keys[rows] = np.where(words & self._counted_bit, self._prefixes, immediates)
        return keys

    def data(self, key: int) -> list[int]:
        """The signed words of a record's prefix."""
        if key < 0:
            return [] if key == _NO_DATA else [_IMMEDIATE_ZERO - key]
        count = self._signed_words[key] & self._number_mask
        return self._signed_words[key + 1 : key + 1 + count].tolist()

    @property
    def shared_data_keys(self) -> NDArray[np.int64]:
        """As `data_keys`, but records whose few words of data are the same have the same key."""
        keys = self.data_keys.copy()
        rows = np.flatnonzero(keys >= 0)
        data, counts = self._leading_data(rows)
        contents = counts.astype(np.int64)
        for word in data[:_MOST_SHARED]:
            contents = (contents << 16) | (word & 0xFFFF)
        is_short = counts <= _MOST_SHARED
        _, firsts, codes = np.unique(contents[is_short], return_index=True, return_inverse=True)
        keys[rows[is_short]] = keys[rows[is_short]][firsts][codes]
        return keys

    @cached_property
    def _signed_words(self) -> memoryview:
        """It gives a few words far sooner than an array does."""
        return self._words.view(np.int16).data

    @property
    def points_into_code(self) -> Flags:
        """Whether a record's target is given as a place in its own nmethod."""
        inner: Flags = self._payloads.origin <= FROM_RECORD
        return inner

    @property
    def indexes(self) -> tuple[NDArray[np.int64], Flags]:
        """The table index, section number or constant's offset in each record's data, and whether it has one."""
        return self._payloads.index, self._payloads.index != NO_INDEX

    @cached_property
    def targets(self) -> tuple[Addresses, Flags]:
        """The address that each record's data gives, and whether it gives one."""
        origins, distances, _ = self._payloads
        starts = np.zeros((len(self.streams), NO_TARGET + 1), np.uint64)
        known = np.zeros(starts.shape, np.bool_)
        known[:, [FROM_RECORD, FROM_ZERO]] = True
        if self.streams:
            every = [start for stream in self.streams for start in stream.origins]
            shape = (len(self.streams), len(SECTIONS))
            starts[:, : len(SECTIONS)] = np.array([start or 0 for start in every], np.uint64).reshape(shape)
            known[:, : len(SECTIONS)] = np.array([start is not None for start in every]).reshape(shape)
        bases = np.where(origins == FROM_RECORD, self.addresses, starts[self.stream_numbers, origins])
        return bases + distances.view(np.uint64), known[self.stream_numbers, origins]

    @cached_property
    def _payloads(self) -> _Payload:
        payloads = _Payload(*(np.full(len(self), default, np.int64) for default in _Payload()))
        for type in np.flatnonzero(np.bincount(self.types)).tolist():
            has_payload = self.encoding._payload(type, [0] * _LONGEST_PAYLOAD, 0) is not None
            if has_payload:
                rows = np.flatnonzero(self.types == type)
                payload = self.encoding._payload(type, *self._leading_data(rows))
                for column, values in zip(payloads, payload or (), strict=True):
                    column[rows] = values
        return payloads

    def _leading_data(self, rows: Integers) -> tuple[list[NDArray[np.int64]], Integers]:
        """The first four words of these records' data, padded with zeros, and how many words each has."""
        keys, signed = self.data_keys[rows], self._words.view(np.int16)
        is_immediate = keys <= _IMMEDIATE_ZERO
        counts = np.where(keys < 0, is_immediate, self._words.take(keys, mode="clip") & self._number_mask)
        data = [
            np.where(counts > index, signed.take(keys + 1 + index, mode="clip"), 0).astype(np.int64)
            for index in range(_LONGEST_PAYLOAD)
        ]
        data[0] = np.where(is_immediate, _IMMEDIATE_ZERO - keys, data[0])
        return data, counts

    def _find_prefixes(self) -> tuple[Integers, Integers, Integers, Flags]:
        """The positions of whole prefixes, of their records and of cut prefixes; and which words are records."""
        words = self._words
        candidates = np.flatnonzero((words >> self._type_shift) == PREFIX)
        heads = words[candidates]
        lengths = np.where(heads & self._counted_bit, heads & self._number_mask, 0)
        owners = candidates + 1 + lengths
        ends = self.bounds[np.searchsorted(self.bounds, candidates, "right")]
        real = _reached(candidates, np.minimum(owners + 1, ends))
        prefixes, owners, ends = candidates[real], owners[real], ends[real]
        # Words of data lie from just after a prefix up to its owner.
        steps = np.zeros(len(words) + 1, np.int8)
        steps[prefixes] = 1
        steps[np.minimum(owners, ends)] -= 1
        is_record = np.cumsum(steps[:-1], dtype=np.int8) == 0
        whole = owners < ends
        return prefixes[whole], owners[whole], prefixes[~whole], is_record


def _reached(candidates: Integers, following: Integers) -> Flags:
    """Which words that look like prefixes are such, and not data. `following` is the word after each one's record.

    A candidate that no earlier one could cover is a prefix for sure. From those, the chain of prefixes
    is followed in jumps that double, so that even a stream made to be all doubt takes few passes.
    """
    reached = np.ones(len(candidates) + 1, np.bool_)
    reached[1:-1] = np.maximum.accumulate(following)[:-1] <= candidates[1:]
    # Only the doubtful ones, and the sure one before each run of them, take part.
    involved = np.flatnonzero(~(reached[:-1] & reached[1:]))
    jumps = np.append(np.searchsorted(candidates[involved], following[involved]), len(involved))
    marked = np.append(reached[involved], True)
    while not marked[landings := jumps[marked]].all():
        marked[landings] = True
        jumps = jumps[jumps]
    reached[involved] = marked[:-1]
    return reached[:-1]
