"""Paints the rows of the hex view."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from formatkit import Memory, byte_count
from formatkit_gui.hexview.geometry import Geometry
from formatkit_gui.state.selection import ascii_text
from formatkit_gui.state.session import Session
from formatkit_gui.state.spaces import Row
from formatkit_gui.state.walks import FieldMap
from formatkit_gui.widgets.theme import colours, faded

# A container's bytes are only framed, so that its fields still show.
_LONGEST_SOLID_SELECTION = 32
_DIGITS = [f"{byte:02x}" for byte in range(256)]


class Typing(NamedTuple):
    """Where the keys write, and the first digit of a byte that still lacks its second."""

    in_text: bool
    digit: str


class Painting:
    """One repaint, in layers: fields, damage, the selection, the bytes, and then marks and the cursor."""

    def __init__(self, painter: QPainter, session: Session, geometry: Geometry, rows: list[Row]) -> None:
        self._painter = painter
        self._session = session
        self._geometry = geometry
        self._rows = rows
        self._look = colours()
        self._selection = session.selection
        self._space = session.selection.space
        self._start, self._end = rows[0].address, rows[-1].address + geometry.width
        self._solid = session.selection.size <= _LONGEST_SOLID_SELECTION

    def paint(self, fields: FieldMap | None, hovered: range, typing: Typing | None, other: Memory | None) -> None:
        self._painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._header()
        if fields:
            self._fields(fields)
        damage = [
            (f.damage_at or 0, f.damage_size or 1, f.severity) for f in self._session.findings.placed_in(self._space)
        ]
        damage = [each for each in damage if self._start - each[1] < each[0] < self._end]
        for start, size, severity in damage:
            self._fill(start, size, QColor(self._look.error_wash if severity == "error" else self._look.warning_wash))
        if other:
            self._differences(other)
        self._fill(hovered.start, hovered.stop - hovered.start, faded(self._look.text, 0.08))
        self._selected()
        self._bytes()
        for start, size, severity in damage:
            self._outline(start, size, QPen(QColor(self._look.of_severity(severity)), 1.5))
        self._marks()
        if typing:
            self._cursor(typing)

    def _header(self) -> None:
        geometry = self._geometry
        self._painter.setPen(QColor(self._look.faint))
        for column in range(0, geometry.width, geometry.group):
            left = geometry.hex_left + geometry.offset(column) * geometry.char
            self._painter.drawText(QPointF(left, geometry.ascent + 1), f"{column:2x}")

    def _fields(self, fields: FieldMap) -> None:
        tints = [QColor(tint) for tint in self._look.tints]
        for line, row in enumerate(self._rows):
            low = 0
            for field, run in groupby(map(fields.at, range(row.address, row.address + self._geometry.width))):
                high = low + len(list(run))
                if field and field.tint is not None and not row.gap:
                    self._painter.fillRect(self._geometry.hex_rect(line, low, high), tints[field.tint % len(tints)])
                low = high

    def _selected(self) -> None:
        start, size, accent = self._selection.start, self._selection.size, self._look.accent
        self._fill(start, size, faded(accent, 1 if self._solid else 0.09))
        if not self._solid:
            self._outline(start, size, QPen(QColor(accent), 2))

    def _bytes(self) -> None:
        geometry, painter = self._geometry, self._painter
        edits = self._space.memory.edits(self._start, self._end)
        for line, row in enumerate(self._rows):
            baseline = geometry.top(line) + geometry.ascent
            if row.gap:
                painter.setPen(QColor(self._look.faint))
                painter.drawText(QPointF(geometry.hex_left, baseline), f"··· {byte_count(row.gap)} not mapped ···")
                continue
            has_cursor = 0 <= self._selection.cursor - row.address < geometry.width
            painter.setPen(QColor(self._look.text if has_cursor else self._look.muted))
            painter.drawText(QPointF(geometry.address_left, baseline), geometry.address_text(row.address))
            self._row(line, row.address, edits)

    def _row(self, line: int, address: int, edits: list[tuple[int, bytes]]) -> None:
        """A string for each ink, with blanks for the other bytes: far quicker than a call for each byte."""
        geometry, look, width = self._geometry, self._look, self._geometry.width
        digits, text = row_text(self._session, address, width)
        inks = [look.faint if pair in ("00", "??") else look.text for pair in digits]
        if self._solid:
            for column in self._columns(address, self._selection.start, self._selection.size):
                inks[column] = look.on_accent
        for start, data in edits:
            for column in self._columns(address, start, len(data)):
                inks[column] = look.on_accent if inks[column] == look.on_accent else look.edited
                self._painter.fillRect(_corner(geometry.hex_rect(line, column, column + 1)), QColor(look.edited))
        baseline, group = geometry.top(line) + geometry.ascent, geometry.group
        for ink in set(inks):
            own = [pair if used == ink else "  " for pair, used in zip(digits, inks, strict=True)]
            groups = own if group == 1 else ["".join(own[low : low + group]) for low in range(0, width, group)]
            chars = [char if used == ink else " " for char, used in zip(text, inks, strict=True)]
            self._painter.setPen(QColor(ink))
            self._painter.drawText(QPointF(geometry.hex_left, baseline), " ".join(groups))
            self._painter.drawText(QPointF(geometry.text_left, baseline), "".join(chars))

    def _marks(self) -> None:
        watches = self._session.watches
        for mark in self._session.marks.bookmarks:
            if self._space.input and mark.member == self._space.member:
                self._outline(mark.address, mark.size, QPen(QColor(mark.colour), 1.2, Qt.PenStyle.DashLine))
        for watched in watches.within(self._space):
            mark = watched.mark
            self._outline(mark.address, mark.size, QPen(QColor(mark.colour), 1.5), faded(mark.colour, 0.12))
            for address, size, kind in watches.touched(watched, self._start, self._end - self._start):
                low, high = max(address, mark.address), min(address + size, mark.address + mark.size)
                self._painter.setPen(QPen(QColor(mark.colour), 3, c=Qt.PenCapStyle.FlatCap))
                for rect in self._rects(low, high - low):
                    # A bar under the bytes for a load, and over them for a store.
                    level = rect.bottom() if kind == "load" else rect.top()
                    self._painter.drawLine(QLineF(rect.left(), level, rect.right(), level))

    def _differences(self, other: Memory) -> None:
        width = self._geometry.width
        for row in self._rows:
            here, there = (memory.peek(row.address, width) for memory in (self._space.memory, other))
            for column in range(width if here != there and not row.gap else 0):
                lacks_it = [bool(seen.absent and seen.absent[column]) for seen in (here, there)]
                if not lacks_it[0] and (lacks_it[1] or here.data[column] != there.data[column]):
                    self._fill(row.address + column, 1, faded(self._look.edited, 0.3))

    def _cursor(self, typing: Typing) -> None:
        painter, geometry, look = self._painter, self._geometry, self._look
        for line, columns in self._spans(self._selection.cursor, 1):
            cell = (geometry.text_rect if typing.in_text else geometry.hex_rect)(line, columns.start, columns.stop)
            painter.setPen(QPen(QColor(look.text), 1.2))
            painter.setBrush(QColor(look.base) if typing.digit else Qt.BrushStyle.NoBrush)
            painter.drawRect(cell.adjusted(0, -1, 0, 1))
            if typing.digit:
                painter.setPen(QColor(look.edited))
                painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, f"{typing.digit}_")

    def _fill(self, start: int, size: int, colour: QColor) -> None:
        for line, columns in self._spans(start, size):
            self._painter.fillRect(self._geometry.hex_rect(line, columns.start, columns.stop), colour)
            self._painter.fillRect(self._geometry.text_rect(line, columns.start, columns.stop), colour)

    def _outline(self, start: int, size: int, pen: QPen, wash: QColor | None = None) -> None:
        shape = QPainterPath()
        for rect in self._rects(start, size):
            shape.addRect(rect.adjusted(0, -1, 0, 1))
        self._painter.setPen(pen)
        self._painter.setBrush(wash or Qt.BrushStyle.NoBrush)
        self._painter.drawPath(shape.simplified())

    def _rects(self, start: int, size: int) -> list[QRectF]:
        return [self._geometry.hex_rect(line, each.start, each.stop) for line, each in self._spans(start, size)]

    def _spans(self, start: int, size: int) -> Iterator[tuple[int, range]]:
        if self._start - size < start < self._end:
            for line, row in enumerate(self._rows):
                if not row.gap and (columns := self._columns(row.address, start, size)):
                    yield line, columns

    def _columns(self, row_address: int, start: int, size: int) -> range:
        return range(max(0, start - row_address), min(self._geometry.width, start + size - row_address))


def row_text(session: Session, address: int, width: int) -> tuple[list[str], str]:
    """A row's pairs of digits and its text. A missing byte is ??, and one that is not mapped is blank."""
    memory = session.selection.space.memory
    data, absent = memory.peek(address, width)
    digits, text = [_DIGITS[byte] for byte in data], list(ascii_text(data, absent))
    for column, gone in enumerate(absent or ()):
        if gone:
            digits[column], text[column] = ("??", "?") if memory.region_at(address + column) else ("  ", " ")
    return digits, "".join(text)


def _corner(rect: QRectF) -> QRectF:
    return QRectF(rect.right() - 4, rect.top(), 4, 4)
