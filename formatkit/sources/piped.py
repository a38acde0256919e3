"""Standard input and other pipes, which are copied to a private file since readers jump about."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from formatkit.errors import InputError
from formatkit.model.source import Opening, Source
from formatkit.sources.sparse import PIECE_SIZE, write_sparsely
from formatkit.sources.unpacking import within_limits


def open_pipe(pipe: BinaryIO, name: str, opening: Opening) -> Source:
    with ExitStack() as stack:
        try:
            folder = tempfile.TemporaryDirectory(prefix="formatkit-", ignore_cleanup_errors=True)
            copy = Path(stack.enter_context(folder), "input")
            with copy.open("wb") as file:
                write_sparsely(within_limits(_pieces(pipe, name, opening), opening.settings.limits), file)
        except OSError as error:
            step = "name a file instead, or set TMPDIR to a folder with room"
            raise InputError(f"cannot copy {name} to a temporary file: {error.strerror}; {step}") from error
        source = opening.open_file(copy, opening)
        # The open copy needs no name, so even a kill leaves nothing. On Windows it goes once it is closed.
        folder.cleanup()
        stack.push(source.resources)
        source.name, source.path, source.resources = source.name or name, None, stack.pop_all()
    return source


def _pieces(pipe: BinaryIO, name: str, opening: Opening) -> Iterator[bytes]:
    done = 0
    while piece := pipe.read(PIECE_SIZE):
        opening.progress(f"reading {name}", done, None)
        done += len(piece)
        yield piece
