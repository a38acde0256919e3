"""A node's type, and a structure in one line."""

from __future__ import annotations

import re
from itertools import islice

from formatkit.model.node import LazyNodes, Node, children_so_far, size_so_far, value_text
from formatkit.model.text import plural, printable

_PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::([^{}]*))?\}")
_PARTS_SHOWN = 6
_LONGEST_PART = 40
_DEEPEST = 3
_INTEGER_SIZES = (1, 2, 4, 8)


def type_text(node: Node) -> str:
    """The `type_name` that the node was given, such as "u4be"; else what its value and size tell."""
    value, size = node.value, size_so_far(node) or 0
    if node._type_name:
        return node._type_name
    if node.kind not in ("value", "enum"):
        return "pointer" if node.kind == "address" else node.kind
    if node.kind == "enum" or isinstance(value, bool):
        return "bool" if isinstance(value, bool) else "enum"
    if node.mask:
        return f"b{int.from_bytes(node.mask).bit_count()}"
    if isinstance(value, int | float):
        # A positive number does not say whether it has a sign.
        return ("int" if isinstance(value, int) else "float") + (str(8 * size) if size in _INTEGER_SIZES else "")
    return "str" if isinstance(value, str) else "bytes" if size or value is not None else ""


def preview_text(node: Node) -> str:
    """A structure's first values or, if it has a `preview` such as "{name}: {size:dec}", that filled in. Safe to show.

    A placeholder is a path below the node. It takes what Kaitai's `-webide-representation` does: `dec`, `hex`, `str`,
    `flags` and `sep=…`.
    """
    return _preview(node, _DEEPEST)


def _preview(node: Node, depth: int) -> str:
    if node._preview:
        pieces = _PLACEHOLDER.sub(lambda found: _part(node.get(found[1].strip()), found[2] or "", depth), node._preview)
        return printable(pieces)
    plain = (
        child
        for child in islice(children_so_far(node), _PARTS_SHOWN)
        if child.value is not None and child.kind != "gap"
    )
    return ", ".join(f"{printable(child.name)}={_part(child, 'dec', depth)}" for child in plain)


def _part(node: Node | None, style: str, depth: int) -> str:
    if node is None or not depth:
        return "?" if node is None else "…"
    words, _, separator = style.partition("sep=")
    value = node.value
    if node.kind == "array":
        shown = [_part(child, words, depth - 1) for child in islice(node.children, _PARTS_SHOWN)]
        if isinstance(node.children, LazyNodes) and not node.children.is_counted:
            return (separator or ", ").join([*shown, "…"])
        rest = len(node.children) - len(shown)
        return (separator or ", ").join(shown + [f"{plural(rest, 'more item')}"] * (rest > 0))
    if node.kind == "struct" and "flags" in words:
        return "|".join(child.name for child in node.children if child.value is True)
    if node.kind == "struct":
        return printable(node.text or "") or _preview(node, depth - 1)
    if node.kind == "enum" and node.text:
        return printable(node.text)
    if isinstance(value, bytes) and "str" in words:
        value = value[: _LONGEST_PART + 1].decode(errors="replace")
    if isinstance(value, str):
        return printable(value[:_LONGEST_PART]) + "…" * (len(value) > _LONGEST_PART)
    return hex(value) if type(value) is int and "dec" not in words else value_text(node)
