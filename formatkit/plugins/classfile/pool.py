"""A class file's constant pool, indexed once and decoded on demand."""

from __future__ import annotations

import struct

from formatkit import BadDataError
from formatkit.jvm.names import decode_name

UTF8, CLASS = 1, 7

_COUNT_AT = 8
_NUMBERS = {3: ">i", 4: ">f", 5: ">q", 6: ">d"}
_SIZES = {3: 5, 4: 5, 5: 9, 6: 9, 7: 3, 8: 3, 9: 5, 10: 5, 11: 5, 12: 5, 15: 4, 16: 3, 17: 5, 18: 5, 19: 3, 20: 3}
_SIZE_OF_TAG = tuple(_SIZES.get(tag, 0) for tag in range(256))
_WIDE = 9
# No sound constant is further than this from its text: handle, member, class, name.
_LONGEST_CHAIN = 4


class ConstantPool:
    def __init__(self, data: bytes, base: int) -> None:
        self._data = data
        self._base = base
        # Where each slot's tag is. 0 marks slot 0 and the second halves of longs and doubles.
        self._positions = [0]
        # The Utf8 constants decoded so far.
        self.texts: dict[int, str] = {}
        self._class_names: dict[int, str] = {}

    def index(self) -> int:
        """Find every constant, and return the position after the last. IndexError if the data ends first."""
        data, add, position = self._data, self._positions.append, _COUNT_AT + 2
        sizes, slots = _SIZE_OF_TAG, iter(range(1, data[_COUNT_AT] << 8 | data[_COUNT_AT + 1]))
        for slot in slots:
            tag = data[position]
            add(position)
            if tag == UTF8:
                position += data[position + 1] * 256 + data[position + 2] + 3
            elif size := sizes[tag]:
                position += size
                if size == _WIDE:
                    add(0)
                    next(slots, None)
            else:
                raise BadDataError(
                    f"constant #{slot} has the tag {tag}, which no version has", self._base + position, 1
                )
        return position

    def text(self, index: int) -> str:
        """The string of a Utf8 constant."""
        if (text := self.texts.get(index)) is None:
            data, start = self._data, self._position(index, UTF8, "text") + 3
            raw = data[start : start + int.from_bytes(data[start - 2 : start])]
            text = self.texts[index] = decode_name(raw)
        return text

    def class_name(self, index: int) -> str:
        if (name := self._class_names.get(index)) is None:
            name = self._class_names[index] = self.text(self._u2(self._position(index, CLASS, "class") + 1))
        return name

    def describe(self, index: int, steps_left: int = _LONGEST_CHAIN) -> str:
        """Any constant, much as javap's comments spell it."""
        position = self._position(index)
        if not steps_left:
            raise BadDataError(f"constant #{index} is one of a chain of constants that does not end")
        tag = self._data[position]

        def part(offset: int) -> str:
            return self.describe(self._u2(position + offset), steps_left - 1)

        if tag == UTF8:
            return self.text(index)
        if tag in _NUMBERS:
            field = self._data[position + 1 : position + _SIZES[tag]].ljust(_SIZES[tag] - 1, b"\0")
            return str(struct.unpack(_NUMBERS[tag], field)[0])
        if tag in (9, 10, 11):
            return f"{part(1)}.{part(3)}"
        if tag == 12:
            return f"{part(1)}:{part(3)}"
        return part({15: 2, 17: 3, 18: 3}.get(tag, 1))

    def _u2(self, position: int) -> int:
        return int.from_bytes(self._data[position : position + 2])

    def _position(self, index: int, tag: int | None = None, kind: str = "") -> int:
        position = self._positions[index] if index < len(self._positions) else 0
        if not position:
            raise BadDataError(f"there is no constant #{index}")
        if tag is not None and self._data[position] != tag:
            raise BadDataError(f"constant #{index} is no {kind}")
        return position
