"""Compiled methods as rows, as trees and as places."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import BadDataError, InputError, LazyNodes, Node, Place, Table, byte_count
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.plugins.hotspot import header_node, method_columns, nmethod_findings, pointer_node
from formatkit.plugins.hotspot.nmethod import NMethods
from formatkit.plugins.hotspot.nmethod.disassembly import disassembly_node

_INVOCATION_ENTRY_BCI = -1
_COMPILERS = {0: "native wrapper", 1: "C1", 2: "C1", 3: "C1", 4: "C2"}


def table(vm: hotspot.Vm) -> Table:
    nmethods = hotspot.all_nmethods(vm).items
    names = hotspot.MethodNames(vm, [nmethod.method for nmethod in nmethods])
    stored = ("address", "compile_id", "tier", "native", "state", "size")
    data = {name: [getattr(nmethod, name) for nmethod in nmethods] for name in stored}
    data["at"] = data["address"]
    data["osr"] = [nmethod.entry_bci != _INVOCATION_ENTRY_BCI for nmethod in nmethods]
    findings = nmethod_findings(vm) + _check_methods(vm, nmethods, names).findings
    return Table(NMethods.columns, {**data, **method_columns(vm, names, slice(None))}, findings)


def _check_methods(vm: hotspot.Vm, nmethods: list[hotspot.NMethod], names: hotspot.MethodNames) -> Damage:
    damage = Damage()
    lacking = [position for position, each in enumerate(nmethods) if not each.method and each.state == "in_use"]
    for position in [*names.unreadable, *lacking]:
        if (nmethod := nmethods[position]).problem:
            continue
        what, cell = f"the method of nmethod {nmethod.compile_id}", vm.object("nmethod", nmethod.address)._method
        if nmethod.method:
            names.blame(position, damage, what, nmethod.address, cell.address)
        else:
            error = BadDataError("it is null, though the code is in use", cell.address, cell.type.size)
            damage.record(error, what, nmethod.address)
    return damage


def tree(vm: hotspot.Vm, at: int) -> Node:
    if (nmethod := hotspot.nmethod_at(vm, at)) is None:
        raise InputError(f"no nmethod holds {at:#x}; `formatkit whatis` says what does")
    header = header_node(vm, nmethod.address, "nmethod")
    root = Node("nmethod", text=_summary(vm, nmethod), at=nmethod.address, size=nmethod.size, children=[header])
    if state := header.get("_state"):
        state.text = nmethod.state
    if nmethod.problem:
        return root.fail(nmethod.problem)
    sections = Node("sections", children=lambda: _section_nodes(vm, nmethod))
    return root.add(sections, _relocations_node(vm, nmethod), disassembly_node(vm, nmethod))


def _section_nodes(vm: hotspot.Vm, nmethod: hotspot.NMethod) -> Iterator[Node]:
    for name, section in nmethod.sections.items():
        if not section or name in ("header", "relocations"):
            continue
        node = Node(name, text=byte_count(len(section)), at=section.start, size=len(section))
        if name in ("oops", "metadata"):
            node.kind, node.children = "array", _cell_nodes(vm, name, section)
        yield node


def _cell_nodes(vm: hotspot.Vm, name: str, section: range) -> LazyNodes:
    cells = section[:: vm.memory.word_size]

    def cell_node(index: int) -> Node:
        node = pointer_node(vm, f"[{index}]", cells[index])
        if name == "metadata" and isinstance(node.value, int):
            node.text = vm.names.metadata(node.value)
        return node

    return LazyNodes(len(cells), cell_node)


def _relocations_node(vm: hotspot.Vm, nmethod: hotspot.NMethod) -> Node:
    """The records are parsed when they are first needed."""

    def records() -> Iterator[Node]:
        stream = vm.input.decode("hotspot.reloc", nmethod.address)
        node.findings += stream.findings + stream["records"].findings
        yield from stream["records"]

    section = nmethod.sections["relocations"]
    node = Node("relocations", at=section.start, size=len(section), kind="array", children=records)
    return node


def _summary(vm: hotspot.Vm, nmethod: hotspot.NMethod) -> str:
    traits = (
        f"tier {nmethod.tier}",
        "JVMCI" if hotspot.is_jvmci(vm, nmethod) else _COMPILERS.get(nmethod.tier),
        f"OSR at bci {nmethod.entry_bci}" if nmethod.entry_bci >= 0 else None,
        None if nmethod.state == "in_use" else nmethod.state,
    )
    return f"{nmethod.title(vm)} ({', '.join(filter(None, traits))})"


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    if heap := hotspot.code_heap_at(vm, address):
        text = f"code heap '{heap.name}'" if heap.name else "code heap"
        yield Place("hotspot.code-heap", heap.addresses.start, len(heap.addresses), text)
        if (blob := hotspot.blob_at(vm, address)) and not blob.is_nmethod:
            yield Place("hotspot.blob", blob.address, blob.size, f"{blob.title}+{address - blob.address:#x}")
    if nmethod := hotspot.nmethod_at(vm, address):
        summary = _summary(vm, nmethod)
        if heap:
            yield Place(NMethods.name, nmethod.address, nmethod.size, summary)
        if section := nmethod.section_at(address):
            part = nmethod.sections[section]
            where = f"{section}+{address - part.start:#x}" + ("" if heap else f" of {summary}")
            yield Place("hotspot.section", part.start, len(part), where)


def ranges(vm: hotspot.Vm) -> Iterator[range]:
    """The bytes that trees show. The names that they give are read here, which a snapshot records."""
    for nmethod in hotspot.all_nmethods(vm).items:
        _summary(vm, nmethod)
        yield range(nmethod.address, nmethod.address + vm.layouts.struct("nmethod").size)
        if not nmethod.problem:
            yield from (nmethod.content, nmethod.sections["oops"])
            list(_cell_nodes(vm, "metadata", nmethod.sections["metadata"]))
            or_none(lambda each: list(hotspot.catch_handlers(vm, each)), nmethod)
