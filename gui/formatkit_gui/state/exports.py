"""Writes what is shown to a file. It runs as a job."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from formatkit import Memory, UsageError
from formatkit_gui.jobs import checkpoint, progress

_BYTES_A_STEP = 4 << 20


class _Cancellable(io.TextIOWrapper):
    def write(self, text: str) -> int:
        checkpoint()
        return super().write(text)


def export(path: Path, input_path: Path | None, write: Callable[[TextIO], None]) -> None:
    with _whole(path, input_path) as file, _Cancellable(file, encoding="utf-8", newline="") as stream:
        write(stream)


def save_bytes(memory: Memory, part: range, input_path: Path | None, path: Path) -> None:
    size = part.stop - part.start
    if (present := memory.present(part.start, size)) < size:
        raise memory.fault(part.start + present)
    with _whole(path, input_path) as file:
        for start in range(part.start, part.stop, _BYTES_A_STEP):
            progress("", start - part.start, size)
            file.write(memory.peek(start, min(_BYTES_A_STEP, part.stop - start)).data)


@contextmanager
def _whole(path: Path, input_path: Path | None) -> Iterator[BinaryIO]:
    """The file appears whole or not at all."""
    if input_path and path.exists() and path.samefile(input_path):
        raise UsageError(f"{path} is the input, which is never written; choose another name")
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with unfinished.open("xb") as file:
            yield file
        unfinished.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        unfinished.unlink(missing_ok=True)
