"""Decodes many streams at once, with numpy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formatkit import Numbers
from formatkit.plugins.hotspot.reloc.encoding import FROM_RECORD, FROM_ZERO, NO_INDEX, NO_TARGET, PREFIX, Encoding
from formatkit.plugins.hotspot.reloc.streams import Stream

Integers = NDArray[np.integer[Any]]


class Records:
    """The records of some streams, whose bytes are in `contents`. Each array has an element for each record.

    `firsts` is each stream's first record, then their number. `cut` has the positions of prefixes that
    their stream ends in or after. A position counts words through all the streams.
    """

    def __init__(self, streams: Sequence[Stream], contents: Sequence[bytes], encoding: Encoding) -> None:
        self.streams, self.encoding = streams, encoding
        stored = b"".join([content[: len(content) & ~1] for content in contents])
        self._words = np.frombuffer(stored, ">u2" if encoding.endian == "big" else "<u2").astype(np.uint16, copy=False)
        self.bounds = np.cumsum([0, *(len(content) // 2 for content in contents)])
        self._type_shift = 16 - encoding.type_bits
        self._counted_bit = 1 << self._type_shift - 1
        self._prefixes, self._owners, self.cut, is_record = self._find_prefixes()
        self.positions = np.flatnonzero(is_record)
        self.firsts = np.searchsorted(self.positions, self.bounds)
        self.words = self._words[self.positions]
        self.types = self.words >> self._type_shift

    def __len__(self) -> int:
        return len(self.words)

    def by_stream(self, values: Sequence[int]) -> NDArray[np.uint64]:
        """For each record, its stream's value."""
        return np.repeat(np.array(values, np.uint64), np.diff(self.firsts))

    @cached_property
    def stream_numbers(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.streams)), np.diff(self.firsts))

    @property
    def at(self) -> NDArray[np.uint64]:
        within = self.positions - self.bounds[self.stream_numbers]
        at = self.by_stream([stream.addresses.start for stream in self.streams])
        at += (2 * within).astype(np.uint64)
        return at

    @property
    def formats(self) -> Integers:
        return self.words >> self._type_shift - self.encoding.format_bits & (1 << self.encoding.format_bits) - 1

    @cached_property
    def addresses(self) -> NDArray[np.uint64]:
        totals = np.zeros(len(self) + 1, np.uint64)
        np.cumsum(self.words & (1 << self._type_shift - self.encoding.format_bits) - 1, out=totals[1:])
        totals *= np.uint64(self.encoding.unit)
        starts = np.array([stream.code for stream in self.streams], np.uint64) - totals[self.firsts[:-1]]
        return totals[1:] + np.repeat(starts, np.diff(self.firsts))

    @cached_property
    def data_keys(self) -> NDArray[np.int64]:
        """A key for `data`: -1 for none, else the position of a counted prefix or -2 minus an immediate datum."""
        words = self._words[self._prefixes].astype(np.int64)
        keys = np.full(len(self), -1, np.int64)
        rows = np.searchsorted(self.positions, self._owners)
        keys[rows] = np.where(words & self._counted_bit, self._prefixes, -2 - (words & self._counted_bit - 1))
        return keys

    def data(self, key: int) -> list[int]:
        if key < 0:
            return [] if key == -1 else [-2 - key]
        count = int(self._words[key]) & self._counted_bit - 1
        data: list[int] = self._words[key + 1 : key + 1 + count].view(np.int16).tolist()
        return data

    @property
    def origins(self) -> Integers:
        origins: Integers = self._payloads[0]
        return origins

    @property
    def indexes(self) -> Numbers:
        return Numbers(self._payloads[2], self._payloads[2] != NO_INDEX)

    @cached_property
    def targets(self) -> Numbers:
        origins, distances, _ = self._payloads
        starts = np.zeros((len(self.streams), NO_TARGET + 1), np.uint64)
        known = np.zeros(starts.shape, np.bool_)
        known[:, [FROM_RECORD, FROM_ZERO]] = True
        if self.streams:
            starts[:, :3] = np.array([[start or 0 for start in stream.origins] for stream in self.streams], np.uint64)
            known[:, :3] = [[start is not None for start in stream.origins] for stream in self.streams]
        bases = np.where(origins == FROM_RECORD, self.addresses, starts[self.stream_numbers, origins])
        return Numbers(bases + distances.view(np.uint64), known[self.stream_numbers, origins])

    @cached_property
    def _payloads(self) -> NDArray[np.int64]:
        """Three rows: the origin, distance and index of each record's Payload."""
        payloads = np.empty((3, len(self)), np.int64)
        payloads[:] = [[NO_TARGET], [0], [NO_INDEX]]
        for type in np.flatnonzero(np.bincount(self.types)).tolist():
            if self.encoding.payload(type, [0] * 4, 0):
                rows = np.flatnonzero(self.types == type)
                for row, values in zip(
                    payloads, self.encoding.payload(type, *self._leading_data(rows)) or (), strict=True
                ):
                    row[rows] = values
        return payloads

    def _leading_data(self, rows: Integers) -> tuple[list[NDArray[np.int64]], Integers]:
        """The first four words of these records' data, padded with zeros, and how many words each has."""
        keys, signed = self.data_keys[rows], self._words.view(np.int16)
        counts = np.where(keys < 0, keys < -1, self._words.take(keys, mode="clip") & self._counted_bit - 1)
        data = [np.where(counts > n, signed.take(keys + 1 + n, mode="clip"), 0).astype(np.int64) for n in range(4)]
        data[0] = np.where(keys < -1, -2 - keys, data[0])
        return data, counts

    def _find_prefixes(self) -> tuple[Integers, Integers, Integers, NDArray[np.bool_]]:
        """The positions of whole prefixes, of their records and of cut prefixes; and which words are records."""
        words = self._words
        is_record = words >> self._type_shift != PREFIX
        candidates = np.flatnonzero(~is_record)
        heads = words[candidates]
        lengths = np.where(heads & self._counted_bit, heads & self._counted_bit - 1, 0)
        owners = candidates + 1 + lengths
        ends = self.bounds[np.searchsorted(self.bounds, candidates, "right")]
        real = _reached(candidates, np.minimum(owners + 1, ends))
        prefixes, owners, ends = candidates[real], owners[real], ends[real]
        # Words of data lie from just after a prefix up to its owner.
        steps = np.zeros(len(words) + 1, np.int8)
        steps[prefixes] = 1
        steps[np.minimum(owners, ends)] -= 1
        is_record = np.cumsum(steps[:-1], dtype=np.int8) == 0
        whole = owners < ends
        return prefixes[whole], owners[whole], prefixes[~whole], is_record


def _reached(candidates: Integers, following: Integers) -> NDArray[np.bool_]:
    """Which words that look like prefixes are such, and not data. `following` is the word after each one's record.

    A candidate that no earlier one could cover is a prefix for sure. From those, the chain of prefixes
    is followed in jumps that double, so that even a stream made to be all doubt takes few passes.
    """
    reached = np.ones(len(candidates) + 1, np.bool_)
    reached[1:-1] = np.maximum.accumulate(following)[:-1] <= candidates[1:]
    # Only the doubtful ones, and the sure one before each run of them, take part.
    involved = np.flatnonzero(~(reached[:-1] & reached[1:]))
    jumps = np.append(np.searchsorted(candidates[involved], following[involved]), len(involved))
    marked = np.append(reached[involved], True)
    while not marked[landings := jumps[marked]].all():
        marked[landings] = True
        jumps = jumps[jumps]
    reached[involved] = marked[:-1]
    return reached[:-1]
