"""The bytes of a stream that no field covers."""

from __future__ import annotations

from collections.abc import Iterator

from formatkit.kaitai.reading import Span
from formatkit.kaitai.stream import Stream
from formatkit.memory.space import Memory
from formatkit.model.node import LazyNodes, Node
from formatkit.model.text import byte_count, plural

_MOST_LISTED = 12
_LONGEST_VALUE = 4096


def extent(root: Span, complete: bool) -> int:
    """The size of a root: the one given, else that of its sequence or, if `complete`, up to its last instance."""
    stream = root.stream
    if stream.length is not None:
        return stream.memory.present(stream.base, stream.length)
    placed = stream.placed if complete else []
    ends = [span.extent.stop - stream.base for span in placed if span.extent]
    if complete:
        _survey(stream)
        ends.append(max(stream.reached[1::2], default=-1) + 1 - stream.base)
    return max(len(root.extent), stream.memory.present(stream.base, max([0, *ends])))


def are_known(owner: Span) -> bool:
    """Whether the gaps of a field, or of the root, can be had with no further reading."""
    if (stream := _own_stream(owner)) is None:
        return True
    if stream.unsettled and not stream.unsettled.is_counted:
        return False
    is_surveyed = all(array.is_read for array in stream.scope.deferred if array.span.field.reaches_out)
    return is_surveyed and all(span.is_measured for span in stream.placed)


def gap_nodes(owner: Span, space: Memory, complete: bool) -> Iterator[Node]:
    """The gaps in the stream that a field, or the root, has to itself. `space` is that field's."""
    if (stream := _own_stream(owner)) is None:
        return
    _survey(stream)
    size = stream.memory.present(stream.base, stream.reach) if owner.parent else extent(owner, complete)
    with stream.reading.lock:
        covered = [range(stream.base, stream.base + stream.pos())]
    covered += (span.extent for span in stream.placed)
    covered += (range(first, last + 1) for first, last in zip(stream.reached[::2], stream.reached[1::2], strict=True))
    gaps = list(_uncovered(range(stream.base, stream.base + size), covered))
    memory = stream.memory

    def make(name: str, gap: range) -> Node:
        seen = memory.peek(gap.start, len(gap)) if complete and len(gap) <= _LONGEST_VALUE else None
        value = seen.data if seen and not seen.absent else None
        text = f"{byte_count(len(gap))} not decoded"
        own_space = None if memory is space else memory
        return Node(name, value, text=text, at=gap.start, size=len(gap), kind="gap", space=own_space)

    if len(gaps) <= _MOST_LISTED:
        yield from (make(f"_gap{index}", gap) for index, gap in enumerate(gaps))
        return
    listed = LazyNodes(len(gaps), lambda index: make(f"[{index}]", gaps[index]), damaged=())
    text = f"{byte_count(sum(map(len, gaps)))} not decoded, in {plural(len(gaps), 'place')}"
    yield Node("_gaps", text=text, kind="gap", children=[Node("places", kind="array", children=listed)])


def _own_stream(owner: Span) -> Stream | None:
    return owner.inner if owner.parent else owner.stream


def _survey(stream: Stream) -> None:
    """Elements that were put off may have instances anywhere."""
    for array in stream.scope.deferred:
        if array.span.field.reaches_out:
            array.survey()


def _uncovered(whole: range, covered: list[range]) -> Iterator[range]:
    position = whole.start
    for part in sorted(filter(None, covered), key=lambda part: part.start):
        if position < (start := min(part.start, whole.stop)):
            yield range(position, start)
        position = max(position, part.stop)
    if position < whole.stop:
        yield range(position, whole.stop)
