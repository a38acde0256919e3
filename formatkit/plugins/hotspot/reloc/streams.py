"""Where relocation streams lie, and what they apply to."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from formatkit import Input, Options
from formatkit.jvm.hotspot.nmethods import NMethod
from formatkit.plugins.hotspot.reloc.encoding import SECTIONS, Encoding, encoding_for


class Stream(NamedTuple):
    """`origins` is where each section starts, if that is known. A raw stream has no `nmethod`."""

    addresses: range
    origins: tuple[int | None, ...]
    nmethod: NMethod | None = None

    @property
    def code(self) -> int:
        """The address that offsets start from."""
        return self.origins[0] or 0


def stream_of(nmethod: NMethod) -> Stream:
    return Stream(nmethod.sections["relocations"], tuple(nmethod.sections[name].start for name in SECTIONS), nmethod)


def raw_stream(input: Input, options: Options) -> tuple[Stream, Encoding]:
    """The whole input as one stream."""
    encoding, start = encoding_for(options), input.start
    size = input.memory.present(start)
    input.limits.require("count", size // 2, "the number of words")
    stream = Stream(range(start, start + size), (options["code"], options["instructions"], options["stubs"]))
    return stream, replace(encoding, endian=input.settings.endian or encoding.endian)
