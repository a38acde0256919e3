"""Where the compiler and the parsers of users' specs are kept."""

from __future__ import annotations

from pathlib import Path

from formatkit import folders
from formatkit.errors import UsageError


def cache_folder() -> Path:
    folder = folders.cache() / "kaitai"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the cache {folder}: {error.strerror}; set FORMATKIT_CACHE_DIR") from None
    return folder
