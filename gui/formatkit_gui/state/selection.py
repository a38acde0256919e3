"""The cursor and the selected bytes."""

from __future__ import annotations

from PySide6.QtCore import QObject, Signal

from formatkit import InputError, byte_count
from formatkit_gui.state.spaces import Space

_MOST_COPIED = 4 << 20
_AS_TEXT = bytes(byte if 0x20 <= byte < 0x7F else ord(".") for byte in range(256))


class Selection(QObject):
    """`size` bytes from `start` in one space, with the cursor on one of them.

    `sought` follows a jump, after which a view should bring all of them into sight.
    """

    changed = Signal()
    sought = Signal()

    def __init__(self, space: Space, parent: QObject) -> None:
        super().__init__(parent)
        self.space = space
        self.start = self.cursor = self._anchor = space.map.address_at(0)
        self.size = 1

    def covers(self, address: int) -> bool:
        return self.start <= address < self.start + self.size

    def jump(self, space: Space, start: int, size: int = 1) -> None:
        self.space, self.cursor, self._anchor = space, start, start
        self._take(start, size)
        self.sought.emit()

    def move(self, address: int, extend: bool = False) -> None:
        self.cursor = address
        if not extend:
            self._anchor = address
        self._take(min(address, self._anchor), abs(address - self._anchor) + 1)

    def widen(self, space: Space, start: int, size: int) -> None:
        """Select a range around the cursor, which stays."""
        self.space = space
        self._take(start, size)

    def as_hex(self) -> str:
        """The bytes as pairs of digits, with ?? for those that the input lacks."""
        data, absent = self._peek()
        if absent is None:
            return data.hex(" ")
        return " ".join("??" if gone else f"{byte:02x}" for byte, gone in zip(data, absent, strict=True))

    def as_text(self) -> str:
        """The bytes as the text column shows them."""
        return ascii_text(*self._peek())

    def as_bytes(self) -> bytes:
        """FaultError if the input lacks some."""
        data, absent = self._peek()
        if absent:
            raise self.space.memory.fault(self.start + absent.index(1))
        return data

    def _peek(self) -> tuple[bytes, bytes | None]:
        if self.size > _MOST_COPIED:
            raise InputError(f"{byte_count(self.size)} is too much to copy; select at most {byte_count(_MOST_COPIED)}")
        return self.space.memory.peek(self.start, self.size)

    def _take(self, start: int, size: int) -> None:
        self.start, self.size = start, size
        self.changed.emit()


def ascii_text(data: bytes, absent: bytes | None = None) -> str:
    text = data.translate(_AS_TEXT).decode()
    return "".join("?" if gone else char for char, gone in zip(text, absent, strict=True)) if absent else text
