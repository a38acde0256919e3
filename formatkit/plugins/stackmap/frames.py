"""A quick reader of frames (JVMS 4.7.4), and what makes them wrong. ksy/stack_map_table.ksy builds the trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from formatkit import BadDataError, Finding, FormatkitError, jvm, plural
from formatkit.plugins.stackmap.provider import StackMap

Types = tuple[str, ...]

FRAME_KINDS = (
    *["same"] * 64,
    *["same_locals_1_stack_item"] * 64,
    *["reserved"] * 119,
    "same_locals_1_stack_item_extended",
    *["chop"] * 3,
    "same_extended",
    *["append"] * 3,
    "full",
)
"""The kind of a frame, by its first byte."""

ONE_ITEM, RESERVED, ONE_ITEM_EXTENDED, SAME_EXTENDED, FULL = 64, 128, 247, 251, 255
OBJECT, UNINITIALIZED = 7, 8
LAST_TAG = {"classfile": UNINITIALIZED, "openj9": 16}
COUNT_SIZE = 2
PLAIN_TYPES = ("top", "int", "float", "double", "long", "null", "uninitialized_this")

_ARRAY_ELEMENTS = "IFDJSBCZ"
_MOST_DIMENSIONS = 255
_SECOND_HALVES = ("long_2nd", "double_2nd")
_LOCALS_SHOWN = 256
# OpenJ9 pads each table to a multiple of four bytes.
_MOST_PADDING = {"classfile": 0, "openj9": 3}


@dataclass
class Frames:
    """The frames of any number of tables, by column, and what was wrong with them."""

    at: list[int] = field(default_factory=list)
    pc: list[int] = field(default_factory=list)
    frame_type: list[int] = field(default_factory=list)
    locals: list[Types] = field(default_factory=list)
    stack: list[Types] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # The types that the latest class's pool indexes stand for, since its methods come one after another.
    _class_types: dict[int, str] = field(default_factory=dict)
    _class_name_at: object = None

    def read(self, table: StackMap) -> int | None:
        """Add a table's frames. Returns how many bytes they take, or None if a fault ended the table."""
        data, base = table.data, table.at
        if table.class_name_at != self._class_name_at:
            self._class_types, self._class_name_at = {}, table.class_name_at
        position = start = number = count = 0
        pc = -1
        try:
            count, position = (data[0] << 8) | data[1], 2
            for number in range(count):  # noqa: B007 - names the frame in the errors below
                start = position
                frame_type = data[position]
                position += 1
                locals: Types = ()
                stack: Types = ()
                if frame_type < RESERVED:
                    pc += frame_type % ONE_ITEM + 1
                    if frame_type >= ONE_ITEM:
                        stack, position = self._types(table, start, position, 1)
                elif frame_type < ONE_ITEM_EXTENDED:
                    raise reserved_frame(frame_type, base + start)
                else:
                    pc += ((data[position] << 8) | data[position + 1]) + 1
                    position += 2
                    if frame_type == FULL:
                        size = (data[position] << 8) | data[position + 1]
                        locals, position = self._types(table, start, position + 2, size)
                        size = (data[position] << 8) | data[position + 1]
                        stack, position = self._types(table, start, position + 2, size)
                    elif frame_type > SAME_EXTENDED:
                        locals, position = self._types(table, start, position, frame_type - SAME_EXTENDED)
                    elif frame_type == ONE_ITEM_EXTENDED:
                        stack, position = self._types(table, start, position, 1)
                self.at.append(base + start)
                self.pc.append(pc)
                self.frame_type.append(frame_type)
                self.locals.append(locals)
                self.stack.append(stack)
        except IndexError:
            part = f"frame {number + 1:,} of {count:,}" if position else "its frame count"
            cut = BadDataError(f"the table ends after {plural(len(data), 'byte')}, in {part}", base + len(data))
            self.findings.append(finding_in(table, cut, base))
        except BadDataError as error:
            self.findings.append(finding_in(table, error, base))
        else:
            return position
        return None

    def _types(self, table: StackMap, frame: int, position: int, count: int) -> tuple[Types, int]:
        data = table.data
        types = []
        for _ in range(count):
            tag = data[position]
            if tag < OBJECT:
                types.append(PLAIN_TYPES[tag])
                position += 1
                continue
            if tag > LAST_TAG[table.dialect]:
                raise unknown_type(tag, table.at + position)
            operand = (data[position + 1] << 8) | data[position + 2]
            known = self._class_types.get(operand) if tag == OBJECT else None
            types.append(known or self._name(table, tag, operand, frame, position))
            position += 3
        return tuple(types), position

    def _name(self, table: StackMap, tag: int, operand: int, frame: int, position: int) -> str:
        try:
            name = type_name(table, tag, operand)
        except FormatkitError as error:
            self.findings.append(finding_in(table, error, table.at + frame, table.at + position + 1))
            return unresolved_name(tag, operand)
        if tag == OBJECT:
            self._class_types[operand] = name
        return name


def type_name(table: StackMap, tag: int, operand: int) -> str:
    """A verification type as rows spell it. Raises a FormatkitError if the operand leads nowhere."""
    if tag == OBJECT:
        return object_name(table.class_name_at(operand)) if table.class_name_at else unresolved_name(tag, operand)
    if tag == UNINITIALIZED:
        return uninitialized_name(operand)
    if tag < OBJECT:
        return PLAIN_TYPES[tag]
    if operand >= _MOST_DIMENSIONS:
        raise BadDataError(f"an array has {operand + 1:,} dimensions, and the most is {_MOST_DIMENSIONS}")
    return f"class:{'[' * (operand + 1)}{_ARRAY_ELEMENTS[tag - UNINITIALIZED - 1]}"


def object_name(class_name: str) -> str:
    return f"class:{class_name}"


def uninitialized_name(pc: int) -> str:
    return f"uninitialized:{pc}"


def unresolved_name(tag: int, operand: int) -> str:
    return f"class:#{operand}" if tag == OBJECT else f"class:[…{_ARRAY_ELEMENTS[tag - UNINITIALIZED - 1]}"


def reserved_frame(frame_type: int, address: int) -> BadDataError:
    return BadDataError(f"frame type {frame_type} is reserved (128 to 246), so the rest can't be read", address, 1)


def unknown_type(tag: int, address: int) -> BadDataError:
    hint = "; for OpenJ9's tables, use -o dialect=openj9" if tag <= LAST_TAG["openj9"] else ""
    return BadDataError(f"there is no verification type {tag}, so the rest can't be read{hint}", address, 1)


def finding_in(table: StackMap, error: FormatkitError, at: int, operand_at: int | None = None) -> Finding:
    """The finding for an error in a table. With `operand_at`, those two bytes are what is wrong."""
    finding = Finding.from_error(error, table.title if table.method else "", at)
    if operand_at is not None:
        finding = replace(finding, damage_at=operand_at, damage_size=2)
    return replace(finding, member=table.member)


class Locals:
    """`whole` is False while the first locals are unknown, as they are in a raw table."""

    def __init__(self, table: StackMap) -> None:
        parameters = _parameters(table)
        self.types = parameters or []
        self.whole = parameters is not None

    def apply(self, frame_type: int, listed: Sequence[str], address: int) -> None:
        """Step to the next frame. Raises BadDataError if it chops more locals than there are."""
        kind = FRAME_KINDS[frame_type]
        if kind == "full":
            self.types, self.whole = list(listed), True
        elif kind == "append":
            self.types += listed
        elif kind == "chop":
            chopped, held = SAME_EXTENDED - frame_type, len(self.types)
            del self.types[-chopped:]
            if self.whole and chopped > held:
                self.whole = False
                raise BadDataError(f"the frame chops {plural(chopped, 'local')} of {held}", address, 1)

    def __str__(self) -> str:
        parts = self.types[:_LOCALS_SHOWN]
        if not self.whole:
            parts.insert(0, "…")
        if (unshown := len(self.types) - _LOCALS_SHOWN) > 0:
            parts.append(f"… {unshown:,} more")
        return f"[{', '.join(parts)}]"


def _parameters(table: StackMap) -> list[str] | None:
    """The locals on entry (JVMS 4.10.1.6), if the method is known."""
    if table.signature is None or table.is_static is None:
        return None
    try:
        slots = jvm.locals_on_entry(table.class_name or "?", table.method or "?", table.signature, table.is_static)
    except BadDataError:
        return None
    return [slot for slot in slots if slot not in _SECOND_HALVES]


class FrameChecker:
    """Follows one table frame by frame. It gives only the first fault, since the later ones follow from it."""

    def __init__(self, table: StackMap) -> None:
        self.locals = Locals(table)
        self.failed = False
        self._table = table

    def step(self, at: int, pc: int, frame_type: int, listed: Sequence[str]) -> list[Finding]:
        code = self._table.bytecode
        try:
            self.locals.apply(frame_type, listed, at)
            if code is not None and pc >= len(code):
                raise BadDataError(f"the frame's pc is {pc}, past the method's {plural(len(code), 'byte')}", at, 1)
        except BadDataError as error:
            if not self.failed:
                self.failed = True
                return [finding_in(self._table, error, at)]
        return []


def surplus(table: StackMap, size: int | None) -> list[Finding]:
    """A finding if the frames, which take `size` bytes, leave some of the table over."""
    if size is None or (left := len(table.data) - size) <= _MOST_PADDING[table.dialect]:
        return []
    error = BadDataError(f"the frames leave {plural(left, 'byte')} of the table over", table.at + size, left)
    return [finding_in(table, error, table.at)]


def check_table(table: StackMap) -> list[Finding]:
    frames = Frames()
    size = frames.read(table)
    if unreadable := frames.findings or surplus(table, size):
        # One wrong byte puts all that follows out of step.
        return [*unreadable[:1], *(replace(finding, severity="warning") for finding in unreadable[1:])]
    checker = FrameChecker(table)
    rows = zip(frames.at, frames.pc, frames.frame_type, frames.locals, strict=True)
    return [finding for row in rows for finding in checker.step(*row)]
