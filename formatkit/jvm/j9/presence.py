"""Whether it is worth scanning an input for tags."""

from __future__ import annotations

from formatkit import Input
from formatkit.jvm.j9.search import names_openj9, search
from formatkit.jvm.j9.tags import FREED_HEADER, LIVE_HEADER, sound_header
from formatkit.jvm.j9.vm import sighting


def holds_tags(input: Input) -> bool:
    """True for an OpenJ9 process, and for other input in which a brief search finds a tag. For `input.cached`."""
    if names_openj9(input) or sighting(input):
        return True
    patterns = (eyecatcher.to_bytes(4, input.memory.endian) for eyecatcher in (LIVE_HEADER, FREED_HEADER))
    places = (address for pattern in patterns for address in search(input, pattern, everywhere=False))
    return any(sound_header(input.memory, address) for address in places)
