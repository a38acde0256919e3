"""From what the user named to an Input."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from formatkit.engine.input import Input, Plugins
from formatkit.engine.registry import Registry
from formatkit.errors import InputError, UsageError
from formatkit.limits import Limits
from formatkit.memory.space import Memory
from formatkit.memory.watch import Endian
from formatkit.model.source import Opening, Settings, Source
from formatkit.progress import Progress, no_progress
from formatkit.sources.raw import raw_bytes, raw_file

_HEAD_SIZE = 4096


def open(
    location: str | os.PathLike[str] | bytes | Memory,
    *,
    base: int | None = None,
    endian: Endian | None = None,
    word_size: int | None = None,
    raw: bool = False,
    member: str | None = None,
    sysroots: Iterable[str | os.PathLike[str]] = (),
    hs_err: str | os.PathLike[str] | None = None,
    limits: Limits | None = None,
    registry: Plugins | None = None,
    progress: Progress = no_progress,
    classpath: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    jdk: str | os.PathLike[str] | None = None,
) -> Input:
    """Open a file, a folder, "-", "pid:N" or "hex:DIGITS", or take bytes or a Memory as they are.

    `base`, `endian` and `word_size` describe raw bytes, and `raw` takes a file as such whatever it
    looks like. `member` picks one file of an archive or folder. `sysroots` are folders or zips that hold
    the files which a dump names, and `hs_err` is the VM's report of the crash. `classpath`, as for `java`,
    and `jdk` have the classes that those of the input refer to.
    """
    registry = registry or Registry()
    if isinstance(sysroots, str | os.PathLike):
        sysroots = [sysroots]
    paths = tuple(map(Path, sysroots)), Path(hs_err) if hs_err else None
    if jdk and not os.path.exists(jdk):
        raise UsageError(f"there is no {os.fspath(jdk)}; --jdk takes a JDK's home, lib/modules, jmods or rt.jar")
    classes = _entries(classpath), Path(jdk) if jdk else None
    settings = Settings(base, endian, word_size, raw, *paths, limits or Limits(), member, *classes)
    if isinstance(location, Memory):
        name, source = location.name, Source("raw", location)
    elif isinstance(location, bytes):
        name, source = "bytes", raw_bytes(location, settings)
    else:
        name = os.fspath(location)
        source = _open_location(registry, name, Opening(settings, partial(_open_file, registry), progress))
    if source.process and (base, endian, word_size) != (None, None, None):
        source.warnings.append("--base, --endian and --word-size are ignored, since a dump or a process states its own")
    opened = Input(source.name or name, source, settings, registry, progress)
    # A member that is a dump is already open, since only a file can be opened as one.
    if member is None or source.name == member:
        return opened
    with opened:
        return opened.member(member)


def _entries(classpath: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[Path, ...]:
    parts = [classpath] if isinstance(classpath, str | os.PathLike) else classpath
    return tuple(Path(entry) for part in parts for entry in os.fspath(part).split(os.pathsep) if entry)


def _open_location(registry: Plugins, location: str, opening: Opening) -> Source:
    if not location:
        raise UsageError("the input's name is empty")
    for source_type in registry.source_types:
        with registry.blaming(source_type):
            if source := source_type.open_location(location, opening):
                return source
    return _open_file(registry, Path(location), opening)


def _open_file(registry: Plugins, path: Path, opening: Opening) -> Source:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_SIZE)
    except OSError as error:
        raise InputError(f"cannot open {path}: {error.strerror}") from error
    for source_type in () if opening.settings.raw else registry.source_types:
        with registry.blaming(source_type):
            if source := source_type.open_file(path, head, opening):
                return source
    return raw_file(path, opening.settings)
