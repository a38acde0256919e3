from hypothesis import given
from hypothesis import strategies as st

from formatkit import Intervals

NUMBERS = st.integers(0, 40) | st.integers(2**63 - 20, 2**63 + 20) | st.integers(2**64 - 20, 2**64 - 1)


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS), max_size=20), st.lists(NUMBERS | st.sampled_from([-1, 2**64]), max_size=20)
)
def test_it_finds_what_a_search_of_all_ranges_finds(ranges, addresses):
    index = Intervals([start for start, _ in ranges], [size for _, size in ranges])
    for address in addresses:
        expected = [n for n, (start, size) in enumerate(ranges) if start <= address < min(start + size, 2**64)]
        assert index.containing(address) == expected


def test_one_size_may_serve_all():
    assert Intervals([30, 10, 14], 8).containing(15) == [1, 2]
