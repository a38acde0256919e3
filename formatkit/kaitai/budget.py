"""Keeps a parser's work in proportion to the bytes that it covers."""

from __future__ import annotations

from formatkit.errors import LimitError
from formatkit.limits import Limits

_BLOCK_SHIFT = 4
_PAGE_SHIFT = 12
_IN_PAGE = (1 << _PAGE_SHIFT) - 1
_BLOCKS_A_PAGE = 1 << (_PAGE_SHIFT - _BLOCK_SHIFT)
_STEPS_A_BLOCK = 512
_STEPS_A_PAGE = 4096
_BYTES_A_STEP = 256
_FREE_SHARE_OF_COUNT = 200


class Budget:
    """Each field is a step, and steps are earned by reaching new bytes.

    Empty elements, and instances that read the same bytes again and again, would let a tiny input ask
    for any amount of time and memory. The limit "count" bounds the fields that are in memory at once.
    """

    def __init__(self, limits: Limits) -> None:
        self.steps = 0
        self.exhausted = False
        self._limit = limits.count
        self._released = 0
        self._earned = max(_STEPS_A_BLOCK, limits.count // _FREE_SHARE_OF_COUNT)
        self.allowed = min(self._limit, self._earned)
        self._last_block = -1
        self._blocks_by_page: dict[int, int] = {}
        self._pages: set[int] = set()

    def earn(self, address: int, size: int) -> None:
        if (block := address >> _BLOCK_SHIFT) != self._last_block:
            self._last_block = block
            page, bit = address >> _PAGE_SHIFT, 1 << ((address & _IN_PAGE) >> _BLOCK_SHIFT)
            if not (reached := self._blocks_by_page.get(page, 0)) & bit:
                self._blocks_by_page[page] = reached | bit
                self._allow(_STEPS_A_BLOCK)
        if size >= _BYTES_A_STEP:
            known = len(self._pages)
            self._pages.update(range(address >> _PAGE_SHIFT, (address + size) >> _PAGE_SHIFT))
            self._allow(_STEPS_A_PAGE * (len(self._pages) - known))
            self.spend_on(size)

    def pay_for_skim(self, addresses: range, steps: int) -> None:
        """Nothing of a skim is kept, but one over bytes that were reached before must not be free."""
        held = self.held
        first, stop = addresses.start >> _BLOCK_SHIFT, (addresses.stop >> _BLOCK_SHIFT) + 1
        for page in range(first // _BLOCKS_A_PAGE, (stop - 1) // _BLOCKS_A_PAGE + 1):
            low, high = (min(max(0, block - page * _BLOCKS_A_PAGE), _BLOCKS_A_PAGE) for block in (first, stop))
            reached, blocks = self._blocks_by_page.get(page, 0), (1 << high) - (1 << low)
            self._blocks_by_page[page] = reached | blocks
            self._earned += _STEPS_A_BLOCK * (blocks & ~reached).bit_count()
        self.steps += steps
        self.spend_on(len(addresses))
        self.release_to(held)

    def spend_on(self, size: int) -> None:
        self.steps += size // _BYTES_A_STEP

    @property
    def held(self) -> int:
        """The steps whose fields are still in memory."""
        return self.steps - self._released

    def release_to(self, held: int) -> None:
        """The fields that were read since so many were held are not kept."""
        self._released = self.steps - held
        self._allow(0)

    def refusal(self, address: int) -> LimitError:
        self.exhausted = True
        if self.allowed < self._limit + self._released:
            amount = f"{self.allowed:,} fields, far more than the bytes that they cover can hold"
        else:
            amount = f"{self._limit:,} fields, the limit"
        return LimitError(f"stopped after {amount}; if no count or offset is wrong, raise --max-count", address)

    def _allow(self, steps: int) -> None:
        self._earned += steps
        self.allowed = min(self._limit + self._released, self._earned)
