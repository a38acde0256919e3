"""A dump as a tree, rows, places or a description."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from formatkit import (
    BadDataError,
    Description,
    Finding,
    Input,
    InputError,
    Labels,
    Node,
    Numbers,
    Options,
    Place,
    Table,
    UnavailableError,
    UsageError,
    byte_count,
    plural,
)
from formatkit.lazy import numpy as np
from formatkit.plugins import require_one_file, starts_with
from formatkit.plugins.hprof import MAGIC, Objects, Records, is_hprof
from formatkit.plugins.hprof.reader import (
    CLASS_DUMP,
    HEAP_DUMP,
    HEAP_DUMP_SEGMENT,
    INSTANCE_DUMP,
    LOAD_CLASS,
    OBJ_ARRAY_DUMP,
    PRIM_ARRAY_DUMP,
    Dump,
    Stretch,
)
from formatkit.plugins.hprof.tree import ARRAY_CLASSES, PARSER, file_tree, sub_record_tree, time_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

_RECORDS_A_BATCH = 1 << 16
_ALL_BITS = (1 << 64) - 1


def decode(input: Input, at: int | None, options: Options) -> Node:
    """An address is that of a record, on which the focus then lies, or of a dump anywhere in the input."""
    start = at if at is not None and starts_with(input.memory, at, MAGIC) else input.start
    if input.source.process and start != at:
        raise UsageError(f"{input.name} is a core; `formatkit export` makes an hprof of its heap")
    require_one_file(input)
    try:
        dump = input.cached(_dump) if start == input.start and is_hprof(input) else Dump(input, start)
    except BadDataError:
        dump = None  # The field that is wrong gets the finding.
    root = file_tree(input, start, dump)
    if dump:
        root.text = _summary(dump)
        root.findings += dump.findings
    return root


def decode_object(input: Input, at: int | None, options: Options) -> Node:
    """Only the one sub-record, since its segment may have millions before it."""
    if at is None:
        raise UsageError("say which object to decode with --at ADDR; `formatkit list` gives their places as `at`")
    dump = input.cached(_dump)
    if (extent := _sub_record_at(dump, at)) is None:
        raise UsageError(f"no object is at {at:#x} in the file; `formatkit list` gives their places as `at`")
    return sub_record_tree(input, dump, extent)


def records(input: Input, options: Options) -> Iterator[Table]:
    try:
        dump = input.cached(_dump)
    except BadDataError as error:
        yield Table.from_rows(Records.columns, [], [Finding.from_error(error)])
        return
    yield Table.from_rows(Records.columns, [], dump.findings) if not dump.tags else _record_table(dump, 0)
    for first in range(_RECORDS_A_BATCH, len(dump.tags), _RECORDS_A_BATCH):
        yield _record_table(dump, first)


def objects(input: Input, options: Options) -> Iterator[Table]:
    try:
        dump = input.cached(_dump)
    except BadDataError as error:
        yield Table.from_rows(Objects.columns, [], [Finding.from_error(error)])
        return
    # The damage is the file's own, and `hprof` reports it as the error.
    findings = [replace(finding, severity="warning") for finding in dump.findings]
    class_name, is_empty = cache(lambda key: _class_name(dump, key)), True
    for stretch in dump.heap():
        batch = _object_table(dump, stretch, class_name)
        if len(batch) or batch.findings:
            batch.findings += findings
            findings, is_empty = [], False
            yield batch
    if is_empty and not findings:
        raise UnavailableError(f"{input.name} has no objects")
    if findings:
        yield Table.from_rows(Objects.columns, [], findings)


def record_places(input: Input, address: int) -> Iterator[Place]:
    if is_hprof(input) and (number := (dump := input.cached(_dump)).number_at(address)) is not None:
        at, words = dump.addresses[number], ["record", _tag_name(dump.tags[number]), dump.text_of(number)]
        yield Place(Records.name, at, dump.body(number).stop - at, " ".join(filter(None, words)))


def object_places(input: Input, address: int) -> Iterator[Place]:
    if is_hprof(input) and (extent := _sub_record_at(dump := input.cached(_dump), address)):
        tree = sub_record_tree(input, dump, extent)
        yield Place(Objects.name, extent.start, len(extent), tree.text or "a damaged sub-record")


def describe(input: Input) -> Description:
    try:
        dump = input.cached(_dump)
    except BadDataError as error:
        return Description(details={"content": "a Java heap dump (hprof)"}, warnings=[str(error)])
    heap = sum(len(dump.body(number)) for number in dump.numbers_of(HEAP_DUMP, HEAP_DUMP_SEGMENT))
    details = {
        "content": f"a Java {'heap dump' if heap else 'profile'} (hprof), {_summary(dump)}",
        "taken": time_text(dump.timestamp),
        "classes": dump.tags.count(LOAD_CLASS),
        "heap_records": byte_count(heap) if heap else None,
    }
    commands: list[tuple[str, ...]] = [("list", Records.name, "--group-by", "tag")]
    if heap:
        commands.insert(0, ("list", Objects.name, "--group-by", "class"))
    return Description(details=details, warnings=[finding.message for finding in dump.findings], commands=commands)


def _dump(input: Input) -> Dump:
    if not is_hprof(input):
        raise InputError(f"{input.name} is no heap dump in the HPROF format; `formatkit info` says what it is")
    return Dump(input, input.start)


def _summary(dump: Dump) -> str:
    return f"version {dump.version}, {dump.id_size}-byte ids, {plural(len(dump.tags), 'record')}"


def _tag_name(tag: int) -> str:
    return str(PARSER.Hprof.Tag(tag).name)


def _sub_record_at(dump: Dump, address: int) -> range | None:
    """The addresses of the sub-record that holds an address. A damaged one takes the rest of its segment."""
    number = dump.number_at(address)
    if number is None or dump.tags[number] not in (HEAP_DUMP, HEAP_DUMP_SEGMENT) or address not in dump.body(number):
        return None
    for stretch in dump.segment(number):
        if address < stretch.end:
            bounds = [*stretch.starts, stretch.end - stretch.at]
            after = bisect_right(bounds, address - stretch.at)
            return range(stretch.at + bounds[after - 1], stretch.at + bounds[after])
    return range(stretch.end, dump.body(number).stop)


def _record_table(dump: Dump, first: int) -> Table:
    rows = slice(first, min(first + _RECORDS_A_BATCH, len(dump.tags)))
    data: dict[str, Any] = {
        "at": np.array(dump.addresses[rows], np.uint64),
        "tag": Labels(np.array(dump.tags[rows], np.uint8), _tag_name),
        "time": np.array(dump.times[rows], np.int64),
        "size": np.array(dump.lengths[rows], np.int64),
        "text": Labels(np.arange(rows.start, rows.stop), dump.text_of),
    }
    return Table(Records.columns, data, () if first else dump.findings)


def _class_name(dump: Dump, key: int) -> str:
    """A key is a class's id or, inverted, a primitive array's type or the tag of a class."""
    if (special := key ^ _ALL_BITS) == CLASS_DUMP:
        return "java/lang/Class"
    return ARRAY_CLASSES.get(special) or dump.class_name(key) or f"{key:#x}"


def _object_table(dump: Dump, stretch: Stretch, class_name: Callable[[int], str]) -> Table:
    data, id_size = np.frombuffer(stretch.data, np.uint8), dump.id_size
    starts = np.array(stretch.starts, np.int64)
    starts = starts[(data[starts] >= CLASS_DUMP) & (data[starts] <= PRIM_ARRAY_DUMP)]
    tags = data[starts]
    # What differs comes after the tag, the id and the serial of a trace.
    own = starts + 1 + id_size + 4

    def numbers(positions: NDArray[np.int64], size: int) -> NDArray[np.uint64]:
        unaligned = np.ndarray(len(data) - size + 1, f">u{size}", stretch.data, strides=(1,))
        return unaligned[positions].astype(np.uint64)

    classes, sizes, lengths = (np.zeros(len(starts), np.uint64) for _ in range(3))
    rows = tags == INSTANCE_DUMP
    classes[rows] = numbers(own[rows], id_size)
    sizes[rows] = numbers(own[rows] + id_size, 4)

    rows = tags == OBJ_ARRAY_DUMP
    lengths[rows] = numbers(own[rows], 4)
    classes[rows] = numbers(own[rows] + 4, id_size)
    sizes[rows] = lengths[rows] * id_size

    rows = tags == PRIM_ARRAY_DUMP
    lengths[rows] = numbers(own[rows], 4)
    types = numbers(own[rows] + 4, 1)
    classes[rows] = ~types
    # The low two bits of a primitive type are the logarithm of its size.
    sizes[rows] = lengths[rows] << (types & 3)

    rows = tags == CLASS_DUMP
    classes[rows] = CLASS_DUMP ^ _ALL_BITS
    sizes[rows] = [found.static_size for found in stretch.classes]

    columns: dict[str, Any] = {
        "at": starts.astype(np.uint64) + stretch.at,
        "address": numbers(starts + 1, id_size),
        "size": sizes.astype(np.int64),
        "length": Numbers(lengths.astype(np.int64), tags >= OBJ_ARRAY_DUMP),
        "class": Labels(classes, class_name),
    }
    return Table(Objects.columns, columns, filter(None, [stretch.finding]))
