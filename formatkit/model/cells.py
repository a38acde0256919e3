"""How one column's cells are stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Indexes = NDArray[np.intp] | slice

_FEWEST_UNSORTED = 256
_FEWEST_SPREAD = 1 << 16


class Cells(ABC):
    """The cells of one column."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indexes: Indexes) -> Cells:
        """Some of the cells."""

    @abstractmethod
    def values(self) -> list[Any]:
        """The cells as Python values."""

    def coded(self) -> tuple[NDArray[np.intp], list[Any]]:
        """A code for each cell, and the value of each code. Cells are equal just when their codes are."""
        return _code(self.values())

    def array(self) -> NDArray[Any]:
        return object_array(self.values())

    def mapped(self, convert: Callable[[Any], Any]) -> list[Any]:
        """`convert` of each cell, worked out once for each distinct value."""
        codes, values = self.coded()
        return _spread(map(convert, values), codes)


class Numbers(Cells):
    """Integers or booleans. Where `present` is given and False, the cell is None."""

    def __init__(self, numbers: NDArray[Any], present: NDArray[np.bool_] | None = None) -> None:
        self.numbers = numbers
        self.present = None if present is None or present.all() else present

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, indexes: Indexes) -> Numbers:
        return type(self)(self.numbers[indexes], None if self.present is None else self.present[indexes])

    def values(self) -> list[Any]:
        values: list[Any] = self.array().tolist()
        return values

    def array(self) -> NDArray[Any]:
        # Not floats with NaN, which would round addresses.
        return self.numbers if self.present is None else np.where(self.present, self.numbers.astype(object), None)  # type: ignore[call-overload,unused-ignore]

    def coded(self) -> tuple[NDArray[np.intp], list[Any]]:
        distinct, codes = _distinct(self.numbers)
        if self.present is None:
            return codes, distinct.tolist()
        return np.where(self.present, codes, len(distinct)), [*distinct.tolist(), None]

    def formatted(self, template: str, absent: str) -> list[str]:
        """As `mapped` with `template % number`, and `absent` for None, but with no call of Python for each."""
        codes, values = self.coded()
        numbers = values if self.present is None else values[:-1]
        return _spread(chain(map(template.__mod__, numbers), [absent]), codes)


class Floats(Numbers):
    """Floating-point numbers. Two cells are equal if their bits are, or if neither is a number."""

    def __init__(self, numbers: NDArray[Any], present: NDArray[np.bool_] | None = None) -> None:
        with np.errstate(invalid="ignore"):
            super().__init__(numbers.astype(np.float64, copy=False), present)

    def coded(self) -> tuple[NDArray[np.intp], list[Any]]:
        bits = np.where(np.isnan(self.numbers), np.nan, self.numbers).view(np.uint64)
        distinct, codes = _distinct(bits)
        values = distinct.view(np.float64).tolist()
        return (
            (codes, values) if self.present is None else (np.where(self.present, codes, len(values)), [*values, None])
        )


class Labels(Cells):
    """Values that stand for integer keys, such as the names behind pointers.

    `label` is a sequence that the keys index, or a function. A function runs once for each distinct
    key, and only for the rows that are looked at. It must not raise for damaged input.
    """

    def __init__(self, keys: NDArray[Any], label: Sequence[Any] | Callable[[int], Any]) -> None:
        self.keys = keys
        self._label: Callable[[int], Any]
        self._shared = label if callable(label) and hasattr(label, "cache_info") else None
        if callable(label):
            self._label = label if hasattr(label, "cache_info") else cache(label)
        else:
            self._label = cache(label.__getitem__)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, indexes: Indexes) -> Labels:
        taken = Labels(self.keys[indexes], self._label)
        taken._shared = self._shared
        return taken

    def values(self) -> list[Any]:
        return list(map(self._label, self.keys.tolist()))

    def array(self) -> NDArray[Any]:
        if len(self.keys) < _FEWEST_SPREAD:
            return super().array()
        distinct, codes = _distinct(self.keys)
        return object_array(list(map(self._label, distinct.tolist())))[codes]

    def mapped(self, convert: Callable[[Any], Any]) -> list[Any]:
        distinct, codes = _distinct(self.keys)
        return _spread(map(convert, map(self._label, distinct.tolist())), codes)

    def coded(self) -> tuple[NDArray[np.intp], list[Any]]:
        distinct, key_codes = _distinct(self.keys)
        label_codes, labels = _code(list(map(self._label, distinct.tolist())))
        return label_codes[key_codes], labels


class Objects(Cells):
    """Any Python values."""

    def __init__(self, objects: Sequence[Any] | NDArray[Any]) -> None:
        self._objects = objects if isinstance(objects, np.ndarray) else object_array(objects)

    def __len__(self) -> int:
        return len(self._objects)

    def take(self, indexes: Indexes) -> Objects:
        return Objects(self._objects[indexes])

    def values(self) -> list[Any]:
        values: list[Any] = self._objects.tolist()
        return values


def joined(parts: Sequence[Cells]) -> Cells:
    """The cells of several columns, one after the other. The result keeps none of the parts alive."""
    numbers = [part for part in parts if isinstance(part, Numbers)]
    if len(numbers) == len(parts) and len({part.numbers.dtype for part in numbers}) == 1:
        present = [np.ones(len(part), np.bool_) if part.present is None else part.present for part in numbers]
        return type(numbers[0])(np.concatenate([part.numbers for part in numbers]), np.concatenate(present))
    labelled = [part for part in parts if isinstance(part, Labels)]
    # The labels of batches that were given one cached function stay unread.
    if (
        len(labelled) == len(parts)
        and len({part._shared for part in labelled}) == 1
        and (shared := labelled[0]._shared)
    ):
        return Labels(np.concatenate([part.keys for part in labelled]), shared)
    if not labelled:
        return Objects([value for part in parts for value in part.values()])
    keys = []
    labels: list[Any] = []
    for part in parts:
        codes, values = part.coded()
        keys.append(codes + len(labels))
        labels += values
    # Narrow keys take less memory, and need no sorting to be told apart.
    return Labels(np.concatenate(keys, dtype=np.min_scalar_type(len(labels)), casting="unsafe"), labels)


def object_array(values: Sequence[Any]) -> NDArray[Any]:
    """A one-dimensional array, even of values that are lists."""
    return np.fromiter(values, object, len(values))


def _distinct(numbers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct numbers in order, and each number's place among them. Few columns need all of theirs sorted."""
    if numbers.dtype.kind not in "iu" or len(numbers) < _FEWEST_UNSORTED:
        return np.unique(numbers, return_inverse=True)
    lowest = numbers.min()
    if (span := int(numbers.max()) - int(lowest) + 1) <= 2 * len(numbers):
        # The difference may wrap round in a narrow signed type, but is right as an unsigned one.
        places = (numbers - lowest).view(f"u{numbers.itemsize}").astype(np.intp)
        is_seen = np.zeros(span, np.bool_)
        is_seen[places] = True
        return np.flatnonzero(is_seen).astype(numbers.dtype) + lowest, (np.cumsum(is_seen) - 1)[places]
    # The rows of one owner lie side by side, so one number may stand for each run.
    starts_run = np.concatenate([[True], numbers[1:] != numbers[:-1]])
    distinct, codes = np.unique(numbers[starts_run], return_inverse=True)
    return distinct, codes if len(codes) == len(numbers) else codes[np.cumsum(starts_run) - 1]


def _spread(by_code: Iterable[Any], codes: NDArray[np.intp]) -> list[Any]:
    cells: list[Any] = np.fromiter(by_code, object)[codes].tolist()
    return cells


def _code(values: list[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    try:
        keys, distinct = values, dict(zip(values, values, strict=True))
    except TypeError:
        keys = [repr(value) if isinstance(value, list | dict) else value for value in values]
        distinct = dict(zip(keys, values, strict=True))
    code_of = {key: code for code, key in enumerate(distinct)}
    return np.fromiter(map(code_of.__getitem__, keys), np.intp, len(keys)), list(distinct.values())
