"""Standard output and error: colour, messages and progress."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Iterable
from typing import Literal, TextIO

from formatkit.model.text import printable

Style = Literal["", "bold", "dim", "red", "green", "yellow", "blue", "cyan"]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_UPDATES = 0.1
_WARNINGS_SHOWN = 5


class Console:
    """A command's output. Text for people goes through `paint` or a message method, which escape what a dump may hold.

    `out` is standard output, for `write_json_lines` and the like.
    """

    def __init__(self, out: TextIO, err: TextIO) -> None:
        for stream in (out, err):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        self.out = out
        self.err = err
        self.coloured = out.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._next_progress = time.monotonic() + _QUIET_SECONDS
        self._progress_shown = False

    def paint(self, text: str, style: Style = "") -> str:
        """Text that is safe for `line`, and coloured on a terminal."""
        text = printable(text)
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.coloured and style and text else text

    def line(self, painted: str = "") -> None:
        self.clear_progress()
        self.out.write(painted.rstrip() + "\n")

    def note(self, message: str) -> None:
        """A line on standard error."""
        self.clear_progress()
        self.out.flush()
        self.err.write(printable(message) + "\n")
        self.err.flush()

    def warn(self, message: str) -> None:
        self.note(f"formatkit: warning: {message}")

    def error(self, message: str) -> None:
        self.note(f"formatkit: error: {message}")

    def warn_of(self, messages: Iterable[str], rest: str) -> None:
        """The first few of what may be thousands of warnings. `rest` says where the others are."""
        messages = list(messages)
        for message in messages[:_WARNINGS_SHOWN]:
            self.warn(message)
        if len(messages) > _WARNINGS_SHOWN:
            self.warn(f"and {len(messages) - _WARNINGS_SHOWN:,} more; {rest}")

    def progress(self, task: str, done: int, total: int | None) -> None:
        if (now := time.monotonic()) >= self._next_progress and self.err.isatty():
            self._next_progress = now + _SECONDS_BETWEEN_UPDATES
            self._progress_shown = True
            share = f" {100 * done // total}%" if total else ""
            self.err.write(f"\r\x1b[K{printable(task)}…{share}")
            self.err.flush()

    def clear_progress(self) -> None:
        if self._progress_shown:
            self._progress_shown = False
            self.err.write("\r\x1b[K")
            self.err.flush()

    def finish(self) -> None:
        self.clear_progress()
        self.out.flush()
