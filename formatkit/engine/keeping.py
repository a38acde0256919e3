"""Results that are kept between commands, in the cache folder.

Keeping only saves time. Where it is not safe, or the cache fails in any way, the result is worked out as usual.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from formatkit.engine import range_index
from formatkit.engine.keeping_key import Subject, key_of, name_of
from formatkit.errors import UsageError
from formatkit.frozen import frozen
from formatkit.sources.cache import Cache
from formatkit.sources.number_file import DamagedFile, NumberFile, file_size, write_numbers

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

T = TypeVar("T")

# The folder is unusable, there is no home for it, its file system has no locks, or its size is not a number.
_CACHE_FAILURES = (OSError, RuntimeError, UsageError)


def numbers(input: Subject, make: Callable[[Any], Iterable[int]]) -> Sequence[int]:
    """As `Input.kept`."""
    return input.cached(_Numbers(make), keeps_reading=True)


def rows_at(input: Subject, make: Callable[[Any], Sequence[ArrayLike]], address: int) -> list[tuple[int, ...]]:
    """As `Input.indexed`."""
    kept = input.cached(_Ranges(make), keeps_reading=True)
    return kept.ask(lambda read, _: range_index.containing(read, address))


@frozen
class _Numbers:
    """This and `_Ranges` are equal for one function, so that `Input.cached` knows them again."""

    make: Callable[[Any], Iterable[int]]

    def __call__(self, input: Subject) -> Sequence[int]:
        kept = _Kept(input, self.make, lambda numbers: memoryview(array("Q", numbers)))
        return kept.ask(lambda read, count: tuple(read(0, count)))


@frozen
class _Ranges:
    make: Callable[[Any], Sequence[ArrayLike]]

    def __call__(self, input: Subject) -> _Kept:
        return _Kept(input, self.make, range_index.packed)


class _Kept:
    """The numbers that `pack` makes of a result: in the cache's file if it has a sound one, and else in memory."""

    def __init__(self, input: Subject, make: Callable[[Any], T], pack: Callable[[T], memoryview]) -> None:
        self._input = input
        self._make = make
        self._pack = pack
        self._numbers = self._found() or self._made()

    def ask(self, question: Callable[[range_index.Read, int], T]) -> T:
        """`question` is given a way to read the numbers, and their count."""
        if isinstance(file := self._numbers, NumberFile):
            with suppress(DamagedFile):
                return question(file.read, file.count)
            self._numbers = self._made()
        numbers = self._numbers
        assert isinstance(numbers, memoryview)
        return question(lambda start, count: numbers[start : start + count].tolist(), len(numbers))

    def _found(self) -> NumberFile | None:
        if key := key_of(self._input, self._make):
            with suppress(DamagedFile, *_CACHE_FAILURES):
                if entry := Cache().find(key):
                    return NumberFile(entry.path, key)
        return None

    def _made(self) -> memoryview:
        input, source = self._input, self._input.source
        key, warnings = key_of(input, self._make), len(source.warnings)
        numbers = self._pack(self._make(input))
        # The input may have changed meanwhile. And a warning that the work gave must be given each time.
        if key and source.file and key == key_of(input, self._make) and len(source.warnings) == warnings:
            origin = f"{source.path.absolute() if source.path else input.name}: index {name_of(self._make)}"
            write = partial(write_numbers, numbers, key)
            with suppress(*_CACHE_FAILURES):
                Cache().offer(key, origin, write, file_size(len(numbers)), source.file.path)
        return numbers
