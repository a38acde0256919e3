"""Recognises OpenJ9 for `info`, and offers its structure blob to `struct`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import formatkit
from formatkit import Describer, Input, Lack, LayoutProvider, UnavailableError, hookimpl, jvm
from formatkit.jvm import j9
from formatkit.plugins.j9 import find_vm, may_be_memory

if TYPE_CHECKING:
    from formatkit import Layouts

_NAME = "OpenJ9"
_STILL_READABLE = "its memory tags and tagged pools can still be listed"


class OpenJ9(Describer, LayoutProvider):
    reads_user_data = False

    def describe(self, input: Input) -> formatkit.Description | None:
        if not may_be_memory(input):
            return None
        if vm := j9.find(input):
            return _describe(vm)
        problem = j9.why_unreadable(input)
        return formatkit.Description(_NAME, missing=[Lack(problem, _STILL_READABLE)]) if problem else None

    def layouts(self, input: Input) -> Layouts | None:
        vm = find_vm(input)
        return vm.layouts if vm else None


def _describe(vm: j9.Vm) -> formatkit.Description:
    def text(field: str) -> str | None:
        return vm.ras[field].string() if vm.ras.has(field) else None

    facts: dict[str, Callable[[], Any]] = {
        "pid": lambda: vm.ras.has("pid") and vm.ras.pid.value(),
        "host": lambda: text("hostname"),
        "os": lambda: " ".join(filter(None, (text("osname"), text("osversion")))),
        "reference_size": lambda: vm.reference_size,
        "lockword_mode": lambda: j9.lockword_mode_name(vm.java_vm.lockwordMode.value()),
        "java_vm": lambda: f"{vm.java_vm.address:#x}",
    }
    damage = jvm.Damage()
    details = {}
    for name, read in facts.items():
        with suppress(UnavailableError):
            if value := damage.attempt(name, None, read):
                details[name] = value
    version = damage.attempt("the service level", None, text, "serviceLevel")
    crash = None
    with suppress(UnavailableError):
        crash = damage.attempt("the crash", None, vm.crash)
    return formatkit.Description(
        _NAME, version, crash, details, warnings=[finding.message for finding in damage.findings]
    )


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(OpenJ9())
