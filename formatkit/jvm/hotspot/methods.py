"""Many methods at once: those of the loaded classes, and their names."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from formatkit.jvm.hotspot import classes
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.names import readable
from formatkit.jvm.hotspot.vm import Vm, require_vm
from formatkit.model.cells import Labels
from formatkit.model.finding import Finding

if TYPE_CHECKING:
    from formatkit.engine.input import Input

Addresses = NDArray[np.uint64]


class Methods(NamedTuple):
    """For each method its address, its class, its ConstMethod and its MethodData."""

    addresses: Addresses
    holders: Addresses
    consts: Addresses
    profiles: Addresses
    findings: list[Finding]


def runs(counts: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For runs of these lengths laid end to end, each element's run and its place within it."""
    counts = counts.astype(np.intp, copy=False)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def pointers(vm: Vm, structures: ArrayLike, struct: str, name: str) -> Addresses:
    """One field of many structures; 0 where it can't be read."""
    return vm.layouts.gather(structures, struct, name).values.astype(np.uint64)


class MethodNames:
    """The symbols that name each of some methods. Their text is read only when it is shown."""

    def __init__(self, vm: Vm, methods: ArrayLike) -> None:
        self._methods = np.asarray(methods, np.uint64)
        self._text = cache(partial(readable, vm.names.symbol))
        memory = vm.memory
        consts = pointers(vm, self._methods, "Method", "_constMethod")
        pools = pointers(vm, consts, "ConstMethod", "_constants")
        slots = pools + np.uint64(vm.layouts.struct("ConstantPool").size)
        holders = pointers(vm, pools, "ConstantPool", "_pool_holder")
        self._symbols = {"class": pointers(vm, holders, "Klass", "_name")}
        for column, field in (("method", "_name_index"), ("signature", "_signature_index")):
            cells = slots + pointers(vm, consts, "ConstMethod", field) * np.uint64(memory.word_size)
            self._symbols[column] = memory.gather(cells, "word").values.astype(np.uint64)
        lengths = [vm.layouts.gather(symbols, "Symbol", "_length").ok for symbols in self._symbols.values()]
        self.unreadable: list[int] = np.flatnonzero(~np.all(lengths, axis=0) & (self._methods != 0)).tolist()

    def columns(self, rows: NDArray[np.intp] | slice = slice(None)) -> dict[str, Labels]:
        """The cells of `class`, `method` and `signature` for the methods at these positions."""
        return {column: Labels(symbols[rows], self._text) for column, symbols in self._symbols.items()}

    def report(
        self, input: Input, damage: Damage, user: Callable[[int], tuple[str, int, int]], skipped: Container[int] = ()
    ) -> None:
        """Record each method that has no name. For its position, `user` gives a title, an instance and the pointer."""
        vm = require_vm(input)
        # Damage to a method of a loaded class is that class's finding.
        loaded = set(all_methods(input).addresses.tolist()) if self.unreadable else set()
        for index in (index for index in self.unreadable if index not in skipped):
            method = int(self._methods[index])
            try:
                vm.names.method(method)
            except Unreadable as error:
                what, at, cell = user(index)
                damage.pointer(error, what, at, range(cell, cell + vm.memory.word_size), follows=method in loaded)


def all_methods(input: Input) -> Methods:
    return input.cached(_all_methods)


def methods_of(vm: Vm, holders: Sequence[classes.Klass]) -> Methods:
    counts = np.array([len(klass.methods) for klass in holders], np.intp)
    owners, places = runs(counts)
    cells = np.array([klass.methods.start for klass in holders], np.uint64)[owners]
    cells += (places * vm.memory.word_size).astype(np.uint64)
    found = vm.memory.gather(cells, "word")
    addresses, klasses = found.values.astype(np.uint64), np.array([k.address for k in holders], np.uint64)[owners]
    consts, profiles = (vm.layouts.gather(addresses, "Method", name) for name in ("_constMethod", "_method_data"))
    sound = consts.ok & profiles.ok
    damage = Damage(classes.FORMAT)
    broken = np.flatnonzero(~found.ok | (~sound & (addresses != 0)))
    for index in broken[np.unique(owners[broken], return_index=True)[1]].tolist():
        klass, cell = int(klasses[index]), int(cells[index])
        try:
            vm.layouts.read(vm.memory.word(cell), "Method", "_constMethod")
            vm.layouts.read(vm.memory.word(cell), "Method", "_method_data")
        except Unreadable as error:
            what = f"a method of {classes.class_title(vm, klass)}"
            damage.pointer(error, what, klass, range(cell, cell + vm.memory.word_size))
    kept_consts, kept_profiles = (found.values[sound].astype(np.uint64) for found in (consts, profiles))
    return Methods(addresses[sound], klasses[sound], kept_consts, kept_profiles, damage.findings)


def _all_methods(input: Input) -> Methods:
    holders, findings = classes.all_classes(input)
    methods = methods_of(require_vm(input), holders)
    return methods._replace(findings=findings + methods.findings)
