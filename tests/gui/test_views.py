"""The pages that are built from what a format declares: of a third party's, and of HotSpot's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QRectF

from formatkit import AT, CodeListing, Column, Link, MasterDetail, Share, Sizes, Summary, SummaryLine, Table
from formatkit_gui.state.request import Request
from formatkit_gui.widgets.choice import LinkLine
from formatkit_gui.widgets.treemap import squarified
from tests.support.classes import FRAMES_CLASS
from tests.support.javap import jdk_home
from tests.support.made_cores import make_core
from tests.support.viewer_parcels import BASE, MARKUP, Parcel, Slow, at


def by_label(input):
    return input.list("parcel").group_by("label")


def of_label(input, row):
    return Table.from_rows(
        [Column("size", "integer"), AT], (each for each in input.list("parcel") if each["label"] == row["label"])
    )


class Declaring(Parcel):
    views = (
        Summary("Lost", lambda input: [SummaryLine(MARKUP, Link(at(3), "parcel"), severity="warning")]),
        Summary("Nothing", lambda input: []),
        MasterDetail("Fruit", by_label, of_label, None, "parcel"),
        CodeListing("Slots", ("slots", "absent")),
        Sizes(
            "Weights",
            lambda input: Share("all", 400, parts=[Share("big", 300, Link(at(2), "parcel")), Share("small", 100)]),
        ),
    )


@pytest.fixture
def user(start, core):
    return start(Declaring()).open(core)


def test_a_summary_is_a_card_of_links_and_back_returns_to_it(user):
    assert ("Lost" in user.texts(), "Nothing" in user.texts()) == (True, False)
    user.click_on(MARKUP)
    assert (user.tree.isVisible(), user.selected[0]) == (True, at(3))
    user.press("Alt+Left")
    assert user.window.workspace.overview.isVisible()


def test_a_master_row_shows_its_details_and_a_detail_its_tree(user):
    user.click_on("Fruit")
    panel = user.panels.panel("parcel: Fruit")
    assert [row[0] for row in user.cells(panel.detail.view)] == ["300", "4000"]
    user.click_row(panel.master.view, 2)
    user.click_row(panel.detail.view, 0)
    assert user.node_cells("label")[1] == '"pears"'


def test_sizes_are_a_treemap_whose_areas_are_links(user):
    user.click_on("Weights")
    panel = user.panels.panel("parcel: Weights")
    big, small = panel.map.tiles()
    assert big.area.width() * big.area.height() == pytest.approx(3 * small.area.width() * small.area.height())
    assert user.cells(panel.list) == [["300 bytes", "75%", "big"], ["100 bytes", "25%", "small"]]
    user.click(panel.map, big.area.center().toPoint())
    assert user.selected[0] == at(2)


@given(st.lists(st.integers(1, 10**9), min_size=1, max_size=30))
def test_areas_are_in_proportion_and_do_not_overlap(sizes):
    sizes.sort(reverse=True)
    areas = squarified(sizes, room := QRectF(0, 0, 400, 300))
    assert [area.width() * area.height() for area in areas] == pytest.approx(
        [120_000 * size / sum(sizes) for size in sizes], abs=1e-3
    )
    overlaps = (one & other for index, one in enumerate(areas) for other in areas[:index])
    assert sum(part.width() * part.height() for part in overlaps) < 1e-3
    assert all(room.adjusted(-0.01, -0.01, 0.01, 0.01).contains(area.center()) for area in areas)


def test_a_declared_listing_can_be_shown(user):
    user.go_to(hex(BASE))
    user.click_on("Slots")
    assert (len(user.panels.tree.code.rows), user.tree.isVisible()) == (16, False)


def test_a_listing_of_many_arrays_has_headings_and_notes(start):
    user = start(installed=True).open(FRAMES_CLASS, "classfile", 0)
    user.click_on("Bytecode")
    lines = [line.text for line in user.panels.tree.code.rows]
    far = lines.index("far (I)I")
    assert lines[far + 1 : far + 4] == ["  ; stack []  locals [int]", "  0: iload_0", "  ; stack [int]  locals [int]"]


def test_a_view_can_be_cancelled_and_its_failure_is_a_message(start, core):
    slow = Slow()

    class Troubled(Parcel):
        views = (Sizes("Slow", lambda input: slow.list(input, {"tare": 0, "unit": "g"}) and 1 / 0),)

    user = start(Troubled())
    user.window.open(Request(str(core)))
    user.wait()
    user.window.workspace.reveal("parcel: Slow")
    user.until(lambda: "counting parcels" in user.window.status.task.text())
    user.press("Esc")
    user.until(slow.stopped.is_set)
    slow.go.set()
    user.click_on("Run again")
    assert "ZeroDivisionError" in user.panels.panel("parcel: Slow").list.placeholder


def link(user, text):
    user.click(next(each for each in user.window.findChildren(LinkLine) if each.isVisible() and text in each.title))


def test_from_a_crash_to_its_instruction_and_its_frame(start, tmp_path):
    made = make_core(jdk_home(), "Inlined", tmp_path / "made")
    pc = int(made.text("hs_err.log").partition(" at pc=")[2].partition(",")[0], 16)
    user = start(installed=True).open(made.core)
    link(user, f"SIGSEGV at pc {pc:#x}")
    code = user.panels.tree.code
    assert (code.isVisible(), code.marked_line.addresses.start, user.selected[0]) == (True, pc, pc)
    assert code.current is code.marked_line
    user.press("Alt+Left")
    link(user, "#0  Inlined.parse")
    assert user.node_cells("pc")[1] == hex(pc)


def test_from_a_deadlock_to_a_local_its_object_and_its_class_and_back(start, tmp_path):
    user = start(installed=True).open(make_core(jdk_home(), "Bank", tmp_path / "made").core)
    assert user.session.survey.summaries["Deadlocks"][0].text == 'thread "teller" waits for thread "auditor"'
    user.click_on("Threads")
    threads = user.panels.panel("hotspot.thread: Threads")
    assert user.cells(threads.master.view)[0][::2] == ["teller", "deadlocked with auditor"]
    user.click_row(
        threads.detail.view, next(n for n, row in enumerate(user.cells(threads.detail.view, 50)) if "pay" in row[0])
    )
    user.go_to("methods[0].locals.payee")
    user.press("F12")
    assert user.node_cells("text")[1] == '"ACME"'
    user.click_node("header.klass", double=True)
    assert user.session.navigator.outline.format.name == "hotspot.klass"
    user.press("Alt+Left", "Alt+Left")
    assert user.path == "methods[0].locals.payee"

    user.click_on("Heap")
    heap = user.panels.panel("hotspot.object: Heap")
    user.fill(heap.filter, "Bank$Account")
    user.until(lambda: [row[0] for row in user.cells(heap.detail.view)] == ["Bank$Account"])
    user.click_on("Leaks")
    assert user.panels.panel("hotspot.object: Leaks").list.rows[-1].name == "unreachable"


def test_go_to_completes_and_finds_a_class_a_method_and_a_thread(start, specimen):
    user = start(installed=True).open(specimen("jdk21-x64").core)
    user.press("Ctrl+G")
    user.type("java.util.hashma")
    assert user.window.menus.suggestions.offers.stringList()[0] == "java/util/HashMap  (hotspot.klass)"
    user.press("Down", "Return")
    assert (user.session.navigator.outline.format.name, user.session.navigator.outline.root.meaning) == (
        "hotspot.klass",
        "class java/util/HashMap",
    )
    for name, format in (("Workload.callMono", "hotspot.method"), ("Reference Handler", "hotspot.thread")):
        user.go_to(name)
        assert (user.session.navigator.outline.format.name, name in user.session.navigator.outline.root.meaning) == (
            format,
            True,
        )


def test_a_static_call_and_its_instruction_lead_to_the_callee(start, specimen):
    user = start(installed=True).open(specimen("jdk21-x64").core, "hotspot.reloc")
    calls = user.session.input.list("hotspot.reloc").where("type=static_call")
    for row in calls[:: len(calls) // 6]:
        user.go_to(hex(row["at"]))
        record = user.path.partition(".")[0]
        user.go_to(record)
        node = user.session.navigator.item.node
        assert node.link == node["instruction"].link != node["address"].link
        user.press("F12")
        assert (user.window.banner.message, user.panels.tree.banner.message) == ("", "")
        assert 0 <= row["destination"] - user.selected[0] < 1024
