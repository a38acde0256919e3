"""Immediate dominators, by Lengauer and Tarjan's algorithm with all that is independent of order done by numpy.

1. A *join* is a node with more than one predecessor. Any other node is dominated by its only one, its parent. The
   *core* is the root and all nodes from which a join can be reached. No path to a node of the core leaves the core,
   so the rest of the graph, which is most of a typical heap, is left out.
2. The core is searched depth first, and from then on a node is its number in preorder. The *semidominator* of `v`
   is the least node with a path to `v` whose inner nodes are all greater than `v`. An edge from a lesser node is
   such a path in itself. An edge from a greater node `u` offers the least semidominator among `u` and its ancestors
   greater than `v`. Only these edges, taken by falling `v`, need a loop in Python.
3. Let `u` have the least semidominator on the tree path from `v` up to, and without, the semidominator of `v`. If
   `v` itself will do for `u`, its semidominator is its immediate dominator. Otherwise it has the same immediate
   dominator as `u`. Only nodes whose semidominator is not their parent need a loop in Python.

Both loops ask for the minimum on a path up the tree as far as a bound. The bounds only fall, so a walk can leave
shortcuts for later ones (path halving), which makes the whole O(m log n) on any graph. Semi-NCA's simpler step 3 is
quadratic on a linked list whose items are also in an array.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from formatkit.graph.rows import NO_NODE, ROOT, Graph, Mask, Nodes, blocks, edge_blocks, where
from formatkit.graph.search import depth_first, places_in
from formatkit.graph.trees import subtree_sums
from formatkit.progress import Progress, no_progress

# Two nodes in one integer, which numpy sorts quickly and in place.
_Pairs = NDArray[np.int64]
_NODE_BITS = 32
_NODE_MASK = (1 << _NODE_BITS) - 1

# How far an edge's source is moved up: a collection's element and two levels of what it alone holds.
_LIFTS = 3


def immediate_dominators(
    graph: Graph, parents: NDArray[np.int32], progress: Progress = no_progress
) -> NDArray[np.int32]:
    """For each node, the last other node that every path from node 0 to it passes: -1 without a path, 0 for node 0.

    `parents` is what `shortest_paths` gave for the graph.
    """
    joins = _joins(graph, parents, progress)
    order, tree = depth_first(graph, _core(graph, parents, joins, progress), progress)
    semis, edges = _split_edges(graph, order, tree, joins, progress)
    _finish_semidominators(semis, edges, tree, progress)
    del edges
    nodes, dominators = _dominators(semis, tree, progress)
    result = parents.copy()
    result[order] = order[tree]
    result[order[nodes]] = order[dominators]
    return result


def _joins(graph: Graph, parents: Nodes, progress: Progress) -> Mask:
    """The nodes, other than the root, with an edge from a reachable node that is neither they nor their parent."""
    joins = np.zeros(len(parents), np.bool_)
    for sources, targets in edge_blocks(graph, "finding shared nodes", progress):
        is_other = (parents[targets] != sources) & (targets != sources) & (parents[sources] != NO_NODE)
        joins[targets[is_other]] = True
    joins[ROOT] = False
    return joins


def _core(graph: Graph, parents: Nodes, joins: Mask, progress: Progress) -> Mask:
    """The root, the joins, and the reachable nodes with a path to a join.

    Up to its first join such a path enters each node from its parent, so it is enough to look down the tree.
    """
    marks = joins.copy()
    marks[ROOT] = True
    for sources, targets in edge_blocks(graph, "finding what leads to shared nodes", progress):
        marks[sources[joins[targets]]] = True
    return subtree_sums(parents, marks, progress) > 0


def _split_edges(graph: Graph, order: Nodes, tree: Nodes, joins: Mask, progress: Progress) -> tuple[Nodes, _Pairs]:
    """Each node's least predecessor, and as (target, source) the edges from greater nodes, which may offer less."""
    places = places_in(order, len(joins))
    is_join = joins[order]
    semis = tree.copy()
    edges = np.empty(len(graph.targets) - (len(order) - 1), np.int64)
    count = 0
    for sources, targets in edge_blocks(graph, "sorting edges", progress):
        sources = places[sources]
        wanted = np.flatnonzero(joins[targets] & (sources != NO_NODE))
        sources = sources[wanted]
        targets = places[targets[wanted]]
        # The semidominator of a source that is no join is its parent, so it offers what an edge from there would.
        for _ in range(_LIFTS):
            lifted = np.flatnonzero((sources > targets) & ~is_join[sources])
            sources[lifted] = tree[sources[lifted]]
        np.minimum.at(semis, targets, sources)
        from_greater = _pack(targets, sources)[sources > targets]
        edges[count : count + len(from_greater)] = from_greater
        count += len(from_greater)
    return semis, edges[:count]


def _finish_semidominators(semis: Nodes, edges: _Pairs, tree: Nodes, progress: Progress) -> None:
    """Lower `semis` to what the edges from greater nodes offer."""
    edges.sort()
    semi = semis.data
    # least[node] is the minimum on the path from the node up to, and without, shortcut[node].
    least = semis.copy().data
    shortcut = tree.copy().data
    for block in blocks(len(edges), "finding semidominators", progress):
        targets, sources = _unpack(edges[::-1][block])
        for target, node in zip(targets.data, sources.data, strict=True):
            best = known = least[target]
            while node > target:
                value = least[node]
                above = shortcut[node]
                if above > target:
                    other = least[above]
                    if other < value:
                        least[node] = value = other
                    shortcut[node] = above = shortcut[above]
                if value < best:
                    best = value
                node = above
            if best < known:
                least[target] = semi[target] = best


def _dominators(semis: Nodes, tree: Nodes, progress: Progress) -> tuple[Nodes, Nodes]:
    """The nodes whose semidominator is not their parent, and their immediate dominators."""
    nodes = where(semis != tree)
    pairs = _pack(semis[nodes], nodes)
    pairs.sort()
    bounds, nodes = _unpack(pairs)
    del pairs
    # A node's rank in this order stands for its semidominator and also tells which node it is. The other nodes
    # rank last: the parent of a node on the path is never less than the bound.
    ranks = np.full(len(tree), len(nodes), np.int32)
    ranks[nodes] = np.arange(len(nodes), dtype=np.int32)
    same_as = np.empty(len(nodes), np.int32)
    least = ranks.data
    shortcut = tree.copy().data
    for block in blocks(len(nodes), "finding dominators", progress):
        found = []
        for bound, node in zip(bounds[::-1][block].data, nodes[::-1][block].data, strict=True):
            best = least[node]
            while node > bound:
                value = least[node]
                above = shortcut[node]
                if above > bound:
                    other = least[above]
                    if other < value:
                        least[node] = value = other
                    shortcut[node] = above = shortcut[above]
                if value < best:
                    best = value
                node = above
            found.append(best)
        same_as[::-1][block] = found
    while not np.array_equal(further := same_as[same_as], same_as):
        progress("finding dominators", len(nodes), len(nodes))
        same_as = further
    return nodes, bounds[same_as]


def _pack(high: Nodes, low: Nodes) -> _Pairs:
    pairs = high.astype(np.int64)
    pairs <<= _NODE_BITS
    pairs |= low
    return pairs


def _unpack(pairs: _Pairs) -> tuple[Nodes, Nodes]:
    return (pairs >> _NODE_BITS).astype(np.int32), (pairs & _NODE_MASK).astype(np.int32)
