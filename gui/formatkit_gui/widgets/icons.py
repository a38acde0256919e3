"""Icons, drawn as strokes so that they are sharp at any scale."""

from __future__ import annotations

from functools import cache

from PySide6.QtCore import QByteArray, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from formatkit_gui.widgets.theme import colours

_PIXELS = 64
# Between the text colours of both themes, so that a toolbar needs no new icons when the theme changes.
_NEUTRAL = "#7b8594"
_RING = "M12 3a9 9 0 1 0 .01 0z"
_STROKES = {
    "open": "M3 6v13h18V8h-9l-2-3H3z",
    "back": "M20 12H5M11 5l-7 7 7 7",
    "forward": "M4 12h15M13 5l7 7-7 7",
    "overview": "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
    "explore": "M3 4h18v16H3zM3 10h18M12 10v10",
    "find": "M10.5 4a6.5 6.5 0 1 0 .01 0zM15.5 15.5L21 21",
    "filter": "M4 6h16M7 12h10M10 18h4",
    "decode": "M4 5h8M7 5v13h5M7 11.5h5M15 11.5h5M15 18h5",
    "watch": "M2 12q10-13 20 0q-10 13-20 0zM12 10a2 2 0 1 0 .01 0z",
    "bookmark": "M6 3h12v18l-6-5-6 5z",
    "instances": "M3 5h18v14H3zM3 10h18M3 14.5h18M9 5v14",
    "findings": "M12 3.5L22 20H2zM12 10v4M12 17v.01",
    "strings": "M5 7V4h14v3M12 4v16M9 20h6",
    "regions": "M5 4h14v5H5zM5 12h14v2H5zM5 17h14v3H5z",
    "inspector": _RING + "M12 11v5.5M12 7.5v.01",
    "spec": "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
    "tables": "M3 4h18v6H3zM7 14h14M7 19h14",
    "sizes": "M3 4h18v16H3zM13 4v16M13 13h8M17 13v7",
    "compare": "M3 4h7v16H3zM14 4h7v16h-7z",
    "marker": "M5 5l13 7-13 7z",
    "go": "M5 4v10h14M14 9l5 5-5 5",
    "close": "M6 6l12 12M18 6L6 18",
    "error": _RING + "M12 7.5v5.5M12 16.5v.01",
    "warning": "M12 3.5L22 20H2zM12 10v4M12 17v.01",
    "sound": _RING + "M8 12.5l3 3 5-6",
}


@cache
def icon(name: str, colour: str = _NEUTRAL) -> QIcon:
    svg = (
        f'<svg viewBox="0 0 24 24"><path d="{_STROKES[name]}" fill="none" stroke="{colour}" stroke-width="2"'
        ' stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    pixmap = _blank()
    with QPainter(pixmap) as painter:
        QSvgRenderer(QByteArray(svg.encode())).render(painter)
    return _untinted(pixmap)


def severity_icon(severity: str) -> QIcon:
    return icon(severity, colours().of_severity(severity))


@cache
def badge(colour: str, letter: str = "") -> QIcon:
    """A swatch of a mark's colour, with at most one letter on it."""
    pixmap = _blank()
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(QRectF(6, 6, _PIXELS - 12, _PIXELS - 12), 14, 14)
        font = painter.font()
        font.setPixelSize(40)
        font.setBold(True)
        painter.setFont(font)
        painter.setPen(QColor("white"))
        painter.drawText(pixmap.rect(), Qt.AlignmentFlag.AlignCenter, letter)
    return _untinted(pixmap)


def _blank() -> QPixmap:
    pixmap = QPixmap(_PIXELS, _PIXELS)
    pixmap.fill(Qt.GlobalColor.transparent)
    return pixmap


def _untinted(pixmap: QPixmap) -> QIcon:
    result = QIcon(pixmap)
    result.addPixmap(pixmap, QIcon.Mode.Selected)
    return result
