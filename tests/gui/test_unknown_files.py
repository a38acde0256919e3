"""Files that no format takes: their strings, entropy and signatures."""

import gzip
import random
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint

from formatkit_gui.panels import strings as strings_panel
from formatkit_gui.state import strings
from formatkit_gui.widgets.theme import LIGHT
from tests.support import viewer_records

CLASS_FILE = (Path(__file__).parents[1] / "data" / "Frames.class").read_bytes()
MARKUP, WIDE, SHORT = b"<b>Hello, world</b>", "Wide words".encode("utf-16-le"), b"four"
PACKED = gzip.compress(b"", mtime=0)
HALF = 1 << 16
# Zeros with a few things in them, and then as many random bytes, of which none are text.
PLAIN = b"\0\0\0\1".join([b"", MARKUP + b"\1", WIDE, SHORT, PACKED, b""]).ljust(HALF, b"\0")
DATA = PLAIN + bytes(byte if index % 3 else byte | 0x80 for index, byte in enumerate(random.Random(1).randbytes(HALF)))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mystery").write_bytes(DATA)
    return tmp_path / "mystery"


@pytest.fixture
def user(start, file):
    return start().open(file)


def found(user):
    return user.cells(user.panels.strings.list)


def test_it_opens_with_its_strings_and_a_click_shows_the_bytes(user):
    assert "shown as bytes, since no format recognises it" in user.texts()
    assert found(user) == [["0x4", MARKUP.decode(), "ASCII"], [hex(DATA.index(WIDE)), "Wide words", "UTF-16LE"]]
    user.click_row(user.panels.strings.list, 1)
    assert user.selected == (DATA.index(WIDE), len(WIDE))


def test_strings_follow_the_length_the_filter_and_edits(user):
    user.choose(user.panels.strings.shortest, "4+ characters")
    user.fill(user.panels.strings.filter, "FOU")
    user.press("Return")
    assert found(user) == [[hex(DATA.index(SHORT)), "four", "ASCII"]]
    user.click_byte(DATA.index(SHORT) + 3)
    user.type("6c")
    user.until(lambda: found(user)[0][1] == "foul")


def test_too_many_strings_are_cut_with_a_note_and_a_filter_finds_the_rest(start, file, monkeypatch):
    for module in (strings, strings_panel):
        monkeypatch.setattr(module, "MOST_STRINGS", 5)
    file.write_bytes(b"".join(b"\1string %d" % number for number in range(9)))
    user = start().open(file)
    assert (len(found(user)), user.panels.strings.tally.text()) == (5, "The first 5; a filter searches all the bytes")
    user.fill(user.panels.strings.filter, "8")
    user.press("Return")
    assert [row[1] for row in found(user)] == ["string 8"]


def test_the_strip_shows_entropy_and_a_click_goes_there(user):
    strip = user.panels.bytes.entropy
    upper, lower = (QPoint(strip.width() // 2, strip.height() * quarters // 4) for quarters in (1, 3))
    image = strip.grab().toImage()
    assert [image.pixelColor(point).name() for point in (upper, lower)] == [LIGHT.window, LIGHT.random]
    assert strip.describe(upper.y())[0] == "Entropy: 0.00 of 8 bits a byte"
    assert strip.describe(lower.y())[0].startswith("Entropy: 7.")
    assert strip.marker().top() == 0
    user.click(strip, lower)
    assert user.selected[0] == pytest.approx(len(DATA) * 3 / 4, rel=0.01)
    assert user.hex.byte_rect(user.selected[0])
    assert strip.marker().center().y() == pytest.approx(lower.y(), abs=4)


def test_a_signature_is_shown_or_decoded_and_the_list_comes_back(start, file):
    file.write_bytes(PLAIN + CLASS_FILE)
    user = start(installed=True).open(file)
    signatures = user.panels.tree.unknown.signatures
    assert [row[:2] for row in user.cells(signatures)] == [[hex(PLAIN.index(PACKED)), "gzip"], [hex(HALF), "classfile"]]
    user.click_row(signatures, 0)
    assert user.selected == (PLAIN.index(PACKED), 4)
    user.click_row(signatures, 1)
    assert (user.node_cells("magic")[1], user.selected[0]) == ("ca fe ba be", HALF)
    user.click_on("What else is in it")
    assert signatures.isVisible()


def test_a_spec_is_chosen_for_the_whole_file(start, tmp_path):
    file, spec = viewer_records.save(tmp_path, "readings", viewer_records.fixed_bytes(3), viewer_records.FIXED_SPEC)
    user = start().open(file)
    user.click_byte(9)
    user.click_on("Choose a spec…")
    user.name_file(spec)
    assert user.node_cells("records")[1] == "3 items"


def test_a_file_that_is_only_named_opens_the_same_way(start, file):
    file.write_bytes(b"MDMP" + DATA)
    user = start().open(file)
    assert "This is a Windows minidump" in user.texts()
    assert (found(user)[0][1], user.hex.isVisible()) == (MARKUP.decode(), True)


def test_a_dump_is_searched_for_strings_only_when_asked_each_time(start, core):
    user = start().open(core, "parcel")
    assert (found(user), user.panels.bytes.entropy) == ([], None)
    user.press("Ctrl+Shift+T")
    user.choose(user.panels.strings.shortest, "5+ characters")
    assert any("pears" in row[1] for row in found(user))
    again = start().open(core, "parcel")
    assert (again.panels.strings.isVisible(), found(again)) == (False, [])
