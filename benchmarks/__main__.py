"""Runs the benchmarks that are named, or all, and prints a table. Exits 1 if a target is missed."""

from __future__ import annotations

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks.inputs import Inputs

BENCHMARKS = (
    "stack_maps",
    "verifier",
    "profiles",
    "relocations",
    "threads",
    "heap",
    "memory_tags",
    "big_arrays",
    "elf",
    "start_up",
    "scaling",
    "viewer",
)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    print("| Work | formatkit | Beside | Its cost | CPU | Target |\n|---|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory(prefix="formatkit-bench-") as folder:
        inputs = Inputs(Path(folder))
        for name in names:
            for *cells, met in importlib.import_module(f"benchmarks.{name}").run(inputs):
                print("| " + " | ".join(map(str, cells)) + ("" if met else " (missed)") + " |", flush=True)
                missed |= not met
    return int(missed)


sys.exit(main())
