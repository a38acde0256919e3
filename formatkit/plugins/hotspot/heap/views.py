"""The histogram with each class's objects, and the leak suspects as sizes, for the viewer."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from formatkit import AT, Column, Input, Labels, Link, Share, Table, plural
from formatkit.jvm import hotspot, or_none
from formatkit.plugins.hotspot import link_to
from formatkit.plugins.hotspot.heap import JavaObjects, require_heap
from formatkit.plugins.hotspot.heap.wording import describe, path_text, root_text

_OBJECTS_SHOWN = 10_000
_SUSPECTS_SHOWN = 20
_CLASSES_A_SHARE = 30
_CLASS_COLUMNS = (
    Column("class"),
    Column("count", "integer", "its objects"),
    Column("total_size", "integer", "their own bytes", quantity=True),
    Column("klass", "address", detail=True),
)
_OBJECT_COLUMNS = (Column("object"), Column("size", "integer", "its own bytes", quantity=True), AT)


def histogram(input: Input) -> Table:
    vm = require_heap(input)
    walk, classes = hotspot.HeapWalk(vm), hotspot.object_classes(vm)
    totals = classes.totals(objects for _, objects in walk)
    used = np.flatnonzero(totals.counts)
    cells = Labels(used, classes.name), totals.counts[used], totals.sizes[used], classes.klasses[used]
    names = (column.name for column in _CLASS_COLUMNS)
    return Table(_CLASS_COLUMNS, dict(zip(names, cells, strict=True)), walk.findings).sort("-total_size")


def instances(input: Input, row: dict[str, Any]) -> Table:
    """The biggest, where they differ in size; else the first."""
    vm, where = require_heap(input), f"klass={row['klass']}"
    is_array = row["class"].startswith("[")
    found = input.listing(JavaObjects.name, where, sort=["-size"] * is_array, limit=_OBJECTS_SHOWN).table()
    titles = Labels(found["at"], lambda at: or_none(describe, vm, at))
    cells: dict[str, Any] = {"object": titles, "size": found["size"], "at": found["at"]}
    cut = f"the {'biggest' if is_array else 'first'} {len(found):,} of {row['count']:,}"
    return Table(_OBJECT_COLUMNS, cells, notes=[cut] * (len(found) < row["count"]))


def suspects(input: Input) -> Share:
    heap = hotspot.object_graph(require_heap(input))
    found = hotspot.leak_suspects(heap)[:_SUSPECTS_SHOWN]
    shares = list(map(partial(_suspect, heap), found, hotspot.retained_classes(heap, found)))
    garbage = heap.totals(heap.parents < 0)
    reachable, unreachable = int(heap.retained[0]), int(garbage.sizes.sum())
    shares.append(Share("other reachable objects", reachable - sum(share.size for share in shares)))
    shares.append(Share("unreachable", unreachable, None, "garbage, or only weakly held", _by_class(heap, garbage)))
    problems = "; ".join(finding.message for finding in heap.findings[:1])
    return Share("the Java heap", reachable + unreachable, about=problems, parts=shares)


def _suspect(heap: hotspot.ObjectGraph, suspect: hotspot.Suspect, held: hotspot.ClassTotals) -> Share:
    path, name = hotspot.path_to(heap, suspect.node), heap.class_name(suspect.node)
    way = path_text(path.steps) or root_text(path.root) if path else ""
    what = f"{len(suspect.nodes):,} of {name}" if len(suspect.nodes) > 1 else name
    held_by = f", held by {root_text(path.root)}" if path and path.root.kind != "class" else ""
    link = Link(heap.address(suspect.node), JavaObjects.name)
    return Share(
        what if len(suspect.nodes) > 1 else way,
        suspect.retained,
        link,
        f"{what}{held_by}: {way}",
        _by_class(heap, held),
    )


def _by_class(heap: hotspot.ObjectGraph, totals: hotspot.ClassTotals) -> list[Share]:
    return [
        Share(
            heap.classes.name(index),
            int(totals.sizes[index]),
            link_to(heap.classes.rows[index].klass, "Klass"),
            plural(int(totals.counts[index]), "object"),
        )
        for index in np.argsort(-totals.sizes)[:_CLASSES_A_SHARE].tolist()
        if totals.sizes[index]
    ]
