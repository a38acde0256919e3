"""The menus and the tool bar, built from the commands."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QDialog, QMenu, QToolBar, QToolButton

from formatkit import __version__, printable
from formatkit_gui.commands import COMMANDS, MENUS, OTHER_KEYS, RECENT, THEME, Command
from formatkit_gui.jobs import Jobs
from formatkit_gui.state.request import Request
from formatkit_gui.widgets.icons import icon
from formatkit_gui.widgets.parts import column, entry, frame, on_keys, row
from formatkit_gui.widgets.rows import Heading, ListView
from formatkit_gui.widgets.suggestions import Suggestions
from formatkit_gui.widgets.theme import THEMES, apply_theme
from formatkit_gui.workspace import Workspace

if TYPE_CHECKING:
    from formatkit_gui.window import Window

_TOOLS = (
    {"open": "Open"},
    {"overview": "Overview", "explore": "Explore"},
    {"back": "", "forward": ""},
    {"decode": "Decode as…", "find": "Find", "watch": "Watch", "bookmark": "Bookmark"},
    {"compare": "Compare"},
)
_ON_BOTH = (
    "follow",
    "pointers",
    "decode",
    "watch",
    "bookmark",
    "copy_hex",
    "copy_text",
    "copy_c",
    "copy_base64",
    "copy_address",
    "save_selection",
)
_ON_TREE = ("array", "edit_value", "expand", "collapse", *_ON_BOTH)
_ON_BYTES = (*_ON_BOTH, "paste")


class Menus(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window = window
        self.actions = {command.name: self._action(command) for command in COMMANDS}
        self.recent = QMenu(RECENT, window)
        self.themes = QMenu(THEME, window)
        self.address = entry("Go to an address or a name (Ctrl+G)", "go")
        self.address.setFixedWidth(290)
        self.address.returnPressed.connect(self._go)
        self.suggestions = Suggestions(self.address, self._completions)
        self.suggestions.taken.connect(self._go)
        self.recent.aboutToShow.connect(self._list_recent)
        self._list_themes()
        self._fill_menu_bar()
        window.addToolBar(self._tool_bar())
        self.update()

    def adopt(self, workspace: Workspace) -> None:
        """Offer the commands in a new workspace's context menus, and follow its state."""
        explorer, session = workspace.explorer, workspace.session
        for panel, names in ((explorer.tree, _ON_TREE), (explorer.bytes.view, _ON_BYTES)):
            panel.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
            panel.addActions([self.actions[name] for name in names])
        explorer.tree.unknown.command_chosen.connect(lambda name: self.actions[name].trigger())
        on_keys(explorer.tree.view, "F2", self.actions["edit_value"].trigger)
        explorer.instances.table.export_menu.addActions([self.actions["export_csv"], self.actions["export_json"]])
        for signal in (workspace.currentChanged, session.navigator.moved, session.bytes_changed):
            signal.connect(self.update)

    def update(self) -> None:
        workspace = self._window.workspace
        enabled = {command.name: workspace is not None for command in COMMANDS if command.on_input}
        enabled |= dict.fromkeys(("go", "compare"), workspace is not None) | {"close": bool(self._window.pages)}
        if workspace:
            navigator, edits = workspace.session.navigator, workspace.session.edits
            enabled |= {"back": bool(navigator.past), "forward": bool(navigator.future)}
            enabled |= {"undo": edits.canUndo(), "redo": edits.canRedo()}
        for name, state in enabled.items():
            self.actions[name].setEnabled(state)
        self.address.setEnabled(workspace is not None)
        self.actions["overview"].setChecked(workspace is not None and workspace.currentWidget() is workspace.overview)
        self.actions["explore"].setChecked(workspace is not None and workspace.currentWidget() is workspace.explorer)

    def ask_address(self) -> None:
        self.address.setFocus()
        self.address.selectAll()

    def show_keys(self) -> None:
        keys = [(command.text.replace("&", "").rstrip("…"), ", ".join(command.keys.split())) for command in COMMANDS]
        table = ListView([Heading("Command", lambda pair: pair[0]), Heading("Keys", lambda pair: pair[1], 20)])
        table.show_rows([*OTHER_KEYS.items(), *(pair for pair in keys if pair[1])])
        dialog = QDialog(self._window)
        dialog.setWindowTitle(f"Keys of formatkit {__version__}")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setLayout(column(table))
        dialog.resize(500, 620)
        dialog.show()

    def _action(self, command: Command) -> QAction:
        action = QAction(command.text, self._window, checkable=command.checkable)
        action.setShortcuts([QKeySequence(keys) for keys in command.keys.split()])
        name = command.text.replace("&", "")
        action.setToolTip(f"{name} ({command.keys.split()[0]})" if command.keys else name)
        action.triggered.connect(lambda: self._run(command))
        return action

    def _run(self, command: Command) -> None:
        if command.on_window:
            command.on_window(self._window)
        elif command.on_input and (workspace := self._window.workspace):
            workspace.session.attempt(partial(command.on_input, workspace))
        self.update()

    def _go(self) -> None:
        if (workspace := self._window.workspace) and self.address.text().strip():
            self._window.banner.tell("")
            workspace.session.attempt(partial(workspace.go_to, self.address.text()))

    def _completions(self, text: str) -> tuple[Jobs, Callable[[], list[str]]] | None:
        workspace, text = self._window.workspace, text.strip()
        if workspace is None or len(text) < 2 or text[0] in "0123456789+-":
            return None
        return workspace.jobs, partial(workspace.completions, text)

    def _fill_menu_bar(self) -> None:
        submenus = {RECENT: self.recent, THEME: self.themes}
        for title, entries in MENUS.items():
            menu = self._window.menuBar().addMenu(title)
            for each in entries:
                if isinstance(each, Command):
                    menu.addAction(self.actions[each.name])
                elif each in submenus:
                    menu.addMenu(submenus[each])
                else:
                    menu.addSeparator()

    def _tool_bar(self) -> QToolBar:
        tools = QToolBar("Tools", movable=False, iconSize=QSize(16, 16))
        tools.toggleViewAction().setVisible(False)
        for position, group in enumerate(_TOOLS):
            if position:
                tools.addSeparator()
            for name, text in group.items():
                action = self.actions[name]
                action.setIcon(icon(name))
                action.setIconText(f" {text}")
                action.setIconVisibleInMenu(False)
                tools.addAction(action)
                if text and isinstance(button := tools.widgetForAction(action), QToolButton):
                    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        tools.addWidget(frame(row(None, self.address)))
        return tools

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._window.preferences.recent():
            self.recent.addAction(printable(path).replace("&", "&&"), partial(self._window.open, Request(path)))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _list_themes(self) -> None:
        group = QActionGroup(self)
        for name in THEMES:
            action = group.addAction(self.themes.addAction(f"&{name.title()}", partial(self._set_theme, name)))
            action.setCheckable(True)
            action.setChecked(name == self._window.preferences.text("theme", THEMES[0]))

    def _set_theme(self, name: str) -> None:
        self._window.preferences.store("theme", name)
        apply_theme(name)
