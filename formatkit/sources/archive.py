"""Collections of files: folders, zips, jars and jmods."""

from __future__ import annotations

import difflib
import os
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from formatkit.errors import BadDataError, InputError
from formatkit.limits import Limits
from formatkit.memory.space import Memory
from formatkit.model.source import Archive, Opening, Source
from formatkit.model.text import plural
from formatkit.sources import elf, signatures, zipped
from formatkit.sources.raw import raw_file
from formatkit.sources.zipped import ZIP_ERRORS

# Only for a hint: it keeps a packed log from being called a core.
_CORE_NAME = re.compile(r"core|\.dmp|\.crash", re.IGNORECASE)


def open_folder(path: Path, opening: Opening) -> Source:
    if (member := opening.settings.member) and _holds_dump(path / member):
        source = opening.open_file(path / member, replace(opening, settings=replace(opening.settings, member=None)))
        source.name = member
        return source
    folder = Folder(path, opening.settings.limits)
    source = Source("folder", Memory(), path, archive=folder)
    if not member and not any(name.endswith((".class", ".jar", ".jmod")) for name in folder.names()):
        likely = (name for name in folder.names() if "/" not in name and _CORE_NAME.search(name))
        if cores := [name for name in likely if _holds_dump(path / name)]:
            source.identified = f"a folder with {plural(len(cores), 'core')}; choose one, as in --member {cores[0]}"
    return source


def open_zip(path: Path, container: str, opening: Opening) -> Source:
    """The core in a zip, if it has one; else its members, with the file's own bytes as its memory."""
    source = raw_file(path, opening.settings)
    try:
        archive = source.resources.enter_context(zipfile.ZipFile(path))
    except ZIP_ERRORS as error:
        source.identified = f"a {container} that is damaged or cut short ({error}); get it again, or try `zip -FF`"
        return zipped.open_first_member(path, opening) or source
    source.container, source.archive = container, Zip(archive, opening.settings.limits)
    if any(name.endswith(".class") for name in source.archive.names()):
        return source
    dumps = zipped.dumps_in(archive, opening.settings.member)
    if len(dumps) == 1:
        with source.resources:
            return zipped.open_member(path, archive, dumps[0], opening)
    source.identified = zipped.why_no_single_dump(archive, dumps)
    return source


def _holds_dump(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError), path.open("rb") as file:
        head = file.read(64)
        return elf.is_core(head) or signatures.packing_of(head) in (*signatures.COMPRESSIONS, "apport")
    return False


class Folder(Archive):
    def __init__(self, root: Path, limits: Limits) -> None:
        self._root = root
        self._limits = limits

    def names(self) -> Sequence[str]:
        return self._names

    def read(self, name: str) -> bytes:
        path = self._root / name
        # Only regular files: reading a pipe or a device might never end.
        if not os.path.isfile(path):
            raise _no_member(name, self)
        try:
            self._limits.require("string", path.stat().st_size, f"the size of {name}")
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}") from error

    @cached_property
    def _names(self) -> list[str]:
        paths = (Path(folder, file) for folder, _, files in os.walk(self._root) for file in files)
        return sorted(path.relative_to(self._root).as_posix() for path in paths)


class Zip(Archive):
    def __init__(self, archive: zipfile.ZipFile, limits: Limits) -> None:
        self._archive = archive
        self._limits = limits
        self._entries = {entry.filename: entry for entry in archive.infolist() if not entry.filename.endswith("/")}

    def names(self) -> Sequence[str]:
        return list(self._entries)

    def read(self, name: str) -> bytes:
        if (entry := self._entries.get(name)) is None:
            raise _no_member(name, self)
        self._limits.require("string", entry.file_size, f"the unpacked size of {name}")
        try:
            with self._archive.open(entry) as member:
                # A bound makes zipfile stop at the stated size, whatever the stream would inflate to.
                return member.read(entry.file_size + 1)
        except ZIP_ERRORS as error:
            raise BadDataError(f"cannot unpack {name}: {error}") from error


def _no_member(name: str, archive: Archive) -> InputError:
    names = archive.names()
    close = [other for other in names if other.endswith(f"/{name}")] or difflib.get_close_matches(name, names, 1, 0.8)
    step = f"did you mean {close[0]}?" if close else "a listing's `member` column names them"
    return InputError(f"there is no member {name!r}; {step}")
