"""The hex view's widget: scrolling, the mouse and the keys."""

from __future__ import annotations

import math
import string
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QSizePolicy, QToolTip, QWidget

from formatkit import Memory, UsageError, value_text
from formatkit_gui.hexview.geometry import Geometry
from formatkit_gui.hexview.painting import Painting, Typing
from formatkit_gui.hexview.scrollbar import SpaceScrollBar
from formatkit_gui.state.session import Session
from formatkit_gui.state.spaces import Row
from formatkit_gui.state.values import pasted_bytes
from formatkit_gui.state.walks import FieldMap
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.rows import ENTER_KEYS
from formatkit_gui.widgets.theme import code_font, colours

_FIELDS_AHEAD = 1024
_LEAST_WIDTH = 240
_LONGEST_VALUE = 200
_WHEEL_UNITS_A_ROW, _WHEEL_UNITS_A_NOTCH = 40, 120


class HexView(QWidget):
    """`top` is the address of the first row. The panel places `scroll_bar` beside the view.

    Keys write text while the cursor is `in_text`, and else hex digits. Bytes that differ in `other` are marked.
    """

    scrolled = Signal(object)
    zoomed = Signal(int)

    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="Bytes", mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._session = session
        self._selection = session.selection
        self._font = code_font()
        self._group = 1
        self.cells = self._fit()
        self.top = self._selection.cursor
        self._fields: FieldMap | None = None
        self._fields_asked: tuple[object, object, range] = None, None, range(0)
        self._hovered = range(0)
        self._half_typed: tuple[int, str] | None = None
        self.in_text = False
        self.other: Memory | None = None
        self._wheel = 0
        self.scroll_bar = SpaceScrollBar(session)
        self.scroll_bar.dragged.connect(self.scroll_to)
        self.scroll_bar.stepped.connect(self._scroll_by)
        self._selection.changed.connect(self._selection_changed)
        self._selection.sought.connect(self._seek)
        session.navigator.tree_changed.connect(self._ask_for_fields)
        watches = session.watches
        for signal in (
            session.bytes_changed,
            session.bookmarks_changed,
            session.findings.changed,
            watches.changed,
            watches.hit,
        ):
            signal.connect(self.update)

    def set_group(self, group: int) -> None:
        self._group = group
        self._refit()

    def set_zoom(self, points: int) -> None:
        """So many points more than the usual size."""
        self._font.setPointSizeF(code_font().pointSizeF() + points)
        self._refit()

    def switch_column(self) -> None:
        self.in_text, self._half_typed = not self.in_text, None
        self.setFocus()
        self.update()

    def paste(self) -> None:
        """Over the bytes from the start of the selection, as text or as hex by the column."""
        if not (text := QApplication.clipboard().text()):
            raise UsageError("the clipboard has no text")
        self._write(self._selection.start, text.encode(errors="replace") if self.in_text else pasted_bytes(text))

    def rows(self) -> list[Row]:
        return self._selection.space.map.rows(self.top, self._lines, self.cells.width)

    def byte_rect(self, address: int) -> QRectF | None:
        """Where a byte's digits are, if they are in sight."""
        for line, row in enumerate(self.rows()):
            if not row.gap and 0 <= (column := address - row.address) < self.cells.width:
                return self.cells.hex_rect(line, column, column + 1)
        return None

    def scroll_to(self, address: int) -> None:
        space_map, width = self._selection.space.map, self.cells.width
        last_top = self._top_above(space_map.last, self._lines - 1)
        self.top = min(space_map.step(address, 0, width), last_top)
        self.scroll_bar.follow(self.top, width, self._lines, all_fits=last_top <= space_map.first)
        self._ask_for_fields()
        self.update()
        self.scrolled.emit(self.top)

    def describe(self, address: int) -> list[str]:
        """What hovering over a byte says."""
        session, space = self._session, self._selection.space
        lines = []
        if self._fields and (field := self._fields.at(address)):
            value = "" if field.node.value is None else f" = {value_text(field.node, _LONGEST_VALUE)}"
            lines += [field.path + value, field.node.text or ""]
        if not space.memory.has(address):
            lines.append(str(space.memory.fault(address)))
        findings = session.findings.placed_in(space)
        lines += [f.message for f in findings if 0 <= address - (f.damage_at or 0) < (f.damage_size or 1)][:3]
        lines += [f"Watch: {w.mark.name}" for w in session.watches.within(space) if w.mark.overlaps(address, 1)]
        bookmarks = [mark for mark in session.marks.bookmarks if space.input and mark.member == space.member]
        return lines + [f"Bookmark: {mark.name}  {mark.note}" for mark in bookmarks if mark.overlaps(address, 1)]

    def width_for(self, columns: int) -> int:
        """The room that rows of so many bytes need."""
        return math.ceil(replace(self.cells, width=columns).right)

    def minimumSizeHint(self) -> QSize:
        return QSize(_LEAST_WIDTH, 4 * self.cells.line)

    @guarded
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().base))
            if rows := self.rows():
                painter.setFont(self._font)
                typing = Typing(self.in_text, self._half_typed[1] if self._half_typed else "")
                painting = Painting(painter, self._session, self.cells, rows)
                painting.paint(self._fields, self._hovered, typing if self.hasFocus() else None, self.other)
            else:
                painter.setPen(QColor(colours().muted))
                empty = "Pick a row to see its file's bytes." if self._session.input.source.archive else "No bytes."
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, empty)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoomed.emit(round(event.angleDelta().y() / _WHEEL_UNITS_A_NOTCH))
            return
        self._wheel -= event.angleDelta().y()
        rows = int(self._wheel / _WHEEL_UNITS_A_ROW)
        self._wheel -= rows * _WHEEL_UNITS_A_ROW
        self._scroll_by(rows)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        address = self._address_at(event.position())
        keeps_selection = event.button() != Qt.MouseButton.LeftButton and self._selection.covers(address or 0)
        if address is not None and not keeps_selection:
            self.in_text = self.cells.is_text(event.position())
            self._move(address, extend=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    @guarded
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        address = self._address_at(event.position())
        if event.buttons() & Qt.MouseButton.LeftButton:
            line, column = self.cells.cell_at(event.position())
            if not 0 <= line < self._lines:
                address = self._selection.space.map.step(self.top, line, self.cells.width) + column
            if address is not None and address != self._selection.cursor:
                self._move(self._selection.space.map.step(address, 0), extend=True)
        else:
            field = self._fields.at(address) if self._fields and address is not None else None
            self._hover(field.extent if field and field.tint is not None else range(0))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._session.navigator.go_within(self._selection.space, self._selection.cursor)

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(range(0))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            self._show_tip(event)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        modifiers, modifier = event.modifiers(), Qt.KeyboardModifier
        control = bool(modifiers & modifier.ControlModifier)
        # AltGr, which types characters, is reported as Ctrl with Alt on some systems.
        text = event.text() if control == bool(modifiers & modifier.AltModifier) else ""
        if (address := self._destination(event.key(), control)) is not None:
            self._move(address, extend=bool(modifiers & modifier.ShiftModifier))
        elif event.matches(QKeySequence.StandardKey.Copy):
            copied = self._selection.as_text if self.in_text else self._selection.as_hex
            self._session.attempt(lambda: QApplication.clipboard().setText(copied()))
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            if region := self._selection.space.memory.region_at(self._selection.cursor):
                self._selection.widen(self._selection.space, region.start, region.size)
        elif event.key() in ENTER_KEYS:
            self._session.navigator.go_within(self._selection.space, self._selection.cursor)
        elif self.in_text and text and text.isprintable():
            self._session.attempt(partial(self._write, self._selection.cursor, text.encode()))
        elif len(text) == 1 and text in string.hexdigits:
            self._session.attempt(partial(self._type, text))
        else:
            super().keyPressEvent(event)

    @property
    def _lines(self) -> int:
        return self.cells.lines_in(self.height())

    @guarded
    def _show_tip(self, event: QHelpEvent) -> None:
        address = self._address_at(QPointF(event.pos()))
        QToolTip.showText(event.globalPos(), "" if address is None else tip(*self.describe(address)), self)

    def _fit(self) -> Geometry:
        return Geometry.fitting(self._font, self.width(), self._selection.space.map.gutter_digits, self._group)

    def _refit(self) -> None:
        self.cells = self._fit()
        self._seek()

    def _scroll_by(self, rows: int) -> None:
        self.scroll_to(self._selection.space.map.step(self.top, rows, self.cells.width))

    def _top_above(self, address: int, lines: int) -> int:
        """The top at which an address is at most `lines` down. Gaps take lines too."""
        space_map, width = self._selection.space.map, self.cells.width
        top, row = space_map.step(address, -lines, width), Row(space_map.step(address, 0, width))
        while top < row.address and row not in space_map.rows(top, lines + 1, width):
            top = space_map.step(top, 1, width)
        return top

    def _seek(self) -> None:
        selection = self._selection
        self.cells = self._fit()
        self.scroll_to(self.top)
        fits = selection.size < self._lines * self.cells.width // 2
        wanted = (selection.start, selection.start + max(0, selection.size - 1)) if fits else (selection.cursor,)
        if not all(map(self.byte_rect, wanted)):
            self.scroll_to(self._top_above(wanted[0], self._lines // 3))

    def _selection_changed(self) -> None:
        if self._half_typed and self._half_typed[0] != self._selection.cursor:
            self._half_typed = None
        self.update()

    def _destination(self, pressed: int, control: bool) -> int | None:
        key, width, cursor = Qt.Key, self.cells.width, self._selection.cursor
        space_map, column = self._selection.space.map, cursor % self.cells.width
        lines = {key.Key_Up: -1, key.Key_Down: 1, key.Key_PageUp: -self._lines, key.Key_PageDown: self._lines}
        match pressed:
            case key.Key_Left | key.Key_Right:
                return space_map.step(cursor, -1 if pressed == key.Key_Left else 1)
            case key.Key_Home:
                return space_map.first if control else space_map.step(cursor - column, 0)
            case key.Key_End:
                return space_map.last if control else space_map.step(cursor - column + width - 1, 0)
        if distance := lines.get(key(pressed)):
            return space_map.step(space_map.step(cursor, distance, width) + column, 0)
        return None

    def _move(self, address: int, extend: bool = False) -> None:
        self._half_typed = None
        self._selection.move(address, extend)
        if not self.byte_rect(address):
            self.scroll_to(address if address < self.top else self._top_above(address, self._lines - 1))
        if not extend:
            self._session.navigator.follow_cursor()

    def _type(self, digit: str) -> None:
        """A byte is written when both its digits are there."""
        cursor, first = self._selection.cursor, self._half_typed
        self._half_typed = None if first else (cursor, digit.lower())
        self.update()
        if first:
            self._write(cursor, bytes.fromhex(first[1] + digit))

    def _write(self, address: int, data: bytes) -> None:
        space = self._selection.space
        self._session.edits.write(space, address, data)
        self._move(space.map.step(address, len(data)))

    def _address_at(self, point: QPointF) -> int | None:
        line, column = self.cells.cell_at(point)
        rows = self.rows()
        if 0 <= line < len(rows) and not rows[line].gap:
            return self._selection.space.map.step(rows[line].address + column, 0)
        return None

    def _hover(self, extent: range) -> None:
        if extent != self._hovered:
            self._hovered = extent
            self.update()

    def _ask_for_fields(self) -> None:
        outline, space = self._session.navigator.outline, self._selection.space
        end = self.top + self._lines * self.cells.width
        *subject, window = self._fields_asked
        if subject == [outline, space] and self.top in window and end in window:
            return
        if self._fields and (outline is None or self._fields.space is not space):
            self._fields = None
        window = range(max(0, self.top - _FIELDS_AHEAD), end + _FIELDS_AHEAD)
        self._fields_asked = outline, space, window
        if outline:
            self._session.jobs.run(f"fields {id(self)}", partial(FieldMap, outline, space, window), self._take_fields)

    def _take_fields(self, fields: FieldMap) -> None:
        if fields.outline is self._session.navigator.outline:
            self._fields = fields
            self.update()
