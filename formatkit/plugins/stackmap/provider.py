"""How other plugins tell `stackmap` where their tables are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from formatkit import Finding, Input, Node, lazy

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from formatkit import Labels

Dialect = Literal["classfile", "openj9"]

_table_tree: Callable[..., Node] = lazy.function("formatkit.plugins.stackmap.decoder:table_tree")
_check_table: Callable[..., list[Finding]] = lazy.function("formatkit.plugins.stackmap.frames:check_table")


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

    def tree(self, input: Input) -> Node:
        """The table as `stackmap` decodes it, for a format whose own tree holds tables."""
        return _table_tree(input, self)

    def check(self) -> list[Finding]:
        """What is wrong with the table by itself, with no look at the method's instructions."""
        return _check_table(self)


class PackedStackMaps(NamedTuple):
    """Many tables in the dialect of class files, by column: each is `data[start:end]`, and was read from its `at`.

    `class_names_at` takes the numbers of some tables and a constant-pool index for each, and gives a
    key for each and the names that the keys index; None if any index leads to no class. `one_by_one`
    gives the same tables as `stack_maps` would, and is asked if any of them has a fault.
    """

    data: bytes
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    at: NDArray[np.uint64]
    class_name: Labels
    method: Labels
    signature: Labels
    member: Labels
    class_names_at: Callable[[NDArray[np.intp], NDArray[np.intp]], tuple[NDArray[np.intp], list[str]] | None]
    one_by_one: Callable[[], Iterable[StackMap | Finding]]


class StackMapProvider(ABC):
    """Register one with `register_providers`, and its tables are listed, decoded, checked and placed."""

    reads_user_data: bool | None = None
    """As for a Format."""

    @abstractmethod
    def applies(self, input: Input) -> bool:
        """Whether the input is of the kind in which this provider finds tables."""

    def unavailable(self, input: Input) -> str | None:
        """As for a Format."""
        return None

    @abstractmethod
    def stack_maps(self, input: Input) -> Iterable[StackMap | Finding]:
        """Every table, and a finding for each that could not be reached."""

    def packed_stack_maps(self, input: Input) -> Iterable[PackedStackMaps | StackMap | Finding]:
        """The same for a listing. Override it to give runs of tables as packs, whose frames are read far faster."""
        return self.stack_maps(input)

    def check(self, input: Input) -> Iterable[Finding]:
        """What is wrong with the tables. Override it to hold them against their methods' code too."""
        for table in self.stack_maps(input):
            yield from [table] if isinstance(table, Finding) else table.check()

    def stack_map_at(self, input: Input, address: int) -> StackMap | None:
        """The table that holds an address. Override it where that is quicker than reading them all."""
        tables = (table for table in self.stack_maps(input) if isinstance(table, StackMap))
        return next((table for table in tables if table.at <= address < table.at + len(table.data)), None)


def providers(input: Input) -> list[StackMapProvider]:
    """Those that apply to an input."""
    return input.cached(_applying_providers)


def _applying_providers(input: Input) -> list[StackMapProvider]:
    applying = []
    for provider in input.registry.providers(StackMapProvider):
        with input.surviving(provider):
            if provider.applies(input):
                applying.append(provider)
    return applying


def table_at(input: Input, address: int) -> StackMap | None:
    """The table that holds an address, from the first provider that knows one."""
    for provider in providers(input):
        with input.registry.blaming(provider):
            if table := provider.stack_map_at(input, address):
                return table
    return None
