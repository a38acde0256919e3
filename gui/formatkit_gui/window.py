"""The window: it opens and closes inputs, and leaves the rest to a workspace for each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QLineEdit, QMainWindow, QStackedWidget, QWidget

import formatkit
from formatkit import Registry, UsageError, printable
from formatkit_gui.jobs import Jobs
from formatkit_gui.menus import Menus
from formatkit_gui.panels.status import StatusBar
from formatkit_gui.panels.welcome import Welcome
from formatkit_gui.preferences import Preferences
from formatkit_gui.state.request import Request, Target, is_spec
from formatkit_gui.state.session import Session, open_spaces
from formatkit_gui.state.spaces import Spaces
from formatkit_gui.widgets.forms import Form, ask_path
from formatkit_gui.widgets.icons import icon
from formatkit_gui.widgets.parts import Banner, column, frame, label
from formatkit_gui.widgets.theme import apply_theme
from formatkit_gui.workspace import Workspace

_SECONDS_TO_CLEAN_UP = 1.0


class Window(QMainWindow):
    def __init__(self, registry: Registry, preferences: Preferences) -> None:
        self.preferences = preferences
        self._apply_theme()
        super().__init__()
        self.setWindowTitle("formatkit")
        self.setWindowIcon(icon("explore"))
        self.setAcceptDrops(True)
        self._registry = registry
        self.workspace: Workspace | None = None
        self.jobs: Jobs = Jobs(self)
        self.banner = Banner()
        self.welcome = Welcome()
        self.status = StatusBar(self.jobs)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(frame(column(self.banner, self._pages)))
        self.setStatusBar(self.status)
        self.menus: Menus = Menus(self)
        self.jobs.failed.connect(self.banner.tell)
        self.jobs.cancelled.connect(lambda: self.status.note("cancelled"))
        self.welcome.open_chosen.connect(self.ask_to_open)
        self.welcome.sample_chosen.connect(self.open_sample)
        self.welcome.recent_chosen.connect(lambda path: self.open(Request(path)))
        self.welcome.show_recent(preferences.recent())
        self.banner.tell("; ".join(map(str, registry.problems)))
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        if not self.restoreGeometry(preferences.state("geometry")):
            self.resize(1280, 800)

    def open(self, request: Request) -> None:
        """What is open stays so until the new input can take its place."""
        self.jobs.drop("open")
        opening = partial(open_spaces, request, self._registry)
        self.jobs.run("open", opening, partial(self._show, request), label=f"Opening {request.title}")

    def open_sample(self) -> None:
        self.open(Request(str(formatkit.sample_path())))

    def ask_to_open(self, folder: bool = False) -> None:
        near = self.workspace.session.request.path if self.workspace else None
        ask_path(self, "Open", lambda path: self._take(str(path)), near=near, folder=folder)

    def ask_for_location(self) -> None:
        _LocationForm(self, lambda location: self.open(Request(location))).open()

    def close_input(self) -> None:
        if workspace := self.workspace:
            self.workspace = None
            self.jobs.drop_all()
            workspace.close_input()
            self.status.removeWidget(workspace.status)
            self._pages.removeWidget(workspace)
            for part in (workspace.status, workspace, workspace.session):
                part.deleteLater()
            self.setWindowTitle("formatkit")
            self.banner.tell("")
            self.welcome.show_recent(self.preferences.recent())
            self.menus.update()

    def toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self._take(next(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.jobs.drop_all(_SECONDS_TO_CLEAN_UP)
        self.close_input()
        self.preferences.store("geometry", self.saveGeometry())
        self.preferences.flush()

    def _take(self, path: str) -> None:
        """A spec is applied at the cursor of the open input. Anything else is opened."""
        if self.workspace and is_spec(path):
            selection = self.workspace.session.selection
            self.workspace.session.navigator.show(Target(path, selection.cursor, member=selection.space.member))
        else:
            self.open(Request(path))

    def _show(self, request: Request, spaces: Spaces) -> None:
        self.close_input()
        self.banner.tell("; ".join(map(str, self._registry.problems)))
        session = Session(request, spaces, self.jobs, self.preferences.marks_folder, self)
        session.problem.connect(self.banner.tell)
        session.note.connect(self.status.note)
        self.workspace = workspace = Workspace(session, self.preferences, self._pages)
        self._pages.addWidget(workspace)
        self._pages.setCurrentWidget(workspace)
        self.status.addWidget(workspace.status)
        self.menus.adopt(workspace)
        self.setWindowTitle(f"{printable(request.title)} — formatkit")
        if path := request.path:
            self.preferences.add_recent(str(path))
        workspace.start()

    def _apply_theme(self) -> None:
        apply_theme(self.preferences.text("theme"))


class _LocationForm(Form):
    def __init__(self, parent: QWidget, then: Callable[[str], object]) -> None:
        super().__init__(parent, "Open a process or pasted bytes", "Open")
        self._then = then
        self._location = QLineEdit(placeholderText="pid:1234 or hex:cafebabe", maxLength=1 << 24)
        self.fields.addRow("&Input", self._location)
        self.fields.addRow("", label("A process is only read, and keeps running.", "muted"))
        self._location.setFocus()

    def submit(self) -> None:
        if (location := self._location.text().strip()) in ("", "-"):
            raise UsageError("write pid: and the number of a process, or hex: and some digits")
        self._then(location)
