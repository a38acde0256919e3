"""Tells whether an open file is as it was at another time, without reading it.

The proof is the time of its last change, which the system sets and, unlike that of modification, no program can put
back. It holds only if every later change is sure to get another time. So a file has no stamp while the clock may
still be in the tick of its last change, or while another program has it open for writing.
"""

from __future__ import annotations

import os
import time

from formatkit import host

SMALLEST_INDEXED = 1 << 20
"""The bytes of a file below which nothing is kept between commands, since a scan costs less than the cache does."""

_SECOND = 1_000_000_000
# The clock that dates files ticks every 10 ms at the slowest. Some file systems keep whole seconds, and FAT even ones.
_FINE_TICK = 25_000_000
_COARSE_TICK = 2 * _SECOND + _FINE_TICK


def settled_stamp(descriptor: int) -> str | None:
    """The stamp of a file that is yet to be read; None if it could change and keep it."""
    if not host.DATES_CHANGES:
        return None
    status = os.fstat(descriptor)
    age = time.time_ns() - status.st_ctime_ns
    # Such as a dump that was unpacked just now.
    if status.st_size >= SMALLEST_INDEXED and 0 <= age < _FINE_TICK:
        time.sleep((_FINE_TICK - age) / _SECOND)
    now = time.time_ns()
    if host.has_writer(descriptor):
        return None
    status = os.fstat(descriptor)
    tick = _FINE_TICK if status.st_ctime_ns % _SECOND else _COARSE_TICK
    return stamp(status) if now - status.st_ctime_ns >= tick else None


def stamp(status: os.stat_result) -> str:
    return f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
