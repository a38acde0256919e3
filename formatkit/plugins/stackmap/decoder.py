"""Stack maps as places, and as the trees of their spec with each frame's pc, opcode and locals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import formatkit
from formatkit import (
    Finding,
    FormatkitError,
    Input,
    InputError,
    LazyNodes,
    Link,
    Node,
    Options,
    Place,
    UsageError,
    jvm,
    lazy,
    plural,
)
from formatkit.plugins.stackmap import StackMaps
from formatkit.plugins.stackmap.frames import (
    COUNT_SIZE,
    FRAME_KINDS,
    LAST_TAG,
    OBJECT,
    FrameChecker,
    Frames,
    check_table,
    finding_in,
    reserved_frame,
    surplus,
    type_name,
    unknown_type,
    unresolved_name,
)
from formatkit.plugins.stackmap.provider import Dialect, StackMap, providers, table_at

_PARSER = lazy.module("formatkit.plugins.stackmap.stack_map_table_ksy")


def _all_tables(input: Input, dialect: Dialect) -> Iterator[StackMap | Finding]:
    if not providers(input):
        yield raw_table(input, dialect)
    for provider in providers(input):
        with input.registry.blaming(provider):
            yield from provider.stack_maps(input)


def _is_raw(input: Input) -> bool:
    """Whether the input can only be a table by itself."""
    return not (providers(input) or input.source.process or input.source.archive or input.source.identified)


def raw_table(input: Input, dialect: Dialect) -> StackMap:
    if not _is_raw(input):
        raise InputError(f"{input.name} has no class files and no JVM that can be read; see `formatkit info`")
    size = input.memory.present(input.start)
    input.limits.require("string", size, "the size of the table")
    return StackMap(input.start, input.memory.read(input.start, size), dialect=dialect)


def opcodes_at_frames(input: Input) -> Iterator[range]:
    """The only bytes of code that trees show. The rest of a customer's bytecode stays out of a snapshot."""
    for table in _all_tables(input, "classfile"):
        if isinstance(table, StackMap) and table.bytecode:
            frames = Frames()
            frames.read(table)
            yield from (table.bytecode[pc : pc + 1] for pc in frames.pc if pc < len(table.bytecode))


def places(table: StackMap, address: int) -> Iterator[Place]:
    frames = Frames()
    size = frames.read(table)
    yield Place(
        StackMaps.name, table.at, len(table.data), f"stack map of {table.title}, {plural(len(frames.at), 'frame')}"
    )
    ends = [*frames.at[1:], table.at + (size or 0)]
    for start, end, pc, frame_type in zip(frames.at, ends, frames.pc, frames.frame_type, strict=False):
        if start <= address < end:
            yield Place(StackMaps.name, start, end - start, f"{FRAME_KINDS[frame_type]} frame at pc {pc}")


def check(input: Input) -> Iterator[Finding]:
    if not providers(input):
        yield from check_table(raw_table(input, "classfile"))
    for provider in providers(input):
        with input.registry.blaming(provider):
            yield from provider.check(input)


def decode(input: Input, at: int | None, options: Options) -> Node:
    dialect = options["dialect"]
    if input.source.archive:
        raise UsageError(f"{input.name} holds many files; name one with --member, as the listing gives it")
    if at is None:
        if providers(input):
            return _every_table(input, dialect)
        return table_tree(input, raw_table(input, dialect))
    table = table_at(input, at) or _raw_table_with_frame_at(input, at, dialect)
    if table:
        return table_tree(input, table)
    return _describe(input, StackMap(at, b"", dialect=dialect), None)


def table_tree(input: Input, table: StackMap) -> Node:
    return _describe(input, table, len(table.data))


def _every_table(input: Input, dialect: Dialect) -> Node:
    found = list(_all_tables(input, dialect))
    tables = sorted((table for table in found if isinstance(table, StackMap)), key=lambda table: table.at)

    def element(index: int) -> Node:
        node = table_tree(input, tables[index])
        node.name = f"[{index}]"
        return node

    findings = [replace(finding, severity="error") for finding in found if isinstance(finding, Finding)]
    return Node(StackMaps.name, kind="array", children=LazyNodes(len(tables), element), findings=findings)


def _raw_table_with_frame_at(input: Input, at: int, dialect: Dialect) -> StackMap | None:
    """In raw bytes `at` is a row's frame if the whole is a table, and otherwise the start of a table."""
    if not _is_raw(input) or input.memory.present(input.start) > input.limits.string:
        return None
    whole, frames = raw_table(input, dialect), Frames()
    is_sound = frames.read(whole) == len(whole.data)
    if at == whole.at:
        return whole if is_sound else None
    size_from_at = Frames().read(whole._replace(at=at, data=whole.data[at - whole.at :]))
    could_start_a_table = size_from_at is not None and size_from_at > COUNT_SIZE
    return whole if at in frames.at and (is_sound or not could_start_a_table) else None


def _describe(input: Input, table: StackMap, size: int | None) -> Node:
    params = {"last_tag": LAST_TAG[table.dialect]}
    root = formatkit.parse(
        _PARSER, input.memory, table.at, size=size, params=params, name=StackMaps.name, limits=input.limits
    )
    root.text = table.title if table.method else None
    is_whole = not root.all_findings()
    checker = FrameChecker(table)
    pc, end = -1, table.at + COUNT_SIZE
    if frames := root.get("frames"):
        for frame in frames.children:
            pc = _describe_frame(input, table, frame, pc, checker)
            end = (frame.at or 0) + (frame.size or 0)
    if is_whole and size is not None:
        root.findings += surplus(table, end - table.at)
    return root


def _describe_frame(input: Input, table: StackMap, frame: Node, previous_pc: int, checker: FrameChecker) -> int:
    is_whole = not frame.all_findings()
    first = frame.get("frame_type")
    if first is None or not isinstance(frame_type := first.value, int) or frame.at is None:
        return previous_pc
    frame.text = first.text = FRAME_KINDS[frame_type]
    if first.findings:
        _reword(first, reserved_frame(frame_type, frame.at), table)
    listed = _describe_types(table, frame.get("locals"))
    _describe_types(table, frame.get("stack"))
    delta = frame.get("offset_delta") or frame.get("short_delta")
    if not is_whole or delta is None or not isinstance(delta.value, int):
        return previous_pc
    pc = previous_pc + delta.value + 1
    frame.text = f"pc {pc}: {frame.text}"
    frame.findings += checker.step(frame.at, pc, frame_type, listed)
    frame.add(Node("pc", pc), *_opcode(input, table, pc), Node("accumulated_locals", str(checker.locals)))
    return pc


def _describe_types(table: StackMap, array: Node | None) -> list[str]:
    if array is None:
        return []
    names = [name for entry in array.children if (name := _describe_type(table, entry))]
    array.text = ", ".join(names)
    return names


def _describe_type(table: StackMap, entry: Node) -> str | None:
    numbers = [(child, child.value) for child in entry.children if isinstance(child.value, int)]
    if not numbers or entry.at is None:
        return None
    (first, tag), (last, operand) = numbers[0], numbers[-1]
    if first.findings:
        _reword(first, unknown_type(tag, entry.at), table)
    elif tag < OBJECT or last is not first:
        try:
            entry.text = type_name(table, tag, operand)
        except FormatkitError as error:
            entry.text = unresolved_name(tag, operand)
            last.findings.append(finding_in(table, error, table.at, last.at))
    return entry.text


def _reword(node: Node, error: FormatkitError, table: StackMap) -> None:
    """The spec knows only that a value is not valid; this says what it is."""
    node.findings = [finding_in(table, error, table.at)]


def _opcode(input: Input, table: StackMap, pc: int) -> list[Node]:
    if table.bytecode is None or pc >= len(table.bytecode) or not input.memory.has(address := table.bytecode[pc]):
        return []
    with input.memory.decoding("opcode"):
        opcode = input.memory.u8(address)
    name = (table.opcode_name or jvm.opcode_name)(opcode)
    return [
        Node("opcode", opcode, text=name, kind="enum", link=Link(address), doc="The instruction at the frame's pc.")
    ]
