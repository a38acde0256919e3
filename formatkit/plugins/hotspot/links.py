"""Nodes for pointers to HotSpot's structures."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from formatkit import Finding, Link, Node
from formatkit.jvm.hotspot.damage import Unreadable
from formatkit.jvm.hotspot.vm import Vm

_FORMATS = {
    "nmethod": "hotspot.nmethod",
    "CompiledMethod": "hotspot.nmethod",
    "MethodData": "hotspot.profile",
    "Klass": "hotspot.klass",
    "InstanceKlass": "hotspot.klass",
}


def link_to(address: int, struct: str) -> Link:
    """Leads to a structure's own format, if it has one, and else to its fields."""
    return Link(address, _FORMATS[struct]) if struct in _FORMATS else Link(address, "struct", {"type": struct})


def pointer_node(vm: Vm, name: str, at: int) -> Node:
    value = vm.memory.word(at)
    return Node(name, value, at=at, size=vm.memory.word_size, kind="address", link=Link(value) if value else None)


def name_target(vm: Vm, node: Node, struct: Literal["Klass", "Method"]) -> Node:
    """Adds the link and the name to the node of a pointer, or a finding if it leads to no such structure."""
    if isinstance(node.value, int) and node.value:
        try:
            node.text = (vm.names.klass if struct == "Klass" else vm.names.title)(node.value)
            node.link = link_to(node.value, struct)
        except Unreadable as error:
            finding = Finding.from_error(error, f"it leads to no {'class' if struct == 'Klass' else 'method'}")
            node.findings.append(replace(finding, damage_at=node.at, damage_size=node.size))
    return node


def header_node(vm: Vm, address: int, struct: str) -> Node:
    """The fields that the VM describes, with the name behind `_method`."""
    node = vm.layouts.node(address, struct, link_to)
    node.name, node.text = "header", struct
    if method := node.get("_method"):
        name_target(vm, method, "Method")
    return node
