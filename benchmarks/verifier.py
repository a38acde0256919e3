"""Verifying all of java.base, beside ASM's CheckClassAdapter."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Outcome, best_of, measure, under
from formatkit import plural

_MOST_SECONDS, _MOST_MEGABYTES = 20, 300


def run(inputs: Inputs) -> Iterator[Outcome]:
    ours_out, asm_out = inputs.folder / "verified", inputs.folder / "asm-verified"
    ours, asm = best_of(
        3,
        partial(measure, [FORMATKIT, "check", inputs.java_base, "--json"], ours_out),
        partial(measure, [inputs.java, "-cp", inputs.class_path, "AsmCheck", inputs.java_base], asm_out),
    )
    if faults := ours_out.read_text():
        raise SystemExit(f"java.base is sound, but `check` found a fault or left an assignment open: {faults[:500]}")
    # ASM infers the types and ignores the frames, and its inference rejects a few sound classes.
    peer = f"ASM's `CheckClassAdapter`, with {plural(len(asm_out.read_text().splitlines()), 'false alarm')}"
    ratio, is_quick = f"{ours.cpu / asm.cpu:.2f}x", ours.cpu <= _MOST_SECONDS
    outcome = Outcome("Verifying java.base", ours, peer, asm, ratio, f"{_MOST_SECONDS} s", is_quick)
    yield under(outcome, _MOST_MEGABYTES, f"under {_MOST_MEGABYTES} MB")
