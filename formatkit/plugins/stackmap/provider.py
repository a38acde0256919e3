"""How other plugins tell `stackmap` where their tables are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from formatkit import Finding, Input

Dialect = Literal["classfile", "openj9"]


class StackMap(NamedTuple):
    """One method's table: `data` is its frame count and frames, read from `at`.

    `class_name_at` gives the class at a constant-pool index, or raises a FormatkitError; one function
    should serve all methods of a class. `bytecode` is the addresses of the method's code, and
    `opcode_name` names an opcode where the VM's differ from the class file's.
    """

    at: int
    data: bytes
    class_name: str | None = None
    method: str | None = None
    signature: str | None = None
    is_static: bool | None = None
    class_name_at: Callable[[int], str] | None = None
    bytecode: range | None = None
    opcode_name: Callable[[int], str | None] | None = None
    dialect: Dialect = "classfile"
    member: str | None = None

    @property
    def title(self) -> str:
        return f"{self.class_name or '?'}.{self.method or '?'}{self.signature or ''}"


class StackMapProvider(ABC):
    """Register one with `register_providers`, and its tables are listed, decoded, checked and placed."""

    @abstractmethod
    def applies(self, input: Input) -> bool:
        """Whether the input is of the kind in which this provider finds tables."""

    @abstractmethod
    def stack_maps(self, input: Input) -> Iterable[StackMap | Finding]:
        """Every table, and a finding for each that could not be reached."""

    def stack_map_at(self, input: Input, address: int) -> StackMap | None:
        """The table that holds an address. Override it where that is quicker than reading them all."""
        tables = (table for table in self.stack_maps(input) if isinstance(table, StackMap))
        return next((table for table in tables if table.at <= address < table.at + len(table.data)), None)
