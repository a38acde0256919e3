"""The trees of the two specs, with names in place of ids, and with the values of fields and elements."""

from __future__ import annotations

import struct
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import formatkit
from formatkit import Finding, Input, LazyNodes, Node, lazy, plural, type_text
from formatkit.jvm import decode_name
from formatkit.plugins import number_in, show_as_bytes
from formatkit.plugins.hprof.reader import BYTE, CHAR, CLASS_DUMP, OBJECT, PRIMITIVES, Dump

PARSER = lazy.module("formatkit.plugins.hprof.hprof_ksy")
SUB_RECORD_PARSER = lazy.module("formatkit.plugins.hprof.hprof_sub_record_ksy")

ARRAY_CLASSES = {type: f"[{letter}" for type, letter in zip(PRIMITIVES, "ZCFDBSIJ", strict=True)}

_TEXT_SHOWN = 200


def file_tree(input: Input, start: int, dump: Dump | None) -> Node:
    """`dump` is None if its header is too damaged for the reader."""
    return formatkit.parse(
        PARSER,
        input.memory,
        start,
        size=input.memory.present(start),
        name="hprof",
        limits=input.limits,
        lazy=True,
        keep_open=input.keep_open_for,
        progress=input.progress,
        explain=_Explainer(dump).explain if dump else None,
    )


def sub_record_tree(input: Input, dump: Dump, extent: range) -> Node:
    return formatkit.parse(
        SUB_RECORD_PARSER,
        input.memory,
        extent.start,
        size=len(extent),
        params={"id_size": dump.id_size},
        name="hprof.object",
        limits=input.limits,
        explain=_Explainer(dump).explain,
    )


def time_text(milliseconds: int) -> str | None:
    try:
        return f"{datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds):%Y-%m-%d %H:%M:%S} UTC"
    except OverflowError:
        return None


class _Explainer:
    """A structure that is cut short lacks its later fields, so none is taken for granted."""

    def __init__(self, dump: Dump) -> None:
        self._dump = dump
        self._by_type: dict[str, Callable[[Node], None]] = {
            "record": self._record,
            "hprof_sub_record": self._sub_record,
            "constant": self._field,
            "static_field": self._field,
            "instance_field": self._field,
            "instance_dump": self._instance,
            "obj_array_dump": self._object_array,
            "prim_array_dump": self._primitive_array,
        }

    def explain(self, node: Node) -> None:
        dump, name, value = self._dump, node.name, node.value
        if node.kind == "struct" and (explain := self._by_type.get(type_text(node))):
            explain(node)
        elif name == "text" and isinstance(value, str):
            # The spec reads each byte as a character.
            node.value = decode_name(value.encode("latin-1"))
        elif not isinstance(value, int):
            return
        elif name.endswith(("name_id", "signature_id")):
            node.text = dump.string(value)
        elif name.endswith("class_id"):
            node.text = dump.class_name(value)
        elif name == "class_serial":
            node.text = dump.class_name_by_serial(value)
        elif name == "timestamp":
            node.text = time_text(value)

    def _record(self, node: Node) -> None:
        number = self._dump.number_at(node.at or 0)
        if number is not None and (tag := node.get("tag")):
            node.text = _words(tag.text, self._dump.text_of(number))

    def _sub_record(self, node: Node) -> None:
        tag, id, body = node.get("tag"), node.get("id"), node.get("body")
        if tag and id and isinstance(id.value, int):
            id.text = self._dump.class_name(id.value)
            node.text = _words(tag.text, f"{id.value:#x}", body.text if body and tag.value != CLASS_DUMP else id.text)

    def _field(self, node: Node) -> None:
        name, type, value = node.get("name_id"), node.get("type"), node.get("value")
        node.text = _words(type.text if type else None, name.text if name else None)
        if type and value and type.value == OBJECT:
            value.kind = "address"

    def _instance(self, node: Node) -> None:
        class_id, values = number_in(node, "class_id"), node.get("fields")
        if class_id is None:
            return
        node.text = node["class_id"].text
        if values is None or values.at is None:
            return
        fields = self._dump.instance_fields(class_id)
        size = sum(self._dump.widths[type] for _, type in fields or ())
        if fields is not None and size == values.size:
            values.children = partial(self._values, values.at, fields)
            return
        if fields is not None and not values.findings:
            message = f"its class has {plural(size, 'byte')} of fields, and not {values.size:,}"
            values.findings.append(Finding("warning", message))
        show_as_bytes(values, self._dump.memory)

    def _values(self, at: int, fields: list[tuple[int, int]]) -> list[Node]:
        nodes: dict[str, Node] = {}
        for name_id, type in fields:
            name = self._dump.string(name_id) or f"{name_id:#x}"
            # A class may hide a field of its superclass.
            if name in nodes:
                name = f"{name}#{len(nodes)}"
            nodes[name] = self._value(name, at, type)
            at += self._dump.widths[type]
        return list(nodes.values())

    def _object_array(self, node: Node) -> None:
        if class_id := node.get("class_id"):
            node.text = class_id.text
            self._elements(node, OBJECT)

    def _primitive_array(self, node: Node) -> None:
        if (type := number_in(node, "type")) in ARRAY_CLASSES:
            node.text = ARRAY_CLASSES[type]
            self._elements(node, type)

    def _elements(self, array: Node, type: int) -> None:
        node, width = array.get("elements"), self._dump.widths[type]
        if node is None or (start := node.at) is None or node.size is None:
            return
        if type == BYTE:
            show_as_bytes(node, self._dump.memory)
        else:
            node.kind = "array"
            node.children = LazyNodes(
                node.size // width, lambda index: self._value(f"[{index}]", start + index * width, type), damaged=()
            )
        if type in (BYTE, CHAR) and 0 < node.size <= _TEXT_SHOWN * width:
            # These are mostly the contents of strings.
            text = self._dump.memory.read(start, node.size).decode("ascii" if type == BYTE else "utf-16-be", "replace")
            node.text = f'"{text}"' if text.isprintable() and "\N{REPLACEMENT CHARACTER}" not in text else None

    def _value(self, name: str, at: int, type: int) -> Node:
        size = self._dump.widths[type]
        (value,) = struct.unpack(f">{self._dump.codes[type]}", self._dump.memory.read(at, size))
        return Node(name, value, at=at, size=size, kind="address" if type == OBJECT else "value")


def _words(*words: str | None) -> str | None:
    return " ".join(filter(None, words)) or None
