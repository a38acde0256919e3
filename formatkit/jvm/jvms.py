"""What the JVM specification lays down for every VM: the encoding of text and constants, and instructions' names."""

import re

# Plain UTF-8 has these, in NUL and in its forms of four bytes.
_NOT_IN_TEXT = re.compile(rb"[\0\xf0-\xff]")

CONSTANT_SIZES = {
    3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2,
}  # fmt: skip
"""By tag, the bytes that follow it in a constant pool (JVMS 4.4). A text has its own length."""


def _typed(types: str, *operations: str) -> list[str]:
    return [f"{prefix}{operation}" for operation in operations for prefix in types]


def _numbered(operation: str) -> list[str]:
    return [f"{prefix}{operation}_{slot}" for prefix in "ilfda" for slot in range(4)]


_CONDITIONS = ("eq", "ne", "lt", "ge", "gt", "le")

_NAMES = (
    "nop", "aconst_null", "iconst_m1", *(f"iconst_{n}" for n in range(6)), "lconst_0", "lconst_1",
    "fconst_0", "fconst_1", "fconst_2", "dconst_0", "dconst_1", "bipush", "sipush", "ldc", "ldc_w", "ldc2_w",
    *_typed("ilfda", "load"), *_numbered("load"), *_typed("ilfdabcs", "aload"),
    *_typed("ilfda", "store"), *_numbered("store"), *_typed("ilfdabcs", "astore"),
    "pop", "pop2", "dup", "dup_x1", "dup_x2", "dup2", "dup2_x1", "dup2_x2", "swap",
    *_typed("ilfd", "add", "sub", "mul", "div", "rem", "neg"), *_typed("il", "shl", "shr", "ushr", "and", "or", "xor"),
    "iinc", *(f"{a}2{b}" for a in "ilfd" for b in "ilfd" if a != b), "i2b", "i2c", "i2s",
    "lcmp", "fcmpl", "fcmpg", "dcmpl", "dcmpg",
    *(f"if{test}" for test in _CONDITIONS), *(f"if_icmp{test}" for test in _CONDITIONS), "if_acmpeq", "if_acmpne",
    "goto", "jsr", "ret", "tableswitch", "lookupswitch", *_typed("ilfda", "return"), "return",
    "getstatic", "putstatic", "getfield", "putfield",
    "invokevirtual", "invokespecial", "invokestatic", "invokeinterface", "invokedynamic",
    "new", "newarray", "anewarray", "arraylength", "athrow", "checkcast", "instanceof", "monitorenter", "monitorexit",
    "wide", "multianewarray", "ifnull", "ifnonnull", "goto_w", "jsr_w", "breakpoint",
)  # fmt: skip


def opcode_name(opcode: int) -> str | None:
    """The mnemonic of an opcode (JVMS chapter 7); None for one that is not defined."""
    return _NAMES[opcode] if opcode < len(_NAMES) else None


def decode_modified_utf8(data: bytes) -> str:
    """Text in which NUL is C0 80 and a character past U+FFFF is two surrogates (JVMS 4.4.7).

    Lone surrogates are legal and stay. Raises UnicodeDecodeError for bytes that are no such text.
    """
    if illegal := _NOT_IN_TEXT.search(data):
        raise UnicodeDecodeError("modified UTF-8", data, illegal.start(), illegal.end(), "no text has this byte")
    halves = data.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def decode_name(data: bytes) -> str:
    """Modified UTF-8 for showing: damaged bytes come as escapes, and nothing is raised."""
    try:
        return data.decode() if data.isascii() else decode_modified_utf8(data)
    except UnicodeDecodeError:
        return data.decode(errors="backslashreplace")
