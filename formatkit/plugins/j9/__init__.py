"""The base class of the formats of OpenJ9, a third party's too."""

from __future__ import annotations

from formatkit import Input, UsageError
from formatkit.jvm import j9
from formatkit.plugins import VmFormat

__all__ = ["OpenJ9Format"]


def may_be_memory(input: Input) -> bool:
    """False for an archive, and for a file that a format knows. Those are searched only on request."""
    if input.source.process or input.settings.base is not None:
        return True
    return not input.source.archive and input.probe() is None


def find_vm(input: Input) -> j9.Vm | None:
    return j9.find(input) if may_be_memory(input) else None


class OpenJ9Format(VmFormat["j9.Vm"]):
    """A format whose instances are found through an OpenJ9 VM."""

    def find(self, input: Input) -> j9.Vm | None:
        return find_vm(input)

    def require(self, input: Input) -> j9.Vm:
        return j9.require(input)

    def address(self, at: int | None) -> int:
        if at is None:
            raise UsageError(f"give an address with --at; `formatkit list INPUT {self.name}` has them all")
        return at
