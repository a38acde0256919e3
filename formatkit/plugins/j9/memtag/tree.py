"""One block as a tree."""

from __future__ import annotations

from formatkit import Finding, Input, Link, Memory, Node, UsageError, parse, plural
from formatkit.jvm.j9.blocks import all_blocks
from formatkit.jvm.j9.libraries import Names
from formatkit.jvm.j9.tags import Block, overwrites, sound_header, tag_size
from formatkit.plugins.j9.memtag import j9_memtag_ksy
from formatkit.plugins.j9.memtag.damage import describe, keeps_its_footer, overwritten


def decode(input: Input, at: int | None) -> Node:
    if at is None and input.source.process:
        raise UsageError("give a block's address with --at; `formatkit list INPUT j9.memtag` has them all")
    found = _find(input, at)
    return _block_tree(input, *found) if found else _no_block(input, input.start if at is None else at)


def _find(input: Input, at: int | None) -> tuple[Block, bool] | None:
    """The block at or around an address, and whether it is freed. Only a doubtful one takes a scan."""
    memory, address = input.memory, input.start if at is None else at
    if found := sound_header(memory, address) or sound_header(memory, address - tag_size(memory)):
        return found
    blocks = input.cached(all_blocks)
    indexes = range(len(blocks))[:1] if at is None else blocks.containing(at)
    return (blocks[indexes[-1]], bool(blocks.tags.flag[indexes[-1]])) if indexes else None


def _block_tree(input: Input, block: Block, freed: bool) -> Node:
    memory, names = input.memory, Names(input)
    damage = [] if freed else overwrites(memory, block)
    has_footer = not freed or keeps_its_footer(memory, block)
    root = _parse(input, block.address, has_footer, -1 if sound_header(memory, block.address) else block.size)
    header, *trailer = root.children
    data = Node("data", text=plural(block.size, "byte"), at=block.data(memory), size=block.size)
    root.children = [header, data, *trailer]
    if not has_footer:
        root.add(Node("footer", text="gone, as the allocator has reused the end of this freed block"))
    root.size = block.end(memory) - block.address
    root.text = f"{'freed' if freed else 'damaged' if damage else 'live'} {describe(block, names)}"
    for tag in (header, *trailer[-1:]):
        _name_values(tag, block, names)
    for overwrite in damage:
        root.locate(overwrite.at)[-1].findings.append(overwritten(memory, block, overwrite, names))
    root.findings += names.findings
    return root


def _name_values(tag: Node, block: Block, names: Names) -> None:
    # A pointer that was overwritten is not followed.
    for field, pointer, name in (("call_site", block.site, names.string), ("category", block.category, names.category)):
        if pointer and (node := tag.get(field)) and node.value == pointer:
            node.text, node.link = name(pointer), Link(pointer)
    for node in tag.children[:2]:
        if isinstance(node.value, int) and node.text is None:
            node.text = f"{node.value:#010x}"


def _no_block(input: Input, at: int) -> Node:
    root = _parse(input, at, has_footer=False, true_size=-1)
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
    return parse(j9_memtag_ksy, input.memory, at, params=params, name="block", limits=input.limits)
