"""Any array of a tree as a table."""

import csv
from pathlib import Path

import pytest

from formatkit.model import array_table
from tests.support import viewer_records
from tests.support.viewer_records import FIXED_SIZE, FIXED_SPEC, KINDS, fixed_at, fixed_values

COUNT = 9000


def cells_of(number):
    id, kind, shelf, weight = fixed_values(number)
    return [str(number), str(id), KINDS[kind], str(shelf), str(weight), hex(fixed_at(number))]


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr(array_table, "_ELEMENTS_A_BULK_BATCH", 4000)


@pytest.fixture
def files(tmp_path):
    return viewer_records.save(tmp_path, "readings", viewer_records.fixed_bytes(COUNT), FIXED_SPEC)


@pytest.fixture
def user(start, files):
    user = start().open(*files)
    user.click_node("records")
    user.press("Ctrl+T")
    return user


def filter_by(user, text):
    user.fill(user.table.filter, text)
    user.press("Return")


def test_rows_and_elements_select_each_other(user):
    assert user.panels.instances.formats.currentText() == "readings.records  (9,000)"
    assert user.cells(user.table.view, 3) == [cells_of(number) for number in range(3)]
    assert "Array as a Ta&ble" in [action.text() for action in user.panels.tree.actions()]
    user.click_header(user.table.view, "weight")
    user.click_header(user.table.view, "weight")
    user.click_row(user.table.view, 2)
    assert (user.path, user.selected) == (f"records[{COUNT - 3}]", (fixed_at(COUNT - 3), FIXED_SIZE))
    user.go_to("records[4500].place.shelf")
    assert user.table.view.currentIndex().row() == COUNT - 1 - 4500


def test_it_is_filtered_grouped_and_exported(user, tmp_path):
    filter_by(user, "1234.25")
    assert user.cells(user.table.view) == [cells_of(4937)]
    filter_by(user, "place.shelf=-49 weight>2100")
    wanted = [number for number in range(8401, COUNT) if number % 100 == 99]
    assert user.cells(user.table.view) == [cells_of(number) for number in wanted]
    user.press("Ctrl+E")
    user.name_file(tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open() as file:
        assert [(row["index"], row["place.shelf"]) for row in csv.DictReader(file)] == [(str(n), "-49") for n in wanted]
    user.choose(user.table.group, "Group by kind")
    assert user.cells(user.table.view) == [[kind, "2"] for kind in KINDS]


def test_it_follows_edits_and_the_spec(user, files):
    filter_by(user, "id<1002")
    user.click_byte(fixed_at(1) + 4)
    user.type("02")
    user.until(lambda: [row[2] for row in user.cells(user.table.view)] == ["bolt", "washer"])
    computed = "  place:\n", "    instances: {twice: {value: id * 2}}\n  place:\n"
    Path(files[1]).write_text(FIXED_SPEC.replace(*computed))
    user.until(lambda: [row[-2] for row in user.cells(user.table.view)] == ["2000", "2002"])
    filter_by(user, f"index={COUNT - 1}")
    assert user.cells(user.table.view)[0][-2] == str(2 * fixed_values(COUNT - 1)[0])
    Path(files[1]).write_text(FIXED_SPEC.replace("id: records", "id: rows"))
    user.until(lambda: user.table.view.placeholder == "The tree no longer has an array records")
    assert user.cells(user.table.view) == []


def test_records_of_varying_size_are_listed_from_one_of_their_fields(start, tmp_path):
    records = viewer_records.varying_records(2500)
    user = start().open(*viewer_records.save(tmp_path, "names", b"".join(records), viewer_records.VARYING_SPEC))
    user.go_to("records[2400].name")
    user.press("Ctrl+T")
    assert (user.table.tally.text(), user.table.view.currentIndex().row()) == ("2,500 rows", 2400)
    user.press("End")
    assert user.selected == (sum(map(len, records[:-1])), len(records[-1]))


def test_an_empty_array_has_no_rows(start, tmp_path):
    user = start().open(*viewer_records.save(tmp_path, "none", viewer_records.fixed_bytes(0), FIXED_SPEC))
    user.press("Ctrl+T")
    assert (user.table.tally.text(), user.cells(user.table.view)) == ("0 rows", [])


def test_without_an_array_the_command_says_what_it_needs(user):
    user.click_node("magic")
    user.press("Ctrl+T")
    assert user.window.banner.message.startswith("Select an array in the tree")
