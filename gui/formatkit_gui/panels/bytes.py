"""The hex view, under a line that says whose bytes it shows."""

from __future__ import annotations

from PySide6.QtWidgets import QComboBox

from formatkit import plural
from formatkit_gui.hexview.view import HexView
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.parts import Line, Panel, bar, label, named, row

_GROUPS = (1, 2, 4, 8)


class BytesPanel(Panel):
    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__()
        self._session = session
        self._preferences = preferences
        self.view = HexView(session)
        self.where = Line("muted")
        self.grouping = named(QComboBox(), "Bytes in a group")
        self.grouping.addItems([plural(size, "byte") for size in _GROUPS])
        self.grouping.currentIndexChanged.connect(self._regroup)
        self.grouping.setCurrentText(preferences.text("grouping"))
        top = bar(label("Bytes", "heading"), self.where, label("Group", "muted"), self.grouping)
        self.fill(top, row(self.view, self.view.scroll_bar, spacing=0), focus=self.view)
        session.selection.changed.connect(self._say_where)
        self._say_where()

    def _regroup(self, index: int) -> None:
        self._preferences.store("grouping", self.grouping.currentText())
        self.view.set_group(_GROUPS[index])

    def _say_where(self) -> None:
        space = self._session.selection.space
        region = space.memory.region_at(self._session.selection.cursor)
        own_name = space.member or (space.memory.name if space is not self._session.spaces.main else "")
        self.where.setText(own_name or ("  ".join(filter(None, (region.label, region.permissions))) if region else ""))
