"""Paints the tree's cells."""

from __future__ import annotations

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from formatkit_gui.panels.tree_model import ADDRESS, MEANING, NAME, SIZE, TYPE, VALUE, TreeModel
from formatkit_gui.state.items import Item
from formatkit_gui.state.locator import link_of
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.rows import LEFT, RIGHT, Index
from formatkit_gui.widgets.theme import Colours, code_font, colours

MARGIN = 7
ICON_ROOM = 20
SWATCH_ROOM = 16

_ICON = 16
_SWATCH = 11


class TreeCells(QStyledItemDelegate):
    """A row with only a value or only a meaning, often a long name, has both columns for it.

    It paints straight from the item, in half the time that Qt takes to ask a Python model for each role.
    """

    def __init__(self, view: QTreeView, model: TreeModel) -> None:
        super().__init__(view)
        self._view = view
        self._model = model
        self._fonts = view.font(), code_font()
        self._size = QSize(1, view.fontMetrics().height() + 9)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._size

    @guarded
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        item, column, cell, look = self._model.item_at(index), index.column(), option.rect, colours()
        if item is None:
            return
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell, QColor(look.selected))
        room = cell.adjusted(MARGIN if column else 2, 0, -MARGIN, 0)
        text_of = self._model.text
        if item.span and column in (NAME, VALUE, MEANING):
            # A bucket has only its range, which would mislead if it were cut.
            room.setLeft(self._view.visualRect(self._model.index_of(item)).left() + 2)
            room.setRight(self._view.viewport().width())
            column = NAME
        elif column in (VALUE, MEANING) and not (text_of(item, VALUE) and text_of(item, MEANING)):
            # Each of the two cells paints its own part of the text, since either may be repainted alone.
            value_width, meaning_width = self._view.columnWidth(VALUE), self._view.columnWidth(MEANING)
            room.adjust(-value_width * (column == MEANING), 0, meaning_width * (column == VALUE), 0)
            column = VALUE if text_of(item, VALUE) else MEANING
        if column == NAME:
            if (tint := item.tint) is not None:
                swatch = QRect(room.left(), room.center().y() - _SWATCH // 2 + 1, _SWATCH, _SWATCH)
                painter.fillRect(swatch, QColor(look.faint))
                painter.fillRect(swatch.adjusted(1, 1, -1, -1), QColor(look.tints[tint % len(look.tints)]))
            room.setLeft(room.left() + SWATCH_ROOM * (tint is not None))
        if icon := self._model.icon(item, column):
            icon.paint(painter, QRect(room.left(), room.center().y() - _ICON // 2 + 1, _ICON, _ICON))
        if icon or (column == ADDRESS and self._model.has_watches):
            room.setLeft(room.left() + ICON_ROOM)
        if text := text_of(item, column):
            painter.save()
            painter.setClipRect(cell)
            painter.setFont(self._fonts[column == ADDRESS or (column == VALUE and _is_code(item))])
            painter.setPen(QColor(_colour(item, column, look)))
            is_preview = column == VALUE and not item.value
            elision = Qt.TextElideMode.ElideRight if is_preview else Qt.TextElideMode.ElideMiddle
            shown = painter.fontMetrics().elidedText(text, elision, room.width())
            painter.drawText(room, RIGHT if column == SIZE else LEFT, shown)
            painter.restore()


def _colour(item: Item, column: int, look: Colours) -> str:
    node = item.node
    if item.span or node.kind == "gap" or column in (ADDRESS, SIZE, TYPE):
        return look.muted
    if column == MEANING and node.findings:
        return look.of_severity(node.findings[0].severity)
    if column in (VALUE, MEANING) and link_of(item) and (node.link or column == VALUE):
        return look.accent
    return look.muted if column == VALUE and node.value is None else look.text


def _is_code(item: Item) -> bool:
    return item.node.value is not None and not isinstance(item.node.value, str)
