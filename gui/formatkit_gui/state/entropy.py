"""How random the bytes of a file are, from its start to its end. Measuring it runs as a job."""

from __future__ import annotations

from typing import NamedTuple

from formatkit import Memory
from formatkit.lazy import numpy as np
from formatkit_gui.jobs import checkpoint

MOST_BITS = 8

_MOST_BLOCKS = 1024
# Fewer bytes could not have every value.
_SHORTEST_BLOCK = 256
_LONGEST_SAMPLE = 8192


class Entropy(NamedTuple):
    """The `bits` a byte of each block of `whole`, as told by `sample` bytes from its middle. The last has the rest."""

    whole: range
    block: int
    sample: int
    bits: list[float]

    def block_at(self, address: int) -> tuple[range, float]:
        number = min((address - self.whole.start) // self.block, len(self.bits) - 1)
        return _block(self.whole, self.block, number), self.bits[number]


def measure(memory: Memory, whole: range) -> Entropy:
    """It reads 8 MiB at most, whatever the size."""
    size = max(_SHORTEST_BLOCK, -(-len(whole) // _MOST_BLOCKS))
    bits = []
    for number in range(max(1, len(whole) // size)):
        checkpoint()
        block = _block(whole, size, number)
        sample = min(len(block), _LONGEST_SAMPLE)
        bits.append(_bits_a_byte(memory.peek(block.start + (len(block) - sample) // 2, sample).data))
    return Entropy(whole, size, _LONGEST_SAMPLE, bits)


def _block(whole: range, size: int, number: int) -> range:
    rest = whole[number * size :]
    return rest if len(rest) < 2 * size else rest[:size]


def _bits_a_byte(data: bytes) -> float:
    """Shannon's measure."""
    counts = np.bincount(np.frombuffer(data, np.uint8))
    shares = counts[counts > 0] / len(data)
    return float(shares @ np.log2(1 / shares))
