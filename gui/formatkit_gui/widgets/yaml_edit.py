"""An editor for a spec's YAML, with line numbers, colours, and one line marked as wrong."""

from __future__ import annotations

import re

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from formatkit_gui.widgets.rows import ENTER_KEYS
from formatkit_gui.widgets.theme import code_font, colours

_INDENT = "  "
# By the theme's name for its colour. A later one paints over an earlier.
_TOKENS = {
    "edited": re.compile(r"\b(?:0x[0-9a-fA-F_]+|0b[01_]+|[0-9][0-9_]*|true|false)\b"),
    "warning": re.compile(r"""\b(?:[usfb][0-9]{1,2}(?:[bl]e)?|strz?)\b|"[^"]*"|'[^']*'"""),
    "accent": re.compile(r"[\w-]+(?=:(?:\s|$))"),
    "faint": re.compile(r"(?:^|(?<=\s))#.*"),
}


class _Highlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        for ink, pattern in _TOKENS.items():
            for found in pattern.finditer(text):
                self.setFormat(found.start(), len(found[0]), QColor(getattr(colours(), ink)))


class YamlEdit(QPlainTextEdit):
    """Lines count from 1."""

    def __init__(self) -> None:
        super().__init__(lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.setAccessibleName("Spec")
        self.setFont(code_font())
        self.wrong_line: int | None = None
        self._highlighter = _Highlighter(self.document())
        self._gutter = _Gutter(self)
        self._gutter_width = self.fontMetrics().horizontalAdvance("00000")
        self.setViewportMargins(self._gutter_width, 0, 0, 0)
        self.updateRequest.connect(lambda: self._gutter.update())

    def mark_wrong(self, line: int | None) -> None:
        self.wrong_line, marks = line, []
        if line:
            marks.append(mark := QTextEdit.ExtraSelection())
            mark.cursor = self._cursor_at(line)  # type: ignore[attr-defined,unused-ignore]
            mark.format.setBackground(QColor(colours().error_wash))  # type: ignore[attr-defined,unused-ignore]
            mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)  # type: ignore[attr-defined,unused-ignore]
        self.setExtraSelections(marks)
        self._gutter.update()

    def go_to_line(self, line: int) -> None:
        self.setTextCursor(self._cursor_at(line))
        self.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """YAML allows no tabs, and a new line mostly belongs with the last."""
        if event.key() == Qt.Key.Key_Tab:
            self.insertPlainText(_INDENT)
        elif event.key() in ENTER_KEYS:
            before = self.textCursor().block().text()[: self.textCursor().positionInBlock()]
            depth = len(before) - len(before.lstrip(" -")) + len(_INDENT) * before.endswith(":")
            self.insertPlainText("\n" + " " * depth)
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._gutter.setGeometry(0, 0, self._gutter_width, self.height())

    def paint_numbers(self, painter: QPainter) -> None:
        block, look = self.firstVisibleBlock(), colours()
        while block.isValid() and (top := self.cursorRect(QTextCursor(block)).top()) < self.height():
            number = block.blockNumber() + 1
            painter.setPen(QColor(look.error if number == self.wrong_line else look.faint))
            room = QRect(0, top, self._gutter_width - 6, self.fontMetrics().height())
            painter.drawText(room, Qt.AlignmentFlag.AlignRight, str(number))
            block = block.next()

    def _cursor_at(self, line: int) -> QTextCursor:
        return QTextCursor(self.document().findBlockByNumber(min(line, self.blockCount()) - 1))


class _Gutter(QWidget):
    def __init__(self, editor: YamlEdit) -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._editor.paint_numbers(painter)
