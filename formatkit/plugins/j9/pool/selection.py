"""The puddles that a request means: those of the input's pools, or one that the options describe."""

from __future__ import annotations

from formatkit import Input, InputError, Options, UsageError
from formatkit.jvm.j9.pool_finder import Pools, all_pools, likely_pools
from formatkit.jvm.j9.pools import Pool, Puddle, Shape
from formatkit.plugins.j9.pool.presence import holds_pools

_RAW_HINT = "for a puddle by itself, give -o elements=N -o element_size=N, and -o holes=true if it has them"


def given_shape(options: Options) -> Shape | None:
    elements, size = options["elements"], options["element_size"]
    if elements is None:
        if size is not None or options["holes"]:
            raise UsageError("element_size and holes describe a puddle only together with -o elements=N")
        return None
    for name, value in (("elements", elements), ("element_size", size)):
        if value is not None and not 0 < value < 1 << 31:
            raise UsageError(f"option {name}: {value} is not between 1 and 2**31")
    return Shape(elements, size, options["holes"])


def required_pools(input: Input) -> Pools:
    found = input.cached(all_pools)
    if not found.pools and not holds_pools(input):
        hint = "`formatkit info` says what it is" if input.source.process else _RAW_HINT
        raise InputError(f"{input.name} holds no OpenJ9 pools; {hint}")
    return found


def puddle_around(input: Input, address: int) -> tuple[Pool, Puddle]:
    for pool in likely_pools(input, address):
        for puddle in pool.puddles:
            if puddle.address <= address < puddle.end:
                return pool, puddle
    raise InputError(f"no pool of {input.name} has a puddle at {address:#x}; {_RAW_HINT}")
