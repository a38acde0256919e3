"""Turns what a parser read into Nodes, each when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import partial
from itertools import chain
from typing import Any

from formatkit.kaitai import gaps
from formatkit.kaitai.deferred import Deferred
from formatkit.kaitai.elements import DeferredElements, Elements
from formatkit.kaitai.numbers import NumberArray
from formatkit.kaitai.reading import ProcessedSpace, Record, Span
from formatkit.kaitai.schema import FieldSpec, spec_name
from formatkit.memory.space import Memory
from formatkit.model.node import LazyNodes, Node
from formatkit.model.text import plural

_REFERENCES_FOLLOWED = 2
_SMALL = 64
_NO_NUMBERS = NumberArray("u1", None)


class _Parent(Node):
    """A structure or array. The tree ends, since references are followed only so far."""

    __slots__ = ()
    _is_finite = True


class _Unnamed(Node):
    __slots__ = ()
    _may_be_named = True


class _Unfinished(_Parent):
    """One whose size or gaps depend on elements that were put off. They are worked out when they are asked for."""

    __slots__ = ("_fields", "_gaps_are_known", "_is_measured", "_measure", "_size")

    def __init__(self, name: str, **keywords: Any) -> None:
        super().__init__(name, **keywords)
        self._fields: Node | None = None

    @property
    def size(self) -> int | None:
        if self._measure:
            self.size = self._measure()
        return self._size

    @size.setter
    def size(self, size: int | None) -> None:
        self._size = size
        self._measure: Callable[[], int] | None = None

    def _measure_later(self, measure: Callable[[], int], is_measured: Callable[[], bool]) -> None:
        self._measure, self._is_measured = measure, is_measured

    def _add_gaps_later(self, make: Callable[[], Iterator[Node]], are_known: Callable[[], bool]) -> None:
        fields = self._fields = Node("", children=self._children)
        self._children = lambda: (*fields.children, *make())
        self._gaps_are_known = are_known

    def _size_so_far(self) -> int | None:
        return None if self._measure and not self._is_measured() else self.size

    def _children_so_far(self) -> Sequence[Node]:
        if self._fields and callable(self._children) and not self._gaps_are_known():
            return self._fields.children
        return self.children


class Tree:
    """With `complete` it also shows parameters, the bytes of gaps, and gaps in a root of unknown size.

    `hops` counts the references that led to a node. What they lead to is shown elsewhere in the tree,
    so its findings are not repeated.
    """

    def __init__(self, root: Span, complete: bool = False, explain: Callable[[Node], None] | None = None) -> None:
        self._root = root
        self._reading = root.stream.reading
        self._complete = complete
        self._explain = explain

    def root(self, name: str | None = None) -> Node:
        span, stream = self._root, self._root.stream
        node = self._node(span, None, stream.memory, 0)
        node.name = name or node.name
        node.at = stream.base
        if isinstance(node, _Unfinished) and stream.length is None:
            node._measure_later(partial(gaps.extent, span, self._complete), partial(gaps.are_known, span))
        else:
            node.size = gaps.extent(span, self._complete)
        if self._reading.has_processed:
            node.space = stream.memory
        return node

    def _node(self, span: Span, value: Any, space: Memory | None, hops: int) -> Node:
        """The node of something that was read. `space` is its parent's."""
        field, memory = span.field, span.stream.memory
        if span.items is not None:
            kind = _Parent if span.is_measured else _Unfinished
            node: Node = kind(span.name, kind="array", children=self._elements(span, value, hops))
        elif span.record:
            node = self._struct(span.name, span.record, hops)
        else:
            node = _leaf(span.name, value, field)
            if field.process and isinstance(value, bytes):
                node.add(Node("processed", value, at=0, size=len(value), space=ProcessedSpace(span, value)))
        _place(node, span)
        node.doc = field.doc or node.doc
        node.space = None if memory is space else memory
        if not hops and (finding := span.notes.finding):
            node.findings.append(finding)
        if self._explain:
            self._explain(node)
        return node

    def _struct(self, name: str, record: Record, hops: int) -> Node:
        type, span = record.type, record.span
        make_gaps = partial(gaps.gap_nodes, span, span.stream.memory, self._complete)
        facts: dict[str, Any] = {"text": record.text, "doc": type.doc, "type_name": type.name, "preview": type.preview}
        if span.is_measured and gaps.are_known(span):
            return _Parent(name, children=lambda: chain(self._members(record, hops), make_gaps()), **facts)
        node = _Unfinished(name, children=partial(self._members, record, hops), **facts)
        node._add_gaps_later(make_gaps, partial(gaps.are_known, span))
        return node

    def _members(self, record: Record, hops: int) -> Iterator[Node]:
        values, memory = vars(record.object), record.span.stream.memory
        for field in record.type.params if self._complete else ():
            if not field.hidden and field.type != "io":
                yield self._derived(field.name, values[field.attribute], field, record, hops)
        for field in record.type.fields.values():
            value = values.get(field.slot, values.get(field.attribute))
            span = record.fields.get(field.name)
            if span and self._shown(span, value):
                yield self._node(span, value, memory, hops)
            elif not span and value is not None and not field.hidden:
                yield _tied_to_bits(self._derived(field.name, value, field, record, hops), field, record, memory)

    def _shown(self, span: Span, value: Any) -> bool:
        """A switch with no matching case has no value. A hidden field shows once it holds an error."""
        if span.notes.broken or span.notes.damaged:
            return True
        return not span.field.hidden and (value is not None or span.items is not None)

    def _elements(self, span: Span, values: Any, hops: int) -> LazyNodes:
        numbers, items, memory = span.numbers or _NO_NUMBERS, span.items or [], span.stream.memory
        first, rest = span.address, span.notes.rest
        values = rest.head if rest else values or []
        if len(values) < len(items):
            # A switch with no matching case reads nothing, and adds nothing to the parser's list.
            read = iter(values)
            values = [
                next(read, None) if item.record or item.end != item.start or item is items[-1] else None
                for item in items
            ]

        def make(index: int) -> Node:
            if rest and index >= len(items):
                element = rest.element(index)
                return self._node(element.span, element.value, memory, hops)
            if index >= len(numbers):
                value = values[index] if index < len(values) else None
                return self._node(items[index - len(numbers)], value, memory, hops)
            node = _leaf(f"[{index}]", numbers[index], span.field)
            node.at, node.size, node.doc = first + index * numbers.itemsize, numbers.itemsize, span.field.doc
            return node

        if rest:
            elements: Elements = DeferredElements(rest, make, findings=not hops)
        else:
            elements = Elements(len(numbers) + len(items), make, span, findings=not hops)
        elements.is_explained = self._explain is not None
        return elements

    def _derived(self, name: str, value: Any, field: FieldSpec, holder: Record, hops: int) -> Node:
        """The node of a parameter or a computed value, which may be something that was read elsewhere."""
        record: Record | None = getattr(value, "_record", None)
        if record and record.span.parent and _worth_repeating(record.span, _weight(record.span), holder, hops):
            node = self._node(record.span, value, holder.span.stream.memory, hops + 1)
            node.name, node.text = name, f"same as {record.span.path}"
        elif record:
            node = Node(name, text=f"same as {record.span.path or 'the root'}")
        elif isinstance(value, Deferred) and value.span.parent and _worth_repeating(None, _SMALL + 1, holder, hops):
            node = self._node(value.span, value, holder.span.stream.memory, hops + 1)
            node.name, node.text = name, f"same as {value.span.path}"
        elif isinstance(value, Deferred):
            node = Node(name, text=f"same as {value.span.path}")
        elif not isinstance(value, list | NumberArray):
            node = _leaf(name, value, field)
        elif len(value) <= _SMALL or _worth_repeating(None, len(value), holder, hops):
            elements = Elements(len(value), lambda n: self._derived(f"[{n}]", value[n], field, holder, hops))
            node = _Parent(name, kind="array", children=elements)
        else:
            node = Node(name, text=f"{plural(len(value), 'item')}, shown where they are read")
        node.doc = field.doc or node.doc
        return node


def _worth_repeating(target: Span | None, weight: int, holder: Record, hops: int) -> bool:
    """If each element of an array showed the same big table, the tree would grow with the square of the input."""
    if weight <= _SMALL:
        return hops < _REFERENCES_FOLLOWED
    is_own = target is not None and target.parent is holder.span
    return not hops and (is_own or "[" not in holder.span.path)


def _weight(span: Span) -> int:
    """The number of fields in and below a span, counted only until it is no longer small."""
    weight, spans = 0, [span]
    while spans and weight <= _SMALL:
        span = spans.pop()
        below = list(span.record.fields.values()) if span.record else (span.items or [])[: _SMALL + 1]
        weight += len(below) + len(span.numbers or ()) + (_SMALL if span.notes.rest else 0)
        spans += below
    return weight


def _leaf(name: str, value: Any, field: FieldSpec) -> Node:
    if isinstance(value, Enum):
        return Node(name, value._value_, text=spec_name(value._name_), kind="enum", type_name=field.type_name)
    if not isinstance(value, int | float | str | bytes):
        return Node(name)
    is_address = field.address and type(value) is int
    return (_Unnamed if field.enum else Node)(
        name, value, kind="address" if is_address else "value", type_name=field.type_name
    )


def _place(node: Node, span: Span) -> None:
    if span.field.computed:
        return
    if isinstance(node, _Unfinished) and not span.is_measured:
        node.at = span.address
        node._measure_later(lambda: len(span.extent), lambda: span.is_measured)
        return
    extent, stream = span.extent, span.stream
    if not extent and extent.start != stream.base and not stream.memory.has(extent.start - 1):
        return  # An offset that leads nowhere.
    node.at, node.size = extent.start, len(extent)
    end = span.end or 0
    if end <= span.start:
        node.size = 0
    elif (span.start | end) & 7 and node.kind not in ("struct", "array"):
        skipped = span.start % 8 if span.little else -end % 8
        node.mask = (((1 << (end - span.start)) - 1) << skipped).to_bytes(
            len(extent), "little" if span.little else "big"
        )


def _tied_to_bits(node: Node, field: FieldSpec, record: Record, space: Memory) -> Node:
    """Gives a `-bits` instance the place of its bits."""
    if not field.bits or not (whole := record.fields.get(field.bits[0])) or whole.items is not None:
        return node
    mask = record.mask(field.bits[1])
    width = (whole.end or 0) - whole.start
    if width <= 0 or not (mask := mask & ((1 << width) - 1)):
        return node
    extent = whole.extent
    skipped = whole.start % 8 if whole.little else -(whole.start + width) % 8
    bits = (mask << skipped).to_bytes(len(extent), "little" if whole.little else "big")
    node.at = extent.start + len(bits) - len(bits.lstrip(b"\0"))
    node.mask = bits.strip(b"\0")
    node.size = len(node.mask)
    node.space = None if whole.stream.memory is space else whole.stream.memory
    return node
