"""The tree of a class file: what its spec reads, with indexes resolved and stack maps grafted on."""

from __future__ import annotations

import formatkit
from formatkit import BadDataError, Finding, Input, Link, Node, UsageError
from formatkit.jvm.names import decode_modified_utf8, decode_name
from formatkit.plugins.classfile import class_file_ksy
from formatkit.plugins.classfile.flags import flag_names
from formatkit.plugins.classfile.reader import ClassFile, release_of
from formatkit.plugins.stackmap.tree import table_tree

_TITLE_FIELDS = ("attribute_name_index", "name_index", "descriptor_index", "class_index", "inner_class_index")


def decode(input: Input, at: int) -> Node:
    if input.source.archive:
        raise UsageError(f"{input.name} holds many files; name one with --member, as the listing gives it")
    root = formatkit.parse(class_file_ksy, input.memory, at, name="classfile", limits=input.limits)
    is_whole = not root.all_findings()
    # The spec has read these bytes once, field by field; watchpoints need not hear of them again.
    found = ClassFile(input.memory.peek(at, input.memory.present(at, input.limits.string)).data, at)
    _Describer(input, found, is_whole).describe(root, "")
    root.text = found.name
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
            node.text = flag_names(value, array) or None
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
        tree = table_tree(self._input, self._tables[at])
        tree.name, tree.text, tree.link = "info", None, Link(at, "stackmap")
        return tree


def _encoding_faults(data: bytes, node: Node) -> list[Finding]:
    try:
        decode_modified_utf8(data)
    except UnicodeDecodeError:
        return [Finding.from_error(BadDataError("the text is not modified UTF-8", node.at, node.size))]
    return []
