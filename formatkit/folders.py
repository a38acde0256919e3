"""Where formatkit keeps files between commands."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from formatkit import lazy

if TYPE_CHECKING:
    import tempfile

    import platformdirs
else:
    platformdirs = lazy.module("platformdirs")
    tempfile = lazy.module("tempfile")


def cache() -> Path:
    """For what can be made again. It may not exist yet."""
    chosen = os.environ.get("FORMATKIT_CACHE_DIR")
    return (Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("formatkit")).absolute()


def data() -> Path:
    """For what the user added. It may not exist yet."""
    chosen = os.environ.get("FORMATKIT_DATA_DIR")
    return (Path(chosen).expanduser() if chosen else platformdirs.user_data_path("formatkit", False)).absolute()


def publish(path: Path, text: str) -> None:
    """Write a file that another process may read at any moment."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, path.name)
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
