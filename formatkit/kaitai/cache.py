"""Where the compiler and the parsers of users' specs are kept."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

from formatkit.errors import UsageError


def cache_folder() -> Path:
    chosen = os.environ.get("FORMATKIT_CACHE_DIR")
    folder = (Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("formatkit")).absolute() / "kaitai"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the cache {folder}: {error.strerror}; set FORMATKIT_CACHE_DIR") from None
    return folder
