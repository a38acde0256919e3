"""Writes a large core with many tagged blocks, in little memory."""

import numpy as np

from formatkit import Backing, Memory, Process, Region
from formatkit.sources.core_writer import write_core
from tests.support.openj9_image import LIVE, J9Image

HEAP = 0x7F00_0000_0000


def write_tagged_core(path, blocks, size, sites=200, image=None):
    """An x86-64 core of about `size` bytes of noise, with `blocks` live blocks from so many call sites.

    It also holds the `image`, to which their names are added.
    Returns the (count, total size, largest size) of each call site.
    """
    names = image or J9Image()
    texts = [f"/build/runtime/module{number}.c:{100 + number}" for number in range(sites)]
    heap = _Heap(
        blocks, size // blocks // 8 * 8, np.array([names.string(text) for text in texts]), names.category("VM")
    )
    memory = Memory.from_bytes(bytes(names.data), names.base)
    memory.map_region(Region(HEAP, HEAP + blocks * heap.stride, heap))
    with open(path, "wb") as stream:
        write_core(stream, memory, memory.regions(), "x86_64", Process())
    of_site = ((text, heap.sizes[heap.site_numbers == number]) for number, text in enumerate(texts))
    return {text: (len(sizes), int(sizes.sum()), int(sizes.max())) for text, sizes in of_site if len(sizes)}


class _Heap(Backing):
    """A block every `stride` bytes, made up as it is read."""

    def __init__(self, blocks, stride, sites, category):
        rng = np.random.default_rng(0)
        self.stride = stride
        self.sizes = rng.integers(0, stride - 64, blocks, endpoint=True)
        self.site_numbers = rng.integers(0, len(sites), blocks)
        self._sites = sites
        self._category = category
        self._rng = rng

    def read_into(self, offset, buffer):
        first, stop = offset // self.stride, -(-(offset + len(buffer)) // self.stride)
        numbers = np.arange(first, stop)
        sizes, starts = self.sizes[numbers], (numbers - first) * self.stride
        words = self._rng.integers(1, 1 << 64, len(numbers) * self.stride // 8, np.uint64)
        data, footers = words.view(np.uint8), starts + 32 + (sizes + 7) // 8 * 8
        for back in range(1, 8):
            data[(footers - back)[-sizes % 8 >= back]] = 0xDD
        values = [sizes, self._sites[self.site_numbers[numbers]], np.full(len(numbers), self._category)]
        for eyecatcher, at in zip(LIVE, (starts, footers), strict=True):
            folded = (HEAP + first * self.stride + at) ^ values[0] ^ values[1] ^ values[2]
            sums = ((folded ^ folded >> 32 ^ eyecatcher) & 0xFFFFFFFF).astype(np.uint64)
            for index, column in enumerate([sums << np.uint64(32) | np.uint64(eyecatcher), *values]):
                words[at // 8 + index] = column
        start = offset - first * self.stride
        buffer[:] = data[start : start + len(buffer)].data
        return len(buffer)
