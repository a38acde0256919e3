"""Draws a word's bits, with a label under each of its fields."""

from __future__ import annotations

import re

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from formatkit_gui.state.pictures import BitField, Word
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.theme import code_font, colours

_WIDEST_CELL = 34.0
_MOST_LABELS = 8
_GAP = 14
_CENTRE = Qt.AlignmentFlag.AlignCenter


class BitsView(QWidget):
    """The highest bit is on the left."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Bits of the selected field")
        self.word: Word | None = None
        self._line = self.fontMetrics().height()
        self.setFixedHeight(2 * self._line + 18)

    def show_word(self, word: Word | None) -> None:
        self.word = word
        self.setToolTip(tip(*(f"{_label(field)}, mask {field.mask:#x}" for field in word.fields)) if word else "")
        self.setVisible(word is not None)
        self.update()

    @guarded
    def paintEvent(self, event: QPaintEvent) -> None:
        if not (word := self.word):
            return
        cell = min(_WIDEST_CELL, (self.width() - 1) / word.bits)
        fields = sorted(word.fields, key=lambda field: -field.mask)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_cells(painter, word, fields, cell)
            self._paint_labels(painter, word, fields, cell)

    def _paint_cells(self, painter: QPainter, word: Word, fields: list[BitField], cell: float) -> None:
        look, height = colours(), self._line + 6
        for position, field in enumerate(fields):
            painter.setPen(QColor(look.accent if field.selected else look.line))
            painter.setBrush(QColor(look.tints[position % len(look.tints)]))
            for run in re.finditer("1+", f"{field.mask:0{word.bits}b}"):
                painter.drawRoundedRect(QRectF(run.start() * cell + 0.5, 0.5, len(run[0]) * cell - 1, height), 3, 3)
        font = code_font()
        font.setPointSizeF(font.pointSizeF() * min(1, cell / QFontMetricsF(font).horizontalAdvance("0")))
        painter.setFont(font)
        for position, digit in enumerate(f"{word.value:0{word.bits}b}"):
            painter.setPen(QColor(look.text if digit == "1" else look.faint))
            painter.drawText(QRectF(position * cell, 0, cell, height + 1), _CENTRE, digit)

    def _paint_labels(self, painter: QPainter, word: Word, fields: list[BitField], cell: float) -> None:
        look, metrics, top = colours(), QFontMetricsF(self.font()), self._line + 17
        fields = fields if len(fields) <= _MOST_LABELS else [field for field in fields if field.selected]
        room = (self.width() - _GAP * (len(fields) - 1)) / max(1, len(fields))
        labels = [_label(field) for field in fields]
        if sum(map(metrics.horizontalAdvance, labels)) > room * len(fields):
            labels = [metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, room) for text in labels]
        widths = [metrics.horizontalAdvance(text) for text in labels]
        middles = [(word.bits - (f.mask.bit_length() + (f.mask & -f.mask).bit_length() - 1) / 2) * cell for f in fields]
        painter.setFont(self.font())
        for field, text, width, middle, left in zip(
            fields, labels, widths, middles, _spread(middles, widths, self.width()), strict=True
        ):
            painter.setPen(QColor(look.accent if field.selected else look.faint))
            painter.drawLine(
                round(middle), self._line + 8, round(min(max(middle, left + 4), left + width - 4)), top - 1
            )
            painter.setPen(QColor(look.accent if field.selected else look.text))
            painter.drawText(QRectF(left, top, width + 1, self._line), _CENTRE, text)


def _label(field: BitField) -> str:
    return f"{field.name} = {field.value}"


def _spread(middles: list[float], widths: list[float], room: float) -> list[float]:
    """The left edge of each label: under its field, but for what keeps it clear of the others."""
    lefts: list[float] = []
    edge = 0.0
    for middle, width in zip(middles, widths, strict=True):
        lefts.append(max(edge, middle - width / 2))
        edge = lefts[-1] + width + _GAP
    edge = room
    for position in reversed(range(len(lefts))):
        lefts[position] = min(lefts[position], edge - widths[position])
        edge = lefts[position] - _GAP
    return lefts
