import struct

import pytest

from tests.support.viewer_parcels import BASE, MISSING, at


def values(user):
    cells = user.panels.inspector.values.cells
    return [[cells[line, size].text() for size in (1, 2, 4, 8)] for line in (0, 1)]


def test_the_value_in_every_width_and_both_orders(user):
    user.click_byte(BASE + 4)
    assert values(user) == [
        ["0x98", "0x9805", "0x98050005", "0x9805000500000000"],
        ["0x98", "0x0598", "0x05000598", "0x0000000005000598"],
    ]
    user.choose(user.panels.inspector.values.reading, "Signed")
    assert [line[:2] for line in values(user)] == [["-104", "-26619"], ["-104", "1432"]]
    user.choose(user.panels.inspector.values.reading, "Float")
    assert float(values(user)[0][2]) == pytest.approx(
        struct.unpack(">f", bytes.fromhex("98050005"))[0], rel=1e-6, abs=0
    )


def test_a_value_that_reaches_missing_bytes_is_not_given(user):
    user.go_to(hex(MISSING - 2))
    assert values(user)[0] == ["0x00", "0x0000", "??", "??"]


@pytest.mark.parametrize("path", ["flags", "flags.mode"])
def test_the_bits_of_a_word_are_labelled(user, path):
    user.click_node(path)
    bits = user.panels.inspector.bits
    assert bits.isVisible()
    assert (bits.word.value, bits.word.bits) == (0x9805, 16)
    assert bits.word.fields == [
        ("kind", "9", 0xF000, False),
        ("mode", "2", 0x0C00, path != "flags"),
        ("weight", "5", 0x3FF, False),
    ]


def test_whatis_is_shown_and_leads_to_the_instance(user):
    user.click_byte(at(2) + 17)
    assert "size = 4000 (4000 g)\nparcel number 2" in user.texts(user.panels.inspector)
    user.click_on("parcel")
    assert (user.path, user.node_cells("size")[1]) == ("size", "4000")
