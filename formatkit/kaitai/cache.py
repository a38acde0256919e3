"""Where the compiler and the parsers of users' specs are kept."""

from __future__ import annotations

from pathlib import Path

import platformdirs

from formatkit.errors import UsageError


def cache_folder() -> Path:
    folder = platformdirs.user_cache_path("formatkit").absolute() / "kaitai"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the cache {folder}: {error.strerror}; set XDG_CACHE_HOME") from None
    return folder
