"""The structure of a thousand class files at once, with numpy. It reads only classes with nothing to report.

Each check mirrors one in reader.py, which is given all the classes if any check fails.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import TYPE_CHECKING, Any, NamedTuple

from formatkit import jvm
from formatkit.lazy import numpy as np
from formatkit.plugins.classfile import MAGIC, NEWEST_VERSION, OLDEST_VERSION
from formatkit.plugins.classfile.reader import (
    CLASS,
    FIRST_WITH_PREVIEWS,
    FIRST_WITH_STACK_MAPS,
    PREVIEW,
    SIZE_OF_TAG,
    UTF8,
    WIDE,
    walk_constants,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Numbers = NDArray[np.intp]

_MINOR_AT, _MAJOR_AT, _COUNT_AT, _POOL_AT = 4, 6, 8, 10
# From the access flags of a class, of a field or method, the start of an attribute, and the body of a Code.
_THIS_AT, _SUPER_AT, _INTERFACE_COUNT_AT = 2, 4, 6
_ATTRIBUTE_COUNT_AT, _MEMBER_HEAD_SIZE = 6, 8
_LENGTH_AT, _BODY_AT = 2, 6
_CODE_LENGTH_AT, _CODE_AT = 4, 8
_HANDLER_SIZE = 8
_TEXT_AT = _SMALLEST_CONSTANT = 3
# A walk that leaves the last class stops in these zeros, since no constant is longer.
_PADDING = bytes(_SMALLEST_CONSTANT + 0xFFFF + 8)
# The classes are copied, and their positions kept in 32 bits.
_MOST_BYTES = 32 << 20
# Each is a step for all methods. Compilers write about five.
_MOST_ATTRIBUTES = 64
# A step costs numpy as much as this many constants cost Python, which therefore finishes the longest pools.
_FEWEST_IN_STEP = 48
# By a constant's tag. The size of a Utf8 is that of its tag and length.
_IS_TEXT = (np.arange(len(SIZE_OF_TAG)) == UTF8).astype(np.intp)
_SIZES = np.array(SIZE_OF_TAG) + _SMALLEST_CONSTANT * _IS_TEXT
_SLOTS = np.where(_SIZES == WIDE, 2, _SIZES > 0)
_u4 = struct.Struct(">I").unpack_from
_count_and_first_length = struct.Struct(">6xH2xI").unpack_from


class Unusual(Exception):
    """Some class may be damaged, or is of a shape that would be slow here."""


class Attributes(NamedTuple):
    """By column: whose each is, where its name's constant lies, and where its body starts and ends."""

    owner: Numbers
    name: Numbers
    start: Numbers
    end: Numbers


class Tables(NamedTuple):
    """StackMapTable attributes by column: the number of each one's class, and where its method and its body lie."""

    of_class: Numbers
    method: Numbers
    start: Numbers
    end: Numbers


class Classes:
    """Class files end to end in `data`. Positions count from its start. Any method may raise Unusual."""

    def __init__(self, files: Sequence[bytes]) -> None:
        sizes = np.fromiter(map(len, files), np.intp, len(files))
        self._ends = np.cumsum(sizes)
        self.starts = self._ends - sizes
        _require(self._ends < _MOST_BYTES)
        self.data = b"".join([*files, _PADDING])
        self._bytes = np.frombuffer(self.data, np.uint8)
        # For each byte, the length of a Utf8 constant that started there.
        self._lengths = self._at_every_byte(">u2")[1:]
        self._check_headers()
        self._counts = self.u2(self.starts + _COUNT_AT)
        _require((self._counts > 0) & (self._counts * _SMALLEST_CONSTANT < sizes))
        self._first_slots, self._constants = self._index_pools()
        # The pool ends where one more constant would start.
        self._flags_at = self._constants[self._first_slots + self._counts].astype(np.intp)
        _require(self._flags_at > 0)
        every = np.arange(len(files))
        self.names = self.class_name(every, self.u2(self._flags_at + _THIS_AT))
        superclasses = self.u2(self._flags_at + _SUPER_AT)
        self.class_name(every[superclasses > 0], superclasses[superclasses > 0])

    def u2(self, positions: Numbers) -> Numbers:
        return self._numbers(">u2", positions)

    def constant(self, of_class: Numbers, indexes: Numbers, tag: int) -> Numbers:
        """Where some constants lie, which must all have this tag."""
        _require(indexes < self._counts[of_class])
        positions: Numbers = self._constants[self._first_slots[of_class] + indexes].astype(np.intp)
        _require((positions > 0) & (self._bytes[positions] == tag))
        return positions

    def class_name(self, of_class: Numbers, indexes: Numbers) -> Numbers:
        """Where the texts of some Class constants lie."""
        return self.constant(of_class, self.u2(self.constant(of_class, indexes, CLASS) + 1), UTF8)

    def texts(self, positions: Numbers) -> tuple[Numbers, list[str]]:
        """The strings of the Utf8 constants that lie there: a key for each, and the distinct strings."""
        constants, constant_of_text = np.unique(positions, return_inverse=True)
        starts = constants + _TEXT_AT
        spans = zip(starts.tolist(), (starts + self.u2(constants + 1)).tolist(), strict=True)
        data, key_of = self.data, defaultdict[bytes, int](count().__next__)
        keys = np.array([key_of[data[start:end]] for start, end in spans], np.intp)
        decode = bytes.decode if all(map(bytes.isascii, key_of)) else jvm.decode_name
        return keys[constant_of_text], list(map(decode, key_of))

    def stack_map_tables(self) -> Tables:
        """Those that a VM would read, in the order of the files."""
        class_of_method, methods = self._methods()
        of_methods, _ = self._attributes(class_of_method, methods + _ATTRIBUTE_COUNT_AT)
        code = self._named(of_methods, b"Code")
        code_ends = code.start + _CODE_AT + self._u4(code.start + _CODE_LENGTH_AT)
        handlers_end = code_ends + 2 + _HANDLER_SIZE * self.u2(code_ends)
        of_code, ends = self._attributes(class_of_method[code.owner], handlers_end)
        _require(ends == code.end)
        tables = self._named(of_code, b"StackMapTable")
        owners = code.owner[tables.owner]
        of_class = class_of_method[owners]
        is_read = (self.u2(self.starts[of_class] + _MAJOR_AT) >= FIRST_WITH_STACK_MAPS) & (tables.start < tables.end)
        order = np.argsort(tables.start)
        chosen = order[is_read[order]]
        return Tables(of_class[chosen], methods[owners[chosen]], tables.start[chosen], tables.end[chosen])

    def _u4(self, positions: Numbers) -> Numbers:
        return self._numbers(">u4", positions)

    def _numbers(self, type: str, positions: Numbers) -> Numbers:
        try:
            return self._at_every_byte(type)[positions].astype(np.intp)
        except IndexError:
            raise Unusual from None

    def _at_every_byte(self, type: str) -> NDArray[Any]:
        """A view in which element i is the value that starts at byte i."""
        return np.ndarray(len(self.data) - np.dtype(type).itemsize + 1, type, self.data, strides=1)

    def _check_headers(self) -> None:
        minor, major = self.u2(self.starts + _MINOR_AT), self.u2(self.starts + _MAJOR_AT)
        _require(self._u4(self.starts) == int.from_bytes(MAGIC))
        _require((major >= OLDEST_VERSION) & (major <= NEWEST_VERSION))
        _require((major < FIRST_WITH_PREVIEWS) | (minor == 0) | (minor == PREVIEW))

    def _index_pools(self) -> tuple[Numbers, NDArray[np.int32]]:
        """The place of each class's slot 0 in a list of all slots, and that list: where each constant lies, or 0.

        The slot after a pool's last has its end, unless an unknown tag came first.
        """
        # Longs and doubles take two slots in one step, so a walk may run on for as many slots again.
        room = 2 * self._counts
        first_slots = np.cumsum(room) - room
        constants = np.zeros(room.sum(), np.int32)
        longest_first = np.argsort(-self._counts)
        counts = self._counts[longest_first]
        positions, slots = self.starts[longest_first] + _POOL_AT, first_slots[longest_first] + 1
        end_slots = first_slots[longest_first] + counts
        steps = counts[_FEWEST_IN_STEP] if len(counts) > _FEWEST_IN_STEP else 0
        for walking in np.searchsorted(-counts, -np.arange(steps)).tolist():
            self._pass_constants(positions[:walking], slots[:walking], constants)
        for longest in np.flatnonzero(slots[:_FEWEST_IN_STEP] <= end_slots[:_FEWEST_IN_STEP]).tolist():
            rest: list[int] = []
            slot, left = int(slots[longest]), int(end_slots[longest] - slots[longest])
            end = walk_constants(self.data, int(positions[longest]), left, rest.append)
            if len(rest) != left:
                raise Unusual
            constants[slot : slot + left + 1] = [*rest, end]
        return first_slots, constants

    def _pass_constants(self, positions: Numbers, slots: Numbers, constants: NDArray[np.int32]) -> None:
        """Note where one constant of each pool lies, and move on to the next. An unknown tag is never passed."""
        constants[slots] = positions
        tags = self._bytes[positions].astype(np.intp)
        positions += _SIZES[tags] + self._lengths[positions] * _IS_TEXT[tags]
        slots += _SLOTS[tags]

    def _methods(self) -> tuple[Numbers, Numbers]:
        """The class of each method, and where it lies."""
        spans = zip(self._flags_at.tolist(), self._ends.tolist(), strict=True)
        try:
            found = [_methods_in(self.data, flags_at, end) for flags_at, end in spans]
        except (IndexError, struct.error):
            raise Unusual from None
        of_class = np.repeat(np.arange(len(found)), list(map(len, found)))
        return of_class, np.fromiter(chain.from_iterable(found), np.intp, len(of_class))

    def _attributes(self, of_class: Numbers, counts_at: Numbers) -> tuple[Attributes, Numbers]:
        """The attributes of many lists, each of which starts with its count, and where each list ends."""
        counts, ends = self.u2(counts_at), counts_at + 2
        _require(counts <= _MOST_ATTRIBUTES)
        steps = []
        for number in range(counts.max(initial=1)):
            owners = np.flatnonzero(counts > number)
            headers = ends[owners]
            names = self.constant(of_class[owners], self.u2(headers), UTF8)
            ends[owners] = headers + _BODY_AT + self._u4(headers + _LENGTH_AT)
            steps.append((owners, names, headers + _BODY_AT, ends[owners]))
        return Attributes._make(map(np.concatenate, zip(*steps, strict=True))), ends

    def _named(self, attributes: Attributes, name: bytes) -> Attributes:
        as_long = np.flatnonzero(self.u2(attributes.name + 1) == len(name))
        texts = self._at_every_byte(f"S{len(name)}")[attributes.name[as_long] + _TEXT_AT]
        chosen = as_long[texts == name]
        return Attributes._make(column[chosen] for column in attributes)


def _require(conditions: NDArray[np.bool_]) -> None:
    if not conditions.all():
        raise Unusual


def _methods_in(data: bytes, flags_at: int, end: int) -> list[int]:
    """Where the methods of one class lie. Few classes have many, so steps in all classes at once would not pay."""
    position = flags_at + _INTERFACE_COUNT_AT
    interface_count = (data[position] << 8) | data[position + 1]
    _, position = _members_at(data, position + 2 + 2 * interface_count)
    methods, position = _members_at(data, position)
    attribute_count = (data[position] << 8) | data[position + 1]
    position += 2
    for _ in range(attribute_count):
        position += _BODY_AT + _u4(data, position + _LENGTH_AT)[0]
    if position > end:
        raise Unusual
    return methods


def _members_at(data: bytes, position: int) -> tuple[list[int], int]:
    """Where each of the fields or methods lies, and where they end."""
    members = []
    member_count = (data[position] << 8) | data[position + 1]
    position += 2
    for _ in range(member_count):
        members.append(position)
        # Most have one attribute. The bytes of its length are there even if it is not: more of the class follows.
        attributes_left, length = _count_and_first_length(data, position)
        position += (_MEMBER_HEAD_SIZE + _BODY_AT + length) if attributes_left else _MEMBER_HEAD_SIZE
        while attributes_left > 1:
            position += _BODY_AT + _u4(data, position + _LENGTH_AT)[0]
            attributes_left -= 1
    return members, position
