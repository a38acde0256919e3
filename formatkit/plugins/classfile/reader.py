"""A quick reader of class files (JVMS chapter 4), for listings and checks. ksy/class_file.ksy builds the trees."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

from formatkit import BadDataError, Finding, FormatkitError, Input, InputError, jvm, plural
from formatkit.jvm import decode_modified_utf8, decode_name
from formatkit.plugins.classfile import MAGIC, NEWEST_VERSION, OLDEST_VERSION, class_members, is_class_file
from formatkit.plugins.stackmap.provider import StackMap

UTF8, CLASS, NAME_AND_TYPE = 1, 7, 12
FIRST_WITH_STACK_MAPS = 50
PREVIEW = 0xFFFF

_COUNT_AT = 8
FIRST_WITH_PREVIEWS = 56
_NUMBERS = {3: ">i", 4: ">f", 5: ">q", 6: ">d"}
_SIZES = {tag: 1 + size for tag, size in jvm.CONSTANT_SIZES.items()}
SIZE_OF_TAG = tuple(_SIZES.get(tag, 0) for tag in range(256))
_MEMBER_REFS = (9, 10, 11)
_FIRST_VERSION_OF_TAG = {15: 51, 16: 51, 17: 55, 18: 51}
# In a MethodHandle, a Dynamic and an InvokeDynamic, other numbers stand before the index that leads to their text.
_TEXT_INDEX_AT = {15: 2, 17: 3, 18: 3}
WIDE = 9
# No sound constant is further than this from its text: handle, member, class, name.
_LONGEST_CHAIN = 4
_ACC_PROTECTED, _ACC_STATIC, _ACC_FINAL, _ACC_INTERFACE = 0x4, 0x8, 0x10, 0x200
_HANDLER, _VARIABLE, _LINE = (struct.Struct(f">{fields}H") for fields in (4, 5, 2))
_u2 = struct.Struct(">H").unpack_from
_u4 = struct.Struct(">I").unpack_from
_four_u2 = struct.Struct(">HHHH").unpack_from
_attribute_header = struct.Struct(">HI").unpack_from


def release_of(major_version: int) -> str | None:
    """The Java release that introduced a class-file version."""
    if major_version < OLDEST_VERSION:
        return None
    number = major_version - 44
    return f"1.{number}" if number < 5 else str(number)


def walk_constants(data: bytes, position: int, count: int, add: Callable[[int], None]) -> int:
    """`add` where each of `count` slots lies, and return the position after the last. An unknown tag ends the walk."""
    sizes, slots = SIZE_OF_TAG, repeat(None, count)
    for _ in slots:
        tag = data[position]
        if tag == UTF8:
            add(position)
            position += data[position + 1] * 256 + data[position + 2] + 3
        elif size := sizes[tag]:
            add(position)
            position += size
            if size == WIDE:
                add(0)
                next(slots, None)
        else:
            break
    return position


class ConstantPool:
    """Indexed once, and decoded on demand."""

    def __init__(self, data: bytes, base: int) -> None:
        self._data = data
        self._base = base
        # Where each slot's tag is. 0 marks slot 0 and the second halves of longs and doubles.
        self._positions = [0]
        # The Utf8 constants decoded so far.
        self.texts: dict[int, str] = {}
        self._class_names: dict[int, str] = {}
        self._references: dict[int, tuple[str, str, str]] = {}

    def __len__(self) -> int:
        return len(self._positions)

    def index(self) -> int:
        """Find every constant, and return the position after the last. IndexError if the data ends first."""
        data, positions = self._data, self._positions
        count = (data[_COUNT_AT] << 8) | data[_COUNT_AT + 1]
        position = walk_constants(data, _COUNT_AT + 2, count - 1, positions.append)
        if (slot := len(positions)) < count:
            positions.append(position)
            message = f"constant #{slot} has the tag {data[position]}, which no version has"
            raise BadDataError(message, self._base + position, 1)
        return position

    def text(self, index: int) -> str:
        """The string of a Utf8 constant."""
        if (text := self.texts.get(index)) is None:
            data, start = self._data, self._position(index, UTF8, "text") + 3
            raw = data[start : start + int.from_bytes(data[start - 2 : start])]
            text = self.texts[index] = decode_name(raw)
        return text

    def encoding_faults(self) -> Iterator[BadDataError]:
        """One for each Utf8 constant that is not modified UTF-8."""
        data = self._data
        for slot, position in enumerate(self._positions):
            if position and data[position] == UTF8:
                start, length = position + 3, self._u2(position + 1)
                raw = data[start : start + length]
                if len(raw) == length and (0 in raw or not raw.isascii()):
                    try:
                        decode_modified_utf8(raw)
                    except UnicodeDecodeError:
                        yield BadDataError(f"constant #{slot} is not modified UTF-8", self._base + start, length)

    def too_new(self, major_version: int) -> Iterator[BadDataError]:
        """One for each kind of constant that came only with a later version."""
        for tag, first_version in _FIRST_VERSION_OF_TAG.items():
            slots = range(len(self)) if major_version < first_version else ()
            if slot := next((slot for slot in slots if self.tag(slot) == tag), None):
                message = f"constant #{slot} has the tag {tag}, which needs version {first_version}"
                yield BadDataError(message, self._base + self._positions[slot], 1)

    def tag(self, index: int) -> int:
        """0 if there is no such constant."""
        position = self._positions[index] if index < len(self._positions) else 0
        return position and self._data[position]

    def reference(self, index: int) -> tuple[str, str, str]:
        """The class, name and descriptor of a field, a method or, with an empty class, a dynamic constant or call."""
        if (reference := self._references.get(index)) is None:
            position = self._position(index)
            holder = self.class_name(self._u2(position + 1)) if self._data[position] in _MEMBER_REFS else ""
            pair = self._position(self._u2(position + 3), NAME_AND_TYPE, "name and type")
            reference = self._references[index] = holder, self.text(self._u2(pair + 1)), self.text(self._u2(pair + 3))
        return reference

    def class_name(self, index: int) -> str:
        if (name := self._class_names.get(index)) is None:
            name = self._class_names[index] = self.text(self._u2(self._position(index, CLASS, "class") + 1))
        return name

    def describe(self, index: int, steps_left: int = _LONGEST_CHAIN) -> str:
        """Any constant, much as javap's comments spell it."""
        position = self._position(index)
        if not steps_left:
            raise BadDataError(f"constant #{index} is one of a chain of constants that does not end")
        tag = self._data[position]

        def part(offset: int) -> str:
            return self.describe(self._u2(position + offset), steps_left - 1)

        if tag == UTF8:
            return self.text(index)
        if tag in _NUMBERS:
            field = self._data[position + 1 : position + _SIZES[tag]].ljust(_SIZES[tag] - 1, b"\0")
            return str(struct.unpack(_NUMBERS[tag], field)[0])
        if tag in _MEMBER_REFS:
            return f"{part(1)}.{part(3)}"
        if tag == NAME_AND_TYPE:
            return f"{part(1)}:{part(3)}"
        return part(_TEXT_INDEX_AT.get(tag, 1))

    def _u2(self, position: int) -> int:
        return int.from_bytes(self._data[position : position + 2])

    def _position(self, index: int, tag: int | None = None, kind: str = "") -> int:
        position = self._positions[index] if index < len(self._positions) else 0
        if not position:
            raise BadDataError(f"there is no constant #{index}")
        if tag is not None and self._data[position] != tag:
            raise BadDataError(f"constant #{index} is no {kind}")
        return position


class ClassFile:
    """As much of a class as can be read from `data`, which lies at `at`. The rest stays None."""

    def __init__(self, data: bytes, at: int = 0, member: str | None = None) -> None:
        self.data = data
        self.at = at
        self.member = member
        self.pool = ConstantPool(data, at)
        self.major_version: int | None = None
        self.minor_version: int | None = None
        self.name: str | None = None
        self.superclass: str | None = None
        self.field_count: int | None = None
        self.method_count: int | None = None
        self.end: int | None = None
        self.stack_maps: list[StackMap] = []
        self.findings: list[Finding] = []
        self._part = "header"
        # Where the class's access flags are, each field and method, and each method with the body of its Code.
        self._flags_at = 0
        self._members: list[int] = []
        self._bodies: list[tuple[int, int]] = []
        try:
            self.end = self._read()
        except (IndexError, struct.error):
            message = f"the class file ends after {plural(len(data), 'byte')}, in its {self._part}"
            self._report(BadDataError(message, at + len(data)))
        except BadDataError as error:
            self._report(error)

    def surplus(self) -> list[Finding]:
        """A finding if bytes follow the class, for which a JVM refuses it."""
        if self.end is None or not (left := len(self.data) - self.end):
            return []
        message = f"the class is followed by {plural(left, 'byte')}"
        return [Finding("error", message, self.at, self.at + self.end, left, member=self.member)]

    def check(self) -> list[Finding]:
        """All findings, with those that take a look at every constant."""
        for error in self.pool.encoding_faults():
            self._report(error)
        for error in self.pool.too_new(self.major_version or 0) if self.end else ():
            self._report(error)
        return self.findings + self.surplus()

    @property
    def is_sound(self) -> bool:
        """Whether its structure is, so that `outline`, `members` and `methods` can read it."""
        return all(finding.severity != "error" for finding in self.findings)

    def outline(self, members: Callable[[], Mapping[tuple[str, str], bool] | None]) -> jvm.ClassOutline:
        """Raises BadDataError if an index leads nowhere, as `members` and `methods` do."""
        flags, _, _, count = _four_u2(self.data, self._flags_at)
        interfaces = tuple(map(self.pool.class_name, struct.unpack_from(f">{count}H", self.data, self._flags_at + 8)))
        is_interface, is_final = bool(flags & _ACC_INTERFACE), bool(flags & _ACC_FINAL)
        return jvm.ClassOutline(self.name or "", self.superclass, interfaces, is_interface, is_final, members)

    def members(self) -> dict[tuple[str, str], bool]:
        """Whether each field and method, by name and descriptor, is protected."""
        text, headers = self.pool.text, (_four_u2(self.data, position) for position in self._members)
        return {(text(name), text(descriptor)): bool(flags & _ACC_PROTECTED) for flags, name, descriptor, _ in headers}

    def methods(self) -> Iterator[jvm.MethodCode]:
        """Those that have code."""
        return (self._method_code(method, body) for method, body in self._bodies)

    def _method_code(self, method: int, body: int) -> jvm.MethodCode:
        data, text = self.data, self.pool.text
        flags, name_index, descriptor_index, _ = _four_u2(data, method)
        max_stack, max_locals, code_length = struct.unpack_from(">HHI", data, body)
        code_end = body + 8 + code_length
        handlers = [jvm.Handler._make((*fields, at)) for at, fields in self._entries(code_end, len(data), _HANDLER)]
        position = code_end + 2 + _HANDLER.size * len(handlers) + 2
        tables, variables, lines = [], [], []
        for _ in range(_u2(data, position - 2)[0]):
            attribute_name, length = _attribute_header(data, position)
            start, position = position + 6, position + 6 + length
            match text(attribute_name):
                case "StackMapTable" if (self.major_version or 0) >= FIRST_WITH_STACK_MAPS:
                    tables.append((self.at + start, data[start:position]))
                case "LineNumberTable":
                    lines += [(pc, at) for at, (pc, _) in self._entries(start, position, _LINE)]
                case "LocalVariableTable":
                    for at, (pc, span, _, descriptor, slot) in self._entries(start, position, _VARIABLE):
                        size = 2 if text(descriptor) in ("J", "D") else 1
                        variables.append(jvm.Variable(pc, span, slot, size, at))
        name = text(name_index)
        # Before version 51, a class's initializer need not say that it is static.
        is_static = bool(flags & _ACC_STATIC) or name == "<clinit>"
        return jvm.MethodCode(
            name, text(descriptor_index), is_static, self.at + body, max_stack, max_locals,
            data[body + 8 : code_end], handlers, tables, variables, max(lines, default=None),
        )  # fmt: skip

    def _entries(self, start: int, end: int, layout: struct.Struct) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The address and the fields of each entry of a table that starts with their number."""
        count, first = int.from_bytes(self.data[start : start + 2]), start + 2
        if (stop := first + count * layout.size) > end:
            raise BadDataError(f"an attribute has no room for {plural(count, 'entry', 'entries')}", self.at + start, 2)
        addresses = range(self.at + first, self.at + stop, layout.size)
        return zip(addresses, layout.iter_unpack(self.data[first:stop]), strict=True)

    def _report(self, error: BadDataError) -> None:
        self.findings.append(replace(Finding.from_error(error, at=self.at), member=self.member))

    def _read(self) -> int:
        data = self.data
        if not MAGIC.startswith(data[:4]):
            raise BadDataError(f"this is no class file: it starts with {data[:4].hex()}, not cafebabe", self.at, 4)
        self.minor_version, self.major_version = struct.unpack_from(">HH", data, 4)
        if not OLDEST_VERSION <= self.major_version <= NEWEST_VERSION:
            message = f"version {self.major_version} is unknown; it is read as Java {release_of(NEWEST_VERSION)}'s"
            self.findings.append(Finding("warning", message, self.at, self.at + 6, 2, member=self.member))
        if self.major_version >= FIRST_WITH_PREVIEWS and self.minor_version not in (0, PREVIEW):
            version = f"{self.major_version}.{self.minor_version}"
            problem = f"there is no version {version}: from {FIRST_WITH_PREVIEWS} on, the minor is 0 or {PREVIEW}"
            self._report(BadDataError(problem, self.at + 4, 2))
        self._part = "constant pool"
        position = self._flags_at = self.pool.index()
        _, this_class, super_class, interface_count = _four_u2(data, position)
        self.name = self._name(self.pool.class_name, this_class, position + 2)
        self.superclass = self._name(self.pool.class_name, super_class, position + 4) if super_class else None
        self._part = "interfaces or fields"
        position += 8 + 2 * interface_count
        (self.field_count,) = _u2(data, position)
        position += 2
        for _ in range(self.field_count):
            self._members.append(position)
            position = self._skip_attributes(position + 6)
        self._part = "methods"
        (self.method_count,) = _u2(data, position)
        position = self._read_methods(position + 2, self.method_count)
        self._part = "attributes"
        position = self._skip_attributes(position)
        if position > len(data):
            raise IndexError
        return position

    def _skip_attributes(self, position: int) -> int:
        (count,) = _u2(self.data, position)
        position += 2
        for _ in range(count):
            position += 6 + _u4(self.data, position + 2)[0]
        return position

    def _read_methods(self, position: int, count: int) -> int:
        # These loops meet every method of a jar, so they look among the names already decoded before they call.
        data, names = self.data, self.pool.texts
        for _ in range(count):
            method, position = position, position + 8
            self._members.append(method)
            for _ in range((data[method + 6] << 8) | data[method + 7]):
                name_index, length = _attribute_header(data, position)
                start, position = position + 6, position + 6 + length
                if (names.get(name_index) or self._name(self.pool.text, name_index, start - 6)) == "Code":
                    self._read_code(method, start, position)
        return position

    def _read_code(self, method: int, start: int, end: int) -> None:
        data, names = self.data, self.pool.texts
        self._bodies.append((method, start))
        code_end = start + 8 + _u4(data, start + 4)[0]
        position = code_end + 2
        if position <= end:
            position += 8 * ((data[code_end] << 8) | data[code_end + 1]) + 2
        attribute_count = (data[position - 2] << 8) | data[position - 1] if position <= end else 0
        for _ in range(attribute_count):
            name_index, length = _attribute_header(data, position)
            body, position = position + 6, position + 6 + length
            if position > end:
                break
            if (names.get(name_index) or self._name(self.pool.text, name_index, body - 6)) == "StackMapTable":
                self._add_stack_map(method, range(self.at + start + 8, self.at + code_end), body, position)
        if position != end:
            message = f"a Code attribute is {plural(end - start, 'byte')} long, but its parts take {position - start:,}"
            self._report(BadDataError(message, self.at + start - 4, 4))

    def _add_stack_map(self, method: int, bytecode: range, start: int, end: int) -> None:
        # Before its version, the name of an attribute means nothing to a VM (JVMS 4.7). Nor does one with no bytes.
        if (self.major_version or 0) < FIRST_WITH_STACK_MAPS or start == end:
            return
        flags, name_index, descriptor_index, _ = _four_u2(self.data, method)
        name = self._name(self.pool.text, name_index, method + 2)
        signature = self._name(self.pool.text, descriptor_index, method + 4)
        table = StackMap(
            self.at + start, self.data[start:end], self.name, name, signature,
            bool(flags & _ACC_STATIC), self.pool.class_name, bytecode, None, "classfile", self.member,
        )  # fmt: skip
        self.stack_maps.append(table)

    def _name(self, resolve: Callable[[int], str], index: int, position: int) -> str | None:
        """What the index stored at `position` stands for; None, with a finding, if it leads nowhere."""
        try:
            return resolve(index)
        except BadDataError as error:
            self._report(BadDataError(str(error), self.at + position, 2))
            return None


def only_class(input: Input) -> ClassFile:
    size = input.memory.present(input.start)
    input.limits.require("string", size, "the size of the class file")
    return ClassFile(input.memory.read(input.start, size), input.start)


class Member(NamedTuple):
    """A class file in an archive or folder."""

    name: str
    data: bytes


def members(input: Input, task: str = "reading classes") -> Iterator[Member | Finding]:
    """Each class file of an archive or folder, or the reason why it can't be read."""
    if (archive := input.source.archive) is None:
        return
    names = class_members(input)
    for done, name in enumerate(names):
        input.progress(task, done, len(names))
        try:
            yield Member(name, archive.read(name))
        except FormatkitError as error:
            yield replace(Finding.from_error(error), member=name)


def class_in(input: Input, member: Member | Finding) -> ClassFile | Finding:
    return member if isinstance(member, Finding) else ClassFile(member.data, input.settings.base or 0, member.name)


def classes(input: Input, task: str = "reading classes") -> Iterator[ClassFile | Finding]:
    """Each class, or the reason why it can't be read."""
    if input.source.archive is not None:
        yield from (class_in(input, member) for member in members(input, task))
    elif is_class_file(input):
        yield only_class(input)
    else:
        raise InputError(f"{input.name} is no class file, folder, jar or jmod; `formatkit info` says what it is")


def stack_maps_in(found: Iterable[ClassFile | Finding]) -> Iterator[StackMap | Finding]:
    # The damage is the class file's own, and `classfile` reports it as the error.
    for each in found:
        yield from jvm.as_warnings([each] if isinstance(each, Finding) else each.findings)
        if isinstance(each, ClassFile):
            yield from each.stack_maps
