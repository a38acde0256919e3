"""A stream that only finds where an element ends, several times faster than one that records its fields."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

from formatkit.kaitai.cursor import Cursor, ReadItem
from formatkit.kaitai.failures import CannotSkimError
from formatkit.kaitai.numbers import NUMBER_LAYOUTS
from formatkit.limits import DEEPEST

_STRUCTURES_A_BYTE = 32
_FREE_STRUCTURES = 512


class Skimmer(Cursor):
    """It takes the calls that Stream does, and does the least that it can for each.

    What it passes over has no value, and some calls it lacks. Any exception thus only means that the element must be
    read properly, which will also say what is wrong with it, if anything is.

    It `is_thorough` if reading the latest element properly could find nothing wrong, and no other plain fields.
    """

    def __init__(self, stream: Cursor) -> None:
        super().__init__(stream.reading, stream.memory, stream.base, stream.length)
        self.reach = stream.reach
        self.is_thorough = True
        self._structures = 0
        self._most_structures = 0
        self._items = 0

    @property
    def steps(self) -> int:
        """A measure of its work."""
        return self._structures + self._items

    def begin_element(self, depth: int) -> None:
        self.is_thorough = True
        self._items += 1
        # So many could not pass the limit even if each were an element of an array in the one before.
        self._most_structures = self._structures + (min(self.reading.limits.depth, DEEPEST) - depth) // 2 - 1

    def enter(self, parser: object) -> None:
        self._structures += 1
        if self._structures > _FREE_STRUCTURES + _STRUCTURES_A_BYTE * self.position:
            raise CannotSkimError
        if self._structures > self._most_structures or self.reading.schema.of(type(parser)).instances:
            self.is_thorough = False

    def begin(self, parser: object, name: str) -> None:
        pass

    def end(self) -> None:
        pass

    def pos(self) -> int:
        return self.position

    def is_eof(self) -> bool:
        return not self.bits_left and self.position >= self.size()

    def align_to_byte(self) -> None:
        self.bits = self.bits_left = 0

    def repeat(
        self, parser: Any, attribute: str, read: ReadItem, count: int | None = None, until: bool = False
    ) -> None:
        """An array inside the element is skimmed too."""
        delattr(parser, attribute)
        index = 0
        while index < count if count is not None else until or not self.is_eof():
            self._items += 1
            before = self.position, self.bits_left
            if read(self, index, []):
                return
            if (self.position, self.bits_left) == before:
                raise CannotSkimError
            index += 1

    def read_numbers(self, type: str, count: int, enum: object = None) -> object:
        if count > 0:
            self._pass_over(count * NUMBER_LAYOUTS[type].size)
        return object()

    def window(self, size: int | None = None) -> Any:
        """Nothing in a substream bears on where it ends."""
        self._pass_over(self.size() - self.position if size is None else size)
        self.is_thorough = False
        return _PASSED_OVER

    def _pass_over(self, size: int) -> None:
        self.align_to_byte()
        self.position += size
        if (
            size < 0
            or self.position > self.reach
            or (size and not self.memory.has(self.base + self.position - size, size))
        ):
            raise CannotSkimError

    def read_bytes(self, size: int) -> bytes:
        if not 0 <= size <= self.reading.limits.string:
            raise CannotSkimError
        self.bits = self.bits_left = 0
        return self._read_bytes_not_aligned(size)

    def _read_bytes_not_aligned(self, size: int) -> bytes:
        start = self.position
        self.position = start + size
        if self.position > self.reach:
            raise CannotSkimError
        return self.memory.read(self.base + start, size)


class _PassedOver:
    """The substream of a structure that is not read."""

    def enter(self, parser: object) -> None:
        pass

    def read_into(self, parser: object) -> None:
        pass


_PASSED_OVER: Any = _PassedOver()


def _number_reader(layout: struct.Struct) -> Callable[[Skimmer], Any]:
    size, unpack = layout.size, layout.unpack

    def read(skimmer: Skimmer) -> Any:
        start = skimmer.position
        skimmer.position = start + size
        skimmer.bits = skimmer.bits_left = 0
        if start + size > skimmer.reach:
            raise CannotSkimError
        return unpack(skimmer.memory.read(skimmer.base + start, size))[0]

    return read


for _type, _layout in NUMBER_LAYOUTS.items():
    setattr(Skimmer, f"read_{_type}", _number_reader(_layout))
