"""Which plugins are installed.

Importing importlib.metadata and having it read every package's entry points would be a tenth of a command's start.
So its answer is kept in the cache, with a stamp of each file that it would read.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, Any

from formatkit import folders, lazy
from formatkit.model.hooks import PROJECT

if TYPE_CHECKING:
    from importlib import metadata
else:
    metadata = lazy.module("importlib.metadata")

# A file that is written twice within one tick of its file system's clock may keep its stamp. FAT's is the longest.
_LONGEST_TICK_NS = 2_000_000_000


def installed() -> list[tuple[str, str]]:
    """The name and the value of each entry point in our group. Built-in ones go first, and win a clash of names."""
    try:
        index = folders.cache() / f"plugins-{zlib.crc32(os.fsencode(sys.prefix)):08x}.json"
    except RuntimeError:
        return _read_metadata()  # This user has no home.
    if _has_other_finders():
        return _read_metadata()
    stamps = [_stamp(path) for path in _metadata_files()]
    with suppress(OSError, ValueError, LookupError, TypeError):
        kept = json.loads(index.read_bytes())
        if kept["stamps"] == stamps:
            return [(name, value) for name, value in kept["entries"]]
    settled_before = time.time_ns() - _LONGEST_TICK_NS
    entries = _read_metadata()
    if all(stamp["changed"] < settled_before for stamp in stamps):
        with suppress(OSError):  # A cache that can't be written only costs time.
            index.parent.mkdir(parents=True, exist_ok=True)
            folders.publish(index, json.dumps({"stamps": stamps, "entries": entries}))
    return entries


def load(value: str) -> object:
    """What an entry point's value names: "module" or "module:object", either of which may end in "[extras]"."""
    module, _, attributes = value.partition("[")[0].partition(":")
    return reduce(getattr, attributes.replace(".", " ").split(), importlib.import_module(module.strip()))


def _read_metadata() -> list[tuple[str, str]]:
    entries = [(entry.name, entry.value) for entry in metadata.entry_points(group=PROJECT)]
    return sorted(entries, key=_built_in_first)


def _built_in_first(entry: tuple[str, str]) -> tuple[bool, str]:
    name, value = entry
    return not value.startswith(f"{PROJECT}."), name


def _has_other_finders() -> bool:
    """Whether packages may come from elsewhere than sys.path, as in a frozen program."""
    return any(finder is not PathFinder and hasattr(finder, "find_distributions") for finder in sys.meta_path)


def _metadata_files() -> Iterator[str]:
    for entry in map(os.path.abspath, sys.path):
        try:
            names = sorted(os.listdir(entry))
        except NotADirectoryError:
            yield entry  # A zip.
        except OSError:
            continue
        else:
            packages = (name for name in names if name.lower().endswith(("dist-info", "egg-info")))
            yield from (os.path.join(entry, package, "entry_points.txt") for package in packages)


def _stamp(path: str) -> dict[str, Any]:
    """A package with no entry points counts too, since it hides a later one of its name."""
    try:
        status = os.stat(path)
    except OSError:
        return {"path": path, "changed": 0}
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    return {"path": path, "changed": changed, "size": status.st_size, "inode": status.st_ino}
