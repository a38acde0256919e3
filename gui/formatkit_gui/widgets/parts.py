"""Small parts of every panel. Whatever text they are given stays plain text."""

from __future__ import annotations

import html
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeySequence, QPainter, QPaintEvent, QShortcut
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QSizePolicy,
    QSplitter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from formatkit import printable
from formatkit_gui.widgets.icons import icon

W = TypeVar("W", bound=QWidget)

Part = QWidget | QLayout | None
"""One thing in a row or a column. None is room that stretches."""

_LONGEST_TIP = 2000


def named(widget: W, name: str, show: bool = False) -> W:
    """Say what a widget with no caption is: to screen readers and, with `show`, in a tool tip."""
    widget.setAccessibleName(name)
    if show:
        widget.setToolTip(name)
    return widget


def identified(widget: W, name: str) -> W:
    """Give a widget the name by which the style sheet, or a saved layout, knows it."""
    widget.setObjectName(name)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """`role` picks a look from the style sheet."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    if wrap:
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        # A path with no spaces must not widen the window.
        made.setMinimumWidth(1)
    return made


def tip(*lines: str | None) -> str:
    """A tool tip. Qt takes any tip that looks like HTML as such, so this one is HTML, with all text escaped."""
    shown = [html.escape(printable(line[:_LONGEST_TIP])) for line in lines if line]
    wrapping = "pre" if all(len(line) < 100 for line in shown) else "pre-wrap"
    return f"<p style='white-space:{wrapping}'>{'<br>'.join(shown)}</p>" if shown else ""


def sentence(message: str) -> str:
    """One of formatkit's messages as a sentence. A first word such as a name or a path keeps its case."""
    message = printable(message)
    return message[:1].upper() + message[1:] if message.partition(" ")[0].isalpha() else message


def row(*parts: Part, margins: tuple[int, int] = (0, 0), spacing: int = 8) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, margins, spacing)


def column(*parts: Part, margins: tuple[int, int] = (0, 0), spacing: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margins, spacing)


def frame(layout: QLayout, role: str = "") -> QFrame:
    made = QFrame()
    made.setProperty("role", role)
    made.setLayout(layout)
    return made


def bar(*parts: Part) -> QFrame:
    """The strip at the top of a panel."""
    made = frame(row(*parts, margins=(9, 4)), "bar")
    made.setFixedHeight(made.fontMetrics().height() + 21)
    return made


def split(first: QWidget, second: QWidget, percent: int, stacked: bool = False) -> QSplitter:
    """Two widgets side by side or `stacked`, the first with so much of the room until the user drags the line."""
    splitter = QSplitter(handleWidth=1, childrenCollapsible=False)
    splitter.setOrientation(Qt.Orientation.Vertical if stacked else Qt.Orientation.Horizontal)
    for widget in (first, second):
        splitter.addWidget(widget)
    splitter.setSizes([100 * percent, 100 * (100 - percent)])
    return splitter


def switch(text: str, toggled: Callable[[], object], help: str = "") -> QToolButton:
    """A button that stays down."""
    button = tool_button(text, toggled, help)
    button.setCheckable(True)
    return button


def tool_button(text: str, clicked: Callable[[], object] | None = None, help: str = "") -> QToolButton:
    button = named(QToolButton(), help or text, show=bool(help))
    button.setText(text)
    if clicked:
        button.clicked.connect(lambda: clicked())
    return button


def close_button(what: str, close: Callable[[], object]) -> QToolButton:
    button = named(tool_button("", close), f"Close {what}")
    button.setIcon(icon("close"))
    button.setProperty("role", "small")
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button


def on_keys(widget: QWidget, keys: str, act: Callable[[], object]) -> None:
    """Act on these keys while the widget has the focus."""
    shortcut = QShortcut(QKeySequence(keys), widget)
    shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
    shortcut.activated.connect(act)


def entry(placeholder: str, icon_name: str) -> QLineEdit:
    made = named(QLineEdit(placeholderText=placeholder, clearButtonEnabled=True), placeholder)
    made.addAction(icon(icon_name), QLineEdit.ActionPosition.LeadingPosition)
    return made


def refill(layout: QLayout, widgets: list[QWidget]) -> None:
    """Put these widgets in place of a layout's own."""
    while item := layout.takeAt(0):
        if old := item.widget():
            old.hide()
            old.deleteLater()
    for widget in widgets:
        layout.addWidget(widget)


def _filled(layout: QBoxLayout, parts: tuple[Part, ...], margins: tuple[int, int], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(*margins, *margins)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


class Panel(QFrame):
    """Parts from top to bottom, in a border that is lit while one of them has the focus."""

    def show_focus(self, has_it: bool) -> None:
        self.setProperty("focused", has_it)
        self.style().polish(self)
        self.update()

    def fill(self, *parts: Part, focus: QWidget | None = None) -> None:
        self.setProperty("role", "panel")
        self.setLayout(column(*parts))
        if focus:
            self.setFocusProxy(focus)


def light_focus(old: QWidget | None, new: QWidget | None) -> None:
    """For QApplication.focusChanged."""
    for widget, has_it in ((old, False), (new, True)):
        while widget and not isinstance(widget, Panel):
            widget = widget.parentWidget()
        if isinstance(widget, Panel):
            widget.show_focus(has_it)


class Line(QLabel):
    """One line that takes the room there is, and loses its end if that is too little."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)

    def setText(self, text: str) -> None:
        super().setText(printable(text))
        self.setToolTip(tip(text))

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, shown)


class Banner(QFrame):
    """A problem, which stays until it is closed or told that it is over."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "error")
        self._label = label(wrap=True)
        close = tool_button("", lambda: self.tell(""), "Dismiss")
        close.setIcon(icon("close"))
        self.setLayout(row(self._label, close, margins=(10, 4)))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.hide()

    @property
    def message(self) -> str:
        return self._label.text()

    def tell(self, message: str) -> None:
        self._label.setText(sentence(message[:_LONGEST_TIP]))
        self.setVisible(bool(message))
