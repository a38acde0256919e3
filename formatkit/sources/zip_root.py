"""A zip as a --sysroot, such as jpackcore makes."""

from __future__ import annotations

import zipfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from formatkit.errors import BadDataError, UsageError
from formatkit.memory.backing import FileBacking
from formatkit.model.source import Opening
from formatkit.sources.cache import key_of, member_key
from formatkit.sources.matching import Candidate
from formatkit.sources.unpacking import unpacked
from formatkit.sources.zipped import ZIP_ERRORS, member_pieces


class ZipRoot:
    """A member is unpacked when it is first needed, under a name of the cache's own making."""

    def __init__(self, path: Path, opening: Opening, resources: ExitStack) -> None:
        try:
            archive = resources.enter_context(zipfile.ZipFile(path))
        except ZIP_ERRORS as error:
            raise UsageError(f"--sysroot takes a folder or a zip; for the file {path}, name its folder") from error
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
