"""Leak suspects: the places in the dominator tree at which a large share of the heap fans out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import graph
from formatkit.graph import ROOT
from formatkit.jvm.hotspot.heap.object_classes import ClassTotals, Form
from formatkit.jvm.hotspot.heap.object_graph import ObjectGraph

# Of all that is reachable.
_LEAST_SHARE = 0.01
# What has this much of its holder's bytes says more than the holder does.
_MOST_OF_IT = 0.8
_LONGEST_DESCENT = 64
# A class that comes back so often on the way down is a link of a chain.
_CHAIN_LINKS = 8


class Suspect(NamedTuple):
    """One object, or several small ones of a class that have the same dominator. `node` retains the most of them."""

    node: int
    nodes: NDArray[np.intp]
    retained: int


def leak_suspects(heap: ObjectGraph) -> list[Suspect]:
    """The biggest first. None holds another, and each retains at least a hundredth of what is reachable."""
    return sorted(_Search(heap).parts(ROOT), key=lambda suspect: (-suspect.retained, suspect.node))


def retained_classes(heap: ObjectGraph, suspects: list[Suspect]) -> Iterator[ClassTotals]:
    """For each suspect, the histogram of all that it retains."""
    if not suspects:
        return
    nearest = graph.nearest_chosen(
        heap.dominators, np.hstack([each.nodes for each in suspects]), heap.vm.input.progress
    )
    numbers = np.full(len(nearest), -1, np.int16)
    for number, suspect in enumerate(suspects):
        numbers[suspect.nodes] = number
    numbers = numbers[nearest]
    del nearest
    for number in range(len(suspects)):
        yield heap.totals(numbers == number)


class _Search:
    def __init__(self, heap: ObjectGraph) -> None:
        self._heap = heap
        self._retained = heap.retained
        self._classes = heap.objects.classes
        self._least = max(1, int(_LEAST_SHARE * heap.retained[ROOT]))
        self._big = np.flatnonzero(heap.retained[1:] >= self._least) + 1
        self._big_dominators = heap.dominators[self._big]
        # The fields of these have nothing to do with each other, so each is a suspect of its own.
        self._owners = {holder for (holder, _), root in heap.roots.items() if root.kind in ("local", "classes")}

    def parts(self, node: int) -> Iterator[Suspect]:
        """The suspects among what a node dominates."""
        for child in self._big_children(node):
            yield from self._from(child)
        if self._is_owner(node):
            yield from self._groups(node)

    def _from(self, top: int) -> list[Suspect]:
        node = self._descend(top)
        whole = Suspect(node, np.array([node]), int(self._retained[node]))
        children, heap = self._big_children(node), self._heap
        # An array, or a tree of like nodes, is one collection however few its big members are.
        is_collection = heap.classes.rows[self._classes[node]].element or self._classes[node] in self._classes[children]
        if not self._is_owner(node) and (is_collection or len(children) < 2):
            return [whole]
        parts = list(self.parts(node))
        return parts if sum(part.retained for part in parts) >= _MOST_OF_IT * whole.retained else [whole]

    def _descend(self, top: int) -> int:
        """Down to where no one object has most of it, but not into the middle of a chain."""
        trail = [top]
        while len(trail) < _LONGEST_DESCENT and (children := self._big_children(trail[-1])):
            is_alone = len(children) == 1 or self._classes[trail[-1]] == self._classes[children[0]]
            if self._retained[children[0]] < _MOST_OF_IT * self._retained[top] or not (
                is_alone or self._is_array(trail[-1])
            ):
                break
            trail.append(children[0])
        classes = self._classes[trail].tolist()
        counts = Counter(classes)
        last = next((index for index, klass in enumerate(classes) if counts[klass] >= _CHAIN_LINKS), len(trail) - 1)
        while last and classes[last - 1] == classes[last] and not self._is_owner(trail[last - 1]):
            last -= 1
        return trail[last]

    def _groups(self, node: int) -> Iterator[Suspect]:
        small = np.flatnonzero((self._heap.dominators == node) & (self._retained < self._least))
        classes, retained = self._classes[small], self._retained[small]
        for klass in np.flatnonzero(np.bincount(classes, retained) >= self._least).tolist():
            members = np.flatnonzero(classes == klass)
            yield Suspect(int(small[members[retained[members].argmax()]]), small[members], int(retained[members].sum()))

    def _big_children(self, node: int) -> list[int]:
        children: list[int] = self._big[self._big_dominators == node].tolist()
        return sorted(children, key=lambda child: -self._retained[child])

    def _is_array(self, node: int) -> bool:
        return bool(self._heap.classes.forms[self._classes[node]] == Form.REFERENCE_ARRAY)

    def _is_owner(self, node: int) -> bool:
        """The roots, a class, a thread or a class loader."""
        return node == ROOT or node in self._owners or self._heap.classes.forms[self._classes[node]] == Form.MIRROR
