"""The parts of an answer to `whatis`: the mapping, the symbol, the order of the instances, and the field."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from formatkit.model.node import Node, Place, path_of, value_text
from formatkit.model.source import Source

if TYPE_CHECKING:
    from formatkit.sources.snapshot_source import NamedRange

_LONGEST_VALUE = 160

MEMORY = "memory"
"""Stands as the format of a place that is a mapping, and no format's instance."""


def mapping(name: str, source: Source, address: int) -> list[Place]:
    """The mapped file or the region that holds an address, if any does."""
    region = source.memory.region_at(address)
    state = "" if source.memory.has(address) else ", missing from the dump"
    if source.process and (mapped := source.process.file_at(address)):
        file, distance = mapped
        text = f"{file.path}+{distance:#x}{state}"
        return [Place(MEMORY, file.start, file.end - file.start, text, kind="mapping")]
    if region is None:
        return []
    label = region.label or ("anonymous memory" if source.process else name)
    permissions = f" ({region.permissions})" if region.permissions else ""
    text = f"{label}{permissions}+{address - region.start:#x}{state}"
    return [Place(MEMORY, region.start, region.size, text, kind="mapping")]


def symbol(found: NamedRange, address: int) -> Place:
    """Like its mapping, a symbol is no format's instance, and has no tree."""
    return Place(MEMORY, found.start, found.size, f"{found.name}+{address - found.start:#x}", kind="symbol")


def mapping_briefly(source: Source, address: int) -> str | None:
    """The same in any dump of one process, whichever of its pages that holds."""
    if source.process and (mapped := source.process.file_at(address)):
        file, distance = mapped
        return f"{file.path}+{distance:#x}"
    region = source.memory.region_at(address)
    return region and f"{region.label or 'anonymous memory'} ({region.permissions or 'mapped'})"


def outermost_first(answers: Iterable[list[Place]], address: int) -> list[Place]:
    """The places of several formats, each of which gave its own outermost first, as one list."""
    ranked = [pair for places in answers for pair in _with_ranks(places, address)]
    ranked.sort(key=lambda pair: pair[0], reverse=True)
    return [place for _, place in ranked]


def _with_ranks(places: list[Place], address: int) -> list[tuple[int, Place]]:
    """A place ranks by its size. One that owns the address from elsewhere, as a pool does, ranks as the next inside."""
    ranked: list[tuple[int, Place]] = []
    inner_rank: int | None = None
    for place in reversed(places):
        holds_address = place.at <= address < place.at + place.size
        if holds_address or inner_rank is None:
            inner_rank = place.size
        ranked.append((inner_rank, place))
    return ranked[::-1]


def field_trail(tree: Node, address: int) -> list[Node]:
    """The nodes down to the field at an address. For a bit field, that is the word which holds it and its siblings."""
    # To search a whole tree may read all of its big arrays, and the part that was asked for is the likely place.
    to_focus = tree.trail(tree.focus) if tree.focus else []
    below_focus = to_focus[-1].locate(address) if to_focus and not any(node.space for node in to_focus) else []
    trail = to_focus[:-1] + below_focus if below_focus else tree.locate(address)
    while len(trail) > 2 and trail[-1].mask and trail[-2].kind != "array":
        trail.pop()
    return trail


def field(instance: Place, tree: Node, address: int) -> list[Place]:
    """The field at an address in the tree of an instance, if there is one."""
    trail = field_trail(tree, address)
    if len(trail) < 2 or (node := trail[-1]).at is None:
        return []
    words = ["field", path_of(trail)]
    if value := value_text(node, _LONGEST_VALUE):
        words.append(f"= {value}")
    if node.text:
        words.append(f"({node.text})")
    return [Place(instance.format, node.at, node.size or 0, " ".join(words), instance.options, "field")]
