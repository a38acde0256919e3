"""Looks for OpenJ9's eyecatchers, only as far as the input gives reason to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from formatkit import Input, Region

_LIBRARY = re.compile(r"/libj9(vm|prt)\d*\.so")
# The VM puts J9RAS as low as it can, at the start of a mapping, so that tools find it at once.
_REGIONS_GLANCED_AT = 16
_GLANCE = 64 << 10
_SAMPLE = 64 << 20


def names_openj9(input: Input) -> bool:
    """Whether the process had OpenJ9's libraries mapped."""
    process = input.source.process
    return process is not None and any(_LIBRARY.search(file.path) for file in process.files)


def may_be_openj9(input: Input) -> bool:
    """Whether the input is a process whose list of files, if it has one, names OpenJ9."""
    process = input.source.process
    return process is not None and (not process.files or names_openj9(input))


def search(input: Input, pattern: bytes, everywhere: bool) -> Iterator[int]:
    """Where a pattern stands, likely places first; one may come twice.

    Unless it is to look `everywhere`, it only glances at a process that names its files, and samples
    the start of any other input.
    """
    if input.source.archive:
        return
    memory, process = input.memory, input.source.process
    regions = [region for region in memory.regions() if region.backing and region.backing.searched]
    head = b""
    for region in islice(regions, _REGIONS_GLANCED_AT):
        head = memory.peek(region.start, min(region.size, _GLANCE)).data
        yield from (region.start + match.start() for match in re.finditer(re.escape(pattern), head))
    if everywhere:
        yield from memory.find(pattern, align=4, progress=input.progress)
    elif not (process and process.files) and sum(region.size for region in regions) > len(head):
        yield from memory.find(pattern, end=_end_of_sample(regions), align=4)


def _end_of_sample(regions: list[Region]) -> int:
    left = _SAMPLE
    for region in regions:
        if region.size >= left:
            return region.start + left
        left -= region.size
    return regions[-1].end
