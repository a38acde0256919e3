"""Finds the text in a space, as `strings` does. It runs as a job."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from formatkit import Memory
from formatkit.lazy import numpy as np
from formatkit_gui.jobs import checkpoint, progress
from formatkit_gui.state.watches import UNLOGGED

if TYPE_CHECKING:
    from numpy.typing import NDArray

MOST_STRINGS = 100_000

_LONGEST_KEPT = 200
# A string that runs on for so many bytes past the end of a chunk is listed in two parts.
_OVERLAP = 4096
_ASCII, _LITTLE, _BIG = "ASCII", "UTF-16LE", "UTF-16BE"


class String(NamedTuple):
    """`text` is only the start of a long one."""

    address: int
    size: int
    encoding: str
    text: str


class _Run(NamedTuple):
    """Bytes of a chunk."""

    start: int
    stop: int
    encoding: str


def find(memory: Memory, shortest: int, wanted: str) -> Iterator[list[String]]:
    """The first strings of at least `shortest` characters that hold `wanted` in any case, some at a time."""
    room, wanted = MOST_STRINGS, wanted.lower()
    # By whether they are wide: where the last string ended, which may be in the next chunk.
    ends = {False: 0, True: 0}
    with memory.decoding(UNLOGGED):
        for chunk in memory.chunks(overlap=_OVERLAP, progress=progress):
            checkpoint()
            data, found = chunk.data.tobytes(), []
            if wanted and wanted.encode(errors="replace") not in data.translate(None, b"\0").lower():
                continue
            narrow_from, wide_from = (max(0, ends[is_wide] - chunk.address) for is_wide in (False, True))
            runs = [*_narrow(chunk.data, narrow_from, shortest), *_wide(chunk.data, wide_from, shortest, chunk.address)]
            for start, stop, encoding in sorted(run for run in runs if run.start < chunk.size):
                ends[encoding != _ASCII] = chunk.address + stop
                text = data[start:stop].decode(encoding)
                if wanted in text.lower():
                    shown = text[:_LONGEST_KEPT] + "…" * (len(text) > _LONGEST_KEPT)
                    found.append(String(chunk.address + start, stop - start, encoding, shown))
            if found:
                yield found[:room]
            if (room := room - len(found)) <= 0:
                return


def _narrow(data: NDArray[np.uint8], first: int, shortest: int) -> Iterator[_Run]:
    for start, stop in _stretches(_is_letter(data[first:]), shortest):
        yield _Run(first + start, first + stop, _ASCII)


def _wide(data: NDArray[np.uint8], first: int, shortest: int, address: int) -> Iterator[_Run]:
    """Letters with zeros between them. The zero before the first, or after the last, tells the byte order."""
    is_letter = _is_letter(data[first:])
    is_linked = is_letter[:-2] & (data[first + 1 : -1] == 0) & is_letter[2:]
    for parity in (0, 1):
        for low, high in _stretches(is_linked[parity::2], shortest - 1):
            head, tail = first + parity + 2 * low, first + parity + 2 * high
            may_be_little = tail + 1 < len(data) and data[tail + 1] == 0
            may_be_big = head > first and data[head - 1] == 0
            # Where it may be either, it starts at an even address.
            if may_be_big and not (may_be_little and (address + head) % 2 == 0):
                yield _Run(head - 1, tail + 1, _BIG)
            elif may_be_little:
                yield _Run(head, tail + 2, _LITTLE)
            elif high - low >= shortest:
                yield _Run(head, tail, _LITTLE)


def _is_letter(data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    is_letter: NDArray[np.bool_] = ((data >= ord(" ")) & (data <= ord("~"))) | (data == ord("\t"))
    return is_letter


def _stretches(flags: NDArray[np.bool_], shortest: int) -> list[list[int]]:
    """The start and stop of each long enough run of flags that are set."""
    # Only where so many are set in a row, since random bytes have a million short runs.
    length = 1
    while length < shortest:
        step = min(length, shortest - length)
        flags, length = flags[:-step] & flags[step:], length + step
    bounds = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    stretches: list[list[int]] = np.add(bounds, (0, shortest - 1)).tolist()
    return stretches
