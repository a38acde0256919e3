"""The loaded classes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.vm import Vm, require_vm, version_findings
from formatkit.model.finding import Finding

if TYPE_CHECKING:
    from formatkit.engine.input import Input

FORMAT = "hotspot.klass"

_MOST_METHODS = 1 << 17


class Klass(NamedTuple):
    """`loader` is its ClassLoaderData, and `methods` the cells of its array of Method pointers."""

    address: int
    loader: int
    is_array: bool
    methods: range


def all_classes(input: Input) -> tuple[list[Klass], list[Finding]]:
    return input.cached(_all_classes)


def class_title(vm: Vm, klass: int) -> str:
    return f"class {readable(vm.names.klass, klass) or hex(klass)}"


def method_cells(vm: Vm, klass: int) -> range:
    """The addresses of an instance class's Method pointers. One that is still being parsed has none."""
    memory, word = vm.memory, vm.memory.word_size
    if not (array := vm.layouts.read(klass, "InstanceKlass", "_methods")):
        return range(0)
    if not 0 <= (count := memory.i32(array)) <= _MOST_METHODS:
        raise BadDataError(f"it claims {count:,} methods", array, 4)
    return range(array + word, array + word * (count + 1), word)


def _all_classes(input: Input) -> tuple[list[Klass], list[Finding]]:
    vm, damage = require_vm(input), Damage(FORMAT)
    layouts, word = vm.layouts, vm.memory.word_size
    next_loader = layouts.offset("ClassLoaderData", "_next")
    # JDK 8 does not export these two, but they lie at fixed distances from fields that it does.
    first, link = layouts.find("ClassLoaderData", "_klasses"), layouts.find("Klass", "_next_link")
    first_class = first.offset if first else next_loader - 4 * word
    next_class = link.offset if link else layouts.offset("Klass", "_next_sibling") + word
    seen: set[int] = set()

    def chain(cell: int, next_at: int, owner: int | None, is_class: bool) -> Iterator[int]:
        try:
            address = vm.memory.word(cell)
            while address:
                if address in seen:
                    raise BadDataError(f"it comes back to {address:#x}")
                if is_class:
                    _require_class(vm, address)
                following = vm.memory.word(address + next_at)
                seen.add(address)
                input.limits.require("count", len(seen), "the number of classes")
                yield address
                cell, owner, address = address + next_at, address if is_class else None, following
        except Unreadable as error:
            what = f"the list of {'classes' if is_class else 'class loaders'} breaks off"
            damage.pointer(error, what, owner, range(cell, cell + word))

    loaders = chain(layouts.offset("ClassLoaderDataGraph", "_head"), next_loader, None, False)
    classes = [
        _read_class(vm, address, loader, damage)
        for loader in loaders
        for address in chain(loader + first_class, next_class, None, True)
    ]
    return classes, version_findings(vm.jdk) + damage.findings


def _require_class(vm: Vm, address: int) -> None:
    """Either a name or the mark of a class will do, so that damage to one does not cut off the rest of the list."""
    try:
        vm.names.require_klass(address)
    except BadDataError:
        if not readable(vm.names.symbol, vm.layouts.read(address, "Klass", "_name")):
            raise


def _read_class(vm: Vm, address: int, loader: int, damage: Damage) -> Klass:
    try:
        if vm.layouts.read(address, "Klass", "_layout_helper") < 0:
            return Klass(address, loader, True, range(0))
        return Klass(address, loader, False, method_cells(vm, address))
    except Unreadable as error:
        damage.add(error, f"the methods of {class_title(vm, address)}", address)
        return Klass(address, loader, False, range(0))
