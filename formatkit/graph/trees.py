"""Sums over the subtrees of a tree of any depth."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit.errors import BadDataError
from formatkit.graph.rows import NO_NODE, ROOT, Mask, Nodes, where
from formatkit.progress import Progress, no_progress

# Leaves are cheaper to take out than inner nodes, so a round takes them if they are this share of the tree.
_ENOUGH_LEAVES = 0.25
_TASK = "summing subtrees"


class _Round(NamedTuple):
    """What it takes to put back the nodes that one round took out."""

    gone: Mask
    gone_sums: NDArray[np.int64]
    orphans: Nodes
    """The children of those nodes, as numbered after the round."""
    lost_parents: Nodes
    """Their parents, as numbered before it."""


def subtree_sums(
    parents: NDArray[np.int32], weights: NDArray[Any], progress: Progress = no_progress
) -> NDArray[np.int64]:
    """For each node, the sum of the integer weights of itself and all below it; 0 where the parent is -1.

    Each round takes out a share of the nodes, never a node together with its parent. Their weights and children go
    to their parents, which changes the sum of no node that stays. When only the root is left the rounds are undone:
    a node's sum is the weight it left with plus the sums of the children it had then, which stayed and are known.
    The tree shrinks geometrically, so the work is linear whatever its depth.
    """
    in_tree = parents != NO_NODE
    nodes = where(in_tree)
    up = _numbers(in_tree)[parents[nodes]]
    sums = weights[nodes].astype(np.int64, copy=False)
    if not in_tree[parents[nodes]].all():
        raise BadDataError("a node of the tree has a parent that is not in it")
    del nodes

    # The seed decides only how the work is split into rounds.
    random = np.random.default_rng(0)
    rounds = []
    steps = 2 * len(up)
    while len(up) > 1:
        progress(_TASK, steps // 2 - len(up), steps)
        gone = _choose(up, random)
        leaving = where(gone)
        gone_sums = sums[leaving]
        np.add.at(sums, up[leaving], gone_sums)
        del leaving
        staying = where(~gone)
        sums = sums[staying]
        above = up[staying]
        del staying
        orphans = where(gone[above])
        lost_parents = above[orphans]
        above[orphans] = up[lost_parents]
        up = _numbers(~gone)[above]
        del above
        rounds.append(_Round(gone, gone_sums, orphans, lost_parents))

    while rounds:
        progress(_TASK, steps // 2 + len(sums), steps)
        sums = _undo(rounds.pop(), sums)
    result = np.zeros(len(parents), np.int64)
    result[in_tree] = sums
    return result


def _choose(up: Nodes, random: np.random.Generator) -> Mask:
    """Nodes of which none is the root or the parent of another: on average a quarter of all, or more."""
    leaves = np.ones(len(up), np.bool_)
    leaves[up] = False
    if np.count_nonzero(leaves) >= _ENOUGH_LEAVES * len(up):
        return leaves
    ranks = random.integers(256, size=len(up), dtype=np.uint8)
    # The root is its own parent, so it never wins.
    wins = ranks > ranks[up]
    chosen: Mask = wins & ~wins[up]
    # The rounds shrink a cycle to a node that is its own parent too, and that would stay for ever.
    if not chosen.any() and np.count_nonzero(up == np.arange(len(up))) > 1:
        raise BadDataError(f"the parents form a cycle that does not lead to node {ROOT}")
    return chosen


def _undo(step: _Round, sums: NDArray[np.int64]) -> NDArray[np.int64]:
    before = np.empty(len(step.gone), np.int64)
    before[np.flatnonzero(step.gone)] = step.gone_sums
    before[np.flatnonzero(~step.gone)] = sums
    np.add.at(before, step.lost_parents, sums[step.orphans])
    return before


def _numbers(kept: Mask) -> Nodes:
    """The number that each kept node has among the kept."""
    numbers = kept.astype(np.int32)
    numbers[ROOT] = 0
    return np.cumsum(numbers, dtype=np.int32, out=numbers)


def nearest_chosen(parents: Nodes, chosen: NDArray[Any], progress: Progress = no_progress) -> Nodes:
    """For each node, the first of the `chosen` nodes on its way up, itself included; node 0 if there is none."""
    up = parents.clip(min=ROOT)
    up[chosen] = chosen
    while not np.array_equal(further := up[up], up):
        progress("finding what each holds", 0, None)
        up = further
    return up
