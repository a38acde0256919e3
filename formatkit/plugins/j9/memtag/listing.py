"""All blocks of an input, as a table, as places and as the ranges that a snapshot keeps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from formatkit import Column, Input, InputError, Labels, Place, Table
from formatkit.jvm.j9.blocks import Blocks, all_blocks
from formatkit.jvm.j9.libraries import Names
from formatkit.jvm.j9.presence import holds_tags
from formatkit.jvm.j9.tag_scan import Words
from formatkit.jvm.j9.tags import tag_size
from formatkit.plugins.j9.memtag.damage import describe, findings, keeps_its_footer

_STATES = ("live", "freed", "damaged")
_PARTS = (None, "header", "padding", "footer")


def list_blocks(input: Input, columns: Sequence[Column]) -> Table:
    blocks, names = input.cached(all_blocks), Names(input)
    if not len(blocks) and not blocks.headless and not input.cached(holds_tags):
        raise no_tags(input, blocks)
    tags = blocks.tags
    states, parts = tags.flag.astype(np.uint8), np.zeros(len(blocks), np.uint8)
    for address, found in blocks.damage.items():
        index = blocks.index(address)
        states[index], parts[index] = _STATES.index("damaged"), _PARTS.index(found[0].part)
    data: dict[str, Any] = {
        "at": tags.address,
        "address": tags.address,
        "data": lambda: tags.address + np.uint64(tag_size(input.memory)),
        "state": Labels(states, _STATES),
        "damage": Labels(parts, _PARTS),
        "size": tags.size.view(np.int64),
        "category": _named(tags.category, names.category),
        "callsite": _named(tags.site, names.string),
    }
    return Table(columns, data, [*findings(input, blocks, names), *names.findings])


def no_tags(input: Input, blocks: Blocks) -> InputError:
    if input.source.process:
        return InputError(f"{input.name} holds no OpenJ9 memory tags; `formatkit info` says what it is")
    if blocks.unsound:
        hint = "it has their eyecatcher, but a tag's sum holds only at its true address: check --base and --word-size"
    else:
        hint = "raw bytes need their true --base, and --endian big or --word-size 4 where those apply"
    return InputError(f"{input.name} holds no OpenJ9 memory tags; {hint}")


def places(input: Input, format: str, address: int) -> Iterator[Place]:
    blocks, names = input.cached(all_blocks), Names(input)
    for index in blocks.containing(address):
        block = blocks[index]
        state = "damaged" if block.address in blocks.damage else _STATES[int(blocks.tags.flag[index])]
        text = f"{state} {describe(block, names)}"
        if 0 <= (offset := address - block.data(input.memory)) < block.size:
            text += f", data+{offset:#x}"
        yield Place(format, block.address, block.end(input.memory) - block.address, text)


def tag_ranges(input: Input) -> Iterator[range]:
    memory, blocks = input.memory, input.cached(all_blocks)
    width = tag_size(memory)
    for block, freed in blocks:
        yield range(block.address, block.address + width)
        # Where a freed block's footer was, there may now be another block's contents.
        if not freed or keeps_its_footer(memory, block):
            yield range(block.address + width + block.size, block.end(memory))
    yield from (range(block.footer(memory), block.end(memory)) for block in blocks.headless)


def _named(pointers: Words, name: Callable[[int], str | None]) -> Labels:
    """Names are read now and not when shown, so that the listing can warn of those that are absent."""
    distinct = np.unique(pointers).tolist()
    return Labels(pointers, dict(zip(distinct, map(name, distinct), strict=True)).__getitem__)
