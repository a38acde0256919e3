"""The class files of an input as rows, and one as the tree of its spec, with indexes resolved and stack maps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import formatkit
from formatkit import (
    MEMBER,
    BadDataError,
    Finding,
    Input,
    Link,
    Node,
    Options,
    Place,
    Table,
    UsageError,
    lazy,
)
from formatkit.jvm import decode_modified_utf8, decode_name
from formatkit.plugins.classfile import MAGIC, ClassFiles, is_class_file
from formatkit.plugins.classfile.reader import ClassFile, classes, only_class, release_of, stack_maps_in
from formatkit.plugins.stackmap.provider import StackMap

_PARSER = lazy.module("formatkit.plugins.classfile.class_file_ksy")
_add_instructions: Callable[..., None] = lazy.function("formatkit.plugins.classfile.verification:add_instructions")
_CLASSES_A_BATCH = 512
_TITLE_FIELDS = ("attribute_name_index", "name_index", "descriptor_index", "class_index", "inner_class_index")

# The names of access flags depend on what has them (JVMS 4.1, 4.5, 4.6, 4.7.6 and 4.7.24).
_COMMON = {0x1: "public", 0x2: "private", 0x4: "protected", 0x8: "static", 0x10: "final", 0x1000: "synthetic"}
_OF_TYPES = _COMMON | {0x200: "interface", 0x400: "abstract", 0x2000: "annotation", 0x4000: "enum"}

# By the name of the array that holds the flags' owner; the class itself is in none.
_FLAGS = {
    "": _OF_TYPES | {0x20: "super", 0x8000: "module"},
    "classes": _OF_TYPES,
    "fields": _COMMON | {0x40: "volatile", 0x80: "transient", 0x4000: "enum"},
    "methods": _COMMON
    | {0x20: "synchronized", 0x40: "bridge", 0x80: "varargs", 0x100: "native", 0x400: "abstract", 0x800: "strict"},
    "parameters": _COMMON | {0x8000: "mandated"},
}


def check(input: Input) -> Iterator[Finding]:
    for found in classes(input):
        yield from [found] if isinstance(found, Finding) else found.check()


def stack_maps(input: Input) -> Iterator[StackMap | Finding]:
    return stack_maps_in(classes(input))


def places(input: Input, address: int) -> Iterator[Place]:
    found = only_class(input)
    if found.at <= address < found.at + len(found.data):
        yield Place(ClassFiles.name, found.at, len(found.data), f"class {found.name or '?'}")


def batches(input: Input, options: Options) -> Iterator[Table]:
    columns = [column for column in ClassFiles.columns if input.source.archive or column != MEMBER]
    rows: list[dict[str, Any]] = []
    findings: list[Finding] = []
    for found in classes(input):
        if isinstance(found, Finding):
            findings.append(found)
            continue
        rows.append(_row(found))
        findings += found.findings + found.surplus()
        if len(rows) == _CLASSES_A_BATCH:
            yield Table.from_rows(columns, rows, findings)
            rows, findings = [], []
    yield Table.from_rows(columns, rows, findings)


def _row(found: ClassFile) -> dict[str, Any]:
    return {
        "at": found.at,
        "name": found.name,
        "major_version": found.major_version,
        "minor_version": found.minor_version,
        "release": release_of(found.major_version or 0),
        "superclass": found.superclass,
        "field_count": found.field_count,
        "method_count": found.method_count,
        "size": len(found.data),
        "member": found.member,
    }


def decode(input: Input, at: int | None, options: Options) -> Node:
    at = input.start if at is None or _is_part_of_class(input, at) else at
    if input.source.archive:
        raise UsageError(f"{input.name} holds many files; name one with --member, as the listing gives it")
    root = formatkit.parse(_PARSER, input.memory, at, name="classfile", limits=input.limits)
    is_whole = not root.all_findings()
    # The spec has read these bytes once, field by field; watchpoints need not hear of them again.
    found = ClassFile(input.memory.peek(at, input.memory.present(at, input.limits.string)).data, at)
    _Describer(input, found, is_whole).describe(root, "")
    root.text = found.name
    if is_whole and found.is_sound:
        _add_instructions(input, found, root)
    if version := root.get("major_version"):
        release = release_of(found.major_version or 0)
        version.text = release and f"Java {release}"
    if is_whole:
        reported = {finding.damage_at for finding in root.all_findings()}
        root.findings += [finding for finding in found.findings if finding.damage_at not in reported]
        root.findings += found.surplus() if at == input.start and not input.source.process else []
    elif (magic := root.get("magic")) and magic.findings and found.findings:
        magic.findings = found.findings[:1]
    return root


def _is_part_of_class(input: Input, at: int) -> bool:
    """Whether an address, such as an instruction's, lies in the class that the input is, and starts no other."""
    return is_class_file(input) and input.memory.has(at) and input.memory.peek(at, len(MAGIC)).data != MAGIC


class _Describer:
    def __init__(self, input: Input, found: ClassFile, is_whole: bool) -> None:
        self._input = input
        self._pool = found.pool
        self._tables = {table.at: table for table in found.stack_maps}
        self._is_whole = is_whole

    def describe(self, node: Node, array: str) -> None:
        """Give meanings to a structure's fields. `array` names the array that the structure is in."""
        node.children = children = list(node.children)
        for position, child in enumerate(children):
            if node.name == "constant_pool":
                self._describe_constant(child, position + 1)
            elif child.expandable:
                self.describe(child, node.name if node.kind == "array" else "")
            elif child.name == "info" and child.at in self._tables:
                children[position] = self._stack_map(child.at)
            elif isinstance(child.value, int):
                self._describe_number(child, child.value, array)
        if node.kind == "struct" and array:
            node.text = " ".join(child.text for child in children if child.name in _TITLE_FIELDS and child.text) or None

    def _describe_constant(self, node: Node, slot: int) -> None:
        self.describe(node, "")
        tag, raw = node.get("tag"), node.get("bytes")
        if raw and isinstance(data := raw.value, bytes):
            raw.value = decode_name(data)
            raw.findings += _encoding_faults(data, raw)
        meaning = None if node.all_findings() and not raw else self._constant(slot)
        node.text = " ".join(filter(None, (f"#{slot}", tag.text if tag else "unusable", meaning)))

    def _describe_number(self, node: Node, value: int, array: str) -> None:
        if node.name == "access_flags":
            node.text = _flag_names(value, array) or None
        elif node.name.endswith("_index") and value:
            try:
                node.text = self._pool.describe(value)
            except BadDataError as error:
                # In a class that is cut short, the constants past the cut are not a second fault.
                if self._is_whole:
                    node.fail(BadDataError(str(error), node.at, node.size))

    def _constant(self, slot: int) -> str | None:
        try:
            return self._pool.describe(slot)
        except BadDataError:
            return None  # The field with the wrong index has the finding.

    def _stack_map(self, at: int) -> Node:
        tree = self._tables[at].tree(self._input)
        tree.name, tree.text, tree.link = "info", None, Link(at, "stackmap")
        return tree


def _encoding_faults(data: bytes, node: Node) -> list[Finding]:
    try:
        decode_modified_utf8(data)
    except UnicodeDecodeError:
        return [Finding.from_error(BadDataError("the text is not modified UTF-8", node.at, node.size))]
    return []


def _flag_names(flags: int, array: str) -> str:
    bits = (1 << shift for shift in range(16))
    return " ".join(_FLAGS[array].get(bit, f"{bit:#x}") for bit in bits if flags & bit)
