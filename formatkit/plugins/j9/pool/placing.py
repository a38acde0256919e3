"""The pool, puddle and slot at an address."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Input, Place, plural
from formatkit.jvm.j9.libraries import Names
from formatkit.jvm.j9.pool_finder import all_pools
from formatkit.jvm.j9.pools import Pool, Puddle, pool_size

FREE, USED, HOLE = SLOT_STATES = ("free", "used", "hole")


def places(input: Input, address: int) -> Iterator[Place]:
    size = pool_size(input.memory)
    for pool in input.cached(all_pools).pools:
        if pool.address <= address < pool.address + size:
            yield Place("j9.pool", pool.address, size, describe_pool(input, pool))
        for puddle in pool.puddles:
            if puddle.address <= address < puddle.end:
                yield Place("j9.pool", pool.address, size, describe_pool(input, pool))
                yield from _in_puddle(puddle, address)


def describe_pool(input: Input, pool: Pool) -> str:
    origin = f"of {pool.owner}" if pool.owner else f"from {Names(input).string(pool.site)}"
    return f"pool {origin}" + ("" if pool.count is None else f", {plural(pool.count, 'element')}")


def describe_puddle(puddle: Puddle) -> str:
    return f"{puddle.used:,} of {plural(puddle.shape.capacity, 'slot')} used"


def _in_puddle(puddle: Puddle, address: int) -> Iterator[Place]:
    yield Place("j9.puddle", puddle.address, puddle.end - puddle.address, f"puddle, {describe_puddle(puddle)}")
    if (slot := puddle.slot_at(address)) is not None and (element := puddle.element(slot)):
        state = HOLE if puddle.is_hole(slot) else FREE if puddle.free_bits()[slot] else USED
        text = f"slot {slot}, {state}" + (f", element+{address - element:#x}" if address > element else "")
        yield Place("j9.pool-slot", element, puddle.shape.element_size or 0, text)
