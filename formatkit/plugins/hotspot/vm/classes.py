"""One class as a tree, and the class or method at an address."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Input, InputError, LazyNodes, Node, Place
from formatkit.jvm.hotspot.classes import FORMAT, all_classes, class_title, method_cells
from formatkit.jvm.hotspot.code_cache import may_be_metadata
from formatkit.jvm.hotspot.damage import Unreadable
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.vm import Vm, require_vm
from formatkit.plugins.hotspot.links import header_node, name_target, pointer_node


def decode(input: Input, at: int) -> Node:
    vm = require_vm(input)
    if (klass := at if readable(vm.names.klass, at) else _class_around(input, at)) is None:
        raise InputError(f"no class holds {at:#x}; `formatkit whatis` says what does")
    is_array = vm.layouts.read(klass, "Klass", "_layout_helper") < 0
    header = header_node(vm, klass, _struct(is_array))
    root = Node("klass", text=class_title(vm, klass), at=klass, size=header.size, children=[header])
    if superclass := header.get("_super"):
        name_target(vm, superclass, "Klass")
    try:
        vm.names.klass(klass)
        cells = range(0) if is_array else method_cells(vm, klass)
    except Unreadable as error:
        return root.fail(error)
    methods = LazyNodes(
        len(cells), lambda index: name_target(vm, pointer_node(vm, f"[{index}]", cells[index]), "Method")
    )
    return (
        root.add(Node("methods", at=cells.start, size=cells.stop - cells.start, kind="array", children=methods))
        if cells
        else root
    )


def places(input: Input, address: int) -> Iterator[Place]:
    vm = require_vm(input)
    if not may_be_metadata(input, address):
        return
    for extent in _extents(input):
        if address in extent:
            yield Place(FORMAT, extent.start, len(extent), f"Klass of {class_title(vm, extent.start)}")
            return
    yield from _method_places(input, vm, address)


def needs(input: Input) -> Iterator[range]:
    """The bytes of each class and method. The methods' names are read here, which a snapshot records."""
    from formatkit.jvm.hotspot.methods import all_methods

    vm, methods = require_vm(input), all_methods(input)
    yield from _extents(input)
    for method, const in zip(methods.addresses.tolist(), methods.consts.tolist(), strict=True):
        readable(vm.names.method, method)
        yield range(method, method + vm.layouts.struct("Method").size)
        yield range(const, const + vm.layouts.struct("ConstMethod").size)


def _extents(input: Input) -> Iterator[range]:
    layouts = require_vm(input).layouts
    for klass in all_classes(input)[0]:
        yield range(klass.address, klass.address + layouts.struct(_struct(klass.is_array)).size)


def _struct(is_array: bool) -> str:
    return "ArrayKlass" if is_array else "InstanceKlass"


def _class_around(input: Input, address: int) -> int | None:
    return next((extent.start for extent in _extents(input) if address in extent), None)


def _method_places(input: Input, vm: Vm, address: int) -> Iterator[Place]:
    from formatkit.jvm.hotspot.methods import all_methods

    methods = all_methods(input)
    for struct, starts in (("Method", methods.addresses), ("ConstMethod", methods.consts)):
        size = vm.layouts.struct(struct).size
        for index in ((starts <= address) & (address - starts < size)).nonzero()[0].tolist():
            name = readable(vm.names.title, int(methods.addresses[index])) or "a method"
            yield Place("struct", int(starts[index]), size, f"{struct} of {name}", {"type": struct})
