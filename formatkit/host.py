"""The one place for calls that only some operating systems have."""

from __future__ import annotations

import errno
import os


def next_data_extent(descriptor: int, offset: int, end: int) -> range:
    """The first stretch of [offset, end) that is no hole in a sparse file; empty if there is none.

    Moves the file position. Where the system can't tell holes from data, all is data.
    """
    if not hasattr(os, "SEEK_DATA"):
        return range(offset, end)
    try:
        start = os.lseek(descriptor, offset, os.SEEK_DATA)
        return range(start, min(end, os.lseek(descriptor, start, os.SEEK_HOLE)))
    except OSError as error:
        return range(0) if error.errno == errno.ENXIO else range(offset, end)
