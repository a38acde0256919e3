"""Places an address among the relocations of its code."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Input, Place
from formatkit.jvm.hotspot.nmethods import NMethod, nmethod_at
from formatkit.plugins.hotspot.reloc.encoding import FORMAT


def places(input: Input, address: int) -> Iterator[Place]:
    nmethod = nmethod_at(input, address)
    if nmethod is None or nmethod.problem:
        return
    if address in (stream := nmethod.sections["relocations"]):
        yield Place(FORMAT, stream.start, len(stream), f"relocation stream of nmethod {nmethod.compile_id}")
    elif address in nmethod.content:
        yield from _between(input, nmethod, address)


def _between(input: Input, nmethod: NMethod, address: int) -> Iterator[Place]:
    """The stretch of code from the relocation at or before an address to the next."""
    from formatkit.plugins.hotspot.reloc.reading import records_of
    from formatkit.plugins.hotspot.reloc.referents import referents

    records = records_of(input, nmethod, {})
    rows = records.types.nonzero()[0]
    if not len(rows):
        return
    addresses, names = records.addresses[rows].tolist(), referents(input, records).take(rows).values()

    def text(nearest: int) -> str:
        type, distance = records.encoding.type_name(records.types[rows[nearest]]), addresses[nearest] - address
        place = f"at {addresses[nearest]:#x} ({distance:+})" if distance else "here"
        return " ".join(filter(None, (type, names[nearest] and f"to {names[nearest]}", place)))

    after = sum(other <= address for other in addresses)
    section = nmethod.sections[nmethod.section_at(address) or "instructions"]
    start = max([section.start, *addresses[:after]])
    end = min([section.stop, *addresses[after:]])
    nearest = " and ".join(text(row) for row in (after - 1, after) if 0 <= row < len(rows))
    yield Place(FORMAT, start, end - start, f"nearest relocations: {nearest}")
