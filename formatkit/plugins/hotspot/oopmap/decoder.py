"""Oop maps as rows, as places, and as the trees of their Kaitai spec."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, cast

import formatkit
from formatkit import Input, InputError, Labels, Link, Node, Options, Place, Table, UnavailableError, lazy
from formatkit.jvm import Damage, Unreadable, hotspot, or_none
from formatkit.lazy import numpy as np
from formatkit.plugins.hotspot import METHOD_KEYS, RecordNodes, collapse_integers, nmethod_findings, tie_to_bits
from formatkit.plugins.hotspot.oopmap import OopMapValues

_PARSER = lazy.module("formatkit.plugins.hotspot.oopmap.hotspot_oopmap_ksy")
_ALL_BITS = 0xFFFFFFFF


def batches(input: Input, options: Options) -> Iterator[Table]:
    vm, damage = hotspot.require(input), Damage()
    symbol, kind = cache(partial(or_none, vm.names.symbol)), cache(hotspot.oop_map_kinds(vm).get)
    place = cache(lambda register: None if register < 0 else hotspot.register_name(vm, register))
    for nmethods, is_last in hotspot.nmethod_batches(vm):
        values = hotspot.OopMapTable(vm, nmethods)
        for position in np.flatnonzero(values.suspects).tolist():
            hotspot.record_first_fault(vm, nmethods[position], "oop maps", _faults(vm, nmethods[position]), damage)
        names = zip(METHOD_KEYS, hotspot.MethodNames(vm, [each.method for each in nmethods]).symbols, strict=True)
        data: dict[str, Any] = {
            "at": values.at,
            "compile_id": np.array([nmethod.compile_id for nmethod in nmethods], np.int32)[values.owners],
            "address": values.pcs,
            "location": Labels(values.registers, place),
            "kind": Labels(values.kinds, kind),
            "of": Labels(values.contents, place),
            **{key: Labels(symbols[values.owners], symbol) for key, symbols in names},
        }
        yield Table(OopMapValues.columns, data, nmethod_findings(vm) + damage.findings if is_last else ())


def _faults(vm: hotspot.Vm, nmethod: hotspot.NMethod) -> Iterator[hotspot.Fault]:
    try:
        yield from hotspot.OopMaps(vm, nmethod.address).faults(nmethod)
    except Unreadable as error:
        yield hotspot.Fault(nmethod.address, error)


def ranges(vm: hotspot.Vm) -> Iterator[range]:
    for nmethods, _ in hotspot.nmethod_batches(vm):
        yield from hotspot.OopMapTable(vm, nmethods).extents()


def tree(vm: hotspot.Vm, at: int) -> Node:
    """The maps of the nmethod around `at`, or of the one whose maps hold it."""
    if lack := OopMapValues().unavailable(vm.input):
        raise UnavailableError(lack)
    nmethod = hotspot.nmethod_at(vm, at) if hotspot.code_heap_at(vm, at) else _owner(vm, at)
    if nmethod is None:
        raise InputError(f"no nmethod or oop map holds {at:#x}; `formatkit whatis` says what does")
    if nmethod.problem:
        raise nmethod.problem
    return _Tree(vm, nmethod).root(at)


def _owner(vm: hotspot.Vm, address: int) -> hotspot.NMethod | None:
    nmethod = hotspot.oop_maps_owner(vm, address)
    if nmethod is None or nmethod.problem or (maps := or_none(hotspot.OopMaps, vm, nmethod.address)) is None:
        return None
    return nmethod if address in maps.header or maps.index_at(address) is not None else None


class _Tree:
    def __init__(self, vm: hotspot.Vm, nmethod: hotspot.NMethod) -> None:
        self._vm = vm
        self._nmethod = nmethod
        self._maps = hotspot.OopMaps(vm, nmethod.address)
        self._faults = {fault.at: fault for fault in self._maps.faults(nmethod)}

    def root(self, at: int) -> Node:
        maps, code = self._maps, self._nmethod.code
        root = Node("oop_maps", text=self._nmethod.title(self._vm), kind="struct")
        if maps.address:
            header = self._vm.layouts.node(maps.address, maps.structs[0])
            header.name, header.text = "header", header.name
            root.at, root.size, root.children = header.at, header.size, [header]
        if fault := self._faults.get(maps.address):
            root.findings.append(fault.finding)
        records = [or_none(maps.record, index) for index in range(len(maps))]
        damaged = [index for index, record in enumerate(records) if record in self._faults]
        root.add(Node("maps", kind="array", children=RecordNodes(len(maps), self._map, maps.index_at, damaged)))
        index = or_none(maps.index_near, at - code.start) if at in code else maps.index_at(at)
        root.focus = None if index is None else f"maps[{index}]"
        return root

    def _map(self, index: int) -> Node:
        vm, maps = self._vm, self._maps
        node = vm.layouts.node(maps.record(index), maps.structs[1])
        node.name = f"[{index}]"
        if fault := self._faults.get(node.at or 0):
            node.findings.append(fault.finding)
        if (map := or_none(maps.__getitem__, index)) is None:
            return node
        pc, fields = self._nmethod.code.start + map.pc_offset, node.children
        node.text = f"{pc:#x}: {or_none(maps.text, map) or 'unreadable'}"
        node["_pc_offset"].text, node["_pc_offset"].link = None, Link(pc, "hotspot.nmethod")
        node.children = lambda: [*fields, *self._parts(map)]
        return node

    def _parts(self, map: hotspot.OopMap) -> Iterator[Node]:
        vm, (_, record_struct, map_struct) = self._vm, self._maps.structs
        if map_struct != record_struct:
            yield vm.layouts.field_node(map.data - vm.layouts.struct(map_struct).size, map_struct, "_count")
        if not 0 < map.count <= hotspot.MOST_OOP_MAP_VALUES:
            return
        numbers = {kind: number for number, kind in hotspot.oop_map_kinds(vm).items()}
        params = {
            "excluded": hotspot.excluded_bytes(vm),
            "type_bits": hotspot.oop_map_type_bits(vm),
            "callee_saved_value": numbers["callee_saved"],
            "derived_oop_value": numbers["derived_oop"],
            "num_values": map.count,
        }
        values = formatkit.parse(_PARSER, vm.memory, map.data, params=params, limits=vm.limits)["values"]
        for value in collapse_integers(values):
            if not value.all_findings():
                self._explain(value, (1 << params["type_bits"]) - 1)
        yield values

    def _explain(self, value: Node, type_mask: int) -> None:
        vm, type, register, content = self._vm, value["type"], value["reg"], value.get("content_reg")
        tie_to_bits(type, value["bits"], type_mask)
        tie_to_bits(register, value["bits"], _ALL_BITS & ~type_mask)
        type.text = hotspot.oop_map_kinds(vm).get(_number(type))
        for node in filter(None, (register, content)):
            node.text = hotspot.register_name(vm, _number(node))
        kind = type.text or "of no known kind"
        value.text = hotspot.oop_map_value_text(vm, kind, _number(register), _number(content) if content else None)


def _number(node: Node) -> int:
    return cast("int", node.value)


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    """Only the maps' own bytes, which lie in malloc memory. The place of a pc is its scope."""
    if not hotspot.may_be_metadata(vm, address) or OopMapValues().unavailable(vm.input):
        return
    if nmethod := _owner(vm, address):
        extent = hotspot.OopMaps(vm, nmethod.address).extent()
        yield Place(OopMapValues.name, extent.start, len(extent), f"oop maps of {nmethod.title(vm)}")
