"""What one run of a parser read: where each field lies, and what went wrong."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

from formatkit.kaitai.budget import Budget
from formatkit.kaitai.failures import StoppedError, finding_for, is_meaningless
from formatkit.kaitai.schema import FieldSpec, Schema, TypeSpec, python_name
from formatkit.limits import Limits
from formatkit.memory.space import Memory
from formatkit.model.finding import Finding
from formatkit.model.node import join_path
from formatkit.progress import Progress

if TYPE_CHECKING:
    from formatkit.kaitai.deferred import Deferred
    from formatkit.kaitai.numbers import NumberArray
    from formatkit.kaitai.stream import Stream

Processes = Mapping[str, Callable[..., bytes]]
"""Each custom `process` by name, as a function of the stored bytes and then the spec's arguments."""


class Notes:
    """What only a few spans have.

    A span is `broken` if an error cut it short, and `damaged` if there is a finding in or below it. An array's
    `damaged_items` are the elements concerned, and its `reaches` the instances below it, each with its element's index.
    `rest` reads the elements that an array has put off, and `unread` are all such at or below the span. Where the span
    ends with an array whose end is not yet known, that is its `tail`.
    """

    __slots__ = ("broken", "damaged", "damaged_items", "finding", "reaches", "rest", "tail", "unread")

    def __init__(self) -> None:
        self.finding: Finding | None = None
        self.broken = False
        self.damaged = False
        self.damaged_items: set[int] = set()
        self.reaches: list[tuple[Span, int]] = []
        self.rest: Deferred | None = None
        self.tail: Deferred | None = None
        self.unread: list[Deferred] = []


NO_NOTES = Notes()


class Span:
    """The bits [start, end) of `stream` that a field, or its element `index`, was read from.

    `end` is None until it has been read. `little` is the order of its last bytes or bits. `record` is
    the structure that it holds, and `inner` its substream. The elements of an array are its `numbers`,
    which have no spans, and then its `items`. `resume` was being read when this one began.
    """

    __slots__ = (
        "depth", "end", "field", "index", "inner", "items", "little",
        "notes", "numbers", "parent", "record", "resume", "start", "stream",
    )  # fmt: skip

    def __init__(self, field: FieldSpec, parent: Span | None, stream: Stream, index: int | None = None) -> None:
        self.field = field
        self.parent = parent
        self.stream = stream
        self.index = index
        self.depth: int = parent.depth + 1 if parent else 0
        self.start: int = 8 * stream.position - stream.bits_left
        self.end: int | None = None
        self.little = False
        self.record: Record | None = None
        self.inner: Stream | None = None
        self.numbers: NumberArray | None = None
        self.items: list[Span] | None = None
        self.notes = NO_NOTES
        self.resume: Span = stream.reading.current if parent else self

    def note(self) -> Notes:
        """Its notes, for writing."""
        if self.notes is NO_NOTES:
            self.notes = Notes()
        return self.notes

    @property
    def is_measured(self) -> bool:
        """Whether `extent` need read nothing."""
        return self.notes.tail is None or self.notes.tail.is_counted

    @property
    def extent(self) -> range:
        """The addresses of the bytes that hold any of its bits."""
        if tail := self.notes.tail:
            self.end = tail.end.bit
        base = self.stream.base
        return range(base + self.start // 8, base + (max(self.start, self.end or 0) + 7) // 8)

    @property
    def address(self) -> int:
        return self.stream.base + self.start // 8

    @property
    def name(self) -> str:
        return self.field.name if self.index is None else f"[{self.index}]"

    @property
    def path(self) -> str:
        return reduce(join_path, reversed([span.name for span in self.lineage() if span.parent]), "")

    def lineage(self) -> Iterator[Span]:
        """This span, then its parent, and so on up to the root."""
        span: Span | None = self
        while span:
            yield span
            span = span.parent

    @property
    def reader(self) -> Deferred | None:
        """What read it, if it is an element that was put off."""
        if self.index is None or self.parent is None or self.index < len(self.parent.items or ()):
            return None
        return self.parent.notes.rest


class Record:
    """One object of a generated class: the span that holds it, those of its fields, and its `to-string`."""

    __slots__ = ("fields", "object", "span", "text", "type")

    def __init__(self, object: Any, type: TypeSpec, span: Span) -> None:
        self.object = object
        self.type = type
        self.span = span
        self.fields: dict[str, Span] = {}
        self.text: str | None = None

    def mask(self, mask: int | str) -> int:
        """The mask of a `-bits`: a number, or a name in this object or the root. 0 if it has no value."""
        if isinstance(mask, int):
            return mask
        owner = self.object if mask in self.type.names else self.object._root
        try:
            return int(getattr(owner, python_name(mask)))
        except Exception:
            return 0


class ProcessedSpace(Memory):
    """The bytes that the `process` of the field `maker` made, which have no address in the input."""

    def __init__(self, maker: Span, data: bytes) -> None:
        outer = maker.stream.memory
        super().__init__(outer.endian, outer.word_size, f"{maker.path} after {maker.field.process_name}")
        self.map_bytes(0, data)
        self.maker = maker


class Scope:
    """What is read in one go, and kept or dropped as one: the root, or an element that was put off.

    Arrays are put off once the budget has taken `eager_until` steps, but for one that can be finished within `grace`
    more. `pending` are the records whose instances are
    still to be read, `placed` the instances with a position, and `deferred` the arrays that were put off.
    `is_optional` is set once only instances are left, which Kaitai reads when they are asked for: a spec may have
    some that suit only certain records. `failures` counts the errors, and `inflated` the bytes that zlib gave.
    """

    __slots__ = (
        "budget",
        "deferred",
        "eager_until",
        "failures",
        "grace",
        "inflated",
        "is_optional",
        "pending",
        "placed",
    )

    def __init__(self, budget: Budget, eager_steps: int | None, is_optional: bool = False, failures: int = 0) -> None:
        self.budget = budget
        self.eager_until = sys.maxsize if eager_steps is None else budget.steps + eager_steps
        self.grace = 0
        self.is_optional = is_optional
        self.failures = failures
        self.inflated = 0
        self.pending: list[Record] = []
        self.placed: list[Span] = []
        self.deferred: list[Deferred] = []

    @property
    def overdrawn(self) -> int:
        return self.budget.steps - self.eager_until


class Reading:
    """`current` is the innermost field being read, and `scope` what it is part of.

    An element that was put off is read later, by whichever thread asks for it and holds `lock`. `is_running` says
    that a parser is at work, so that it is one of its expressions that asks. `reads_later` says that there is
    any such element, so that the memory must stay open.
    """

    current: Span

    def __init__(
        self, schema: Schema, limits: Limits, eager_steps: int | None, processes: Processes, progress: Progress
    ) -> None:
        self.schema = schema
        self.limits = limits
        self.processes = processes
        self.progress = progress
        self.is_lazy = eager_steps is not None
        self.scope = Scope(Budget(limits), eager_steps)
        self.lock = threading.RLock()
        self.is_running = True
        self.is_skimming = False
        self.has_processed = False
        self.reads_later = False

    def fail(self, error: Exception, resume: Span) -> None:
        """Put an error on the field being read, and close the fields that were begun since `resume`."""
        failed = self.current
        self.unwind(resume)
        if isinstance(error, StoppedError):
            self.scope.failures += 1
            return
        self.report(failed, _in_input(finding_for(error, failed.extent, follows=self.has_failed), failed))
        if self.scope.is_optional and is_meaningless(error, failed.field.computed):
            self.excuse(failed)

    def excuse(self, span: Span) -> None:
        """Make a warning of the error of an instance that has no meaning for its record."""
        if (finding := span.notes.finding) and finding.severity == "error":
            span.notes.finding = replace(finding, severity="warning", message=f"no value here: {finding.message}")
            self.scope.failures -= 1

    @property
    def has_failed(self) -> bool:
        return self.scope.failures > 0

    def unwind(self, resume: Span) -> None:
        resume.note().broken = True
        while (span := self.current) is not resume:
            span.note().broken = True
            span.stream.finish(span)
            self.current = span.resume

    def report(self, span: Span, finding: Finding) -> None:
        if span.notes.finding is None:
            span.note().finding = finding
            self.scope.failures += 1
        for part in span.lineage():
            part.note().damaged = True
            if part.parent and part.index is not None:
                part.parent.note().damaged_items.add(part.index)


def _in_input(finding: Finding, span: Span) -> Finding:
    """A finding's damage is in the input, so for processed bytes it is the field that they came from."""
    if not isinstance(space := span.stream.memory, ProcessedSpace):
        return finding
    while isinstance(span.stream.memory, ProcessedSpace):
        span = span.stream.memory.maker
    size = span.stream.position - span.start // 8 if span.end is None else len(span.extent)
    message = f"{finding.message} (in {space.name})"
    return replace(finding, message=message, damage_at=span.address, damage_size=size)
