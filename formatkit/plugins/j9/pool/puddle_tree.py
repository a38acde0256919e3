"""One puddle as a tree, with a node for each slot's bit."""

from __future__ import annotations

import numpy as np

from formatkit import FaultError, Grid, Input, LazyNodes, Link, Memory, Node, Options, UsageError, bit_node, parse
from formatkit.jvm.j9.pools import HOLE_FREQUENCY, Puddle, Shape, read_puddle
from formatkit.jvm.j9.reading import resolve
from formatkit.jvm.j9.report import Report
from formatkit.plugins.j9.pool import j9_puddle_ksy
from formatkit.plugins.j9.pool.checks import check_puddle
from formatkit.plugins.j9.pool.placing import HOLE, SLOT_STATES, describe_pool, describe_puddle
from formatkit.plugins.j9.pool.selection import given_shape, puddle_around

_TO_SLOTS = ("first_element_address", "first_free_slot")
_TO_PUDDLES = ("prev_puddle", "next_puddle", "prev_available_puddle", "next_available_puddle")


def decode(input: Input, at: int | None, options: Options) -> Node:
    if at is None and input.source.process:
        raise UsageError("give the address with --at; `formatkit list INPUT j9.puddle` has them all")
    at = input.start if at is None else at
    if shape := given_shape(options):
        return _tree(input, *_described(input, at, shape), at)
    pool, puddle = puddle_around(input, at)
    root = _tree(input, puddle.address, puddle.shape, at)
    link = Link(pool.address, "j9.pool")
    root.children = [Node("pool", pool.address, kind="address", text=describe_pool(input, pool), link=link), *root]
    return root


def _described(input: Input, at: int, shape: Shape) -> tuple[int, Shape]:
    """In raw bytes, `at` may be an element of the puddle with which they start."""
    input.limits.require("count", shape.elements, "the number of a puddle's slots")
    if not input.source.process and at != input.start:
        try:
            if read_puddle(input.memory, input.start, shape, input.limits).slot_at(at) is not None:
                return input.start, shape
        except FaultError:
            pass  # Then they start with no puddle.
    return at, shape


def _tree(input: Input, address: int, shape: Shape, wanted: int) -> Node:
    memory = input.memory
    params = {"big_endian": memory.endian == "big", "word_size": memory.word_size, "elements": shape.elements}
    root = parse(j9_puddle_ksy, memory, address, params=params, name="puddle", limits=input.limits)
    _explain(root, memory, shape)
    if root.all_findings():
        return root
    puddle, report = read_puddle(memory, address, shape, input.limits), Report(input)
    check_puddle(input, puddle, report)
    root.text = describe_puddle(puddle)
    root.findings += report.findings
    root.add(_slots(memory, puddle))
    if wanted != address and (slot := puddle.slot_at(wanted)) is not None:
        root.focus = f"slots[{slot}]"
    return root


def _explain(root: Node, memory: Memory, shape: Shape) -> None:
    has_pool = shape.puddle_size is not None
    options = {} if has_pool else {"elements": shape.elements, "element_size": shape.element_size, "holes": shape.holes}
    for node in root:
        if node.name in (*_TO_SLOTS, *_TO_PUDDLES) and isinstance(node.value, int) and node.at is not None:
            target = resolve(memory, node.at, node.value)
            node.text = f"{target:#x}" if target else "null"
            if target:
                node.link = Link(target) if node.name in _TO_SLOTS else Link(target, "j9.puddle", options)
    for word in root.get("bitmap") or ():
        if isinstance(word.value, int):
            word.text = f"{word.value:032b}"


def _slots(memory: Memory, puddle: Puddle) -> Node:
    free = puddle.free_bits()
    states = (~free).astype(np.uint8)
    if puddle.shape.holes:
        states[::HOLE_FREQUENCY] = SLOT_STATES.index(HOLE)

    def slot_node(slot: int) -> Node:
        word, bit = puddle.bit(slot)
        node = bit_node(f"[{slot}]", int(free[slot]), memory, word, 4, bit)
        node.text = SLOT_STATES[states[slot]]
        if (element := puddle.element(slot)) is not None:
            node.text, node.link = f"{node.text}, at {element:#x}", Link(element)
        return node

    # In little-endian words the bits do not follow the order of the bytes.
    slots = LazyNodes(puddle.shape.elements, slot_node, ordered=memory.endian == "big", damaged=())
    grid = Grid(SLOT_STATES, states.tobytes())
    return Node("slots", kind="array", at=puddle.bitmap_at, size=len(puddle.bitmap), children=slots, grid=grid)
