"""The fields and methods of a ROM class. They are packed, so each one's optional parts lead to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from formatkit import BadDataError, Memory
from formatkit.jvm.j9.flags import ExtendedMethodFlag, FieldFlag, MethodFlag
from formatkit.jvm.j9.reading import align, packer, resolve

FIELD_HEADER = "iiI"
METHOD_HEADER = "iiIHHBBH"
CATCH_SIZE = 16
PARAMETER_SIZE = 6

_Measure = Callable[[Memory, int], int]
# The extended modifiers are looked at as further bits above the 32 of the modifiers.
_EXTENDED = 32


class Member(NamedTuple):
    """A field or method. `parts` has the bytes of each optional part by its name, and of a method's code."""

    address: int
    end: int
    name_at: int
    signature_at: int
    modifiers: int
    parts: dict[str, range]


def _u32(memory: Memory, at: int) -> int:
    return 4


def _counted(memory: Memory, at: int) -> int:
    return 4 + memory.u32(at)


def _exception_info(memory: Memory, at: int) -> int:
    return 4 + CATCH_SIZE * memory.u16(at) + 4 * memory.u16(at + 2)


def _debug_info(memory: Memory, at: int) -> int:
    """An odd word is the size of what is inline, plus one; an even one is an SRP to elsewhere."""
    word = memory.u32(at)
    return word - 1 if word & 1 else 4


def _parameters(memory: Memory, at: int) -> int:
    return 1 + PARAMETER_SIZE * memory.u8(at)


# Plain ints, since a test of an IntFlag costs as much as reading the part.
_FIELD_PARTS: tuple[tuple[int, str, _Measure], ...] = (
    (FieldFlag.GENERIC_SIGNATURE.value, "generic_signature", _u32),
    (FieldFlag.ANNOTATIONS.value, "annotations", _counted),
    (FieldFlag.TYPE_ANNOTATIONS.value, "type_annotations", _counted),
)
_METHOD_PARTS: tuple[tuple[int, str, _Measure], ...] = (
    (MethodFlag.EXTENDED_MODIFIERS.value, "extended_modifiers", _u32),
    (MethodFlag.GENERIC_SIGNATURE.value, "generic_signature", _u32),
    (MethodFlag.EXCEPTION_INFO.value, "exception_info", _exception_info),
    (MethodFlag.ANNOTATIONS.value, "annotations", _counted),
    (MethodFlag.PARAMETER_ANNOTATIONS.value, "parameter_annotations", _counted),
    (MethodFlag.DEFAULT_ANNOTATION.value, "default_annotation", _counted),
    (ExtendedMethodFlag.TYPE_ANNOTATIONS.value << _EXTENDED, "type_annotations", _counted),
    (ExtendedMethodFlag.CODE_TYPE_ANNOTATIONS.value << _EXTENDED, "code_type_annotations", _counted),
    (MethodFlag.DEBUG_INFO.value, "debug_info", _debug_info),
    (MethodFlag.STACK_MAP.value, "stack_map", Memory.u32),
    (MethodFlag.PARAMETERS.value, "parameters", _parameters),
)


def read_field(memory: Memory, at: int, room: range) -> Member:
    header = packer(memory, FIELD_HEADER)
    to_name, to_signature, modifiers = header.unpack(_header(memory, at, header.size, room, "field"))
    parts, position = {}, at + header.size
    if modifiers & FieldFlag.CONSTANT.value:
        parts["constant_value"] = range(position, position + (8 if modifiers & FieldFlag.DOUBLE_SIZE.value else 4))
        position = parts["constant_value"].stop
    end = _add_parts(memory, position, modifiers, _FIELD_PARTS, parts, room)
    return Member(at, end, resolve(memory, at, to_name), resolve(memory, at + 4, to_signature), modifiers, parts)


def read_method(memory: Memory, at: int, room: range) -> Member:
    header = packer(memory, METHOD_HEADER)
    to_name, to_signature, modifiers, _, low, high, _, _ = header.unpack(
        _header(memory, at, header.size, room, "method")
    )
    code = range(at + header.size, at + header.size + (high << 16 | low))
    if code.stop > room.stop:
        raise BadDataError(f"the {len(code):,} bytes of code at {code.start:#x} run past the class's end", at + 14, 3)
    parts, position, flags = {"bytecode": code}, code.start + align(len(code), 4), modifiers
    if modifiers & MethodFlag.EXTENDED_MODIFIERS.value:
        flags |= memory.u32(position) << _EXTENDED
    end = _add_parts(memory, position, flags, _METHOD_PARTS, parts, room)
    return Member(at, end, resolve(memory, at, to_name), resolve(memory, at + 4, to_signature), modifiers, parts)


def walk(
    memory: Memory, read: Callable[[Memory, int, range], Member], at: int, count: int, room: range
) -> Iterator[Member]:
    """`count` packed members, which must lie in `room`."""
    for _ in range(count):
        member = read(memory, at, room)
        yield member
        at = member.end


def string_pointers(memory: Memory, member: Member) -> Iterator[int]:
    """The addresses of the SRPs in a member's optional parts that lead to text."""
    if part := member.parts.get("generic_signature"):
        yield part.start
    if part := member.parts.get("exception_info"):
        yield from part[4 + CATCH_SIZE * memory.u16(part.start) :: 4]
    if part := member.parts.get("parameters"):
        yield from part[1::PARAMETER_SIZE]


def _header(memory: Memory, at: int, size: int, room: range, what: str) -> bytes:
    if not room.start <= at <= room.stop - size:
        raise BadDataError(f"a {what} at {at:#x} would lie outside its class", at)
    return memory.read(at, size)


def _add_parts(
    memory: Memory,
    at: int,
    flags: int,
    known: tuple[tuple[int, str, _Measure], ...],
    parts: dict[str, range],
    room: range,
) -> int:
    for flag, name, measure in known:
        if flags & flag:
            size = measure(memory, at)
            if at + size > room.stop or (size < 4 and name != "parameters"):
                problem = f"the {name.replace('_', ' ')} at {at:#x} can't have {size:,} bytes"
                raise BadDataError(f"{problem}: {max(0, room.stop - at):,} are left of the class", at, 4)
            parts[name] = range(at, at + size)
            at += align(size, 4)
    return at
