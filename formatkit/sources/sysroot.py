"""Looks for the files that a dump names: under each --sysroot, which is a folder or a zip, then at their own path."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from formatkit import host
from formatkit.errors import BadDataError, UsageError
from formatkit.memory.backing import FileBacking
from formatkit.model.source import Opening
from formatkit.sources.cache import key_of, member_key
from formatkit.sources.unpacking import unpacked
from formatkit.sources.zipped import ZIP_ERRORS, member_pieces

_LONGEST_PATH = 4096


class Candidate(NamedTuple):
    """A file that may be the one named. `chosen` says that the user pointed at it. `open` may raise."""

    where: str
    size: int
    chosen: bool
    open: Callable[[], FileBacking]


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
    try:
        return _ZipRoot(path, resources.enter_context(zipfile.ZipFile(path)), opening).find
    except ZIP_ERRORS as error:
        raise UsageError(f"--sysroot takes a folder or a zip; for the file {path}, name its folder") from error


def _on_disk(path: str, chosen: bool) -> Candidate | None:
    if host.is_stored_file(path) and (size := os.path.getsize(path)):
        return Candidate(path, size, chosen, partial(FileBacking, path))
    return None


class _ZipRoot:
    """A member is unpacked when it is first needed, under a name of the cache's own making."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, opening: Opening) -> None:
        self._key = key_of(path)
        self._archive = archive
        self._opening = opening
        self._entries = {entry.filename.lstrip("/"): entry for entry in archive.infolist() if entry.file_size}

    def find(self, tail: str) -> Candidate | None:
        if (entry := self._entries.get(tail)) is None:
            return None
        return Candidate(f"{entry.filename} in the zip", entry.file_size, True, partial(self._open, entry))

    def _open(self, entry: zipfile.ZipInfo) -> FileBacking:
        pieces = member_pieces(self._archive, entry, self._opening)
        with unpacked(member_key(self._key, entry.filename), entry.filename, pieces, self._opening) as cached:
            if cached.damage:
                raise BadDataError(f"it is {cached.damage}")
            return FileBacking(cached.path)
