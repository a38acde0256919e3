"""What plugins subclass to answer an input's questions: a format, and the providers that formatkit itself asks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from formatkit.model.column import Column
from formatkit.model.finding import Finding
from formatkit.model.node import Node, Place
from formatkit.model.option import Option, Options

if TYPE_CHECKING:
    from formatkit.engine.input import Input
    from formatkit.model.description import Description
    from formatkit.model.layout import Layouts
    from formatkit.model.table import Table
    from formatkit.model.views import View
    from formatkit.sources.snapshot_source import NamedRange


class Format:
    """One format. The command line and the viewer are built from these declarations alone.

    Only `name` and `decode` are needed. Every command loads every declaration, so keep its module light:
    `formatkit.lazy` loads a decoder when it is first used.
    """

    name: str
    summary: str = ""
    options: tuple[Option, ...] = ()
    columns: tuple[Column, ...] = ()
    """The keys of a row, `at` among them. A format with none can't be listed."""
    identity: tuple[str, ...] = ("at",)
    """The columns that name a row, by which `diff` pairs it with the same one in another input."""
    cost: Literal["light", "heavy"] = "light"
    """A heavy format, such as one that walks a heap, is listed or checked only when it is asked for by name."""
    reads_user_data: bool | None = None
    """Whether it may read a heap, a stack or the environment. A snapshot takes only formats that say False."""
    reads_registers: bool = False
    """Whether it needs every thread's registers. They are user data, so a snapshot has them only with such a format."""
    named_by: tuple[str, ...] = ()
    """The columns whose text, joined by dots, names an instance to go to. By default a column "name", if it has one."""
    views: tuple[View, ...] = ()
    """The pages that the viewer builds for it: each a Summary, MasterDetail, CodeListing or Sizes."""
    gives_way: bool = False
    """Whether it leaves an input to any other format whose probe knows it too, unless it is asked for by name."""

    def probe(self, input: Input) -> bool:
        """Whether the whole input is one instance, as a class file is."""
        return False

    def doubt(self, input: Input) -> int:
        """Of the formats that give way and whose probes know an input, the one with the least doubt takes it."""
        return 0

    def prepare(self) -> None:
        """Load what `decode` needs. UsageError says that it is broken, so that another format which fits is taken."""

    def applies(self, input: Input) -> bool:
        """Whether `list` can find instances here with no options. It should answer quickly."""
        return self.probe(input)

    def unavailable(self, input: Input) -> str | None:
        """Why an input to which it applies can't support it, as when the VM does not describe a field."""
        return None

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        """The tree of the instance at `at`, which is None if the user gave no address.

        For a part of something, such as a frame, give its parent's tree and set the root's `focus`.
        """
        raise NotImplementedError(f"{self.name} does not define decode")

    def list(self, input: Input, options: Options) -> Table:
        """Every instance, with a finding for whatever could not be read."""
        if type(self).batches is Format.batches:
            raise NotImplementedError(f"{self.name} has columns, but does not define list")
        return input.listing(self, options=options).table()

    def batches(self, input: Input, options: Options) -> Iterable[Table]:
        """Every instance, in parts of any size. Define it in place of `list` where the rows may be very many."""
        return [self.list(input, options)]

    def check(self, input: Input) -> Iterable[Finding]:
        """What is damaged. By default, the findings of the listing or, with none, of the tree."""
        if not self.columns:
            return input.decode(self).all_findings()
        return [finding for batch in input.listing(self) for finding in batch.findings]

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        """The instances that contain an address, outermost first. It should answer quickly, whatever the `cost`."""
        return ()

    def needs(self, input: Input) -> Iterable[range]:
        """Bytes that a snapshot must keep, beyond those that `list` and `check` read outside scans."""
        return ()

    def alias(self, input: Input, name: str) -> Mapping[str, Any] | None:
        """The options with which this format stands in for a `name` that no format has, if it does."""
        return None

    def __repr__(self) -> str:
        return f"<Format {self.name}>"


class Describer(ABC):
    """A provider that recognises the program behind a dump. `reads_user_data` is as for a Format."""

    reads_user_data: bool | None = None

    @abstractmethod
    def describe(self, input: Input) -> Description | None:
        """None if the input is not of this program. A crash's `where` may be left for `whatis` to fill."""

    def elaborate(self, input: Input, description: Description) -> None:  # noqa: B027 - few have more to say
        """Add to the description that any describer gave. It lets what reads user data be a provider of its own."""

    def secrets(self, input: Input) -> Iterable[range]:
        """The ends of C strings that `describe` reads but a snapshot should blank, such as the program's arguments."""
        return ()


class LayoutProvider(ABC):
    """A provider of a program's type database, so that its structures decode by name."""

    reads_user_data: bool | None = None

    @abstractmethod
    def layouts(self, input: Input) -> Layouts | None:
        """None if the input is not of this program."""


class SymbolProvider(ABC):
    """A provider of the names of a process's functions and variables, which `whatis` gives after the mapping."""

    reads_user_data: bool | None = None

    @abstractmethod
    def symbol(self, input: Input, address: int) -> NamedRange | None:
        """The symbol that contains an address, if it knows one."""
