"""Where on the screen each byte goes."""

from __future__ import annotations

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QFont, QFontMetricsF

_MARGIN = 9.0


@dataclass(frozen=True)
class Geometry:
    """Rows of `width` bytes in groups of `group`, after an address of `digits` digits and under a header."""

    char: float
    line: int
    ascent: float
    digits: int
    group: int
    width: int

    @classmethod
    def fitting(cls, font: QFont, room: int, digits: int, group: int) -> Geometry:
        """The widest rows that there is room for."""
        metrics = QFontMetricsF(font)
        # Measured over a run, since a character's advance is no whole number of pixels.
        char, line = metrics.horizontalAdvance("0" * 64) / 64, round(metrics.height()) + 4
        choices = [cls(char, line, metrics.ascent() + 2, digits, group, width) for width in (32, 16, 8)]
        return next((choice for choice in choices if choice.right <= room), choices[-1])

    @property
    def address_left(self) -> float:
        return _MARGIN

    @property
    def hex_left(self) -> float:
        return _MARGIN + (self.digits + 1.75) * self.char

    @property
    def text_left(self) -> float:
        return self.hex_left + (self.offset(self.width) + 0.75) * self.char

    @property
    def right(self) -> float:
        return self.text_left + (self.width + 0.5) * self.char

    def address_text(self, address: int) -> str:
        text = f"{address:0{self.digits}x}"
        return text if len(text) == self.digits else f"{text[:2]}…{text[3 - self.digits :]}"

    def offset(self, column: int) -> int:
        """How many characters stand before a byte's digits."""
        return 2 * column + column // self.group

    def top(self, row: int) -> int:
        return (row + 1) * self.line + 2

    def lines_in(self, height: int) -> int:
        return max(1, (height - self.top(0)) // self.line)

    def hex_rect(self, row: int, low: int, high: int) -> QRectF:
        """Around the digits of the columns [low, high), with half of the space on either side."""
        left = self.offset(low) - (0.4 if low % self.group == 0 else 0)
        right = self.offset(high - 1) + 2 + (0.4 if high % self.group == 0 else 0)
        return QRectF(self.hex_left + left * self.char, self.top(row) + 1, (right - left) * self.char, self.line - 2)

    def text_rect(self, row: int, low: int, high: int) -> QRectF:
        return QRectF(self.text_left + low * self.char, self.top(row) + 1, (high - low) * self.char, self.line - 2)

    def is_text(self, point: QPointF) -> bool:
        return point.x() >= self.text_left - self.char / 2

    def cell_at(self, point: QPointF) -> tuple[int, int]:
        """The row, which may lie outside the view, and the nearest column."""
        if self.is_text(point):
            column = int((point.x() - self.text_left) / self.char)
        else:
            chars = (point.x() - self.hex_left) / self.char + 0.5
            group, within = divmod(max(0.0, chars), 2 * self.group + 1)
            column = int(group) * self.group + min(self.group - 1, int(max(0, within - 0.5) / 2))
        return int((point.y() - self.top(0)) // self.line), min(max(column, 0), self.width - 1)
