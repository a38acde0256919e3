"""What a plugin declares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from formatkit.model.column import Column
from formatkit.model.finding import Finding
from formatkit.model.node import Node
from formatkit.model.option import Option, Options

if TYPE_CHECKING:
    from formatkit.engine.input import Input
    from formatkit.model.table import Table


@dataclass(frozen=True)
class Place:
    """Something that contains an address: the instance of `format` that takes `size` bytes from `at`.

    `options` are those that decode it. Formats give instances; `whatis` adds the mapping around them
    and the field inside the innermost.
    """

    format: str
    at: int
    size: int
    text: str
    options: Mapping[str, Any] = field(default_factory=dict)
    kind: Literal["instance", "mapping", "field"] = "instance"


class Format:
    """One format. The command line and the viewer are built from these declarations alone.

    Only `name` and `decode` are needed. Keep the module that declares it light, and import the decoder
    inside the methods: every command loads every declaration.
    """

    name: str
    summary: str = ""
    options: tuple[Option, ...] = ()
    columns: tuple[Column, ...] = ()
    """The keys of a row, `at` among them. A format with none can't be listed."""
    identity: tuple[str, ...] = ("at",)
    """The columns that name a row, by which `diff` pairs it with the same one in another input."""

    def probe(self, input: Input) -> bool:
        """Whether the whole input is one instance, as a class file is."""
        return False

    def applies(self, input: Input) -> bool:
        """Whether `list` can find instances here with no options. It should answer quickly."""
        return self.probe(input)

    def decode(self, input: Input, at: int | None, options: Options) -> Node:
        """The tree of the instance at `at`, which is None if the user gave no address.

        For a part of something, such as a frame, give its parent's tree and set the root's `focus`.
        """
        raise NotImplementedError(f"{self.name} does not define decode")

    def list(self, input: Input, options: Options) -> Table:
        """Every instance, with a finding for whatever could not be read."""
        raise NotImplementedError(f"{self.name} has columns, but does not define list")

    def check(self, input: Input) -> Iterable[Finding]:
        """What is damaged. By default, the findings of the listing or, with none, of the tree."""
        return input.list(self).findings if self.columns else input.decode(self).all_findings()

    def whatis(self, input: Input, address: int) -> Iterable[Place]:
        """The instances that contain an address, outermost first."""
        return ()

    def needs(self, input: Input) -> Iterable[range]:
        """Bytes that a snapshot must keep, beyond those that `list` and `check` read outside scans."""
        return ()

    def alias(self, input: Input, name: str) -> Mapping[str, Any] | None:
        """The options with which this format stands in for a `name` that no format has, if it does."""
        return None

    def __repr__(self) -> str:
        return f"<Format {self.name}>"
