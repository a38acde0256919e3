"""A user's spec on millions of records, beside itself on a thousand and beside Kaitai's parser; and a big library."""

from __future__ import annotations

import json
import os
import runpy
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import formatkit
from benchmarks.inputs import Inputs, plain_parser
from benchmarks.measure import (
    FORMATKIT,
    Cost,
    Outcome,
    at_most,
    best_of,
    for_the_record,
    json_lines,
    less_cpu,
    measure,
    require_equal,
    timed,
    under,
)
from tests.support.classes import FRAMES

_SPEC = """
meta: {id: readings, endian: le}
seq:
  - {id: count, type: u4}
  - {id: records, type: record, repeat: expr, repeat-expr: count}
types:
  record:
    seq:
      - {id: id, type: u4}
      - {id: kind, type: b2, enum: kind}
      - {id: live, type: b1}
      - {id: level, type: b13}
      - {id: delta, type: s2}
      - {id: weight, type: f8}
enums:
  kind: {0: none, 1: heat, 2: light, 3: sound}
"""
_VARYING = """
meta: {id: words, endian: le}
seq: [{id: records, type: record, repeat: eos}]
types:
  record: {seq: [{id: id, type: u4}, {id: length, type: u1}, {id: name, type: str, size: length, encoding: UTF-8}]}
"""
_FEW, _MILLION, _MANY = 1000, 1_000_000, 10_000_000
_MEGABYTES = 150
_PLAIN_SCRIPT = Path(__file__).with_name("plain_readings.py")
_SPECS_IN_LIBRARY = 200


def run(inputs: Inputs) -> Iterator[Outcome]:
    folder = inputs.folder
    spec, output = folder / "readings.ksy", folder / "output"
    spec.write_text(_SPEC)
    few, million, many = (_readings(folder / f"{count}.bin", count) for count in (_FEW, _MILLION, _MANY))

    def decode(*arguments: str | Path) -> partial[Cost]:
        return partial(measure, [FORMATKIT, "decode", *arguments], output)

    for work, of_many, of_few in (
        ("The first screen", (), ()),
        ("`--path 'records[999999]'`", ("--path", "records[999999]"), ("--path", "records[999]")),
    ):
        ours, theirs = best_of(5, decode(many, spec, *of_many), decode(few, spec, *of_few))
        outcome = at_most(f"{work} of ten million fixed records", ours, "A thousand", theirs, 2)
        yield under(outcome, _MEGABYTES, f"under {_MEGABYTES} MB")
    (varying := folder / "words.ksy").write_text(_VARYING)
    ours, theirs = best_of(5, *(decode(_words(folder / f"{n}.words", n), varying) for n in (_MILLION, _FEW)))
    yield at_most("The first screen of a million records of varying size", ours, "A thousand", theirs, 2)
    yield _table(spec, million)
    yield from _as_json(spec, million, _readings(folder / "tenth.bin", _MILLION // 10))
    yield _library(folder)


def _readings(path: Path, count: int) -> Path:
    chance = np.random.default_rng(1)
    records = np.zeros(count, "<u4, >u2, <i2, <f8")
    records["f0"], records["f1"] = np.arange(count), chance.integers(0, 1 << 16, count)
    records["f2"], records["f3"] = chance.integers(-999, 999, count), chance.integers(0, 1 << 20, count) / 8
    path.write_bytes(count.to_bytes(4, "little") + records.tobytes())
    return path


def _words(path: Path, count: int) -> Path:
    names = (b"word %d" % number for number in range(count))
    path.write_bytes(b"".join(n.to_bytes(4, "little") + bytes([len(name)]) + name for n, name in enumerate(names)))
    return path


def _table(spec: Path, data: Path) -> Outcome:
    """In one process, with the imports done. Each side makes every value of every record."""
    parser = runpy.run_path(str(plain_parser(spec, spec.parent)))["Readings"]
    format, registry, made = formatkit.load_spec(spec), formatkit.Registry(), {}

    def ours() -> None:
        with formatkit.open(data, registry=registry) as input:
            made["columns"] = input.listing(format, path="records").table().to_dict()

    def theirs() -> None:
        made["records"] = parser.from_bytes(data.read_bytes()).records

    kaitai, (table,) = timed(theirs), best_of(3, partial(timed, ours))
    columns, records = made["columns"], made["records"]
    for name in ("id", "live", "level", "delta", "weight"):
        require_equal(name, columns[name].tolist(), [getattr(record, name) for record in records])
    require_equal("kind", Counter(columns["kind"]), Counter(record.kind.name for record in records))
    return less_cpu("A million records to numpy columns, in one process", table, "Plain Kaitai, to objects", kaitai, 50)


def _as_json(spec: Path, million: Path, tenth: Path) -> Iterator[Outcome]:
    """Whole processes that print the same JSON. Each side's parser is compiled beforehand."""
    ours, theirs, parser = spec.with_name("ours"), spec.with_name("theirs"), plain_parser(spec, spec.parent)

    def compare(work: str, data: Path, shape: str, *arguments: str) -> Outcome:
        verb, *options = arguments
        command = partial(measure, [FORMATKIT, verb, data, spec, *options], ours)
        script = partial(measure, [sys.executable, _PLAIN_SCRIPT, parser, data, shape], theirs)
        costs = best_of(2, command, script)
        return for_the_record(work, costs[0], "A script on plain Kaitai", costs[1])

    outcome = compare(
        "`list --path records --json` of a million", million, "rows", "list", "--path", "records", "--json"
    )
    require_equal("the rows", list(json_lines(ours)), list(json_lines(theirs)))
    yield outcome
    outcome = compare("`decode --values` of 100,000", tenth, "tree", "decode", "--values")
    require_equal("the values", json.loads(ours.read_bytes()), json.loads(theirs.read_bytes()))
    yield outcome


def _library(folder: Path) -> Outcome:
    (specs := folder / "specs").mkdir()
    for number in range(_SPECS_IN_LIBRARY):
        meta = f"meta: {{id: kind{number}, file-extension: k{number}}}"
        (specs / f"kind{number}.ksy").write_text(f"{meta}\nseq: [{{id: magic, contents: KIND{number}}}]")
    (subject := folder / "Frames.class").write_bytes(FRAMES)

    def with_library(name: str, *arguments: str | os.PathLike[str]) -> Cost:
        return measure(["env", f"FORMATKIT_DATA_DIR={folder / name}", FORMATKIT, *arguments], folder / "output")

    with_library("full", "specs", "add", specs)
    ours, theirs = best_of(9, *(partial(with_library, name, "decode", subject) for name in ("full", "empty")))
    return at_most(f"`decode` of a class file, with {_SPECS_IN_LIBRARY} specs added", ours, "None added", theirs, 1.1)
