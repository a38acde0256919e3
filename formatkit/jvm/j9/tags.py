"""One tagged block, as wrapBlockAndSetTags makes it (OMR's port/common/omrmemtag.c).

A block is a header tag, the data, padding up to a multiple of 8, and a footer tag.
"""

from __future__ import annotations

from functools import reduce
from operator import xor
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from formatkit.engine.input import Input
from formatkit.errors import FaultError
from formatkit.jvm.damage import Unreadable
from formatkit.jvm.j9.primitives import align, packer
from formatkit.jvm.j9.vm import has_ras, kept_if_large, names_openj9, search
from formatkit.memory.space import Memory
from formatkit.model.finding import Finding
from formatkit.model.text import plural

LIVE_HEADER = 0xB1234567
LIVE_FOOTER = 0xB7654321
FREED_HEADER = 0xBADBAD67
FREED_FOOTER = 0xBADBAD21
PADDING = b"\xdd"
ALIGNMENT = 8
# J9MemTag, with codes for `packer`. With words of 4 bytes, padding follows.
TAG_FIELDS = {"eyeCatcher": "I", "sumCheck": "I", "allocSize": "P", "callSite": "P", "category": "P"}

_TAG_LAYOUT = "".join(TAG_FIELDS.values())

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
        return self.data(memory) + align(self.size, ALIGNMENT)

    def end(self, memory: Memory) -> int:
        return self.footer(memory) + tag_size(memory)

    def tag(self, memory: Memory, eyecatcher: int) -> bytes:
        """The bytes that the VM writes for the tag with this eyecatcher."""
        at = self.address if eyecatcher in (LIVE_HEADER, FREED_HEADER) else self.footer(memory)

        def with_sum(sum_check: int) -> bytes:
            fields = packer(memory, _TAG_LAYOUT).pack(eyecatcher, sum_check, self.size, self.site, self.category)
            return fields.ljust(tag_size(memory), PADDING)

        return with_sum(_residue(memory, at, with_sum(0)))

    def trailer(self, memory: Memory, eyecatcher: int) -> bytes:
        """The bytes that the VM writes after the data: the padding, and the footer with this eyecatcher."""
        return PADDING * (-self.size % ALIGNMENT) + self.tag(memory, eyecatcher)

    def keeps_its_footer(self, memory: Memory) -> bool:
        """Whether the padding and footer of a freed block are as they were left."""
        trailer = self.trailer(memory, FREED_FOOTER)
        return memory.peek(self.data(memory) + self.size, len(trailer)) == (trailer, None)


class Overwrite(NamedTuple):
    """The bytes of a block's tags or padding from the first wrong one to the last."""

    part: Part
    at: int
    expected: bytes
    found: bytes


def tag_size(memory: Memory) -> int:
    """The bytes of a header or a footer."""
    return align(packer(memory, _TAG_LAYOUT).size, ALIGNMENT)


def sound_header(memory: Memory, at: int) -> tuple[Block, bool] | None:
    """The block whose sound header is at `at`, and whether it is freed. It only peeks, as this may be no tag."""
    if at < 0:
        return None
    data, absent = memory.peek(at, tag_size(memory))
    eyecatcher, _, size, site, category = packer(memory, _TAG_LAYOUT).unpack_from(data)
    if absent or _residue(memory, at, data) or size >= size_limit(memory):
        return None
    is_header = eyecatcher in (LIVE_HEADER, FREED_HEADER)
    return (Block(at, size, site, category), eyecatcher == FREED_HEADER) if is_header else None


def size_limit(memory: Memory) -> int:
    """No process has room for a block of this size, whatever a tag's sum says."""
    return 1 << (56 if memory.word_size == 8 else 32)


def overwrites(memory: Memory, block: Block) -> list[Overwrite]:
    """How a live block differs from what the VM wrote around its data. Bytes that the dump lacks are let pass."""
    padding_at, footer_at = block.data(memory) + block.size, block.footer(memory)
    found = []
    if header := _difference(memory, "header", block.address, block.tag(memory, LIVE_HEADER)):
        found.append(header)
    if overrun := _difference(memory, "footer", padding_at, block.trailer(memory, LIVE_FOOTER)):
        reaches_footer = overrun.at + len(overrun.found) > footer_at
        found.append(overrun if reaches_footer else overrun._replace(part="padding"))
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
    """The XOR of a tag's words and of both halves of its address, which is 0 for a sound one (checkTagSumCheck)."""
    words: tuple[int, ...] = packer(memory, f"{len(tag) // 4}I").unpack(tag)
    return reduce(xor, words, (at ^ (at >> 32)) & 0xFFFFFFFF)


def holds_tags(input: Input) -> bool:
    """True for an OpenJ9 process, and for other input in which a brief search finds a tag."""
    return input.cached(_holds_tags)


def holds_pools(input: Input) -> bool:
    """Pools are found through the VM or, in a process whose VM is lost, by their tags."""
    return has_ras(input) or (input.source.process is not None and holds_tags(input))


def _holds_tags(input: Input) -> bool:
    if names_openj9(input) or has_ras(input):
        return True
    process = input.source.process
    # Such a dump is sampled, and not just glanced at.
    return bool(kept_if_large(input, _first_header) if process and not process.files else _first_header(input))


def _first_header(input: Input) -> list[int]:
    """The address of a sound header, if a brief search finds one."""
    patterns = (eyecatcher.to_bytes(4, input.memory.endian) for eyecatcher in (LIVE_HEADER, FREED_HEADER))
    places = (address for pattern in patterns for address in search(input, pattern))
    return next(([address] for address in places if sound_header(input.memory, address)), [])


class SiteNames:
    """The names of call sites and categories. They lie in the VM's libraries, whose pages a core often lacks.

    One that can't be read is given as library+offset, or as its address.
    """

    def __init__(self, input: Input) -> None:
        self._input = input
        self._absent: dict[int, str] = {}

    def string(self, address: int) -> str | None:
        if not address:
            return None
        try:
            text = self._input.memory.c_string(address).decode(errors="backslashreplace")
        except Unreadable as error:
            return self._place(address, isinstance(error, FaultError))
        return text or self._place(address, absent=False)

    def category(self, address: int) -> str | None:
        """The name of the OMRMemCategory at an address."""
        try:
            return self.string(self._input.memory.word(address)) if address else None
        except FaultError:
            return self._place(address, absent=True)

    @property
    def findings(self) -> list[Finding]:
        """One warning, which names the libraries from which a name was wanted in vain."""
        if not self._absent:
            return []
        first, *others = sorted(set(self._absent.values()))
        files = ", ".join([first, *(PurePosixPath(path).name for path in others)])
        effect = f"so library+offset stands for {plural(len(self._absent), 'name')}"
        remedy = f"put {'those files' if others else 'that file'} in a folder, and pass that as --sysroot"
        return [Finding("warning", f"the dump lacks pages of {files}, {effect}; {remedy}")]

    def _place(self, address: int, absent: bool) -> str:
        process = self._input.source.process
        if not (process and (mapped := process.file_at(address))):
            return f"{address:#x}"
        file, offset = mapped
        if absent:
            self._absent[address] = file.path
        return f"{PurePosixPath(file.path).name}+{offset:#x}"
