"""A thread dump of 2,000 threads of 50 frames, beside `jhsdb jstack`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Outcome, best_of, less_cpu, measure, require_equal

_THREADS, _FRAMES = 2000, 50
# The program adds these to the depth that it is asked for.
_OTHER_FRAMES = 6
_ROUNDS = 3


def run(inputs: Inputs) -> Iterator[Outcome]:
    core = inputs.made_core("Deep", f"-Dthreads={_THREADS}", f"-Dframes={_FRAMES - _OTHER_FRAMES}", "-Xss256k")
    ours, theirs = inputs.folder / "threads.txt", inputs.folder / "jstack.txt"
    # Both then show each frame with its monitors, and look for deadlocks. Neither searches the heap for other locks.
    jstack = [inputs.jdk / "bin" / "jhsdb", "jstack", "--exe", inputs.java, "--core", core]
    costs = best_of(
        _ROUNDS, lambda: measure([FORMATKIT, "threads", core, "--quick"], ours), lambda: measure(jstack, theirs)
    )
    our_lines = _lines(ours, r"^\tat Deep\.([\w$]+)\(Deep\.java:(\d+)\)")
    require_equal("the frames", our_lines, _lines(theirs, r"^ - Deep\.([\w$]+)\(.*line=(\d+)"))
    yield less_cpu(
        f"`threads --quick` of {_THREADS:,} threads of {_FRAMES} frames", costs[0], "`jhsdb jstack`", costs[1], 3
    )


def _lines(dump: Path, pattern: str) -> Counter[tuple[str, str]]:
    return Counter(re.findall(pattern, dump.read_text(errors="replace"), re.MULTILINE))
