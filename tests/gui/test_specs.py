"""The user's own specs: editing them, and what the tree shows of them."""

import gc
import struct
import weakref

import pytest

from formatkit_gui.panels.tree_model import SIZE, TYPE
from formatkit_gui.state import locator
from formatkit_gui.widgets.theme import LIGHT

SPEC = """meta: {id: stock, endian: be, encoding: utf-8}
seq:
  - {id: magic, type: u4}
  - {id: items, type: item, repeat: eos}
types:
  item:
    -webide-representation: "{count:dec} of {name}"
    seq:
      - {id: name, type: strz, size: 6}
      - {id: count, type: s2}
      - {id: price, type: f4le}
      - {id: shelf, type: b3}
      - {id: fragile, type: b1}
      - {id: spare, type: b4}
"""
DATA = b"\xca\xfe\xba\xbe" + (b"bolt\0\0\0\0" + struct.pack("<f", 0.5) + b"\x4f") * 40


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "stock.ksy").write_text(SPEC)
    return tmp_path / "stock.ksy"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "stock.bin").write_bytes(DATA)
    return tmp_path / "stock.bin"


@pytest.fixture
def user(start, file, spec):
    return start().open(file, str(spec))


def paths(user):
    return [user.tree.items.item_at(index).path for index in user.nodes()]


def retype(user, old, new):
    editor = user.panels.spec.text
    editor.moveCursor(editor.textCursor().MoveOperation.Start)
    assert editor.find(old)
    editor.setFocus()
    user.type(new)


def test_the_tree_has_types_previews_and_magic_in_hex(user):
    user.go_to("items[3].count")
    assert user.path == "items[3].count"
    assert [user.node(f"items[3].{name}", TYPE).data() for name in ("count", "price", "shelf")] == [
        "s2be",
        "f4le",
        "b3",
    ]
    assert (user.node_cells("items[2]")[1], user.node("items[2]", TYPE).data()) == ("0 of bolt", "item")
    assert (user.node_cells("magic")[1], user.node_cells("items[3].shelf")[1]) == ("0xcafebabe", "2")
    user.press("Ctrl+H")
    assert user.node_cells("items[3].shelf")[1] == "0x2"


def test_a_swatch_has_the_colour_of_its_bytes(user):
    user.go_to("items[1].shelf")
    for path, address in (("magic", 1), ("items[1].name", 18), ("items[1].count", 23), ("items[1].price", 26)):
        image = user.tree.viewport().grab(user.tree.visualRect(user.node(path))).toImage()
        swatch = image.pixelColor(7, image.height() // 2).name()
        assert {swatch} == user.colours_of(address) & set(LIGHT.tints)


def test_everything_expands_and_collapses(user):
    user.press("Ctrl+]")
    assert len(paths(user)) == 3 + 40 * 7
    user.press("Ctrl+[")
    assert paths(user) == ["", "magic", "items"]


@pytest.mark.parametrize(
    ("field", "text", "offset", "stored"),
    [
        ("count", "-2", 10, b"\xff\xfe"),
        ("price", "2", 12, struct.pack("<f", 2)),
        ("name", "nut", 4, b"nut\0\0\0"),
        ("shelf", "0x7", 16, b"\xef"),
        ("fragile", "true", 16, b"\x5f"),
    ],
)
def test_a_field_is_edited_by_its_value(user, field, text, offset, stored):
    user.go_to(f"items[0].{field}")
    user.press("F2")
    user.type(text, then="Return")
    assert user.session.input.memory.read(0, len(DATA)) == DATA[:offset] + stored + DATA[offset + len(stored) :]


@pytest.mark.parametrize(
    ("field", "text", "problem"),
    [("count", "40000", "from -32,768 to 32,767"), ("name", "washer", "room for 5 bytes"), ("shelf", "8", "0 to 7")],
)
def test_a_value_that_does_not_fit_is_refused(user, field, text, problem):
    user.go_to(f"items[0].{field}")
    user.press("F2")
    user.type(text, then="Return")
    assert (problem in user.dialog.complaint.text(), user.session.input.memory.edits()) == (True, [])


def test_the_editor_decodes_as_one_types_and_marks_an_error_at_its_line(user, spec):
    user.go_to("items[0].name")
    user.press("Ctrl+Shift+K")
    editor = user.panels.spec
    retype(user, "s2", "s9")
    user.until(lambda: editor.text.wrong_line == 10)
    assert editor.fault.message.startswith("Line 10: ")
    retype(user, "s9", "u1")
    user.until(lambda: user.node_cells("items[0]")[SIZE] == "12")
    assert (editor.text.wrong_line, spec.read_text()) == (None, SPEC)
    assert user.window.workspace.unsaved() == ["the changes to stock.ksy"]
    user.press("Ctrl+S")
    assert (spec.read_text(), user.window.workspace.unsaved()) == (SPEC.replace("s2", "u1"), [])


def test_the_editor_colours_keys_and_follows_the_file(user, spec):
    user.press("Ctrl+Shift+K")
    text = user.panels.spec.text
    spans = text.document().firstBlock().layout().formats()
    assert (spans[0].start, spans[0].length, spans[0].format.foreground().color().name()) == (0, 4, LIGHT.accent)
    spec.write_text(SPEC.replace("magic", "stamp"))
    user.until(lambda: "stamp" in text.toPlainText())


def test_a_spec_from_another_editor_is_not_taken_for_changed(start, file, spec):
    spec.write_text(SPEC + "doc: 10\N{NO-BREAK SPACE}kg\n", encoding="utf-8-sig", newline="\r\n")
    user = start().open(file, str(spec))
    user.press("Ctrl+Shift+K")
    user.panels.spec.flush()
    assert (user.node_cells("magic")[1], user.window.workspace.unsaved()) == ("0xcafebabe", [])


def test_a_new_spec_decodes_at_once(start, file, tmp_path):
    user = start().open(file)
    user.press("Ctrl+N")
    user.name_file(tmp_path / "2nd try")
    assert (user.node_cells("magic")[1], "id: format_2nd_try" in (tmp_path / "2nd try.ksy").read_text()) == (
        "ca fe ba be",
        True,
    )


def test_decode_as_takes_a_spec_once_it_is_mended(start, file, spec):
    spec.write_text(SPEC.replace("u4", "u9"))
    user = start().open(file)
    user.press("Ctrl+D")
    form = user.dialog
    user.click(form.browse)
    user.name_file(spec)
    assert "u9" in form.complaint.text()
    spec.write_text(SPEC + "\n")
    user.until(lambda: not form.complaint.text())
    user.wait()
    user.answer("Decode")
    assert "items" in paths(user)


def test_edits_leave_no_more_than_two_big_trees_behind(user, monkeypatch):
    monkeypatch.setattr(locator, "_OBJECTS_OF_A_BIG_TREE", float("-inf"))
    outlines = []
    gc.disable()
    try:
        user.click_byte(0)
        for digits in ("11", "22", "33", "44", "55"):
            user.type(digits)
            outlines.append(weakref.ref(user.session.navigator.outline))
        assert [outline() is not None for outline in outlines][:3] == [False] * 3
    finally:
        gc.enable()


def test_find_names_the_field_of_the_users_spec(user):
    user.press("Ctrl+F")
    user.type("6f 6c", then="Return")
    user.until(
        lambda: [row[-1] for row in user.cells(user.panels.find_panel.list, 2)] == ["items[0].name", "items[1].name"]
    )


def test_a_big_size_is_not_cut(start, tmp_path, spec):
    spec.write_text("meta: {id: big}\nseq: [{id: body, size: 123456789}]\n")
    with (tmp_path / "big").open("wb") as file:
        file.truncate(123_456_789)
    user = start().open(tmp_path / "big", str(spec))
    assert user.tree.columnWidth(SIZE) > user.tree.fontMetrics().horizontalAdvance("123,456,789") + 14
