"""One tagged block: a header tag, the data, padding up to a multiple of 8, and a footer tag."""

from __future__ import annotations

from functools import reduce
from operator import xor
from typing import Literal, NamedTuple

from formatkit import Memory
from formatkit.jvm.j9.reading import align, packer

LIVE_HEADER = 0xB1234567
LIVE_FOOTER = 0xB7654321
FREED_HEADER = 0xBADBAD67
FREED_FOOTER = 0xBADBAD21
PADDING = b"\xdd"

Part = Literal["header", "padding", "footer"]


class Block(NamedTuple):
    """What both tags of a block hold. `address` is the header's; `site` and `category` are pointers."""

    address: int
    size: int
    site: int
    category: int

    def data(self, memory: Memory) -> int:
        """The address that the program was given."""
        return self.address + tag_size(memory)

    def footer(self, memory: Memory) -> int:
        return self.data(memory) + align(self.size, 8)

    def end(self, memory: Memory) -> int:
        return self.footer(memory) + tag_size(memory)

    def tag(self, memory: Memory, eyecatcher: int) -> bytes:
        """The bytes that the VM writes for the tag with this eyecatcher."""
        at = self.address if eyecatcher in (LIVE_HEADER, FREED_HEADER) else self.footer(memory)

        def with_sum(sum_check: int) -> bytes:
            fields = packer(memory, "IIPPP").pack(eyecatcher, sum_check, self.size, self.site, self.category)
            return fields.ljust(tag_size(memory), PADDING)

        return with_sum(_residue(memory, at, with_sum(0)))


class Overwrite(NamedTuple):
    """The bytes of a block's tags or padding from the first wrong one to the last."""

    part: Part
    at: int
    expected: bytes
    found: bytes


def tag_size(memory: Memory) -> int:
    return 32 if memory.word_size == 8 else 24


def sound_tag(memory: Memory, at: int) -> tuple[int, Block] | None:
    """The eyecatcher and values of the tag at `at`, if its sum holds. It only peeks, as this may be no tag."""
    data, absent = memory.peek(at, tag_size(memory))
    if absent or _residue(memory, at, data):
        return None
    eyecatcher, _, *values = packer(memory, "IIPPP").unpack_from(data)
    return eyecatcher, Block(at, *values)


def sound_header(memory: Memory, at: int) -> tuple[Block, bool] | None:
    """The block whose sound header is at `at`, and whether it is freed."""
    tag = sound_tag(memory, at) if at >= 0 else None
    if tag is None or tag[0] not in (LIVE_HEADER, FREED_HEADER) or tag[1].size >= size_limit(memory):
        return None
    return tag[1], tag[0] == FREED_HEADER


def size_limit(memory: Memory) -> int:
    """No process has room for a block of this size, whatever a tag's sum says."""
    return 1 << (56 if memory.word_size == 8 else 32)


def overwrites(memory: Memory, block: Block) -> list[Overwrite]:
    """How a live block differs from what the VM wrote around its data. Bytes that the dump lacks are let pass."""
    padding_at, footer_at = block.data(memory) + block.size, block.footer(memory)
    found = []
    if header := _difference(memory, "header", block.address, block.tag(memory, LIVE_HEADER)):
        found.append(header)
    trailer = PADDING * (footer_at - padding_at) + block.tag(memory, LIVE_FOOTER)
    if overrun := _difference(memory, "footer", padding_at, trailer):
        found.append(overrun if overrun.at + len(overrun.found) > footer_at else overrun._replace(part="padding"))
    return found


def _difference(memory: Memory, part: Part, at: int, expected: bytes) -> Overwrite | None:
    present = memory.present(at, len(expected))
    found = memory.read(at, present) if present else b""
    wrong = [index for index, byte in enumerate(found) if byte != expected[index]]
    if not wrong:
        return None
    span = slice(wrong[0], wrong[-1] + 1)
    return Overwrite(part, at + wrong[0], expected[span], found[span])


def _residue(memory: Memory, at: int, tag: bytes) -> int:
    """The XOR of a tag's words and of both halves of its address, which is 0 for a sound one."""
    words: tuple[int, ...] = packer(memory, f"{len(tag) // 4}I").unpack(tag)
    return reduce(xor, words, (at ^ at >> 32) & 0xFFFFFFFF)
