"""Tables and trees as JSON and CSV."""

from __future__ import annotations

import csv
import json
from functools import cache, partial
from json.encoder import encode_basestring_ascii
from typing import TYPE_CHECKING, Any, TextIO

from formatkit import lazy
from formatkit.model.column import Column, float_json
from formatkit.model.finding import Finding
from formatkit.model.node import LazyNodes, Link, Node, each_child, named_value, unless_cyclic
from formatkit.model.text import printable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from formatkit.model import cells
    from formatkit.model.table import Table
else:
    cells = lazy.module("formatkit.model.cells")

_FORMULA_STARTS = ("=", "+", "-", "@")
_PAGE = 0x1000
_FEWEST_SPLIT = 2000
_INDENT = "  "
_INTEGERS_A_WRITE = 1 << 16

# ASCII only: names may hold lone surrogates and terminal escapes, and both are safe as \u sequences.
encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def hex_or_none(address: int | None) -> str | None:
    return None if address is None else f"{address:#x}"


def write_json_lines(table: Table, stream: TextIO) -> None:
    """Write a JSON object for each row, a line each."""
    # Encoding by the column spells each distinct value once, several times faster than by the row.
    for batch in table.batches():
        pieces = []
        for position, column in enumerate(table.columns):
            key = ("," if position else "{") + encode(column.name) + ":"
            pieces += _members(key, column, batch.cells(column.name))
        width = len(pieces) + 1
        parts = ["}\n"] * (width * len(batch))
        for position, piece in enumerate(pieces):
            parts[position::width] = piece
        stream.write("".join(parts))


def _members(key: str, column: Column, stored: cells.Cells) -> list[list[str]]:
    """The key with each cell's value, in one piece or two."""
    if isinstance(stored, cells.Numbers) and stored.numbers.dtype.kind in "iu":
        template, null = key.replace("%", "%%"), f"{key}null"
        if column.kind == "address":
            return _addresses(template, null, stored)
        return [stored.formatted(f"{template}%d", null)]
    if column.kind in ("address", "record"):
        return [stored.mapped(lambda value: key + _quick_encode(column.json(value)))]
    return [stored.mapped(lambda value: key + _quick_encode(value))]


def _addresses(template: str, null: str, stored: cells.Numbers) -> list[list[str]]:
    """Many addresses may all differ, but their pages repeat, and so do their last three digits."""
    present = stored.numbers if stored.present is None else stored.numbers[stored.present]
    if len(present) < _FEWEST_SPLIT or present.min() < _PAGE:
        return [stored.formatted(f'{template}"%#x"', null)]
    pages, offsets = divmod(stored.numbers, _PAGE)
    if stored.present is not None:
        offsets[~stored.present] = _PAGE
    return [cells.Numbers(pages, stored.present).formatted(f'{template}"%#x', null), _endings()[offsets].tolist()]


@cache
def _endings() -> NDArray[Any]:
    """By an address's offset in its page; the last is that of null."""
    return cells.object_array([*(f'{offset:03x}"' for offset in range(_PAGE)), ""])


def _quick_encode(value: Any) -> str:
    """`encode`, but for the set-up that it repeats on each call."""
    if type(value) is str:
        return encode_basestring_ascii(value)
    if type(value) is int:
        return str(value)
    if type(value) is list:
        return f"[{','.join(map(_quick_encode, value))}]"
    if value is None:
        return "null"
    if type(value) is float:
        return repr(number) if isinstance(number := float_json(value), float) else encode(number)
    return encode(value)


def write_csv(table: Table, stream: TextIO, header: bool = True) -> None:
    """Write a header and the rows. Text that a spreadsheet would run as a formula gets a leading quote."""
    writer = csv.writer(stream, lineterminator="\n")
    if header:
        writer.writerow(table.names)
    for batch in table.batches():
        texts = [batch.cells(column.name).mapped(partial(_csv_cell, column)) for column in table.columns]
        writer.writerows(zip(*texts, strict=True))


def _csv_cell(column: Column, value: Any) -> str:
    text = printable(column.text(value))
    return f"'{text}" if not isinstance(value, int | float) and text.lstrip().startswith(_FORMULA_STARTS) else text


def finding_json(finding: Finding) -> dict[str, Any]:
    always = {
        "severity": finding.severity,
        "format": finding.format or None,
        "at": hex_or_none(finding.at),
        "damage_at": hex_or_none(finding.damage_at),
        "damage_size": finding.damage_size,
        "message": finding.message,
    }
    further = {"path": finding.path, "expected": finding.expected, "found": finding.found, "member": finding.member}
    return always | {key: value for key, value in further.items() if value}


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


def tree_values_json(node: Node) -> Any:
    """A tree as plain JSON values: enums as their names, bytes as hex, addresses as strings."""
    return node.values(value_json)


def write_tree_values(node: Node, stream: TextIO) -> None:
    """Write what `tree_values_json` gives, indented, with no copy of it all in memory."""
    _write_values([node], "\n", stream)


def _write_values(trail: list[Node], margin: str, stream: TextIO) -> None:
    node, inner = trail[-1], margin + _INDENT
    if node.kind not in ("struct", "array"):
        stream.write(_quick_encode(named_value(node, value_json)))
        return
    opening, closing = "[]" if node.kind == "array" else "{}"
    children, separator = node.children, opening + inner
    integers = (children.plain_integers() if isinstance(children, LazyNodes) and node.kind == "array" else None) or ()
    for start in range(0, len(integers), _INTEGERS_A_WRITE):
        stream.write(separator + f",{inner}".join(map(str, integers[start : start + _INTEGERS_A_WRITE])))
        separator = f",{inner}"
    for child in () if integers else each_child(node):
        if child.kind != "gap":
            stream.write(separator if node.kind == "array" else f"{separator}{_quick_encode(child.name)}: ")
            trail.append(unless_cyclic(child, trail))
            _write_values(trail, inner, stream)
            trail.pop()
            separator = f",{inner}"
    stream.write(margin + closing if separator.startswith(",") else opening + closing)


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
