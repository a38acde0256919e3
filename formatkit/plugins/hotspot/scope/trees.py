"""An nmethod's PcDescs with the scopes of their Kaitai spec, as a tree and as places."""

from __future__ import annotations

from collections.abc import Iterator

import formatkit
from formatkit import InputError, Link, Node, Place, UnavailableError, lazy
from formatkit.jvm import Unreadable, hotspot, or_none
from formatkit.plugins.hotspot import RecordNodes, collapse_integers, link_to
from formatkit.plugins.hotspot.scope import Scopes
from formatkit.plugins.hotspot.scope.values import Explainer

_PARSER = lazy.module("formatkit.plugins.hotspot.scope.hotspot_scope_ksy")
_FLAG_PREFIX = "PcDesc::PCDESC_"
# The VM does not list the flags after return_oop.
_LATER_FLAGS = ("rethrow_exception", "has_ea_local_in_scope", "arg_escape")


def tree(vm: hotspot.Vm, at: int) -> Node:
    """Of the nmethod around `at`, which may be a PcDesc's own address, a pc, or one in the scopes data."""
    if lack := Scopes().unavailable(vm.input):
        raise UnavailableError(lack)
    if (nmethod := hotspot.nmethod_at(vm, at)) is None:
        raise InputError(f"no nmethod holds {at:#x}; `formatkit whatis` says what does")
    return _Tree(vm, nmethod).root(at)


class _Tree:
    def __init__(self, vm: hotspot.Vm, nmethod: hotspot.NMethod) -> None:
        self._vm = vm
        self._nmethod = nmethod
        self._info = hotspot.DebugInfo(vm, nmethod)
        self._records = self._info.records
        self._faults = {fault.at: fault for fault in self._info.faults()}

    def root(self, at: int) -> Node:
        records = self._records
        nodes = RecordNodes(len(records), self._record, self._index_at, map(records.index, self._faults))
        start, size = records.start or self._nmethod.address, len(records) * records.step
        array = Node("pc_descs", at=start, size=size, kind="array", children=nodes)
        root = Node("scopes", text=self._nmethod.title(self._vm), at=start, size=size, children=[array])
        if at in self._nmethod.code:
            desc = or_none(self._info.pc_desc_near, at)
            root.focus = f"pc_descs[{records.index(desc.at)}]" if desc else None
        elif trail := root.locate(at):
            # A field of a PcDesc stands for the whole, and a byte of the data for the innermost structure around it.
            trail = trail[:3] if array.covers(at) else [node for node in trail if node.expandable]
            root.focus = formatkit.path_of(trail)
        return root

    def _index_at(self, address: int) -> int | None:
        records = self._records
        if 0 <= (index := (address - records.start) // records.step) < len(records):
            return index
        part = self._info.part_at(address)
        return records.index(part[0].at) if part else None

    def _record(self, index: int) -> Node:
        at = self._records[index]
        node = Node(f"[{index}]", at=at, size=self._records.step, kind="struct")
        if fault := self._faults.get(at):
            node.findings.append(fault.finding)
        if (desc := or_none(self._info.pc_desc, at)) is None:
            return node
        node.children = lambda: self._parts(desc)
        if desc.scope_offset:
            chain = or_none(self._info.chain, desc)
            node.text = f"{desc.pc:#x}: {hotspot.chain_text(self._vm, chain) if chain else 'unreadable'}"
        else:
            node.text = "no scope"
        return node

    def _parts(self, desc: hotspot.PcDesc) -> Iterator[Node]:
        fields = self._vm.layouts.node(desc.at, "PcDesc")
        for field in fields:
            field.text = None
        self._explain_flags(fields["_flags"], desc.flags)
        if desc.scope_offset:
            fields["_pc_offset"].link = Link(desc.pc, "hotspot.nmethod")
        yield from fields
        if not desc.scope_offset:
            return
        explainer = Explainer(self._vm, self._nmethod)
        if desc.objects_offset and (objects := self._parse("objects", objects_offset=desc.objects_offset)):
            explainer.values(objects)
            # Again, now that all have names: an object may refer to a later one.
            explainer.values(objects)
            yield objects
        yield Node("scopes", kind="array", children=lambda: self._chain(desc, explainer))

    def _chain(self, desc: hotspot.PcDesc, explainer: Explainer) -> Iterator[Node]:
        data = self._nmethod.sections["scopes_data"]
        try:
            for depth, scope in enumerate(self._info.scopes(desc)):
                if node := self._parse("scope", scope_offset=scope.addresses.start - data.start):
                    node.name = f"[{depth}]"
                    self._explain_scope(node, scope, explainer)
                    yield node
        except Unreadable:
            # The first PcDesc that leads here has the finding.
            return

    def _parse(self, part: str, scope_offset: int = 0, objects_offset: int = 0) -> Node | None:
        vm, data = self._vm, self._nmethod.sections["scopes_data"]
        params = {
            "excluded": hotspot.excluded_bytes(vm),
            "marks_roots": vm.cached(hotspot.marks_root_objects),
            "has_properties": hotspot.has_object_properties(vm),
            "scope_offset": scope_offset,
            "objects_offset": objects_offset,
        }
        node = formatkit.parse(_PARSER, vm.memory, data.start, size=len(data), params=params, limits=vm.limits).get(
            part
        )
        return node and collapse_integers(node)

    def _explain_scope(self, node: Node, scope: hotspot.Scope, explainer: Explainer) -> None:
        vm = self._vm
        node.text = hotspot.scope_text(vm, scope.method, scope.bci)
        if scope.method and (title := or_none(vm.names.title, scope.method)):
            node["method_index"].text, node["method_index"].link = title, link_to(scope.method, "Method")
            line = or_none(hotspot.line_of, vm, scope.method, scope.bci)
            node["bci"].text = None if line is None else f"line {line}"
        explainer.locals(node.get("locals"), scope)
        explainer.values(node.get("expressions"))
        explainer.monitors(node.get("monitors"))

    def _explain_flags(self, node: Node, flags: int) -> None:
        constants = self._vm.constants.items()
        masks = {name.removeprefix(_FLAG_PREFIX): mask for name, mask in constants if name.startswith(_FLAG_PREFIX)}
        for distance, name in enumerate(_LATER_FLAGS, 1):
            masks.setdefault(name, masks.get("return_oop", 0) << distance)
        raised = {name: mask for name, mask in masks.items() if flags & mask}
        node.text = ", ".join(raised) or None
        place = self._vm.memory, node.at or 0, node.size or 0
        node.children = [formatkit.bit_node(name, True, *place, mask) for name, mask in raised.items()]


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    nmethod = hotspot.nmethod_at(vm, address)
    if nmethod is None or nmethod.problem or vm.layouts.lacking(Scopes.requires):
        return
    info = hotspot.DebugInfo(vm, nmethod)
    if address in nmethod.code:
        yield from _stretch(vm, nmethod, info, address)
    elif address in nmethod.sections["scopes_pcs"]:
        at = address - (address - info.records.start) % info.records.step
        if at in info.records and (desc := info.pc_desc(at)).scope_offset:
            yield Place(Scopes.name, at, info.records.step, f"PcDesc of {desc.pc:#x}")
    elif address in nmethod.sections["scopes_data"] and (part := info.part_at(address)):
        desc, addresses = part
        yield Place(Scopes.name, addresses.start, len(addresses), f"scopes data, first used at {desc.pc:#x}")


def _stretch(vm: hotspot.Vm, nmethod: hotspot.NMethod, info: hotspot.DebugInfo, pc: int) -> Iterator[Place]:
    """The code that leads up to the next described pc, and that pc itself."""
    if (desc := info.pc_desc_near(pc)) is None:
        return
    text = hotspot.chain_text(vm, info.chain(desc))
    if desc.pc != pc:
        text = f"nearest scope, at {desc.pc:#x} ({desc.pc - pc:+}): {text}"
    before = desc.at - info.records.step
    after_previous = info.pc_desc(before).pc + 1 if before in info.records else 0
    start = min(max(after_previous, nmethod.code.start), pc)
    yield Place(Scopes.name, start, desc.pc + 1 - start, text)
