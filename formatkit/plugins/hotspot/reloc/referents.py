"""Names what relocations point at."""

from __future__ import annotations

from functools import cache, partial
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from formatkit import Input, Labels
from formatkit.jvm.hotspot.code_cache import code_cache
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.nmethods import nmethod_at
from formatkit.jvm.hotspot.vm import require_vm
from formatkit.plugins.hotspot.reloc.checks import CALLS, STUBS, of_types
from formatkit.plugins.hotspot.reloc.destinations import destinations
from formatkit.plugins.hotspot.reloc.encoding import FROM_RECORD, SECTIONS, TYPES
from formatkit.plugins.hotspot.reloc.records import Records

# A key is one of these in its low bits, with a pointer, a type or an offset above.
_METADATA, _CALL, _EXTERNAL, _FIRST_SECTION = 1, 2, 3, 4
_KIND_BITS = 3
# A virtual call's stub names the instruction that loads its inline cache, a little before the call.
_LONGEST_CALL = 64


def referents(input: Input, records: Records) -> Labels:
    """For each record of a VM's streams, what its target, index or call stands for."""
    keys = np.zeros(len(records), np.uint64)

    def assign(rows: NDArray[np.intp], kind: int | NDArray[np.intp], values: NDArray[np.uint64]) -> None:
        keys[rows] = values << np.uint64(_KIND_BITS) | np.asarray(kind, np.uint64)

    targets = records.targets.numbers
    assign(*_in_sections(records))
    rows, calls = _calls_of_stubs(records)
    assign(rows, _CALL, records.types[calls].astype(np.uint64))
    rows = np.flatnonzero(of_types(records, "external_word") & (records.indexes.numbers < 0) & (targets != 0))
    assign(rows, _EXTERNAL, targets[rows])
    rows = np.flatnonzero(of_types(records, *CALLS, "runtime_call"))
    found = destinations(input.memory, records.encoding.arch, records.addresses[rows])
    assign(rows[found != 0], _EXTERNAL, found[found != 0])
    rows, cells = table_cells(records, "metadata", "metadata", *CALLS)
    assign(rows, _METADATA, input.memory.gather(cells, "word").values.astype(np.uint64))
    return Labels(keys, cache(lambda key: _label(input, key & (1 << _KIND_BITS) - 1, key >> _KIND_BITS)))


def table_cells(records: Records, table: str, *types: str) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """The records of these types whose index names a cell of their nmethod's table, and those cells."""
    tables = [stream.nmethod.sections[table] for stream in records.streams if stream.nmethod]
    indexes = records.indexes.numbers
    rows = np.flatnonzero(of_types(records, *types) & (indexes > 0))
    cells = records.by_stream([table.start for table in tables])[rows]
    cells += ((indexes[rows] - 1) * records.encoding.word_size).astype(np.uint64)
    inside = cells < records.by_stream([table.stop for table in tables])[rows]
    return rows[inside], cells[inside]


def _in_sections(records: Records) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.uint64]]:
    """The records whose target lies in their own code, with its section and its offset in that."""
    nmethods = [stream.nmethod for stream in records.streams if stream.nmethod]
    edges = np.array([[*(n.sections[name].start for name in SECTIONS), n.content.stop] for n in nmethods], np.uint64)
    rows = np.flatnonzero(records.origins <= FROM_RECORD)
    edges, targets = edges.reshape(-1, 4)[records.stream_numbers[rows]], records.targets.numbers[rows]
    sections = (targets[:, None] >= edges).sum(axis=1) - 1
    inside = np.flatnonzero((sections >= 0) & (sections < len(SECTIONS)))
    return rows[inside], _FIRST_SECTION + sections[inside], targets[inside] - edges[inside, sections[inside]]


def _calls_of_stubs(records: Records) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The stub records whose call has a record, and that record."""
    stubs = np.flatnonzero(of_types(records, *STUBS))
    calls = np.flatnonzero(of_types(records, *CALLS, "runtime_call", "runtime_call_w_cp"))
    if not len(calls):
        return calls, calls
    calls = calls[np.argsort(records.addresses[calls], kind="stable")]
    targets = records.targets.numbers[stubs]
    calls = calls.take(np.searchsorted(records.addresses[calls], targets), mode="clip")
    near = records.addresses[calls] - targets < _LONGEST_CALL
    near &= records.stream_numbers[calls] == records.stream_numbers[stubs]
    return stubs[near], calls[near]


def _label(input: Input, kind: int, value: int) -> str | None:
    if kind >= _FIRST_SECTION:
        return f"{SECTIONS[kind - _FIRST_SECTION]}+{value:#x}"
    if kind == _METADATA:
        return require_vm(input).names.metadata(value)
    if kind == _EXTERNAL:
        return _outside(input, value)
    return TYPES[value] if kind == _CALL else None


def _outside(input: Input, address: int) -> str | None:
    """The nmethod, other blob or library that holds an address."""
    if blob := readable(code_cache(input).blob_at, address):
        if blob.is_nmethod and (nmethod := readable(partial(nmethod_at, input), address)):
            return nmethod.title(require_vm(input))
        return f"{blob.title}+{address - blob.address:#x}"
    library = require_vm(input).library.addresses
    if address in library:
        return f"libjvm.so+{address - library.start:#x}"
    if input.source.process and (found := input.source.process.file_at(address)):
        return f"{PurePosixPath(found[0].path).name}+{found[1]:#x}"
    return None
