import json
import os

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from tests.support.viewer_parcels import BASE, DAMAGED, Ruler, at

SPEC = """\
meta: {id: pair, endian: be}
seq:
  - {id: head, type: head}
  - {id: tail, type: u2}
types:
  head:
    seq:
%s      - {id: second, type: u1}
"""


def is_marked(index):
    return index.data(Qt.ItemDataRole.DecorationRole) is not None


def test_a_node_shows_its_name_value_meaning_address_and_size(user, qtmodeltester):
    assert user.node_cells("size") == ["size", "300", "300 g", "0x10010", "4"]
    assert user.node_cells("flags.mode") == ["mode", "2", "", "0x10004", "2 bits"]
    qtmodeltester.check(user.tree.model())


def test_selection_runs_both_ways(user):
    user.click_node("next")
    assert user.selected == (BASE + 8, 8)
    user.press("Down")
    assert user.selected == (BASE + 16, 4)
    user.click_byte(BASE + 25)
    assert (user.path, user.selected) == ("label", (BASE + 20, 12))
    user.click_byte(BASE + 5)
    assert (user.path, user.selected) == ("flags", (BASE + 4, 2))
    user.click_byte(at(1))
    assert (user.path, user.selected) == (None, (at(1), 1))


def test_links_are_followed_with_back_and_forward(user):
    user.click_node("next", double=True)
    assert user.selected == (at(1), 32)
    user.click_node("next")
    user.press("Return")
    assert user.selected == (at(2), 32)
    user.press("Alt+Left", "Alt+Left")
    assert (user.path, user.selected) == ("next", (BASE + 8, 8))
    assert not user.window.menus.actions["back"].isEnabled()
    user.press("Alt+Right")
    assert user.node_cells("label")[1] == '"pears"'


def test_search_reaches_collapsed_nodes(user):
    user.click_node("header", double=True)
    assert not user.tree.isExpanded(user.node("header"))
    user.press("Ctrl+Shift+F")
    user.type("SEAL", then="Return")
    assert user.path == "header.check"
    user.fill(user.panels.tree.search.entry, "[1")
    user.press("Return", "Return")
    assert (user.path, user.panels.tree.search.tally.text()) == ("slots[10]", "2 of 7")
    user.press("Shift+Return", "Shift+Return")
    assert user.path == "slots[15]"
    user.fill(user.panels.tree.search.entry, "zebra")
    user.press("Return")
    assert user.panels.tree.search.tally.text() == "No match"


def test_a_finding_leads_to_its_bytes_and_marks_its_ancestors(user):
    user.press("Ctrl+2")
    user.click_row(user.panels.findings.list, 0)
    assert (user.path, user.selected) == ("header.magic", (DAMAGED + 2, 1))
    marked = [user.tree.items.item_at(index).path for index in user.nodes() if is_marked(index)]
    assert marked == ["", "header", "header.magic"]
    assert "Expected: PRCL\nFound: PRXL" in user.panels.findings.detail.toPlainText()
    user.press("Alt+Left", "F8")
    assert user.selected == (DAMAGED + 2, 1)


def test_sixteen_million_elements_are_bucketed_and_lazy(start, tmp_path):
    (file := tmp_path / "zeros").touch()
    os.truncate(file, 16_000_000)
    user = start(ruler := Ruler()).open(file, "ruler")
    rows = list(user.nodes())[1:]
    assert [(index.data(), is_marked(index)) for index in rows[-2:]] == [
        ("[14000000 … 14999999]", False),
        ("[15000000 … 15999999]", True),
    ]
    user.press("Ctrl+7", "Down", "Right")
    assert user.tree.model().rowCount(rows[0]) == 100
    user.press("Ctrl+8", "Ctrl+End")
    assert user.path == "[15999999]"
    assert len(ruler.made) < 10_000


def test_a_grid_is_clicked_and_keyed(user):
    grid = user.panels.tree.grid
    assert "used 2" in user.texts(grid)
    user.click(grid.view.viewport(), grid.view.cell_rect(9).center())
    assert (user.path, user.selected) == ("slots[9]", (BASE + 6, 1))
    user.press("Left", "Left")
    assert (user.path, user.selected) == ("slots[7]", (BASE + 7, 1))
    user.click_node("slots[2]")
    assert grid.view.current == 2


def test_a_node_in_another_space_shows_its_own_bytes(user):
    user.click_node("mirrored")
    user.press("Ctrl+Alt+C")
    assert QApplication.clipboard().text() == "selppa"
    user.click_byte(2)
    assert user.path == "mirrored"
    user.type("ff")
    assert "made by the format" in user.window.banner.message
    user.click_node("size")
    assert user.hex.byte_rect(BASE + 16)


def test_decode_here_as_has_a_form_for_the_options(user):
    user.click_byte(at(1))
    user.press("Ctrl+D")
    form = user.dialog
    form.editors["unit"].setFocus()
    user.choose(form.editors["unit"], "kg")
    user.fill(form.editors["tare"], "five")
    user.press("Return")
    assert "'five' is not a number" in form.complaint.text()
    user.fill(form.editors["tare"], "5")
    user.press("Return")
    assert user.node_cells("size")[1:4] == ["20", "15 kg", "0x10030"]


def test_a_tree_is_exported(user, tmp_path):
    user.press("Alt+F", "T")
    user.name_file(tmp_path / "tree.json")
    assert json.loads((tmp_path / "tree.json").read_text())["children"][4]["value"] == 300


def test_a_spec_is_reloaded_when_saved_and_keeps_its_place(start, tmp_path):
    (file := tmp_path / "data").write_bytes(b"\1\2\3\4")
    (spec := tmp_path / "pair.ksy").write_text(SPEC % "      - {id: first, type: nonesuch}\n")
    user = start().open(file, str(spec))
    assert "nonesuch" in user.panels.tree.banner.message

    def save(text, done):
        (tmp_path / "new").write_text(text)
        (tmp_path / "new").replace(spec)
        user.until(done)
        user.wait()

    save(SPEC % "", lambda: user.session.navigator.outline)
    user.click_node("head.second")
    save(SPEC % "      - {id: first, type: u1}\n", lambda: user.selected == (1, 1))
    assert user.path == "head.second"
    assert user.node_cells("tail")[1] == str(0x0304)
    save("seq: [", lambda: "pair.ksy" in user.panels.tree.banner.message)
    assert user.path == "head.second"


def test_a_spec_is_applied_at_the_cursor(user, tmp_path):
    (spec := tmp_path / "pair.ksy").write_text(SPEC % "")
    user.click_byte(BASE + 17)
    user.press("Ctrl+D")
    user.click_on("Your own .ksy…")
    user.name_file(spec)
    user.click_on("Decode")
    assert user.node_cells("tail")[1:4] == ["300", "", "0x10012"]
