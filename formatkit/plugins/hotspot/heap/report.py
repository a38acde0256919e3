"""`formatkit heap`: the biggest classes, the leak suspects, and the path to one object."""

from __future__ import annotations

import argparse
import json
from typing import Any, Literal, NamedTuple

import numpy as np

from formatkit import Console, Finding, Input, InputError, byte_count, parse_address, plural
from formatkit.jvm import hotspot, or_none
from formatkit.plugins.hotspot import version_findings
from formatkit.plugins.hotspot.heap import require_heap
from formatkit.plugins.hotspot.heap.checks import reference_findings
from formatkit.plugins.hotspot.heap.wording import describe, path_text, root_text

_CLASSES_SHOWN, _SUSPECTS_SHOWN, _HELD_CLASSES_SHOWN = 15, 5, 3


class _Row(NamedTuple):
    """One class of a histogram."""

    name: str
    klass: int
    count: int  # type: ignore[assignment]
    size: int
    reachable: int | None


def run(input: Input, args: argparse.Namespace, console: Console) -> int:
    address = None if args.path_to is None else parse_address(args.path_to)
    vm = require_heap(input)
    report = _Report(vm, args, console)
    if args.histogram:
        findings = report.histogram_alone()
    else:
        heap = hotspot.object_graph(vm)
        if address is None:
            report.whole(heap)
        else:
            report.one_path(heap, address)
        findings = [*heap.findings, *reference_findings(heap)]
    messages = (finding.message for finding in version_findings(vm.jdk) + findings)
    console.warn_of(messages, "`formatkit check --deep` gives them all")
    return int(any(finding.severity == "error" for finding in findings))


class _Report:
    def __init__(self, vm: hotspot.Vm, args: argparse.Namespace, console: Console) -> None:
        self._vm = vm
        self._classes = hotspot.object_classes(vm)
        self._console = console
        self._as_json = args.json
        self._is_cut = not (args.all or args.json)

    def histogram_alone(self) -> list[Finding]:
        walk = hotspot.HeapWalk(self._vm)
        rows = self._rows(self._classes.totals(objects for _, objects in walk))
        if self._as_json:
            for row in rows:
                self._json({"class": row.name, "klass": hex(row.klass), "count": row.count, "total_size": row.size})
        else:
            self._summary(rows, walk)
            self._histogram(rows)
        return walk.findings

    def whole(self, heap: hotspot.ObjectGraph) -> None:
        if not self._as_json:
            rows = self._rows(heap.totals(), reachable := heap.totals(heap.parents >= 0))
            self._summary(rows, heap.walk, reachable)
            self._histogram(rows)
            self._line()
            self._console.out.flush()
        suspects = hotspot.leak_suspects(heap)
        shown = suspects[:_SUSPECTS_SHOWN] if self._is_cut else suspects
        if not self._as_json:
            heading = "Leak suspects, by the bytes that each alone keeps alive"
            self._line(heading if suspects else "No leak suspect: nothing retains a hundredth of the heap", "bold")
        for number, (suspect, held) in enumerate(zip(shown, hotspot.retained_classes(heap, shown), strict=True), 1):
            self._suspect(heap, number, suspect, self._rows(held))
        self._more(len(suspects) - len(shown), "suspect")

    def one_path(self, heap: hotspot.ObjectGraph, address: int) -> None:
        if (node := heap.node_holding(address)) is None:
            raise InputError(f"no object holds {address:#x}; `formatkit whatis` says what does")
        path, retained = hotspot.path_to(heap, node), int(heap.retained[node])
        if self._as_json:
            self._json(_object_json(heap, node, retained, path))
        elif path:
            self._line(f"{_object_text(heap, node)} retains {byte_count(retained)}", "bold")
            self._path(path)
        else:
            self._line(f"{_object_text(heap, node)} is unreachable: garbage, or only weakly held", "bold")

    def _rows(self, totals: hotspot.ClassTotals, reachable: hotspot.ClassTotals | None = None) -> list[_Row]:
        rows = [
            _Row(
                self._classes.name(index),
                self._classes.rows[index].klass,
                int(totals.counts[index]),
                int(totals.sizes[index]),
                int(reachable.sizes[index]) if reachable else None,
            )
            for index in np.flatnonzero(totals.counts).tolist()
        ]
        return sorted(rows, key=lambda row: (-row.size, row.name))

    def _summary(self, rows: list[_Row], walk: hotspot.HeapWalk, reachable: hotspot.ClassTotals | None = None) -> None:
        count, size = sum(row.count for row in rows), sum(row.size for row in rows)
        most = byte_count(len(hotspot.heap_range(self._vm)))
        self._line(f"{_amount(count, size)}, in a {self._vm.flags.collector()} heap of at most {most}", "bold")
        if reachable:
            live_count, live_size = int(reachable.counts.sum()), int(reachable.sizes.sum())
            self._line(f"  reachable    {_amount(live_count, live_size)}")
            garbage = _amount(count - live_count, size - live_size)
            self._line(f"  unreachable  {garbage}: garbage, or only weakly held")
        if walk.skipped:
            self._line(f"  skipped      {byte_count(walk.skipped)}, which no figure here counts", "yellow")
        self._line()

    def _histogram(self, rows: list[_Row]) -> None:
        shown = rows[:_CLASSES_SHOWN] if self._is_cut else rows
        has_reachable = any(row.reachable is not None for row in shown)
        headings = ["objects", "bytes", *(["reachable"] if has_reachable else [])]
        cells = [
            [f"{number:,}" for number in (row.count, row.size, row.reachable) if number is not None] for row in shown
        ]
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        self._line("  ".join([*map(str.rjust, headings, widths), "class"]), "bold")
        for row, numbers in zip(shown, cells, strict=True):
            self._line("  ".join([*map(str.rjust, numbers, widths), row.name]))
        self._more(len(rows) - len(shown), "class", "classes")

    def _suspect(self, heap: hotspot.ObjectGraph, number: int, suspect: hotspot.Suspect, held: list[_Row]) -> None:
        path, count = hotspot.path_to(heap, suspect.node), len(suspect.nodes)
        if self._as_json:
            holds = [{"class": row.name, "count": row.count, "total_size": row.size} for row in held]
            self._json(_object_json(heap, suspect.node, suspect.retained, path) | {"count": count, "holds": holds})
            return
        what = _object_text(heap, suspect.node)
        if count > 1:
            what = f"{count:,} of {heap.class_name(suspect.node)}, the biggest at {heap.address(suspect.node):#x}"
        share = suspect.retained / heap.retained[0]
        self._line()
        self._line(f"{number}. {byte_count(suspect.retained)} ({share:.0%} of what is reachable): {what}", "cyan")
        if path:
            self._path(path)
        for index, row in enumerate(held[:_HELD_CLASSES_SHOWN]):
            self._line(f"   {'holds' if index == 0 else '':5}  {row.count:,} of {row.name}, {byte_count(row.size)}")

    def _path(self, path: hotspot.Path) -> None:
        if path.root.kind != "class" or not path.steps:
            self._line(f"   root   {root_text(path.root)}")
        if path.steps:
            self._line(f"   path   {path_text(path.steps, self._is_cut)}")

    def _more(self, count: int, noun: str, nouns: str | None = None) -> None:
        if count:
            self._line(f"… {plural(count, f'more {noun}', nouns and f'more {nouns}')} not shown; use --all", "dim")

    def _line(self, text: str = "", style: Literal["", "bold", "dim", "yellow", "cyan"] = "") -> None:
        self._console.line(self._console.paint(text, style))

    def _json(self, facts: dict[str, Any]) -> None:
        self._console.line(json.dumps(facts, separators=(",", ":")))


def _amount(count: int, size: int) -> str:
    return f"{byte_count(size)} in {plural(count, 'object')}"


def _object_text(heap: hotspot.ObjectGraph, node: int) -> str:
    address = heap.address(node)
    return f"{or_none(describe, heap.vm, address) or heap.class_name(node)} at {address:#x}"


def _object_json(heap: hotspot.ObjectGraph, node: int, retained: int, path: hotspot.Path | None) -> dict[str, Any]:
    return {
        "address": hex(heap.address(node)),
        "class": heap.class_name(node),
        "size": heap.size(node),
        "retained": retained,
        "root": path and {"kind": path.root.kind, "thread": path.root.thread and path.root.thread.name},
        "path": path and list(map(_step_json, path.steps)),
    }


def _step_json(step: hotspot.Step) -> dict[str, Any]:
    facts = {"class": step.class_name, "field": step.field, "kind": step.kind, "address": hex(step.address)}
    return facts | {"method": step.method, "repeats": step.repeats}
