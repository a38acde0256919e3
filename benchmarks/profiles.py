"""Type entries, receivers and `info`, beside jhsdb."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Cost, Outcome, best_of, json_lines, less_cpu, measure, require_equal, under

_ROUNDS = 5
_ENTRY = re.compile(r"(?:stack\(\d+\) |return type\t)(.*?)( \(null seen\))?$")
_RECEIVER = re.compile(r"\t(\w+Klass for .*)\((\d+)\)$")


_SCRIPT = """
import os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import formatkit
with formatkit.open(sys.argv[1]) as core:
    for format in "hotspot.type-entry", "hotspot.receiver":
        formatkit.write_json_lines(core.list(format), sys.stdout)
"""


def run(inputs: Inputs) -> Iterator[Outcome]:
    ours, script, theirs, count = _profiles(inputs, inputs.warm_core)
    if count < 5000:
        raise SystemExit(f"the warm JVM has only {count} MethodData")
    work = f"All type entries and receivers of {count:,} MethodData"
    yield under(less_cpu(work, ours, "`jhsdb clhsdb`, `printmdo -a`", theirs, 8), theirs.megabytes, "less memory")
    yield less_cpu("The same from one script, in place of two commands", script, "the same", theirs, 8)
    ours, script, theirs, count = _profiles(inputs, inputs.small_core)
    yield less_cpu(f"The same on a small core ({count:,} MethodData)", ours, "the same", theirs, 5)
    yield less_cpu("The same from one script", script, "the same", theirs, 5)

    info = partial(measure, [FORMATKIT, "info", inputs.small_core, "--json"], inputs.folder / "info")
    ours, theirs = best_of(_ROUNDS, info, partial(_jhsdb, inputs, inputs.small_core, "quit"))
    yield less_cpu("`info` on the small core", ours, "jhsdb's attach and quit", theirs, 3)


def _jhsdb(inputs: Inputs, core: Path, script: str) -> Cost:
    command = [inputs.jdk / "bin" / "jhsdb", "clhsdb", "--exe", inputs.java, "--core", core]
    return measure(command, inputs.folder / "jhsdb", f"{script}\n")


def _profiles(inputs: Inputs, core: Path) -> tuple[Cost, Cost, Cost, int]:
    entries, receivers = inputs.folder / "entries", inputs.folder / "receivers"

    def both_listings() -> Cost:
        first = measure([FORMATKIT, "list", core, "hotspot.type-entry", "--json"], entries)
        return first.then(measure([FORMATKIT, "list", core, "hotspot.receiver", "--json"], receivers))

    one_script = partial(measure, [sys.executable, "-c", _SCRIPT, core], inputs.folder / "both")
    ours, script, theirs = best_of(_ROUNDS, both_listings, one_script, partial(_jhsdb, inputs, core, "printmdo -a"))
    require_equal("rows", (inputs.folder / "both").read_bytes(), entries.read_bytes() + receivers.read_bytes())
    listed = Counter(
        (int(r["mdo"], 16), _element(r["klass"] or r["state"]), r["null_seen"]) for r in json_lines(entries)
    )
    listed.update((int(row["mdo"], 16), _element(row["klass"]), str(row["count"])) for row in json_lines(receivers))
    printed = (inputs.folder / "jhsdb").read_text(encoding="utf-8", errors="replace")
    require_equal("type entries and receivers", listed, Counter(_printed_rows(printed)))
    return ours, script, theirs, printed.count("MethodData 0x")


def _printed_rows(text: str) -> Iterator[tuple[int, str, Any]]:
    mdo = 0
    for line in text.split("\n"):
        if header := re.search(r"MethodData (0x\w+)", line):
            mdo = int(header[1], 16)
        elif entry := _ENTRY.search(line):
            yield mdo, _printed_element(entry[1]), bool(entry[2])
        elif receiver := _RECEIVER.match(line):
            yield mdo, _printed_element(receiver[1]), receiver[2]


def _element(name: str) -> str:
    """An array class as its innermost element, which is all that jhsdb prints of one."""
    element = name.lstrip("[")
    return element if element == name else f"{element.removeprefix('L').removesuffix(';')}[]"


def _printed_element(printed: str) -> str:
    name = printed.rpartition(" for ")[2]
    return f"{name.lstrip('[')}[]" if "ArrayKlass" in printed else name
