"""What the formats of HotSpot share, a third party's too: a base class, columns, and nodes for pointers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import formatkit
from formatkit import Column, Finding, Input, LazyNodes, Link, Node, jvm
from formatkit.jvm import hotspot
from formatkit.plugins import VmFormat

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = [
    "CLASS_FIELDS",
    "CODE_FIELDS",
    "METHOD_COLUMNS",
    "METHOD_KEYS",
    "PROFILE_COLUMNS",
    "PROFILE_FIELDS",
    "HotSpotFormat",
    "RecordNodes",
    "belonging_to",
    "class_findings",
    "collapse_integers",
    "header_node",
    "is_raw",
    "is_snapshot",
    "java_type",
    "link_to",
    "method_columns",
    "name_target",
    "nmethod_findings",
    "pointer_node",
    "profile_columns",
    "profile_findings",
    "tie_to_bits",
    "version_findings",
]  # fmt: skip

METHOD_COLUMNS = (
    Column("class", help="the method's class"),
    Column("method", help="the method's name"),
    Column("signature", help="the method's descriptor", detail=True),
)
METHOD_KEYS = tuple(column.name for column in METHOD_COLUMNS)
PROFILE_COLUMNS = (*METHOD_COLUMNS, Column("mdo", "address", "the MethodData", detail=True))

_NAME_FIELDS = (
    "Symbol._length", "Symbol._body", "Klass._name", "Klass._super_check_offset", "Klass._secondary_super_cache",
    "Klass._primary_supers[0]", "Method._constMethod", "ConstMethod._constants", "ConstMethod._name_index",
    "ConstMethod._signature_index", "ConstantPool._pool_holder",
)  # fmt: skip
CLASS_FIELDS = (
    *_NAME_FIELDS, "ClassLoaderDataGraph._head", "ClassLoaderData._next", "ClassLoaderData._klasses",
    "Klass._next_link", "Klass._layout_helper", "InstanceKlass._methods", "Method._method_data",
)  # fmt: skip
"""For `requires`: what the walk of classes and methods needs."""
_FLAG_FIELDS = [f"JVMFlag.{name}|Flag.{name}" for name in ("_name", "_addr", "_type", "_flags", "flags", "numFlags")]
PROFILE_FIELDS = (*CLASS_FIELDS, *_FLAG_FIELDS, "MethodData._method")
CODE_FIELDS = (
    *_NAME_FIELDS, "CodeHeap._memory", "CodeHeap._segmap", "CodeHeap._log2_segment_size", "VirtualSpace._low",
    "VirtualSpace._high", "HeapBlock::Header._length", "HeapBlock::Header._used", "CodeBlob._name", "CodeBlob._size",
    "CodeBlob._header_size", "nmethod._method", "nmethod._compile_id", "nmethod._comp_level", "nmethod._entry_bci",
    "nmethod._state", "nmethod._stub_offset", "CodeCache._heaps|CodeCache._heap", "GrowableArray<int>._data",
    "GrowableArrayBase._len|GenericGrowableArray._len", "nmethod._relocation_size|nmethod._relocation_end",
    "nmethod._content_offset|nmethod._content_begin", "nmethod._code_offset|nmethod._code_begin",
    "nmethod._oops_offset|nmethod._data_offset", "nmethod._metadata_offset|nmethod._mutable_data",
)  # fmt: skip

_PRIMITIVE_NAMES = {
    "Z": "boolean", "B": "byte", "C": "char", "S": "short", "I": "int", "J": "long", "F": "float", "D": "double",
}  # fmt: skip
_FORMAT_OF_STRUCT = {
    "nmethod": "hotspot.nmethod",
    "CompiledMethod": "hotspot.nmethod",
    "Method": "hotspot.method",
    "MethodData": "hotspot.profile",
    "Klass": "hotspot.klass",
    "InstanceKlass": "hotspot.klass",
    "oopDesc": "hotspot.object",
}


class HotSpotFormat(VmFormat["hotspot.Vm"]):
    """A format whose instances are found through a HotSpot VM."""

    def find(self, input: Input) -> hotspot.Vm | None:
        return hotspot.find(input)

    def require(self, input: Input) -> hotspot.Vm:
        return hotspot.require(input)


def is_raw(input: Input, insisted: bool = False) -> bool:
    """Whether to read the input's own bytes. A file that is known as something else is, only if the user `insisted`."""
    source = input.source
    return source.process is None and (insisted or not (source.archive or source.identified))


def is_snapshot(input: Input) -> bool:
    """Whether the input is a snapshot, which may have been made without some of the VM's parts."""
    return bool(input.source.details.get("snapshot"))


def belonging_to(format: str, findings: Iterable[Finding]) -> list[Finding]:
    """The findings under one format's name, so that `check` gives each once, though several listings repeat it."""
    return [replace(finding, format=format) for finding in findings]


def version_findings(jdk: int) -> list[Finding]:
    """A warning for a JDK that is too new. It is of no one format."""
    warning = hotspot.version_warning(jdk)
    return [Finding("warning", warning, format="hotspot")] if warning else []


def class_findings(vm: hotspot.Vm) -> list[Finding]:
    """What a listing lacks that goes through all classes and methods."""
    return version_findings(vm.jdk) + belonging_to("hotspot.klass", hotspot.all_methods(vm).findings)


def nmethod_findings(vm: hotspot.Vm) -> list[Finding]:
    """What a listing lacks that goes through all nmethods."""
    return version_findings(vm.jdk) + belonging_to("hotspot.nmethod", hotspot.all_nmethods(vm).findings)


def profile_findings(vm: hotspot.Vm) -> list[Finding]:
    """What a listing lacks that goes through all profiles."""
    return class_findings(vm) + belonging_to("hotspot.profile", hotspot.profile_records(vm).findings)


def method_columns(
    vm: hotspot.Vm, names: hotspot.MethodNames, rows: NDArray[np.intp] | slice
) -> dict[str, formatkit.Labels]:
    """The cells of METHOD_COLUMNS for the methods at these positions. A name is read when it is first shown."""
    text = partial(jvm.or_none, vm.names.symbol)
    return {key: formatkit.Labels(symbols[rows], text) for key, symbols in zip(METHOD_KEYS, names.symbols, strict=True)}


def profile_columns(vm: hotspot.Vm, records: NDArray[np.intp], positions: NDArray[np.intp]) -> dict[str, Any]:
    """The cells of `at`, `bci` and PROFILE_COLUMNS, for rows that lie at these positions within these records."""
    every = hotspot.profile_records(vm)
    owners = every.owners[records]
    return method_columns(vm, every.method_names, owners) | {
        "at": every.addresses(records, positions),
        "mdo": every.profile_addresses[owners],
        "bci": formatkit.Numbers(every.bcis(records), every.tags[records] != hotspot.Tag.ParametersTypeData),
    }


def link_to(address: int, struct: str) -> Link:
    """Leads to a structure's own format, if it has one, and else to its fields."""
    if struct in _FORMAT_OF_STRUCT:
        return Link(address, _FORMAT_OF_STRUCT[struct])
    return Link(address, "struct", {"type": struct})


def java_type(signature: str) -> str:
    """A descriptor as Java writes it, without the package: such as int or String[]."""
    element = signature.lstrip("[")
    name = _PRIMITIVE_NAMES.get(element) or element[1:].removesuffix(";").rpartition("/")[2] or "Object"
    return name + "[]" * (len(signature) - len(element))


def pointer_node(vm: hotspot.Vm, name: str, at: int) -> Node:
    """The node of the pointer that is stored at `at`."""
    value = vm.memory.word(at)
    return Node(name, value, at=at, size=vm.memory.word_size, kind="address", link=Link(value) if value else None)


def name_target(vm: hotspot.Vm, node: Node, struct: Literal["Klass", "Method"]) -> Node:
    """Adds the link and the name to the node of a pointer, or a finding if it leads to no such structure."""
    if isinstance(node.value, int) and node.value:
        try:
            node.text = vm.names.klass(node.value) if struct == "Klass" else vm.names.title(node.value)
            node.link = link_to(node.value, struct)
        except jvm.Unreadable as error:
            finding = Finding.from_error(error, f"it leads to no {'class' if struct == 'Klass' else 'method'}")
            node.findings.append(replace(finding, damage_at=node.at, damage_size=node.size))
    return node


def header_node(vm: hotspot.Vm, address: int, struct: str) -> Node:
    """The fields that the VM describes, with the name behind `_method`."""
    node = vm.layouts.node(address, struct, link_to)
    node.name, node.text = "header", struct
    if method := node.get("_method"):
        name_target(vm, method, "Method")
    return node


class RecordNodes(LazyNodes):
    """The records of an nmethod's table. Their data lies elsewhere, and `index_at` says whose an address is."""

    def __init__(
        self,
        count: int,
        make: Callable[[int], Node],
        index_at: Callable[[int], int | None],
        damaged: Iterable[int],
    ) -> None:
        super().__init__(count, make, damaged=damaged)
        self._index_at = index_at

    def near(self, address: int, space: formatkit.Memory | None) -> list[Node]:
        index = jvm.or_none(self._index_at, address)
        return [] if index is None else [self[index]]


def collapse_integers(node: Node) -> Node:
    """Makes a leaf of each compressed integer in the tree of a spec, which gives one as its bytes and a `value`."""
    if node.kind == "struct" and (number := node.get("value")) and number.value is not None:
        node.value, node.text, node.kind, node.children = number.value, number.text, number.kind, ()
    else:
        node.children = [collapse_integers(child) for child in node.children]
    return node


def tie_to_bits(field: Node, integer: Node, mask: int) -> None:
    """Places a bit field of a compressed integer. The bits from the seventh up are spread over all its bytes."""
    later_bytes = (integer.size or 1) - 1 if mask > 0xFF else 0
    field.mask = bytes([mask & 0xFF]) + b"\xff" * later_bytes
    field.at, field.size = integer.at, len(field.mask)
