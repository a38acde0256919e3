"""Where relocation streams lie, and what they apply to."""

from __future__ import annotations

from typing import NamedTuple

from formatkit import Memory
from formatkit.jvm.hotspot.nmethods import NMethod
from formatkit.plugins.hotspot.reloc.encoding import SECTIONS


class Stream(NamedTuple):
    """`origins` is where each section starts, if that is known. A raw stream has no `nmethod`."""

    addresses: range
    origins: tuple[int | None, ...]
    nmethod: NMethod | None = None

    @property
    def code(self) -> int:
        """The address that offsets start from."""
        return self.origins[0] or 0

    def read(self, memory: Memory) -> bytes:
        """Its bytes, up to the first that is absent."""
        return memory.read(self.addresses.start, memory.present(self.addresses.start, len(self.addresses)))


def stream_of(nmethod: NMethod) -> Stream:
    return Stream(nmethod.sections["relocations"], tuple(nmethod.sections[name].start for name in SECTIONS), nmethod)
