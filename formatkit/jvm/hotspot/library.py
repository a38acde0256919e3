"""Finds libjvm.so in a process."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath

from formatkit.memory.space import Memory
from formatkit.model.source import Process
from formatkit.native.library import Library as Library
from formatkit.sources import elf

LIBRARY_NAME = "libjvm.so"


def candidates(memory: Memory, process: Process) -> Iterator[tuple[int, str | None]]:
    """Where libjvm.so may start, with its path where the process names one."""
    files = [file for file in process.files if not file.offset]
    names = [PurePosixPath(file.path).name for file in files]
    if any(name.startswith("libj9vm") for name in names):
        return  # OpenJ9 has a libjvm.so too.
    named = [file for file, name in zip(files, names, strict=True) if name == LIBRARY_NAME]
    yield from ((file.start, file.path) for file in named)
    # The notes are lost or damaged, or the VM was renamed or linked into its launcher.
    is_mapped = any(PurePosixPath(file.path).name == LIBRARY_NAME for file in process.files)
    starts = [file.start for file in files]
    if not files or is_mapped:  # Its own first mapping may be among what is lost.
        starts = [region.start for region in memory.regions()]
    yield from ((start, None) for start in starts if _is_elf(memory, start))


def _is_elf(memory: Memory, address: int) -> bool:
    region = memory.region_at(address)
    if region is None or region.backing is None or not region.backing.searched:
        return False
    return memory.peek(address, len(elf.MAGIC)).data == elf.MAGIC
