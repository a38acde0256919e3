"""Holds each bitmap against the counts and the free chain, and blames the one that the others contradict."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from formatkit import Finding, Input, Memory, bit_node, plural
from formatkit.jvm.j9.pools import HOLE_FREQUENCY, Pool, Puddle
from formatkit.jvm.j9.reading import follow
from formatkit.jvm.j9.report import Report
from formatkit.plugins.j9.pool.selection import required_pools

_LINK_SIZE = 4
# So many puddles are not all damaged by chance.
_QUORUM = 3


@dataclass
class _Chain:
    """The slots on a free chain, in order, each with the address of the link to it.

    `last_link` is where it ends or, if it is `broken`, goes astray.
    """

    last_link: int
    links: dict[int, int] = field(default_factory=dict)
    broken: str | None = None


def check_pools(input: Input) -> list[Finding]:
    pools, findings = required_pools(input)
    return [*findings, *(finding for pool in pools for finding in pool_findings(input, pool))]


def check_puddles(input: Input) -> list[Finding]:
    report = Report(input)
    for pool in required_pools(input).pools:
        for puddle in () if _is_outvoted(input, pool) else pool.puddles:
            check_puddle(input, puddle, report)
    return report.findings


def pool_findings(input: Input, pool: Pool) -> list[Finding]:
    if _is_outvoted(input, pool):
        return [_wrong_shape(input, pool)]
    memory, counted = input.memory, sum(puddle.used for puddle in pool.puddles)
    # Where a puddle's count and bitmap differ, that is the puddle's finding.
    if not pool.whole or pool.count == counted or any(p.used != len(p.used_slots()) for p in pool.puddles):
        return []
    message = f"numElements is {pool.count:,}, but its puddles hold {plural(counted, 'element')}"
    return [Finding("error", message, pool.address, pool.puddle_list, memory.word_size, str(counted), str(pool.count))]


def _is_outvoted(input: Input, pool: Pool) -> bool:
    """Whether every puddle seems damaged, which says that the pool describes them wrongly."""
    return len(pool.puddles) >= _QUORUM and all(_is_damaged(input, puddle) for puddle in pool.puddles)


def _is_damaged(input: Input, puddle: Puddle) -> bool:
    check_puddle(input, puddle, report := Report(input))
    return any(finding.severity == "error" for finding in report.findings)


def _wrong_shape(input: Input, pool: Pool) -> Finding:
    shape, word = pool.shape, input.memory.word_size
    toggled = shape._replace(holes=not shape.holes)
    if any(_is_damaged(input, puddle._replace(shape=toggled)) for puddle in pool.puddles):
        claim, at, size = f"{shape.elements:,} elements of {shape.element_size:,} bytes", pool.address, 2 * word
    else:
        claim, at, size = "holes" if shape.holes else "no holes", pool.address + 8 * word + 2, 2
    message = f"the pool says that a puddle has {claim}, but none of its {len(pool.puddles):,} puddles fits that"
    return Finding("error", message, pool.address, at, size)


def check_puddle(input: Input, puddle: Puddle, report: Report) -> None:
    memory = input.memory
    if puddle.misplaced:
        report.add(misplacement(memory, puddle))
        return
    if puddle.shape.holes:
        taken = np.flatnonzero(~puddle.free_bits()[::HOLE_FREQUENCY]) * HOLE_FREQUENCY
        report.add(
            *(_wrong_bit(memory, puddle, hole, "is a hole, but is marked used", 1) for hole in taken[:1].tolist())
        )
    # Raw bytes need hold no more than the header and the bitmap.
    has_slots = (last := puddle.element(puddle.shape.elements - 1)) and (input.source.process or memory.has(last))
    chain = report.attempt("the free chain", puddle.address, _free_chain, memory, puddle) if has_slots else None
    report.add(*_disagreements(memory, puddle, chain))


def misplacement(memory: Memory, puddle: Puddle) -> Finding:
    message = f"firstElementAddress leads to {puddle.first_element:#x}, outside the puddle's room for slots"
    return Finding("error", message, puddle.address, puddle.address + memory.word_size, _LINK_SIZE)


def _free_chain(memory: Memory, puddle: Puddle) -> _Chain:
    chain, target = _Chain(puddle.address + memory.word_size + _LINK_SIZE), puddle.first_free
    while target:
        slot = puddle.slot_at(target)
        if slot is None or puddle.element(slot) != target or puddle.is_hole(slot):
            chain.broken = f"leads to {target:#x}, which is no slot of this puddle"
            break
        if slot in chain.links:
            chain.broken = f"has a cycle: it comes back to slot {slot}"
            break
        chain.links[slot], chain.last_link = chain.last_link, target
        target = follow(memory, target)
    return chain


def _disagreements(memory: Memory, puddle: Puddle, chain: _Chain | None) -> list[Finding]:
    marked = set(puddle.used_slots())
    miscount = [] if len(marked) == puddle.used else [_wrong_count(memory, puddle, len(marked))]
    if chain is None:
        return miscount
    taken = [slot for slot in chain.links if slot in marked]
    if not chain.broken and not taken and len(chain.links) + len(marked) == puddle.shape.capacity:
        return miscount
    usable = (slot for slot in range(puddle.shape.elements) if not puddle.is_hole(slot))
    lost = [slot for slot in usable if slot not in marked and slot not in chain.links]
    if not chain.broken and len(chain.links) + puddle.used == puddle.shape.capacity:
        more = f" ({plural(len(taken) + len(lost), 'wrong bit')})" if len(taken) + len(lost) > 1 else ""
        if lost:
            return [_wrong_bit(memory, puddle, lost[0], f"is marked free, but is not on the free chain{more}", 0)]
        return [_wrong_bit(memory, puddle, taken[0], f"is marked used, but is on the free chain{more}", 1)]
    if taken:
        link, problem = chain.links[taken[0]], f"leads into slot {taken[0]}, which is in use"
    else:
        link, problem = chain.last_link, chain.broken or f"misses {plural(len(lost), 'free slot')}"
    return [*miscount, Finding("error", f"the free chain {problem}", puddle.address, link, _LINK_SIZE)]


def _wrong_count(memory: Memory, puddle: Puddle, marked: int) -> Finding:
    message = f"usedElements is {puddle.used:,}, but the bitmap marks {plural(marked, 'slot')} used"
    return Finding("error", message, puddle.address, puddle.address, memory.word_size, str(marked), str(puddle.used))


def _wrong_bit(memory: Memory, puddle: Puddle, slot: int, problem: str, expected: int) -> Finding:
    word, bit = puddle.bit(slot)
    byte = bit_node("", None, memory, word, 4, bit).at
    return Finding("error", f"slot {slot} {problem}", puddle.address, byte, 1, f"bit {expected}", f"bit {1 - expected}")
