import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit.testing import cut_at_every_byte
from tests.support.hotspot_app import App

ENTRY = "hotspot.type-entry"


def raw(registry, cells, endian="little", word_size=8):
    data = b"".join(cell.to_bytes(word_size, endian) for cell in cells)
    return formatkit.open(data, endian=endian, word_size=word_size, registry=registry)


def test_lists_arguments_returns_and_parameters(any_app, opened):
    input = opened(any_app)
    table = input.list(ENTRY).where("method=run")
    rows = table.select("bci", "role", "index", "stack_slot", "state", "klass", "null_seen")
    assert [tuple(row.values()) for row in rows] == [
        (10, "argument", 0, 0, "klass", "Circle", False),
        (10, "argument", 1, 3, "unknown", None, True),
        (10, "return", 0, None, "none", None, True),
        (11, "return", 0, None, "klass", "[I", True),
        (None, "parameter", 0, 0, "none", None, False),
    ]
    texts = [input.decode(ENTRY, row["at"]).text for row in table]
    assert texts == ["Circle", "unknown (null seen)", "none (null seen)", "[I (null seen)", "none"]


def test_leftover_bits_are_not_followed(opened):
    input = opened(App())
    at = input.list(ENTRY)[0]["at"]
    input.memory.set(at, 64, 0xDEAD_BEE2)
    assert input.decode(ENTRY, at)["klass"].link is None
    assert input.check() == []


@pytest.mark.parametrize("endian", ["little", "big"])
def test_the_whole_word_counts(registry, endian):
    input = raw(registry, [0x7F_0000_0000], endian)
    assert (input.list(ENTRY)[0]["state"], input.decode(ENTRY).text) == ("klass", "0x7f00000000")


@pytest.mark.parametrize(
    ("endian", "word_size", "low_byte", "pointer"),
    [("little", 8, 0, "fcffffffffffffff"), ("big", 8, 7, "fffffffffffffffc"), ("big", 4, 3, "fffffffc")],
)
def test_status_bits_and_pointer_are_tied_to_their_bits(registry, endian, word_size, low_byte, pointer):
    tree = raw(registry, [7], endian, word_size).decode(ENTRY)
    masks = [(tree[name].at, tree[name].mask.hex()) for name in ("null_seen", "type_unknown", "klass")]
    assert masks == [(low_byte, "01"), (low_byte, "02"), (0, pointer)]


def test_a_cut_cell_is_an_error(registry):
    found = cut_at_every_byte(bytes(17), ENTRY, registry=registry)
    assert [length for length, findings in found.items() if not findings] == [8, 16]


@pytest.mark.parametrize(
    ("level", "note"),
    [
        (222, None),
        (111, "parameters, return values, arguments are profiled only in method-handle code"),
        (20, "parameters, arguments are not profiled"),
        (0, "the VM kept no type entries"),
    ],
)
def test_the_profile_level_explains_few_entries(opened, level, note):
    notes = opened(App(flags={"TypeProfileLevel": level})).list(ENTRY).notes
    assert [note in text for text in notes] == [True] * bool(note)


@given(
    st.lists(st.integers(0, 7) | st.integers(0, 2**64 - 1), min_size=2, max_size=9),
    st.sampled_from(["little", "big"]),
    st.sampled_from([4, 8]),
)
def test_the_table_equals_the_tree(registry, cells, endian, word_size):
    input = raw(registry, [cell % 256**word_size for cell in cells], endian, word_size)
    for row, entry in zip(input.list(ENTRY), input.decode(ENTRY), strict=True):
        assert (row["at"], row["state"], row["null_seen"]) == (entry.at, entry["state"].text, entry["null_seen"].value)
        assert entry.text == (row["klass"] or row["state"]) + " (null seen)" * row["null_seen"]
