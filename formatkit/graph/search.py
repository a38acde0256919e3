"""Breadth-first and depth-first search by scipy, kept clear of its copies and of its quadratic case."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from formatkit.errors import BadDataError
from formatkit.graph.rows import NO_NODE, ROOT, Graph, Mask, Nodes, edge_blocks, where
from formatkit.progress import Progress

# scipy scans a node's edges from the start whenever it comes back to the node, so it is given no longer rows.
_PIECE = 16
_TASK = "ordering the graph"


def shortest_paths(graph: Graph) -> NDArray[np.int32]:
    """Each node's parent on a shortest path from node 0: -1 if there is no path, and 0 for node 0."""
    _check(graph)
    parents: Nodes = csgraph.breadth_first_order(_matrix(graph), ROOT)[1]
    np.maximum(parents, NO_NODE, out=parents)
    parents[ROOT] = ROOT
    return parents


def depth_first(graph: Graph, chosen: Mask, progress: Progress) -> tuple[Nodes, Nodes]:
    """Search the chosen nodes, which the root must reach through chosen nodes alone.

    Returns them in preorder, and for each place in that order the place of its parent.
    """
    pieces, owners = _cut_rows(graph, chosen, progress)
    progress(_TASK, 0, None)
    order, parents = csgraph.depth_first_order(_matrix(pieces), ROOT)
    del pieces
    progress(_TASK, 0, None)
    is_first = np.append(True, owners[1:] != owners[:-1])
    order = order[is_first[order]]
    parents[ROOT] = ROOT
    parents = owners[parents[order]]
    order = owners[order]
    return order, places_in(order, len(chosen))[parents]


def places_in(order: Nodes, count: int) -> Nodes:
    """For each of `count` nodes its index in `order`, or NO_NODE."""
    places = np.full(count, NO_NODE, np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def _cut_rows(graph: Graph, chosen: Mask, progress: Progress) -> tuple[Graph, Nodes]:
    """The graph of the chosen nodes with every row cut into short pieces, and the node that owns each piece.

    Edges lead to a node's first piece, and each piece ends with a link to the next. A search therefore takes a
    node's edges in the same order as it would without the cuts.
    """
    degrees = np.zeros(len(chosen), np.int32)
    kept = np.empty(len(graph.targets), np.int32)
    count = 0
    for sources, targets in edge_blocks(graph, _TASK, progress):
        inside = np.flatnonzero(chosen[sources] & chosen[targets])
        np.add.at(degrees, sources[inside], np.int32(1))
        kept[count : count + len(inside)] = targets[inside]
        count += len(inside)

    nodes = where(chosen)
    degrees = degrees[nodes]
    cuts = np.maximum(degrees - 1, 0) // _PIECE
    long_rows = np.flatnonzero(cuts)
    # For each cut, the row that it is in. The piece that a cut begins comes after that row and all earlier cuts.
    rows = long_rows.repeat(cuts[long_rows])
    later_pieces = rows + np.arange(1, len(rows) + 1)
    degrees -= cuts * _PIECE
    del cuts

    owners = np.insert(nodes, rows, nodes[rows])
    starts = np.zeros(len(owners) + 1, np.int32)
    np.cumsum(np.insert(degrees, rows, _PIECE + 1), dtype=np.int32, out=starts[1:])
    del nodes, degrees

    progress(_TASK, 0, None)
    first_pieces = np.empty(len(chosen), np.int32)
    first_pieces[owners] = np.arange(len(owners), dtype=np.int32)
    np.minimum.at(first_pieces, owners[later_pieces], (later_pieces - 1).astype(np.int32))
    kept = first_pieces[kept[:count]]
    link_places = starts[later_pieces] - np.arange(1, len(rows) + 1)
    return Graph(starts, np.insert(kept, link_places, later_pieces)), owners


def _matrix(graph: Graph) -> Any:
    count = len(graph.starts) - 1
    # scipy wants a float64 for each edge, and never reads it. These are all the same eight bytes.
    weights = np.broadcast_to(np.float64(1), len(graph.targets))
    arrays = weights, np.ascontiguousarray(graph.targets), np.ascontiguousarray(graph.starts)
    return csr_array(arrays, shape=(count, count))


def _check(graph: Graph) -> None:
    """scipy checks no index, and a wrong one would end the process."""
    starts, targets = graph
    count = len(starts) - 1
    if count < 1:
        raise BadDataError("the graph has no root")
    if starts[0] != 0 or starts[-1] != len(targets) or (starts[1:] < starts[:-1]).any():
        raise BadDataError(f"the graph's rows do not divide its {len(targets):,} edges")
    if len(targets) and not 0 <= targets.min() <= targets.max() < count:
        raise BadDataError(f"an edge leads outside the graph's {count:,} nodes")
