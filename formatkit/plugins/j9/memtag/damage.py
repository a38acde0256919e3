"""Says who overran what."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import FaultError, Finding, Input, Memory, plural
from formatkit.jvm.j9.blocks import Blocks
from formatkit.jvm.j9.libraries import Names
from formatkit.jvm.j9.report import Report
from formatkit.jvm.j9.tags import FREED_FOOTER, PADDING, Block, Overwrite, tag_size


def describe(block: Block, names: Names) -> str:
    category = names.category(block.category)
    site = names.string(block.site) or "an unnamed call site"
    return f"block of {plural(block.size, 'byte')} from {site}" + (f" ({category})" if category else "")


def findings(input: Input, blocks: Blocks, names: Names) -> list[Finding]:
    memory, report = input.memory, Report(input)
    for address, found in blocks.damage.items():
        index = blocks.index(address)
        around = "".join(f"; {text}" for text in _neighbours(blocks, index, names))
        report.add(*(overwritten(memory, blocks[index], overwrite, names, around) for overwrite in found))
    # Raw bytes may well begin or end inside a block, so what is out of reach is never held against it.
    for block in blocks.unfinished:
        lost = FaultError(block.footer(memory), "missing")
        report.fault(lost, f"the footer of the {describe(block, names)} is not checked", block.address)
    for block in blocks.headless:
        lost = FaultError(block.address, "missing")
        report.fault(lost, f"the {describe(block, names)} is not listed, since only its footer is left")
    return report.findings


def overwritten(memory: Memory, block: Block, overwrite: Overwrite, names: Names, more: str = "") -> Finding:
    if overwrite.part == "header":
        distance = f"from {plural(block.data(memory) - overwrite.at, 'byte')} before its start"
    else:
        reach = overwrite.at + len(overwrite.found) - block.data(memory) - block.size
        distance = f"up to {plural(reach, 'byte')} past its end"
    message = f"the {overwrite.part} of the {describe(block, names)} is overwritten, {distance}{more}"
    expected, found = overwrite.expected.hex(" "), overwrite.found.hex(" ")
    return Finding("error", message, block.address, overwrite.at, len(overwrite.found), expected, found)


def keeps_its_footer(memory: Memory, block: Block) -> bool:
    """Whether the padding and footer of a freed block are as they were left."""
    trailer = PADDING * (-block.size % 8) + block.tag(memory, FREED_FOOTER)
    return memory.peek(block.address + tag_size(memory) + block.size, len(trailer)) == (trailer, None)


def _neighbours(blocks: Blocks, index: int, names: Names) -> Iterator[str]:
    memory, block = blocks.memory, blocks[index]
    before, after = blocks.neighbours(index)
    if before:
        gap = plural(block.address - before.end(memory), "byte")
        yield f"before it, {gap} away, is {_neighbour(blocks, before, names)}"
    if after:
        gap = plural(after.address - block.end(memory), "byte")
        yield f"after it, {gap} away, is {_neighbour(blocks, after, names)}"


def _neighbour(blocks: Blocks, block: Block, names: Names) -> str:
    return f"{block.address:#x}, a {'damaged ' if block.address in blocks.damage else ''}{describe(block, names)}"
