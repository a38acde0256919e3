from hypothesis import given
from hypothesis import strategies as st

from formatkit import Memory
from formatkit_gui.state.spaces import SpaceMap

# Each region as the gap before it and its size.
LAYOUTS = st.lists(
    st.tuples(st.sampled_from([64, 65, 100, 4096, 1 << 50]), st.integers(1, 200)), min_size=1, max_size=6
)


def space_of(layout):
    memory, end = Memory(), 0
    for gap, size in layout:
        memory.map(end + gap, size)
        end += gap + size
    return SpaceMap(memory), [address for region in memory.regions() for address in range(region.start, region.end)]


@given(LAYOUTS, st.sampled_from([1, 8, 16, 32]), st.integers(0, 999), st.integers(-60, 60))
def test_stepping_is_as_in_a_list_of_all_rows(layout, width, pick, distance):
    space, addresses = space_of(layout)
    rows = sorted({address - address % width for address in addresses})
    address = addresses[pick % len(addresses)]
    position = rows.index(address - address % width)
    assert space.step(address, distance, width) == rows[min(max(position + distance, 0), len(rows) - 1)]
    assert [row.address for row in space.rows(rows[position], 9999, width) if not row.gap] == rows[position:]


@given(LAYOUTS, st.integers(0, 999))
def test_the_scroll_bar_reaches_every_address(layout, pick):
    space, addresses = space_of(layout)
    address = addresses[pick % len(addresses)]
    assert space.address_at(space.fraction(address) + 1e-12) == address


def test_a_library_keeps_a_share_of_the_bar_beside_a_huge_heap():
    memory = Memory()
    memory.map(1 << 32, 64 << 30)
    memory.mark_unreadable(1 << 40, 1 << 44)
    memory.map(1 << 46, 16 << 20)
    assert 0.9 < SpaceMap(memory).fraction(1 << 46) < 0.99


def test_the_top_of_the_address_space_is_reached():
    memory = Memory.from_bytes(bytes(40), (1 << 64) - 40)
    assert SpaceMap(memory).step(0, 99, 16) == (1 << 64) - 16
