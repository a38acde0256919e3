"""A row for each loaded class."""

from __future__ import annotations

from collections.abc import Sequence

from formatkit import Column, Input, Table
from formatkit.jvm.hotspot.classes import FORMAT, all_classes, class_title
from formatkit.jvm.hotspot.damage import Damage, Unreadable
from formatkit.jvm.hotspot.methods import MethodNames, all_methods
from formatkit.jvm.hotspot.vm import require_vm


def list_classes(input: Input, columns: Sequence[Column]) -> Table:
    vm, methods, damage = require_vm(input), all_methods(input), Damage(FORMAT)
    classes, reported = all_classes(input)[0], {finding.at for finding in methods.findings}
    names: list[str | None] = []
    for klass in classes:
        try:
            names.append(vm.names.klass(klass.address))
        except Unreadable as error:
            names.append(None)
            damage.add(error, "the name of a class", klass.address, follows=klass.address in reported)
            reported.add(klass.address)
    # What a class's methods share, such as its constant pool, would spoil them all; the first stands for the rest.
    for index in MethodNames(vm, methods.addresses).unreadable:
        if (holder := int(methods.holders[index])) not in reported:
            try:
                vm.names.method(method := int(methods.addresses[index]))
            except Unreadable as error:
                damage.add(error, f"the name of method {method:#x} of {class_title(vm, holder)}", holder)
                reported.add(holder)
    data: dict[str, Sequence[object]] = {
        "at": [klass.address for klass in classes],
        "name": names,
        "kind": ["array" if klass.is_array else "instance" for klass in classes],
        "loader": [klass.loader for klass in classes],
        "methods": [len(klass.methods) for klass in classes],
    }
    return Table(columns, data, methods.findings + damage.findings)
