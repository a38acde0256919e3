"""Sizes as nested areas."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from formatkit import Share, byte_count, printable
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.theme import colours, faded

_FOLDERS = re.compile(r"(?:[a-z][\w.-]*/)+")
_MOST_TILES = 60
_NARROWEST_LABEL = 40


class Tile(NamedTuple):
    """`number` is that of the top share which it is, or is a part of."""

    share: Share
    area: QRectF
    number: int
    is_part: bool


class Treemap(QWidget):
    """The parts of a whole, and theirs. `chosen` gives a share, and the number of the top one that holds it."""

    chosen = Signal(object, int)

    def __init__(self) -> None:
        super().__init__(accessibleName="Treemap")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._whole = Share("", 0)
        self._marked: int | None = None

    def show_whole(self, whole: Share, marked: int | None = None) -> None:
        self._whole, self._marked = whole, marked
        self.update()

    def tiles(self) -> list[Tile]:
        line, tiles = self.fontMetrics().height() + 3, []
        for number, share, area in _laid_out(self._whole, QRectF(self.rect()).adjusted(2, 2, -2, -2)):
            tiles.append(Tile(share, area, number, False))
            if (inside := area.adjusted(3, line, -3, -3)).width() > line and inside.height() > line:
                tiles += (Tile(part, place, number, True) for _, part, place in _laid_out(share, inside))
        return tiles

    @guarded
    def paintEvent(self, event: QPaintEvent) -> None:
        look, metrics = colours(), self.fontMetrics()
        with QPainter(self) as painter:
            for share, area, number, is_part in self.tiles():
                is_marked = number == self._marked and not is_part
                painter.setPen(QPen(QColor(look.accent if is_marked else look.base), 2 if is_marked else 1))
                painter.setBrush(faded(look.text, 0.07) if is_part else QColor(look.tints[number % len(look.tints)]))
                painter.drawRect(area.adjusted(1, 1, -1, -1))
                room = area.adjusted(4, 2, -3, 0)
                if room.width() > _NARROWEST_LABEL and room.height() > metrics.height():
                    name = printable(_FOLDERS.sub("", share.name) if is_part else share.name)
                    text = f"{name}  {byte_count(share.size)}"
                    painter.setPen(QColor(look.muted if is_part else look.text))
                    painter.drawText(room, metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(room.width())))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if tile := self._tile_at(event.position()):
            self.chosen.emit(tile.share, tile.number)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (tile := self._tile_at(QPointF(event.pos()))):
            QToolTip.showText(event.globalPos(), tip(tile.share.name, byte_count(tile.share.size), tile.share.about))
            return True
        return super().event(event)

    def _tile_at(self, point: QPointF) -> Tile | None:
        return next((tile for tile in reversed(self.tiles()) if tile.area.contains(point)), None)


def _laid_out(whole: Share, room: QRectF) -> list[tuple[int, Share, QRectF]]:
    """What the parts do not add up to stays empty."""
    parts = sorted((pair for pair in enumerate(whole.parts) if pair[1].size > 0), key=lambda pair: -pair[1].size)
    sizes = [part.size for _, part in parts[:_MOST_TILES]]
    areas = squarified([*sizes, *([rest] if (rest := whole.size - sum(sizes)) > 0 else [])], room)
    return [(*pair, area) for pair, area in zip(parts[:_MOST_TILES], areas, strict=False)]


def squarified(sizes: Sequence[float], room: QRectF) -> list[QRectF]:
    """Strips along the shorter side, each with as many areas as keeps them nearest to squares."""
    areas, left, room = list[QRectF](), list(sizes), QRectF(room)
    while left and room.width() > 0 and room.height() > 0:
        is_wide = room.width() > room.height()
        side, length = sorted((room.width(), room.height()))
        scale, count = side * length / sum(left), 1
        while count < len(left) and _worst(left[: count + 1], side, scale) <= _worst(left[:count], side, scale):
            count += 1
        strip, left = left[:count], left[count:]
        depth, along = sum(strip) * scale / side, 0.0
        for size in strip:
            extent = size * scale / depth
            area = QRectF(0, along, depth, extent) if is_wide else QRectF(along, 0, extent, depth)
            areas.append(area.translated(room.topLeft()))
            along += extent
        room.adjust(depth * is_wide, depth * (not is_wide), 0, 0)
    return areas


def _worst(strip: Sequence[float], side: float, scale: float) -> float:
    """The most that one of a strip's areas is longer than it is wide."""
    depth = sum(strip) * scale / side
    ratios = (size * scale / depth / depth for size in strip)
    return max(max(ratio, 1 / ratio) for ratio in ratios)
