"""A row for each relocation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from formatkit import Column, Input, Labels, Options, Table, UsageError
from formatkit.jvm.hotspot.damage import Damage
from formatkit.jvm.hotspot.methods import MethodNames
from formatkit.jvm.hotspot.nmethods import all_nmethods
from formatkit.jvm.hotspot.vm import require_vm, version_findings
from formatkit.plugins.hotspot import METHOD_KEYS, is_raw
from formatkit.plugins.hotspot.reloc.checks import first_faults
from formatkit.plugins.hotspot.reloc.disassembly import disassembler
from formatkit.plugins.hotspot.reloc.encoding import FORMAT
from formatkit.plugins.hotspot.reloc.reading import known_encoding, raw_records, read_streams, vm_records
from formatkit.plugins.hotspot.reloc.records import Records
from formatkit.plugins.hotspot.reloc.referents import referents

_INSTRUCTION = Column("instruction", help="the instruction that it applies to")


def list_relocations(input: Input, columns: Sequence[Column], options: Options) -> Table:
    if is_raw(input, insisted=bool(options.get("arch"))):
        return _list_raw(input, columns, options)
    vm, damage = require_vm(input), Damage(FORMAT)
    nmethods, findings = all_nmethods(input)
    records = vm_records(input, *read_streams(input, nmethods, damage), options)
    owners = [stream.nmethod for stream in records.streams if stream.nmethod]
    for number, error in first_faults(records).items():
        damage.add(error, f"the relocations of {owners[number].title(vm)}", error.address)
    names = cache(lambda: MethodNames(vm, [owner.method for owner in owners]).columns(records.stream_numbers))
    data = _stored_columns(records) | {key: partial(_column, names, key) for key in METHOD_KEYS}
    data["compile_id"] = lambda: np.array([owner.compile_id for owner in owners], np.int64)[records.stream_numbers]
    data["refers_to"] = lambda: referents(input, records)
    if options["disassemble"]:
        columns, data["instruction"] = (*columns, _INSTRUCTION), _instructions(input, records)
    notes = []
    if (encoding := records.encoding) != (known := known_encoding(input, options)):
        notes.append(
            f"this build's relocations do not fit OpenJDK's layout ({known}), so they are read with {encoding}"
        )
    return Table(columns, data, findings + damage.findings, notes)


def _column(columns: Callable[[], dict[str, Labels]], key: str) -> Labels:
    return columns()[key]


def _list_raw(input: Input, columns: Sequence[Column], options: Options) -> Table:
    records, damage = raw_records(input, options), Damage(FORMAT)
    for error in first_faults(records).values():
        damage.add(error, "", error.address)
    nothing = Labels(np.zeros(len(records), np.uint8), [None])
    data = dict.fromkeys(("compile_id", *METHOD_KEYS, "refers_to"), nothing) | _stored_columns(records)
    return Table(columns, data, version_findings(records.encoding.jdk) + damage.findings)


def _stored_columns(records: Records) -> dict[str, Any]:
    """What the streams say by themselves."""
    encoding = records.encoding
    return {
        "at": lambda: records.at,
        "address": lambda: records.addresses,
        "type": Labels(records.types, encoding.type_name),
        "format": lambda: records.formats,
        "format_name": lambda: Labels(
            records.types << 3 | records.formats, lambda key: encoding.format_name(*divmod(key, 8))
        ),
        "word": records.words,
        "data": lambda: Labels(records.data_keys, records.data),
        "target": lambda: records.targets,
        "index": lambda: records.indexes,
    }


def _instructions(input: Input, records: Records) -> Callable[[], Labels]:
    if (disassemble := disassembler(input.memory, records.encoding)) is None:
        raise UsageError("disassembling needs capstone, the disasm extra; run `pip install capstone`")

    def text(row: int) -> str | None:
        nmethod = records.streams[records.stream_numbers[row]].nmethod
        found = nmethod and records.types[row] and disassemble(nmethod, int(records.addresses[row]))
        return found[0] if found else None

    return lambda: Labels(np.arange(len(records)), text)
