"""Answers `whatis`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from formatkit.errors import InputError
from formatkit.model.format import Place
from formatkit.model.node import Link, path_of
from formatkit.model.text import value_text

if TYPE_CHECKING:
    from formatkit.engine.input import Input

MEMORY = "memory"
"""Stands as the format of a place that is a mapping, and no format's instance."""


def places(input: Input, address: int) -> list[Place]:
    instances = _instances(input, address)
    return [*_mapping(input, address), *instances, *_field(input, instances, address)]


def one_line(input: Input, address: int) -> str | None:
    """The instances that contain an address or, with none, its mapping."""
    return ", ".join(place.text for place in _instances(input, address) or _mapping(input, address)) or None


def innermost_instance(input: Input, address: int) -> Place:
    """The smallest instance around an address that a format can decode."""
    decodable = [place for place in _instances(input, address) if place.format in input.registry.formats]
    if not decodable:
        raise InputError(f"no format knows what is at {address:#x}; name one of `formatkit formats` after the input")
    return decodable[-1]


def _instances(input: Input, address: int) -> list[Place]:
    ranked: list[tuple[int, Place]] = []
    for format in input.registry.formats.values():
        with input.surviving(format):
            ranked += _with_ranks(list(format.whatis(input, address)), address)
    return [place for _, place in sorted(ranked, key=lambda pair: -pair[0])]


def _with_ranks(places: list[Place], address: int) -> list[tuple[int, Place]]:
    """A place ranks by its size. One that owns the address from elsewhere, as a pool does, ranks as the next."""
    ranked: list[tuple[int, Place]] = []
    for place in reversed(places):
        is_apart = bool(ranked) and not place.at <= address < place.at + place.size
        ranked.append((ranked[-1][0] if is_apart else place.size, place))
    return ranked[::-1]


def _mapping(input: Input, address: int) -> list[Place]:
    region = input.memory.region_at(address)
    state = "" if input.memory.has(address) else ", missing from the dump"
    if input.source.process and (mapped := input.source.process.file_at(address)):
        file, distance = mapped
        text = f"{file.path}+{distance:#x}{state}"
        return [Place(MEMORY, file.start, file.end - file.start, text, kind="mapping")]
    if region is None:
        return []
    label = region.label or ("anonymous memory" if input.source.process else input.name)
    permissions = f" ({region.permissions})" if region.permissions else ""
    text = f"{label}{permissions}+{address - region.start:#x}{state}"
    return [Place(MEMORY, region.start, region.size, text, kind="mapping")]


def _field(input: Input, instances: list[Place], address: int) -> list[Place]:
    for place in reversed(instances):
        if format := input.registry.formats.get(place.format):
            with input.surviving(format):
                trail = input.follow(Link(place.at, place.format, place.options)).locate(address)
                # A bit field shares its bytes with its siblings; the word that holds them all is the answer.
                while len(trail) > 2 and trail[-1].mask and trail[-2].kind != "array":
                    trail.pop()
                if len(trail) > 1 and (node := trail[-1]).at is not None:
                    value, meaning = value_text(node), node.text and f"({node.text})"
                    text = " ".join(filter(None, ("field", path_of(trail), value and f"= {value}", meaning)))
                    return [Place(place.format, node.at, node.size or 0, text, place.options, "field")]
            break
    return []
