"""Adds specs to the user's library, from the window."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from formatkit import Registry, SpecLibrary, plural
from formatkit_gui.jobs import progress

_FAULTS_SHOWN = 3


class Addition(NamedTuple):
    """What to tell the user. Either may be empty."""

    note: str
    problem: str


def add_specs(path: Path, import_dirs: Sequence[str], registry: Registry) -> Addition:
    """A spec, or all below a folder. The registry knows them from then on. It runs as a job."""
    entries, faults = SpecLibrary().add([path], import_dirs, progress)
    registry.reload_library()
    note = f"added {plural(len(entries), 'spec')} to the library" if entries else ""
    told = [str(fault) for fault in faults[:_FAULTS_SHOWN]] + ["and more"] * (len(faults) > _FAULTS_SHOWN)
    return Addition(note, f"left out {plural(len(faults), 'broken spec')}: {'; '.join(told)}" if faults else "")
