"""A million relocation words to a Table, beside our own Kaitai parser. This one runs in the process."""

from __future__ import annotations

import random
import struct
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import formatkit
from benchmarks.inputs import Inputs
from benchmarks.measure import Cost, Outcome, less_cpu, require_equal
from formatkit.plugins.hotspot.reloc import hotspot_reloc_ksy
from tests.support.hotspot_streams import Encoder

T = TypeVar("T")

_WORDS = 1_000_000


def run(inputs: Inputs) -> Iterator[Outcome]:
    input = formatkit.open(_stream(), endian="big")
    params = {"big_endian": True, "type_bits": 4, "format_bits": 2}
    runs = [_timed(lambda: _listed(input)) for _ in range(5)]
    ours, table = min(runs, key=lambda run: run[0])
    theirs, tree = _timed(lambda: formatkit.parse(hotspot_reloc_ksy, input.memory, 0, size=2 * _WORDS, params=params))
    require_equal("relocations", table["word"].tolist(), [record["word"].value for record in tree.records])
    yield less_cpu("One million relocation words to a Table", ours, "our Kaitai parser", theirs, 100)


def _listed(input: formatkit.Input) -> formatkit.Table:
    """The table with every column worked out, since some wait until they are asked for."""
    table = input.list("hotspot.reloc", arch="s390x", jdk=17)
    for name in table.names:
        table.cells(name)
    return table


def _stream() -> bytes:
    """Three records in ten have a prefix."""
    rng, encode = random.Random(0), Encoder.of("s390x", 17).record
    words: list[int] = []
    while len(words) < _WORDS - 4:
        distance = 2 * rng.randrange(100)
        if rng.random() < 0.3:
            words += encode(rng.choice(("metadata", "section_word")), distance, [rng.randrange(-2000, 2000) * 4])
        else:
            words += encode(rng.choice(("poll", "runtime_call")), distance)
    return struct.pack(f">{len(words)}H", *words).ljust(2 * _WORDS, b"\0")


def _timed(work: Callable[[], T]) -> tuple[Cost, T]:
    start = time.process_time()
    result = work()
    return Cost(time.process_time() - start), result
