"""The names of access flags, which depend on what has them (JVMS 4.1, 4.5, 4.6, 4.7.6 and 4.7.24)."""

from __future__ import annotations

_COMMON = {0x1: "public", 0x2: "private", 0x4: "protected", 0x8: "static", 0x10: "final", 0x1000: "synthetic"}
_OF_TYPES = _COMMON | {0x200: "interface", 0x400: "abstract", 0x2000: "annotation", 0x4000: "enum"}

# By the name of the array that holds the flags' owner; the class itself is in none.
_FLAGS = {
    "": _OF_TYPES | {0x20: "super", 0x8000: "module"},
    "classes": _OF_TYPES,
    "fields": _COMMON | {0x40: "volatile", 0x80: "transient", 0x4000: "enum"},
    "methods": _COMMON
    | {0x20: "synchronized", 0x40: "bridge", 0x80: "varargs", 0x100: "native", 0x400: "abstract", 0x800: "strict"},
    "parameters": _COMMON | {0x8000: "mandated"},
}


def flag_names(flags: int, array: str) -> str:
    bits = (1 << shift for shift in range(16))
    return " ".join(_FLAGS[array].get(bit, f"{bit:#x}") for bit in bits if flags & bit)
