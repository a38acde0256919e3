import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QHelpEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

import formatkit
from formatkit_gui.hexview.painting import row_text
from formatkit_gui.widgets.theme import LIGHT
from tests.support.viewer_parcels import BASE, DAMAGED, FAR, MISSING, at
from tests.support.viewer_user import LEFT, NO_MODIFIER


def copied(user, keys):
    user.press(keys)
    return QApplication.clipboard().text()


def test_the_selected_node_is_lit_and_fields_are_coloured(user):
    user.click_node("flags")
    assert [LIGHT.accent in user.colours_of(BASE + n) for n in (2, 4, 5, 7)] == [False, True, True, False]
    tints = [user.colours_of(BASE + n) & set(LIGHT.tints) for n in (10, 13, 17, 25, 40)]
    assert tints[0] == tints[1] != tints[2] != tints[3]
    assert [len(each) for each in tints] == [1, 1, 1, 1, 0]


def test_hovering_names_the_field(user):
    point = user.hex.byte_rect(BASE + 17).center().toPoint()
    QApplication.sendEvent(user.hex, QHelpEvent(QHelpEvent.Type.ToolTip, point, user.hex.mapToGlobal(point)))
    assert "size = 300<br>300 g" in QToolTip.text()
    QToolTip.hideText()


def test_missing_bytes_are_question_marks(user):
    user.go_to(hex(MISSING - 1))
    assert row_text(user.session, MISSING - 2, 4) == (["00", "00", "??", "??"], "..??")
    user.press("Shift+Right")
    assert copied(user, "Ctrl+C") == "00 ??"
    user.type("11")
    assert "0x11000 is missing from the dump" in user.window.banner.message


def test_keys_and_the_mouse_select_and_copy(user):
    user.click_byte(at(1) + 20)
    user.press("Shift+Right", "Shift+Right")
    assert (copied(user, "Ctrl+C"), copied(user, "Ctrl+Alt+C")) == ("70 65 61", "pea")
    user.press("Shift+Up")
    assert user.selected == (at(1) + 6, 15)
    start, end = (user.hex.byte_rect(address).center().toPoint() for address in (BASE + 3, BASE + 21))
    QTest.mousePress(user.hex, LEFT, NO_MODIFIER, start)
    QTest.mouseMove(user.hex, end)
    QTest.mouseRelease(user.hex, LEFT, NO_MODIFIER, end)
    user.wait()
    assert user.selected == (BASE + 3, 19)
    assert copied(user, "Ctrl+Shift+A") == "0x10003"
    user.press("Ctrl+A")
    assert user.selected == (BASE, 0x1000)


@pytest.mark.parametrize("group", [1, 2, 4, 8])
def test_every_byte_is_hit_in_every_grouping(user, group):
    user.choose(user.panels.bytes.grouping, formatkit.plural(group, "byte"))
    cells = user.hex.cells
    assert (cells.width, cells.offset(8)) == (16, 16 + 8 // group)
    for column in range(16):
        for rect in (cells.hex_rect(3, column, column + 1), cells.text_rect(3, column, column + 1)):
            QTest.mouseClick(user.hex, LEFT, NO_MODIFIER, rect.center().toPoint())
            assert user.session.selection.cursor == BASE + 48 + column


def test_go_to_takes_sums_and_decodes_what_is_there(user):
    user.go_to("0x10000 + 0x40 + 16")
    assert (user.path, user.selected) == ("size", (at(2) + 16, 4))
    user.go_to("-32")
    assert user.node_cells("size")[1] == "20"
    user.go_to("0x5000000")
    assert "0x5000000 is not mapped" in user.panels.tree.banner.message
    user.go_to("no such thing")
    assert "is no address" in user.window.banner.message


@pytest.mark.parametrize(
    ("text", "address"), [("7f0000000010", FAR + 16), ("000000010040", at(2)), ("10040", at(2)), (str(at(2)), at(2))]
)
def test_go_to_takes_the_bare_hex_of_the_gutter(user, text, address):
    user.go_to(text)
    assert user.selected[0] == address


def test_the_text_column_takes_text_and_the_hex_column_digits(user):
    user.click(user.hex, user.hex.cells.text_rect(1, 4, 5).center().toPoint())
    user.type("Be")
    assert user.node_cells("label")[1] == '"Beples"'
    user.press("F4")
    user.type("65")
    assert user.node_cells("label")[1] == '"Beeles"'


@pytest.mark.parametrize("text", ["41 42 43", "0x41, 0x42,0x43\n", "char x[3] = {0x41, 0x42, 0x43};", r"\x41\x42\x43"])
def test_pasting_overwrites_and_is_undone_in_one_step(user, text):
    user.click_node("label")
    QApplication.clipboard().setText(text)
    user.press("Ctrl+8", "Ctrl+V")
    assert user.node_cells("label")[1] == '"ABCles"'
    user.press("Ctrl+Z")
    assert user.session.input.memory.edits() == []


def test_what_is_no_hex_is_pasted_only_as_text(user):
    user.click_node("label")
    QApplication.clipboard().setText("kiwi")
    user.press("Ctrl+8", "Ctrl+V")
    assert "two hex digits" in user.window.banner.message
    user.press("F4", "Ctrl+V")
    assert user.node_cells("label")[1] == '"kiwies"'


def test_a_selection_is_copied_as_c_or_base64_and_saved(user, tmp_path):
    user.click_node("header.magic")
    user.command("copy_c")
    assert QApplication.clipboard().text() == "const unsigned char data[4] = {\n    0x50, 0x52, 0x43, 0x4c,\n};\n"
    user.command("copy_base64")
    assert QApplication.clipboard().text() == "UFJDTA=="
    user.command("save_selection")
    user.name_file(tmp_path / "part")
    assert (tmp_path / "part").read_bytes() == b"PRCL"
    user.go_to(hex(MISSING))
    user.command("copy_base64")
    assert "missing from the dump" in user.window.banner.message


def test_zoom_is_kept(user, start, core):
    usual = user.hex.cells.line
    user.press("Ctrl+=", "Ctrl+=", "Ctrl+=")
    user = start().open(core, "parcel", BASE)
    assert user.hex.cells.line > usual
    user.command("zoom_back")
    assert user.hex.cells.line == usual


def test_enter_decodes_what_is_at_the_cursor(user):
    user.click_byte(at(3) + 16)
    user.press("Return")
    assert (user.path, user.node_cells("size")[1]) == ("size", "7")


def test_keys_step_over_what_is_not_mapped(user):
    user.go_to(hex(FAR))
    assert [row.gap for row in user.hex.rows() if row.gap] == [FAR - MISSING - 0x1000]
    user.press("Left")
    assert user.selected == (MISSING + 0xFFF, 1)
    user.press("Down")
    assert user.selected == (FAR + 15, 1)
    user.press("Ctrl+End")
    assert user.hex.rows()[-1].address == FAR + 0xFF0


def test_the_scroll_bar_and_the_wheel_span_the_sparse_space(user):
    bar, view = user.hex.scroll_bar, user.hex
    roll = QPoint(), QPoint(0, -120), Qt.MouseButton.NoButton, NO_MODIFIER, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(view, QWheelEvent(QPointF(9, 9), QPointF(9, 9), *roll))
    assert view.top == BASE + 48
    user.click(bar, QPoint(5, bar.height() - 9))
    assert view.top == BASE + 48 + 16 * len(view.rows())
    for height, lowest, highest in ((bar.height() * 3 // 4, FAR + 0x400, FAR + 0xC00), (0, BASE, BASE)):
        handle = QPoint(5, 14 + (bar.height() - 28) * bar.value() // bar.maximum())
        QTest.mousePress(bar, LEFT, NO_MODIFIER, handle)
        QTest.mouseMove(bar, QPoint(5, height))
        QTest.mouseRelease(bar, LEFT, NO_MODIFIER, QPoint(5, height))
        assert lowest <= view.top <= highest


def test_the_regions_are_listed_and_lead_to_their_bytes(user):
    user.press("Ctrl+6")
    regions = user.panels.regions.list
    assert [(row[0], row[-2].split(":")[0]) for row in user.cells(regions)] == [
        ("0x10000", "present"),
        ("0x11000", "missing"),
        (hex(FAR), "present"),
    ]
    user.click_row(regions, 2)
    assert user.hex.byte_rect(FAR)
    user.fill(user.panels.regions.filter, "missing")
    user.wait()
    assert len(user.cells(regions)) == 1


def test_typing_edits_the_overlay_with_undo_and_redo(user, core):
    before = core.read_bytes()
    user.click_byte(BASE + 18)
    user.type("0aBc")
    assert user.node_cells("size")[1] == str(0x0ABC)
    assert (user.path, user.session.selection.cursor) == ("label", BASE + 20)
    assert [LIGHT.edited in user.colours_of(BASE + n) for n in (16, 18, 19)] == [False, True, True]
    assert "2 bytes edited" in user.texts()
    user.press("Ctrl+Z")
    assert user.node_cells("size")[1] == str(0x0A2C)
    user.press("Ctrl+Z")
    assert user.session.input.memory.edits() == []
    user.press("Ctrl+Shift+Z", "Ctrl+Y")
    assert user.node_cells("size")[1] == str(0x0ABC)
    assert core.read_bytes() == before


def test_undoing_a_second_edit_of_a_byte_brings_back_the_first(user):
    user.click_byte(BASE + 19)
    user.type("11", then="Left")
    user.type("22", then="Ctrl+Z")
    assert user.session.input.memory.edits() == [(BASE + 19, b"\x11")]


def test_an_edit_refreshes_the_findings_and_the_table(user):
    user.press("F8", "Ctrl+8")
    user.type("43")
    assert user.node("header.magic").data(Qt.ItemDataRole.DecorationRole) is None
    user.go_to(hex(DAMAGED + 19))
    user.type("01")
    user.until(lambda: user.cells(user.table.view)[4][1] == "1" and not user.cells(user.panels.findings.list))


def test_save_as_writes_a_copy_with_the_edits(user, tmp_path):
    user.click_byte(BASE + 19)
    user.type("ff", then="Ctrl+Shift+S")
    user.name_file(tmp_path / "copy.core")
    with formatkit.open(tmp_path / "copy.core") as copy:
        assert copy.memory.u32(BASE + 16) == 0x1FF
