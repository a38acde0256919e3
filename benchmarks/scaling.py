"""Every listing, beside itself on a tenth of the input."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import formatkit
from benchmarks.inputs import Inputs
from benchmarks.measure import FORMATKIT, Outcome, at_most, best_of, measure
from tests.support.classes import FRAMES
from tests.support.hotspot_app import App
from tests.support.openj9_shop import build_shop

_COPIES = 2000
# A listing that did not grow with the input would show nothing.
_LEAST_GROWTH = 8


def run(inputs: Inputs) -> Iterator[Outcome]:
    makers: dict[str, Callable[[Path, int], object]] = {"a jar": _jar, "HotSpot": _hotspot, "OpenJ9": _openj9}
    for kind, make in makers.items():
        small, large = inputs.folder / "tenth", inputs.folder / "whole"
        make(small, _COPIES)
        make(large, 10 * _COPIES)
        with formatkit.open(small) as input:
            names = [format.name for format in input.formats() if format.columns]
        outcomes = [_compare(name, small, large) for name in names]
        worst = max(outcomes, key=lambda outcome: outcome.ours.cpu / outcome.theirs.cpu)
        yield worst._replace(work=f"The worst of {len(names)} listings of {kind} on 10x the input: {worst.work}")


def _compare(format: str, small: Path, large: Path) -> Outcome:
    outputs = {path: path.with_suffix(".rows") for path in (large, small)}
    runs = (partial(measure, [FORMATKIT, "list", path, format, "--json"], rows) for path, rows in outputs.items())
    ours, theirs = best_of(2, *runs)
    many, few = (rows.read_bytes().count(b"\n") for rows in outputs.values())
    if many < _LEAST_GROWTH * few:
        raise SystemExit(f"{format} grew only from {few:,} to {many:,} rows")
    return at_most(f"`{format}`, {many:,} rows", ours, "itself", theirs, 11)


def _jar(path: Path, copies: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as jar:
        for number in range(copies):
            jar.writestr(f"p{number}/Frames.class", FRAMES)


def _hotspot(path: Path, copies: int) -> None:
    App(copies=copies).save(path)


def _openj9(path: Path, copies: int) -> None:
    build_shop("x86_64", copies).image.save_core(path, "x86_64")
