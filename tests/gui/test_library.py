"""The user's library of specs."""

import pytest
from PySide6.QtWidgets import QApplication

import formatkit

DATA = b"TOYS\1\2\3 and some text"
SPECS = {
    "toy": "meta: {id: toy, title: A <b>toy</b>}\nseq: [{id: magic, contents: TOYS}, {id: wheels, type: u1}]\n",
    "to": "meta: {id: to}\nseq: [{id: magic, contents: TO}, {id: rest, size-eos: true}]\n",
    "other": "meta: {id: other, title: Quite another}\nseq: [{id: first, type: u1}]\n",
}
# It reads well enough to be added, and fits best, but does not compile.
BROKEN = "meta: {id: bad}\nseq: [{id: magic, contents: [TOYS, 1]}, {id: x, type: u1, if: 'magic + 1'}]\n"


@pytest.fixture(autouse=True)
def own_library(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_DATA_DIR", str(tmp_path / "data"))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "thing").write_bytes(DATA)
    return tmp_path / "thing"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "specs").mkdir()
    for name, text in SPECS.items():
        (tmp_path / "specs" / f"{name}.ksy").write_text(text)
    return tmp_path / "specs"


def test_a_folder_is_added_and_the_open_file_is_recognised(start, file, folder):
    (folder / "junk.ksy").write_text("meta: [")
    user = start().open(file)
    user.click_on("Add a folder of specs…")
    user.name_file(folder)
    assert (user.node_cells("wheels")[1], user.panels.tree.notice.text.text()) == (
        "1",
        "Recognised as toy. Also fits: to",
    )
    assert user.window.banner.message.startswith(f"Left out 1 broken spec: {folder / 'junk.ksy'}")
    user.click_byte(4)
    assert "wheels = 1" in user.texts(user.panels.inspector)
    (other,) = user.panels.tree.notice.others.actions()
    other.trigger()
    user.wait()
    assert (user.node_cells("rest")[4], user.panels.tree.notice.text.text()) == (str(len(DATA) - 2), "Also fits: toy")


def test_a_broken_spec_gives_its_fault_and_the_bytes_until_another_fits(start, file, folder, tmp_path):
    (tmp_path / "bad.ksy").write_text(BROKEN)
    formatkit.SpecLibrary().add([tmp_path / "bad.ksy"])
    user = start(installed=True).open(file)
    assert "The spec bad fits this file, but is broken: " in user.texts()
    user.click_row(user.panels.strings.list, 0)
    assert user.selected == (7, len(DATA) - 7)
    user.command("add_spec")
    user.name_file(folder / "toy.ksy")
    assert user.node_cells("wheels")[1] == "1"
    assert "The spec bad fits this file" in user.texts(user.panels.tree.notice)


def test_decode_as_puts_what_fits_first_and_filters_by_title(start, file, folder):
    formatkit.SpecLibrary().add([folder])
    user = start(installed=True).open(file)
    user.press("Ctrl+D")
    form = user.dialog
    assert user.cells(form.formats, 2) == [["to", ""], ["toy", "A <b>toy</b>"]]
    assert form.formats.current.name == "toy"
    user.type("quite ano")
    assert [row[0] for row in user.cells(form.formats)] == ["other"]
    user.press("Return")
    assert (QApplication.activeModalWidget(), user.node_cells("first")[1]) == (None, str(DATA[0]))
