import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatkit import Memory
from formatkit.memory import scan
from formatkit_gui.state import entropy, strings


def found(data, shortest=4, wanted=""):
    return [tuple(string) for some in strings.find(Memory.from_bytes(data), shortest, wanted) for string in some]


@given(st.lists(st.sampled_from([b"a", b"Bc", b"word", b"\t", b"\1", b"\xff"])), st.integers(3, 9), st.integers(4, 40))
def test_ascii_is_as_a_regular_expression_finds_it_wherever_chunks_end(parts, shortest, chunk_size):
    data = b"".join(parts)
    matches = re.finditer(rb"[\t -~]{%d,}" % shortest, data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "_CHUNK_SIZE", chunk_size)
        assert found(data, shortest) == [(each.start(), len(each[0]), "ASCII", each[0].decode()) for each in matches]


@pytest.mark.parametrize("encoding", ["UTF-16LE", "UTF-16BE"])
@pytest.mark.parametrize(("before", "after"), [(b"", b""), (b"\1", b"\1"), (b"\0\0", b"\0\0"), (b"\1" * 14, b"\1")])
def test_wide_text_has_its_byte_order(encoding, before, after, monkeypatch):
    monkeypatch.setattr(scan, "_CHUNK_SIZE", 16)
    data = before + "Wide text".encode(encoding) + after
    assert found(data, 9, "e t") == [(len(before), 18, encoding, "Wide text")]
    assert found(data, 10) == []


def test_a_long_string_is_cut_but_filtered_whole():
    assert found(b"a" * 300 + b"z", wanted="AZ") == [(0, 301, "ASCII", "a" * 200 + "…")]


def test_entropy_is_in_bits_a_byte_and_the_last_block_has_the_rest():
    data = bytes(256) + b"ab" * 128 + bytes(range(256)) + b"abcd" * 100
    measured = entropy.measure(Memory.from_bytes(data, 0x1000), range(0x1000, 0x1000 + len(data)))
    assert measured.bits == [0, 1, 8, 2]
    assert measured.block_at(0x1000 + len(data) - 1) == (range(0x1300, 0x1000 + len(data)), 2)
