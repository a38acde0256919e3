"""Runs any generated parser on memory, and gives what it read as Nodes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from formatkit.errors import UsageError
from formatkit.kaitai.failures import is_absence
from formatkit.kaitai.reading import Reading, Record, Span
from formatkit.kaitai.schema import FieldSpec, Schema
from formatkit.kaitai.stream import Stream
from formatkit.kaitai.tree import Tree
from formatkit.limits import DEEPEST, Limits
from formatkit.memory.space import Memory
from formatkit.model.node import Node

_FRAMES_A_LEVEL = 5


def parse(
    module: ModuleType,
    memory: Memory,
    at: int,
    *,
    size: int | None = None,
    params: Mapping[str, Any] | None = None,
    name: str | None = None,
    limits: Limits | None = None,
    explain: Callable[[Node], None] | None = None,
) -> Node:
    """The tree that a module from `formatkit compile` reads at an address.

    Bad data raises nothing: the tree holds all that was read, and a finding on the field that failed.
    The spec's positions count from `at`, and its stream ends after `size` bytes. A parameter of type
    `io` need not be given: it is the whole address space, for following pointers.

    `explain` is given the node of each field as it is made, and may change it. It spares a walk over a big tree.
    """
    root = read(Schema(module), memory, at, size, params or {}, limits or Limits())
    return Tree(root, explain=explain).root(name)


def read(schema: Schema, memory: Memory, at: int, size: int | None, params: Mapping[str, Any], limits: Limits) -> Span:
    """Run a parser and all its instances. Returns the span of the root."""
    # Parsers, and all that goes through their trees, recurse.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_A_LEVEL * min(limits.depth, DEEPEST)))
    reading = Reading(schema, limits)
    stream = Stream(reading, memory, at, size)
    root = reading.current = Span(FieldSpec(schema.id), None, stream)
    parser = schema.root_class(*_arguments(schema, params, Stream(reading, memory, 0, None)), stream)
    with memory.decoding(lambda: reading.current.path):
        try:
            parser._read()
        except Exception as error:
            reading.fail(error, root)
        stream.finish(root)
        reading.is_optional = True
        for record in reading.pending:  # Instances add to the list as it is gone through.
            if reading.budget.exhausted:
                break
            if twin := _enclosing_twin(record):
                reading.texts[record] = f"same as {twin.span.path or 'the root'}"
                continue
            _read_instances(reading, record)
            if record.type.has_text:
                _read_text(reading, record)
    return root


def _arguments(schema: Schema, params: Mapping[str, Any], address_space: Stream) -> list[Any]:
    given = {param.name: address_space for param in schema.root.params if param.type == "io"} | dict(params)
    names = [param.name for param in schema.root.params]
    if set(given) != set(names):
        wanted, got = (", ".join(some) or "none" for some in (names, given))
        raise UsageError(f"the parameters of {schema.id} are {wanted}, not {got}")
    return [given[name] for name in names]


def _enclosing_twin(record: Record) -> Record | None:
    """The same structure further up the tree, if offsets have led in a circle."""
    if not record.type.follows_offsets:
        return None
    place = _identity(record)
    enclosing = (span.record for span in record.span.lineage() if span.record and span.record is not record)
    return next((outer for outer in enclosing if outer.type is record.type and _identity(outer) == place), None)


def _identity(record: Record) -> tuple[object, ...]:
    span, params = record.span, [getattr(record.object, param.attribute) for param in record.type.params]
    return span.stream.memory, 8 * span.stream.base + span.start, span.inner and span.inner.length, params


def _read_instances(reading: Reading, record: Record) -> None:
    broken = record.span in reading.broken
    reading.current = record.span
    misspelt = []
    for field in record.type.instances:
        # The offsets in a broken structure are not worth following.
        if field.hidden or field.name in record.fields or (broken and field.positioned) or reading.budget.exhausted:
            continue
        try:
            getattr(record.object, field.attribute)
        except Exception as error:
            _fail_instance(reading, record, field, error, broken)
            if isinstance(error, UnicodeDecodeError) and field.name in record.fields:
                misspelt.append(record.fields[field.name])
    # A spec may offer the same bytes in several encodings, of which only one is right.
    for span in misspelt:
        twins = (
            other for other in record.fields.values() if (other.stream, other.extent) == (span.stream, span.extent)
        )
        if any(other not in reading.damaged for other in twins):
            reading.excuse(span)


def _fail_instance(reading: Reading, record: Record, field: FieldSpec, error: Exception, broken: bool) -> None:
    if reading.current is record.span:
        if broken or (reading.has_failed and is_absence(error)):
            return
        span = reading.current = record.fields[field.name] = Span(field, record.span, record.span.stream)
        span.start = span.end = record.span.start
    reading.fail(error, record.span)


def _read_text(reading: Reading, record: Record) -> None:
    """A `to-string` only adds to the tree, so one that fails is left out."""
    try:
        reading.texts[record] = str(record.object)
    except Exception as error:
        if reading.current is not record.span:
            reading.fail(error, record.span)
