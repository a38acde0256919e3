"""Every command, with its place in the menus and its keys."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from formatkit_gui.explorer import PANELS
from formatkit_gui.state import values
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


def _copy_as(spell: Callable[[bytes], str], workspace: Workspace) -> None:
    workspace.copy(spell(workspace.session.selection.as_bytes()))


RECENT, THEME, LINE = "Open &Recent", "&Theme", "-"

MENUS: dict[str, list[Command | str]] = {
    "&File": [
        Command("open", "&Open…", "Ctrl+O", on_window=lambda w: w.ask_to_open()),
        Command("open_folder", "Open &Folder…", "Ctrl+Shift+O", on_window=lambda w: w.ask_to_open(folder=True)),
        Command(
            "options",
            "Open &with Options (--sysroot, --hs-err)…",
            "Ctrl+Alt+O",
            on_window=lambda w: w.ask_for_options(),
        ),
        Command("process", "Open &Process…", on_window=lambda w: w.ask_for_process()),
        Command("sample", "Open the Sa&mple", on_window=lambda w: w.open_sample()),
        RECENT,
        LINE,
        Command("read_again", "Scan A&gain", "F5 Ctrl+R", lambda w: w.session.read_again()),
        Command("compare", "Compare wit&h…", "Ctrl+K", on_window=lambda w: w.ask_to_compare()),
        LINE,
        Command("open_spec", "&Decode with a Spec…", "", Workspace.open_spec),
        Command("new_spec", "&New Spec…", "Ctrl+N", Workspace.new_spec),
        Command("save_spec", "Sa&ve the Spec", "Ctrl+S", lambda w: w.explorer.spec.save()),
        Command("add_spec", "Add a Spec to the Li&brary…", on_window=lambda w: w.ask_to_add_specs()),
        Command("add_specs", "Add a Folder of Specs to the Librar&y…", on_window=lambda w: w.ask_to_add_specs(True)),
        LINE,
        Command("save_selection", "Save the &Selected Bytes…", "", Workspace.save_selection),
        Command("save_as", "Save &As…", "Ctrl+Shift+S", Workspace.save_as),
        Command("export_csv", "Export Table as &CSV…", "Ctrl+E", lambda w: w.export_table("csv")),
        Command("export_json", "Export Table as &JSON Lines…", "Ctrl+Shift+E", lambda w: w.export_table("jsonl")),
        Command("export_tree", "Export &Tree as JSON…", "", Workspace.export_tree),
        LINE,
        Command("close", "C&lose", "Ctrl+W", on_window=lambda w: w.close_page()),
        Command("quit", "&Quit", "Ctrl+Q", on_window=lambda w: w.close()),
    ],
    "&Edit": [
        Command("undo", "&Undo Edit", "Ctrl+Z", lambda w: w.session.edits.undo()),
        Command("redo", "&Redo Edit", "Ctrl+Shift+Z Ctrl+Y", lambda w: w.session.edits.redo()),
        LINE,
        Command("copy_hex", "Copy as &Hex", "Ctrl+Shift+C", lambda w: w.copy(w.session.selection.as_hex())),
        Command("copy_text", "Copy as &Text", "Ctrl+Alt+C", lambda w: w.copy(w.session.selection.as_text())),
        Command("copy_c", "Copy as a &C Array", "", partial(_copy_as, values.as_c_array)),
        Command("copy_base64", "Copy as Base&64", "", partial(_copy_as, values.as_base64)),
        Command("copy_address", "Copy &Address", "Ctrl+Shift+A", lambda w: w.copy(hex(w.session.selection.start))),
        LINE,
        Command("paste", "&Paste over the Bytes", "Ctrl+V", lambda w: w.explorer.bytes.view.paste()),
        Command("edit_value", "Edit the &Value…", "Ctrl+Return", Workspace.edit_value),
        Command("column", "Type in the &Other Column", "F4", lambda w: w.explorer.bytes.view.switch_column()),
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
        Command("go", "&Go to an Address or a Name…", "Ctrl+G", on_window=lambda w: w.menus.ask_address()),
        Command("follow", "Follow &Link or Pointer", "F12", Workspace.follow),
        Command("next_finding", "&Next Finding", "F8", lambda w: w.step_through("findings", 1)),
        Command("last_finding", "&Previous Finding", "Shift+F8", lambda w: w.step_through("findings", -1)),
        LINE,
        Command("next_tab", "Next &Tab", "Ctrl+PgDown", on_window=lambda w: w.step_tabs(1)),
        Command("last_tab", "Previous T&ab", "Ctrl+PgUp", on_window=lambda w: w.step_tabs(-1)),
    ],
    "&View": [
        Command("overview", "&Overview", "Ctrl+0", Workspace.show_overview, checkable=True),
        Command("explore", "&Explore", "", Workspace.explore, checkable=True),
        LINE,
        *(
            Command(f"show_{name}", name.title(), f"Ctrl+{n}", partial(_reveal, name))
            for n, name in enumerate(PANELS, 1)
        ),
        Command("show_strings", "Strings", "Ctrl+Shift+T", partial(_reveal, "strings")),
        Command("show_spec", "Spec", "Ctrl+Shift+K", partial(_reveal, "spec")),
        LINE,
        Command("array", "Array as a Ta&ble", "Ctrl+T", Workspace.show_array),
        Command("expand", "E&xpand All", "Ctrl+]", lambda w: w.explorer.tree.view.expand_all()),
        Command("collapse", "&Collapse All", "Ctrl+[", lambda w: w.explorer.tree.view.collapse_all()),
        Command("in_hex", "Numbers in &Hex", "Ctrl+H", lambda w: w.explorer.tree.in_hex.click()),
        Command("zoom_in", "Zoom &In", "Ctrl+= Ctrl++", lambda w: w.explorer.bytes.zoom(1)),
        Command("zoom_out", "Zoom O&ut", "Ctrl+-", lambda w: w.explorer.bytes.zoom(-1)),
        Command("zoom_back", "Usual Si&ze", "", lambda w: w.explorer.bytes.zoom(None)),
        LINE,
        Command("reset_layout", "&Reset Layout", "", lambda w: w.explorer.reset_layout()),
        THEME,
        Command("full_screen", "&Full Screen", "F11", on_window=lambda w: w.toggle_full_screen()),
    ],
    "&Help": [Command("keys", "&Keys", "F1", on_window=lambda w: w.menus.show_keys())],
}

COMMANDS = [entry for entries in MENUS.values() for entry in entries if isinstance(entry, Command)]

OTHER_KEYS = {
    "Tree: follow a link, or open a node": "Enter",
    "Tree: edit a value": "F2",
    "Tree search: next, previous match": "Enter, Shift+Enter",
    "Bytes: decode what is at the cursor": "Enter",
    "Bytes: select": "Shift+arrows",
    "Bytes: select the region": "Ctrl+A",
    "Bytes: edit": "0 to 9, a to f; in the text column, any text",
    "Copy the bytes, value or row": "Ctrl+C",
    "Watch or bookmark: change, remove": "F2, Del",
}
