"""All stack maps of java.base, beside ASM and javap."""

from __future__ import annotations

import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.measure import (
    FORMATKIT,
    Command,
    Outcome,
    best_of,
    for_the_record,
    json_lines,
    less_cpu,
    measure,
    require_equal,
)
from tests.support.javap import ROW_KEYS, javap_command, parse_frames

_ASM_COLUMNS = "class,method,signature,pc,kind,locals,stack"
# With these a JVM spends little on compiling and collecting, which is most of a short run's CPU time.
_SHORT_RUN = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
_ROUNDS = 5


def run(inputs: Inputs) -> Iterator[Outcome]:
    ours_out, asm_out, javap_out = (inputs.folder / name for name in ("frames", "asm", "javap"))
    listing: Command = [FORMATKIT, "list", inputs.java_base, "stackmap", "--json"]
    visitor: Command = ["-cp", inputs.class_path, "AsmFrames", inputs.java_base]
    ours, asm, tuned = best_of(
        _ROUNDS,
        partial(measure, [*listing, "--columns", _ASM_COLUMNS], ours_out),
        partial(measure, [inputs.java, *visitor], asm_out),
        partial(measure, [inputs.java, *_SHORT_RUN, *visitor], asm_out),
    )
    require_equal("frames", _tally(map(_as_asm, json_lines(ours_out))), _tally(map(_as_asm, json_lines(asm_out))))
    yield less_cpu("All stack maps of java.base, as JSON with the same keys", ours, "An ASM visitor", asm, 4)
    yield for_the_record("The same", ours, f"That visitor with `{' '.join(_SHORT_RUN)}`", tuned)

    with zipfile.ZipFile(inputs.java_base) as jmod:
        classes = [jmod.extract(name, inputs.folder / "base") for name in jmod.namelist() if name.endswith(".class")]
    (ours,) = best_of(_ROUNDS, partial(measure, listing, ours_out))
    javap = measure(javap_command(classes), javap_out)
    with javap_out.open(encoding="utf-8", errors="replace", newline="\n") as lines:
        require_equal("frames", _tally(json_lines(ours_out)), _tally(parse_frames(lines)))
    yield for_the_record("The same with every column", ours, "`javap -v -p`, which prints whole classes", javap)


def _tally(frames: Iterable[dict[str, Any]]) -> Counter[str]:
    return Counter(repr([frame[key] for key in ROW_KEYS]) for frame in frames)


def _as_asm(frame: dict[str, Any]) -> dict[str, Any]:
    return frame | {"kind": frame["kind"].removesuffix("_extended"), "frame_type": None}
