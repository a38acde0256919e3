"""Many items at once, as numpy arrays."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from formatkit.errors import UsageError
from formatkit.lazy import numpy as np
from formatkit.memory.overlay import PAGE_SHIFT, PAGE_SIZE
from formatkit.memory.pages import PageStore
from formatkit.memory.regions import ADDRESS_LIMIT
from formatkit.memory.watch import Endian

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

_PAGES_A_BATCH = 512


class Gathered(NamedTuple):
    """An item for each address. Where `ok` is False it could not be read, and its value means nothing."""

    values: NDArray[Any]
    ok: NDArray[np.bool_]


def stored_dtype(kind: DTypeLike, endian: Endian, word_size: int) -> np.dtype[Any]:
    if isinstance(kind, str):
        if kind == "word":
            kind = f"u{word_size}"
        elif kind[0] in "<>":
            return np.dtype(kind)
    return np.dtype(kind).newbyteorder("<" if endian == "little" else ">")


def to_native(data: bytes | NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(data, dtype).astype(dtype.base.newbyteorder("="), copy=False)


def words_of(data: bytes, endian: Endian, word_size: int) -> array[int]:
    """For where loading numpy would take longer than the work."""
    words = array("Q" if word_size == 8 else "I", data)
    if endian != sys.byteorder:
        words.byteswap()
    return words


def positions_among(values: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.intp]:
    """Where the values are among `wanted`, which is sorted and not empty. Few are, so their bounds sieve first."""
    near = np.flatnonzero((values >= wanted[0]) & (values <= wanted[-1]))
    found: NDArray[np.intp] = near[wanted[np.searchsorted(wanted, values[near])] == values[near]]
    return found


def gather(
    store: PageStore,
    addresses: ArrayLike,
    dtype: np.dtype[Any],
    observed: list[range],
    observe: Callable[[int, bytes], None],
) -> Gathered:
    """`observe` is told of each item that was read and touches one of the `observed` ranges."""
    width = dtype.itemsize
    if width > PAGE_SIZE:
        raise UsageError(f"a gathered item takes at most {PAGE_SIZE} bytes, not {width}")
    wanted, possible = _as_addresses(addresses)
    items = np.zeros((len(wanted), width), np.uint8)
    ok = np.ones(len(wanted), np.bool_)

    order = np.argsort(wanted, kind="stable")
    first_pages = wanted[order] >> np.uint64(PAGE_SHIFT)
    new_page = np.flatnonzero(first_pages[1:] != first_pages[:-1]) + 1
    for batch in np.split(order, new_page[_PAGES_A_BATCH::_PAGES_A_BATCH]):
        if len(batch):
            items[batch], ok[batch] = _gather_sorted(store, wanted[batch], width)
    ok &= possible

    if observed:
        touching = [(wanted > span.start - width) & (wanted < span.stop) for span in observed]
        for index in np.flatnonzero(ok & np.any(touching, axis=0)).tolist():
            observe(int(wanted[index]), items[index].tobytes())
    items[~ok] = 0
    return Gathered(to_native(items.reshape(-1), dtype), ok)


def _as_addresses(addresses: ArrayLike) -> tuple[NDArray[np.uint64], NDArray[np.bool_] | bool]:
    """The addresses, and which of them exist: a damaged pointer plus an offset may lie outside 64 bits."""
    try:
        return np.asarray(addresses, np.uint64).ravel(), True
    except OverflowError:
        numbers = np.asarray(addresses, object).ravel()
        possible = (numbers >= 0) & (numbers < ADDRESS_LIMIT)
        return np.where(possible, numbers, 0).astype(np.uint64), possible


def _gather_sorted(store: PageStore, addresses: NDArray[np.uint64], width: int) -> tuple[NDArray[np.uint8], ArrayLike]:
    first = (addresses >> np.uint64(PAGE_SHIFT)).astype(np.int64)
    low = (addresses & np.uint64(PAGE_SIZE - 1)).astype(np.int64)
    starts_page = np.r_[True, first[1:] != first[:-1]]
    numbers = sorted({*first[starts_page].tolist(), *(first[low + width > PAGE_SIZE] + 1).tolist()})
    # Neighbouring pages are neighbours in the joined bytes too, so an item may cross between them.
    data, absent = store.join([store.page(number) for number in numbers])
    positions = np.searchsorted(numbers, first) * PAGE_SIZE + low

    def items_of(joined: bytes) -> NDArray[np.uint8]:
        windows = np.ndarray((len(joined) - width + 1, width), np.uint8, joined, strides=(1, 1))
        items: NDArray[np.uint8] = windows[positions]
        return items

    return items_of(data), absent is None or ~items_of(absent).any(axis=1)
