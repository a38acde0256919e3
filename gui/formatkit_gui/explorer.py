"""The tree and the bytes at full height, and beside them a column of panels, of which any may be open together."""

from __future__ import annotations

from collections.abc import Sized
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QSplitter, QToolBar, QWidget

from formatkit import Format, MasterDetail, Sizes, printable
from formatkit_gui.panels.bytes import BytesPanel
from formatkit_gui.panels.find import FindPanel
from formatkit_gui.panels.findings import FindingsPanel
from formatkit_gui.panels.inspector import Inspector
from formatkit_gui.panels.instances import InstancesPanel
from formatkit_gui.panels.marks import BookmarksPanel, WatchesPanel
from formatkit_gui.panels.regions import RegionsPanel
from formatkit_gui.panels.spec_editor import SpecEditor
from formatkit_gui.panels.strings import StringsPanel
from formatkit_gui.panels.tree import TreePanel
from formatkit_gui.panels.views import MasterDetailPanel, SizesPanel, panel_name
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.session import Session
from formatkit_gui.widgets.icons import icon
from formatkit_gui.widgets.parts import close_button, frame, identified, label, row

PANELS = ("instances", "findings", "watches", "find", "bookmarks", "regions", "tree", "bytes", "inspector")

_LAYOUT_VERSION = 2
_SIDE = Qt.DockWidgetArea.LeftDockWidgetArea
# In pixels, for the usual font. Instances, Findings, Watches and Find fit together on a screen of 768.
_TITLE_HEIGHT = 26
_VIEW_HEIGHT = 330
_NARROW_SIDE, _WIDE_SIDE, _SIDE_SHARE = 380, 400, 0.31
_LEAST_TREE, _GUTTERS = 490, 20


class _Side(NamedTuple):
    """A panel of the column, and the least height at which it is of use."""

    panel: QWidget
    title: str
    icon: str
    height: int


class Explorer(QMainWindow):
    """A dump or an archive has one remembered layout. A plain file, which needs no lists at first, has another."""

    def __init__(self, session: Session, preferences: Preferences, parent: QWidget) -> None:
        super().__init__(parent, dockNestingEnabled=True, animated=False)
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setContentsMargins(0, 4, 5, 5)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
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
        self.strings = StringsPanel(session)
        self.bookmarks = BookmarksPanel(session)
        self.regions = RegionsPanel(session)
        self.spec = SpecEditor(session)
        self.inspector = Inspector(session)
        self.tree = TreePanel(session)
        self.bytes = BytesPanel(session, preferences)
        self._middle = _Middle(self.tree, self.bytes)
        self.setCentralWidget(self._middle)
        self._sides = {
            "instances": _Side(self.instances, "Instances", "instances", 170),
            "findings": _Side(self.findings, "Findings", "findings", 70),
            "watches": _Side(self.watches, "Watches", "watch", 150),
            "find": _Side(self.find_panel, "Find", "find", 100),
            "strings": _Side(self.strings, "Strings", "strings", 170),
            "bookmarks": _Side(self.bookmarks, "Bookmarks", "bookmark", 150),
            "regions": _Side(self.regions, "Regions", "regions", 130),
            "spec": _Side(self.spec, "Spec", "spec", _VIEW_HEIGHT),
            "inspector": _Side(self.inspector, "Inspector", "inspector", 150),
        }
        self.docks: dict[str, QDockWidget] = {}
        self._toggles: dict[str, QAction] = {}
        self._used: list[str] = []
        self._rail = identified(QToolBar(movable=False, iconSize=QSize(18, 18)), "rail")
        self._rail.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.addToolBar(Qt.ToolBarArea.LeftToolBarArea, self._rail)
        for name in self._sides:
            self._add_dock(name)
        self._place_docks()
        session.survey.listed.connect(self._add_views)
        for signal in (session.findings.changed, session.watches.changed, session.bookmarks_changed):
            signal.connect(self._count)

    def panel(self, name: str) -> QWidget:
        return {"tree": self.tree, "bytes": self.bytes}.get(name) or self._sides[name].panel

    def reveal(self, name: str, focus: bool = True) -> None:
        """Where the column has no room for one more, those that were opened longest ago close."""
        if dock := self.docks.get(name):
            self._used = [*(each for each in self._used if each != name), name]
            if dock.isHidden():
                self._make_room(name)
                dock.show()
                self._size_docks()
            dock.raise_()
        if focus:
            self.panel(name).setFocus()

    def arrange_for_bytes(self) -> None:
        """For a file with no format, which has strings but neither a table nor a spec yet."""
        for name in ("instances", "spec"):
            self.docks[name].hide()
        self.reveal("strings", focus=False)

    def reset_layout(self) -> None:
        self._place_docks()
        self._size_docks()
        self._middle.fit(by_itself=True)

    def remember_layout(self) -> None:
        if self._arranged:
            self._preferences.store(self._layout_key, self.saveState(_LAYOUT_VERSION))

    def showEvent(self, event: QShowEvent) -> None:
        # Not sooner: sizes are shares of a window that has its own only now.
        if not self._arranged:
            self._arranged = True
            views = [dock for name, dock in self.docks.items() if ":" in name or name == "strings"]
            if self.restoreState(self._preferences.state(self._layout_key), _LAYOUT_VERSION):
                # They may take long, so they wait to be asked for.
                for dock in views:
                    dock.hide()
            else:
                self._size_docks()

    def _add_views(self) -> None:
        for listing in self._session.survey.listings.values():
            for view in listing.format.views:
                if isinstance(view, MasterDetail | Sizes) and panel_name(listing.format, view) not in self._sides:
                    self._add_view(listing.format, view)

    def _add_view(self, format: Format, view: MasterDetail | Sizes) -> None:
        name, title = panel_name(format, view), printable(view.title)
        if isinstance(view, Sizes):
            self._sides[name] = _Side(SizesPanel(self._session, format, view), title, "sizes", _VIEW_HEIGHT)
        else:
            self._sides[name] = _Side(MasterDetailPanel(self._session, format, view), title, "tables", _VIEW_HEIGHT)
        self._add_dock(name, before=self._toggles["findings"]).hide()
        self.splitDockWidget(self.docks["instances"], self.docks[name], Qt.Orientation.Vertical)

    def _add_dock(self, name: str, before: QAction | None = None) -> QDockWidget:
        side = self._sides[name]
        dock = self.docks[name] = identified(QDockWidget(side.title, self), name)
        side.panel.setMinimumSize(1, side.height)
        dock.setWidget(side.panel)
        title, close = label(side.title, "heading"), close_button(side.title, partial(self._close, name))
        dock.setTitleBarWidget(frame(row(title, None, close, margins=(4, 1))))
        dock.windowTitleChanged.connect(title.setText)
        toggle = self._toggles[name] = QAction(icon(side.icon), side.title.replace("&", "&&"), self, checkable=True)
        toggle.triggered.connect(lambda wanted: self.reveal(name) if wanted else self._close(name))
        dock.visibilityChanged.connect(lambda: toggle.setChecked(not dock.isHidden()))
        self._rail.insertAction(before, toggle)  # type: ignore[arg-type,unused-ignore]
        return dock

    def _close(self, name: str) -> None:
        self.docks[name].hide()
        self._size_docks()

    def _in_column(self) -> list[str]:
        shown = ((name, dock) for name, dock in self.docks.items() if not (dock.isHidden() or dock.isFloating()))
        return [name for name, dock in shown if self.dockWidgetArea(dock) == _SIDE]

    def _make_room(self, name: str) -> None:
        """The inspector goes first, and a tall panel takes the place of another."""
        others = sorted(
            self._in_column(), key=lambda each: (each != "inspector", each in self._used and self._used.index(each) + 1)
        )
        if self._sides[name].height == _VIEW_HEIGHT:
            for tall in (
                each for each in list(others) if self._sides[each].height == _VIEW_HEIGHT or each == "instances"
            ):
                others.remove(tall)
                self.docks[tall].hide()
        while others and sum(self._sides[each].height + _TITLE_HEIGHT for each in (name, *others)) > self.height() - 9:
            self.docks[others.pop(0)].hide()

    def _place_docks(self) -> None:
        for name, dock in self.docks.items():
            dock.setFloating(False)
            self.removeDockWidget(dock)
            self.addDockWidget(_SIDE, dock)
            dock.setVisible(name == "inspector" or (name == "instances" and self._has_lists))
        self.addDockWidget(_SIDE, self.docks["inspector"])

    def _size_docks(self) -> None:
        """The inspector has what it needs, and the others share the rest."""
        if not (names := self._in_column()):
            return
        docks, least = (
            [self.docks[name] for name in names],
            [self._sides[name].height + _TITLE_HEIGHT for name in names],
        )
        weights = [height * (0.25 if name == "inspector" else 1) for name, height in zip(names, least, strict=True)]
        spare = max(0, self.height() - sum(least)) / sum(weights)
        heights = [round(height + weight * spare) for height, weight in zip(least, weights, strict=True)]
        self.resizeDocks(docks, heights, Qt.Orientation.Vertical)
        # It gives way to rows of 16 bytes, if that is enough for them.
        spare_width = self.width() - self._rail.sizeHint().width() - self.bytes.width_for(16) - _LEAST_TREE - _GUTTERS
        share = max(_WIDE_SIDE, round(_SIDE_SHARE * self.width()))
        width = _NARROW_SIDE if names == ["inspector"] else spare_width if _WIDE_SIDE <= spare_width < share else share
        self.resizeDocks(docks[:1], [width], Qt.Orientation.Horizontal)

    def _count(self) -> None:
        session = self._session
        counted: dict[str, Sized] = {
            "findings": session.findings.all,
            "watches": session.watches.all,
            "bookmarks": session.marks.bookmarks,
        }
        for name, things in counted.items():
            self.docks[name].setWindowTitle(f"{name.title()} ({len(things):,})" if things else name.title())


class _Middle(QSplitter):
    """The bytes have rows of 16 if that leaves the tree enough, and else of 8, until the user drags the line."""

    def __init__(self, tree: TreePanel, bytes: BytesPanel) -> None:
        super().__init__(handleWidth=5, childrenCollapsible=False)
        self.setObjectName("middle")
        self._bytes = bytes
        self._by_itself = True
        self.addWidget(tree)
        self.addWidget(bytes)
        self.splitterMoved.connect(lambda: setattr(self, "_by_itself", False))
        bytes.refitted.connect(self.fit)

    def fit(self, by_itself: bool = False) -> None:
        self._by_itself |= by_itself
        if self._by_itself:
            wide, narrow = (self._bytes.width_for(columns) for columns in (16, 8))
            width = wide if self.width() - wide >= _LEAST_TREE else narrow
            self.setSizes([self.width() - self.handleWidth() - width, width])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit()
