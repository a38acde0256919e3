"""What a sound stream must satisfy."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from formatkit import BadDataError
from formatkit.plugins.hotspot.reloc.encoding import FROM_RECORD, PREFIX, TYPES
from formatkit.plugins.hotspot.reloc.records import Records

CALLS = ("virtual_call", "opt_virtual_call", "static_call")
STUBS = ("static_stub", "trampoline_stub")


def of_types(records: Records, *names: str) -> NDArray[np.bool_]:
    wanted = np.zeros(1 << records.encoding.type_bits + 1, np.bool_)
    wanted[[TYPES.index(name) for name in names]] = True
    matches: NDArray[np.bool_] = wanted[records.types]
    return matches


def first_faults(records: Records) -> dict[int, BadDataError]:
    """By the number of each stream that is not sound, the first thing wrong in it. The rest may follow from that."""
    faults: dict[int, BadDataError] = {}
    for position, number, problem in sorted(_faults(records)):
        at = records.streams[number].addresses.start + 2 * (position - int(records.bounds[number]))
        faults.setdefault(number, BadDataError(problem, at, min(2, records.streams[number].addresses.stop - at)))
    return faults


def _faults(records: Records) -> Iterator[tuple[int, int, str]]:
    """The position, the stream's number and the problem of the first fault of each kind in each stream."""
    for number, stream in enumerate(records.streams):
        if len(stream.addresses) % 2:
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


def _wrong_records(records: Records) -> Iterator[tuple[NDArray[np.bool_], str]]:
    yield records.types == PREFIX, "a prefix follows a prefix, where a record should"
    yield records.types >= len(TYPES), "there is no relocation of {type}"
    nmethods = [stream.nmethod for stream in records.streams if stream.nmethod]
    if not nmethods:
        return

    def section(name: str) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        parts = [nmethod.sections[name] for nmethod in nmethods]
        return records.by_stream([part.start for part in parts]), records.by_stream([part.stop for part in parts])

    addresses, targets, indexes = records.addresses, records.targets.numbers, records.indexes.numbers
    (content, code), (stubs, end) = section("constants"), section("stubs")
    yield addresses > end, "this {type} record lies past the end of the code"
    is_stub = of_types(records, *STUBS)
    yield is_stub & (addresses < stubs), "this {type} record lies before the stubs"
    yield is_stub & ((targets < code) | (targets >= stubs)), "the call of this {type} lies outside the instructions"
    is_inner = records.origins <= FROM_RECORD
    yield is_inner & ((targets < content) | (targets > end)), "the target of this {type} record lies outside the code"
    for table, types in (("oops", ("oop",)), ("metadata", ("metadata", *CALLS * (records.encoding.jdk > 8)))):
        start, stop = section(table)
        cells = (stop - start).view(np.int64) // records.encoding.word_size
        outside = of_types(records, *types) & ((indexes < 0) | (indexes > cells))
        yield outside, f"the index of this {{type}} record lies outside the table of {table}"
