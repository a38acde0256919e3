"""Rows of plain text, of any number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFontMetrics, QIcon, QKeyEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QTableView

from formatkit import printable
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.theme import code_font, colours

T = TypeVar("T")
Index = QModelIndex | QPersistentModelIndex

NOWHERE = QModelIndex()
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
ENTER_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter)

_PADDING, _ICON_ROOM = 22, 24


class Role:
    """Qt's roles as plain numbers. A model compares several for each cell, and an enum is slow to look into."""

    TEXT = int(Qt.ItemDataRole.DisplayRole)
    ICON = int(Qt.ItemDataRole.DecorationRole)
    TIP = int(Qt.ItemDataRole.ToolTipRole)
    FONT = int(Qt.ItemDataRole.FontRole)
    ALIGNMENT = int(Qt.ItemDataRole.TextAlignmentRole)
    SHARE = int(Qt.ItemDataRole.UserRole)


def paint_placeholder(view: QAbstractItemView, text: str) -> None:
    """Say in an empty view why it is so, and what to do."""
    if not view.model().rowCount():
        with QPainter(view.viewport()) as painter:
            painter.setPen(QColor(colours().muted))
            room = view.viewport().rect().adjusted(24, 0, -24, 0)
            painter.drawText(room, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text)


class RowView(QTableView):
    """`picked` follows a click or a move of the keys, and `entered_row` a double click or Enter."""

    picked = Signal(int)
    entered_row = Signal(int)

    def __init__(self, model: QAbstractTableModel, placeholder: str = "") -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        self._placeholder = placeholder
        model.setParent(self)
        self.setModel(model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.horizontalHeader().setHighlightSections(False)
        self.setMinimumSize(1, 1)
        self.clicked.connect(lambda index: self.picked.emit(index.row()))
        self.doubleClicked.connect(lambda index: self.entered_row.emit(index.row()))

    @property
    def placeholder(self) -> str:
        return self._placeholder

    @placeholder.setter
    def placeholder(self, text: str) -> None:
        self._placeholder = text
        self.viewport().update()

    def pick(self, row: int) -> None:
        self.mark(row)
        self.picked.emit(row)

    def pick_next(self, step: int) -> None:
        """The row `step` further on, round the ends."""
        if count := self.model().rowCount():
            current = self.currentIndex().row() if self.selectionModel().hasSelection() else min(0, -step)
            self.pick((current + step) % count)

    def mark(self, row: int) -> None:
        """Select a row without acting on it."""
        index, flag = self.model().index(row, max(0, self.columnAt(0))), QItemSelectionModel.SelectionFlag
        self.selectionModel().setCurrentIndex(index, flag.ClearAndSelect | flag.Rows)

    def centre_on(self, row: int) -> None:
        self.mark(row)
        self.scrollTo(self.currentIndex(), QAbstractItemView.ScrollHint.PositionAtCenter)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        model, before = self.model(), self.currentIndex().row()
        if event.key() in ENTER_KEYS and before >= 0:
            self.pick(before)
            self.entered_row.emit(before)
        elif event.matches(QKeySequence.StandardKey.Copy) and before >= 0:
            cells = (model.index(before, column).data() for column in range(model.columnCount()))
            QApplication.clipboard().setText("\t".join(cells))
        elif event.key() == Qt.Key.Key_Down and not self.selectionModel().hasSelection():
            self.pick_next(1)
        elif event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End) and model.rowCount():
            self.pick(0 if event.key() == Qt.Key.Key_Home else model.rowCount() - 1)
        else:
            super().keyPressEvent(event)
            if self.currentIndex().row() != before:
                self.picked.emit(self.currentIndex().row())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        paint_placeholder(self, self._placeholder)

    def viewportEvent(self, event: QEvent) -> bool:
        # Entering Python here keeps the GIL for a whole repaint. Each cell would else wait for it behind a job.
        return super().viewportEvent(event)


@dataclass(frozen=True)
class Heading(Generic[T]):
    """A column, `width` characters wide or, with 0, as wide as there is room."""

    title: str
    text: Callable[[T], str]
    width: int = 0
    code: bool = False
    right: bool = False
    icon: Callable[[T], QIcon | None] | None = None


class _ListModel(QAbstractTableModel):
    def __init__(self, headings: Sequence[Heading[Any]]) -> None:
        super().__init__()
        self.headings = headings
        self.rows: Sequence[Any] = ()
        self._code_font = code_font()

    def rowCount(self, parent: Index = NOWHERE) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = NOWHERE) -> int:
        return 0 if parent.isValid() else len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.TEXT) -> Any:
        if role not in (Role.TEXT, Role.ALIGNMENT) or orientation != Qt.Orientation.Horizontal:
            return None
        heading = self.headings[section]
        return {Role.TEXT: heading.title, Role.ALIGNMENT: RIGHT if heading.right else LEFT}.get(role)

    @guarded
    def data(self, index: Index, role: int = Role.TEXT) -> Any:
        if not index.isValid():
            return None
        heading, row = self.headings[index.column()], self.rows[index.row()]
        match role:
            case Role.TEXT:
                return printable(heading.text(row))
            case Role.TIP:
                return tip(heading.text(row))
            case Role.ICON if heading.icon:
                return heading.icon(row)
            case Role.FONT if heading.code:
                return self._code_font
            case Role.ALIGNMENT if heading.right:
                return RIGHT
        return None


class ListView(RowView):
    """A row for each object of a list. `chosen` gives the one that the user picks."""

    chosen = Signal(object)

    def __init__(self, headings: Sequence[Heading[Any]], placeholder: str = "") -> None:
        self._model = _ListModel(headings)
        super().__init__(self._model, placeholder)
        header, unit = self.horizontalHeader(), self.fontMetrics().horizontalAdvance("0")
        code = QFontMetrics(code_font()).horizontalAdvance("0")
        for position, heading in enumerate(headings):
            if heading.width:
                room = _PADDING + _ICON_ROOM * bool(heading.icon)
                header.resizeSection(position, (code if heading.code else unit) * heading.width + room)
            else:
                header.setSectionResizeMode(position, QHeaderView.ResizeMode.Stretch)
        header.setMinimumSectionSize(1)
        self.picked.connect(lambda row: self.chosen.emit(self.rows[row]))

    @property
    def rows(self) -> Sequence[Any]:
        return self._model.rows

    @property
    def current(self) -> Any:
        """The selected object, or None."""
        return self.rows[self.currentIndex().row()] if self.selectionModel().hasSelection() else None

    def show_rows(self, rows: Sequence[Any], shift: int | None = 0) -> None:
        """The selection stays on its row, moved down by `shift`; with None it is dropped."""
        selected = self.currentIndex().row() if self.selectionModel().hasSelection() else None
        scrolled = self.verticalScrollBar().value()
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()
        if shift is None:
            self.scrollToTop()
        elif selected is not None and selected + shift < len(rows):
            self.mark(selected + shift)
            self.verticalScrollBar().setValue(scrolled)
