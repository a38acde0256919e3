"""Draws a node's Grid, a cell for each child."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from formatkit import Grid
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.theme import colours

_PITCH = 17
_MOST_ROWS_SHOWN = 6
_STATE_COLOURS = ("#3f83f0", "#e8a13c", "#2ba24c", "#a05ce0", "#e255a1", "#12a3b0", "#a8703f", "#9db52c", "#667085")


def state_colour(state: int) -> str:
    return _STATE_COLOURS[(state - 1) % len(_STATE_COLOURS)] if state else colours().line


class GridView(QAbstractScrollArea):
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Grid")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.grid = Grid((), b"")
        self.current: int | None = None

    def show_grid(self, grid: Grid, current: int | None) -> None:
        self.grid, self.current = grid, current
        self._fit()
        bar, row = self.verticalScrollBar(), (current or 0) // self._columns
        bar.setValue(min(row, max(bar.value(), row - _MOST_ROWS_SHOWN + 1)))
        self.viewport().update()

    def cell_rect(self, index: int) -> QRect:
        row, column = divmod(index, self._columns)
        top = (row - self.verticalScrollBar().value()) * _PITCH
        return QRect(self._margin + column * _PITCH + 1, top + 1, _PITCH - 3, _PITCH - 3)

    @guarded
    def paintEvent(self, event: QPaintEvent) -> None:
        look, columns = colours(), self._columns
        first = self.verticalScrollBar().value() * columns
        with QPainter(self.viewport()) as painter:
            painter.setPen(QColor(look.muted))
            for index, state in enumerate(self.grid.cells[first : first + columns * _MOST_ROWS_SHOWN], first):
                cell = self.cell_rect(index)
                painter.fillRect(cell, QColor(state_colour(state)))
                if index % columns == 0:
                    number = QRect(0, cell.top(), self._margin - 6, cell.height())
                    painter.drawText(number, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, str(index))
            if self.current is not None:
                painter.setPen(QPen(QColor(look.text), 2))
                painter.drawRect(self.cell_rect(self.current))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (index := self._cell_at(event.position().toPoint())) is not None:
            self._pick(index)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, columns, count = Qt.Key, self._columns, len(self.grid.cells)
        steps = {key.Key_Left: -1, key.Key_Right: 1, key.Key_Up: -columns, key.Key_Down: columns}
        steps |= {key.Key_Home: -count, key.Key_End: count}
        if (step := steps.get(key(event.key()))) is None or not count:
            super().keyPressEvent(event)
        else:
            self._pick(0 if self.current is None else min(max(self.current + step, 0), count - 1))

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self._cell_at(event.pos())) is not None:
            state = self.grid.cells[index]
            QToolTip.showText(event.globalPos(), tip(" ".join([f"[{index}]", *self.grid.states[state : state + 1]])))
            return True
        return super().viewportEvent(event)

    @property
    def _margin(self) -> int:
        return self.fontMetrics().horizontalAdvance(str(len(self.grid.cells))) + 16

    @property
    def _columns(self) -> int:
        """A multiple of 8, as in the bitmap behind it. Room is kept for the scroll bar, shown or not."""
        return max(8, (self.width() - self._margin - 14) // _PITCH // 8 * 8)

    def _fit(self) -> None:
        rows = -(-len(self.grid.cells) // self._columns)
        self.setFixedHeight(min(rows, _MOST_ROWS_SHOWN) * _PITCH + 6)
        self.verticalScrollBar().setRange(0, max(0, rows - _MOST_ROWS_SHOWN))
        self.verticalScrollBar().setPageStep(_MOST_ROWS_SHOWN)

    def _cell_at(self, point: QPoint) -> int | None:
        column = (point.x() - self._margin) // _PITCH
        index = (point.y() // _PITCH + self.verticalScrollBar().value()) * self._columns + column
        return index if 0 <= column < self._columns and 0 <= index < len(self.grid.cells) else None

    def _pick(self, index: int) -> None:
        self.show_grid(self.grid, index)
        self.picked.emit(index)
