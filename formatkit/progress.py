"""How long work tells of itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Told what is being done, how much of it is done and of how much, if known. It may raise Cancelled."""


def no_progress(task: str, done: int, total: int | None) -> None:
    """The Progress of a caller who does not care."""
