"""What is known of a spec without reading it, so that hundreds can be installed at no cost to start-up."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from formatkit import lazy
from formatkit.errors import UsageError

if TYPE_CHECKING:
    import tempfile

    import platformdirs
else:
    platformdirs = lazy.module("platformdirs")
    tempfile = lazy.module("tempfile")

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
    chosen = os.environ.get("FORMATKIT_DATA_DIR")
    return (
        Path(chosen).expanduser() if chosen else platformdirs.user_data_path("formatkit", False)
    ).absolute() / "specs"


def read_index(path: Path) -> tuple[list[SpecEntry], dict[str, Any]] | None:
    """Its entries, and the whole of it. None if it is absent or damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        index = json.loads(path.read_bytes())
        if index["version"] > VERSION:
            raise NewerIndexError(f"{path} is of version {index['version']}, which needs a later formatkit")
        return [SpecEntry(**entry) for entry in index["specs"]], index
    return None


def write_index(path: Path, entries: Iterable[SpecEntry], **further: Any) -> None:
    """Another process may read it at any moment."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, path.name)
        draft.write_text(json.dumps({"version": VERSION, "specs": [entry._asdict() for entry in entries], **further}))
        draft.replace(path)


def specs_below(folder: str | os.PathLike[str]) -> Iterator[str]:
    """The paths of a folder's specs, but for hidden ones such as the "._" twins that macOS leaves."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        names = (name for name in sorted(files) if name.lower().endswith(_SUFFIX) and not name.startswith("."))
        yield from (os.path.join(parent, name) for name in names)
