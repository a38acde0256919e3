"""Collections of files: folders, zips, jars and jmods."""

from __future__ import annotations

import os
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from formatkit.memory.space import Memory
from formatkit.model.source import Opening, Source
from formatkit.model.text import plural
from formatkit.sources import elf, signatures, zipped
from formatkit.sources.members import Folder, Nested, Zip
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
    source = Source("folder", Memory(), path)
    source.archive = Nested(folder, opening.settings.limits, source.warnings)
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
    assert source.file
    members = Zip(archive, source.file.read, opening.settings.limits, source.warnings)
    source.container = container
    # A jar in a jmod is a file that the module installs, and holds none of the module's classes.
    source.archive = members if container == "jmod" else Nested(members, opening.settings.limits, source.warnings)
    if any(name.endswith(".class") for name in members.names()):
        return source
    dumps = zipped.dumps_in(archive, opening.settings.member)
    if len(dumps) == 1:
        with source.resources:
            return zipped.open_member(path, archive, dumps[0], opening)
    source.identified = zipped.why_no_single_dump(archive, dumps)
    return source


def open_appended_jar(path: Path, opening: Opening) -> Source | None:
    """A jar behind a launch script or a program. Other files may just happen to end in a zip."""
    with suppress(*ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        if any(name == "META-INF/MANIFEST.MF" or name.endswith(".class") for name in archive.namelist()):
            return open_zip(path, "zip", opening)
    return None


def _holds_dump(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError), path.open("rb") as file:
        head = file.read(64)
        return elf.is_core(head) or signatures.packing_of(head) in (*signatures.COMPRESSIONS, "apport")
    return False
