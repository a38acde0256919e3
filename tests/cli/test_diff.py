"""`diff`, and conditions on groups."""

import csv

import pytest

from formatkit.testing import run
from tests.support.hotspot_app import App

SITES = "hotspot.call-site"


@pytest.fixture
def cores(tmp_path):
    """In the second, one call site has other receivers, and a further method has three sites."""
    old, new = App(), App(copies=1)
    cell = new.at(new.profiles["draw"], "MethodData", "_data[0]") + 16
    new.store(cell, "4P", new.classes["Copy0"], 10**9, new.classes["[I"], 10**9)
    return old.save(tmp_path / "old"), new.save(tmp_path / "new")


def test_a_pipe_gets_every_changed_value_and_those_of_an_added_row(cores):
    out = run("diff", *cores, SITES).out
    assert "receivers Square, Circle → Copy0, [I; counts 200, 100 → 1000000000, 1000000000\n" in out
    assert "calls 1000; shape megamorphic; receivers Square, Circle;" in out


def test_any_column_of_the_rows_can_be_chosen(cores):
    (row,) = run(
        "diff", *cores, SITES, "--where", "change=changed", "--columns", "old_receivers,receivers", "--json"
    ).rows
    assert row == {"old_receivers": ["Square", "Circle"], "receivers": ["Copy0", "[I"]}


def test_csv_has_a_cell_for_each_old_and_new_value(cores):
    rows = list(csv.DictReader(run("diff", *cores, SITES, "--csv").out.splitlines()))
    (changed,) = (row for row in rows if row["change"] == "changed")
    assert (changed["old_calls"], changed["new_calls"]) == ("1000", "2000000700")
    assert list(changed)[:8] == ["change", "class", "method", "signature", "bci", "differences", "old", "new"]


@pytest.mark.parametrize(
    ("format", "condition", "methods"),
    [
        (SITES, "count>2", ["draw"]),
        (SITES, "total_calls<1000", ["run"]),
        ("hotspot.receiver", "count>150", ["draw"]),
        ("hotspot.receiver", "group_count>2", ["run"]),
    ],
)
def test_a_condition_may_be_on_the_groups(cores, format, condition, methods):
    rows = run("list", cores[0], format, "--group-by", "method", "--where", condition, "--json").rows
    assert [row["method"] for row in rows] == methods


def test_a_condition_on_groups_applies_to_their_changes(cores):
    rows = run("diff", *cores, SITES, "--group-by", "method", "--where", "delta_count>0", "--json").rows
    assert [row["method"] for row in rows] == ["copy0"]
