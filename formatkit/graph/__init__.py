"""Shortest paths, dominators and subtree sums on graphs of tens of millions of nodes."""

from formatkit.graph.dominators import immediate_dominators
from formatkit.graph.rows import NO_NODE, ROOT, Graph, blocks, with_edges
from formatkit.graph.search import shortest_paths
from formatkit.graph.trees import nearest_chosen, subtree_sums

__all__ = [
    "NO_NODE", "ROOT", "Graph", "blocks", "immediate_dominators", "nearest_chosen", "shortest_paths", "subtree_sums",
    "with_edges",
]  # fmt: skip
