"""Writes what is shown to a file. It runs as a job."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from formatkit import UsageError
from formatkit_gui.jobs import checkpoint


class _Cancellable(io.TextIOWrapper):
    def write(self, text: str) -> int:
        checkpoint()
        return super().write(text)


def export(path: Path, input_path: Path | None, write: Callable[[TextIO], None]) -> None:
    """The file appears whole or not at all."""
    if input_path and path.exists() and path.samefile(input_path):
        raise UsageError(f"{path} is the input, which is never written; choose another name")
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with _Cancellable(unfinished.open("xb"), encoding="utf-8", newline="") as stream:
            write(stream)
        unfinished.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        unfinished.unlink(missing_ok=True)
