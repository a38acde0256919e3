import json

import pytest
from PySide6.QtWidgets import QApplication

from formatkit_gui.widgets.rows import Role
from tests.support.viewer_parcels import MARKUP, Crowd, Parcel, at


def labels(user):
    return [row[0] for row in user.cells(user.table.view)]


def test_a_row_opens_its_tree_by_mouse_or_key(user):
    user.click_row(user.table.view, 1)
    assert user.node_cells("label")[1] == '"pears"'
    user.press("Down")
    assert user.selected == (at(2), 32)


def test_the_row_that_was_asked_for_is_selected(start, core):
    user = start().open(core, "parcel", at(2))
    assert user.table.view.currentIndex().row() == 2


def test_a_header_sorts_one_way_then_the_other_then_not(user):
    for sizes in (
        ["4,000", "300", "50", "20", "7"],
        ["7", "20", "50", "300", "4,000"],
        ["300", "20", "4,000", "7", "50"],
    ):
        user.click_header(user.table.view, "size")
        assert [row[1] for row in user.cells(user.table.view)] == sizes


def test_sorting_by_key_keeps_the_column(user):
    user.press("Ctrl+1", "Right", "Ctrl+Shift+L")
    assert user.cells(user.table.view)[0][1] == "4,000"
    user.press("Ctrl+Shift+L")
    assert user.cells(user.table.view)[0][1] == "7"


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ("PEAR", ["pears"]),
        ("size > 100 label=app*", ["apples", "apples"]),
        ("apples size<1000", ["apples"]),
        ("<b>", [MARKUP]),
        ("0x10080", ["plums"]),
        ("nothing", []),
    ],
)
def test_the_filter_takes_words_and_conditions(user, filter, expected):
    user.press("Ctrl+L")
    user.type(filter, then="Return")
    assert labels(user) == expected


def test_a_wrong_filter_names_its_fault_as_it_is_typed(user):
    user.press("Ctrl+L")
    user.type("colour=red")
    user.until(lambda: "no column 'colour'" in user.table.view.placeholder)
    assert labels(user) == []


def test_groups_have_totals_with_bars_and_open_to_their_rows(user):
    user.choose(user.table.group, "Group by label")
    assert user.cells(user.table.view)[:2] == [["apples", "2", "4,300", "4,000"], ["plums", "1", "50", "50"]]
    assert [user.table.model.index(row, 2).data(Role.SHARE) for row in (0, 1)] == [1, 50 / 4300]
    user.click_row(user.table.view, 0, double=True)
    assert labels(user) == ["apples", "apples"]


def test_all_columns_adds_the_details(user):
    user.click_on("All columns")
    assert user.cells(user.table.view)[0] == ["apples", "300", str(0x9805), "0x10000"]


def test_what_is_shown_is_exported(user, tmp_path):
    user.press("Ctrl+L")
    user.type("pears", then="Return")
    user.press("Ctrl+E")
    user.name_file(tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text() == "at,label,size,flags\n0x10020,pears,20,4097\n"
    user.press("Ctrl+Shift+E")
    user.name_file(tmp_path / "rows.jsonl")
    assert json.loads((tmp_path / "rows.jsonl").read_text()) == {
        "at": "0x10020",
        "label": "pears",
        "size": 20,
        "flags": 4097,
    }


def test_a_million_rows(start, core):
    user = start(Crowd()).open(core, "crowd")
    user.press("Ctrl+1", "End")
    assert user.table.view.currentIndex().siblingAtColumn(1).data() == "999,999"
    assert user.selected == (at(3), 32)
    user.click_header(user.table.view, "size")
    assert user.cells(user.table.view)[0][:2] == ["site 999", "999,999"]
    user.choose(user.table.group, "Group by label")
    assert user.table.tally.text() == "1,000 groups"


def test_a_heavy_format_is_listed_only_when_it_is_chosen(start, core):
    class Heavy(Parcel):
        name = "heavy"
        cost = "heavy"
        walks = 0

        def list(self, input, options):
            Heavy.walks += 1
            return super().list(input, options)

    user = start(Heavy(), Parcel()).open(core)
    assert (Heavy.walks, user.session.survey.listings["heavy"].count) == (0, "on request")
    user.click_on("heavy")
    assert (Heavy.walks, user.table.listing.format.name, len(labels(user))) == (1, "heavy", 5)


def selected_label(user):
    rows = user.table.view.selectionModel().selectedRows()
    return rows[0].data() if rows else None


def test_the_highlight_stays_with_the_tree_through_filters_sorts_and_links(user):
    user.click_row(user.table.view, 4)
    user.press("Ctrl+L")
    user.type("size<100", then="Return")
    assert (labels(user), selected_label(user)) == (["pears", MARKUP, "plums"], "plums")
    user.click_header(user.table.view, "size")
    assert (labels(user)[0], selected_label(user)) == ("plums", "plums")
    user.go_to(hex(at(1)))
    assert selected_label(user) == "pears"
    user.go_to(hex(at(2)))
    assert selected_label(user) is None


def test_the_tree_does_not_keep_a_row_that_is_filtered_out(user):
    user.press("Ctrl+L")
    user.type("pears", then="Return")
    assert (selected_label(user), user.node_cells("label")[1]) == ("pears", '"pears"')
    user.press("Ctrl+L")
    user.type("nothing", then="Return")
    assert user.session.navigator.outline is None


def test_back_returns_to_a_grouped_table(user):
    user.choose(user.table.group, "Group by label")
    user.click_row(user.table.view, 1, double=True)
    assert labels(user) == ["plums"]
    user.press("Alt+Left")
    assert (user.table.tally.text(), user.table.filter.text()) == ("4 groups", "")
    user.press("Alt+Right")
    assert labels(user) == ["plums"]


def test_the_context_menu_filters_groups_and_copies(user):
    user.menu(user.table.view, 1, 0, "Leave out label=pears")
    user.menu(user.table.view, 0, 0, "Filter by label=apples")
    assert (user.table.filter.text(), labels(user)) == ("label!=pears label=apples", ["apples", "apples"])
    user.press("Ctrl+1", "Ctrl+A")
    user.menu(user.table.view, 0, 0, "Copy the rows as CSV")
    assert QApplication.clipboard().text() == "label,size,at\napples,300,0x10000\napples,4000,0x10040\n"
    user.menu(user.table.view, 0, 1, "Group by size")
    assert user.table.tally.text() == "2 groups"


def test_the_filter_completes_columns_and_then_values(user):
    user.press("Ctrl+L")
    user.type("size>1 la")
    assert user.table.suggestions.offers.stringList() == ["size>1 label="]
    user.type("bel=pl")
    assert user.table.suggestions.offers.stringList() == ["size>1 label=plums", "size>1 label=apples"]
    user.press("Down", "Return")
    assert labels(user) == ["plums"]
