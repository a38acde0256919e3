import pytest

from tests.support.viewer_parcels import BASE, FAR, at


@pytest.mark.parametrize(
    ("kind", "text", "addresses"),
    [
        ("Hex", "50 52 43 4c", [at(0), at(1), at(2), at(3)]),
        ("Hex", "0x50, 0x52, ??, 4c", [at(n) for n in range(5)]),
        ("Hex", "52 5? 4c", [at(4) + 1]),
        ("Text", "far away", [FAR]),
        ("UTF-16 text", "wide", [FAR + 16]),
        ("Pointer", "0x10020+32", [at(1) + 8, FAR + 8]),
    ],
)
def test_find_goes_over_the_whole_dump(user, kind, text, addresses):
    user.press("Ctrl+F")
    user.choose(user.panels.find_panel.kind, kind)
    user.type(text, then="Return")
    assert [row[0] for row in user.cells(user.panels.find_panel.list)] == list(map(hex, addresses))
    assert user.selected[0] == addresses[0]


def test_keys_step_through_the_pointers_to_the_selection(user):
    user.go_to(hex(at(2)))
    user.press("Shift+F12")
    assert (user.path, user.selected) == ("next", (at(1) + 8, 8))
    user.press("F3")
    assert user.selected == (FAR + 8, 8)
    user.press("F12")
    assert user.selected[0] == at(2)


@pytest.mark.parametrize(("text", "cause"), [("abc", "two hex digits"), ("00 ??", "not zero"), ("fe ed", "No match")])
def test_a_search_that_finds_nothing_says_why(user, text, cause):
    user.press("Ctrl+F")
    user.type(text, then="Return")
    assert cause in user.panels.find_panel.list.placeholder
    assert user.selected == (BASE, 32)


def test_each_match_names_what_owns_it(user):
    user.press("Ctrl+F")
    user.type("61 70 70", then="Return")
    user.until(
        lambda: (
            [row[-1] for row in user.cells(user.panels.find_panel.list)]
            == [f"label in parcel number {n}" for n in (0, 2)]
        )
    )
