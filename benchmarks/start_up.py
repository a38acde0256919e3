"""Starting, and what must not depend on the size of the dump: decoding one structure, and opening the viewer."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import formatkit
from benchmarks.inputs import RELEASE, ROOT, Inputs
from benchmarks.measure import FORMATKIT, Command, Outcome, at_most, best_of, for_the_record, measure

_ROUNDS = 15


def run(inputs: Inputs) -> Iterator[Outcome]:
    def compare(work: str, ours: Command, beside: str, theirs: Command, times: float) -> Outcome:
        costs = best_of(_ROUNDS, *(partial(measure, command, inputs.folder / "out") for command in (ours, theirs)))
        return at_most(work, costs[0], beside, costs[1], times)

    yield compare("`formatkit --help`", [FORMATKIT, "--help"], "`python -c pass`", [sys.executable, "-c", "pass"], 8)

    for work, arguments in (
        ("A listing of one class's stack maps", [ROOT / "tests/data/Frames.class", "stackmap"]),
        ("The first row of a core's listing", [inputs.small_core, "hotspot.nmethod", "--limit", "1"]),
    ):
        yield compare(work, [FORMATKIT, "list", *arguments], RELEASE, [*inputs.release, "list", *arguments], 0.5)
    listing = [FORMATKIT, "list", inputs.small_core, "hotspot.nmethod", "--limit", "1"]
    for beside, command in (
        ("`import numpy` alone", ["env", "OPENBLAS_NUM_THREADS=1", sys.executable, "-c", "import numpy"]),
        ("The same with no cache", ["env", f"FORMATKIT_CACHE_DIR={os.devnull}", *listing]),
    ):
        costs = best_of(_ROUNDS, *(partial(measure, each, inputs.folder / "out") for each in (listing, command)))
        yield for_the_record("That first row", costs[0], beside, costs[1])

    big, small = inputs.big_core, inputs.small_core
    size, smaller = (
        formatkit.byte_count(big.stat().st_size),
        f"a core {big.stat().st_size // small.stat().st_size}x smaller",
    )
    at_big, at_small = _one_structure(big), _one_structure(small)
    decode = [FORMATKIT, "decode"]
    yield compare(f"`decode --at` in {size}", [*decode, *at_big], smaller, [*decode, *at_small], 1.2)
    view = [FORMATKIT, "view", "--screenshot", inputs.folder / "window.png"]
    yield compare("Opening the viewer on it", [*view, *at_big], smaller, [*view, *at_small], 1.2)


def _one_structure(core: Path) -> Command:
    """The arguments for a type cell of the same method in either core."""
    with formatkit.open(core) as input:
        row = input.list("hotspot.type-entry").where("class=java/lang/String", "method=hashCode")[0]
    return [core, "hotspot.type-entry", "--at", hex(row["at"])]
