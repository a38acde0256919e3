"""What a spec says of how its files start, and of their names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from formatkit.errors import UsageError
from formatkit.kaitai.document import Document, Keys, inherited, members, types_in
from formatkit.model.text import parse_integer

FARTHEST = 4096
"""No fixed bytes are looked for past this offset."""

_NUMBER = re.compile(r"([usf])([1248])(be|le)?")
_DEEPEST = 16


class _EndOfFixed(Exception):
    """The place of the next field depends on the data."""


def fixed_bytes(documents: Sequence[Document]) -> list[tuple[int, bytes]]:
    """Each run of bytes that every file has at one offset: `contents`, and numbers with one `valid` value."""
    finder = _Finder(documents)
    with suppress(_EndOfFixed, UsageError, OverflowError):
        finder.read_type(documents[0], (), 0)
    return finder.runs


def leading_contents(documents: Sequence[Document]) -> bytes:
    return next((run for offset, run in fixed_bytes(documents) if not offset), b"")


def extensions(document: Document) -> list[str]:
    """In lower case, with no dot before them."""
    named = document.data["meta"].get("file-extension") or []
    return [str(name).strip().lower().lstrip("*.") for name in (named if isinstance(named, list) else [named])]


class _Finder:
    def __init__(self, documents: Sequence[Document]) -> None:
        self.runs: list[tuple[int, bytes]] = []
        self._offset = 0
        self._roots = {document.id: document for document in documents}

    def read_type(self, document: Document, keys: Keys, depth: int) -> None:
        for _, field in members(document.at(keys), "seq"):
            if "if" in field or "process" in field or depth > _DEEPEST or self._offset > FARTHEST:
                raise _EndOfFixed
            self._read_field(document, keys, field, depth)
            # An array is taken to have a first element, as a zip has a first section.
            if "repeat" in field:
                raise _EndOfFixed

    def _read_field(self, document: Document, keys: Keys, field: dict[str, Any], depth: int) -> None:
        type, start = field.get("type"), self._offset
        valid = field["valid"].get("eq") if isinstance(field.get("valid"), dict) else field.get("valid")
        if "contents" in field:
            parts = field["contents"] if isinstance(field["contents"], list) else [field["contents"]]
            self._add(b"".join(map(_content, parts)))
        elif isinstance(type, str) and (number := _NUMBER.fullmatch(type)):
            size, order = int(number[2]), number[3] or inherited(document, keys, "endian")
            if valid is not None and number[1] != "f" and (order or size == 1):
                with suppress(UsageError):
                    value = parse_integer(str(valid))
                    self._add(value.to_bytes(size, "little" if order == "le" else "big", signed=value < 0))
            self._offset = start + size
        elif "size" in field:
            with suppress(_EndOfFixed):
                self._read_named(document, keys, type, depth)
            self._offset = start + parse_integer(str(field["size"]))
        elif "terminator" in field:
            raise _EndOfFixed
        else:
            self._read_named(document, keys, type, depth)

    def _read_named(self, document: Document, keys: Keys, type: Any, depth: int) -> None:
        """The first name is looked for in the types around the field, the nearest first, and then among the imports."""
        first, *rest = str(type).partition("(")[0].strip().split("::")
        below = tuple(key for name in rest for key in ("types", name))
        places = [(document, (*keys[:length], "types", first, *below)) for length in range(len(keys), -1, -2)]
        places += [(self._roots[first], below)] if first in self._roots else []
        known = (place for place in places if place[1] in dict(types_in(place[0].data)))
        if (place := next(known, None)) is None:
            raise _EndOfFixed
        self.read_type(*place, depth + 1)

    def _add(self, data: bytes) -> None:
        if self.runs and self.runs[-1][0] + len(self.runs[-1][1]) == self._offset:
            self.runs[-1] = self.runs[-1][0], self.runs[-1][1] + data
        elif data:
            self.runs.append((self._offset, data))
        self._offset += len(data)


def _content(part: Any) -> bytes:
    if isinstance(part, int):
        return bytes([part & 0xFF])
    return str(part).encode()
