"""A row to click on, for the pages that offer a few next steps."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton

from formatkit import printable
from formatkit_gui.widgets.parts import on_keys, tip
from formatkit_gui.widgets.theme import colours

_MARGIN = 10
_ICON = 16


class Choice(QAbstractButton):
    """A `title` over a line of `detail`, with a `figure` on the right. A title after an icon is prose, on two lines."""

    def __init__(
        self, title: str, detail: str, chosen: Callable[[], object], figure: str = "", icon: QIcon | None = None
    ) -> None:
        super().__init__()
        self.title, self.detail, self.figure = printable(title), printable(detail), figure
        self._icon = icon
        self.setAccessibleName(self.title)
        self.setToolTip(tip(title, detail))
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight((3 if icon else 2) * (self.fontMetrics().height() + 1) + 14)
        self.clicked.connect(lambda: chosen())

    def sizeHint(self) -> QSize:
        return QSize(200, self.height())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        look, metrics, flag = colours(), self.fontMetrics(), Qt.AlignmentFlag
        inside = self.rect().adjusted(_MARGIN, 7, -_MARGIN, -7)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.underMouse() or self.hasFocus():
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(look.selected if self.hasFocus() else look.hover))
                painter.drawRoundedRect(self.rect(), 6, 6)
            if self._icon:
                self._icon.paint(painter, QRect(inside.left(), inside.top(), _ICON, _ICON))
                inside.setLeft(inside.left() + _ICON + _MARGIN)
            painter.setPen(QColor(look.text))
            painter.drawText(inside, flag.AlignRight | flag.AlignVCenter, f"{self.figure}   ›")  # noqa: RUF001
            room = inside.width() - metrics.horizontalAdvance(self.figure) - 3 * _MARGIN
            titles = self._two_lines(room) if self._icon else [self.title]
            lines = [(text, look.text if self._icon else look.accent) for text in titles if text]
            for text, colour in (*lines, (self.detail, look.muted)):
                painter.setPen(QColor(colour))
                painter.drawText(inside, flag.AlignTop, metrics.elidedText(text, Qt.TextElideMode.ElideRight, room))
                inside.setTop(inside.top() + metrics.height() + 1)

    def _two_lines(self, room: int) -> list[str]:
        fitting = self.fontMetrics().elidedText(self.title, Qt.TextElideMode.ElideRight, room)
        first = fitting if fitting == self.title else fitting.rpartition(" ")[0] or fitting[:-1]
        return [first, self.title[len(first) :].lstrip()]


class LinkLine(QAbstractButton):
    """A `title` with a faint `aside` on the same line. With nothing to be `chosen` it is plain text."""

    def __init__(self, title: str, aside: str, chosen: Callable[[], object] | None, icon: QIcon | None = None) -> None:
        super().__init__()
        self.title, self.aside = printable(title), printable(aside)
        self._icon = icon
        self._is_link = chosen is not None
        self.setAccessibleName(self.title)
        self.setToolTip(tip(title, aside))
        self.setFixedHeight(self.fontMetrics().height() + 8)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus if chosen else Qt.FocusPolicy.NoFocus)
        if chosen:
            self.setAttribute(Qt.WidgetAttribute.WA_Hover)
            self.setCursor(Qt.CursorShape.PointingHandCursor)
            self.clicked.connect(lambda: chosen())
            on_keys(self, "Return", self.click)

    def sizeHint(self) -> QSize:
        return QSize(200, self.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        look, metrics, middle = colours(), self.fontMetrics(), Qt.AlignmentFlag.AlignVCenter
        room = self.rect().adjusted(2 * _MARGIN + _ICON, 0, -_MARGIN, 0)
        with QPainter(self) as painter:
            if self._is_link and (self.underMouse() or self.hasFocus()):
                painter.fillRect(self.rect(), QColor(look.selected if self.hasFocus() else look.hover))
            if self._icon:
                self._icon.paint(painter, QRect(_MARGIN, 0, _ICON, self.height()))
            for text, colour in ((self.title, look.accent if self._is_link else look.text), (self.aside, look.muted)):
                shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room.width())
                painter.setPen(QColor(colour))
                painter.drawText(room, middle, shown)
                room.setLeft(room.left() + metrics.horizontalAdvance(shown) + _MARGIN)
