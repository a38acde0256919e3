"""Where the tables are: from the providers or, with none, the input itself."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit import Finding, Input, InputError, Place, plural
from formatkit.plugins.stackmap.frames import FRAME_KINDS, Frames
from formatkit.plugins.stackmap.provider import Dialect, StackMap, StackMapProvider


def providers(input: Input) -> list[StackMapProvider]:
    return input.cached(_applying_providers)


def _applying_providers(input: Input) -> list[StackMapProvider]:
    applying = []
    for provider in input.registry.providers(StackMapProvider):
        with input.surviving(provider):
            if provider.applies(input):
                applying.append(provider)
    return applying


def all_tables(input: Input, dialect: Dialect) -> Iterator[StackMap | Finding]:
    if not providers(input):
        yield raw_table(input, dialect)
    for provider in providers(input):
        with input.registry.blaming(provider):
            yield from provider.stack_maps(input)


def table_at(input: Input, address: int) -> StackMap | None:
    for provider in providers(input):
        with input.registry.blaming(provider):
            if table := provider.stack_map_at(input, address):
                return table
    return None


def is_raw(input: Input) -> bool:
    """Whether the input can only be a table by itself."""
    return not (providers(input) or input.source.process or input.source.archive or input.source.identified)


def raw_table(input: Input, dialect: Dialect) -> StackMap:
    if not is_raw(input):
        raise InputError(f"{input.name} has no class files and no JVM that can be read; see `formatkit info`")
    size = input.memory.present(input.start)
    input.limits.require("string", size, "the size of the table")
    return StackMap(input.start, input.memory.read(input.start, size), dialect=dialect)


def opcodes_at_frames(input: Input) -> Iterator[range]:
    """The only bytes of code that trees show. The rest of a customer's bytecode stays out of a snapshot."""
    for table in all_tables(input, "classfile"):
        if isinstance(table, StackMap) and table.bytecode:
            frames = Frames()
            frames.read(table)
            yield from (table.bytecode[pc : pc + 1] for pc in frames.pc if pc < len(table.bytecode))


def places(input: Input, format: str, address: int) -> Iterator[Place]:
    if not (table := table_at(input, address)):
        return
    frames = Frames()
    size = frames.read(table)
    yield Place(format, table.at, len(table.data), f"stack map of {table.title}, {plural(len(frames.at), 'frame')}")
    ends = [*frames.at[1:], table.at + (size or 0)]
    for start, end, pc, frame_type in zip(frames.at, ends, frames.pc, frames.frame_type, strict=False):
        if start <= address < end:
            yield Place(format, start, end - start, f"{FRAME_KINDS[frame_type]} frame at pc {pc}")
