"""A row for each compiled method."""

from __future__ import annotations

from collections.abc import Sequence

from formatkit import BadDataError, Column, Input, Table
from formatkit.jvm.hotspot.damage import Damage
from formatkit.jvm.hotspot.methods import MethodNames
from formatkit.jvm.hotspot.nmethods import FORMAT, all_nmethods
from formatkit.jvm.hotspot.vm import require_vm

_NORMAL_ENTRY = -1


def list_nmethods(input: Input, columns: Sequence[Column]) -> Table:
    vm, damage = require_vm(input), Damage(FORMAT)
    nmethods, findings = all_nmethods(input)
    names = MethodNames(vm, [nmethod.method for nmethod in nmethods])

    def user(index: int) -> tuple[str, int, int]:
        nmethod = nmethods[index]
        cell = nmethod.address + vm.layouts.offset("nmethod", "_method")
        return f"the method of nmethod {nmethod.compile_id}", nmethod.address, cell

    names.report(input, damage, user, skipped={index for index, nmethod in enumerate(nmethods) if nmethod.problem})
    for index, nmethod in enumerate(nmethods):
        if not nmethod.method and nmethod.state == "in_use" and not nmethod.problem:
            what, at, cell = user(index)
            damage.add(BadDataError("it is null, though the code is in use", cell, vm.memory.word_size), what, at)
    stored = ("address", "compile_id", "tier", "native", "state", "size")
    data = {name: [getattr(nmethod, name) for nmethod in nmethods] for name in stored}
    data |= {"at": data["address"], "osr": [nmethod.entry_bci != _NORMAL_ENTRY for nmethod in nmethods]}
    return Table(columns, {**data, **names.columns()}, findings + damage.findings)
