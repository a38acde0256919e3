"""Objects as rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from formatkit import Input, Labels, Numbers, Options, Table
from formatkit.jvm import as_warnings, hotspot
from formatkit.plugins.hotspot import belonging_to, version_findings
from formatkit.plugins.hotspot.heap import JavaObjects


def batches(input: Input, options: Options) -> Iterator[Table]:
    vm = hotspot.require(input)
    walk, classes = hotspot.HeapWalk(vm), hotspot.object_classes(vm)
    for space, objects in _reachable(vm, walk) if options["live"] else walk:
        addresses = objects.addresses.astype(np.uint64)
        cells = {
            "at": Numbers(addresses),
            "address": Numbers(addresses),
            "class": Labels(objects.classes, classes.name),
            "size": Numbers(classes.sizes(objects)),
            "length": Numbers(objects.lengths, classes.forms[objects.classes] >= hotspot.Form.REFERENCE_ARRAY),
            "space": Labels(np.zeros(len(addresses), np.uint8), [space.name]),
            "klass": Numbers(classes.klasses[objects.classes]),
        }
        yield Table(JavaObjects.columns, cells)
    of_classes = belonging_to("hotspot.klass", as_warnings(hotspot.all_classes(vm).findings))
    yield Table.from_rows(JavaObjects.columns, [], version_findings(vm.jdk) + walk.findings + of_classes)


def _reachable(vm: hotspot.Vm, walk: hotspot.HeapWalk) -> Iterator[tuple[hotspot.Space, hotspot.HeapObjects]]:
    heap = hotspot.object_graph(vm)
    return ((space, objects.take(heap.parents[heap.nodes(objects.addresses)] >= 0)) for space, objects in walk)
