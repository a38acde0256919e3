import random

import numpy as np
import pytest

from formatkit.model.alignment import unmatched


@pytest.mark.parametrize("distinct", [2, 256, 1 << 60])
@pytest.mark.parametrize("length", [0, 50, 20_000])
def test_the_blocks_turn_one_into_the_other_and_are_small(distinct, length):
    for seed in range(5):
        chance = random.Random(seed)
        old = [chance.randrange(distinct) for _ in range(length)]
        new = old.copy()
        for _ in range(6):
            place = chance.randint(0, len(new))
            new[place : place + chance.randint(0, 3)] = [
                chance.randrange(distinct) for _ in range(chance.randint(0, 3))
            ]
        blocks = list(unmatched(np.array(old, np.int64), np.array(new, np.int64)))
        patched = old.copy()
        for block in reversed(blocks):
            patched[block.old.start : block.old.stop] = new[block.new.start : block.new.stop]
        assert patched == new
        assert sum(len(block.old) + len(block.new) for block in blocks) <= 80


def test_a_short_stretch_that_moved_is_what_differs():
    old = np.arange(10_000)
    blocks = unmatched(old, np.r_[old[9990:], old[:9990]])
    assert list(blocks) == [(range(0), range(10)), (range(9990, 10_000), range(10_000, 10_000))]
