"""Graphs with the shapes of Java heaps, of any size. Each function of SHAPES adds about `size` nodes to a Heap."""

import numpy as np

from formatkit.graph import Graph

CONSTANTS = 5
MOST_TANGLED = 100_000


class Heap:
    """Collects objects and references. It starts with a root, a tangle like the JDK's own objects, and an owner."""

    def __init__(self, tangled, seed):
        self.random = np.random.default_rng(seed)
        self.count = 1
        self.edges = []
        tangle = self.new(tangled)
        self.link(0, tangle[: 1 + tangled // 100])
        self.link(self.pick(tangle, 3 * tangled), self.pick(tangle, 3 * tangled))
        self.owner = self.held_by(tangle[:1])
        self.link(self.owner, tangle[-1])
        self.constants = self.held_by(tangle[:1].repeat(CONSTANTS))

    def new(self, count):
        self.count += count
        return np.arange(self.count - count, self.count, dtype=np.int32)

    def records(self, count, objects):
        """So many groups of objects that are allocated together, as one array for each member of the group."""
        return self.new(count * objects).reshape(count, objects).T

    def link(self, sources, targets):
        self.edges.append(np.broadcast_arrays(np.atleast_1d(np.int32(sources)), np.int32(targets)))

    def held_by(self, holders):
        nodes = self.new(len(holders))
        self.link(holders, nodes)
        return nodes

    def pick(self, nodes, count):
        return nodes[self.random.integers(len(nodes), size=count)]

    def graph(self, shuffled):
        sources, targets = (np.concatenate(side) for side in zip(*self.edges, strict=True))
        if shuffled:
            numbers = np.append(0, 1 + self.random.permutation(self.count - 1)).astype(np.int32)
            sources, targets = numbers[sources], numbers[targets]
        return from_edges(self.count, sources, targets)


def from_edges(count, sources, targets):
    sources = np.asarray(sources, np.int32)
    starts = np.append(0, np.bincount(sources, minlength=count).cumsum()).astype(np.int32)
    return Graph(starts, np.asarray(targets, np.int32)[sources.argsort(kind="stable")])


def _hash(heap, entries):
    """Put the entries in the buckets of a new map."""
    holder = heap.held_by(heap.owner)
    table = heap.held_by(holder)
    entries = heap.random.permutation(entries)
    buckets = np.sort(heap.random.integers(len(entries) * 4 // 3, size=len(entries)))
    is_first = np.append(True, buckets[1:] != buckets[:-1])
    heap.link(np.where(is_first, table, np.roll(entries, 1)), entries)
    return holder


def _chain_both_ways(heap, holder, nodes):
    heap.link(holder, nodes[[0, -1]])
    heap.link(nodes[:-1], nodes[1:])
    heap.link(nodes[1:], nodes[:-1])


def _entries(heap, count):
    entries, keys, arrays, values = heap.records(count, 4)
    heap.link(entries, keys)
    heap.link(keys, arrays)
    heap.link(entries, values)
    return entries


def _array(heap, elements):
    heap.link(heap.held_by(heap.held_by(heap.owner)), elements)


def hash_map(heap, size):
    _hash(heap, _entries(heap, size // 4))


def linked_hash_map(heap, size):
    entries = _entries(heap, size // 4)
    _chain_both_ways(heap, _hash(heap, entries), entries)


def linked_hash_set(heap, size):
    """Half of all nodes are entries, and they share one value: the most edges and joins of all the shapes."""
    entries, keys = heap.records(size // 2, 2)
    heap.link(entries, keys)
    heap.link(entries, heap.constants[0])
    _chain_both_ways(heap, _hash(heap, entries), entries)


def singly_linked(heap, size):
    nodes, items = heap.records(size // 2, 2)
    heap.link(heap.owner, nodes[0])
    heap.link(nodes[:-1], nodes[1:])
    heap.link(nodes, items)
    return items


def linked_list(heap, size):
    nodes, items = heap.records(size // 2, 2)
    _chain_both_ways(heap, heap.held_by(heap.owner), nodes)
    is_shared = heap.random.random(len(items)) < 0.05
    heap.link(nodes, np.where(is_shared, heap.pick(items[:100], len(items)), items))
    return items


def linked_list_with_owner(heap, size):
    heap.link(linked_list(heap, size), heap.owner)


def tree_map(heap, size):
    entries, keys, values = heap.records(size // 3, 3)
    heap.link(entries, keys)
    heap.link(entries, values)
    above = entries[np.arange(len(entries) - 1) // 2]
    heap.link(heap.held_by(heap.owner), entries[0])
    heap.link(above, entries[1:])
    heap.link(entries[1:], above)


def array_list(heap, size):
    strings, arrays = heap.records(size // 20, 2)
    heap.link(strings, arrays)
    records, fields = heap.records(size * 9 // 20, 2)
    _array(heap, records)
    heap.link(records, fields)
    heap.link(records, heap.pick(strings, len(records)))
    heap.link(records, heap.pick(heap.constants, len(records)))


def map_and_array(heap, size):
    entries, keys, values, fields = heap.records(size // 4, 4)
    heap.link(entries, keys)
    heap.link(entries, values)
    heap.link(values, fields)
    _hash(heap, entries)
    _array(heap, values)


def list_and_array(heap, size):
    """Semi-NCA is quadratic on this."""
    _array(heap, heap.random.permutation(singly_linked(heap, size)))


def skip_list(heap, size):
    """As in ConcurrentSkipListMap: a quarter of the nodes have an index, and half of each level has one above."""
    nodes, keys, values = heap.records(size * 2 // 7, 3)
    heap.link(nodes, keys)
    heap.link(nodes, values)
    heap.link(nodes[:-1], nodes[1:])
    level, share = nodes, 0.25
    while len(level) > 1:
        has_index = np.append(True, heap.random.random(len(level) - 1) < share)
        nodes = nodes[has_index]
        indices = heap.new(len(nodes))
        heap.link(indices, nodes)
        if share == 0.5:
            heap.link(indices, level[has_index])
        heap.link(indices[:-1], indices[1:])
        level, share = indices, 0.5
    heap.link(heap.held_by(heap.owner), level)


def uniform(heap, size):
    nodes = heap.new(size)
    heap.link(heap.owner, nodes[:10])
    heap.link(heap.pick(nodes, 3 * size), heap.pick(nodes, 3 * size))


SHAPES = {
    shape.__name__: shape
    for shape in (
        hash_map,
        linked_hash_map,
        linked_hash_set,
        singly_linked,
        linked_list,
        linked_list_with_owner,
        tree_map,
        array_list,
        map_and_array,
        list_and_array,
        skip_list,
        uniform,
    )
}


def build(shape, size, shuffled=False, seed=0):
    heap = Heap(min(size // 20, MOST_TANGLED), seed)
    SHAPES[shape](heap, size)
    return heap.graph(shuffled)
