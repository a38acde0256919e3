"""The lock of a tree, at which long work lets the quick work go first."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from formatkit_gui.jobs import checkpoint

_QUIET_SECONDS = 0.01
# Long work may wait while it holds a lock of the parser's, so it never waits for long.
_MOST_NAPS = 20


class Turns:
    """A plain lock is not fair, and one window of the hex view takes it a thousand times."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._waiting: set[int] = set()
        self._taken_at = 0.0

    @contextmanager
    def now(self) -> Iterator[None]:
        """For a moment of what the user is waiting for."""
        self._waiting.add(threading.get_ident())
        with self._lock:
            self._waiting.discard(threading.get_ident())
            self._taken_at = time.monotonic()
            yield

    @contextmanager
    def when_free(self) -> Iterator[None]:
        """For one step of long work."""
        self.stand_back()
        with self._lock:
            yield

    def stand_back(self) -> None:
        """Wait while others are using the tree."""
        for _ in range(_MOST_NAPS):
            if not self._waiting and time.monotonic() - self._taken_at > _QUIET_SECONDS:
                return
            time.sleep(_QUIET_SECONDS)
            checkpoint()
