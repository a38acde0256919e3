"""Relocations as rows, as places, and as the trees of their Kaitai spec."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, cast

import formatkit
from formatkit import (
    Column,
    Finding,
    Input,
    InputError,
    Labels,
    Link,
    Node,
    Numbers,
    Options,
    Place,
    Table,
    UsageError,
    lazy,
    plural,
)
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.lazy import numpy as np
from formatkit.plugins.hotspot import METHOD_KEYS, is_raw, link_to, method_columns, nmethod_findings, version_findings
from formatkit.plugins.hotspot.reloc import Relocations

_PARSER = lazy.module("formatkit.plugins.hotspot.reloc.hotspot_reloc_ksy")
_INSTRUCTION = Column("instruction", help="the instruction that it applies to")
_LONGEST_INSTRUCTION = 15
_MOST_FORMATS = 8
_WORD_SIZE = 2


def table(input: Input, options: Options) -> Table:
    if is_raw(input, insisted=bool(options.get("arch"))):
        return _raw_table(input, options)
    vm, damage = hotspot.require(input), Damage()
    records = hotspot.read_relocations(vm, hotspot.all_nmethods(vm).items, damage, _chosen_encoding(vm, options))
    owners = [stream.nmethod for stream in records.streams if stream.nmethod]
    for number, error in hotspot.first_faults(records).items():
        damage.record(error, f"the relocations of {owners[number].title(vm)}", error.address)

    @cache
    def methods() -> dict[str, Labels]:
        return method_columns(vm, hotspot.MethodNames(vm, [each.method for each in owners]), records.stream_numbers)

    columns, data = list(Relocations.columns), _stored_columns(records)
    data |= {key: partial(lambda key: methods()[key], key) for key in METHOD_KEYS}
    data["compile_id"] = lambda: np.array([owner.compile_id for owner in owners], np.int64)[records.stream_numbers]
    data["refers_to"] = partial(_referents, vm, records)
    data["destination"] = partial(_destinations, vm, records)
    if options["disassemble"]:
        columns.append(_INSTRUCTION)
        data["instruction"] = _instructions(vm, records)
    notes = []
    if records.encoding != (expected := _chosen_encoding(vm, options) or hotspot.openjdk_encoding(vm)):
        problem = f"this build's relocations do not fit OpenJDK's layout ({expected})"
        notes.append(f"{problem}, so they are read with {records.encoding}")
    return Table(columns, data, nmethod_findings(vm) + damage.findings, notes)


def _raw_table(input: Input, options: Options) -> Table:
    records = _raw_records(input, options)
    faults = [Finding.from_error(error, at=error.address) for error in hotspot.first_faults(records).values()]
    nothing = Labels(np.zeros(len(records), np.uint8), [None])
    data = dict.fromkeys(("compile_id", *METHOD_KEYS, "refers_to", "destination"), nothing) | _stored_columns(records)
    return Table(Relocations.columns, data, version_findings(records.encoding.jdk) + faults)


def _stored_columns(records: hotspot.Relocations) -> dict[str, Any]:
    """What the streams say by themselves."""
    encoding = records.encoding

    def format_names() -> Labels:
        keys = records.types * _MOST_FORMATS + records.formats
        return Labels(keys, lambda key: encoding.format_name(*divmod(key, _MOST_FORMATS)))

    return {
        "at": lambda: records.at,
        "address": lambda: records.addresses,
        "type": Labels(records.types, encoding.type_name),
        "format": lambda: records.formats,
        "format_name": format_names,
        "word": records.words,
        "data": lambda: Labels(records.shared_data_keys, records.data),
        "target": lambda: Numbers(*records.targets),
        "index": lambda: Numbers(*records.indexes),
    }


def _referents(vm: hotspot.Vm, records: hotspot.Relocations) -> Labels:
    return Labels(hotspot.referents(vm, records), partial(hotspot.referent_name, vm))


def _destinations(vm: hotspot.Vm, records: hotspot.Relocations) -> Numbers:
    rows, found = hotspot.call_destinations(vm, records)
    destinations = np.zeros(len(records), np.uint64)
    destinations[rows] = found
    return Numbers(destinations, destinations != 0)


def _callee_link(vm: hotspot.Vm, caller: hotspot.NMethod | None, destination: int) -> Link:
    blob = or_none(hotspot.blob_at, vm, destination)
    if blob and blob.is_nmethod and not (caller and caller.address == blob.address):
        return link_to(blob.address, "nmethod")
    return Link(destination)


def _instructions(vm: hotspot.Vm, records: hotspot.Relocations) -> Labels:
    if (disassemble := _disassembler(vm, records)) is None:
        raise UsageError("disassembling needs capstone, the disasm extra; run `pip install capstone`")
    return Labels(np.arange(len(records)), disassemble)


def _disassembler(vm: hotspot.Vm, records: hotspot.Relocations) -> Callable[[int], str | None] | None:
    """Gives a row's instruction; None among constants, or where there is no valid one."""
    if (disassemble := formatkit.ARCHITECTURES[records.encoding.arch].disassembler()) is None:
        return None

    def instruction(row: int) -> str | None:
        nmethod, address = records.streams[records.stream_numbers[row]].nmethod, int(records.addresses[row])
        if not (nmethod and records.types[row]):
            return None
        if not nmethod.sections["instructions"].start <= address < nmethod.content.stop:
            return None
        code = or_none(vm.memory.read, address, min(_LONGEST_INSTRUCTION, nmethod.content.stop - address))
        return next((text for _, _, text in disassemble(code or b"", address)), None)

    return instruction


def _widths(options: Options) -> dict[str, Any]:
    """The fields of the encoding that the options override."""
    given = {name: options[name] for name in hotspot.RELOC_WIDTHS if options.get(name) is not None}
    for name, value in given.items():
        if value not in (choices := hotspot.RELOC_WIDTHS[name]):
            raise UsageError(f"option {name}: {value} is not one of {', '.join(map(str, choices))}")
    return given


def _chosen_encoding(vm: hotspot.Vm, options: Options) -> hotspot.RelocEncoding | None:
    """The encoding that the options ask for; None if they leave it to the evidence."""
    if not (_widths(options) or options["arch"] or options["jdk"] is not None):
        return None
    return replace(hotspot.openjdk_encoding(vm, options["arch"], options["jdk"]), **_widths(options))


def _raw_records(input: Input, options: Options) -> hotspot.Relocations:
    """The whole input as one stream."""
    if not options["arch"] or options["jdk"] is None:
        raise UsageError("a raw stream needs its architecture and version, such as -o arch=s390x -o jdk=17")
    encoding = hotspot.RelocEncoding.of(options["arch"], options["jdk"])
    encoding = replace(encoding, endian=input.settings.endian or encoding.endian, **_widths(options))
    start, size = input.start, input.memory.present(input.start)
    input.limits.require("count", size // _WORD_SIZE, "the number of words")
    with input.memory.decoding("", encoding.endian):
        data = input.memory.read(start, size)
    origins = options["code"], options["instructions"], options["stubs"]
    return hotspot.Relocations([hotspot.RelocStream(range(start, start + size), data, origins)], encoding)


def tree(vm: hotspot.Vm, at: int, options: Options) -> Node:
    """The stream of the nmethod around `at`, which may be a record's own address or one in the code."""
    if (nmethod := hotspot.nmethod_at(vm, at)) is None:
        raise InputError(f"no nmethod holds {at:#x}; `formatkit whatis` says what does")
    root = _stream_node(vm.input, vm, hotspot.relocations_of(vm, nmethod, _chosen_encoding(vm, options)))
    root.text = nmethod.title(vm)
    for record in root["records"]:
        address = record.get("address")
        if record.covers(at) or (at in nmethod.content and address and _number(address) <= at):
            root.focus = f"records{record.name}"
    return root


def raw_tree(input: Input, options: Options) -> Node:
    records = _raw_records(input, options)
    root, encoding = _stream_node(input, None, records), records.encoding
    root.text = f"{encoding.arch}, JDK {encoding.jdk}"
    root.findings += version_findings(encoding.jdk)
    return root


def _stream_node(input: Input, vm: hotspot.Vm | None, records: hotspot.Relocations) -> Node:
    """`records` is the listing's view of the same stream, which knows its faults and what its data means."""
    (stream,), encoding = records.streams, records.encoding
    start, size = stream.addresses.start, len(stream.addresses)
    params = {"type_bits": encoding.type_bits, "format_bits": encoding.format_bits}
    params["big_endian"] = encoding.endian == "big"
    root = formatkit.parse(
        _PARSER, input.memory, start, size=size, params=params, name="relocations", limits=input.limits
    )
    nodes = root["records"].children = list(root["records"])
    names = _referents(vm, records).values() if vm else [None] * len(records)
    targets, indexes = Numbers(*records.targets).values(), Numbers(*records.indexes).values()
    destinations = _destinations(vm, records).values() if vm else [None] * len(records)
    disassemble = _disassembler(vm, records) if vm else None
    address = stream.origins[0] or 0
    for row, (record, name, target, index) in enumerate(zip(nodes, names, targets, indexes, strict=False)):
        if (offset := record.get("offset")) is None:
            break
        distance = _number(offset) * encoding.unit
        offset.text = plural(distance, "byte")
        address = (address + distance) % (1 << 64)
        _explain_bits(record, encoding)
        record.add(_code_node(address, stream.nmethod))
        if target is not None:
            record.add(Node("target", target, kind="address", link=Link(target) if target and vm else None))
        if index is not None:
            record.add(Node("index", index))
        callee = None
        if vm and (destination := destinations[row]):
            record.add(Node("destination", destination, kind="address", link=Link(destination)))
            record.link = callee = _callee_link(vm, stream.nmethod, destination)
        if name:
            record.add(Node("refers_to", name, link=callee))
        if disassemble and (instruction := disassemble(row)):
            record.add(Node("instruction", instruction, link=callee or Link(address)))
        record.text = f"{encoding.type_name(_number(record['type']))} at {address:#x}" + (f" → {name}" if name else "")
    if (fault := hotspot.first_faults(records).get(0)) and not root.all_findings():
        owner = next((record for record in nodes if record.covers(fault.address or 0)), root)
        owner.findings.append(Finding.from_error(fault, at=fault.address))
    return root


def _explain_bits(record: Node, encoding: hotspot.RelocEncoding) -> None:
    # The spec has the numbers of most versions.
    if (type := record["type"]).text:
        type.text = encoding.type_name(_number(type))
    if format := record.get("format"):
        format.text = encoding.format_name(_number(record["type"]), _number(format))
    if prefix := record.get("prefix"):
        words = list(prefix["data"]) if prefix["counted"].value else [prefix["number"]]
        prefix.text = f"data {[word.value for word in words]}"


def _code_node(address: int, nmethod: hotspot.NMethod | None) -> Node:
    node = Node("address", address, kind="address", link=Link(address) if address and nmethod else None)
    if nmethod and (section := nmethod.section_at(address)):
        node.text = f"{section}+{address - nmethod.sections[section].start:#x}"
    return node


def _number(node: Node) -> int:
    return cast("int", node.value)


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    nmethod = hotspot.nmethod_at(vm, address)
    if nmethod is None or nmethod.problem:
        return
    if address in (stream := nmethod.sections["relocations"]):
        yield Place(Relocations.name, stream.start, len(stream), f"relocation stream of nmethod {nmethod.compile_id}")
    elif address in nmethod.content:
        yield from _between(vm, nmethod, address)


def _between(vm: hotspot.Vm, nmethod: hotspot.NMethod, address: int) -> Iterator[Place]:
    """The stretch of code from the relocation at or before an address to the next."""
    records = hotspot.relocations_of(vm, nmethod)
    rows = records.types.nonzero()[0]
    if not len(rows):
        return
    addresses, keys = records.addresses[rows].tolist(), hotspot.referents(vm, records)[rows].tolist()

    def text(nearest: int) -> str:
        type, distance = records.encoding.type_name(records.types[rows[nearest]]), addresses[nearest] - address
        name = hotspot.referent_name(vm, keys[nearest])
        place = f"at {addresses[nearest]:#x} ({distance:+})" if distance else "here"
        return f"{type} to {name} {place}" if name else f"{type} {place}"

    after = bisect_right(addresses, address)
    section = nmethod.sections[nmethod.section_at(address) or "instructions"]
    start = max([section.start, *addresses[:after]])
    end = min([section.stop, *addresses[after:]])
    nearest = " and ".join(text(row) for row in (after - 1, after) if 0 <= row < len(rows))
    yield Place(Relocations.name, start, end - start, f"nearest relocations: {nearest}")
