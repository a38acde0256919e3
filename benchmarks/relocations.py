"""Relocations: a raw stream beside plain Kaitai on the same spec, and those of a core beside the last release."""

from __future__ import annotations

import random
import runpy
import struct
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from kaitaistruct import KaitaiStream

import formatkit
from benchmarks.inputs import RELEASE, ROOT, Inputs, plain_parser
from benchmarks.measure import (
    FORMATKIT,
    Outcome,
    best_of,
    for_the_record,
    json_lines,
    less_cpu,
    measure,
    require_equal,
    timed,
)
from tests.support.hotspot_app import App
from tests.support.hotspot_streams import Encoder

_WORDS = 1_000_000
_COLUMNS = ("address", "type", "format", "word", "data")
# Those of s390x in JDK 17.
_TYPE_BITS, _FORMAT_BITS, _UNIT = 4, 2, 2
_NMETHODS = 20_000
_ROUNDS = 3


def run(inputs: Inputs) -> Iterator[Outcome]:
    yield _raw_stream(inputs)
    App(copies=_NMETHODS).save(built := inputs.folder / "built.core")
    yield _core(inputs, built, "a built core")
    yield _core(inputs, inputs.warm_core, "a JVM that ran javac")


def _raw_stream(inputs: Inputs) -> Outcome:
    """In one process, with the imports done. Each side ends with the same dict for each record."""
    stream, registry, made = _stream(), formatkit.Registry(), {}
    parser = runpy.run_path(str(plain_parser(ROOT / "ksy/hotspot_reloc.ksy", inputs.folder)))["HotspotReloc"]

    def ours() -> None:
        with formatkit.open(stream, endian="big", registry=registry) as input:
            made["ours"] = list(input.list("hotspot.reloc", arch="s390x", jdk=17).select(*_COLUMNS))

    def theirs() -> None:
        made["theirs"] = list(_rows(parser(True, _TYPE_BITS, _FORMAT_BITS, KaitaiStream(BytesIO(stream)))))

    costs = best_of(_ROUNDS, partial(timed, ours), partial(timed, theirs))
    require_equal("relocations", made["ours"], made["theirs"])
    work = "A million relocation words to a dict for each record, in one process"
    return for_the_record(work, costs[0], "Plain Kaitai, on the same spec", costs[1])


def _rows(parsed: Any) -> Iterator[dict[str, Any]]:
    address = 0
    for record in parsed.records:
        address += _UNIT * record.offset
        prefix = getattr(record, "prefix", None)
        data = [] if prefix is None else prefix.data if prefix.counted else [prefix.number]
        yield {"address": address, "type": record.type.name, "format": record.format, "word": record.word, "data": data}


def _core(inputs: Inputs, core: Path, what: str) -> Outcome:
    arguments, ours, theirs = ["list", core, "hotspot.reloc", "--json"], inputs.folder / "now", inputs.folder / "then"
    costs = best_of(
        _ROUNDS,
        partial(measure, [FORMATKIT, *arguments], ours),
        partial(measure, [*inputs.release, *arguments], theirs),
    )
    listed, released = ([[row[key] for key in _COLUMNS] for row in json_lines(path)] for path in (ours, theirs))
    require_equal("relocations", listed, released)
    return less_cpu(f"The {len(listed):,} relocations of {what}, as JSON", costs[0], RELEASE, costs[1], 3)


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
