"""The relocations of a VM's compiled methods: the encoding that fits them, their faults, and what they refer to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, product
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from formatkit.errors import BadDataError
from formatkit.jvm.damage import Damage, Unreadable, or_none
from formatkit.jvm.hotspot.calls import call_destinations
from formatkit.jvm.hotspot.code_cache import blob_at
from formatkit.jvm.hotspot.nmethods import NMethod, all_nmethods, read_nmethod, walk_nmethods
from formatkit.jvm.hotspot.reloc_info import (
    CALLS,
    JAVA_CALLS,
    PREFIX,
    SECTIONS,
    TYPES,
    WORD_SIZE,
    Relocations,
    RelocEncoding,
    RelocStream,
)
from formatkit.jvm.hotspot.vm import Vm
from formatkit.jvm.vm import cached
from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.jvm.hotspot.reloc_info import Addresses, Flags

    Rows = NDArray[np.intp]

RELOC_WIDTHS = {"type_bits": (4, 5), "format_bits": (0, 1, 2, 3), "unit": (1, 2, 4)}
"""The values that these fields of a RelocEncoding have in one build or another."""

_STUBS = ("static_stub", "trampoline_stub")
_SAMPLE = 200
# Damage spoils a stream or two. A wrong encoding spoils many.
_FEWEST_MISFITS = 4
# A virtual call's stub names the instruction that loads its inline cache, a little before the call.
_LONGEST_CALL = 64
# A referent's key is one of these in its low bits, with a pointer, a type or an offset above.
_METADATA, _CALL, _ADDRESS, _FIRST_SECTION = 1, 2, 3, 4
_KIND_BITS = 3


def openjdk_encoding(vm: Vm, arch: str | None = None, jdk: int | None = None) -> RelocEncoding:
    """What OpenJDK uses on the VM's architecture and in its version, or in those that are given."""
    known = RelocEncoding.of(arch or str(vm.input.source.arch), vm.jdk if jdk is None else jdk)
    return replace(known, endian=vm.memory.endian, word_size=vm.memory.word_size)


def read_relocations(
    vm: Vm, nmethods: Iterable[NMethod], damage: Damage | None = None, encoding: RelocEncoding | None = None
) -> Relocations:
    """The records of those nmethods whose stream can be read. By default, in the encoding that fits the VM's."""
    return _decode(vm, _streams(vm, nmethods, damage or vm.damage), encoding)


def relocations_of(vm: Vm, nmethod: NMethod, encoding: RelocEncoding | None = None) -> Relocations:
    """The records of one nmethod, as far as its stream is present."""
    if nmethod.problem:
        raise nmethod.problem
    stream = nmethod.sections["relocations"]
    return _decode(vm, [_stream(vm, nmethod, vm.memory.present(stream.start, len(stream)))], encoding)


def _stream(vm: Vm, nmethod: NMethod, size: int) -> RelocStream:
    addresses = nmethod.sections["relocations"]
    origins = tuple([nmethod.sections[name].start for name in SECTIONS])
    return RelocStream(addresses, vm.memory.read(addresses.start, size), origins, nmethod)


def _streams(vm: Vm, nmethods: Iterable[NMethod], damage: Damage) -> list[RelocStream]:
    streams = []
    for nmethod in nmethods:
        if not nmethod.problem:
            try:
                streams.append(_stream(vm, nmethod, len(nmethod.sections["relocations"])))
            except Unreadable as error:
                damage.record(error, f"the relocations of {nmethod.title(vm)}", nmethod.address)
    return streams


def _decode(vm: Vm, streams: list[RelocStream], encoding: RelocEncoding | None) -> Relocations:
    records = Relocations(streams, encoding or _fit_to_sample(vm))
    if not encoding and first_faults(records) and _fit_to_all(vm) != records.encoding:
        return Relocations(streams, _fit_to_all(vm))
    return records


@cached
def _fit_to_sample(vm: Vm) -> RelocEncoding:
    known = openjdk_encoding(vm)
    widths = product(*RELOC_WIDTHS.values())
    others = (replace(known, type_bits=types, format_bits=formats, unit=unit) for types, formats, unit in widths)
    return _fitting(vm, islice(walk_nmethods(vm, Damage()), _SAMPLE), known, others, _FEWEST_MISFITS)


@cached
def _fit_to_all(vm: Vm) -> RelocEncoding:
    """Too many format bits spoil only the longest offsets, which a sample may lack. Fewer can hide no damage."""
    known = _fit_to_sample(vm)
    others = (replace(known, format_bits=bits) for bits in range(known.format_bits))
    return _fitting(vm, all_nmethods(vm).items, known, others, 1)


def _fitting(
    vm: Vm, nmethods: Iterable[NMethod], known: RelocEncoding, others: Iterable[RelocEncoding], fewest: int
) -> RelocEncoding:
    """The best of the others, if `known` has at least the `fewest` misfits and that one far fewer."""
    sample = _streams(vm, nmethods, Damage())

    @cache
    def misfits(encoding: RelocEncoding) -> int:
        return len(first_faults(Relocations(sample, encoding)))

    if misfits(known) < fewest:
        return known
    best = min(others, key=lambda other: (misfits(other), abs(other.format_bits - known.format_bits)), default=known)
    return best if misfits(best) * _FEWEST_MISFITS <= misfits(known) else known


def first_faults(records: Relocations) -> dict[int, BadDataError]:
    """By the number of each stream that is not sound, the first thing wrong in it. The rest may follow from that."""
    faults: dict[int, BadDataError] = {}
    for position, number, problem in sorted(_faults(records)):
        stream = records.streams[number].addresses
        at = stream.start + WORD_SIZE * (position - int(records.bounds[number]))
        faults.setdefault(number, BadDataError(problem, at, min(WORD_SIZE, stream.stop - at)))
    return faults


def _faults(records: Relocations) -> Iterator[tuple[int, int, str]]:
    """The position, the stream's number and the problem of the first fault of each kind in each stream."""
    for number, stream in enumerate(records.streams):
        if len(stream.addresses) % WORD_SIZE:
            yield int(records.bounds[number + 1]), number, "the stream ends in the middle of a word"
    for position in records.cut.tolist():
        number = int(np.searchsorted(records.bounds, position, "right")) - 1
        yield position, number, "the stream ends before the record that this prefix belongs to"
    for wrong, problem in _wrong_records(records):
        rows = np.flatnonzero(wrong)
        numbers, firsts = np.unique(np.searchsorted(records.firsts, rows, "right") - 1, return_index=True)
        for number, row in zip(numbers.tolist(), rows[firsts].tolist(), strict=True):
            type = records.encoding.type_name(int(records.types[row]))
            yield int(records.positions[row]), number, problem.format(type=type)


def _wrong_records(records: Relocations) -> Iterator[tuple[Flags, str]]:
    yield records.types == PREFIX, "a prefix follows a prefix, where a record should"
    yield records.types >= len(records.encoding.types), "there is no relocation of {type}"
    if not any(stream.nmethod for stream in records.streams):
        return
    addresses, (targets, _), (indexes, _) = records.addresses, records.targets, records.indexes
    content, code = _section(records, "constants")
    stubs, end = _section(records, "stubs")
    yield addresses > end, "this {type} record lies past the end of the code"
    is_stub = records.of_types(*_STUBS)
    yield is_stub & (addresses < stubs), "this {type} record lies before the stubs"
    yield is_stub & ((targets < code) | (targets >= stubs)), "the call of this {type} lies outside the instructions"
    outside = (targets < content) | (targets > end)
    yield records.points_into_code & outside, "the target of this {type} record lies outside the code"
    calls_with_index = JAVA_CALLS if records.encoding.jdk > 8 else ()
    for table, types in (("oops", ("oop",)), ("metadata", ("metadata", *calls_with_index))):
        start, stop = _section(records, table)
        cells = (stop - start).view(np.int64) // records.encoding.word_size
        outside = (indexes < 0) | (indexes > cells)
        yield records.of_types(*types) & outside, f"the index of this {{type}} record lies outside the table of {table}"


def _section(records: Relocations, name: str) -> tuple[Addresses, Addresses]:
    """For each record, where a section of its nmethod starts and ends."""
    starts, stops = records.section_bounds(name)
    return records.by_stream(starts), records.by_stream(stops)


def table_cells(records: Relocations, table: str, *types: str) -> tuple[Rows, Addresses]:
    """The records of these types whose index names a cell of their nmethod's "oops" or "metadata", and those cells."""
    (indexes, _), (starts, stops) = records.indexes, _section(records, table)
    rows = np.flatnonzero(records.of_types(*types) & (indexes > 0))
    cells = starts[rows] + ((indexes[rows] - 1) * records.encoding.word_size).astype(np.uint64)
    inside = cells < stops[rows]
    return rows[inside], cells[inside]


def referents(vm: Vm, records: Relocations) -> Addresses:
    """For each record, a key for what its target, index or call stands for. `referent_name` spells it."""
    keys = np.zeros(len(records), np.uint64)

    def assign(rows: Rows, kind: int | Rows, values: Addresses) -> None:
        keys[rows] = (values << np.uint64(_KIND_BITS)) | np.asarray(kind, np.uint64)

    (targets, _), (_, has_index) = records.targets, records.indexes
    rows = np.flatnonzero(records.points_into_code)
    rows, sections, offsets = _in_sections(records, rows, targets[rows])
    assign(rows, _FIRST_SECTION + sections, offsets)
    rows, calls = _calls_of_stubs(records)
    assign(rows, _CALL, records.types[calls].astype(np.uint64))
    rows = np.flatnonzero(records.of_types("external_word") & ~has_index & (targets != 0))
    assign(rows, _ADDRESS, targets[rows])
    rows, destinations = call_destinations(vm, records)
    assign(rows, _ADDRESS, destinations)
    rows, sections, offsets = _in_sections(records, rows, destinations)
    # A Java call to its own instructions is a recursion. Any other stays within the method.
    inner = (sections != SECTIONS.index("instructions")) | ~records.of_types(*JAVA_CALLS)[rows]
    assign(rows[inner], _FIRST_SECTION + sections[inner], offsets[inner])
    rows, cells = table_cells(records, "metadata", "metadata", *JAVA_CALLS)
    assign(rows, _METADATA, vm.memory.gather(cells, "word").values.astype(np.uint64))
    return keys


def referent_name(vm: Vm, key: int) -> str | None:
    """The class, method, call, section, blob or library behind a key of `referents`."""
    value, kind = divmod(key, 1 << _KIND_BITS)
    if kind >= _FIRST_SECTION:
        return f"{SECTIONS[kind - _FIRST_SECTION]}+{value:#x}"
    if kind == _METADATA:
        return vm.names.metadata(value)
    if kind == _ADDRESS:
        return _code_name(vm, value)
    return TYPES[value] if kind == _CALL else None


def _in_sections(records: Relocations, rows: Rows, targets: Addresses) -> tuple[Rows, Rows, Addresses]:
    """Those of the records whose target lies in their own code, with its section and its offset in that."""
    bounds = [*(records.section_bounds(name)[0] for name in SECTIONS), records.section_bounds("stubs")[1]]
    edges = np.column_stack(bounds)[records.stream_numbers[rows]]
    sections = (targets[:, None] >= edges).sum(axis=1) - 1
    inside = np.flatnonzero((sections >= 0) & (sections < len(SECTIONS)))
    return rows[inside], sections[inside], targets[inside] - edges[inside, sections[inside]]


def _calls_of_stubs(records: Relocations) -> tuple[Rows, Rows]:
    """The stub records whose call has a record, and that record."""
    stubs = np.flatnonzero(records.of_types(*_STUBS))
    calls = np.flatnonzero(records.of_types(*CALLS))
    if not len(calls):
        return calls, calls
    calls = calls[np.argsort(records.addresses[calls], kind="stable")]
    targets = records.targets[0][stubs]
    calls = calls.take(np.searchsorted(records.addresses[calls], targets), mode="clip")
    near = records.addresses[calls] - targets < _LONGEST_CALL
    near &= records.stream_numbers[calls] == records.stream_numbers[stubs]
    return stubs[near], calls[near]


def _code_name(vm: Vm, address: int) -> str | None:
    """The nmethod, other blob or library that holds an address."""
    if blob := or_none(blob_at, vm, address):
        if blob.is_nmethod and (nmethod := or_none(read_nmethod, vm, blob)):
            return nmethod.title(vm)
        return f"{blob.title}+{address - blob.address:#x}"
    if address in vm.library.addresses:
        return f"libjvm.so+{address - vm.library.addresses.start:#x}"
    process = vm.input.source.process
    if process and (found := process.file_at(address)):
        file, distance = found
        return f"{PurePosixPath(file.path).name}+{distance:#x}"
    return None
