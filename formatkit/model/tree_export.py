"""Trees as JSON: with each node's range, or as plain values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from formatkit.model.column import float_json
from formatkit.model.export import encode, finding_json, hex_or_none, quick_encode
from formatkit.model.node import ADDRESSES, LazyNodes, Link, Node, each_child, named_value, unless_cyclic

_INDENT = "  "
_ELEMENTS_A_WRITE = 1 << 14
_FEWEST_IN_BULK = 1000


def write_tree_json(node: Node, stream: TextIO) -> None:
    """Write a tree as one JSON document, with each node's range, link and findings."""
    _write_node([node], stream)


def _write_node(trail: list[Node], stream: TextIO) -> None:
    node = trail[-1]
    children = node.children
    head = encode(_node_json(node))
    if not children and node.kind not in ("struct", "array"):
        stream.write(head)
        return
    stream.write(head[:-1] + ',"children":[')
    for index, child in enumerate(each_child(node)):
        stream.write("," if index else "")
        trail.append(unless_cyclic(child, trail))
        _write_node(trail, stream)
        trail.pop()
    stream.write("]}")


def write_tree_values(node: Node, stream: TextIO) -> None:
    """Write a tree as indented JSON of plain values: enums as their names, bytes as hex, addresses as strings."""
    _write_values([node], "\n", stream)


def _write_values(trail: list[Node], margin: str, stream: TextIO) -> None:
    node, inner = trail[-1], margin + _INDENT
    if node.kind not in ("struct", "array"):
        stream.write(quick_encode(named_value(node, value_json)))
        return
    opening, closing = "[]" if node.kind == "array" else "{}"
    separator, done = opening + inner, 0
    for texts in _in_bulk(node.children, inner) if node.kind == "array" else ():
        stream.write(separator + f",{inner}".join(texts))
        separator, done = f",{inner}", done + len(texts)
    for child in _children_from(node, done):
        if child.kind != "gap":
            stream.write(separator if node.kind == "array" else f"{separator}{quick_encode(child.name)}: ")
            trail.append(unless_cyclic(child, trail))
            _write_values(trail, inner, stream)
            trail.pop()
            separator = f",{inner}"
    stream.write(margin + closing if separator.startswith(",") else opening + closing)


def _children_from(node: Node, start: int) -> Iterable[Node]:
    children = node.children
    if start and isinstance(children, LazyNodes):
        return map(children.passing, range(start, len(children)))
    return each_child(node)


def _in_bulk(elements: Sequence[Node], margin: str) -> Iterator[list[str]]:
    """The text of an array's first elements, as far as that can be had without making their nodes."""
    if not isinstance(elements, LazyNodes):
        return
    if integers := elements.plain_integers():
        for start in range(0, len(integers), _ELEMENTS_A_WRITE):
            yield list(map(str, integers[start : start + _ELEMENTS_A_WRITE]))
    elif elements.are_alike and elements.count_to(_FEWEST_IN_BULK) == _FEWEST_IN_BULK:
        yield from _flat_records(elements, margin)


def _flat_records(elements: LazyNodes, margin: str) -> Iterator[list[str]]:
    """Those whose fields are all in the columns of `LazyNodes.cells`."""
    first = elements.passing(0)
    fields = [field for field in first.children if field.kind != "gap"]
    if first.kind != "struct" or any(field.kind not in ("value", "enum") for field in fields):
        return
    names = [field.name for field in fields]
    members = (f"{margin}{_INDENT}{quick_encode(name).replace('%', '%%')}: %s" for name in names)
    template = "{" + ",".join(members) + margin + "}"
    start = 0
    while True:
        count, columns = elements.cells(range(start, start + _ELEMENTS_A_WRITE))
        if not (count and names and columns.keys() == {*names, ADDRESSES}):
            return
        made = [columns[name]() for name in names]
        if any(isinstance(cells, list) for cells in made):
            return
        texts = [cells.mapped(quick_encode) for cells in made if not isinstance(cells, list)]
        yield [template % record for record in zip(*texts, strict=True)]
        start += count


def _node_json(node: Node) -> dict[str, Any]:
    keys = {
        "name": node.name,
        "kind": node.kind,
        "value": value_json(node),
        "text": node.text,
        "at": hex_or_none(node.at),
        "size": node.size,
        "mask": node.mask.hex() if node.mask else None,
        "space": node.space.name if node.space else None,
        "focus": node.focus,
        "link": _link_json(node.link) if node.link else None,
        "findings": [finding_json(finding) for finding in node.findings] or None,
    }
    return {key: value for key, value in keys.items() if value is not None}


def _link_json(link: Link) -> dict[str, Any]:
    further = {"options": dict(link.options), "member": link.member}
    return {"at": hex_or_none(link.at), "format": link.format} | {key: value for key, value in further.items() if value}


def value_json(node: Node) -> Any:
    value = node.value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, float):
        return float_json(value)
    return f"{value:#x}" if node.kind == "address" and isinstance(value, int) else value
