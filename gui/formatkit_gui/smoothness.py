"""Settings of the interpreter, without which a busy job makes the window stutter."""

from __future__ import annotations

import gc
import sys
import time

from PySide6.QtCore import QObject

from formatkit_gui.jobs import Jobs, give_way_after_collection
from formatkit_gui.right_of_way import NEVER
from formatkit_gui.timers import every

# The GUI thread needs the GIL for each call from Qt, and by default waits 5 ms for it.
_SWITCH_SECONDS = 0.0005
_QUIET_SECONDS = 3
_LONGEST_WAIT_SECONDS = 300
_MOST_GROWTH = 2
# More than a pass over a big array holds at a time, so that its elements die young and need no full collection.
_OBJECTS_BETWEEN_COLLECTIONS = 6000


def keep_smooth(jobs: Jobs, parent: QObject) -> None:
    """A full garbage collection stops every thread for a tenth of a second, so it waits for a quiet moment.

    It does not wait once the objects have doubled, since a pass over millions of elements leaves garbage behind.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.callbacks.append(give_way_after_collection)
    _, middle, _ = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, middle, NEVER)
    collected_at, blocks_left = time.monotonic(), sys.getallocatedblocks()

    def collect_if_due() -> None:
        nonlocal collected_at, blocks_left
        now = time.monotonic()
        quiet = not jobs.busy and now - jobs.last_asked_at > _QUIET_SECONDS
        is_overdue = now - collected_at > _LONGEST_WAIT_SECONDS or sys.getallocatedblocks() > blocks_left * _MOST_GROWTH
        if gc.get_count()[2] > middle and (quiet or is_overdue):
            gc.collect()
            collected_at, blocks_left = now, sys.getallocatedblocks()

    every(1000, collect_if_due, parent)
