"""Each of the fuzzer's harnesses, on seeded mutations of its own seeds."""

import random

import pytest

from fuzz.harnesses import HARNESSES

MUTATIONS = 30


def mutated(data, rng):
    data = bytearray(data)
    # Most bytes of an image are padding, and a change there would test nothing.
    places = [index for index, byte in enumerate(data) if byte] or range(len(data))
    for place in rng.choices(places, k=rng.choice((1, 1, 2, 8))):
        patch = rng.choice((b"\0", b"\xff" * 4, b"\x80", rng.randbytes(1), rng.randbytes(8)))
        data[place : place + len(patch)] = patch
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.1 else data)


@pytest.mark.parametrize("name", HARNESSES)
def test_no_mutation_gives_a_traceback(name, tmp_path):
    harness, rng = HARNESSES[name], random.Random(name)
    seeds = harness.seeds(tmp_path)
    for _ in range(MUTATIONS):
        harness.run(tmp_path, mutated(rng.choice(seeds), rng))
