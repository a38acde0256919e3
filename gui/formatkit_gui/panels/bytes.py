"""The hex view, under a line that says whose bytes it shows."""

from __future__ import annotations

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox

from formatkit import plural
from formatkit_gui.hexview.entropy_strip import EntropyStrip
from formatkit_gui.hexview.view import HexView
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import Line, Panel, bar, label, named, row

_GROUPS = (1, 2, 4, 8)
_ZOOMS = range(-3, 13)


class BytesPanel(Panel):
    refitted = Signal()

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__()
        self._session = session
        self._preferences = preferences
        self.view = HexView(session)
        self.where = Line("muted")
        self.grouping = named(QComboBox(), "Bytes in a group", show=True)
        self.grouping.addItems([plural(size, "byte") for size in _GROUPS])
        self.grouping.currentIndexChanged.connect(self._regroup)
        self.grouping.setCurrentText(preferences.text("grouping"))
        self._zoom = 0
        self.view.zoomed.connect(self.zoom)
        self.zoom(next((points for points in _ZOOMS if str(points) == preferences.text("zoom")), 0))
        top = bar(label("Bytes", "heading"), self.where, self.grouping)
        self.entropy = None if session.input.source.process else EntropyStrip(session, self.view)
        self.fill(top, row(self.view, *filter(None, [self.entropy]), self.view.scroll_bar, spacing=0), focus=self.view)
        session.selection.changed.connect(self._say_where)
        self._say_where()

    def width_for(self, columns: int) -> int:
        beside = self.view.scroll_bar.sizeHint().width() + (self.entropy.width() if self.entropy else 0)
        return self.view.width_for(columns) + beside + 2 * self.frameWidth() + 2

    def zoom(self, steps: int | None) -> None:
        """In or out by so many points; with None, back to the usual size."""
        self._zoom = 0 if steps is None else min(max(self._zoom + steps, _ZOOMS[0]), _ZOOMS[-1])
        self._preferences.store("zoom", str(self._zoom))
        self.view.set_zoom(self._zoom)
        self.refitted.emit()

    def _regroup(self, index: int) -> None:
        self._preferences.store("grouping", self.grouping.currentText())
        self.view.set_group(_GROUPS[index])
        self.refitted.emit()

    def _say_where(self) -> None:
        space = self._session.selection.space
        region = space.memory.region_at(self._session.selection.cursor)
        own_name = space.member or (space.memory.name if space is not self._session.spaces.main else "")
        self.where.setText(own_name or ("  ".join(filter(None, (region.label, region.permissions))) if region else ""))
