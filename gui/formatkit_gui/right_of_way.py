"""Has the jobs stand aside while the GUI thread paints, acts on a command or shows a result.

PySide gives up the GIL whenever it frees a Qt value, a thousand times in one repaint. A busy job would take it
each time, and keep it for a whole switch interval.

A job stands aside when it reports progress, when it loads a page, and after it has set off a garbage collection.
The last needs no help from its code, so collections are made frequent for as long as it takes.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

NEVER = (1 << 31) - 1

# A job may hold a lock that the GUI thread needs, so it never stands aside for long.
_MOST_NAPS, _NAP_SECONDS = 10, 0.002
_OBJECTS_BETWEEN_COLLECTIONS = 2
# No Event: a collection can start anywhere, also inside an Event's own lock.
_is_taken = False


@contextmanager
def right_of_way() -> Iterator[None]:
    global _is_taken
    was_taken, thresholds = _is_taken, gc.get_threshold()
    _is_taken = True
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, NEVER, NEVER)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        _is_taken = was_taken


def stand_aside() -> None:
    """For a job: wait while the GUI thread has the right of way."""
    naps = 0
    while _is_taken and naps < _MOST_NAPS:
        time.sleep(_NAP_SECONDS)
        naps += 1
