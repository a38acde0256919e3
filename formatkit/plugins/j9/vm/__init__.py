"""Recognises OpenJ9 for `info`, and offers its structure blob to `struct`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from formatkit import Describer, Description, Format, LayoutProvider, Layouts, UsageError, hookimpl

if TYPE_CHECKING:
    from formatkit import Input


class OpenJ9(Describer, LayoutProvider):
    def describe(self, input: Input) -> Description | None:
        from formatkit.jvm.j9.description import describe

        return describe(input)

    def layouts(self, input: Input) -> Layouts | None:
        from formatkit.jvm.j9.vm import find_vm

        vm = find_vm(input)
        return vm.layouts if vm else None


class VmFormat(Format):
    """A format whose instances are reached from the VM."""

    def applies(self, input: Input) -> bool:
        return has_vm(input)

    def address(self, at: int | None) -> int:
        if at is None:
            raise UsageError(f"give an address with --at; `formatkit list INPUT {self.name}` has them all")
        return at


def has_vm(input: Input) -> bool:
    from formatkit.jvm.j9.vm import find_vm

    return find_vm(input) is not None


@hookimpl
def register_providers(register: Callable[[object], None]) -> None:
    register(OpenJ9())
