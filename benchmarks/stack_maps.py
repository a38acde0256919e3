"""All stack maps of java.base, beside ASM and javap."""

from __future__ import annotations

import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Outcome, best_of, json_lines, less_cpu, measure, require_equal
from tests.support.javap import ROW_KEYS, javap_command, parse_frames

_WORK = "All stack maps of java.base, as JSON"


def run(inputs: Inputs) -> Iterator[Outcome]:
    ours_out, asm_out, javap_out = (inputs.folder / name for name in ("frames", "asm", "javap"))
    ours, asm = best_of(
        5,
        partial(measure, [FORMATKIT, "list", inputs.java_base, "stackmap", "--json"], ours_out),
        partial(measure, [inputs.java, "-cp", inputs.class_path, "AsmFrames", inputs.java_base], asm_out),
    )
    with zipfile.ZipFile(inputs.java_base) as jmod:
        classes = [jmod.extract(name, inputs.folder / "base") for name in jmod.namelist() if name.endswith(".class")]
    javap = measure(javap_command(classes), javap_out)

    with javap_out.open(encoding="utf-8", errors="replace", newline="\n") as lines:
        require_equal("frames", _tally(json_lines(ours_out)), _tally(parse_frames(lines)))
    require_equal("frames", _tally(map(_as_asm, json_lines(ours_out))), _tally(map(_as_asm, json_lines(asm_out))))
    yield less_cpu(_WORK, ours, "an ASM visitor", asm, 4)
    beside_javap = "`javap -v -p`, which prints whole classes, far more than their frames"
    yield Outcome(_WORK, ours, beside_javap, javap, f"{javap.cpu / ours.cpu:.1f}x less", "none", True)


def _tally(frames: Iterable[dict[str, Any]]) -> Counter[str]:
    return Counter(repr([frame[key] for key in ROW_KEYS]) for frame in frames)


def _as_asm(frame: dict[str, Any]) -> dict[str, Any]:
    return frame | {"kind": frame["kind"].removesuffix("_extended"), "frame_type": None}
