"""What one run of a parser read: where each field lies, and what went wrong."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

from formatkit.errors import LimitError
from formatkit.kaitai.failures import finding_for, is_meaningless
from formatkit.kaitai.schema import FieldSpec, Schema, TypeSpec, python_name
from formatkit.limits import Limits
from formatkit.memory.space import Memory
from formatkit.model.finding import Finding
from formatkit.model.node import join_path

if TYPE_CHECKING:
    from formatkit.kaitai.stream import Stream

_BLOCK_SHIFT = 4
_PAGE_SHIFT = 12
_STEPS_A_BLOCK = 512
_STEPS_A_PAGE = 4096
_BYTES_A_STEP = 256
_FREE_SHARE_OF_COUNT = 200


class Span:
    """The bits [start, end) of `stream` that a field, or its element `index`, was read from.

    `end` is None until it has been read. `little` is the order of its last bytes or bits. `record` is
    the structure that it holds, and `inner` its substream. The elements of an array are its `numbers`,
    which were read at once, and then its `items`. `resume` was being read when this one began.
    """

    __slots__ = (
        "depth", "end", "field", "index", "inner", "items", "little",
        "numbers", "parent", "record", "resume", "start", "stream",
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
        self.numbers: array[Any] | None = None
        self.items: list[Span] | None = None
        self.resume: Span = stream.reading.current if parent else self

    @property
    def extent(self) -> range:
        """The addresses of the bytes that hold any of its bits."""
        base = self.stream.base
        return range(base + self.start // 8, base + (max(self.start, self.end or 0) + 7) // 8)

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


class Record:
    """One object of a generated class: the span that holds it, and those of its fields."""

    __slots__ = ("fields", "object", "span", "type")

    def __init__(self, object: Any, type: TypeSpec, span: Span) -> None:
        self.object = object
        self.type = type
        self.span = span
        self.fields: dict[str, Span] = {}

    def mask(self, mask: int | str) -> int:
        """The mask of a `-bits`: a number, or a name in this object or the root. 0 if it has no value."""
        if isinstance(mask, int):
            return mask
        owner = self.object if mask in self.type.names else self.object._root
        try:
            return int(getattr(owner, python_name(mask)))
        except Exception:
            return 0


class Budget:
    """Keeps the work in proportion to the bytes that it covers.

    Empty elements, and instances that read the same bytes again and again, would let a tiny input ask
    for any amount of time and memory. Each field is a step, and steps are earned by reaching new bytes.
    """

    def __init__(self, limits: Limits) -> None:
        self.steps = 0
        self.allowed = min(limits.count, max(_STEPS_A_BLOCK, limits.count // _FREE_SHARE_OF_COUNT))
        self.exhausted = False
        self._most = limits.count
        self._blocks: set[int] = set()
        self._pages: set[int] = set()

    def earn(self, address: int, size: int) -> None:
        if (block := address >> _BLOCK_SHIFT) not in self._blocks:
            self._blocks.add(block)
            self.allowed = min(self._most, self.allowed + _STEPS_A_BLOCK)
        if size >= _BYTES_A_STEP:
            known = len(self._pages)
            self._pages.update(range(address >> _PAGE_SHIFT, (address + size) >> _PAGE_SHIFT))
            self.allowed = min(self._most, self.allowed + _STEPS_A_PAGE * (len(self._pages) - known))
            self.spend_on(size)

    def spend_on(self, size: int) -> None:
        self.steps += size // _BYTES_A_STEP

    def refusal(self, address: int) -> LimitError:
        self.exhausted = True
        why = "the limit" if self.allowed == self._most else "far more than the bytes that they cover can hold"
        advice = "if no count or offset is wrong, raise --max-count"
        return LimitError(f"stopped after {self.allowed:,} fields, {why}; {advice}", address)


class Reading:
    """`current` is the innermost field being read.

    `pending` are the records whose instances are still to be read, and `placed` each stream's instances
    with a position. `broken` are the fields that an error cut short. `damaged` has each field with a
    finding in or below it and, for an array, the elements concerned. `spaces` gives the field whose
    `process` made each space. `is_optional` is set once only instances are left, which Kaitai reads when they are asked
    for: a spec may have some that suit only certain records.
    """

    current: Span

    def __init__(self, schema: Schema, limits: Limits) -> None:
        self.schema = schema
        self.limits = limits
        self.budget = Budget(limits)
        self.pending: list[Record] = []
        self.findings: dict[Span, Finding] = {}
        self.damaged: dict[Span, set[int]] = {}
        self.broken: set[Span] = set()
        self.placed: dict[Stream, list[Span]] = {}
        self.texts: dict[Record, str] = {}
        self.processes = False
        self.spaces: dict[Memory, Span] = {}
        self.inflated = 0
        self.is_optional = False
        self._excused = 0

    def fail(self, error: Exception, resume: Span) -> None:
        """Put an error on the field being read, and close the fields that were begun since `resume`."""
        failed = self.current
        self.unwind(resume)
        self.report(failed, self._in_input(finding_for(error, failed.extent, follows=self.has_failed), failed))
        if self.is_optional and is_meaningless(error, failed.field.computed):
            self.excuse(failed)

    def excuse(self, span: Span) -> None:
        """Make a warning of the error of an instance that has no meaning for its record."""
        if (finding := self.findings.get(span)) and finding.severity == "error":
            self.findings[span] = replace(finding, severity="warning", message=f"no value here: {finding.message}")
            self._excused += 1

    @property
    def has_failed(self) -> bool:
        return len(self.findings) > self._excused

    def unwind(self, resume: Span) -> None:
        self.broken.add(resume)
        while (span := self.current) is not resume:
            self.broken.add(span)
            span.stream.finish(span)
            self.current = span.resume

    def report(self, span: Span, finding: Finding) -> None:
        self.findings.setdefault(span, finding)
        for part in span.lineage():
            self.damaged.setdefault(part, set())
            if part.parent and part.index is not None:
                self.damaged.setdefault(part.parent, set()).add(part.index)

    def reaches(self, array: Span) -> list[tuple[range, int]]:
        """The extent of each instance below an array, with the index of its element. Ask once all is read."""
        return self._reaches.get(array, [])

    def _in_input(self, finding: Finding, span: Span) -> Finding:
        """A finding's damage is in the input, so for processed bytes it is the field that they came from."""
        if (space := span.stream.memory) not in self.spaces:
            return finding
        while span.stream.memory in self.spaces:
            span = self.spaces[span.stream.memory]
        size = span.stream.position - span.start // 8 if span.end is None else len(span.extent)
        message = f"{finding.message} (in {space.name})"
        return replace(finding, message=message, damage_at=span.extent.start, damage_size=size)

    @cached_property
    def _reaches(self) -> dict[Span, list[tuple[range, int]]]:
        reaches: dict[Span, list[tuple[range, int]]] = {}
        for instance in (span for spans in self.placed.values() for span in spans):
            extent = instance.extent
            for part in instance.lineage():
                if part.parent and part.index is not None:
                    reaches.setdefault(part.parent, []).append((extent, part.index))
        return reaches
