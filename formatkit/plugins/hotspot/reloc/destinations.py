"""Where calls go. No relocation says; a direct call has it in the instruction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import Memory


class _Call(NamedTuple):
    """A relative call or jump, known by `pattern` under `mask` in its first four bytes, read as an integer.

    Its distance is the signed low `bits` of the four bytes at `operand`, times `scale`, and counts from `origin`.
    """

    mask: int
    pattern: int
    operand: int
    bits: int
    scale: int
    origin: int


_X86 = _Call(mask=0xFE, pattern=0xE8, operand=1, bits=32, scale=1, origin=5)
# The lowest bit asks for a link, and is no part of the distance.
_PPC = _Call(mask=0xFC000003, pattern=0x48000001, operand=0, bits=26, scale=1, origin=-1)
_CALLS = {
    "x86_64": _X86,
    "x86": _X86,
    "aarch64": _Call(mask=0x7C000000, pattern=0x14000000, operand=0, bits=26, scale=4, origin=0),
    "arm32": _Call(mask=0x0E000000, pattern=0x0A000000, operand=0, bits=24, scale=4, origin=8),
    "ppc64": _PPC,
    "ppc64le": _PPC,
    "s390x": _Call(mask=0xFF0E0000, pattern=0xC0040000, operand=2, bits=32, scale=2, origin=0),
}


def destinations(memory: Memory, arch: str, addresses: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """For the instruction at each address, where it goes; 0 unless it is a direct call or jump."""
    if (call := _CALLS.get(arch)) is None:
        return np.zeros_like(addresses)
    heads, operands = (memory.gather(addresses + np.uint64(offset), "u4") for offset in (0, call.operand))
    distances = operands.values.astype(np.int64) << 64 - call.bits >> 64 - call.bits
    found = addresses + (distances * call.scale + call.origin).view(np.uint64)
    found &= np.uint64((1 << 8 * memory.word_size) - 1)
    return np.where(operands.ok & (heads.values & call.mask == call.pattern), found, 0).astype(np.uint64)
