"""The bits of a ROM class's, field's and method's modifiers: the class file's, and OpenJ9's own above them."""

from __future__ import annotations

from enum import IntFlag


class ClassFlag(IntFlag):
    PUBLIC = 0x1
    FINAL = 0x10
    SUPER = 0x20
    INTERFACE = 0x200
    ABSTRACT = 0x400
    SYNTHETIC = 0x1000
    ANNOTATION = 0x2000
    ENUM = 0x4000
    ARRAY = 0x10000
    PRIMITIVE = 0x20000


class ExtraClassFlag(IntFlag):
    ANONYMOUS = 0x800
    EMPTY_FINALIZER = 0x200000
    CONTENDED = 0x1000000
    NEEDS_FINALIZING = 0x40000000


class FieldFlag(IntFlag):
    PUBLIC = 0x1
    PRIVATE = 0x2
    PROTECTED = 0x4
    STATIC = 0x8
    FINAL = 0x10
    VOLATILE = 0x40
    TRANSIENT = 0x80
    SYNTHETIC = 0x1000
    ENUM = 0x4000
    REFERENCE = 0x20000
    DOUBLE_SIZE = 0x40000
    CONSTANT = 0x400000
    TYPE_ANNOTATIONS = 0x800000
    NULL_RESTRICTED = 0x2000000
    ANNOTATIONS = 0x20000000
    GENERIC_SIGNATURE = 0x40000000


class MethodFlag(IntFlag):
    PUBLIC = 0x1
    PRIVATE = 0x2
    PROTECTED = 0x4
    STATIC = 0x8
    FINAL = 0x10
    SYNCHRONIZED = 0x20
    BRIDGE = 0x40
    VARARGS = 0x80
    NATIVE = 0x100
    ABSTRACT = 0x400
    STRICT = 0x800
    SYNTHETIC = 0x1000
    EXCEPTION_INFO = 0x20000
    DEBUG_INFO = 0x40000
    PARAMETERS = 0x800000
    GENERIC_SIGNATURE = 0x2000000
    EXTENDED_MODIFIERS = 0x4000000
    STACK_MAP = 0x10000000
    ANNOTATIONS = 0x20000000
    PARAMETER_ANNOTATIONS = 0x40000000
    DEFAULT_ANNOTATION = 0x80000000


class ExtendedMethodFlag(IntFlag):
    TYPE_ANNOTATIONS = 0x1
    CODE_TYPE_ANNOTATIONS = 0x2


class PoolFlag(IntFlag):
    NEVER_FREE_PUDDLES = 0x2
    KEEP_SORTED = 0x4
    NO_ZERO = 0x8
    ROUND_TO_PAGE_SIZE = 0x10
    USES_HOLES = 0x20


def flag_text(value: int, flags: type[IntFlag]) -> str:
    """The value in hex, then the names of those of its bits that have one."""
    return " ".join([f"{value:#x}", *(name.lower() for name, flag in flags.__members__.items() if value & flag)])
