"""The leaves of a ROM class's tree."""

from __future__ import annotations

from enum import IntFlag

from formatkit import BadDataError, FaultError, Link, Memory, Node
from formatkit.jvm.j9.flags import flag_text
from formatkit.jvm.j9.reading import follow, packer
from formatkit.jvm.j9.rom import RomReader


def numbers(memory: Memory, at: int, **codes: str) -> list[Node]:
    """A node for each of some consecutive numbers, which are given by name with their code in the struct module."""
    nodes = []
    for name, code in codes.items():
        layout = packer(memory, code)
        nodes.append(Node(name, layout.unpack(memory.read(at, layout.size))[0], at=at, size=layout.size))
        at += layout.size
    return nodes


def flags(memory: Memory, name: str, at: int, meanings: type[IntFlag]) -> Node:
    value = memory.u32(at)
    return Node(name, value, text=flag_text(value, meanings), at=at, size=4)


def pointer(memory: Memory, name: str, at: int) -> Node:
    """An SRP, with its target as the value."""
    target = follow(memory, at)
    return Node(name, target, kind="address", at=at, size=4, link=Link(target) if target else None)


def string(reader: RomReader, name: str, at: int) -> Node:
    """An SRP to a J9UTF8, with the text as the value."""
    target = follow(reader.memory, at)
    node = Node(name, at=at, size=4, link=Link(target) if target else None)
    try:
        node.value = reader.optional_text(target)
    except (BadDataError, FaultError) as error:
        node.fail(error)
    return node


def strings(reader: RomReader, name: str, pointers: range) -> Node:
    return Node(
        name,
        kind="array",
        at=pointers.start,
        size=4 * len(pointers),
        children=lambda: (string(reader, f"[{index}]", at) for index, at in enumerate(pointers)),
    )
