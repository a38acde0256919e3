"""The docked panels: lists of things to look at on top, and below them the tree, the bytes and the inspector."""

from __future__ import annotations

from collections.abc import Sized
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

from formatkit_gui.panels.bytes import BytesPanel
from formatkit_gui.panels.find import FindPanel
from formatkit_gui.panels.findings import FindingsPanel
from formatkit_gui.panels.inspector import Inspector
from formatkit_gui.panels.instances import InstancesPanel
from formatkit_gui.panels.marks import BookmarksPanel, WatchesPanel
from formatkit_gui.panels.regions import RegionsPanel
from formatkit_gui.panels.tree import TreePanel
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.session import Session

LISTS = ("instances", "findings", "watches", "find", "bookmarks", "regions")
PANELS = (*LISTS, "tree", "bytes", "inspector")

_LAYOUT_VERSION = 1


class Explorer(QMainWindow):
    """A dump or an archive has one remembered layout. A plain file, which needs no lists at first, has another."""

    def __init__(self, session: Session, preferences: Preferences, parent: QWidget) -> None:
        super().__init__(parent, dockNestingEnabled=True, animated=False)
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setContentsMargins(5, 0, 5, 5)
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self._session = session
        self._preferences = preferences
        source = session.input.source
        self._has_lists = session.request.scan and bool(source.process or source.archive)
        self._layout_key = "layout/dump" if self._has_lists else "layout/file"
        self._arranged = False
        self.instances = InstancesPanel(session)
        self.findings = FindingsPanel(session)
        self.watches = WatchesPanel(session)
        self.find_panel = FindPanel(session)
        self.bookmarks = BookmarksPanel(session)
        self.regions = RegionsPanel(session)
        self.tree = TreePanel(session)
        self.bytes = BytesPanel(session, preferences)
        self.inspector = Inspector(session)
        lists = self.instances, self.findings, self.watches, self.find_panel, self.bookmarks, self.regions
        panels = (*lists, self.tree, self.bytes, self.inspector)
        self.docks = {name: _dock(name, panel, self) for name, panel in zip(PANELS, panels, strict=True)}
        self.unlock(False)
        self._place_docks()
        for signal in (session.findings.changed, session.watches.changed, session.bookmarks_changed):
            signal.connect(self._count)

    def reveal(self, name: str, focus: bool = True) -> None:
        dock = self.docks[name]
        if name in LISTS and all(self.docks[each].isHidden() for each in LISTS):
            for each in LISTS:
                self.docks[each].show()
            self._size_docks()
        dock.show()
        dock.raise_()
        if focus and (panel := dock.widget()):
            panel.setFocus()

    def unlock(self, unlocked: bool) -> None:
        """Give the docks title bars, by which they can be moved, floated and closed."""
        for dock in self.docks.values():
            if old := dock.titleBarWidget():
                old.deleteLater()
            dock.setTitleBarWidget(None if unlocked or dock.isFloating() else QWidget())  # type: ignore[arg-type]

    def reset_layout(self) -> None:
        self._place_docks()
        self._size_docks()

    def remember_layout(self) -> None:
        if self._arranged:
            self._preferences.store(self._layout_key, self.saveState(_LAYOUT_VERSION))

    def showEvent(self, event: QShowEvent) -> None:
        # Not sooner: sizes are shares of a window that has its own only now.
        if not self._arranged:
            self._arranged = True
            if self.restoreState(self._preferences.state(self._layout_key), _LAYOUT_VERSION):
                self.unlock(False)
            else:
                self._size_docks()

    def _place_docks(self) -> None:
        docks, area, direction = self.docks, Qt.DockWidgetArea.TopDockWidgetArea, Qt.Orientation
        for dock in docks.values():
            dock.setFloating(False)
            self.removeDockWidget(dock)
        self.addDockWidget(area, docks["instances"])
        self.splitDockWidget(docks["instances"], docks["tree"], direction.Vertical)
        self.splitDockWidget(docks["tree"], docks["bytes"], direction.Horizontal)
        self.splitDockWidget(docks["bytes"], docks["inspector"], direction.Vertical)
        for first, second in pairwise(LISTS):
            self.tabifyDockWidget(docks[first], docks[second])
        for name, dock in docks.items():
            dock.setVisible(self._has_lists or name not in LISTS)
        docks["instances"].raise_()

    def _size_docks(self) -> None:
        docks, unit = self.docks, self.fontMetrics().height()
        hex_width = min(self.width() // 2, self.bytes.view.width_for(16) + 16)
        lists = 0 if docks["instances"].isHidden() else self.height() * 3 // 10
        inspector = 15 * unit
        self.resizeDocks(
            [docks["tree"], docks["bytes"]], [self.width() - hex_width - 15, hex_width], Qt.Orientation.Horizontal
        )
        below = self.height() - lists - (2 * unit + 12) * bool(lists) - 5
        self.resizeDocks([docks["instances"], docks["tree"]], [lists or 1, below], Qt.Orientation.Vertical)
        self.resizeDocks(
            [docks["bytes"], docks["inspector"]], [below - inspector - 5, inspector], Qt.Orientation.Vertical
        )

    def _count(self) -> None:
        session = self._session
        counted: dict[str, Sized] = {
            "findings": session.findings.all,
            "watches": session.watches.all,
            "bookmarks": session.marks.bookmarks,
        }
        for name, things in counted.items():
            self.docks[name].setWindowTitle(f"{name.title()} ({len(things):,})" if things else name.title())


def _dock(name: str, panel: QWidget, parent: QWidget) -> QDockWidget:
    dock = QDockWidget(name.title(), parent)
    dock.setObjectName(name)
    dock.setWidget(panel)
    return dock
