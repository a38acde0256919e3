import pytest

from formatkit import InputError, UsageError
from tests.support.hotspot_app import CONSTANTS, INSTRUCTIONS, OOPS, App
from tests.support.hotspot_vm import SEGMENT

NMETHOD = "hotspot.nmethod"


def test_lists_live_nmethods_and_no_other_blob(any_app, opened):
    table = opened(any_app).list(NMETHOD)
    rows = table.select("address", "compile_id", "class", "method", "signature", "tier", "osr", "native", "state")
    assert [tuple(row.values()) for row in rows] == [
        (any_app.nmethods["run"], 1, "App", "run", "(LShape;)V", 4, False, False, "in_use"),
        (any_app.nmethods["draw"], 2, "App", "draw", "(LShape;)V", 3, True, False, "in_use"),
        (any_app.nmethods["hash"], 99, "App", "hash", "(LShape;)V", 0, False, True, "in_use"),
    ]
    assert table.findings == []


def test_tree_has_header_sections_and_relocations(any_app, opened):
    tree = opened(any_app).decode(NMETHOD, any_app.nmethods["run"])
    assert tree["header._compile_id"].value == 1
    code = tree["sections.instructions"]
    assert (code.at, code.size) == (any_app.contents["run"] + CONSTANTS, INSTRUCTIONS)
    assert tuple(cell.value for cell in tree["sections.oops"]) == OOPS
    assert [cell.text for cell in tree["sections.metadata"]] == ["Circle", "App.draw(LShape;)V"]
    assert tree["relocations[1].type"].text == "oop"
    assert tree.all_findings() == []


@pytest.mark.parametrize(("jdk", "state"), [(8, 2), (11, 3), (17, 4)])
def test_a_zombie_has_no_method_and_is_no_damage(opened, jdk, state):
    app = App(jdk=jdk)
    app.set(app.nmethods["run"], "nmethod", _method=0, _state=state)
    input = opened(app)
    row = input.list(NMETHOD)[0]
    assert (row["class"], row["method"], row["state"]) == (None, None, "zombie")
    assert input.check() == []


def test_whatis_names_heap_method_section_and_nearest_relocations(any_app, opened):
    code = any_app.contents["run"] + CONSTANTS
    assert [place.text for place in opened(any_app).whatis(code + 14)][1:] == [
        "code heap",
        "nmethod 1 App.run(LShape;)V (tier 4, C2)",
        "instructions+0xe",
        f"nearest relocations: metadata to Circle at {code + 12:#x} (-2)"
        f" and section_word to constants+0x8 at {code + 20:#x} (+6)",
    ]


def test_whatis_names_other_blobs_but_no_dead_ones(opened):
    app = App()
    input = opened(app)
    assert input.whatis(app.code.base + 0x50)[-1].text == "Interpreter+0x40"
    assert input.whatis(app.code.base + 3 * SEGMENT)[-1].text == "code heap"


def test_decoding_needs_the_address_of_an_nmethod(opened):
    app = App()
    with pytest.raises(UsageError, match="--at"):
        opened(app).decode(NMETHOD)
    with pytest.raises(InputError, match="no nmethod holds"):
        opened(app).decode(NMETHOD, app.code.base + 0x50)
