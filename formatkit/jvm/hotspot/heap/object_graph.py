"""The heap as a graph: which objects the roots reach, and what each of them alone keeps alive."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formatkit import graph
from formatkit.errors import LimitError
from formatkit.graph import NO_NODE, ROOT, Graph
from formatkit.jvm.damage import Damage, or_none
from formatkit.jvm.hotspot.heap.forwarding import current_places, may_have_moved
from formatkit.jvm.hotspot.heap.object_classes import Addresses, ClassTotals, HeapObjects, Indexes, object_classes
from formatkit.jvm.hotspot.heap.references import ReferenceReader, References, Strength
from formatkit.jvm.hotspot.heap.roots import Root, heap_roots
from formatkit.jvm.hotspot.heap.walk import HeapWalk
from formatkit.jvm.hotspot.java_objects import oops
from formatkit.jvm.hotspot.spaces import heap_range
from formatkit.jvm.hotspot.vm import Vm
from formatkit.progress import Progress

_MOST_NODES = np.iinfo(np.int32).max
_MOST_DANGLING = 1 << 20
_SLOT_SHIFT, _WORD_SHIFT, _PAGE_SHIFT = 3, 6, 20
_WORDS_A_PAGE = 1 << (_PAGE_SHIFT - _SLOT_SHIFT - _WORD_SHIFT)


class ObjectGraph:
    """All objects, numbered from 1 in order of address. Node 0 stands for the roots.

    `parents` has each node's holder on a shortest path from there, and -1 for garbage. A soft or guessed reference
    counts only where nothing else reaches, and what hangs on it then takes no share of any other object.
    `dangling` has the references that lead to no object, with nodes as their owners.
    """

    def __init__(self, vm: Vm) -> None:
        self.vm = vm
        self.classes = object_classes(vm)
        self.walk = HeapWalk(vm)
        self._damage = Damage()
        self.reader = ReferenceReader(vm, self._damage)
        bounds = self._collect()
        self._numbers = _Numbers(self.objects.addresses, vm.input.progress)
        self.roots: dict[tuple[int, int], Root] = {}
        """The references from outside the heap, by the nodes of their holder and their target."""
        self._connect(bounds)
        self.findings = [*self.walk.findings, *heap_roots(vm).findings, *self._damage.findings]

    def nodes(self, addresses: Addresses) -> Indexes:
        """The node of the object that starts at each address, or of its new copy; 0 where none does."""
        nodes = self._numbers.of(addresses)
        if may_have_moved(self.vm):
            lost = np.flatnonzero(nodes == ROOT)
            nodes[lost] = self._numbers.of(current_places(self.vm, addresses[lost]))
        return nodes

    def node_holding(self, address: int) -> int | None:
        """The node of the object of which an address is a part."""
        if address not in heap_range(self.vm):
            return None
        node = int(self.objects.addresses.searchsorted(address, side="right")) - 1
        return node if node and address < self.address(node) + self.size(node) else None

    def address(self, node: int) -> int:
        return int(self.objects.addresses[node])

    def size(self, node: int) -> int:
        return int(self.classes.sizes(self.objects.take(slice(node, node + 1)))[0])

    def class_name(self, node: int) -> str:
        return self.classes.name(int(self.objects.classes[node]))

    def totals(self, chosen: NDArray[np.bool_] | None = None) -> ClassTotals:
        """The histogram of all objects, or of the chosen nodes."""
        blocks = graph.blocks(len(self.parents), "counting objects", self.vm.input.progress)
        parts = (slice(max(block.start, 1), block.stop) for block in blocks)
        return self.classes.totals(
            self.objects.take(part).take(slice(None) if chosen is None else chosen[part]) for part in parts
        )

    @cached_property
    def dominators(self) -> Indexes:
        """For each node, the nearest other that every path to it passes; -1 for garbage."""
        return graph.immediate_dominators(self.edges, self.parents, self.vm.input.progress)

    @cached_property
    def retained(self) -> NDArray[np.int64]:
        """For each node, the bytes that would be garbage without it; 0 for garbage."""
        dominators, sizes = self.dominators, self.classes.sizes(self.objects)
        sizes[ROOT] = 0
        return graph.subtree_sums(dominators, sizes, self.vm.input.progress)

    def _collect(self) -> list[int]:
        """Sets `objects`, and gives the first node of each batch, and then the count of nodes."""
        batches = [HeapObjects(np.zeros(1, np.int64), np.zeros(1, np.int32), np.zeros(1, np.int32))]
        bounds = [1]
        for _, batch in self.walk:
            batches.append(batch)
            bounds.append(_counted(bounds[-1] + len(batch.addresses), "objects"))
        self.objects = HeapObjects(*map(np.concatenate, zip(*batches, strict=True)))
        return bounds

    def _connect(self, bounds: list[int]) -> None:
        edges, last_resorts = self._references(bounds)
        certain = [self._to_classes()]
        for guessed, pairs in self._outside().items():
            (last_resorts if guessed else certain).append(np.array(pairs, np.int32).reshape(-1, 2).T)
        self.edges = graph.with_edges(edges, *np.hstack(certain))
        del edges, certain
        self.vm.input.progress("searching from the roots", 0, None)
        self.parents = graph.shortest_paths(self.edges)

        sources, targets = np.hstack(last_resorts)
        is_reached = self.parents != NO_NODE
        if len(needed := np.flatnonzero(~is_reached[targets])):
            starts, all_targets = self.edges
            all_targets[np.repeat(~is_reached, np.diff(starts)) & is_reached[all_targets]] = ROOT
            self.edges = graph.with_edges(self.edges, sources[needed], targets[needed])
            del starts, all_targets
            self.vm.input.progress("searching from the roots", 0, None)
            self.parents = graph.shortest_paths(self.edges)

    def _references(self, bounds: list[int]) -> tuple[Graph, list[NDArray[np.int32]]]:
        """The strong references between objects, and the sources and targets of the others."""
        starts = np.zeros(bounds[-1] + 1, np.int32)
        strong, others, count = [np.zeros(0, np.int32)], [], 0
        dangling = [References._make(np.zeros(0, kind) for kind in (np.intp, np.int64, np.int64, np.uint8))]
        room = _MOST_DANGLING
        for first, end in pairwise(bounds):
            self.vm.input.progress("following references", first, bounds[-1])
            for found in self.reader.of(self.objects.take(slice(first, end))):
                nodes = self.nodes(found.targets)
                is_strong = (found.strengths == Strength.STRONG) & (nodes != ROOT)
                strong.append(nodes[is_strong])
                count = _counted(count + len(strong[-1]), "references")
                starts[first + 1 : end + 1] += np.bincount(found.owners[is_strong], minlength=end - first)
                if is_strong.all():
                    continue
                found = found._replace(owners=found.owners + first)
                others.append(np.array([found.owners, nodes], np.int32)[:, ~is_strong & (nodes != ROOT)])
                wrong = np.flatnonzero((nodes == ROOT) & (found.strengths != Strength.GUESSED))[:room]
                dangling.append(References._make(column[wrong] for column in found))
                room -= len(wrong)
        self.dangling = References(*map(np.concatenate, zip(*dangling, strict=True)))
        return Graph(np.cumsum(starts, dtype=np.int32, out=starts), np.concatenate(strong)), others

    def _to_classes(self) -> NDArray[np.int32]:
        """An object keeps its class alive, which matters only for those that can be unloaded."""
        unloadable = {root.target for root in heap_roots(self.vm).items if root.kind == "classes"}
        mirrors = (or_none(oops(self.vm).mirror, row.klass) for row in self.classes.rows)
        by_class = self.nodes(np.array([mirror if mirror in unloadable else 0 for mirror in mirrors], np.int64))
        sources = np.flatnonzero(by_class[self.objects.classes[1:]]) + 1
        return np.array([sources, by_class[self.objects.classes[sources]]], np.int32)

    def _outside(self) -> dict[bool, list[tuple[int, int]]]:
        """Sets `roots`, and gives their edges by whether they are guessed."""
        roots = heap_roots(self.vm).items
        addresses = np.array([(root.holder, root.target) for root in roots], np.uint64).astype(np.int64)
        edges: dict[bool, list[tuple[int, int]]] = {False: [], True: []}
        for root, (holder, target) in zip(roots, self.nodes(addresses.ravel()).reshape(-1, 2).tolist(), strict=True):
            known = self.roots.get((holder, target))
            if target and (known is None or known.guessed > root.guessed):
                self.roots[holder, target] = root
                edges[root.guessed].append((holder, target))
        return edges


def object_graph(vm: Vm) -> ObjectGraph:
    """The VM's heap as a graph, which is made once. It takes under 100 bytes for each object."""
    return vm.cached(ObjectGraph, keeps_reading=True)


def _counted(count: int, what: str) -> int:
    if count >= _MOST_NODES:
        raise LimitError(f"the heap has more than the {_MOST_NODES:,} {what} that a graph can hold; a histogram works")
    return count


class _Numbers:
    """Finds a node in constant time: a bit says where an object starts, and each word of bits how many come before.

    Only the megabytes in which objects start have bits.
    """

    def __init__(self, addresses: Addresses, progress: Progress) -> None:
        blocks = [addresses[block] for block in graph.blocks(len(addresses), "numbering objects", progress)]
        self._pages = np.unique(np.concatenate([np.unique(block >> _PAGE_SHIFT) for block in blocks]))
        self._bits = np.zeros(len(self._pages) * _WORDS_A_PAGE, np.uint64)
        for block in blocks:
            np.add.at(self._bits, *self._places(block)[1:])
        counts = np.bitwise_count(self._bits)
        self._before = np.cumsum(counts, dtype=np.int32) - counts

    def of(self, addresses: Addresses) -> Indexes:
        is_known, words, bits = self._places(addresses)
        found = self._bits[words]
        is_start = is_known & (found & bits != 0) & (addresses % (1 << _SLOT_SHIFT) == 0)
        return np.where(is_start, self._before[words] + np.bitwise_count(found & (bits - np.uint64(1))), np.int32(ROOT))

    def _places(self, addresses: Addresses) -> tuple[NDArray[np.bool_], NDArray[Any], NDArray[np.uint64]]:
        wanted = addresses >> _PAGE_SHIFT
        pages = self._pages.searchsorted(wanted).clip(max=len(self._pages) - 1)
        slots = addresses >> _SLOT_SHIFT
        words = pages * _WORDS_A_PAGE + ((slots >> _WORD_SHIFT) & (_WORDS_A_PAGE - 1))
        bits = np.uint64(1) << (slots & ((1 << _WORD_SHIFT) - 1)).astype(np.uint64)
        return self._pages[pages] == wanted, words, bits
