"""The window: it opens and closes inputs, each in a tab, and leaves the rest to a workspace for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QCloseEvent, QCursor, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QStackedWidget, QTabBar, QWidget

import formatkit
from formatkit import Registry, printable
from formatkit_gui.comparison import Comparison
from formatkit_gui.jobs import Jobs
from formatkit_gui.library import Addition, add_specs
from formatkit_gui.menus import Menus
from formatkit_gui.panels.open_forms import OptionsForm, ProcessForm
from formatkit_gui.panels.status import StatusBar
from formatkit_gui.panels.welcome import Welcome
from formatkit_gui.preferences import Preferences
from formatkit_gui.right_of_way import right_of_way
from formatkit_gui.state.request import Request, Target, is_spec
from formatkit_gui.state.session import Session, open_spaces
from formatkit_gui.state.spaces import Spaces
from formatkit_gui.widgets.forms import SPECS, ask_before_losing, ask_path
from formatkit_gui.widgets.icons import icon
from formatkit_gui.widgets.parts import Banner, close_button, column, frame, identified, light_focus, tip
from formatkit_gui.widgets.theme import apply_theme
from formatkit_gui.workspace import Workspace

Page = Workspace | Comparison

_SECONDS_TO_CLEAN_UP = 1.0
_USUAL_SIZE = QSize(1600, 960)
# For the window's own title bar and borders.
_FRAME = QSize(16, 48)


class Window(QMainWindow):
    def __init__(self, registry: Registry, preferences: Preferences) -> None:
        self.preferences = preferences
        self._apply_theme()
        super().__init__()
        self.setWindowTitle("formatkit")
        self.setWindowIcon(icon("explore"))
        self.setAcceptDrops(True)
        self._registry = registry
        self.pages: list[Page] = []
        self._asks_before_closing = True
        self.jobs: Jobs = Jobs(self)
        self.banner = Banner()
        self.welcome = Welcome()
        self.status = StatusBar(self.jobs)
        self.tabs = identified(QTabBar(autoHide=True, expanding=False), "inputs")
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.welcome)
        self.setCentralWidget(frame(column(self.tabs, self.banner, self._stack)))
        self.setStatusBar(self.status)
        self.menus: Menus = Menus(self)
        self.jobs.failed.connect(self.banner.tell)
        self.jobs.cancelled.connect(lambda: self.status.note("cancelled"))
        self.tabs.currentChanged.connect(self._show_page)
        self.welcome.open_chosen.connect(self.ask_to_open)
        self.welcome.sample_chosen.connect(self.open_sample)
        self.welcome.recent_chosen.connect(lambda path: self.open(Request(path)))
        self._show_page()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        if isinstance(app := QApplication.instance(), QApplication):
            app.focusChanged.connect(self._focus_moved)
        if not self.restoreGeometry(preferences.state("geometry")):
            self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize() - _FRAME))

    @property
    def page(self) -> Page | None:
        return self.pages[self.tabs.currentIndex()] if self.pages and self.tabs.count() else None

    @property
    def workspace(self) -> Workspace | None:
        return self.page if isinstance(self.page, Workspace) else None

    @property
    def workspaces(self) -> list[Workspace]:
        return [page for page in self.pages if isinstance(page, Workspace)]

    def open(self, request: Request, then: Callable[[Workspace], object] | None = None) -> None:
        """In a new tab or, if it is open already, in its own. What is open stays so until that has worked."""

        def show(spaces: Spaces) -> None:
            workspace = self._add_workspace(request, spaces)
            if old in self.pages:
                self._take_place_of(old, workspace)
            workspace.start()
            if then:
                then(workspace)

        def start() -> None:
            self.jobs.drop("open")
            opening = partial(open_spaces, request, self._registry)
            self.jobs.run("open", opening, show, label=f"Opening {request.title}")

        old = next((each for each in self.workspaces if each.session.request.is_of_same_input(request)), None)
        self._once_nothing_is_lost([old] if old else [], start)

    def open_sample(self) -> None:
        self.open(Request(str(formatkit.sample_path())))

    def ask_to_open(self, folder: bool = False) -> None:
        near = self.workspace.session.request.path if self.workspace else None
        ask_path(self, "Open", lambda path: self._take(str(path)), near=near, folder=folder)

    def ask_for_options(self) -> None:
        OptionsForm(self, self.workspace.as_it_stands() if self.workspace else None, self.open).open()

    def ask_for_process(self) -> None:
        ProcessForm(self, self.open).open()

    def ask_to_add_specs(self, folder: bool = False) -> None:
        """To the user's library. The open files are then recognised anew."""
        request = self.workspace.session.request if self.workspace else Request("")

        def add(path: Path) -> None:
            work = partial(add_specs, path, request.import_dirs, self._registry)
            self.jobs.run(f"add {path}", work, self._take_addition, label="Adding specs")

        near = request.path if self.workspace else None
        ask_path(self, "Add to the library", add, near=near, folder=folder, kinds="" if folder else SPECS)

    def ask_to_compare(self) -> None:
        """With another tab, or with a file. The tab that was opened first is the old side."""
        if (own := self.workspace) is None:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for other in self.workspaces:
            if other is not own:
                menu.addAction(printable(other.title).replace("&", "&&"), partial(self.compare, own, other))
        if menu.isEmpty():
            self._ask_for_second(own)
        else:
            menu.addAction("Another file…", partial(self._ask_for_second, own))
            menu.popup(QCursor.pos() if self.underMouse() else self.mapToGlobal(self.rect().center()))

    def compare(self, one: Workspace, other: Workspace) -> None:
        if one is not other and one in self.pages:
            old, new = sorted((one, other), key=self.pages.index)
            self._add_page(Comparison(old.session, new.session, self.jobs.scope()))

    def close_page(self, page: Page | None = None) -> None:
        if page := page or self.page:
            self._once_nothing_is_lost([page] if isinstance(page, Workspace) else [], partial(self._remove, page))

    def close_at_once(self) -> None:
        """Without asking about unsaved work."""
        self._asks_before_closing = False
        self.close()

    def step_tabs(self, step: int) -> None:
        if self.pages:
            self.tabs.setCurrentIndex((self.tabs.currentIndex() + step) % len(self.pages))

    def toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self._take(next(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()))

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return super().event(event)
        with right_of_way():
            return super().event(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._asks_before_closing and any(each.unsaved() for each in self.workspaces):
            event.ignore()
            self._once_nothing_is_lost(self.workspaces, self.close_at_once)
            return
        self.jobs.drop_all(_SECONDS_TO_CLEAN_UP)
        for page in self.pages[::-1]:
            self._remove(page, _SECONDS_TO_CLEAN_UP)
        self.preferences.store("geometry", self.saveGeometry())
        self.preferences.flush()

    def _once_nothing_is_lost(self, workspaces: list[Workspace], go_on: Callable[[], object]) -> None:
        """After saving, the user gives the command again."""
        if not (unsaved := [each for each in workspaces if each.unsaved()]):
            go_on()
            return
        self.tabs.setCurrentIndex(self.pages.index(first := unsaved[0]))
        lost = [what for each in unsaved for what in each.unsaved()]
        ask_before_losing(self, lost, go_on, partial(first.session.attempt, first.save_unsaved))

    def _ask_for_second(self, own: Workspace) -> None:
        """It is opened, and decoded, as the first is."""
        first = own.as_it_stands()
        is_whole = not (own.session.input.source.process or own.session.input.source.archive)
        model = (
            replace(first, watches=())
            if is_whole
            else Request("", keywords={"sysroots": first.keywords.get("sysroots", ())})
        )
        then = partial(self.compare, own)
        ask_path(
            self, "Compare with", lambda path: self.open(replace(model, location=str(path)), then), near=first.path
        )

    def _take_addition(self, addition: Addition) -> None:
        self.status.note(addition.note)
        self.banner.tell(addition.problem)
        for each in self.workspaces if addition.note else ():
            each.recognise_again()

    def _take(self, path: str) -> None:
        """A spec is applied at the cursor of the open input. Anything else is opened."""
        if self.workspace and is_spec(path):
            selection = self.workspace.session.selection
            self.workspace.session.navigator.show(Target(path, selection.cursor, member=selection.space.member))
        else:
            self.open(Request(path))

    def _add_workspace(self, request: Request, spaces: Spaces) -> Workspace:
        # A second session on one input reads the marks and the layout that the first has saved.
        for each in self.workspaces:
            each.save_state()
        session = Session(request, spaces, self.jobs.scope(), self.preferences.marks_folder, self)
        workspace = Workspace(session, self.preferences, self._stack)
        session.problem.connect(self.banner.tell)
        session.note.connect(self.status.note)
        session.file_changed.connect(lambda: self.open(workspace.as_it_stands()))
        workspace.options_wanted.connect(self.ask_for_options)
        self.status.addWidget(workspace.status)
        self.menus.adopt(workspace)
        self._add_page(workspace)
        if path := request.path:
            self.preferences.add_recent(str(path))
        return workspace

    def _add_page(self, page: Page) -> None:
        self.pages.append(page)
        self._stack.addWidget(page)
        index = self.tabs.addTab(printable(page.title).replace("&", "&&"))
        close = close_button(page.title, partial(self.close_page, page))
        # Before PySide 6.9, setTabButton leaves the button to Python, which would free it.
        close.setParent(self.tabs)
        self.tabs.setTabButton(index, QTabBar.ButtonPosition.RightSide, close)
        self.tabs.setTabToolTip(index, tip(page.session.request.location if isinstance(page, Workspace) else ""))
        self.tabs.setCurrentIndex(index)

    def _take_place_of(self, old: Workspace, new: Workspace) -> None:
        place = self.pages.index(old)
        self.tabs.moveTab(self.pages.index(new), place)
        self.pages.remove(new)
        self.pages.insert(place, new)
        self._remove(old)
        self._show_page()

    def _remove(self, page: Page, grace: float = 0) -> None:
        if page not in self.pages:
            return
        self.jobs.end_scope(page.jobs, grace)
        if isinstance(page, Workspace):
            for other in self.pages[::-1]:
                if isinstance(other, Comparison) and page.session in other.sessions:
                    self._remove(other)
            page.close_input()
            self.status.removeWidget(page.status)
            page.status.deleteLater()
            page.session.deleteLater()
        index = self.pages.index(page)
        del self.pages[index]
        self.tabs.removeTab(index)
        self._stack.removeWidget(page)
        page.deleteLater()
        self._show_page()

    def _show_page(self) -> None:
        page = self.page if self.tabs.count() == len(self.pages) else None
        self._stack.setCurrentWidget(page or self.welcome)
        for each in self.pages:
            each.jobs.in_sight = each is page
            if isinstance(each, Workspace):
                each.status.setVisible(each is page)
        self.setWindowTitle(f"{printable(page.title)} — formatkit" if page else "formatkit")
        self.banner.tell("; ".join(map(str, self._registry.problems)))
        if page is None:
            self.welcome.show_recent(self.preferences.recent())
        self.menus.update()

    def _focus_moved(self, old: QWidget | None, new: QWidget | None) -> None:
        light_focus(old, new)

    def _apply_theme(self) -> None:
        apply_theme(self.preferences.text("theme"))
