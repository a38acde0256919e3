from formatkit import AT, Column, Table
from formatkit.model.diff import diff_groups, diff_rows

COLUMNS = (AT, Column("name"), Column("size", "integer", quantity=True))


def table(*rows):
    return Table.from_rows(COLUMNS, [dict(zip(("at", "name", "size"), row, strict=True)) for row in rows])


def changes(old, new, identity):
    return [(row["change"], row[identity], row["differences"]) for row in diff_rows(old, new, [identity])]


def test_rows_pair_by_name_and_moving_is_no_change():
    old, new = table((1, "a", 1), (2, "b", 2), (3, "c", 3)), table((7, "b", 5), (8, "a", 1), (9, "d", 3))
    assert changes(old, new, "name") == [
        ("changed", "b", "size 2 → 5"),
        ("added", "d", "size 3"),
        ("removed", "c", "size 3"),
    ]


def test_rows_pair_by_address_where_that_is_their_identity():
    assert changes(table((1, "a", 1)), table((1, "b", 1)), "at") == [("changed", 1, "name a → b")]


def test_nameless_rows_pair_by_address():
    old, new = table((1, None, 1), (2, None, 2)), table((2, None, 1))
    assert changes(old, new, "name") == [("changed", None, "size 2 → 1"), ("removed", None, "size 1")]


def test_equal_namesakes_pair_first():
    old, new = table((1, "a", 1), (2, "a", 2)), table((3, "a", 2))
    (row,) = diff_rows(old, new, ["name"])
    assert (row["change"], row["old"], row["new"]) == ("removed", {"at": 1, "name": "a", "size": 1}, None)


def test_groups_rank_by_growth():
    old = table((1, "big", 900), (2, "leak", 10), (3, "gone", 5), (4, "same", 1))
    new = table((1, "big", 901), (2, "leak", 10), (5, "leak", 40), (6, "new", 7), (4, "same", 1))
    changes = diff_groups(old.group_by("name"), new.group_by("name"), ["name"])
    rows = [(r["change"], r["name"], r["delta_count"], r["delta_total_size"]) for r in changes]
    assert rows == [
        ("changed", "leak", 1, 40),
        ("added", "new", 1, 7),
        ("changed", "big", 0, 1),
        ("removed", "gone", -1, -5),
    ]
