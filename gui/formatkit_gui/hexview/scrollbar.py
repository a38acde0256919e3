"""A scroll bar for more rows than Qt's 32 bits can count, with the user's marks along it."""

from __future__ import annotations

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractSlider, QScrollBar

from formatkit_gui.state.session import Session
from formatkit_gui.widgets.guard import guarded
from formatkit_gui.widgets.theme import colours

_MOST_STEPS = 1 << 30
_MOST_TICKS = 300


class SpaceScrollBar(QScrollBar):
    """It holds no position of its own. `dragged` gives an address, and `stepped` a number of rows."""

    dragged = Signal(object)
    stepped = Signal(int)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._steps = 1
        self._following = False
        self.actionTriggered.connect(self._act)
        self.valueChanged.connect(self._drag)
        for signal in (session.watches.changed, session.bookmarks_changed, session.findings.changed):
            signal.connect(self.update)

    def follow(self, top: int, width: int, lines: int, all_fits: bool) -> None:
        space_map = self._session.selection.space.map
        self._steps = min(_MOST_STEPS, max(-(-space_map.size // width), lines + 1))
        self._following = True
        self.setRange(0, 0 if all_fits else self._steps - lines)
        self.setPageStep(lines)
        if not self.isSliderDown():
            self.setValue(round(space_map.fraction(top) * self._steps))
        self._following = False

    def ticks(self) -> list[tuple[float, str]]:
        """How far along the bar each mark lies, and its colour."""
        session, look = self._session, colours()
        space = session.selection.space
        bookmarks = [mark for mark in session.marks.bookmarks if space.input and mark.member == space.member]
        findings = session.findings.placed_in(space)[:_MOST_TICKS]
        places = [(finding.damage_at or 0, look.of_severity(finding.severity)) for finding in findings]
        places += [
            (mark.address, mark.colour) for mark in (*bookmarks, *(w.mark for w in session.watches.within(space)))
        ]
        return [(space.map.fraction(address), colour) for address, colour in places]

    @guarded
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            for fraction, colour in self.ticks():
                painter.fillRect(QRectF(0, fraction * (self.height() - 3), self.width(), 3), QColor(colour))

    def _act(self, action: int) -> None:
        kind, page = QAbstractSlider.SliderAction, self.pageStep()
        steps = {kind.SliderSingleStepAdd: 1, kind.SliderSingleStepSub: -1}
        steps |= {kind.SliderPageStepAdd: page, kind.SliderPageStepSub: -page}
        if rows := steps.get(kind(action)):
            self.setSliderPosition(self.value())
            self.stepped.emit(rows)

    def _drag(self, value: int) -> None:
        if not self._following:
            space_map = self._session.selection.space.map
            ends = {self.maximum(): space_map.last, 0: space_map.first}
            self.dragged.emit(ends.get(value, space_map.address_at(value / self._steps)))
