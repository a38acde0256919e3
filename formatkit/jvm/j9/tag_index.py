"""The blocks around an address.

A header may lie any distance before it, so only a scan can tell. What that finds is kept between commands.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from formatkit import lazy
from formatkit.engine.input import Input
from formatkit.jvm.j9.tags import Block
from formatkit.lazy import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from formatkit.jvm.j9 import tag_scan
else:
    tag_scan = lazy.module("formatkit.jvm.j9.tag_scan")

State = Literal["live", "freed", "damaged"]

_STATES: tuple[State, ...] = ("live", "freed", "damaged")


def blocks_at(input: Input, address: int) -> list[tuple[Block, State]]:
    """The blocks around an address, outermost first: live and damaged ones or, with none, the nearest freed one."""
    rows = input.indexed(_blocks, address)
    around = [(Block(start, size, site, category), _STATES[state]) for start, _, size, site, category, state in rows]
    return [(block, state) for block, state in around if state != "freed"] or around[-1:]


def _blocks(input: Input) -> list[ArrayLike]:
    blocks = tag_scan.all_blocks(input)
    tags = blocks.tags
    states = tags.flag.astype(np.uint8)
    states[[blocks.index(address) for address in blocks.damage]] = _STATES.index("damaged")
    return [tags.address, tag_scan.spans(input.memory, tags), tags.size, tags.site, tags.category, states]
