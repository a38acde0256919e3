"""Call-site totals over 4 GB with a million tagged blocks, beside one plain read of the file."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Outcome, at_most, best_of, json_lines, measure, require_equal, under
from tests.support.openj9_big import write_tagged_core


def run(inputs: Inputs) -> Iterator[Outcome]:
    core, totals = inputs.folder / "tagged.core", inputs.folder / "totals"
    written = write_tagged_core(core, 1_000_000, 4 << 30)
    command = [FORMATKIT, "list", core, "j9.memtag", "--where", "state=live", "--group-by", "callsite", "--json"]
    read = ["dd", f"if={core}", "of=/dev/null", "bs=1M"]
    ours, theirs = best_of(3, partial(measure, command, totals), partial(measure, read, inputs.folder / "read"))
    core.unlink()
    listed = {row["callsite"]: (row["count"], row["total_size"], row["max_size"]) for row in json_lines(totals)}
    require_equal("call-site totals", listed, written)
    work = "Call-site totals of a million blocks in 4 GB"
    yield under(at_most(work, ours, "one plain read (`dd`)", theirs, 5), 300, "under 300 MB")
