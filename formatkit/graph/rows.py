"""A graph as compressed sparse rows, and its edges a block at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit.progress import Progress

Nodes = NDArray[np.int32]
Mask = NDArray[np.bool_]

ROOT = 0
NO_NODE = -1

# Small enough that the temporary arrays of a block stay in the cache.
BLOCK = 1 << 16


class Graph(NamedTuple):
    """A directed graph whose root is node 0. The edges of `node` lead to `targets[starts[node] : starts[node + 1]]`.

    They may repeat, lead to the node itself, and come in any order.
    """

    starts: NDArray[np.int32]
    targets: NDArray[np.int32]


def blocks(count: int, task: str, progress: Progress) -> Iterator[slice]:
    """Slices that cover `count` items, with a report before each."""
    for first in range(0, count, BLOCK):
        progress(task, first, count)
        yield slice(first, min(first + BLOCK, count))


def edge_blocks(graph: Graph, task: str, progress: Progress) -> Iterator[tuple[Nodes, Nodes]]:
    """The sources and targets of all edges, in order. A node's edges may be spread over several blocks."""
    for block in blocks(len(graph.targets), task, progress):
        # With bounds of a wider type, numpy would convert all of `starts` for each search.
        ends = np.array([block.start, block.stop - 1], graph.starts.dtype)
        first, last = graph.starts.searchsorted(ends, side="right") - 1
        degrees = np.diff(graph.starts[first : last + 2].clip(block.start, block.stop))
        yield np.arange(first, last + 1, dtype=np.int32).repeat(degrees), graph.targets[block]


def where(mask: Mask) -> Nodes:
    """The indices at which `mask` is set, in half the memory that numpy gives them."""
    return np.flatnonzero(mask).astype(np.int32)


def with_edges(graph: Graph, sources: NDArray[Any], targets: NDArray[Any]) -> Graph:
    """The graph with further edges. Each node's come after those that it has, in the order in which they are given."""
    order = np.argsort(sources, kind="stable")
    added = np.bincount(sources, minlength=len(graph.starts) - 1)
    starts = graph.starts.copy()
    starts[1:] += np.cumsum(added, out=added)
    del added
    return Graph(starts, np.insert(graph.targets, graph.starts[1:][sources[order]], targets[order]))
