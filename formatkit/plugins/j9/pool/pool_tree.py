"""One pool as a tree, with a link to each puddle."""

from __future__ import annotations

from formatkit import Field, Input, Layouts, LazyNodes, Link, Memory, Node, Struct, UsageError
from formatkit.jvm.j9.flags import PoolFlag, flag_text
from formatkit.jvm.j9.libraries import Names
from formatkit.jvm.j9.pool_finder import find_owners
from formatkit.jvm.j9.pools import Pool, read_pool
from formatkit.jvm.j9.report import Report
from formatkit.model.layout import FieldKind
from formatkit.plugins.j9.pool.checks import pool_findings
from formatkit.plugins.j9.pool.placing import describe_pool, describe_puddle

_WORD = 0
_STRUCTS: dict[str, tuple[tuple[str, int, FieldKind], ...]] = {
    "pool": (
        ("element_size", _WORD, "unsigned"),
        ("elements_per_puddle", _WORD, "unsigned"),
        ("puddle_alloc_size", _WORD, "unsigned"),
        ("puddle_list", _WORD, "relative"),
        ("mem_alloc", _WORD, "pointer"),
        ("mem_free", _WORD, "pointer"),
        ("pool_creator_callsite", _WORD, "pointer"),
        ("user_data", _WORD, "pointer"),
        ("alignment", 2, "unsigned"),
        ("flags", 2, "unsigned"),
        ("memory_category", 4, "unsigned"),
    ),
    "list": (("num_elements", _WORD, "unsigned"), ("next_puddle", _WORD, "relative")),
}


def decode(input: Input, at: int | None) -> Node:
    if at is None and input.source.process:
        raise UsageError("give a pool's address with --at; `formatkit list INPUT j9.pool` has them all")
    at = input.start if at is None else at
    layouts, report, names = _layouts(input.memory), Report(input), Names(input)
    root = layouts.node(at, "pool")
    if root.all_findings():
        return root
    pool = read_pool(input.memory, at, input.limits, report)
    pool.owner = input.cached(find_owners).names.get(at)
    root.text = describe_pool(input, pool)
    root["pool_creator_callsite"].text = names.string(pool.site)
    root["flags"].text = flag_text(layouts.read(at, "pool", "flags"), PoolFlag)
    root.findings += [*report.findings, *pool_findings(input, pool), *names.findings]
    if pool.owner:
        root.add(Node("owner", pool.owner))
    if pool.count is not None:
        root.add(layouts.node(pool.puddle_list, "list"), _puddles(pool))
    return root


def _puddles(pool: Pool) -> Node:
    def puddle_node(index: int) -> Node:
        puddle = pool.puddles[index]
        link = Link(puddle.address, "j9.puddle")
        return Node(f"[{index}]", puddle.address, kind="address", text=describe_puddle(puddle), link=link)

    return Node("puddles", kind="array", children=LazyNodes(len(pool.puddles), puddle_node, False, damaged=()))


def _layouts(memory: Memory) -> Layouts:
    structs = {}
    for name, members in _STRUCTS.items():
        fields, offset = {}, 0
        for member, size, kind in members:
            fields[member] = Field(member, offset, size or memory.word_size, kind)
            offset += fields[member].size
        structs[name] = Struct(name, offset, fields)
    return Layouts(memory, structs)
