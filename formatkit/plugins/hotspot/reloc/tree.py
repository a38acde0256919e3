"""One stream as a tree, from its Kaitai spec."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from formatkit import Finding, Input, InputError, Link, Node, Options, parse, plural
from formatkit.jvm.hotspot.nmethods import NMethod, nmethod_at
from formatkit.jvm.hotspot.vm import require_vm, version_findings
from formatkit.plugins.hotspot.reloc import hotspot_reloc_ksy
from formatkit.plugins.hotspot.reloc.checks import first_faults
from formatkit.plugins.hotspot.reloc.disassembly import Disassembler, disassembler
from formatkit.plugins.hotspot.reloc.encoding import FROM_RECORD, FROM_ZERO, NO_INDEX, Encoding
from formatkit.plugins.hotspot.reloc.reading import raw_records, records_of
from formatkit.plugins.hotspot.reloc.records import Records
from formatkit.plugins.hotspot.reloc.referents import referents
from formatkit.plugins.hotspot.reloc.streams import Stream

_ADDRESS_SPACE = 1 << 64


def decode(input: Input, at: int, options: Options) -> Node:
    """The stream of the nmethod around `at`, which may be a record's own address or one in the code."""
    if (nmethod := nmethod_at(input, at)) is None:
        raise InputError(f"no nmethod holds {at:#x}; `formatkit whatis` says what does")
    if nmethod.problem:
        raise nmethod.problem
    root = _stream_node(input, records_of(input, nmethod, options))
    root.text = nmethod.title(require_vm(input))
    for record in root["records"]:
        address = record.get("address")
        if record.covers(at) or (at in nmethod.content and address and _number(address) <= at):
            root.focus = f"records{record.name}"
    return root


def decode_raw(input: Input, options: Options) -> Node:
    records = raw_records(input, options)
    root, encoding = _stream_node(input, records), records.encoding
    root.text = f"{encoding.arch}, JDK {encoding.jdk}"
    root.findings += version_findings(encoding.jdk)
    return root


def relocations_node(input: Input, nmethod: NMethod) -> Node:
    """The records of an nmethod, which are parsed when they are first needed."""

    def records() -> Iterator[Node]:
        root = _stream_node(input, records_of(input, nmethod, {}))
        node.findings += root.findings + root["records"].findings
        yield from root["records"]

    stream = nmethod.sections["relocations"]
    node = Node("relocations", at=stream.start, size=len(stream), kind="array", children=records)
    return node


def _stream_node(input: Input, records: Records) -> Node:
    """`records` is the listing's view of the same stream, which knows its faults and what its records refer to."""
    (stream,), encoding = records.streams, records.encoding
    memory, start, size = input.memory, stream.addresses.start, len(stream.addresses)
    params = {
        "big_endian": encoding.endian == "big",
        "type_bits": encoding.type_bits,
        "format_bits": encoding.format_bits,
    }
    root = parse(hotspot_reloc_ksy, memory, start, size=size, params=params, name="relocations", limits=input.limits)
    nodes = root["records"].children = list(root["records"])
    names = referents(input, records).values() if stream.nmethod else [None] * len(records)
    disassemble = disassembler(memory, encoding) if stream.nmethod else None
    address = stream.code
    for record, name in zip(nodes, names, strict=False):
        if (offset := record.get("offset")) is None:
            break
        offset.text = plural(distance := _number(offset) * encoding.unit, "byte")
        address = (address + distance) % _ADDRESS_SPACE
        _explain(record, address, name, stream, encoding, disassemble)
    if (fault := first_faults(records).get(0)) and not root.all_findings():
        owner = next((record for record in nodes if record.covers(fault.address or 0)), root)
        owner.findings.append(replace(Finding.from_error(fault), at=fault.address))
    return root


def _explain(
    record: Node, address: int, name: str | None, stream: Stream, encoding: Encoding, disassemble: Disassembler | None
) -> None:
    """Add what a record's bits mean."""
    nmethod, type = stream.nmethod, _number(record["type"])
    if format := record.get("format"):
        format.text = encoding.format_name(type, _number(format))
    place = _address_node("address", address, stream)
    if nmethod and (section := nmethod.section_at(address)):
        place.text = f"{section}+{address - nmethod.sections[section].start:#x}"
    record.add(place, *_payload_nodes(record, address, stream, encoding))
    if name:
        record.add(Node("refers_to", name))
    if nmethod and type and disassemble and (instruction := disassemble(nmethod, address)):
        record.add(Node("instruction", instruction[0], link=Link(address)))
    record.text = f"{encoding.type_name(type)} at {address:#x}" + (f" → {name}" if name else "")


def _payload_nodes(record: Node, address: int, stream: Stream, encoding: Encoding) -> Iterator[Node]:
    data = []
    if prefix := record.get("prefix"):
        counted = prefix["counted"].value
        data = [_number(word) for word in prefix["data"]] if counted else [_number(prefix["number"])]
        prefix.text = f"data {data}"
    if payload := encoding.payload(_number(record["type"]), [*data, 0, 0, 0, 0], len(data)):
        origins = dict(enumerate(stream.origins)) | {FROM_RECORD: address, FROM_ZERO: 0}
        if (origin := origins.get(payload.origin)) is not None:
            yield _address_node("target", (origin + payload.distance) % _ADDRESS_SPACE, stream)
        if payload.index != NO_INDEX:
            yield Node("index", payload.index)


def _address_node(name: str, address: int, stream: Stream) -> Node:
    return Node(name, address, kind="address", link=Link(address) if address and stream.nmethod else None)


def _number(node: Node) -> int:
    return cast("int", node.value)
