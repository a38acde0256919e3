"""Watchpoints, and what they record."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from formatkit.frozen import frozen
from formatkit.memory.pages import Peek

Endian = Literal["big", "little"]

_WIDEST_INTEGER = 8
_HITS_KEPT = 10_000
_BYTES_SHOWN = 32


@frozen
class Access:
    """One load or store that touched a watched range.

    An access of up to 8 bytes is given whole; of a longer one, the watched part. `old` is what a store
    replaced, and `path` the field that was being decoded.
    """

    kind: Literal["load", "store"]
    thread: str
    address: int
    data: bytes
    old: bytes | None
    path: str
    endian: Endian

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def value(self) -> int:
        """What was loaded or stored, as an unsigned integer."""
        return int.from_bytes(self.data, self.endian)

    @property
    def old_value(self) -> int | None:
        return None if self.old is None else int.from_bytes(self.old, self.endian)

    @property
    def text(self) -> str:
        """The value of a load, or "old → new"."""
        return " → ".join(self._spell(data) for data in (self.old, self.data) if data is not None)

    def __str__(self) -> str:
        return f"[{self.thread}] {self.kind} {self.address:#x}:{self.size} {self.text}  {self.path}".rstrip()

    def _spell(self, data: bytes) -> str:
        if len(data) in (1, 2, 4, 8):
            return f"0x{int.from_bytes(data, self.endian):0{2 * len(data)}x}"
        return data[:_BYTES_SHOWN].hex(" ") + (" …" if len(data) > _BYTES_SHOWN else "")


@dataclass(eq=False)
class Watch:
    """A watched range. `hits` keeps the latest 10,000 accesses; `on_hit` is told of every one."""

    address: int
    size: int
    on_hit: Callable[[Access], None] | None = None
    hits: deque[Access] = field(default_factory=lambda: deque(maxlen=_HITS_KEPT), repr=False)

    def overlaps(self, address: int, size: int) -> bool:
        return size > 0 and address < self.address + self.size and self.address < address + size

    def record(self, access: Access) -> None:
        self.hits.append(access)
        if self.on_hit:
            self.on_hit(access)


class _FieldBeingDecoded(threading.local):
    def __init__(self) -> None:
        self.parts: list[str | Callable[[], str]] = []
        self.endian: Endian | None = None


class Watches:
    """The watchpoints of one address space."""

    def __init__(self) -> None:
        # Replaced whole, never changed in place, so that readers on other threads need no lock.
        self.all: tuple[Watch, ...] = ()
        self._field = _FieldBeingDecoded()
        self._polled: dict[Watch, Peek] = {}

    def touch(self, address: int, size: int) -> bool:
        return any(watch.overlaps(address, size) for watch in self.all)

    @contextmanager
    def naming(self, part: str | Callable[[], str], endian: Endian | None) -> Iterator[None]:
        field, outer = self._field, self._field.endian
        field.parts.append(part)
        field.endian = endian or outer
        try:
            yield
        finally:
            field.parts.pop()
            field.endian = outer

    def report(self, address: int, data: bytes | memoryview, endian: Endian, old: bytes | None = None) -> None:
        for watch in self.all:
            if not watch.overlaps(address, len(data)):
                continue
            low, high = 0, len(data)
            if high > _WIDEST_INTEGER:
                low, high = max(0, watch.address - address), watch.address + watch.size - address
            access = Access(
                "load" if old is None else "store",
                threading.current_thread().name,
                address + low,
                bytes(data[low:high]),
                None if old is None else old[low:high],
                self._path(),
                self._field.endian or endian,
            )
            watch.record(access)

    def poll(self, peek: Callable[[int, int], Peek], endian: Endian, word_size: int) -> list[Access]:
        changes = []
        before, self._polled = self._polled, {watch: peek(watch.address, watch.size) for watch in self.all}
        for watch, now in self._polled.items():
            old = before.get(watch, now)
            for part in _changed_parts(watch, old, now, word_size) if old.data != now.data else ():
                address = watch.address + part.start
                changes.append(Access("store", "process", address, now.data[part], old.data[part], "", endian))
                watch.record(changes[-1])
        return changes

    def _path(self) -> str:
        parts = (part if isinstance(part, str) else part() for part in self._field.parts)
        return " > ".join(part for part in parts if part)


def _changed_parts(watch: Watch, old: Peek, now: Peek, word_size: int) -> Iterator[slice]:
    """The whole of a range that is one integer, or the words of a longer one, if read both times and changed."""
    step, first = (watch.size, 0) if watch.size <= _WIDEST_INTEGER else (word_size, -(watch.address % word_size))
    for low in range(first, watch.size, step):
        part = slice(max(0, low), low + step)
        if old.data[part] != now.data[part] and not any(seen.absent and 1 in seen.absent[part] for seen in (old, now)):
            yield part
