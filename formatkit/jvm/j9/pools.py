"""A J9Pool and its puddles. Their layout is the same in every release, so they need no blob."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formatkit import BadDataError, Limits, Memory
from formatkit.jvm.j9.flags import PoolFlag
from formatkit.jvm.j9.reading import behind, chain, packer, resolve
from formatkit.jvm.j9.report import Report

HOLE_FREQUENCY = 16
SITE_WORD = 6
"""The position of poolCreatorCallsite among a J9Pool's words."""

_POOL = "PPPpPPPPHHI"
_PUDDLE_LIST = "Pp"
_PUDDLE = "Piipp2p2P"
_LINK_SIZE = 4


class Shape(NamedTuple):
    """What a pool knows of all its puddles. `elements` counts holes. Sizes are None where they are not known."""

    elements: int
    element_size: int | None
    holes: bool
    puddle_size: int | None = None

    @property
    def capacity(self) -> int:
        """The slots of a puddle that can be handed out."""
        return self.elements - (-(-self.elements // HOLE_FREQUENCY) if self.holes else 0)


class Puddle(NamedTuple):
    """One puddle. `bitmap` is its words in big-endian order, which puts its bits in the order of the slots."""

    address: int
    shape: Shape
    used: int
    first_element: int
    first_free: int
    previous: int
    next: int
    bitmap_at: int
    bitmap: bytes

    @property
    def end(self) -> int:
        return self.address + self.shape.puddle_size if self.shape.puddle_size else self.bitmap_at + len(self.bitmap)

    @property
    def misplaced(self) -> bool:
        """Whether firstElementAddress leads outside the room for slots, as far as that is known."""
        if not self.shape.puddle_size:
            return bool(self.shape.element_size) and self.first_element < self.end
        return not self.bitmap_at + len(self.bitmap) <= self.first_element < self.end

    def free_bits(self) -> NDArray[np.bool_]:
        return np.unpackbits(np.frombuffer(self.bitmap, np.uint8), count=self.shape.elements).view(np.bool_)

    def used_slots(self) -> list[int]:
        return [slot for slot in np.flatnonzero(~self.free_bits()).tolist() if not self.is_hole(slot)]

    def is_hole(self, slot: int) -> bool:
        return self.shape.holes and slot % HOLE_FREQUENCY == 0

    def element(self, slot: int) -> int | None:
        size = self.shape.element_size
        return self.first_element + slot * size if size and not self.misplaced else None

    def slot_at(self, address: int) -> int | None:
        """The slot whose element holds an address."""
        if not self.shape.element_size or self.misplaced:
            return None
        slot = (address - self.first_element) // self.shape.element_size
        return slot if 0 <= slot < self.shape.elements else None

    def bit(self, slot: int) -> tuple[int, int]:
        """The address of the 32-bit word with a slot's bit, and that bit."""
        return self.bitmap_at + slot // 32 * 4, 1 << 31 - slot % 32


@dataclass
class Pool:
    """A pool, as far as it could be read. It is `whole` if that took in all its puddles."""

    address: int
    shape: Shape
    site: int
    puddle_list: int
    owner: str | None = None
    count: int | None = None
    puddles: list[Puddle] = field(default_factory=list)
    whole: bool = False

    def elements(self) -> list[int]:
        """The addresses of the used elements."""
        found = (puddle.element(slot) for puddle in self.puddles for slot in puddle.used_slots())
        return [address for address in found if address is not None]


def all_used_slots(puddles: Sequence[Puddle]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each used slot of many puddles, its puddle's position among them and its number."""
    shapes = [(8 * len(puddle.bitmap), puddle.shape.elements, puddle.shape.holes) for puddle in puddles]
    bits, elements, holes = np.array(shapes, np.intp).reshape(-1, 3).T
    ends = np.cumsum(bits)
    clear = np.flatnonzero(np.unpackbits(~np.frombuffer(b"".join(puddle.bitmap for puddle in puddles), np.uint8)))
    owners = np.searchsorted(ends, clear, side="right")
    slots = clear - (ends - bits)[owners]
    used = (slots < elements[owners]) & ((holes[owners] == 0) | (slots % HOLE_FREQUENCY != 0))
    return owners[used], slots[used]


def pool_size(memory: Memory) -> int:
    return packer(memory, _POOL).size


def read_pool(memory: Memory, address: int, limits: Limits, report: Report) -> Pool:
    """Raises only if the J9Pool itself can't be read."""
    header = packer(memory, _POOL)
    size, elements, puddle_size, to_list, _, _, site, _, _, flags, _ = header.unpack(memory.read(address, header.size))
    shape = Shape(elements, size, bool(flags & PoolFlag.USES_HOLES), puddle_size)
    pool = Pool(address, shape, site, resolve(memory, address + 3 * memory.word_size, to_list))
    with report.reading("the pool's puddles", address):
        if size < _LINK_SIZE or not 0 < elements * size < puddle_size < 1 << 31:
            problem = f"{elements:,} elements of {size:,} bytes make no puddle of {puddle_size:,} bytes"
            raise BadDataError(problem, address, 3 * memory.word_size)
        _read_puddles(memory, pool, limits)
    return pool


def read_puddle(memory: Memory, address: int, shape: Shape, limits: Limits) -> Puddle:
    limits.require("count", shape.elements, "the number of a puddle's slots", address)
    header, word = packer(memory, _PUDDLE), memory.word_size
    data = memory.read(address, header.size + -(-shape.elements // 32) * 4)
    used, to_first, to_free, to_previous, to_next = header.unpack_from(data)[:5]
    bitmap = array("I", data[header.size :])
    if memory.endian == "little":
        bitmap.byteswap()
    return Puddle(
        address,
        shape,
        used,
        resolve(memory, address + word, to_first),
        resolve(memory, address + word + 4, to_free),
        resolve(memory, address + word + 8, to_previous),
        resolve(memory, address + 2 * word + 8, to_next),
        address + header.size,
        bitmap.tobytes(),
    )


def _read_puddles(memory: Memory, pool: Pool, limits: Limits) -> None:
    head, word = packer(memory, _PUDDLE_LIST), memory.word_size
    with behind(pool.address + 3 * word, word):
        pool.count, to_first = head.unpack(memory.read(pool.puddle_list, head.size))
    previous, link = 0, pool.puddle_list + word
    first = resolve(memory, link, to_first)
    for address in chain(first, lambda _: pool.puddles[-1].next, limits, "the list"):
        with behind(link, word):
            puddle = read_puddle(memory, address, pool.shape, limits)
        if not _is_puddle(puddle, previous):
            raise BadDataError(f"the list leads to {address:#x}, which is no puddle", link, word)
        pool.puddles.append(puddle)
        previous, link = address, address + 2 * word + 8
    pool.whole = True


def _is_puddle(puddle: Puddle, previous: int) -> bool:
    """Tells a puddle with a wrong field from whatever a wrong link leads to."""
    doubts = (
        puddle.misplaced,
        puddle.previous != previous,
        puddle.used > puddle.shape.elements or not (puddle.used or puddle.first_free),
    )
    return sum(doubts) < 2
