"""Runs any generated parser on memory, and gives what it read as Nodes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from formatkit.errors import UsageError
from formatkit.kaitai.instances import read_pending
from formatkit.kaitai.reading import Processes, Reading, Span
from formatkit.kaitai.schema import FieldSpec, Schema
from formatkit.kaitai.stream import Stream
from formatkit.kaitai.tree import Tree
from formatkit.limits import DEEPEST, Limits
from formatkit.memory.space import Memory
from formatkit.model.node import Node
from formatkit.progress import Progress, no_progress

EAGER_FIELDS = 20_000
"""So many are read before any array is put off. A small file is thus read whole, and all its damage known."""

_GRACE_FACTOR = 9
_FRAMES_A_LEVEL = 8


def parse(
    module: ModuleType,
    memory: Memory,
    at: int,
    *,
    size: int | None = None,
    params: Mapping[str, Any] | None = None,
    name: str | None = None,
    limits: Limits | None = None,
    lazy: bool = False,
    processes: Processes | None = None,
    progress: Progress = no_progress,
    explain: Callable[[Node], None] | None = None,
    keep_open: Callable[[object], None] | None = None,
) -> Node:
    """The tree that a module from `formatkit compile` reads at an address.

    Bad data raises nothing: the tree holds all that was read, and a finding on the field that failed.
    The spec's positions count from `at`, and its stream ends after `size` bytes. A parameter of type
    `io` need not be given: it is the whole address space, for following pointers.

    With `lazy`, an element of a big array is read only when it is asked for. Give `Input.keep_open_for` as `keep_open`,
    so that the tree may outlive its input. `processes` gives each custom `process` by name, as a function of the stored
    bytes and then the spec's arguments.

    `explain` is given the node of each field as it is made, and may change it. It spares a walk over a big tree.
    """
    root = read(
        Schema(module), memory, at, size, params or {}, limits or Limits(), lazy, processes or {}, progress, keep_open
    )
    return Tree(root, explain=explain).root(name)


def read(
    schema: Schema,
    memory: Memory,
    at: int,
    size: int | None,
    params: Mapping[str, Any],
    limits: Limits,
    lazy: bool,
    processes: Processes,
    progress: Progress,
    keep_open: Callable[[object], None] | None,
    is_patient: bool = False,
) -> Span:
    """Run a parser and all its instances. Returns the span of the root.

    Where no plugin looks for damage in its own way, `is_patient` has a middling file read whole.
    """
    # Parsers, and all that goes through their trees, recurse.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_A_LEVEL * min(limits.depth, DEEPEST)))
    # A watch is to see every load, once.
    eager_steps = EAGER_FIELDS if lazy and not (memory.watches and memory.eager_when_watched) else None
    reading = Reading(schema, limits, eager_steps, processes, progress)
    reading.scope.grace = _GRACE_FACTOR * EAGER_FIELDS if is_patient else 0
    stream = Stream(reading, memory, at, size)
    root = reading.current = Span(FieldSpec(schema.id), None, stream)
    parser = schema.root_class(*_arguments(schema, params, Stream(reading, memory, 0, None)), stream)
    with memory.decoding(lambda: reading.current.path):
        try:
            parser._read()
        except Exception as error:
            reading.fail(error, root)
        stream.finish(root)
        read_pending(reading)
    reading.is_running = False
    if keep_open and reading.reads_later:
        keep_open(reading)
    return root


def _arguments(schema: Schema, params: Mapping[str, Any], address_space: Stream) -> list[Any]:
    given = {param.name: address_space for param in schema.root.params if param.type == "io"} | dict(params)
    names = [param.name for param in schema.root.params]
    if set(given) != set(names):
        wanted, got = (", ".join(some) or "none" for some in (names, given))
        raise UsageError(f"the parameters of {schema.id} are {wanted}, not {got}")
    return [given[name] for name in names]
