"""Every result is compared with what plain Python makes of its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatkit.graph import (
    Graph,
    dominators,
    immediate_dominators,
    nearest_chosen,
    rows,
    search,
    shortest_paths,
    subtree_sums,
    with_edges,
)
from tests.support.heap_shapes import SHAPES, build, from_edges


def successors(graph):
    return [row.tolist() for row in np.split(graph.targets, graph.starts[1:-1])]


def distances(edges, without=None):
    found = {0: 0}
    queue = [0]
    for node in queue:
        for target in edges[node]:
            if target not in found and target != without:
                found[target] = found[node] + 1
                queue.append(target)
    return found


def check_paths(edges, parents):
    distance = distances(edges)
    assert parents.dtype == np.int32
    assert parents[0] == 0
    for node, parent in list(enumerate(parents.tolist()))[1:]:
        if node in distance:
            assert node in edges[parent]
            assert distance[node] == distance[parent] + 1
        else:
            assert parent == -1


def check(graph):
    """A node retains itself and what becomes unreachable without it."""
    for array in graph:
        array.flags.writeable = False
    edges = successors(graph)
    parents = shortest_paths(graph)
    parents.flags.writeable = False
    check_paths(edges, parents)

    weights = np.arange(len(edges)) ** 2 + 1
    reachable = distances(edges)
    expected = [-1] * len(edges)
    sizes = [0] * len(edges)
    # A node's dominators come by rising distance, so the immediate one is the last to claim it.
    for node in reachable:
        lost = reachable.keys() - (distances(edges, without=node) if node else ())
        sizes[node] = sum(weights[each] for each in lost)
        for each in lost - {node}:
            expected[each] = node
    expected[0] = 0

    found = immediate_dominators(graph, parents)
    assert found.dtype == np.int32
    assert found.tolist() == expected
    assert subtree_sums(found, weights).tolist() == sizes


@pytest.fixture(params=["as shipped", "tiny"])
def limits(request, monkeypatch):
    """With tiny limits, small graphs cross the borders of blocks and pieces too."""
    if request.param == "tiny":
        monkeypatch.setattr(rows, "BLOCK", 13)
        monkeypatch.setattr(search, "_PIECE", 2)
        monkeypatch.setattr(dominators, "_LIFTS", 1)


@st.composite
def graphs(draw):
    count = draw(st.integers(1, 10))
    nodes = st.integers(0, count - 1)
    edges = draw(st.lists(st.tuples(nodes, nodes), max_size=25))
    return from_edges(count, [source for source, _ in edges], [target for _, target in edges])


@given(graphs())
def test_any_small_graph(graph):
    check(graph)


def tree_with_more_edges(random):
    """Uniformly random graphs have flat dominator trees. These have deep ones too, with hubs and garbage."""
    count = int(random.integers(2, 50))
    nodes = np.arange(1, count)
    above = np.maximum(nodes - random.integers(1, random.choice([2, 4, count + 1]), len(nodes)), 0)
    is_held = random.random(len(nodes)) < 0.98
    sources = random.integers(count, size=random.integers(count * random.choice([1, 3])))
    reach = random.choice([3, 8, count])
    targets = (sources + random.integers(-reach, reach + 1, len(sources))).clip(0, count - 1)
    sources[random.random(len(sources)) < random.choice([0, 0.5])] = random.integers(count)
    edges = random.permutation(np.c_[np.r_[above[is_held], sources], np.r_[nodes[is_held], targets]])
    numbers = np.append(0, random.permutation(nodes))
    return from_edges(count, *numbers[edges].T)


def test_trees_with_more_edges(limits):
    random = np.random.default_rng(1)
    for _ in range(250):
        check(tree_with_more_edges(random))


@pytest.mark.parametrize("shape", SHAPES)
def test_small_heaps(shape):
    check(build(shape, 150, shuffled=True))


def dominator_sets(edges):
    """Each node's dominators as bits: itself and those that all its predecessors have. Quick enough for thousands."""
    sets = {0: 1}
    queue = [0]
    for node in queue:
        for target in edges[node]:
            common = sets.get(target, -1) & (sets[node] | (1 << target))
            if common != sets.get(target):
                sets[target] = common
                queue.append(target)
    return sets


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_heaps_of_thousands(shape, shuffled):
    graph = build(shape, 2000, shuffled)
    found = immediate_dominators(graph, shortest_paths(graph)).tolist()
    sets = dominator_sets(successors(graph))
    assert {node: sets[above] | (1 << node) for node, above in enumerate(found) if above != -1} == sets


def test_further_edges_follow_each_nodes_own():
    graph = Graph(np.array([0, 1, 1, 3], np.int32), np.array([2, 0, 1], np.int32))
    wider = with_edges(graph, np.array([2, 1, 0, 1]), np.array([2, 0, 1, 2]))
    assert (wider.starts.tolist(), wider.targets.tolist()) == ([0, 2, 4, 7], [2, 1, 0, 2, 0, 1, 2])


def test_the_nearest_chosen_node_is_the_first_on_the_way_up():
    parents = np.array([0, 0, 1, 2, 3, 0, -1], np.int32)
    assert nearest_chosen(parents, np.array([1, 3])).tolist() == [0, 1, 1, 3, 3, 0, 0]
