"""Call-site totals over 4 GB with a million tagged blocks, beside one plain read of the file; and `whatis` there."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import (
    FORMATKIT,
    Command,
    Cost,
    Outcome,
    at_most,
    best_of,
    json_lines,
    measure,
    require_equal,
    under,
)
from tests.support.openj9_big import HEAP, write_tagged_core
from tests.support.openj9_shop import build_shop

_BLOCKS = 1_000_000
_SIZE = 4 << 30
_TIMES_SMALLER = 1000
_READ = "one plain read (`dd`)"
_SMALL = f"A core {_TIMES_SMALLER:,}x smaller"


def run(inputs: Inputs) -> Iterator[Outcome]:
    yield from _totals(inputs.folder)
    yield from _whatis(inputs.folder)


def _totals(folder: Path) -> Iterator[Outcome]:
    core, totals = folder / "tagged.core", folder / "totals"
    written = write_tagged_core(core, _BLOCKS, _SIZE)
    command = [FORMATKIT, "list", core, "j9.memtag", "--where", "state=live", "--group-by", "callsite", "--json"]
    ours, theirs = best_of(5, partial(_cold, command, totals), partial(_read, core))
    core.unlink()
    listed = {row["callsite"]: (row["count"], row["total_size"], row["max_size"]) for row in json_lines(totals)}
    require_equal("call-site totals", listed, written)
    work = "Call-site totals of a million blocks in 4 GB"
    yield under(at_most(work, ours, _READ, theirs, 2.5), 300, "under 300 MB")


def _whatis(folder: Path) -> Iterator[Outcome]:
    big, small = folder / "big-vm.core", folder / "small-vm.core"
    for core, times in ((big, 1), (small, _TIMES_SMALLER)):
        shop = build_shop("x86_64")
        write_tagged_core(core, _BLOCKS // times, _SIZE // times, image=shop.image)
    addresses = {
        "a block": HEAP + 8,
        "a pool's slot": shop.pools.unowned.puddles[0].slots[33],
        "a RAM class": shop.ram["shop/Order"].at + 8,
    }
    answers = {core: core.with_suffix(".places") for core in (big, small)}

    def whatis(core: Path, address: int) -> Command:
        return [FORMATKIT, "whatis", core, hex(address), "--json"]

    ours, theirs = best_of(3, partial(_cold, whatis(big, HEAP), answers[big]), partial(_read, big))
    yield under(at_most("The first `whatis` on such a core, with a VM", ours, _READ, theirs, 5), 300, "under 300 MB")

    for what, address in addresses.items():
        runs = [partial(_warm, whatis(core, address), answer) for core, answer in answers.items()]
        # The first round makes the indexes.
        best_of(1, *runs)
        ours, theirs = best_of(5, *runs)
        require_equal(f"the places of {what}", *(_formats(answer) for answer in answers.values()))
        yield at_most(f"A later `whatis` there, of {what}", ours, _SMALL, theirs, 1.2)
    big.unlink()


def _formats(answer: Path) -> list[str]:
    return [place["format"] for place in json_lines(answer) if place["format"] != "memory"]


def _read(core: Path) -> Cost:
    return measure(["dd", f"if={core}", "of=/dev/null", "bs=1M"], core.with_name("read"))


def _cold(command: Command, output: Path) -> Cost:
    """The cost with nothing kept from an earlier command."""
    shutil.rmtree(_cache_of(output), ignore_errors=True)
    return _warm(command, output)


def _warm(command: Command, output: Path) -> Cost:
    return measure(["env", f"FORMATKIT_CACHE_DIR={_cache_of(output)}", *command], output)


def _cache_of(output: Path) -> Path:
    return output.with_suffix(".cache")
