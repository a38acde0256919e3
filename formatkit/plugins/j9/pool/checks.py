"""Holds each bitmap against the counts and the free chain, and blames the one that the others contradict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from formatkit import Finding, Input, InputError, Memory, bit_node, plural
from formatkit.jvm import Damage, Found, j9

RAW_HINT = "for a puddle by itself, give -o elements=N -o element_size=N, and -o holes=true if it has them"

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


def required_pools(input: Input) -> Found[j9.Pool]:
    """All pools. InputError for an input that can't have any."""
    found = j9.all_pools(input)
    if not found.items and not j9.holds_pools(input):
        hint = "`formatkit info` says what it is" if input.source.process else RAW_HINT
        raise InputError(f"{input.name} holds no OpenJ9 pools; {hint}")
    return found


def check_pools(input: Input) -> list[Finding]:
    pools, findings = required_pools(input)
    return [*findings, *(finding for pool in pools for finding in pool_findings(input, pool))]


def check_puddles(input: Input) -> list[Finding]:
    damage = Damage()
    for pool in required_pools(input).items:
        if not _is_outvoted(input, pool):
            for puddle in pool.puddles:
                check_puddle(input, puddle, damage)
    return damage.findings


def pool_findings(input: Input, pool: j9.Pool) -> list[Finding]:
    if _is_outvoted(input, pool):
        return [_wrong_shape(input, pool)]
    return [*_wrong_back_links(input, pool), *_wrong_total(input, pool)]


def _wrong_back_links(input: Input, pool: j9.Pool) -> Iterator[Finding]:
    field, before = j9.pool_layouts(input).field("puddle", "prev_puddle"), 0
    for puddle in pool.puddles:
        if puddle.previous != before:
            which = f"follows {before:#x}" if before else "is the first"
            message = f"prevPuddle of the puddle at {puddle.address:#x} leads to {puddle.previous:#x}, but it {which}"
            at = puddle.address + field.offset
            yield Finding("error", message, pool.address, at, field.size, f"{before:#x}", f"{puddle.previous:#x}")
        before = puddle.address


def _wrong_total(input: Input, pool: j9.Pool) -> list[Finding]:
    memory, counted = input.memory, sum(puddle.used for puddle in pool.puddles)
    # Where a puddle's count and bitmap differ, that is the puddle's finding.
    if not pool.whole or pool.count == counted or any(p.used != len(p.used_slots()) for p in pool.puddles):
        return []
    message = f"numElements is {pool.count:,}, but its puddles hold {plural(counted, 'element')}"
    return [Finding("error", message, pool.address, pool.puddle_list, memory.word_size, str(counted), str(pool.count))]


def _is_outvoted(input: Input, pool: j9.Pool) -> bool:
    """Whether every puddle seems damaged, which says that the pool describes them wrongly."""
    return len(pool.puddles) >= _QUORUM and all(_is_damaged(input, puddle) for puddle in pool.puddles)


def _is_damaged(input: Input, puddle: j9.Puddle) -> bool:
    check_puddle(input, puddle, damage := Damage())
    return any(finding.severity == "error" for finding in damage.findings)


def _wrong_shape(input: Input, pool: j9.Pool) -> Finding:
    shape, layouts = pool.shape, j9.pool_layouts(input)
    toggled = shape._replace(holes=not shape.holes)
    if any(_is_damaged(input, puddle._replace(shape=toggled)) for puddle in pool.puddles):
        claim = f"{shape.elements:,} elements of {shape.element_size:,} bytes"
        at, size = pool.address, layouts.offset("pool", "puddle_alloc_size")
    else:
        claim, flags = "holes" if shape.holes else "no holes", layouts.field("pool", "flags")
        at, size = pool.address + flags.offset, flags.size
    message = f"the pool says that a puddle has {claim}, but none of its {len(pool.puddles):,} puddles fits that"
    return Finding("error", message, pool.address, at, size)


def check_puddle(input: Input, puddle: j9.Puddle, damage: Damage) -> None:
    memory = input.memory
    if puddle.misplaced:
        damage.add(misplacement(input, puddle))
        return
    if puddle.shape.holes:
        holes_are_free = puddle.free_bits()[:: j9.HOLE_FREQUENCY]
        if not holes_are_free.all():
            hole = int(holes_are_free.argmin()) * j9.HOLE_FREQUENCY
            damage.add(_wrong_bit(memory, puddle, hole, "is a hole, but is marked used", 1))
    # poolPuddle_init marks the whole of the last word free.
    spare = range(puddle.shape.elements, 8 * len(puddle.bitmap))
    if used := [slot for slot in spare if not puddle.bitmap[slot // 8] & (0x80 >> (slot % 8))]:
        damage.add(_wrong_bit(memory, puddle, used[0], "is past the last one, but is marked used", 1))
    # Raw bytes need hold no more than the header and the bitmap.
    has_slots = (last := puddle.element(puddle.shape.elements - 1)) and (input.source.process or memory.has(last))
    chain = damage.attempt("the free chain", puddle.address, _free_chain, input, puddle) if has_slots else None
    damage.add(*_disagreements(memory, puddle, chain))


def misplacement(input: Input, puddle: j9.Puddle) -> Finding:
    message = f"firstElementAddress leads to {puddle.first_element:#x}, outside the puddle's room for slots"
    at = puddle.address + j9.pool_layouts(input).offset("puddle", "first_element_address")
    return Finding("error", message, puddle.address, at, j9.SRP_SIZE)


def _free_chain(input: Input, puddle: j9.Puddle) -> _Chain:
    chain = _Chain(puddle.address + j9.pool_layouts(input).offset("puddle", "first_free_slot"))
    target = puddle.first_free
    while target:
        slot = puddle.slot_at(target)
        if slot is None or puddle.element(slot) != target or puddle.is_hole(slot):
            chain.broken = f"leads to {target:#x}, which is no slot of this puddle"
            break
        if slot in chain.links:
            chain.broken = f"has a cycle: it comes back to slot {slot}"
            break
        chain.links[slot], chain.last_link = chain.last_link, target
        target = j9.follow(input.memory, target)
    return chain


def _disagreements(memory: Memory, puddle: j9.Puddle, chain: _Chain | None) -> list[Finding]:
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
    return [*miscount, Finding("error", f"the free chain {problem}", puddle.address, link, j9.SRP_SIZE)]


def _wrong_count(memory: Memory, puddle: j9.Puddle, marked: int) -> Finding:
    message = f"usedElements is {puddle.used:,}, but the bitmap marks {plural(marked, 'slot')} used"
    return Finding("error", message, puddle.address, puddle.address, memory.word_size, str(marked), str(puddle.used))


def _wrong_bit(memory: Memory, puddle: j9.Puddle, slot: int, problem: str, expected: int) -> Finding:
    word, bit = puddle.bit(slot)
    byte = bit_node("", None, memory, word, 4, bit).at
    return Finding("error", f"slot {slot} {problem}", puddle.address, byte, 1, f"bit {expected}", f"bit {1 - expected}")
