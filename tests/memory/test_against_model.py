"""Memory does what a plain bytearray does, whatever is mapped, written and read in whatever order."""

import random

import numpy as np
import pytest

from formatkit import FaultError, Memory, Region
from formatkit.memory import pages, scan
from formatkit.memory.backing import BytesBacking
from formatkit.memory.regions import RegionMap

PAGE = 4096
SPAN = 12 * PAGE
UNMAPPED, MISSING, PRESENT = range(3)


class Model:
    def __init__(self, rng):
        self.rng = rng
        self.base = rng.choice((0, 0x7F00_0000_0000, (1 << 63) - SPAN // 2, (1 << 64) - SPAN))
        self.memory = Memory(rng.choice(("big", "little")), rng.choice((4, 8)))
        self.state = bytearray(SPAN)
        self.original = bytearray(SPAN)
        self.data = bytearray(SPAN)
        self.watches = []
        self.mapped(0, rng.randbytes(SPAN), PRESENT)
        self.memory.map_bytes(self.base, bytes(self.data))

    def place(self, size=None):
        """An offset and a size, often at the edge of a page."""
        rng = self.rng
        size = size or rng.choice((1, 3, 8, 100, PAGE, PAGE + 1, rng.randrange(1, 10 * PAGE)))
        near_edge = rng.randrange(0, SPAN, PAGE) + rng.randint(-9, 2)
        return max(0, min(SPAN - size, rng.choice((near_edge, rng.randrange(SPAN))))), size

    def mapped(self, low, data, state):
        part = slice(low, low + len(data))
        self.data[part] = self.original[part] = data
        self.state[part] = bytes([state]) * len(data)

    def first_hole(self, low, size):
        return next((at for at in range(low, low + size) if self.state[at] != PRESENT), None)

    def attempt(self, low, size, action, kind):
        """Run an access. It faults at the first hole and does nothing, or each watch on it fires once."""
        for watch in self.watches:
            watch.hits.clear()
        if (hole := self.first_hole(low, size)) is not None:
            with pytest.raises(FaultError) as caught:
                action()
            reason = "missing" if self.state[hole] == MISSING else "unmapped"
            assert (caught.value.address, caught.value.reason) == (self.base + hole, reason)
            assert not any(watch.hits for watch in self.watches)
            return None
        result = action()
        for watch in self.watches:
            touched = watch.address < self.base + low + size and self.base + low < watch.address + watch.size
            assert [hit.kind for hit in watch.hits] == [kind] * touched
            for hit in watch.hits:
                before = self.data[hit.address - self.base :][: hit.size]
                assert before == (hit.data if kind == "load" else hit.old)
        return result

    def step_map_bytes(self):
        low, size = self.place()
        self.mapped(low, data := bytes(self.rng.choices(b"\0\0\1\2", k=size)), PRESENT)
        self.memory.map_bytes(self.base + low, data)

    def step_map(self):
        low, size = self.place()
        self.mapped(low, bytes(size), PRESENT)
        self.memory.map(self.base + low, size)

    def step_make_hole(self):
        low, size = self.place(self.rng.choice((1, 7, PAGE)))
        state, make = self.rng.choice(((UNMAPPED, self.memory.unmap), (MISSING, self.memory.mark_unreadable)))
        self.mapped(low, bytes(size), state)
        make(self.base + low, size)

    def step_read(self):
        low, size = self.place()
        for _ in range(2):  # The second read takes the quick way, if there is one.
            data = self.attempt(low, size, lambda: self.memory.read(self.base + low, size), "load")
            assert data in (None, self.data[low : low + size])

    def step_get(self):
        low, size = self.place(self.rng.choice((1, 2, 4, 8)))
        value = self.attempt(low, size, lambda: self.memory.get(self.base + low, 8 * size), "load")
        assert value in (None, int.from_bytes(self.data[low : low + size], self.memory.endian))

    def step_set(self):
        low, size = self.place(self.rng.choice((1, 2, 4, 8)))
        value = self.rng.getrandbits(8 * size)
        old = self.attempt(low, size, lambda: self.memory.set(self.base + low, 8 * size, value), "store")
        if old is not None:
            assert old == int.from_bytes(self.data[low : low + size], self.memory.endian)
            self.data[low : low + size] = value.to_bytes(size, self.memory.endian)

    def step_write(self):
        low, size = self.place()
        data = self.rng.randbytes(size)
        if old := self.attempt(low, size, lambda: self.memory.write(self.base + low, data), "store"):
            assert old == self.data[low : low + size]
            self.data[low : low + size] = data

    def step_zero_page(self):
        low = self.rng.randrange(0, SPAN, PAGE)
        self.attempt(low, PAGE, lambda: self.memory.zero_page(self.base + low + 77), "store")
        if self.first_hole(low, PAGE) is None:
            self.data[low : low + PAGE] = bytes(PAGE)

    def step_revert(self):
        low, size = self.place()
        self.memory.revert(self.base + low, size)
        self.data[low : low + size] = self.original[low : low + size]

    def step_watch(self):
        if len(self.watches) > 2:
            self.memory.unwatch(self.watches.pop(0))
        low, size = self.place()
        self.watches.append(self.memory.watch(self.base + low, size))

    def step_peek(self):
        low, size = self.place()
        data, absent = self.memory.peek(self.base + low, size)
        assert data == self.data[low : low + size]
        assert (absent or bytes(size)) == bytes(state != PRESENT for state in self.state[low : low + size])
        hole = self.first_hole(low, size)
        assert self.memory.present(self.base + low, size) == (size if hole is None else hole - low)

    def step_gather(self):
        size = self.rng.choice((1, 2, 4, 8))
        lows = [self.place(size)[0] for _ in range(40)]
        values, ok = self.memory.gather([self.base + low for low in lows], f"u{size}")
        assert ok.tolist() == [self.first_hole(low, size) is None for low in lows]
        expected = [int.from_bytes(self.data[low : low + size], self.memory.endian) for low in lows]
        assert values[ok].tolist() == np.array(expected, np.uint64)[ok].tolist()

    def step_find(self):
        low, size = self.place(self.rng.choice((2, 4, 5, 8, 13)))
        if not any(pattern := bytes(self.data[low : low + size])):
            return
        align, (start, length) = self.rng.choice((1, 2, 4, 8)), self.place(self.rng.choice((SPAN, 5000)))
        expected, at = [], start - 1
        while (at := self.data.find(pattern, at + 1, start + length)) >= 0:
            if at % align == 0 and self.first_hole(at, size) is None:
                expected.append(self.base + at)
        assert list(self.memory.find(pattern, self.base + start, self.base + start + length, align)) == expected

    def step_c_string(self):
        low, _ = self.place(1)
        if (end := self.data.find(0, low, low + 300)) >= 0:
            text = self.attempt(low, end + 1 - low, lambda: self.memory.c_string(self.base + low), "load")
            assert text in (None, self.data[low:end])


@pytest.mark.parametrize("seed", range(24))
def test_random_operations(seed, monkeypatch):
    # Small enough that the cache overflows and a scan takes several chunks.
    monkeypatch.setattr(pages, "_PAGES_CACHED", 5 if seed % 2 else 8192)
    monkeypatch.setattr(scan, "_CHUNK_SIZE", 1000 if seed % 3 else 2 * PAGE)
    model = Model(rng := random.Random(seed))
    steps = [getattr(model, name) for name in dir(model) if name.startswith("step_")]
    for _ in range(300):
        rng.choice(steps)()
    assert model.memory.peek(model.base, SPAN).data == model.data


@pytest.mark.parametrize("seed", range(40))
def test_covering_with_many_regions_equals_adding_each(seed):
    rng, backing = random.Random(seed), BytesBacking(b"")

    def some():
        starts = rng.sample(range(200), rng.randrange(12))
        ordered = sorted(starts) if rng.random() < 0.7 else starts
        return [Region(at, at + rng.choice((1, 5, 60)), backing, rng.randrange(999), str(at)) for at in ordered]

    owners, regions = {}, RegionMap()
    for batch in (some(), some(), some()):
        regions = regions.covered_with(batch)
        owners |= {at: (r.label, r.offset + at - r.start) for r in batch for at in range(r.start, r.end)}
    found = [(at, (r.label, r.offset + at - r.start)) for r in regions.within(0, 999) for at in range(r.start, r.end)]
    assert found == sorted(owners.items())
