"""The histogram, the leak suspects and the HPROF export of 20 million objects, beside `jhsdb jmap`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import (
    FORMATKIT,
    Cost,
    Outcome,
    at_most,
    best_of,
    json_lines,
    less_cpu,
    measure,
    require_equal,
    under,
)  # fmt: skip

_OBJECTS = 20_000_000
_LINKS = 10_000_000
# An order comes with its note, its key and the map's node. With this note the four take 200 bytes.
_OBJECTS_AN_ORDER, _NOTE = 4, 94
_ROUNDS = 2
_MOST_SECONDS, _MOST_BYTES_AN_OBJECT = 60, 100


def run(inputs: Inputs) -> Iterator[Outcome]:
    output, dump = inputs.folder / "heap.out", inputs.folder / "heap.hprof"
    core, tenth = (_core(inputs, count // _OBJECTS_AN_ORDER, 0) for count in (_OBJECTS, _OBJECTS // 10))
    jmap = [inputs.jdk / "bin" / "jhsdb", "jmap", "--exe", inputs.java, "--core", core]

    def ours(verb: str, *words: str | Path) -> list[Cost]:
        """Of a tenth, and then of the whole, whose output stays."""
        return best_of(_ROUNDS, *(partial(measure, [FORMATKIT, verb, each, *words], output) for each in (tenth, core)))

    histogram = ours("list", "hotspot.object", "--group-by", "class", "--json")
    rows = {row["class"]: (row["count"], row["total_size"]) for row in json_lines(output)}
    theirs = measure([*jmap, "--histo"], output)
    their_rows = re.findall(r"^\d+:\s+(\d+)\s+(\d+)\s+(Heap\$\w+)$", output.read_text(), re.MULTILINE)
    counted = {name: (int(count), int(size)) for count, size, name in their_rows}
    require_equal("the histogram", {name: row for name, row in rows.items() if re.match(r"Heap\$\w+$", name)}, counted)
    work = f"The histogram of {_OBJECTS:,} objects in 1 GB"
    yield under(less_cpu(work, histogram[1], "`jhsdb jmap --histo`", theirs, 20), 500, "under 500 MB")

    export = ours("export", "hprof", dump)
    size = dump.stat().st_size
    dump.unlink()
    theirs = measure([*jmap, "--binaryheap", "--dumpfile", dump], output)
    require_equal("the heap dump's size, in tens of megabytes", round(size / 1e7), round(dump.stat().st_size / 1e7))
    dump.unlink()
    yield less_cpu("The same heap as HPROF", export[1], "`jhsdb jmap --binaryheap`", theirs, 10)

    suspects = ours("heap", "--json")
    yield _within_bounds("Its leak suspects", suspects[1], _OBJECTS, output, "entries")
    for work, (small, big) in {"histogram": histogram, "export": export, "suspects": suspects}.items():
        yield at_most(f"The heap's {work}", big, "a tenth of the objects", small, 12)
    chain = measure([FORMATKIT, "heap", _core(inputs, 0, _LINKS), "--json"], output)
    yield _within_bounds(f"The suspects of a linked list of {_LINKS:,}", chain, _LINKS, output, "chain")


def _core(inputs: Inputs, orders: int, links: int) -> Path:
    amounts = f"-Dorders={orders}", f"-Dlinks={links}", f"-Dnote={_NOTE}"
    return inputs.made_core("Heap", *amounts, "-Dcollect=true", "-Xmx1500m", "-XX:+UseG1GC")


def _within_bounds(work: str, cost: Cost, objects: int, output: Path, field: str) -> Outcome:
    require_equal("the first suspect", next(json_lines(output))["path"][0]["field"], field)
    each = cost.megabytes * (1 << 20) / objects
    met = cost.cpu <= _MOST_SECONDS and each <= _MOST_BYTES_AN_OBJECT
    target = f"{_MOST_SECONDS} s, {_MOST_BYTES_AN_OBJECT} bytes an object"
    return Outcome(work, cost, "", "", f"{each:.0f} bytes an object", target, met)
