"""Arrays that are too big to be read at once."""

import threading
import time

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from formatkit.kaitai import adapter
from formatkit.kaitai.deferred import Deferred
from formatkit.kaitai.elements import DeferredElements
from formatkit_gui import app
from formatkit_gui.jobs import checkpoint
from formatkit_gui.panels.tree_model import SIZE, VALUE
from formatkit_gui.state import reading_on, walks
from formatkit_gui.state.request import Request
from formatkit_gui.widgets.theme import LIGHT
from tests.support import viewer_records

COUNT = 15_000
RECORDS = viewer_records.varying_records(COUNT)
TRAILER = b"!!!"
DATA = b"".join(RECORDS) + TRAILER


def at(number):
    return sum(map(len, RECORDS[:number]))


@pytest.fixture
def names(tmp_path, monkeypatch):
    # A file of a size that is quick to test would else be read whole.
    monkeypatch.setattr(adapter, "_GRACE_FACTOR", 0)
    return viewer_records.save(tmp_path, "names", DATA, viewer_records.VARYING_SPEC)


@pytest.fixture
def gate(monkeypatch):
    """Counting and checking in the background wait until it is set."""
    gate = threading.Event()

    def held(work):
        def wait_and_work(outline):
            while not gate.is_set():
                time.sleep(0.005)
                checkpoint()
            return work(outline)

        return wait_and_work

    monkeypatch.setattr(reading_on, "_count", held(reading_on._count))
    monkeypatch.setattr(walks, "damage", held(walks.damage))
    return gate


@pytest.fixture(autouse=True)
def never_on_the_gui_thread(monkeypatch):
    count_to, threads = Deferred.count_to, set()
    monkeypatch.setattr(Deferred, "count_to", lambda *given: threads.add(threading.get_ident()) or count_to(*given))
    yield
    assert threading.get_ident() not in threads


@pytest.fixture
def early(start, gate, names):
    """Someone who has just been shown the first screen."""
    user = start()
    user.window.open(Request(str(names[0]), names[1]))
    user.until(lambda: user.window.workspace and user.session.navigator.outline)
    return user


def test_the_first_screen_works_before_the_count_and_then_gets_it(early, gate):
    user = early
    assert user.node("records", VALUE).data().startswith("at least ")
    assert (user.node("records", SIZE).data(), user.node_cells("records[1].name")[VALUE]) == ("…", '"n1"')
    user.until(lambda: user.hex.describe(at(2)) == ["records[2].id = 2", ""])
    QTest.mouseClick(user.hex, Qt.MouseButton.LeftButton, pos=user.hex.byte_rect(at(12)).center().toPoint())
    user.until(lambda: user.path == "records[12].id")
    assert user.colours_of(at(3)) & set(LIGHT.tints)
    QTest.mouseClick(user.tree.viewport(), Qt.MouseButton.LeftButton, pos=visible(user, "records"))
    gate.set()
    user.wait()
    assert [user.node("records", column).data() for column in (VALUE, SIZE)] == ["15,000 items", f"{at(COUNT):,}"]
    assert (user.path, user.selected) == ("records", (0, at(COUNT)))
    array = user.node("records")
    rows = [user.tree.model().index(row, 0, array).data() for row in range(user.tree.model().rowCount(array))]
    assert rows[9:] == ["[9]", "[10 … 99]", "[100 … 999]", "[1000 … 9999]", "[10000 … 14999]"]
    assert user.node_cells("_gap0")[VALUE] == TRAILER.hex(" ")


def visible(user, path):
    user.tree.scrollTo(user.node(path))
    return user.tree.visualRect(user.node(path)).center()


def test_after_a_cancel_the_array_is_read_only_as_far_as_the_user_goes(early):
    user = early
    user.press("Esc")
    user.go_to("records[9000].name")
    assert user.selected == (at(9000) + 5, len("n9000"))
    known = int(user.node("records", VALUE).data().split()[2].replace(",", ""))
    assert 9000 < known < COUNT
    assert "cancelled" in user.panels.findings.list.placeholder
    user.go_to(hex(at(COUNT - 1)))
    assert (user.path, user.node("records", VALUE).data()) == (f"records[{COUNT - 1}].id", "15,000 items")


def test_far_damage_is_found_and_an_edit_keeps_the_place(start, names):
    broken = at(14_000) + 5
    names[0].write_bytes(DATA[:broken] + b"\xff" + DATA[broken + 1 :])
    user = start().open(*names)
    user.press("F8")
    assert (user.path, user.selected[0]) == ("records[14000].name", broken)
    user.click_byte(broken)
    user.type("6e")
    assert (user.path, user.node_cells("records[14000].name")[VALUE]) == ("records[14000].name", '"n14000"')
    assert user.panels.findings.list.placeholder == "No damage was found in the tree."
    kept = user.session.navigator.outline.root.node["records"].children._made
    assert len(kept) < 200


def test_a_watch_keeps_the_place_though_the_buckets_change(start, names):
    user = start().open(*names)
    user.go_to("records[12345].name")
    user.press("F9", "Return")
    assert (user.path, user.node_cells("records[12345].name")[VALUE]) == ("records[12345].name", '"n12345"')


def test_a_big_file_stays_lazy_under_a_watch(start, tmp_path):
    data = viewer_records.fixed_bytes(100_000)
    user = start().open(*viewer_records.save(tmp_path, "readings", data, viewer_records.FIXED_SPEC))
    user.go_to("records[90000].weight")
    user.press("F9", "Return")
    assert isinstance(user.session.navigator.outline.root.node["records"].children, DeferredElements)
    assert any("records[90000].weight" in row for row in user.cells(user.panels.watches.log))


def test_two_big_trees_are_compared(start, tmp_path):
    data = bytearray(viewer_records.fixed_bytes(20_000))
    user = start().open(*viewer_records.save(tmp_path, "old", data, viewer_records.FIXED_SPEC))
    data[viewer_records.fixed_at(19_000) + 4] = 2
    (tmp_path / "new.bin").write_bytes(data)
    user.press("Ctrl+K")
    user.name_file(tmp_path / "new.bin")
    user.window.page.mode.setCurrentIndex(1)
    user.wait()
    assert user.cells(user.window.page.list) == [["changed", "records[19000].kind", "1", "2"]]


def test_a_screenshot_does_not_wait_for_a_pass_over_the_whole_file(qapp, registry, names, gate, tmp_path, monkeypatch):
    monkeypatch.setattr(app, "_MS_OF_PATIENCE", 50)
    app.screenshot(Request(*map(str, names)), registry, tmp_path / "first.png")
    assert (tmp_path / "first.png").read_bytes().startswith(b"\x89PNG")
