"""Instructions and constants in the words of `javap -c`."""

from __future__ import annotations

import math
import re
from functools import partial

from formatkit import jvm
from formatkit.jvm import Instruction, hotspot
from formatkit.jvm.hotspot import ConstantPool, PoolTag
from formatkit.lazy import numpy as np

_MODIFIERS = {
    0x1: "public", 0x2: "private", 0x4: "protected", 0x8: "static", 0x10: "final", 0x20: "synchronized",
    0x40: "bridge", 0x80: "varargs", 0x100: "native", 0x400: "abstract", 0x800: "strict", 0x1000: "synthetic",
}  # fmt: skip
_KINDS = {
    PoolTag.Integer: "int",
    PoolTag.Float: "float",
    PoolTag.Long: "long",
    PoolTag.Double: "double",
    PoolTag.Class: "class",
    PoolTag.Fieldref: "Field",
    PoolTag.Methodref: "Method",
    PoolTag.InterfaceMethodref: "InterfaceMethod",
}
_MEMBERS = (PoolTag.Fieldref, PoolTag.Methodref, PoolTag.InterfaceMethodref)
_IDENTIFIER = r"(?!\d)[\w$]+"
_PLAIN_NAME = re.compile(rf"{_IDENTIFIER}(?:/{_IDENTIFIER})*")
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x20), *range(0x7F, 0xA0))} | {
    ord(char): f"\\{letter}" for char, letter in zip("\t\n\r\b\f\"'\\", "tnrbf\"'\\", strict=True)
}
# Java writes the numbers in this range without an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-3, 1e7


def modifiers(access_flags: int) -> str:
    """Those of a method (JVMS 4.6)."""
    return " ".join(name for bit, name in _MODIFIERS.items() if access_flags & bit)


def instruction_text(vm: hotspot.Vm, pool: ConstantPool, instruction: Instruction) -> str:
    """Such as `getfield #7 // Field size:I`. Of a switch, it is the first line."""
    return jvm.instruction_text(instruction, partial(constant_text, vm, pool))


def constant_text(vm: hotspot.Vm, pool: ConstantPool, index: int) -> str:
    """Its kind and its value. A member of the pool's own class goes without that class."""
    tag = pool.tag(index)
    if tag in _MEMBERS:
        klass, name_and_type = pool.halves(index)
        if pool.text(klass) == vm.names.klass(pool.object._pool_holder.value()):
            index = name_and_type
    return f"{_KINDS.get(tag, tag.name)} {_value(pool, index)}"


def _value(pool: ConstantPool, index: int) -> str:
    match pool.tag(index):
        case PoolTag.Integer:
            return str(pool.number(index))
        case PoolTag.Long:
            return f"{pool.number(index)}l"
        case PoolTag.Float:
            return f"{_decimal(np.float32(pool.number(index)))}f"
        case PoolTag.Double:
            return f"{_decimal(np.float64(pool.number(index)))}d"
        case PoolTag.Utf8 | PoolTag.String | PoolTag.MethodType:
            return pool.text(index).translate(_ESCAPES)
        case PoolTag.Class:
            return _quoted(pool.text(index))
        case PoolTag.NameAndType:
            name, descriptor = pool.halves(index)
            return f"{_quoted(pool.text(name))}:{_value(pool, descriptor)}"
        case PoolTag.MethodHandle:
            kind, member = pool.handle(index)
            return f"{hotspot.REFERENCE_KINDS[kind]} {_value(pool, member)}"
        case PoolTag.Dynamic | PoolTag.InvokeDynamic:
            bootstrap_method, name_and_type = pool.halves(index)
            return f"#{bootstrap_method}:{_value(pool, name_and_type)}"
        case _:
            klass, name_and_type = pool.halves(index)
            return f"{_value(pool, klass)}.{_value(pool, name_and_type)}"


def _quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f'"{name.translate(_ESCAPES)}"'


def _decimal(number: np.float32 | np.float64) -> str:
    """As Double.toString: the fewest digits that tell a number from its neighbours, and at least two."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if not number or _SMALLEST_PLAIN <= abs(float(number)) < _LARGEST_PLAIN:
        return np.format_float_positional(number, min_digits=1)
    digits, _, exponent = np.format_float_scientific(number, min_digits=1).partition("e")
    return f"{digits}E{int(exponent)}"
