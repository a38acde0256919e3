"""Runs whole processes, and compares what they cost."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

FORMATKIT = Path(sys.executable).with_name("formatkit")

Command = Sequence[str | os.PathLike[str]]


class Cost(NamedTuple):
    """CPU seconds, user and system, of all threads and children; and peak resident memory."""

    cpu: float
    megabytes: float = 0

    def then(self, other: Cost) -> Cost:
        """The cost of two commands, run one after the other."""
        return Cost(self.cpu + other.cpu, max(self.megabytes, other.megabytes))

    def __str__(self) -> str:
        return f"{self.cpu:.3g} s" + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


class Outcome(NamedTuple):
    """One line of the report."""

    work: str
    ours: Cost
    beside: str
    theirs: Cost | str
    result: str
    target: str
    met: bool


def less_cpu(work: str, ours: Cost, beside: str, theirs: Cost, times: float) -> Outcome:
    ratio = theirs.cpu / ours.cpu
    return Outcome(work, ours, beside, theirs, f"{ratio:.1f}x less", f"{times}x less", ratio >= times)


def at_most(work: str, ours: Cost, beside: str, theirs: Cost, times: float) -> Outcome:
    ratio = ours.cpu / theirs.cpu
    return Outcome(work, ours, beside, theirs, f"{ratio:.2f}x", f"at most {times}x", ratio <= times)


def for_the_record(work: str, ours: Cost, beside: str, theirs: Cost) -> Outcome:
    """A comparison with no target."""
    ratio = theirs.cpu / ours.cpu
    result = f"{ratio:.1f}x less" if ratio >= 1 else f"{1 / ratio:.1f}x more"
    return Outcome(work, ours, beside, theirs, result, "", True)


def under(outcome: Outcome, megabytes: float, target: str) -> Outcome:
    """The outcome with a bound on memory added to its target."""
    met = outcome.met and outcome.ours.megabytes < megabytes
    return outcome._replace(target=f"{outcome.target}; {target}", met=met)


def measure(command: Command, output: Path, stdin: str = "") -> Cost:
    """Run a command once, with its standard output going to `output`."""
    # Linux counts the parent's memory at the fork in a child's peak, so a small parent reports it.
    peak = output.with_suffix(".peak")
    with output.open("wb") as out, output.with_suffix(".err").open("wb+") as err:
        process = subprocess.Popen(
            ["time", "-f%M", "-o", peak, *command], stdin=subprocess.PIPE, stdout=out, stderr=err
        )
        assert process.stdin
        with process.stdin:
            process.stdin.write(stdin.encode())
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            err.seek(0)
            raise SystemExit(f"{Path(command[0]).name} {command[1]} failed: {err.read()[-500:].decode()}")
    return Cost(usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024)


def timed(work: Callable[[], object]) -> Cost:
    """The cost of a call in this process."""
    start = time.process_time()
    work()
    return Cost(time.process_time() - start)


def best_of(rounds: int, *runs: Callable[[], Cost]) -> list[Cost]:
    """The least cost of each run. They take turns, so that a busy moment hits them alike."""
    costs = [[run() for run in runs] for _ in range(rounds)]
    return [min(of_one) for of_one in zip(*costs, strict=True)]


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def require_equal(what: str, ours: object, theirs: object) -> None:
    if not ours or ours != theirs:
        raise SystemExit(f"formatkit and its peer disagree on {what}, so their times can't be compared")
