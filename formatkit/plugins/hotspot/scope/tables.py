"""Scopes as rows, their check, and what a snapshot keeps of them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from formatkit import Finding, Input, Labels, Options, Table, UnavailableError
from formatkit.jvm import Damage, hotspot, or_none
from formatkit.plugins.hotspot import METHOD_KEYS, nmethod_findings
from formatkit.plugins.hotspot.scope import Scopes
from formatkit.plugins.hotspot.scope.values import classes_by_mirror, local_names

# The key of a line is the number of a method, above a bci. No method has code at the highest bci.
_BCI_BITS = 16
_NO_BCI = (1 << _BCI_BITS) - 1


class _Lines:
    """Gives keys to the lines of all batches, so that each is looked up once, and only when it is shown."""

    def __init__(self, vm: hotspot.Vm) -> None:
        self._vm = vm
        self._methods: list[int] = []
        self._numbers: dict[int, int] = {}
        self._line = cache(self._look_up)

    def column(self, scopes: hotspot.ScopeTable) -> Labels:
        numbers = np.array([self._number(method) for method in scopes.methods.tolist()], np.int64)
        return Labels((numbers[scopes.method_numbers] << _BCI_BITS) | scopes.bcis.clip(0, _NO_BCI), self._line)

    def _number(self, method: int) -> int:
        if method not in self._numbers:
            self._numbers[method] = len(self._methods)
            self._methods.append(method)
        return self._numbers[method]

    def _look_up(self, key: int) -> int | None:
        number, bci = divmod(key, 1 << _BCI_BITS)
        return or_none(hotspot.line_of, self._vm, method, bci) if (method := self._methods[number]) else None


def batches(input: Input, options: Options) -> Iterator[Table]:
    vm, damage = hotspot.require(input), Damage()
    lines, symbol = _Lines(vm), cache(partial(or_none, vm.names.symbol))
    for nmethods, is_last in hotspot.nmethod_batches(vm):
        scopes = hotspot.ScopeTable(vm, nmethods)
        _explain_suspects(vm, nmethods, scopes, damage)
        names = zip(METHOD_KEYS, scopes.names.symbols, strict=True)
        data: dict[str, Any] = {
            "at": scopes.at,
            "compile_id": np.array([nmethod.compile_id for nmethod in nmethods], np.int32)[scopes.owners],
            "address": scopes.pcs,
            "depth": scopes.depths.astype(np.int32),
            "bci": scopes.bcis,
            "line": lines.column(scopes),
            **{key: Labels(symbols[scopes.method_numbers], symbol) for key, symbols in names},
        }
        # Missing pages may cut off the nmethods of many batches, which then share one finding.
        yield Table(Scopes.columns, data, nmethod_findings(vm) + damage.findings if is_last else ())


def check(input: Input) -> list[Finding]:
    """Unlike the listing, it goes through the values too."""
    if lack := Scopes().unavailable(input):
        raise UnavailableError(lack)
    vm, damage = hotspot.require(input), Damage()
    for nmethods, _ in hotspot.nmethod_batches(vm):
        scopes = hotspot.ScopeTable(vm, nmethods)
        scopes.check_values()
        _explain_suspects(vm, nmethods, scopes, damage)
    return nmethod_findings(vm) + damage.findings


def _explain_suspects(
    vm: hotspot.Vm, nmethods: list[hotspot.NMethod], scopes: hotspot.ScopeTable, damage: Damage
) -> None:
    for position in np.flatnonzero(scopes.suspects).tolist():
        nmethod = nmethods[position]
        hotspot.record_first_fault(vm, nmethod, "scopes", hotspot.DebugInfo(vm, nmethod).faults(), damage)


def ranges(vm: hotspot.Vm) -> Iterator[range]:
    """The scopes data. The names that trees give are read here, which a snapshot records."""
    methods: set[int] = set()
    for nmethods, _ in hotspot.nmethod_batches(vm):
        scopes = hotspot.ScopeTable(vm, nmethods)
        methods.update(scopes.methods.tolist())
        yield from scopes.extents()
    for method in methods - {0}:
        or_none(vm.names.title, method)
        or_none(local_names, vm, method)
    or_none(vm.cached, classes_by_mirror)
    for register in range(min(vm.layouts.static("VMRegImpl", "stack0"), hotspot.MOST_OOP_MAP_VALUES)):
        hotspot.register_name(vm, register)
