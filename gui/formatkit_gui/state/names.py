"""What "Go to" takes: an address, a field's path, or the name of an instance. Looking for names runs as a job."""

from __future__ import annotations

import re
from collections.abc import Iterator
from heapq import nsmallest
from typing import NamedTuple

from formatkit import Format, FormatkitError, Input, UsageError, join_path, parse_address, printable
from formatkit_gui.jobs import checkpoint
from formatkit_gui.state.items import Route
from formatkit_gui.state.outline import Outline
from formatkit_gui.state.request import Target
from formatkit_gui.state.selection import Selection

_MOST_OFFERED = 40
_NAMES_A_STEP = 2000
_ADDRESS = re.compile(r"[+-]?\s*(0x)?[0-9a-f_]+(\s*[+-]\s*(0x)?[0-9a-f_]+)*", re.IGNORECASE)
_KIND = re.compile(r"(.*?)\s+\(([^()]+)\)")


class Named(NamedTuple):
    """An instance, or with no `target` a path in the tree on show."""

    name: str
    kind: str
    target: Target | None = None

    def __str__(self) -> str:
        return f"{printable(self.name)}  ({self.kind})"


def address_of(text: str, selection: Selection) -> int | None:
    """None for what is a name. Bare digits are hex if they are as the gutter prints them, or make sense only so."""
    if not _ADDRESS.fullmatch(text):
        return None
    if text[0] in "+-":
        return parse_address(f"{selection.cursor:#x}{text}")
    first = re.split(r"[\s+-]", text)[0]
    if first.lower().startswith("0x"):
        return parse_address(text)
    memory, as_hex = selection.space.memory, parse_address(f"0x{text}")
    if not first.isdecimal():
        # A word such as "face" may be a name.
        return as_hex if memory.region_at(as_hex) or not first.isalpha() else None
    if first.startswith("0") or len(first) == selection.space.map.gutter_digits:
        return as_hex
    as_decimal = parse_address(text)
    return as_hex if memory.region_at(as_hex) and not memory.region_at(as_decimal) else as_decimal


def suggestions(input: Input, outline: Outline | None, text: str) -> list[Named]:
    """The best first. Case does not count, and a dot stands for a slash too. A kind in brackets narrows them."""
    text, kind = narrowed.groups() if (narrowed := _KIND.fullmatch(text)) else (text, None)
    wanted = _plain(text)
    found = [(0 if each.name == text else 2, each) for each in (_paths(outline, text) if outline else ())]
    for count, (name, each) in enumerate(input.cached(_all_names)):
        if count % _NAMES_A_STEP == 0:
            checkpoint()
        if wanted in name:
            found.append((1 if name == wanted or name.endswith(f".{wanted}") else 3 - name.startswith(wanted), each))
    fitting = (pair for pair in found if kind in (None, pair[1].kind))
    return [each for _, each in nsmallest(_MOST_OFFERED, fitting, key=lambda pair: (pair[0], len(pair[1].name)))]


def look_up(input: Input, outline: Outline | None, text: str) -> Target | Route:
    if not (found := suggestions(input, outline, text)):
        raise UsageError(f"{text!r} is no address, no path in the tree and no part of a name")
    return found[0].target or (outline.at_path(found[0].name).route if outline else ())


def _plain(name: str) -> str:
    return printable(name).casefold().replace("/", ".")


def _paths(outline: Outline, text: str) -> Iterator[Named]:
    parent, _, start = text.rpartition(".")
    if "[" in start and outline.trail(text):
        yield Named(text, "field")
    trail = outline.trail(parent)
    children = outline.below(trail[-1]) if trail and trail[-1].kind != "array" else ()
    with outline.decoding():
        names = [child.name for child in children if child.name.startswith(start)]
    yield from (Named(join_path(parent, name), "field") for name in names)


def _all_names(input: Input) -> list[tuple[str, Named]]:
    names = []
    for format in input.formats():
        try:
            names += [(_plain(each.name), each) for each in _names_of(input, format)]
        except FormatkitError:
            continue  # The scan reports it.
    return names


def _names_of(input: Input, format: Format) -> Iterator[Named]:
    columns = {column.name for column in format.columns}
    if not (keys := format.named_by or (("name",) if "name" in columns and format.cost != "heavy" else ())):
        return
    table = input.list(format)
    with input.registry.blaming(format):
        for batch in table.select(*keys, *({"at", "member"} & set(table.names))).batches():
            checkpoint()
            for row in batch:
                if None not in (parts := [row[key] for key in keys]):
                    target = Target(format.name, row["at"], member=row.get("member"))
                    yield Named(".".join(map(str, parts)), format.name, target)
