import csv
import io
import json
from collections import Counter, defaultdict

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatkit import AT, Column, Labels, Numbers, Table, UsageError, write_csv, write_json_lines

COLUMNS = (
    AT,
    Column("name"),
    Column("size", "integer", quantity=True),
    Column("live", "boolean"),
    Column("types", "list"),
)
HIGH = 0xFFFF800000001001
ROWS = [
    {"at": HIGH, "name": "[I", "size": 8, "live": True, "types": ["int", "long"]},
    {"at": 16, "name": "I", "size": None, "live": False, "types": []},
    {"at": 32, "name": None, "size": 300, "live": None, "types": ["long"]},
    {"at": 48, "name": "[I", "size": -1, "live": True, "types": None},
]
TABLE = Table.from_rows(COLUMNS, ROWS)

rows = st.lists(
    st.fixed_dictionaries(
        {
            "at": st.integers(0, 2**64 - 1),
            "name": st.none() | st.sampled_from(["a", "b", "\ud800", '%s"\n']),
            "size": st.none() | st.integers(-3, 3) | st.integers(0, 2**64),
            "live": st.none() | st.booleans(),
            "types": st.lists(st.sampled_from(["int", "top"]), max_size=2),
        }
    )
)


def written(write, table):
    stream = io.StringIO()
    write(table, stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("condition", "positions"),
    [
        ("name=[I", [0, 3]),
        ("name=?I", [0, 3]),
        ("name = *", [0, 1, 3]),
        ("name!=[*", [1, 2]),
        ("name=null", [2]),
        ("name>I", [0, 3]),
        ("size>8", [2]),
        ("size<=0x8", [0, 3]),
        ("size=3*", [2]),
        ("size=", [1]),
        ("at=0x10", [1]),
        ("at>-1", [0, 1, 2, 3]),
        (f"at={HIGH - 1}", []),
        ("at=0xffff*", [0]),
        ("live=True", [0, 3]),
        ("types=long", [0, 2]),
    ],
)
def test_where(condition, positions):
    assert list(TABLE.where(condition)) == [ROWS[position] for position in positions]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("colour=red", "the columns are at, name"),
        ("name", "KEY=GLOB"),
        ("size>ff", "write 0xff"),
        ("live=1", "true or"),
    ],
)
def test_wrong_condition_says_what_is_right(condition, message):
    with pytest.raises(UsageError, match=message):
        TABLE.where(condition)


@given(rows, st.sampled_from(["at", "name", "size", "live", "types"]), st.booleans())
def test_sort_is_stable_with_none_last(rows, key, falling):
    known = sorted((row for row in rows if row[key] is not None), key=lambda row: row[key], reverse=falling)
    expected = known + [row for row in rows if row[key] is None]
    assert list(Table.from_rows(COLUMNS, rows).sort("-" * falling + key)) == expected


@given(rows, st.lists(st.sampled_from(["name", "live", "types"]), min_size=1, unique=True))
def test_groups_total_exactly_and_biggest_first(rows, keys):
    sizes = defaultdict(list)
    for row in rows:
        sizes[repr([row[key] for key in keys])].append(row["size"] or 0)
    groups = list(Table.from_rows(COLUMNS, rows).group_by(*keys))
    found = {repr([row[key] for key in keys]): (row["count"], row["total_size"], row["max_size"]) for row in groups}
    assert found == {key: (len(values), sum(values), max(values)) for key, values in sizes.items()}
    assert [row["total_size"] for row in groups] == sorted(map(sum, sizes.values()), reverse=True)


@given(rows)
def test_json_lines_hold_every_value(rows):
    lines = written(write_json_lines, Table.from_rows(COLUMNS, rows)).splitlines()
    assert [json.loads(line) for line in lines] == [row | {"at": hex(row["at"])} for row in rows]


def test_csv_keeps_formulas_and_escapes_as_text():
    names = ["=1+1", " @SUM(A1)", "-2", "\t=x", "a,\x1b[2Jb"]
    table = Table.from_rows(COLUMNS, [{"at": 1, "name": name, "size": -2} for name in names])
    cells = list(csv.DictReader(io.StringIO(written(write_csv, table))))
    assert [row["name"] for row in cells] == ["'=1+1", "' @SUM(A1)", "'-2", "\\t=x", "a,\\x1b[2Jb"]
    assert (cells[0]["at"], cells[0]["size"]) == ("0x1", "-2")


def test_names_are_resolved_once_and_only_when_shown():
    asked = []
    keys = np.arange(100_000) // 2
    table = Table(COLUMNS[:2], {"at": keys, "name": Labels(keys, lambda key: asked.append(key) or f"n{key}")})
    last = table.sort("-at")[:4]
    assert last["name"].tolist() == [row["name"] for row in last] == ["n49999", "n49999", "n49998", "n49998"]
    assert asked == [49999, 49998]


def test_keys_with_one_label_are_one_group():
    table = Table(COLUMNS[:2], {"at": np.arange(3), "name": Labels(np.arange(3), ["a", "b", "a"])})
    assert list(table.group_by("name")) == [{"name": "a", "count": 2}, {"name": "b", "count": 1}]


def test_pandas_takes_a_table_and_rounds_no_address():
    table = Table([AT], {"at": Numbers(np.array([HIGH, 0], np.uint64), np.array([True, False]))})
    assert pandas.DataFrame(table.to_dict())["at"].tolist() == [HIGH, None]
    assert pandas.DataFrame(TABLE)["at"].tolist() == TABLE["at"].tolist() == [HIGH, 16, 32, 48]
    assert TABLE["at"].dtype == np.uint64


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        Table(COLUMNS[:2], {"at": [1], "name": []})


def test_a_mixed_column_compares_and_sorts_its_numbers_as_numbers():
    table = Table([Column("value", "mixed")], {"value": ["17", 100, [9, 5], None, 9]})

    def values(shaped):
        return [row["value"] for row in shaped]

    assert values(table.where("value>10")) == [100]
    assert values(table.where("value=9")) == [[9, 5], 9]
    assert values(table.where("value=1*")) == ["17", 100]
    assert values(table.sort("value")) == [9, 100, "17", [9, 5], None]
    assert values(table.sort("-value"))[:2] == [100, 9]


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u4", "i4", "i8", "u8"])
@pytest.mark.parametrize("spread", ["low", "high", "wide", "runs"])
@pytest.mark.parametrize("absent", [0, 0.3])
def test_a_long_column_of_numbers_is_written_and_grouped_as_a_short_one(dtype, spread, absent):
    rng, limits, count = np.random.default_rng(0), np.iinfo(dtype), 5000
    low, high = {"low": (limits.min, limits.min + 99), "high": (limits.max - 99, limits.max)}.get(
        spread, (limits.min, limits.max)
    )
    numbers = rng.integers(low, high, count, dtype, endpoint=True)
    numbers = numbers.repeat(7)[:count] if spread == "runs" else numbers
    present = rng.random(count) >= absent
    values = [number if is_there else None for number, is_there in zip(numbers.tolist(), present, strict=True)]
    columns = (AT, Column("100%d", "integer"))
    table = Table(columns, {column.name: Numbers(numbers, present) for column in columns})
    expected = [{"at": None if value is None else hex(value), "100%d": value} for value in values]
    assert written(write_json_lines, table) == "".join(
        json.dumps(row, separators=(",", ":")) + "\n" for row in expected
    )
    assert {row["at"]: row["count"] for row in table.group_by("at")} == Counter(values)
