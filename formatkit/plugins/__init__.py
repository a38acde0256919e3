"""The built-in plugins, and what they share: helpers for the formats of files, and a base for those in a VM."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, TypeVar

from formatkit import Format, Input, Memory, Node, Options, Place, UsageError, byte_count

if TYPE_CHECKING:
    from formatkit import Table
    from formatkit.jvm import BaseVm

__all__ = ["VmFormat"]

Vm = TypeVar("Vm", bound="BaseVm")

_LONGEST_VALUE = 4096


def starts_with(memory: Memory, at: int, *magics: bytes) -> bool:
    """Whether one of these stands at an address. No watchpoint fires."""
    return any(memory.has(at, len(magic)) and memory.peek(at, len(magic)).data == magic for magic in magics)


def file_starts_with(input: Input, *magics: bytes) -> bool:
    """Whether the input is a file, as against a process's memory, that starts with one of these."""
    return input.source.process is None and starts_with(input.memory, input.start, *magics)


def require_one_file(input: Input) -> None:
    """UsageError for a folder, which has no bytes of its own to decode."""
    if input.source.archive and not input.memory.has(input.start):
        raise UsageError(f"{input.name} holds many files; name one with --member")


def number_in(node: Node, name: str) -> int | None:
    """The value of a structure's integer field; None if it could not be read."""
    field = node.get(name)
    return field.value if field and isinstance(field.value, int) else None


def show_as_bytes(node: Node, memory: Memory) -> None:
    """Make a leaf of a spec's window with no fields, which stands where `bytes` might have to copy gigabytes."""
    node.kind, node.children = "value", ()
    if node.at is None or node.size is None:
        return
    if node.size <= _LONGEST_VALUE and memory.has(node.at, node.size):
        node.value = memory.read(node.at, node.size)
    else:
        node.text = byte_count(node.size)


class VmFormat(Format, ABC, Generic[Vm]):
    """A format whose instances are found through a VM. Define `tree` and any of `table`, `places` and `ranges`."""

    requires: tuple[str, ...] = ()
    """What the VM must describe, such as "Klass" or "Klass._name". Without one, the format is shown as unavailable."""

    @abstractmethod
    def find(self, input: Input) -> Vm | None:
        """The input's VM, if it has one."""

    @abstractmethod
    def require(self, input: Input) -> Vm:
        """The input's VM. InputError says why there is none."""

    def tree(self, vm: Vm, at: int) -> Node:
        """As `decode`."""
        raise NotImplementedError(f"{self.name} does not define tree")

    def table(self, vm: Vm) -> Table:
        """As `list`."""
        raise NotImplementedError(f"{self.name} has columns, but does not define table")

    def places(self, vm: Vm, address: int) -> Iterable[Place]:
        """As `whatis`."""
        return ()

    def ranges(self, vm: Vm) -> Iterable[range]:
        """As `needs`."""
        return ()

    def applies(self, input: Input) -> bool:
        return self.find(input) is not None

    def unavailable(self, input: Input) -> str | None:
        vm = self.find(input)
        return vm.layouts.lacking(self.requires) if vm else None

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        return self.tree(self.require(input), self.address(at))

    def list(self, input: Input, options: Options) -> Table:
        return self.table(self.require(input))

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        vm = self.find(input)
        return self.places(vm, address) if vm else ()

    def needs(self, input: Input) -> Iterable[range]:
        return self.ranges(self.require(input))

    def address(self, at: int | None) -> int:
        """The address to decode, which the user must have given."""
        if at is None:
            raise UsageError(f"say which {self.name} to decode with --at ADDR; `formatkit list` gives their addresses")
        return at
