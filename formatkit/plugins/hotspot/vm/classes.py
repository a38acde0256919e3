"""Loaded classes as rows, as trees and as places, and the stack maps of their methods."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from formatkit import Finding, Input, InputError, LazyNodes, Node, Place, Table
from formatkit.jvm import Damage, Unreadable, hotspot, or_none
from formatkit.plugins.hotspot import class_findings, header_node, name_target, pointer_node
from formatkit.plugins.hotspot.vm import Classes
from formatkit.plugins.stackmap.provider import StackMap


def table(vm: hotspot.Vm) -> Table:
    classes, methods, names = hotspot.all_classes(vm).items, hotspot.all_methods(vm), vm.names
    damage, reported = Damage(), {finding.at for finding in methods.findings}
    class_names: list[str | None] = []
    for klass in classes:
        try:
            class_names.append(names.klass(klass.address))
        except Unreadable as error:
            class_names.append(None)
            damage.record(error, "the name of a class", klass.address, follows=klass.address in reported)
            reported.add(klass.address)
    # What a class's methods share, such as its constant pool, would spoil them all; the first stands for the rest.
    for position in hotspot.MethodNames(vm, methods.addresses).unreadable:
        method, holder = int(methods.addresses[position]), int(methods.holders[position])
        what = f"the name of method {method:#x} of {names.class_title(holder)}"
        if holder not in reported and damage.attempt(what, holder, names.method, method) is None:
            reported.add(holder)
    data: dict[str, Sequence[object]] = {
        "at": [klass.address for klass in classes],
        "name": class_names,
        "kind": ["array" if klass.struct == "ArrayKlass" else "instance" for klass in classes],
        "loader": [klass.loader for klass in classes],
        "methods": [len(klass.methods) for klass in classes],
    }
    return Table(Classes.columns, data, class_findings(vm) + damage.findings)


def tree(vm: hotspot.Vm, at: int) -> Node:
    if not or_none(vm.names.klass, at):
        if (around := hotspot.class_at(vm, at)) is None:
            raise InputError(f"no class holds {at:#x}; `formatkit whatis` says what does")
        at = around.address
    struct = hotspot.klass_struct(vm, at)
    header = header_node(vm, at, struct)
    root = Node("klass", text=vm.names.class_title(at), at=at, size=header.size, children=[header])
    if superclass := header.get("_super"):
        name_target(vm, superclass, "Klass")
    try:
        vm.names.klass(at)
        cells = hotspot.method_cells(vm, at) if struct == "InstanceKlass" else range(0)
    except Unreadable as error:
        return root.fail(error)

    def method_node(index: int) -> Node:
        return name_target(vm, pointer_node(vm, f"[{index}]", cells[index]), "Method")

    if cells:
        methods = LazyNodes(len(cells), method_node)
        root.add(Node("methods", at=cells.start, size=cells.stop - cells.start, kind="array", children=methods))
    return root


def places(vm: hotspot.Vm, address: int) -> Iterator[Place]:
    if hotspot.may_be_metadata(vm, address) and (klass := hotspot.class_at(vm, address)):
        size = vm.layouts.struct(klass.struct).size
        yield Place(Classes.name, klass.address, size, f"Klass of {vm.names.class_title(klass.address)}")


def ranges(vm: hotspot.Vm) -> Iterator[range]:
    """The bytes of each class and method. Their names and the VM's constants are read, which a snapshot records."""

    def extent(struct: str, address: int) -> range:
        return range(address, address + vm.layouts.struct(struct).size)

    or_none(lambda: vm.long_constants)
    yield from (extent(klass.struct, klass.address) for klass in hotspot.all_classes(vm).items)
    methods = hotspot.all_methods(vm)
    for method, const in zip(methods.addresses.tolist(), methods.consts.tolist(), strict=True):
        or_none(vm.names.method, method)
        yield from (extent("Method", method), extent("ConstMethod", const))


def stack_maps(input: Input) -> Iterator[StackMap | Finding]:
    vm, damage = hotspot.require(input), Damage()
    # One function serves all the methods of a class, and keeps its answers.
    class_names = cache(lambda pool: cache(partial(vm.names.pool_class, pool)))
    for found in hotspot.walk_stack_maps(vm, damage):
        yield _stack_map(found, class_names(found.pool))
    yield from class_findings(vm) + damage.findings


def stack_map_at(input: Input, address: int) -> StackMap | None:
    vm = hotspot.require(input)
    found = hotspot.stack_map_at(vm, address) if hotspot.may_be_metadata(vm, address) else None
    return found and _stack_map(found, partial(vm.names.pool_class, found.pool))


def _stack_map(found: hotspot.StackMapData, class_name_at: Callable[[int], str]) -> StackMap:
    method = found.class_name, found.method, found.signature, found.is_static
    return StackMap(found.at, found.data, *method, class_name_at, found.code, hotspot.opcode_name)
