"""One compiled method as a tree: header, sections and relocations."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Input, InputError, LazyNodes, Node, byte_count
from formatkit.jvm.hotspot.nmethods import NMethod, all_nmethods, nmethod_at
from formatkit.jvm.hotspot.vm import Vm, require_vm
from formatkit.plugins.hotspot.links import header_node, pointer_node
from formatkit.plugins.hotspot.nmethod.places import summary
from formatkit.plugins.hotspot.reloc.tree import relocations_node


def decode(input: Input, at: int) -> Node:
    vm, nmethod = require_vm(input), nmethod_at(input, at)
    if nmethod is None:
        raise InputError(f"no nmethod holds {at:#x}; `formatkit whatis` says what does")
    header = header_node(vm, nmethod.address, "nmethod")
    root = Node("nmethod", text=summary(vm, nmethod), at=nmethod.address, size=nmethod.size, children=[header])
    if state := header.get("_state"):
        state.text = nmethod.state
    if nmethod.problem:
        return root.fail(nmethod.problem)
    sections = Node("sections", children=lambda: _section_nodes(vm, nmethod))
    return root.add(sections, relocations_node(input, nmethod))


def needs(input: Input) -> Iterator[range]:
    """The bytes that trees show. The names that they give are read here, which a snapshot records."""
    vm = require_vm(input)
    for nmethod in all_nmethods(input)[0]:
        summary(vm, nmethod)
        yield range(nmethod.address, nmethod.address + vm.layouts.struct("nmethod").size)
        if not nmethod.problem:
            yield from (nmethod.content, nmethod.sections["oops"])
            list(_table(vm, "metadata", nmethod.sections["metadata"]))


def _section_nodes(vm: Vm, nmethod: NMethod) -> Iterator[Node]:
    for name, section in nmethod.sections.items():
        if not section or name in ("header", "relocations"):
            continue
        node = Node(name, text=byte_count(len(section)), at=section.start, size=len(section))
        if name in ("oops", "metadata"):
            node.kind, node.children = "array", _table(vm, name, section)
        yield node


def _table(vm: Vm, name: str, section: range) -> LazyNodes:
    cells = section[:: vm.memory.word_size]

    def cell_node(index: int) -> Node:
        node = pointer_node(vm, f"[{index}]", cells[index])
        if name == "metadata" and isinstance(node.value, int):
            node.text = vm.names.metadata(node.value)
        return node

    return LazyNodes(len(cells), cell_node)
