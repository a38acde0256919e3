"""Tagged blocks as rows, as trees and as places, and who overran what."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import formatkit
from formatkit import (
    FaultError,
    Finding,
    Input,
    InputError,
    Labels,
    Link,
    Memory,
    Node,
    Options,
    Place,
    Table,
    UsageError,
    lazy,
    plural,
)
from formatkit.jvm import Damage, j9
from formatkit.lazy import numpy as np
from formatkit.plugins.j9.memtag import MemoryTags

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PARSER = lazy.module("formatkit.plugins.j9.memtag.j9_memtag_ksy")
_SIZE_AS_STORED = -1
_LONGEST_FILL = 1 << 20
_STATES = ("live", "freed", "damaged")
_PARTS = (None, "header", "padding", "footer")
# For Fibonacci hashing.
_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_SLOT_BITS = 15
_POINTERS_A_BATCH = 8192


def table(input: Input, options: Options) -> Table:
    blocks, names = j9.all_blocks(input), j9.SiteNames(input)
    if not len(blocks) and not blocks.unlisted and not j9.holds_tags(input):
        raise _no_tags(input, blocks)
    tags = blocks.tags
    states, parts = tags.flag.astype(np.uint8), np.zeros(len(blocks), np.uint8)
    for address, found in blocks.damage.items():
        index = blocks.index(address)
        states[index], parts[index] = _STATES.index("damaged"), _PARTS.index(found[0].part)
    data: dict[str, Any] = {
        "at": tags.address,
        "address": tags.address,
        "data": lambda: tags.address + np.uint64(j9.tag_size(input.memory)),
        "state": Labels(states, _STATES),
        "damage": Labels(parts, _PARTS),
        "size": tags.size.view(np.int64),
        "category": _named(tags.category, names.category),
        "callsite": _named(tags.site, names.string),
    }
    return Table(MemoryTags.columns, data, [*_findings(input, blocks, names), *names.findings])


def _no_tags(input: Input, blocks: j9.Blocks) -> InputError:
    if input.source.process:
        return InputError(f"{input.name} holds no OpenJ9 memory tags; `formatkit info` says what it is")
    if blocks.unsound:
        hint = "it has their eyecatcher, but a tag's sum holds only at its true address: check --base and --word-size"
    else:
        hint = "raw bytes need their true --base, and --endian big or --word-size 4 where those apply"
    return InputError(f"{input.name} holds no OpenJ9 memory tags; {hint}")


def places(input: Input, address: int) -> Iterator[Place]:
    names = j9.SiteNames(input)
    for block, state in j9.blocks_at(input, address):
        text = f"{state} {_describe(block, names)}"
        if 0 <= (offset := address - block.data(input.memory)) < block.size:
            text += f", data+{offset:#x}"
        yield Place(MemoryTags.name, block.address, block.end(input.memory) - block.address, text)


def ranges(input: Input) -> Iterator[range]:
    memory, blocks = input.memory, j9.all_blocks(input)
    width = j9.tag_size(memory)
    for block, freed in blocks:
        yield range(block.address, block.address + width)
        # Where a freed block's footer was, there may now be another block's contents.
        if not freed or block.keeps_its_footer(memory):
            yield range(block.address + width + block.size, block.end(memory))
    yield from (range(block.footer(memory), block.end(memory)) for block in blocks.unlisted)


def _named(pointers: NDArray[np.uint64], name: Callable[[int], str | None]) -> Labels:
    """Names are read now and not when shown, so that the listing can warn of those that are absent."""
    keys, by_key = _keyed(pointers)
    names = {pointer: name(pointer) for pointer in sorted(by_key.values())}
    return Labels(keys, {key: names[pointer] for key, pointer in by_key.items()}.__getitem__)


def _keyed(pointers: NDArray[np.uint64]) -> tuple[NDArray[Any], dict[int, int]]:
    """A small number for each pointer, and the pointer of each number. Rows are grouped by those with no sorting.

    The number is the pointer's slot in a hash table. The few that find theirs taken are numbered after the slots.
    """
    table = np.zeros(1 << _SLOT_BITS, np.uint64)
    keys = np.empty(len(pointers), np.uint32)
    homeless = np.empty(len(pointers), np.bool_)
    for start in range(0, len(pointers), _POINTERS_A_BATCH):
        batch = slice(start, start + _POINTERS_A_BATCH)
        wanted = pointers[batch]
        slots = ((wanted * np.uint64(_GOLDEN_RATIO)) >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
        if len(new := np.flatnonzero((held := table.take(slots)) == 0)):
            table[slots[new]] = wanted[new]
            held = table.take(slots)
        keys[batch] = slots
        homeless[batch] = (held != wanted) | (wanted == 0)
    others, places = np.unique(pointers[homeless], return_inverse=True)
    keys[homeless] = len(table) + places
    by_key = {slot: int(table[slot]) for slot in np.flatnonzero(table).tolist()}
    return keys, by_key | dict(enumerate(others.tolist(), len(table)))


def _describe(block: j9.Block, names: j9.SiteNames) -> str:
    category = names.category(block.category)
    site = names.string(block.site) or "an unnamed call site"
    return f"block of {plural(block.size, 'byte')} from {site}" + (f" ({category})" if category else "")


def _findings(input: Input, blocks: j9.Blocks, names: j9.SiteNames) -> list[Finding]:
    memory, damage = input.memory, Damage()
    for address, found in blocks.damage.items():
        index = blocks.index(address)
        around = "".join(f"; {text}" for text in _neighbours(blocks, index, names))
        damage.add(*(_overwritten(memory, blocks[index], overwrite, names, around) for overwrite in found))
    # Raw bytes may well begin or end inside a block, so what is out of reach is never held against it.
    for block in blocks.unfinished:
        lost = FaultError(block.footer(memory), "missing")
        damage.record(lost, f"the footer of the {_describe(block, names)} is not checked", block.address)
    for block in blocks.unlisted:
        lost = FaultError(block.address, "missing")
        damage.record(lost, f"the {_describe(block, names)} is not listed, since only its footer is left")
    return damage.findings


def _overwritten(
    memory: Memory, block: j9.Block, overwrite: j9.Overwrite, names: j9.SiteNames, more: str = ""
) -> Finding:
    if overwrite.part == "header":
        distance = f"from {plural(block.data(memory) - overwrite.at, 'byte')} before its start"
    else:
        reach = overwrite.at + len(overwrite.found) - block.data(memory) - block.size
        distance = f"up to {plural(reach, 'byte')} past its end"
        if _runs_on(memory, block, overwrite):
            distance = f"at least {plural(reach, 'byte')} past its end"
            more = _fill(memory, block, overwrite) + more
    message = f"the {overwrite.part} of the {_describe(block, names)} is overwritten, {distance}{more}"
    expected, found = overwrite.expected.hex(" "), overwrite.found.hex(" ")
    return Finding("error", message, block.address, overwrite.at, len(overwrite.found), expected, found)


def _runs_on(memory: Memory, block: j9.Block, overwrite: j9.Overwrite) -> bool:
    """Whether the damage takes in the last byte that is checked, so that its end is not known."""
    return overwrite.part != "header" and overwrite.at + len(overwrite.found) == block.end(memory)


def _fill(memory: Memory, block: j9.Block, overwrite: j9.Overwrite) -> str:
    """How far an overrun goes on, if it wrote the same bytes over and over."""
    found, end = overwrite.found, block.end(memory)
    periods = (period for period in range(1, len(found) // 2 + 1) if found[period:] == found[:-period])
    if (period := next(periods, None)) is None:
        return ""
    following = np.frombuffer(memory.peek(end, memory.present(end, _LONGEST_FILL)).data, np.uint8)
    differs = following != np.resize(np.frombuffer(found[-period:], np.uint8), len(following))
    if not (run := int(differs.argmax()) if differs.any() else len(following)):
        return ""
    memory.read(end, run)  # So that a snapshot has it.
    reach = plural(end + run - block.data(memory) - block.size, "byte")
    return f"; the same bytes run on to {reach} past its end, and any block that lay wholly in them is lost"


def _neighbours(blocks: j9.Blocks, index: int, names: j9.SiteNames) -> Iterator[str]:
    memory, block = blocks.memory, blocks[index]
    before, after = blocks.neighbours(index)
    if before:
        gap = plural(block.address - before.end(memory), "byte")
        yield f"before it, {gap} away, is {_neighbour(blocks, before, names)}"
    if after:
        gap = plural(after.address - block.end(memory), "byte")
        yield f"after it, {gap} away, is {_neighbour(blocks, after, names)}"


def _neighbour(blocks: j9.Blocks, block: j9.Block, names: j9.SiteNames) -> str:
    return f"{block.address:#x}, a {'damaged ' if block.address in blocks.damage else ''}{_describe(block, names)}"


def decode(input: Input, at: int | None, options: Options) -> Node:
    if at is None and input.source.process:
        raise UsageError("give a block's address with --at; `formatkit list INPUT j9.memtag` has them all")
    found = _find(input, at)
    return _block_tree(input, *found) if found else _no_block(input, input.start if at is None else at)


def _find(input: Input, at: int | None) -> tuple[j9.Block, bool] | None:
    """The block at or around an address, and whether it is freed. Only a doubtful one takes a scan."""
    memory, address = input.memory, input.start if at is None else at
    if found := j9.sound_header(memory, address) or j9.sound_header(memory, address - j9.tag_size(memory)):
        return found
    if at is None:
        return next(iter(j9.all_blocks(input)), None)
    return next(((block, state == "freed") for block, state in reversed(j9.blocks_at(input, at))), None)


def _block_tree(input: Input, block: j9.Block, freed: bool) -> Node:
    memory, names = input.memory, j9.SiteNames(input)
    damage = [] if freed else j9.overwrites(memory, block)
    has_footer = not freed or block.keeps_its_footer(memory)
    true_size = _SIZE_AS_STORED if j9.sound_header(memory, block.address) else block.size
    root = _parse(input, block.address, has_footer, true_size)
    header, *trailer = root.children
    data = Node("data", text=plural(block.size, "byte"), at=block.data(memory), size=block.size)
    root.children = [header, data, *trailer]
    if not has_footer:
        root.add(Node("footer", text="gone, as the allocator has reused the end of this freed block"))
    root.size = block.end(memory) - block.address
    state = "damaged" if damage else _STATES[freed]
    root.text = f"{state} {_describe(block, names)}"
    for tag in (header, *trailer[-1:]):
        _name_values(tag, block, names)
    for overwrite in damage:
        root.locate(overwrite.at)[-1].findings.append(_overwritten(memory, block, overwrite, names))
    root.findings += names.findings
    return root


def _name_values(tag: Node, block: j9.Block, names: j9.SiteNames) -> None:
    # A pointer that was overwritten is not followed.
    for field, pointer, name in (("call_site", block.site, names.string), ("category", block.category, names.category)):
        if pointer and (node := tag.get(field)) and node.value == pointer:
            node.text, node.link = name(pointer), Link(pointer)
    for node in tag.children[:2]:
        if isinstance(node.value, int) and node.text is None:
            node.text = f"{node.value:#010x}"


def _no_block(input: Input, at: int) -> Node:
    root = _parse(input, at, has_footer=False, true_size=_SIZE_AS_STORED)
    if not root.all_findings():
        root.findings.append(Finding("error", _why_no_block(input.memory, root, at, not input.source.process), at, at))
    return root


def _why_no_block(memory: Memory, root: Node, at: int, raw: bool) -> str:
    if root["header.eye_catcher"].text not in ("live_header", "freed_header"):
        hint = "; for raw bytes check --endian" if raw else ""
        return f"there is no header tag at {at:#x}, and no block around that address{hint}"
    hint = "; it holds only at the tag's true address, so check --base and --word-size" if raw else ""
    return f"the sum of this {8 * memory.word_size}-bit tag is wrong, and no sound footer belongs to it{hint}"


def _parse(input: Input, at: int, has_footer: bool, true_size: int) -> Node:
    machine = {"big_endian": input.memory.endian == "big", "word_size": input.memory.word_size}
    params = {**machine, "has_footer": has_footer, "true_size": true_size}
    return formatkit.parse(_PARSER, input.memory, at, params=params, name="block", limits=input.limits)
