"""The commands that plugins add: verbs of their own, and kinds for `formatkit export`."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from formatkit import lazy
from formatkit.engine.console import Console
from formatkit.engine.input import Input
from formatkit.model.finding import Finding

if TYPE_CHECKING:
    import argparse

    from formatkit.engine import saving
else:
    saving = lazy.module("formatkit.engine.saving")


class Verb(ABC):
    """The command `formatkit NAME INPUT`. It is given INPUT opened, with all the input options applied."""

    name: str
    summary: str = ""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:  # noqa: B027 - a verb need have none
        """Add the verb's own arguments, which follow INPUT."""

    @abstractmethod
    def run(self, input: Input, args: argparse.Namespace, console: Console) -> int:
        """Do the work, and return the exit status: 0, or 1 if something was found to be wrong."""


class Exporter(ABC):
    """A KIND for `formatkit export INPUT KIND OUTPUT`."""

    name: str
    summary: str = ""

    @abstractmethod
    def write(self, input: Input, stream: BinaryIO) -> Iterable[Finding]:
        """Write the file, and give a finding for each thing that had to be left out of it.

        The stream can't seek if the file is being compressed.
        """

    def save(self, input: Input, path: str | os.PathLike[str]) -> list[Finding]:
        """Write the file at `path`. It appears whole or not at all, and never over the input.

        It is compressed if its name ends in .gz, .zst, .xz, .lz4 or .bz2.
        """
        with (
            saving.replacing(Path(path), input.name, input.source, input.settings) as file,
            saving.compressing(file, Path(path), quickly=True) as stream,
            input.registry.blaming(self),
        ):
            return list(self.write(input, stream))
