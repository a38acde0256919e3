"""The symbols that were looked up in an input. Most come from files and not from memory, so no read records them."""

from __future__ import annotations

from formatkit.engine.input import Input
from formatkit.sources.snapshot_source import NamedRange


def found_symbols(input: Input) -> set[NamedRange]:
    """`formatkit.native` adds each symbol that it finds, and a snapshot stores them."""
    return input.cached(_none_yet)


def _none_yet(input: Input) -> set[NamedRange]:
    return set()
