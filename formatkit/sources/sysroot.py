"""Looks for the files that a dump names: under each --sysroot, which is a folder or a zip, then at their own path."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from formatkit import host, lazy
from formatkit.errors import UsageError
from formatkit.memory.backing import FileBacking
from formatkit.model.source import Opening
from formatkit.sources.matching import Candidate

if TYPE_CHECKING:
    from formatkit.sources import zip_root
else:
    zip_root = lazy.module("formatkit.sources.zip_root")

_LONGEST_PATH = 4096


class Finder:
    def __init__(self, opening: Opening, resources: ExitStack) -> None:
        self._roots = [_root(path, opening, resources) for path in opening.settings.sysroots]

    def candidates(self, path: str) -> Iterator[Candidate]:
        """Under each root the whole path is tried, then ever shorter tails of it."""
        if not path.startswith("/") or len(path) > _LONGEST_PATH:
            return
        parts = [part for part in path.split("/") if part not in ("", ".", "..")]
        tails = ["/".join(parts[first:]) for first in range(len(parts))] if self._roots else []
        for find in self._roots:
            yield from filter(None, map(find, tails))
        if own := _on_disk(path, chosen=False):
            yield own


def _root(path: Path, opening: Opening, resources: ExitStack) -> Callable[[str], Candidate | None]:
    if path.is_dir():
        return lambda tail: _on_disk(os.path.join(path, tail), chosen=True)
    if not path.is_file():
        raise UsageError(f"--sysroot takes a folder or a zip, and there is none at {path}")
    return zip_root.ZipRoot(path, opening, resources).find


def _on_disk(path: str, chosen: bool) -> Candidate | None:
    if host.is_stored_file(path) and (size := os.path.getsize(path)):
        return Candidate(path, size, chosen, partial(FileBacking, path))
    return None
