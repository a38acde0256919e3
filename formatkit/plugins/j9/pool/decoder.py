"""Pools, puddles and slots as rows, as trees and as places."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import formatkit
from formatkit import (
    FaultError,
    Finding,
    Grid,
    Input,
    InputError,
    Labels,
    LazyNodes,
    Link,
    Memory,
    Node,
    Options,
    Place,
    Table,
    UsageError,
    bit_node,
    lazy,
    plural,
)
from formatkit.jvm import Damage, j9
from formatkit.lazy import numpy as np
from formatkit.plugins.j9.pool import Pools, Puddles, Slots
from formatkit.plugins.j9.pool.checks import RAW_HINT, check_puddle, misplacement, pool_findings, required_pools

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PARSER = lazy.module("formatkit.plugins.j9.pool.j9_puddle_ksy")
_LARGEST_OPTION = 1 << 31
_SLOT_STATES = ("free", "used", "hole")
_TO_SLOTS = ("first_element_address", "first_free_slot")
_TO_PUDDLES = ("prev_puddle", "next_puddle", "prev_available_puddle", "next_available_puddle")

_Origin = dict[str, Any]
"""The cells that a row takes from its pool."""


def pool_table(input: Input, options: Options) -> Table:
    (pools, findings), names = required_pools(input), j9.SiteNames(input)
    rows = [
        {
            "at": pool.address,
            "address": pool.address,
            "used_count": pool.count,
            "capacity": pool.shape.capacity * len(pool.puddles),
            "element_size": pool.shape.element_size,
            "elements_per_puddle": pool.shape.elements,
            "uses_holes": pool.shape.holes,
            "puddles": len(pool.puddles),
            "bytes": (pool.shape.puddle_size or 0) * len(pool.puddles),
            "owner": pool.owner,
            "callsite": names.string(pool.site),
        }
        for pool in pools
    ]
    return Table.from_rows(Pools.columns, rows, [*findings, *names.findings])


def puddle_table(input: Input, options: Options) -> Table:
    puddles, findings = _puddles(input, options)
    rows = (
        {
            "at": puddle.address,
            "address": puddle.address,
            "used": puddle.used,
            "capacity": puddle.shape.capacity,
            "first_element": puddle.first_element,
            **origin,
        }
        for origin, puddle in puddles
    )
    return Table.from_rows(Puddles.columns, rows, findings)


def slot_table(input: Input, options: Options) -> Table:
    if options["elements"] is not None and options["element_size"] is None:
        raise UsageError("the addresses of slots need -o element_size=N")
    found, findings = _puddles(input, options)
    findings += [misplacement(input, puddle) for _, puddle in found if puddle.misplaced]
    found = [(origin, puddle) for origin, puddle in found if not puddle.misplaced]
    input.limits.require("count", sum(puddle.shape.elements for _, puddle in found), "the number of slots")
    rows, indexes = j9.all_used_slots([puddle for _, puddle in found])
    described = [(puddle.address, puddle.first_element, puddle.shape.element_size) for _, puddle in found]
    addresses, firsts, sizes = np.array(described, np.uint64).reshape(-1, 3).T
    elements = firsts[rows] + indexes.astype(np.uint64) * sizes[rows]
    data = {"at": elements, "address": elements, "puddle": addresses[rows], "index": indexes, "size": sizes[rows]}
    origins = {key: Labels(rows, [origin.get(key) for origin, _ in found]) for key in ("pool", "owner", "callsite")}
    return Table(Slots.columns, {**data, **origins}, findings)


def _puddles(input: Input, options: Options) -> tuple[list[tuple[_Origin, j9.Puddle]], list[Finding]]:
    puddles: list[tuple[_Origin, j9.Puddle]] = []
    if shape := _given_shape(options):
        if input.source.process:
            raise UsageError("the options describe a puddle in raw bytes; the pools of a dump are listed without them")
        damage = Damage()
        with damage.reading("the puddle", input.start):
            puddles.append(({}, j9.read_puddle(input, input.start, shape)))
        return puddles, damage.findings
    (pools, findings), names = required_pools(input), j9.SiteNames(input)
    for pool in pools:
        origin = {"pool": pool.address, "owner": pool.owner, "callsite": names.string(pool.site)}
        puddles += [(origin, puddle) for puddle in pool.puddles]
    return puddles, [*findings, *names.findings]


def _given_shape(options: Options) -> j9.Shape | None:
    elements, size = options["elements"], options["element_size"]
    if elements is None:
        if size is not None or options["holes"]:
            raise UsageError("element_size and holes describe a puddle only together with -o elements=N")
        return None
    for name, value in (("elements", elements), ("element_size", size)):
        if value is not None and not 0 < value < _LARGEST_OPTION:
            raise UsageError(f"option {name}: {value} is not between 1 and 2**31")
    return j9.Shape(elements, size, options["holes"])


def pool_tree(input: Input, at: int | None, options: Options) -> Node:
    if at is None and input.source.process:
        raise UsageError("give a pool's address with --at; `formatkit list INPUT j9.pool` has them all")
    at = input.start if at is None else at
    layouts, damage, names = j9.pool_layouts(input), Damage(), j9.SiteNames(input)
    root = layouts.node(at, "pool")
    if root.all_findings():
        return root
    pool = j9.read_pool(input, at, damage)
    pool.owner = j9.pool_owner(input, at)
    root.text = _describe_pool(input, pool)
    root["pool_creator_callsite"].text = names.string(pool.site)
    root["flags"].text = j9.flag_text(layouts.read(at, "pool", "flags"), j9.PoolFlag)
    root.findings += [*damage.findings, *pool_findings(input, pool), *names.findings]
    if pool.owner:
        root.add(Node("owner", pool.owner))
    if pool.count is not None:
        root.add(layouts.node(pool.puddle_list, "list"), _puddle_links(pool))
    return root


def _puddle_links(pool: j9.Pool) -> Node:
    def puddle_node(index: int) -> Node:
        puddle = pool.puddles[index]
        link = Link(puddle.address, "j9.puddle")
        return Node(f"[{index}]", puddle.address, kind="address", text=_describe_puddle(puddle), link=link)

    return Node("puddles", kind="array", children=LazyNodes(len(pool.puddles), puddle_node, False, damaged=()))


def puddle_tree(input: Input, at: int | None, options: Options) -> Node:
    if at is None and input.source.process:
        raise UsageError("give the address with --at; `formatkit list INPUT j9.puddle` has them all")
    at = input.start if at is None else at
    if shape := _given_shape(options):
        return _tree(input, *_described(input, at, shape), at)
    if (found := j9.puddle_at(input, at)) is None:
        raise InputError(f"no pool of {input.name} has a puddle at {at:#x}; {RAW_HINT}")
    pool, puddle = found
    root = _tree(input, puddle.address, puddle.shape, at)
    link = Link(pool.address, "j9.pool")
    root.children = [Node("pool", pool.address, kind="address", text=_describe_pool(input, pool), link=link), *root]
    return root


def _described(input: Input, at: int, shape: j9.Shape) -> tuple[int, j9.Shape]:
    """In raw bytes, `at` may be an element of the puddle with which they start."""
    input.limits.require("count", shape.elements, "the number of a puddle's slots")
    if not input.source.process and at != input.start:
        try:
            if j9.read_puddle(input, input.start, shape).slot_at(at) is not None:
                return input.start, shape
        except FaultError:
            pass  # Then they start with no puddle.
    return at, shape


def _tree(input: Input, address: int, shape: j9.Shape, wanted: int) -> Node:
    memory = input.memory
    params = {"big_endian": memory.endian == "big", "word_size": memory.word_size, "elements": shape.elements}
    root = formatkit.parse(_PARSER, memory, address, params=params, name="puddle", limits=input.limits)
    _explain(root, memory, shape)
    if root.all_findings():
        return root
    puddle, damage = j9.read_puddle(input, address, shape), Damage()
    check_puddle(input, puddle, damage)
    root.text = _describe_puddle(puddle)
    root.findings += damage.findings
    root.add(_slots(memory, puddle))
    if wanted != address and (slot := puddle.slot_at(wanted)) is not None:
        root.focus = f"slots[{slot}]"
    return root


def _explain(root: Node, memory: Memory, shape: j9.Shape) -> None:
    has_pool = shape.puddle_size is not None
    options = {} if has_pool else {"elements": shape.elements, "element_size": shape.element_size, "holes": shape.holes}
    for node in root:
        if node.name in (*_TO_SLOTS, *_TO_PUDDLES) and isinstance(node.value, int) and node.at is not None:
            target = formatkit.resolve_relative(memory, node.at, node.value)
            node.text = f"{target:#x}" if target else "null"
            if target:
                node.link = Link(target) if node.name in _TO_SLOTS else Link(target, "j9.puddle", options)
    for word in root.get("bitmap") or ():
        if isinstance(word.value, int):
            word.text = f"{word.value:032b}"


def _slot_states(puddle: j9.Puddle) -> NDArray[np.uint8]:
    """For each slot, its position in _SLOT_STATES."""
    states = (~puddle.free_bits()).astype(np.uint8)
    if puddle.shape.holes:
        states[:: j9.HOLE_FREQUENCY] = _SLOT_STATES.index("hole")
    return states


def _slots(memory: Memory, puddle: j9.Puddle) -> Node:
    free, states = puddle.free_bits(), _slot_states(puddle)

    def slot_node(slot: int) -> Node:
        word, bit = puddle.bit(slot)
        node = bit_node(f"[{slot}]", int(free[slot]), memory, word, 4, bit)
        node.text = _SLOT_STATES[states[slot]]
        if (element := puddle.element(slot)) is not None:
            node.text, node.link = f"{node.text}, at {element:#x}", Link(element)
        return node

    # In little-endian words the bits do not follow the order of the bytes.
    slots = LazyNodes(puddle.shape.elements, slot_node, ordered=memory.endian == "big", damaged=())
    grid = Grid(_SLOT_STATES, states.tobytes())
    return Node("slots", kind="array", at=puddle.bitmap_at, size=len(puddle.bitmap), children=slots, grid=grid)


def places(input: Input, address: int) -> Iterator[Place]:
    for pool, puddle in j9.pools_at(input, address):
        yield Place(Pools.name, pool.address, j9.pool_layouts(input).struct("pool").size, _describe_pool(input, pool))
        if puddle:
            yield from _in_puddle(puddle, address)


def _describe_pool(input: Input, pool: j9.Pool) -> str:
    origin = f"of {pool.owner}" if pool.owner else f"from {j9.SiteNames(input).string(pool.site)}"
    return f"pool {origin}" + ("" if pool.count is None else f", {plural(pool.count, 'element')}")


def _describe_puddle(puddle: j9.Puddle) -> str:
    return f"{puddle.used:,} of {plural(puddle.shape.capacity, 'slot')} used"


def _in_puddle(puddle: j9.Puddle, address: int) -> Iterator[Place]:
    yield Place("j9.puddle", puddle.address, puddle.end - puddle.address, f"puddle, {_describe_puddle(puddle)}")
    if (slot := puddle.slot_at(address)) is not None and (element := puddle.element(slot)):
        state = _SLOT_STATES[_slot_states(puddle)[slot]]
        text = f"slot {slot}, {state}" + (f", element+{address - element:#x}" if address > element else "")
        yield Place("j9.pool-slot", element, puddle.shape.element_size or 0, text)
