"""Settings of the interpreter, without which a busy job makes the window stutter."""

from __future__ import annotations

import gc
import sys
import time

from PySide6.QtCore import QObject

from formatkit_gui.jobs import Jobs
from formatkit_gui.right_of_way import NEVER, give_way_after_collection
from formatkit_gui.timers import every

# The GUI thread needs the GIL for each call from Qt, and by default waits 5 ms for it.
_SWITCH_SECONDS = 0.0005
_QUIET_SECONDS = 3
_LONGEST_WAIT_SECONDS = 300


def keep_smooth(jobs: Jobs, parent: QObject) -> None:
    """A full garbage collection stops every thread for a tenth of a second, so it waits for a quiet moment."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.callbacks.append(give_way_after_collection)
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, NEVER)
    collected_at = time.monotonic()

    def collect_if_due() -> None:
        nonlocal collected_at
        now = time.monotonic()
        quiet = not jobs.busy and now - jobs.last_asked_at > _QUIET_SECONDS
        if gc.get_count()[2] > middle and (quiet or now - collected_at > _LONGEST_WAIT_SECONDS):
            gc.collect()
            collected_at = now

    every(1000, collect_if_due, parent)
