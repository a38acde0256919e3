"""Golden transcripts: commands, each followed by all that it prints."""

from __future__ import annotations

import difflib
import os
import shlex
from contextlib import chdir
from pathlib import Path

from formatkit.testing.command import run

_PROMPT = "$ formatkit"


def check_transcript(path: str | os.PathLike[str], folder: str | os.PathLike[str] | None = None) -> None:
    """Run each `$ formatkit ...` line of a file in `folder`, by default the file's own, and compare.

    A command is followed by its output, then `stderr:` and `exit status N` where they apply. Lines that
    start with `#` are comments. With FORMATKIT_UPDATE_TRANSCRIPTS=1 the file is rewritten instead.
    """
    path = Path(path).resolve()
    expected = path.read_text(encoding="utf-8")
    if _PROMPT not in expected:
        raise AssertionError(f"{path.name} has no line that starts with {_PROMPT!r}")
    with chdir(folder or path.parent):
        actual = "".join(map(_replay, expected.splitlines()))
    if os.environ.get("FORMATKIT_UPDATE_TRANSCRIPTS"):
        path.write_text(actual, encoding="utf-8")
    elif actual != expected:
        lines = difflib.unified_diff(expected.splitlines(True), actual.splitlines(True), path.name, "now")
        raise AssertionError("".join(lines) + "\nIf that is right, run again with FORMATKIT_UPDATE_TRANSCRIPTS=1.")


def _replay(line: str) -> str:
    if not line.startswith(_PROMPT):
        return f"{line}\n" if line.startswith("#") else ""
    status, out, err = run(*shlex.split(line.removeprefix(_PROMPT)))
    return f"{line}\n{out}" + (f"stderr:\n{err}" if err else "") + (f"exit status {status}\n" if status else "")
