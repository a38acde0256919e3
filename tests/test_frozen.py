"""`frozen` against the dataclass that it stands for."""

import dataclasses
import itertools

import pytest

from formatkit.frozen import frozen


def define(decorate):
    @decorate
    class Span:
        start: int
        name: str = "é"
        note: str = dataclasses.field(default="", compare=False)
        secret: int = dataclasses.field(default=0, repr=False)

    return Span


OURS, THEIRS = define(frozen), define(dataclasses.dataclass(frozen=True))
ARGUMENTS = [(1,), (2,), (1, "b"), (1, "é", "noted"), (1, "é", "", 7)]


def test_it_compares_hashes_and_prints_alike():
    for first, second in itertools.product(ARGUMENTS, repeat=2):
        assert (OURS(*first) == OURS(*second)) == (THEIRS(*first) == THEIRS(*second))
        assert (hash(OURS(*first)), repr(OURS(*first))) == (hash(THEIRS(*first)), repr(THEIRS(*first)))
    assert OURS(1) != THEIRS(1)


def test_it_is_a_frozen_dataclass():
    @dataclasses.dataclass(frozen=True)
    class Longer(OURS):
        end: int = 0

    assert Longer(1, end=2) != Longer(1, end=3)
    assert dataclasses.replace(OURS(1), name="b") == OURS(1, "b")
    with pytest.raises(dataclasses.FrozenInstanceError):
        OURS(1).start = 2
