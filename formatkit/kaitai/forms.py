"""A numpy form for an array whose elements are all alike, so that its table needs no parser.

The spec says that they are alike, and one element, as the parser read it, says where each field lies. So the form can't
disagree with the parser about byte order, padding or which case of a switch applies.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from kaitaistruct import KaitaiStream

from formatkit.kaitai.deferred import Deferred
from formatkit.kaitai.reading import Span
from formatkit.kaitai.shapes import bit_address, is_uniform, parts_of
from formatkit.lazy import numpy as np
from formatkit.model.array_table import LONGEST_CELL
from formatkit.model.cells import Cells, Floats, Labels, Numbers
from formatkit.model.node import ADDRESSES, join_path

if TYPE_CHECKING:
    from numpy.typing import NDArray

_WORD_SIZES = (1, 2, 4, 8)
_WORD_BYTES = 8
_MOST_BYTES = 8 << 20
_MOST_TRIED = 256


class _Field(NamedTuple):
    """A plain field of the element that the parser read, with its `value` there. `offset` and `width` are in bits."""

    path: str
    span: Span
    value: Any
    offset: int
    width: int


class _Records(NamedTuple):
    """`length` elements in `data`, of which the first starts at bit `skew`."""

    data: NDArray[np.uint8]
    length: int
    skew: int
    stride: int

    def raw(self, offset: int, size: int, dtype: str) -> NDArray[Any]:
        """The `size` bytes of each element that start with the one which has the bit at `offset`."""
        first = self.skew + offset
        if self.stride % 8 == 0:
            return np.ndarray((self.length,), dtype, self.data, first // 8, (self.stride // 8,))
        starts = (first + np.arange(self.length) * self.stride) // 8
        gathered: NDArray[Any] = self.data[starts[:, None] + np.arange(size)]
        return gathered.view(dtype).ravel()

    def skipped(self, offset: int) -> Any:
        """For each element, the bits of its first byte that come before a field."""
        first = self.skew + offset
        if self.stride % 8 == 0:
            return np.uint64(first % 8)
        return ((first + np.arange(self.length) * self.stride) % 8).astype(np.uint64)


def cells(span: Span, rows: range) -> tuple[int, Mapping[str, Callable[[], Cells]]]:
    """As `LazyNodes.cells`."""
    if span.numbers is not None:
        return _of_numbers(span, range(rows.start, min(rows.stop, len(span.numbers))))
    rest = span.notes.rest
    if not (rest and rest.stride and rest.is_counted and span.items and is_uniform(span)):
        return 0, {}
    fields = list(_fields(span.items[0], rest.head[0], "", bit_address(span.items[0])))
    whole = rest.known - (rest.known - 1 in span.notes.damaged_items)
    rows = range(rows.start, min(rows.stop, whole, rows.start + max(1, 8 * _MOST_BYTES // rest.stride)))
    checks = {part.field.check for part in parts_of(span.items[0]) if part.record or part.items is not None}
    if not rows or checks - {None} or not all(map(_is_readable, fields)):
        return 0, {}
    first = bit_address(span.items[0]) + rows.start * rest.stride
    size = (first % 8 + (len(rows) - 1) * rest.stride + _bits_of(span.items[0]) + 7) // 8
    # A bit field is taken from a whole word, which may reach past the last element.
    data = np.frombuffer(span.stream.memory.read(first // 8, size) + bytes(2 * _WORD_BYTES), np.uint8)
    records = _Records(data, len(rows), first % 8, rest.stride)
    columns = {field.path: cache(partial(_column, records, field)) for field in fields}
    if not all(_is_sound(rest, rows, field, columns[field.path]) for field in fields):
        return 0, {}
    return len(rows), {**columns, ADDRESSES: partial(_addresses, first, rest.stride, len(rows))}


def _of_numbers(span: Span, rows: range) -> tuple[int, Mapping[str, Callable[[], Cells]]]:
    assert span.numbers is not None
    # A parser from 0.1.0 does not say which enum its numbers are of.
    if not rows or (span.numbers.enum and not span.field.enum):
        return 0, {}
    numbers, width = np.asarray(span.numbers.raw(rows.start, rows.stop)), 8 * span.numbers.itemsize
    first = 8 * span.address + rows.start * width
    return len(rows), {"": partial(_as_cells, numbers, span), ADDRESSES: partial(_addresses, first, width, len(rows))}


def _addresses(first: int, stride: int, count: int) -> Cells:
    steps = np.arange(count, dtype=np.uint64)
    if stride % 8 == 0:
        return Numbers(steps * (stride // 8) + first // 8)
    return Numbers((steps * stride + first % 8) // 8 + first // 8)


def _bits_of(span: Span) -> int:
    return (span.end or 0) - span.start


def _fields(span: Span, value: Any, path: str, origin: int) -> Iterator[_Field]:
    if span.record is None:
        if span.items is None and value is not None and _bits_of(span):
            yield _Field(path, span, value, bit_address(span) - origin, _bits_of(span))
        return
    for field in span.record.type.seq:
        if part := span.record.fields.get(field.name):
            member = getattr(span.record.object, field.attribute, None)
            yield from _fields(part, member, join_path(path, field.name), origin)


def _is_readable(field: _Field) -> bool:
    spec = field.span.field
    if isinstance(field.value, int | float):
        # A switch names no type, and may be given a size that its number does not fill.
        return spec.check != "other" and spec.type_name is not None and field.width <= 8 * _WORD_BYTES
    is_short = isinstance(field.value, bytes) and len(field.value) <= LONGEST_CELL
    return spec.check in (None, "set") and (is_short or spec.text is not None)


def _is_sound(rest: Deferred, rows: range, field: _Field, column: Callable[[], Numbers | Labels]) -> bool:
    """Whether the field is right in every row. The parser judges that, in a row for each value that could be wrong."""
    spec = field.span.field
    if not (spec.check or spec.text):
        return True
    try:
        cells = column()
    except UnicodeDecodeError:
        return False
    if not spec.check:
        return True
    keys = cells.numbers if isinstance(cells, Numbers) else cells.keys
    tried = [keys.argmin(), keys.argmax()] if spec.check == "range" else np.unique(keys, return_index=True)[1]
    indexes = [rows[position] for position in tried[: _MOST_TRIED + 1] if rows[position] >= len(rest.head)]
    return len(tried) <= _MOST_TRIED and not any(rest.element(index).span.notes.damaged for index in indexes)


def _column(records: _Records, field: _Field) -> Numbers | Labels:
    spec, size = field.span.field, field.width // 8
    if isinstance(field.value, bytes | str):
        distinct, keys = np.unique(records.raw(field.offset, size, f"V{size}"), return_inverse=True)
        return Labels(keys, list(map(partial(_text, spec.text), distinct.tolist())))
    if (type_name := spec.type_name or "")[:1] == "b":
        bits = _bits(records, field)
        return Numbers(bits.astype(np.bool_)) if isinstance(field.value, bool) else _as_cells(bits, field.span)
    order = "<" if field.span.little else ">"
    numbers = records.raw(field.offset, size, f"{order}{type_name[0].replace('s', 'i')}{size}")
    return _as_cells(numbers.astype(numbers.dtype.newbyteorder("=")), field.span)


def _bits(records: _Records, field: _Field) -> NDArray[Any]:
    skipped, little = records.skipped(field.offset), field.span.little
    size = next((size for size in _WORD_SIZES if 8 * size >= int(skipped.max()) + field.width), _WORD_BYTES)
    words = records.raw(field.offset, size, f"{'<' if little else '>'}u{size}")
    skipped = skipped.astype(f"u{size}")
    words = words >> skipped if little else words << skipped
    if int(skipped.max()) + field.width > 8 * size:
        last = records.raw(field.offset + 8 * size, 1, "u1").astype(words.dtype)
        words |= last << (8 * size - skipped) if little else last >> (8 - skipped)
    bits: NDArray[Any] = words & ((1 << field.width) - 1) if little else words >> (8 * size - field.width)
    return bits


def _as_cells(numbers: NDArray[Any], span: Span) -> Numbers | Labels:
    if numbers.dtype.kind == "f":
        return Floats(numbers)
    if not span.field.enum:
        return Numbers(numbers)
    holder, schema = next(part.record for part in span.lineage() if part.record), span.stream.reading.schema
    return Labels(numbers, schema.namer(schema.enum(span.field.enum, type(holder.object))))


def _text(text: tuple[str, int | None, int | None, bool] | None, data: bytes) -> str:
    """As the compiler's code for a string of a given size. Other bytes are their hex digits."""
    if text is None:
        return data.hex()
    encoding, pad, terminator, is_included = text
    data = data if pad is None else KaitaiStream.bytes_strip_right(data, pad)
    return (data if terminator is None else KaitaiStream.bytes_terminate(data, terminator, is_included)).decode(
        encoding
    )
