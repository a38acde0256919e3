"""What can be said of a file that no format knows: its size, how it starts, and the known things inside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from formatkit.lazy import numpy as np
from formatkit.memory.space import Memory
from formatkit.model.node import Link, Node
from formatkit.model.text import byte_count, plural
from formatkit.progress import Progress
from formatkit.sources.signatures import COMPRESSIONS

_KIB = 1024
_FIRST_BYTES = 64
_BYTES_SEARCHED = 256 << 20
_MOST_OF_A_KIND = 100
_MOST_TRIED = 100_000
_LONGEST_SIGNATURE = 64
# A shorter one would turn up by chance in any large file.
_KEY_SIZE = 4

# gzip's own three bytes are too few, so here its two usual flags follow them.
_UNPACKED = COMPRESSIONS | {"gzip": (b"\x1f\x8b\x08\0", b"\x1f\x8b\x08\x08"), "zip": (b"PK\3\4",)}
_ONLY_NAMED = {
    "7z": (b"7z\xbc\xaf\x27\x1c",),
    "RAR": (b"Rar!\x1a\x07",),
    "PNG": (b"\x89PNG\r\n\x1a\n",),
    "JPEG": (b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe1"),
    "GIF": (b"GIF87a", b"GIF89a"),
    "PDF": (b"%PDF-",),
    "SQLite": (b"SQLite format 3\0",),
    "Flight Recorder": (b"FLR\0\0",),
}


class Signature(NamedTuple):
    """The `size` bytes at `at` are how a `name` starts. It is a format to decode, or what `formatkit.open` unpacks."""

    at: int
    size: int
    name: str
    is_format: bool = False
    is_packing: bool = False


@dataclass(frozen=True)
class Glance:
    """`signatures` are those in the first `searched` bytes, up to a hundred of a kind; `unlisted` counts the rest."""

    start: int
    size: int
    first_bytes: bytes
    signatures: list[Signature]
    searched: int
    unlisted: int

    @property
    def search_text(self) -> str:
        """How many signatures there are, and where the search stopped."""
        found = plural(len(self.signatures) + self.unlisted, "known signature")
        place = f" in the first {byte_count(self.searched)}" if self.searched < self.size else ""
        return found + place + (f"; {self.unlisted:,} not listed" if self.unlisted else "")

    def tree(self) -> Node:
        """A signature of a format links to it."""
        first = Node("first_bytes", self.first_bytes, at=self.start, size=len(self.first_bytes))
        found = [
            Node(f"[{index}]", name, at=at, size=size, link=Link(at, name) if is_format else None)
            for index, (at, size, name, is_format, _) in enumerate(self.signatures)
        ]
        signatures = Node("signatures", text=self.search_text, kind="array", children=found)
        size = Node("size", self.size, text=byte_count(self.size) if self.size >= _KIB else None)
        return Node(
            "bytes", text="no format recognises them", at=self.start, size=self.size, children=[size, first, signatures]
        )


def glance(memory: Memory, start: int, magics: Mapping[str, bytes], progress: Progress) -> Glance:
    """`magics` are the first bytes of formats, by name."""
    known = {magic: Signature(0, len(magic), name) for name, kinds in _ONLY_NAMED.items() for magic in kinds}
    for name, kinds in _UNPACKED.items():
        known |= {magic: Signature(0, len(magic), name, is_packing=True) for magic in kinds}
    for name, whole in reversed(list(magics.items())):
        magic = whole[:_LONGEST_SIGNATURE]
        # Zeros are so common that they tell little.
        if len(magic) >= _KEY_SIZE and len(magic.replace(b"\0", b"")) >= _KEY_SIZE - 1 and len(set(magic)) > 1:
            known[magic] = Signature(0, len(magic), name, is_format=True)
    by_key: dict[bytes, list[bytes]] = {}
    for magic in sorted(known, key=len, reverse=True):
        by_key.setdefault(magic[:_KEY_SIZE], []).append(magic)
    size = memory.present(start)
    searched, found, counts = min(size, _BYTES_SEARCHED), [], Counter[str]()
    for tried, at in enumerate(_keys_in(memory, range(start, start + searched), list(by_key), progress)):
        if tried == _MOST_TRIED:
            searched = at - start
            break
        data = memory.peek(at, min(_LONGEST_SIGNATURE, start + size - at)).data
        if match := next(filter(data.startswith, by_key[data[:_KEY_SIZE]]), None):
            signature = known[match]._replace(at=at)
            counts[signature.name] += 1
            found += [signature] * (counts[signature.name] <= _MOST_OF_A_KIND)
    first_bytes = memory.peek(start, min(size, _FIRST_BYTES)).data
    return Glance(start, size, first_bytes, found, searched, counts.total() - len(found))


def _keys_in(memory: Memory, addresses: range, keys: list[bytes], progress: Progress) -> Iterator[int]:
    """The addresses at which one of the keys stands, in order. Its first two bytes rule out most."""
    words = np.frombuffer(b"".join(keys), "<u4")
    starts_key = np.zeros(1 << 16, np.bool_)
    starts_key[words & 0xFFFF] = True
    for chunk in memory.chunks(addresses.start, addresses.stop, _KEY_SIZE - 1, progress, across_holes=True):
        if (count := min(chunk.size, len(chunk.data) - _KEY_SIZE + 1)) > 0:
            pairs, at_each = (np.ndarray((count,), kind, chunk.data, 0, (1,)) for kind in ("<u2", "<u4"))
            likely = np.flatnonzero(starts_key[pairs])
            yield from (chunk.address + int(offset) for offset in likely[np.isin(at_each[likely], words)])
