import re

from hypothesis import given
from hypothesis import strategies as st

from formatkit import Memory
from formatkit_gui.state import search

BYTES = st.lists(st.sampled_from(b"\x00\x01\x11\x10"), max_size=60).map(bytes)
PATTERNS = st.lists(st.sampled_from(["00", "01", "1?", "?1", "??"]), min_size=1, max_size=4).map("".join)


@given(BYTES, PATTERNS.filter(lambda pattern: "1" in pattern))
def test_matches_are_those_of_a_regular_expression(data, pattern):
    # The bytes lie across the edge of two of a scan's chunks.
    data = b"\xff" * ((512 << 10) - 20) + data
    memory = Memory.from_bytes(data)
    found = [at for some in search.find(memory, search.parse_pattern("Hex", pattern, memory), 999) for at in some]
    start = (512 << 10) - 30
    matcher = re.compile(pattern.replace("?", "."))
    assert found == [at for at in range(start, len(data)) if matcher.match(data[at : at + 4].hex())]


def test_a_search_stops_at_the_most_that_is_wanted():
    memory = Memory.from_bytes(b"a" * 2_000_000)
    assert list(search.find(memory, search.parse_pattern("Text", "a", memory), 3)) == [[0, 1, 2]]
