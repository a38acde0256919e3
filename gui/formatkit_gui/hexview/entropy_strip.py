"""The whole file at a glance, beside its bytes: the wider the strip, the more random they are there."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QShowEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from formatkit import byte_count
from formatkit_gui.hexview.view import HexView
from formatkit_gui.state import entropy
from formatkit_gui.state.entropy import MOST_BITS, Entropy
from formatkit_gui.state.session import Session
from formatkit_gui.timers import delayed
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.parts import tip
from formatkit_gui.widgets.theme import colours, faded

_WIDTH, _MARGIN = 30, 3
_LEAST_MARKER = 4
_MS_AFTER_AN_EDIT = 600
# Text and code lie below it, and what is packed or encrypted above.
_BITS_OF_PACKED = 7


class EntropyStrip(QWidget):
    """It is for a space that is one run of bytes. A dump has none, and so pays nothing."""

    def __init__(self, session: Session, view: HexView) -> None:
        super().__init__(accessibleName="Entropy")
        self.setFixedWidth(_WIDTH)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._session = session
        self._view = view
        self._entropy: Entropy | None = None
        self._asked: tuple[object, int] = None, 0
        self._picture: tuple[object, QPixmap] | None = None
        soon = delayed(_MS_AFTER_AN_EDIT, self._measure, self)
        session.bytes_changed.connect(lambda: soon.start())
        session.selection.sought.connect(self._follow_space)
        view.scrolled.connect(lambda: self.update())

    def describe(self, y: float) -> list[str]:
        """What hovering says."""
        if self._entropy is None:
            return []
        block, bits = self._entropy.block_at(self._address_at(y))
        is_sampled = len(block) > self._entropy.sample
        return [
            f"Entropy: {bits:.2f} of {MOST_BITS} bits a byte",
            f"{byte_count(len(block))} from {block.start:#x}",
            f"By a sample of {byte_count(self._entropy.sample)}" if is_sampled else "",
        ]

    def marker(self) -> QRectF:
        """Around what the hex view shows."""
        whole, view = self._whole, self._view
        top = max(0, view.top - whole.start) / len(whole) * self.height()
        height = max(_LEAST_MARKER, len(view.rows()) * view.cells.width / len(whole) * self.height())
        return QRectF(0, min(top, self.height() - _LEAST_MARKER), self.width(), height) & QRectF(self.rect())

    def showEvent(self, event: QShowEvent) -> None:
        self._measure()

    @guarded
    def paintEvent(self, event: QPaintEvent) -> None:
        look = colours()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(look.window))
            if self._entropy:
                painter.drawPixmap(0, 0, self._bars(self._entropy))
            if self._entropy and self.marker().height() < self.height():
                painter.setPen(QColor(look.text))
                painter.setBrush(faded(look.text, 0.12))
                painter.drawRect(self.marker().adjusted(0, 0, -1, -1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._entropy and event.buttons() & Qt.MouseButton.LeftButton:
            selection = self._session.selection
            selection.jump(selection.space, self._address_at(event.position().y()))
            self._session.navigator.follow_cursor()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._view.wheelEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), tip(*self.describe(event.pos().y())), self)
            return True
        return super().event(event)

    @property
    def _whole(self) -> range:
        return self._entropy.whole if self._entropy else range(0)

    def _address_at(self, y: float) -> int:
        whole = self._whole
        return whole[min(max(0, int(y / self.height() * len(whole))), len(whole) - 1)]

    def _follow_space(self) -> None:
        if self._session.selection.space is not self._asked[0]:
            self._take(None)
            self._measure()

    def _measure(self) -> None:
        space = self._session.selection.space
        if self.isVisible() and self._asked != (asked := (space, space.memory.generation)):
            self._asked = asked
            self._session.jobs.drop("entropy")
            if size := space.memory.present(space.map.first):
                work = partial(entropy.measure, space.memory, range(space.map.first, space.map.first + size))
                self._session.jobs.run("entropy", work, self._take)

    def _take(self, measured: Entropy | None) -> None:
        self._entropy, self._picture = measured, None
        self.update()

    def _bars(self, measured: Entropy) -> QPixmap:
        """Kept, since every step of scrolling paints the strip."""
        look, ratio = colours(), self.devicePixelRatioF()
        subject = look, self.size(), ratio
        if self._picture and self._picture[0] == subject:
            return self._picture[1]
        picture = QPixmap(self.size() * ratio)
        picture.setDevicePixelRatio(ratio)
        picture.fill(Qt.GlobalColor.transparent)
        room = self.width() - 2 * _MARGIN
        plain, packed = faded(look.accent, 0.7), QColor(look.random)
        with QPainter(picture) as painter:
            for y in range(self.height()):
                _, bits = measured.block_at(self._address_at(y))
                bar = QRectF(_MARGIN, y, max(1, room * bits / MOST_BITS), 1)
                painter.fillRect(bar, packed if bits >= _BITS_OF_PACKED else plain)
        self._picture = subject, picture
        return picture
