"""Places an address in a profile."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Input, Place
from formatkit.jvm.hotspot.profiles import FORMAT, profile_at, profile_title
from formatkit.jvm.hotspot.vm import require_vm


def places(input: Input, address: int) -> Iterator[Place]:
    if found := profile_at(input, address):
        reader, profile = found
        text = f"MethodData, {profile_title(require_vm(input), profile.method)}"
        yield Place(FORMAT, profile.address, len(profile.data) or reader.data_at, text)
