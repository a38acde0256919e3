"""Every command, with its place in the menus and its keys."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from formatkit_gui.explorer import PANELS
from formatkit_gui.workspace import Workspace

if TYPE_CHECKING:
    from formatkit_gui.window import Window


@dataclass(frozen=True)
class Command:
    """It acts on the window or, needing an open input, on its workspace. `keys` are parted by spaces."""

    name: str
    text: str
    keys: str = ""
    on_input: Callable[[Workspace], object] | None = None
    on_window: Callable[[Window], object] | None = None
    checkable: bool = False


def _reveal(panel: str, workspace: Workspace) -> None:
    workspace.reveal(panel)


RECENT, THEME, LINE = "Open &Recent", "&Theme", "-"

MENUS: dict[str, list[Command | str]] = {
    "&File": [
        Command("open", "&Open…", "Ctrl+O", on_window=lambda w: w.ask_to_open()),
        Command("open_folder", "Open &Folder…", "Ctrl+Shift+O", on_window=lambda w: w.ask_to_open(folder=True)),
        Command("open_other", "Open &Process or Hex…", on_window=lambda w: w.ask_for_location()),
        Command("sample", "Open the Sa&mple", on_window=lambda w: w.open_sample()),
        RECENT,
        LINE,
        Command("read_again", "Scan A&gain", "F5 Ctrl+R", lambda w: w.session.read_again()),
        Command("save_as", "Save &As…", "Ctrl+Shift+S", Workspace.save_as),
        Command("export_csv", "Export Table as &CSV…", "Ctrl+E", lambda w: w.export_table("csv")),
        Command("export_json", "Export Table as &JSON Lines…", "Ctrl+Shift+E", lambda w: w.export_table("jsonl")),
        Command("export_tree", "Export &Tree as JSON…", "", Workspace.export_tree),
        LINE,
        Command("close", "C&lose", "Ctrl+W", on_window=lambda w: w.close_input()),
        Command("quit", "&Quit", "Ctrl+Q", on_window=lambda w: w.close()),
    ],
    "&Edit": [
        Command("undo", "&Undo Edit", "Ctrl+Z", lambda w: w.session.edits.undo()),
        Command("redo", "&Redo Edit", "Ctrl+Shift+Z Ctrl+Y", lambda w: w.session.edits.redo()),
        LINE,
        Command("copy_hex", "Copy as &Hex", "Ctrl+Shift+C", lambda w: w.copy(w.session.selection.as_hex())),
        Command("copy_text", "Copy as &Text", "Ctrl+Alt+C", lambda w: w.copy(w.session.selection.as_text())),
        Command("copy_address", "Copy &Address", "Ctrl+Shift+A", lambda w: w.copy(hex(w.session.selection.start))),
        LINE,
        Command("decode", "&Decode Here As…", "Ctrl+D", Workspace.decode_as),
        Command("watch", "Add &Watch…", "F9", lambda w: w.explorer.watches.ask_to_add()),
        Command("bookmark", "Add &Bookmark…", "Ctrl+B", lambda w: w.explorer.bookmarks.ask_to_add()),
    ],
    "&Search": [
        Command("find", "&Find in the Bytes…", "Ctrl+F", Workspace.find_bytes),
        Command("next_match", "&Next Match", "F3", lambda w: w.step_through("find", 1)),
        Command("last_match", "&Previous Match", "Shift+F3", lambda w: w.step_through("find", -1)),
        Command("pointers", "Find Pointers to &Here", "Shift+F12", Workspace.find_pointers),
        LINE,
        Command("search_tree", "Search the &Tree", "Ctrl+Shift+F", Workspace.search_tree),
        Command("filter", "Filter the Tab&le", "Ctrl+L", Workspace.filter_table),
        Command(
            "sort",
            "&Sort by the Current Column",
            "Ctrl+Shift+L",
            lambda w: w.explorer.instances.table.sort_by_current_column(),
        ),
        LINE,
        Command("cancel", "&Cancel Running Work", "Esc", on_window=lambda w: w.jobs.cancel()),
    ],
    "&Go": [
        Command("back", "&Back", "Alt+Left", lambda w: w.session.navigator.back()),
        Command("forward", "&Forward", "Alt+Right", lambda w: w.session.navigator.forward()),
        LINE,
        Command("go", "&Go to Address…", "Ctrl+G", on_window=lambda w: w.menus.ask_address()),
        Command("follow", "Follow &Link or Pointer", "F12", Workspace.follow),
        Command("next_finding", "&Next Finding", "F8", lambda w: w.step_through("findings", 1)),
        Command("last_finding", "&Previous Finding", "Shift+F8", lambda w: w.step_through("findings", -1)),
    ],
    "&View": [
        Command("overview", "&Overview", "Ctrl+0", Workspace.show_overview, checkable=True),
        Command("explore", "&Explore", "", Workspace.explore, checkable=True),
        LINE,
        *(
            Command(f"show_{name}", name.title(), f"Ctrl+{n}", partial(_reveal, name))
            for n, name in enumerate(PANELS, 1)
        ),
        LINE,
        Command("unlock", "&Move Panels", on_window=lambda w: w.menus.apply_unlock(), checkable=True),
        Command("reset_layout", "&Reset Layout", "", lambda w: w.explorer.reset_layout()),
        THEME,
        Command("full_screen", "&Full Screen", "F11", on_window=lambda w: w.toggle_full_screen()),
    ],
    "&Help": [Command("keys", "&Keys", "F1", on_window=lambda w: w.menus.show_keys())],
}

COMMANDS = [entry for entries in MENUS.values() for entry in entries if isinstance(entry, Command)]

OTHER_KEYS = {
    "Tree: follow a link, or open a node": "Enter",
    "Tree search: next, previous match": "Enter, Shift+Enter",
    "Bytes: decode what is at the cursor": "Enter",
    "Bytes: select": "Shift+arrows",
    "Bytes: select the region": "Ctrl+A",
    "Bytes: edit": "0 to 9, a to f",
    "Copy the bytes, value or row": "Ctrl+C",
    "Watch or bookmark: change, remove": "F2, Del",
}
