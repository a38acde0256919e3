"""Several inputs, what closing one would lose, and inputs that change."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import formatkit
from formatkit_gui.widgets.theme import LIGHT
from tests.support.hotspot_app import App
from tests.support.viewer_parcels import BASE, at, parcel_bytes

CLASS_FILE = Path(__file__).parents[1] / "data" / "Frames.class"


@pytest.fixture
def edited(user):
    user.click_byte(BASE + 19)
    user.type("2d")
    return user


@pytest.fixture
def pair(start, tmp_path):
    """Two files of parcels. In the later, the second is heavier, and there is one more byte."""
    later = bytearray(parcel_bytes() + b"!")
    later[32 + 19] = 21
    (tmp_path / "old").write_bytes(parcel_bytes())
    (tmp_path / "new").write_bytes(later)
    user = start().open(tmp_path / "old", "parcel", at(1), keywords={"base": BASE, "endian": "big"})
    user.press("Ctrl+K")
    user.name_file(tmp_path / "new")
    return user


@pytest.mark.parametrize("keys", ["Ctrl+W", "Ctrl+Q"])
def test_closing_asks_before_it_drops_edits(edited, keys):
    edited.press(keys)
    assert "1 edited byte of post office.core" in edited.dialog.text()
    edited.answer("Cancel")
    assert edited.node_cells("size")[1] == "301"
    edited.activate()
    edited.window.menus.actions["close"].trigger()
    edited.answer("Discard")
    assert edited.window.welcome.isVisible()


def test_edits_that_were_saved_or_undone_are_not_asked_about(edited, tmp_path):
    edited.press("Ctrl+Z")
    assert edited.window.workspace.unsaved() == []
    edited.press("Ctrl+Y", "Ctrl+W")
    edited.answer("Save…")
    edited.name_file(tmp_path / "copy")
    edited.press("Ctrl+W")
    assert edited.window.welcome.isVisible()
    assert formatkit.open(tmp_path / "copy").memory.u32(BASE + 16) == 301


def test_another_file_gets_a_tab_and_the_first_keeps_its_edits(edited, core, tmp_path):
    (other := tmp_path / "a & b").write_bytes(core.read_bytes())
    edited.open(other, "parcel", BASE)
    assert (edited.window.tabs.count(), edited.node_cells("size")[1]) == (2, "300")
    edited.press("Ctrl+PgUp")
    assert (edited.window.windowTitle(), edited.node_cells("size")[1]) == ("post office.core — formatkit", "301")
    edited.open(core)
    edited.answer("Discard")
    assert [page.title for page in edited.window.pages] == ["post office.core", "a & b"]
    assert (edited.window.tabs.currentIndex(), edited.session.input.memory.edits()) == (0, [])


def test_a_file_that_was_rewritten_has_its_new_size_after_f5(start, tmp_path):
    (file := tmp_path / "bytes").write_bytes(parcel_bytes()[:32])
    user = start().open(file, "parcel", 0, keywords={"endian": "big"})
    file.write_bytes(parcel_bytes()[32:96])
    user.press("F5")
    assert (user.session.input.memory.present(0), user.node_cells("size")[1], user.window.tabs.count()) == (64, "20", 1)


def test_a_gap_has_no_value_for_bytes_that_are_gone(tmp_path):
    (spec := tmp_path / "one.ksy").write_text("meta: {id: one}\nseq: [{id: first, type: u1}]\n")
    (file := tmp_path / "bytes").write_bytes(b"abcdefgh")
    with formatkit.open(file) as input:
        assert input.decode(str(spec))["_gap0"].value == b"bcdefgh"
        os.truncate(file, 4)
        input.memory.drop_cache()
        assert input.decode(str(spec))["_gap0"].value is None


def test_the_table_of_a_jar_follows_an_edit_of_a_member(start, tmp_path):
    with zipfile.ZipFile(jar := tmp_path / "a.jar", "w") as archive:
        archive.write(CLASS_FILE, "Frames.class")
    user = start(installed=True).open(jar, "classfile")
    position = [column.name for column in user.table.model.sheet.columns].index("major_version")
    user.click_byte(7)
    user.type("37")
    assert "from before the edit" in user.table.tally.text() or user.cells(user.table.view)[0][position] == "55"
    user.until(lambda: user.cells(user.table.view)[0][position] == "55")
    assert user.node_cells("major_version")[1] == "55"


def test_the_open_dialog_takes_a_base_and_a_byte_order(start, tmp_path):
    (tmp_path / "raw").write_bytes(parcel_bytes())
    user = start()
    user.press("Ctrl+Alt+O")
    user.type(str(tmp_path / "raw"))
    user.fill(user.dialog.base, "0x10000")
    user.choose(user.dialog.endian, "Big-endian")
    user.press("Return")
    assert user.session.input.memory.u32(BASE + 16) == 300


def test_what_a_message_advises_can_be_supplied(start, tmp_path):
    user = start(installed=True).open(App().save(tmp_path / "core"))
    user.session.survey.info.warnings.append("perhaps after a crash; --hs-err FILE would tell")
    user.session.survey.described.emit()
    user.click_on("Supply the files…")
    user.fill(user.dialog.hs_err, str(tmp_path / "hs_err.log"))
    user.fill(user.dialog.sysroot, str(tmp_path))
    user.press("Return")
    settings = user.session.input.settings
    assert (settings.hs_err, settings.sysroots, user.window.tabs.count()) == (tmp_path / "hs_err.log", (tmp_path,), 1)


def test_a_process_is_picked_from_a_list(start):
    command = [sys.executable, "-c", "print(flush=True); input()", f"picked-{os.getpid()}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        user = start()
        user.press("Alt+F", "P")
        user.type(command[-1], then="Return")
        assert user.session.input.source.process.pid == process.pid
        process.kill()


def test_two_inputs_are_compared_by_their_bytes(pair):
    page = pair.window.page
    assert pair.cells(page.list) == [["0x10033", "1", "14", "15"], ["0x11000", "1", "absent", "21"]]
    pair.click_row(page.list, 0)
    assert [session.selection.start for session in page.sessions] == [at(1) + 19] * 2
    page.views[0].scroll_to(BASE + 0x400)
    assert page.views[1].top == BASE + 0x400


def test_differing_bytes_are_marked(pair):
    view = pair.window.page.views[1]
    pair.window.page.sessions[1].selection.jump(pair.window.page.sessions[1].spaces.main, BASE)
    papers = [
        view.grab(view.byte_rect(at(1) + offset).toRect()).toImage().pixelColor(1, 1).name() for offset in (18, 19)
    ]
    assert (papers[0] in LIGHT.tints, papers[1] in LIGHT.tints) == (True, False)


def test_two_inputs_are_compared_by_their_trees_and_tables(pair):
    page = pair.window.page
    page.mode.setCurrentIndex(1)
    pair.wait()
    assert pair.cells(page.list) == [["changed", "size", "20", "21"]]
    page.mode.setCurrentIndex(2)
    pair.wait()
    assert [row[:2] for row in pair.cells(page.list)] == [["changed", "size 20 → 21"]]
    pair.choose(page.group, "Group by label")
    assert pair.cells(page.list)[0][:4] == ["changed", "pears", "0", "1"]


def test_a_comparison_closes_with_one_of_its_inputs(pair):
    pair.press("Ctrl+PgUp", "Ctrl+W")
    assert [page.title for page in pair.window.pages] == ["old"]
