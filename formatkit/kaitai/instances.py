"""Reads the instances of what a parser has read, which Kaitai itself leaves until they are asked for."""

from __future__ import annotations

from formatkit.kaitai.failures import is_absence
from formatkit.kaitai.reading import Reading, Record, Span
from formatkit.kaitai.schema import FieldSpec


def read_pending(reading: Reading) -> None:
    """Finish the present scope."""
    scope = reading.scope
    scope.is_optional = True
    for record in scope.pending:  # Instances add to the list as it is gone through.
        if scope.budget.exhausted:
            break
        if twin := _enclosing_twin(record):
            record.text = f"same as {twin.span.path or 'the root'}"
            continue
        _read_instances(reading, record)
        if record.type.has_text:
            _read_text(reading, record)
    for instance in scope.placed:
        _register(reading, instance)
    scope.pending, scope.placed = [], []


def _register(reading: Reading, instance: Span) -> None:
    """Tell its stream, and the arrays above it, where an instance lies. What outlives the scope must not hold it."""
    is_kept, is_news = True, True
    for part in instance.lineage():
        if part.parent is None or part.index is None:
            continue
        if reader := part.reader:
            is_kept = False
            is_news = is_news and reader.note_reach(part.index, instance.extent)
        elif is_kept:
            part.parent.note().reaches.append((instance, part.index))
    stream = instance.stream
    if stream.scope is reading.scope:
        stream.placed.append(instance)
    elif is_news and (extent := instance.extent):
        stream.reached.extend((extent[0], extent[-1]))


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
    broken = record.span.notes.broken
    reading.current = record.span
    budget = reading.scope.budget
    misspelt = []
    for field in record.type.instances:
        # The offsets in a broken structure are not worth following.
        if field.hidden or field.name in record.fields or (broken and field.positioned) or budget.exhausted:
            continue
        try:
            getattr(record.object, field.attribute)
        except Exception as error:
            _fail_instance(reading, record, field, error, broken)
            if isinstance(error, UnicodeDecodeError) and field.name in record.fields:
                misspelt.append(record.fields[field.name])
    # A spec may offer the same bytes in several encodings, of which only one is right.
    for span in misspelt:
        beside = (other for other in record.fields.values() if (other.stream, other.start) == (span.stream, span.start))
        twins = (other for other in beside if other.extent == span.extent)
        if any(not other.notes.damaged for other in twins):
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
        record.text = str(record.object)
    except Exception as error:
        if reading.current is not record.span:
            reading.fail(error, record.span)
