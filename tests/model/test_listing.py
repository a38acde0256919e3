import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatkit import AT, Column, Finding, Labels, Listing, Table

COLUMNS = (AT, Column("name"), Column("tags", "list"), Column("size", "integer", quantity=True))
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "at": st.integers(0, 2**64 - 1),
            "name": st.sampled_from(["a", "b", "ab", None]),
            "tags": st.sampled_from([[], ["x"], None]),
            "size": st.sampled_from([None, 0, 1, 7, -3, 2**62, 2**70]),
        }
    ),
    max_size=30,
)


@given(
    rows=ROWS,
    cuts=st.lists(st.integers(0, 30), max_size=6),
    where=st.sampled_from([[], ["name=a*"], ["size>0", "name!=b"]]),
    group_by=st.sampled_from([[], ["name"], ["tags", "name"]]),
    sort=st.sampled_from([[], ["name"], ["-name"]]),
    limit=st.sampled_from([None, 0, 1, 4]),
)
def test_batches_give_what_one_table_would(rows, cuts, where, group_by, sort, limit):
    whole = Table.from_rows(COLUMNS, rows).where(*where)
    expected = (whole.group_by(*group_by) if group_by else whole).sort(*sort)[:limit]
    batches = [Table.from_rows(COLUMNS, rows[low:high]) for low, high in pairwise([0, *sorted(cuts), 30])]
    assert list(Listing(batches, where, group_by, sort, limit).table()) == list(expected)


def batches(count, made=None, rows=10_000):
    for number in range(count):
        if made is not None:
            made.append(number)
        at = np.arange(number * rows, (number + 1) * rows, dtype=np.uint64)
        data = {"at": at, "name": Labels(at % 3, "abc"), "tags": Labels(at * 0, [[]]), "size": at.astype(np.int64)}
        yield Table(COLUMNS, data, [Finding("warning", f"batch {number}")], ["a note"])


def test_a_limit_stops_the_walk():
    made = []
    table = Listing(batches(100, made), ["at>15000"], limit=6000).table()
    assert (len(table), table[-1]["at"], made) == (6000, 21_000, [0, 1, 2])
    assert ([finding.message for finding in table.findings], table.notes) == (
        ["batch 0", "batch 1", "batch 2"],
        ["a note"],
    )


@pytest.mark.parametrize(
    ("shape", "key", "expected"),
    [
        ({"group_by": ["name"], "sort": ["name"]}, "count", [1_000_000] * 3),
        ({"sort": ["-size"], "limit": 2}, "size", [2_999_999, 2_999_998]),
        ({"where": ["size>2999997"]}, "size", [2_999_998, 2_999_999]),
    ],
)
def test_memory_follows_the_result_and_not_the_rows(shape, key, expected):
    tracemalloc.start()
    try:
        table = Listing(batches(300), **shape).table()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert table[key].tolist() == expected
    assert peak < 6_000_000  # All rows would take 96 MB.
