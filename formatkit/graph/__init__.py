"""Shortest paths, dominators and subtree sums on graphs of tens of millions of nodes.

Importing this package imports scipy, which is slow, so nothing that loads at start-up may import it.
"""

from formatkit.graph.dominators import immediate_dominators
from formatkit.graph.rows import Graph
from formatkit.graph.search import shortest_paths
from formatkit.graph.trees import subtree_sums

__all__ = ["Graph", "immediate_dominators", "shortest_paths", "subtree_sums"]
