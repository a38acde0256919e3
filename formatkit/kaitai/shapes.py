"""Whether the elements of an array are all alike, by the spec and by the first of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from formatkit.kaitai.reading import Span
from formatkit.kaitai.schema import BY_NOTHING, BY_ROOT

_COMPARED = 16


def stride_of(array: Span) -> int:
    """The bits from each later element to the next; 0 unless that is sure to be one number."""
    assert array.items
    sample = array.items[-1]
    # The first may follow loose bits, and so be padded differently.
    strides = {
        later.end - earlier.end for earlier, later in pairwise(array.items[-_COMPARED:]) if earlier.end and later.end
    }
    if len(strides) != 1 or sample.notes.tail or not _is_alike(sample, sample, 0, only_in_size=True):
        return 0
    return strides.pop()


def is_uniform(array: Span) -> bool:
    """Whether every element has the same fields in the same places, and none has a `process`."""
    assert array.items
    first, last = array.items[0], array.items[-1]
    # A file that is cut in its last element leaves the others alike.
    rest = array.notes.rest
    damaged = array.notes.damaged_items - ({rest.known - 1} if rest else set())
    if damaged or array.notes.finding or not _is_alike(last, last, 0, only_in_size=False):
        return False
    stride = stride_of(array)
    return stride > 0 and _layout(first) == _layout(last) and array.items[1].start - first.start == stride


def is_sure(array: Span) -> bool:
    """Whether nothing can be wrong with an element whose bytes are there."""
    assert array.items
    return is_uniform(array) and not any(map(_may_fail, parts_of(array.items[-1])))


def parts_of(span: Span) -> Iterator[Span]:
    """A span, and all that its sequence has read."""
    yield span
    below = (span.record.fields.values() if span.record else span.items) or ()
    for part in below:
        if part.index is not None or not (part.field.positioned or part.field.computed):
            yield from parts_of(part)


def bit_address(span: Span) -> int:
    return 8 * span.stream.base + span.start


def _may_fail(span: Span) -> bool:
    return bool(
        span.field.check or span.field.type_name in ("str", "strz") or (span.record and span.record.type.instances)
    )


def _layout(element: Span) -> list[tuple[str, int]]:
    return [(part.field.name, bit_address(part) - bit_address(element)) for part in parts_of(element)]


def _is_alike(element: Span, span: Span, level: int, only_in_size: bool) -> bool:
    """For one item of a field that lies `level` structures below the array's."""
    field = span.field
    if field.sized and not _is_steady(element, span, field.size_by, level):
        return False
    if field.sized and only_in_size:
        return True
    if field.process or not _is_steady(element, span, field.type_by, level):
        return False
    if span.record is None:
        return True
    for member in span.record.type.seq:
        if not _is_steady(element, span, member.count_by, level + 1, holder=True):
            return False
        # The elements of an inner array are alike if one is.
        if (part := span.record.fields.get(member.name)) and (part.items is None or part.items):
            item = part.items[0] if part.items else part
            if not _is_alike(element, item, level + 1, only_in_size) or (part.notes.rest and not only_in_size):
                return False
    return True


def _is_steady(element: Span, span: Span, decided_by: int, level: int, holder: bool = False) -> bool:
    """Whether what decides lies outside the element. The field is the span's own or, if it is the `holder`, in it."""
    if decided_by != BY_ROOT:
        return decided_by == BY_NOTHING or decided_by >= level
    # An imported type is the root of its own fields.
    record = next(part.record for part in span.lineage() if part.record and (holder or part is not span))
    root = getattr(record.object._root, "_record", None)
    return root is not None and element not in root.span.lineage()
