"""What is known of a spec without reading it, so that hundreds can be installed at no cost to start-up."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from formatkit import folders
from formatkit.errors import UsageError

VERSION = 1
INDEX = "index.json"
_SUFFIX = ".ksy"


class SpecEntry(NamedTuple):
    """`fixed` has the offset and hex digits of each run of bytes that its files start with. `origin` is its path."""

    id: str
    title: str
    extensions: list[str]
    fixed: list[tuple[int, str]]
    params: list[dict[str, Any]]
    origin: str


class NewerIndexError(UsageError):
    """An index was written by a later formatkit."""


def library_folder() -> Path:
    return folders.data() / "specs"


def read_index(path: Path) -> tuple[list[SpecEntry], dict[str, Any]] | None:
    """Its entries, and the whole of it. None if it is absent or damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        index = json.loads(path.read_bytes())
        if index["version"] > VERSION:
            raise NewerIndexError(f"{path} is of version {index['version']}, which needs a later formatkit")
        return [SpecEntry(**entry) for entry in index["specs"]], index
    return None


def write_index(path: Path, entries: Iterable[SpecEntry], **further: Any) -> None:
    folders.publish(path, json.dumps({"version": VERSION, "specs": [entry._asdict() for entry in entries], **further}))


def specs_below(folder: str | os.PathLike[str]) -> Iterator[str]:
    """The paths of a folder's specs, but for hidden ones such as the "._" twins that macOS leaves."""
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__")))
        names = (name for name in sorted(files) if name.lower().endswith(_SUFFIX) and not name.startswith("."))
        yield from (os.path.join(parent, name) for name in names)
