"""Watches, bookmarks and notes."""

import json
import re
import time
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from formatkit import InputError
from formatkit_gui.panels.tree_model import ADDRESS
from formatkit_gui.state.marks import COLOURS
from formatkit_gui.state.watches import HITS_KEPT
from tests.support.dumps_jvm import running_jvm
from tests.support.hotspot_app import App
from tests.support.viewer_parcels import BASE, FAR, Parcel, Running, at


def hits(user):
    return [[kind, address, value, by] for _, value, _, by, kind, address, _ in user.cells(user.panels.watches.log)]


def marks_file(user):
    (file,) = user.window.preferences.marks_folder.iterdir()
    return file


def test_a_watch_on_a_node_is_named_coloured_and_drawn(user):
    user.click_node("flags")
    user.press("F9")
    user.type("the flags")
    user.choose(user.dialog.colour, "Green")
    user.press("Return")
    assert user.cells(user.panels.watches.list)[0][:2] == ["the flags", "0x10004:2"]
    assert ["load", "0x10004", "0x9805", "parcel > flags"] in hits(user)
    assert COLOURS["green"] in user.colours_of(BASE + 5)
    assert COLOURS["green"] not in user.colours_of(BASE + 9)
    assert COLOURS["green"] in [colour for _, colour in user.hex.scroll_bar.ticks()]
    badged = [index for index in user.nodes() if index.siblingAtColumn(ADDRESS).data(Qt.ItemDataRole.DecorationRole)]
    assert [index.data() for index in badged] == ["parcel", "flags", "kind", "mode", "weight"]


def test_loads_and_stores_are_told_apart_and_a_hit_leads_to_its_bytes(start, core):
    user = start().open(core, "parcel", BASE, watches=[(BASE + 4, 2)], patches=[(BASE + 5, b"\x07")])
    assert hits(user)[-1] == ["store", "0x10005", "0x05 → 0x07", "your edit"]
    tips = [user.node(path).data(Qt.ItemDataRole.ToolTipRole) for path in ("flags.kind", "flags.weight")]
    assert [("load" in tip, "store" in tip) for tip in tips] == [(True, False), (True, True)]
    user.go_to(hex(FAR))
    user.press("Ctrl+3")
    user.click_on("Stores only")
    user.click_row(user.panels.watches.log, 0)
    assert (len(hits(user)), user.selected) == (1, (BASE + 5, 1))


def test_the_log_is_bounded_and_a_repaint_adds_nothing(start, core):
    user = start().open(core, "parcel", BASE, watches=[(BASE + 0x800, 2), (at(5), 1)])
    user.hex.repaint()
    user.wait()
    assert hits(user) == []
    for value in range(HITS_KEPT + 50):
        user.session.input.memory.set(BASE + 0x800, 16, value)
    user.wait()
    assert user.panels.watches.log.model().rowCount() == HITS_KEPT
    assert user.cells(user.panels.watches.list)[0][3] == f"{HITS_KEPT + 50:,}"
    user.press("Ctrl+3")
    user.click_on("Clear")
    assert hits(user) == []


def test_a_watch_is_changed_and_removed_by_key(start, core):
    user = start().open(core, "parcel", BASE, watches=[(BASE, 1)])
    user.press("Ctrl+3", "Down", "F2")
    user.fill(user.dialog.length, "0")
    user.press("Return")
    assert "at least one byte" in user.dialog.complaint.text()
    user.fill(user.dialog.length, "4")
    user.press("Return")
    assert [(watch.address, watch.size) for watch in user.session.input.memory.watches] == [(BASE, 4)]
    user.press("Ctrl+3", "Del")
    assert user.session.input.memory.watches == ()


def test_a_live_process_is_polled_and_its_change_is_shown(start):
    user = start(Parcel(), process := Running()).open("running:", "parcel", BASE, watches=[(BASE + 16, 4)])
    process.data[19] += 1
    user.until(lambda: user.node_cells("size")[1] == "301")
    assert ["store", "0x10010", "0x0000012c → 0x0000012d", "process"] in hits(user)
    assert not user.window.preferences.marks_folder.exists()
    user.session.input.memory.unmap(BASE)
    user.until(lambda: user.window.banner.message.startswith("The process has ended; what is shown is as of"))


def test_watches_bookmarks_and_notes_are_kept_for_each_input(user, start, core, tmp_path):
    user.click_byte(at(1) + 1)
    user.press("Shift+Right", "F9", "Return", "Ctrl+B")
    user.type("second")
    user.fill(user.dialog.note, "look again")
    user.press("Return")
    user.click(user.panels.bookmarks.notes.viewport())
    user.type("it was the pears")
    user = start().open(core)
    assert json.loads(marks_file(user).read_text())["version"] == 1
    assert [(watch.address, watch.size) for watch in user.session.input.memory.watches] == [(at(1) + 1, 2)]
    user.press("Ctrl+5")
    assert user.cells(user.panels.bookmarks.list) == [["second", "0x10021:2", "look again"]]
    assert user.panels.bookmarks.notes.toPlainText() == "it was the pears"
    user.click_row(user.panels.bookmarks.list, 0)
    assert (user.path, user.selected) == ("header.magic", (at(1) + 1, 2))
    (other := tmp_path / "other.core").write_bytes(core.read_bytes())
    assert user.open(other).panels.bookmarks.list.model().rowCount() == 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:20],
        lambda text: "[]",
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace('"size": 32', '"size": -1'),
    ],
)
def test_an_unreadable_file_of_marks_is_set_aside_and_reported(user, core, spoil):
    user.press("Ctrl+B", "Return")
    file = marks_file(user)
    file.write_text(spoiled := spoil(file.read_text()))
    user.open(core, "parcel", BASE)
    aside = marks_file(user)
    assert f"set aside as {aside}" in user.window.banner.message
    user.press("Ctrl+B", "Return")
    assert aside.read_text() == spoiled
    assert len(json.loads(file.read_text())["bookmarks"]) == 1


def test_bytes_that_change_faster_than_they_are_decoded_still_reach_the_tree(start):
    class Sluggish(Parcel):
        columns = ()

        def decode(self, input, at, options):
            root = super().decode(input, at, options)
            if root["size"].value != 300:
                process.data[19] += 1
                time.sleep(0.5)
            return root

    user = start(Sluggish(), process := Running()).open("running:", "parcel", BASE, watches=[(BASE + 16, 4)])
    process.data[19] += 1
    user.until(lambda: user.node_cells("size")[1] != "300")


def test_two_windows_on_one_input_keep_each_others_marks(start, core):
    first = start().open(core, "parcel", BASE)
    second = start(beside=True).open(core, "parcel", at(1))
    for user, name in ((first, "one"), (second, "two")):
        user.activate()
        user.press("F9", "Return", "Ctrl+B")
        user.type(name, then="Return")
        user.panels.bookmarks.notes.appendPlainText(f"of {name}")
    for user in (first, second):
        user.until(lambda user=user: len(user.panels.bookmarks.list.rows) == 2)
    second.panels.bookmarks.remove(next(mark for mark in second.panels.bookmarks.list.rows if mark.name == "one"))
    user = start().open(core)
    assert [mark.name for mark in user.session.marks.bookmarks] == ["two"]
    assert sorted(mark.address for mark in user.session.marks.watches) == [BASE, at(1)]
    assert {"of one", "of two"} <= set(user.session.marks.notes.splitlines())


def test_notes_that_are_being_typed_do_not_overwrite_another_windows(start, core):
    first, second = start().open(core), start(beside=True).open(core)
    first.panels.bookmarks.notes.appendPlainText("of one")
    first.panels.bookmarks.save_notes()
    second.panels.bookmarks.notes.appendPlainText("of two")
    second.session.set_bookmarks([])
    second.panels.bookmarks.save_notes()
    assert start().open(core).session.marks.notes.splitlines() == ["of two", "of one"]


def test_the_marks_of_the_first_release_open(user, start, core):
    user.press("Ctrl+B", "Return")
    file = marks_file(user)
    user = start()
    file.write_text((Path(__file__).parents[2] / "data" / "version-1.marks.json").read_text())
    user.open(core)
    assert user.cells(user.panels.bookmarks.list) == [["second", "0x10021:2", "look again"]]
    assert ([each.mark.name for each in user.session.watches.all], user.session.marks.notes) == (["flags"], "pears")


def test_typing_a_byte_is_one_store_and_the_same_byte_none(start, core):
    user = start().open(core, "parcel", BASE, watches=[(BASE + 5, 1)])
    user.click_byte(BASE + 5)
    user.type("05", then="Left")
    user.type("07")
    assert [hit for hit in hits(user) if hit[0] == "store"] == [["store", "0x10005", "0x05 → 0x07", "your edit"]]


def test_the_log_names_the_field_of_a_hotspot_profile(start, tmp_path):
    user = start(installed=True).open(App().save(tmp_path / "core"), "hotspot.receiver")
    user.press("F9", "Return")
    path = user.path
    user.until(lambda: any(row[2].startswith(path) for row in user.cells(user.panels.watches.log)))
    assert path.startswith("records[")


def test_a_live_process_logs_only_its_stores_each_with_time_and_field(start):
    user = start(Parcel(), process := Running()).open("running:", "parcel", BASE, watches=[(BASE + 16, 4)])
    for size in ("301", "302"):
        process.data[19] += 1
        user.until(lambda size=size: user.node_cells("size")[1] == size)
    user.until(lambda: [row[2] for row in user.cells(user.panels.watches.log)] == ["size in parcel number 0"] * 2)
    assert re.fullmatch(r"\d\d:\d\d:\d\d", user.cells(user.panels.watches.log)[0][0])
    assert user.texts().count("as of ") == 2


def test_a_live_tree_stays_where_it_was_scrolled_to(start):
    user = start(Parcel(), process := Running()).open("running:", "parcel", BASE, watches=[(BASE + 16, 4)])
    user.tree.setMaximumHeight(150)
    user.click_node("header")
    bar = user.tree.verticalScrollBar()
    bar.setValue(scrolled := bar.maximum())
    process.data[19] += 1
    user.until(lambda: user.node_cells("size")[1] == "301")
    user.wait()
    assert bar.value() == scrolled > 0


def test_a_jvm_that_has_exited_is_not_called_damaged(start, tmp_path):
    with running_jvm(tmp_path) as jvm:
        user = start(installed=True).open(jvm.location, "hotspot.klass")
        rows = user.table.model.rowCount()
    user.until(lambda: "has ended" in user.window.banner.message)
    user.press("F5")
    assert ("damaged" in user.texts(), user.table.model.rowCount()) == (False, rows)
    user.session.input.memory.drop_cache()
    with pytest.raises(InputError, match="the process has ended"):
        user.session.input.list("hotspot.klass")
