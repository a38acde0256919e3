"""Profiles and `info`, beside jhsdb."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Cost, Outcome, best_of, json_lines, less_cpu, measure, require_equal, under

_ROUNDS = 5
_RECORD = re.compile(r"\d+ bci: (\d+) (\w+) \t(?:flags\(\d+\) |trap.*?\) )*(?:(?:count|taken)\((-?\d+)\))?")
_ENTRY = re.compile(r"(?:stack\(\d+\) |(return type)\t)(.*?)( \(null seen\))?$")
_RECEIVER = re.compile(r"\t(\w+Klass for .*)\((\d+)\)$")
_LISTED_ENTRY = re.compile(r"(returns )?(.*?)( \(null seen\))?")

_PRINTED_KINDS = {"CallTypeData": "CounterData", "VirtualCallTypeData": "VirtualCallData"}

# A MethodData's address, and then the facts of a record, a receiver or a type entry.
_Fact = tuple[Any, ...]


def run(inputs: Inputs) -> Iterator[Outcome]:
    yield _profiles(inputs, inputs.warm_core, 8)
    yield _profiles(inputs, inputs.small_core, 5)

    info = partial(measure, [FORMATKIT, "info", inputs.small_core, "--json"], inputs.folder / "info")
    ours, theirs = best_of(_ROUNDS, info, partial(_jhsdb, inputs, inputs.small_core, "quit"))
    yield less_cpu("`info` on the small core", ours, "jhsdb's attach and quit", theirs, 3)


def _jhsdb(inputs: Inputs, core: Path, script: str) -> Cost:
    command = [inputs.jdk / "bin" / "jhsdb", "clhsdb", "--exe", inputs.java, "--core", core]
    return measure(command, inputs.folder / "jhsdb", f"{script}\n")


def _profiles(inputs: Inputs, core: Path, times: float) -> Outcome:
    """Each side prints every record, with its counts, its receivers and its types."""
    rows = inputs.folder / "profiles"
    listing = partial(measure, [FORMATKIT, "list", core, "hotspot.profile", "--json"], rows)
    ours, theirs = best_of(_ROUNDS, listing, partial(_jhsdb, inputs, core, "printmdo -a"))
    printed = (inputs.folder / "jhsdb").read_text(encoding="utf-8", errors="replace")
    listed = Counter(fact for row in json_lines(rows) for fact in _listed_facts(row))
    require_equal("profiles", listed, Counter(_printed_facts(printed)))
    work = f"Every record of {printed.count('MethodData 0x'):,} MethodData, as JSON"
    return under(less_cpu(work, ours, "`jhsdb clhsdb`, `printmdo -a`", theirs, times), theirs.megabytes, "less memory")


def _listed_facts(row: dict[str, Any]) -> Iterator[_Fact]:
    mdo = int(row["mdo"], 16)
    # jhsdb gives the parameters no line of their own.
    if row["kind"] != "ParametersTypeData":
        kind = _PRINTED_KINDS.get(row["kind"], row["kind"])
        yield mdo, row["bci"], kind, row["taken"] if row["count"] is None else row["count"]
    for klass, count in zip(row["receivers"] or (), row["counts"] or (), strict=True):
        yield mdo, _element(klass), count
    for entry in filter(None, map(_LISTED_ENTRY.fullmatch, row["types"] or ())):
        yield mdo, bool(entry[1]), _element(entry[2]), bool(entry[3])


def _printed_facts(text: str) -> Iterator[_Fact]:
    mdo = 0
    for line in text.split("\n"):
        if header := re.search(r"MethodData (0x\w+)", line):
            mdo = int(header[1], 16)
        elif record := _RECORD.match(line):
            yield mdo, int(record[1]), record[2], None if record[3] is None else int(record[3])
        elif entry := _ENTRY.search(line):
            yield mdo, bool(entry[1]), _printed_element(entry[2]), bool(entry[3])
        elif receiver := _RECEIVER.match(line):
            yield mdo, _printed_element(receiver[1]), int(receiver[2])


def _element(name: str) -> str:
    """An array class as its innermost element, which is all that jhsdb prints of one."""
    element = name.lstrip("[")
    return element if element == name else f"{element.removeprefix('L').removesuffix(';')}[]"


def _printed_element(printed: str) -> str:
    name = printed.rpartition(" for ")[2]
    return f"{name.lstrip('[')}[]" if "ArrayKlass" in printed else name
