"""Decodes the instructions of a class file's Code attribute (JVMS chapter 6). It knows no VM."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from formatkit.errors import BadDataError
from formatkit.jvm.jvms import opcode_name

# From here on, opcodes are reserved, and no class file has them (JVMS 6.2).
_BREAKPOINT = 202
_SWITCH_ALIGNMENT = 4
_INT_SIZE = 4

OPCODES = {opcode_name(opcode) or "": opcode for opcode in range(_BREAKPOINT)}
"""The opcode of each mnemonic."""
ARRAY_TYPES = {4: "boolean", 5: "char", 6: "float", 7: "double", 8: "byte", 9: "short", 10: "int", 11: "long"}
"""What the operand of newarray stands for."""

_WIDE, _IINC, _TABLESWITCH = OPCODES["wide"], OPCODES["iinc"], OPCODES["tableswitch"]


class Operand(NamedTuple):
    """Where an instruction holds the attribute `name` of its Instruction. `offset` counts from the opcode."""

    name: str
    offset: int
    size: int


class Instruction(NamedTuple):
    """One instruction. After `wide`, `opcode` is the one that it modifies.

    `constant` is an index into the pool. `local` is a local variable, also where the opcode implies it. `value` is any
    other operand: what is pushed or added, an array's type or dimensions, or the count of invokeinterface.
    `targets` are bcis. Those of a switch are its default, and then one for each of its `keys`.
    """

    bci: int
    size: int
    opcode: int
    constant: int | None = None
    local: int | None = None
    value: int | None = None
    targets: tuple[int, ...] = ()
    keys: Sequence[int] | None = None
    wide: bool = False

    @property
    def name(self) -> str:
        return opcode_name(self.opcode) or ""

    @property
    def operands(self) -> tuple[Operand, ...]:
        """Those that are spelt out in the bytes, in their order. For a switch, see `target_cells`."""
        shape = _WIDE_SHAPES[self.opcode] if self.wide else _SHAPES[self.opcode]
        return shape.operands if shape else ()

    @property
    def target_cells(self) -> list[range]:
        """For each of the targets of a switch, the bcis of the bytes that give it, with those of its key."""
        default = _switch_start(self.bci)
        step = _INT_SIZE if self.opcode == _TABLESWITCH else 2 * _INT_SIZE
        end = self.bci + self.size
        first = end - step * len(self.keys or ())
        return [range(default, default + _INT_SIZE), *(range(at, at + step) for at in range(first, end, step))]


class Disassembly(NamedTuple):
    """If there is a `problem`, the instructions are those that could be read."""

    instructions: list[Instruction]
    problem: BadDataError | None


class _Form(Enum):
    """Which attributes of an Instruction its operands fill."""

    NONE = auto()
    CONSTANT = auto()
    CONSTANT_AND_VALUE = auto()
    LOCAL = auto()
    LOCAL_AND_VALUE = auto()
    VALUE = auto()
    TARGET = auto()


class _Shape:
    """The operands of an instruction of fixed size. `codes` are the struct module's, with x for a byte to pass over."""

    def __init__(self, form: _Form, codes: str = "", implied_local: int | None = None) -> None:
        layout = struct.Struct(f">x{codes}")
        self.form = form
        self.size = layout.size
        self.unpack = layout.unpack_from
        self.implied_local = implied_local
        places = [
            (struct.calcsize(f">x{codes[:position]}"), struct.calcsize(f">{code}"))
            for position, code in enumerate(codes)
            if code != "x"
        ]
        names = form.name.lower().split("_and_")
        self.operands = tuple(Operand(name, *place) for name, place in zip(names, places, strict=False))


_LOADS_AND_STORES = [f"{type}{operation}" for operation in ("load", "store") for type in "ilfda"]
_WITH_LOCAL = [*_LOADS_AND_STORES, "ret"]
_WITH_CONSTANT = (
    "ldc_w", "ldc2_w", "getstatic", "putstatic", "getfield", "putfield", "invokevirtual", "invokespecial",
    "invokestatic", "new", "anewarray", "checkcast", "instanceof",
)  # fmt: skip
_BRANCHES = [*(name for name in OPCODES if name.startswith("if")), "goto", "jsr"]

# None stands for an instruction whose size depends on its operands.
_SHAPE_OF_NAME: dict[str, _Shape | None] = {
    **dict.fromkeys(OPCODES, _Shape(_Form.NONE)),
    **{f"{name}_{local}": _Shape(_Form.NONE, "", local) for name in _LOADS_AND_STORES for local in range(4)},
    **dict.fromkeys(_WITH_LOCAL, _Shape(_Form.LOCAL, "B")),
    **dict.fromkeys(_WITH_CONSTANT, _Shape(_Form.CONSTANT, "H")),
    **dict.fromkeys(_BRANCHES, _Shape(_Form.TARGET, "h")),
    **dict.fromkeys(("goto_w", "jsr_w"), _Shape(_Form.TARGET, "i")),
    **dict.fromkeys(("wide", "tableswitch", "lookupswitch"), None),
    "bipush": _Shape(_Form.VALUE, "b"),
    "sipush": _Shape(_Form.VALUE, "h"),
    "newarray": _Shape(_Form.VALUE, "B"),
    "ldc": _Shape(_Form.CONSTANT, "B"),
    "iinc": _Shape(_Form.LOCAL_AND_VALUE, "Bb"),
    "invokeinterface": _Shape(_Form.CONSTANT_AND_VALUE, "HBx"),
    "invokedynamic": _Shape(_Form.CONSTANT, "Hxx"),
    "multianewarray": _Shape(_Form.CONSTANT_AND_VALUE, "HB"),
}
_SHAPES = [_SHAPE_OF_NAME.get(opcode_name(opcode) or "") for opcode in range(256)]
_WIDE_SHAPES = {
    **{OPCODES[name]: _Shape(_Form.LOCAL, "xH") for name in _WITH_LOCAL},
    _IINC: _Shape(_Form.LOCAL_AND_VALUE, "xHh"),
}


def disassemble(code: bytes, at: int = 0) -> Disassembly:
    """The instructions of a method, whose branches must lead to instructions. `at` is its address, for the problem."""
    instructions: list[Instruction] = []
    bci, end = 0, len(code)
    try:
        while bci < end:
            instruction = instruction_at(code, bci, at)
            instructions.append(instruction)
            bci += instruction.size
    except BadDataError as problem:
        return Disassembly(instructions, problem)
    return Disassembly(instructions, stray_branch(instructions, at))


def instruction_at(code: bytes | bytearray, bci: int, at: int = 0) -> Instruction:
    """One instruction. BadDataError if it is none, or runs past the end of the code."""
    opcode = code[bci]
    try:
        if (shape := _SHAPES[opcode]) is None:
            return _irregular(code, bci, at)
        if shape.size == 1:
            return Instruction(bci, 1, opcode, None, shape.implied_local)
        return _with_operands(code, bci, opcode, shape)
    except (struct.error, IndexError):
        message = f"the {opcode_name(opcode)} at bci {bci} runs past the end of the code"
        raise BadDataError(message, at + bci, len(code) - bci) from None


def _with_operands(code: bytes | bytearray, bci: int, opcode: int, shape: _Shape) -> Instruction:
    operands, size = shape.unpack(code, bci), shape.size
    match shape.form:
        case _Form.CONSTANT:
            return Instruction(bci, size, opcode, operands[0])
        case _Form.LOCAL | _Form.LOCAL_AND_VALUE:
            return Instruction(bci, size, opcode, None, *operands)
        case _Form.TARGET:
            return Instruction(bci, size, opcode, targets=(bci + operands[0],))
        case _Form.VALUE:
            return Instruction(bci, size, opcode, value=operands[0])
        case _:
            return Instruction(bci, size, opcode, operands[0], value=operands[1])


def _irregular(code: bytes | bytearray, bci: int, at: int) -> Instruction:
    opcode = code[bci]
    if opcode >= _BREAKPOINT:
        raise BadDataError(f"the opcode at bci {bci} is {opcode}, which no instruction has", at + bci, 1)
    if opcode != _WIDE:
        return _switch(code, bci, at)
    modified = code[bci + 1]
    if modified not in _WIDE_SHAPES:
        name = opcode_name(modified) or f"opcode {modified}"
        raise BadDataError(f"the wide at bci {bci} stands before {name}, which has no wide form", at + bci, 2)
    return _with_operands(code, bci, modified, _WIDE_SHAPES[modified])._replace(wide=True)


def _switch_start(bci: int) -> int:
    """Padding puts the operands of a switch at a multiple of four."""
    return (bci // _SWITCH_ALIGNMENT + 1) * _SWITCH_ALIGNMENT


def _switch(code: bytes | bytearray, bci: int, at: int) -> Instruction:
    opcode, start = code[bci], _switch_start(bci)
    keys: Sequence[int]
    if opcode == _TABLESWITCH:
        default, low, high = struct.unpack_from(">3i", code, start)
        if low > high:
            raise BadDataError(
                f"the tableswitch at bci {bci} runs from {low} down to {high}", at + start, 3 * _INT_SIZE
            )
        keys = range(low, high + 1)
        offsets = struct.unpack_from(f">{high + 1 - low}i", code, start + 3 * _INT_SIZE)
        ints = 3 + len(offsets)
    else:
        default, count = struct.unpack_from(">2i", code, start)
        if count < 0:
            raise BadDataError(f"the lookupswitch at bci {bci} claims {count} pairs", at + start, 2 * _INT_SIZE)
        pairs = struct.unpack_from(f">{2 * count}i", code, start + 2 * _INT_SIZE)
        keys, offsets = pairs[::2], pairs[1::2]
        ints = 2 + len(pairs)
    targets = tuple(bci + offset for offset in (default, *offsets))
    return Instruction(bci, start + ints * _INT_SIZE - bci, opcode, targets=targets, keys=keys)


def instruction_text(instruction: Instruction, constant_text: Callable[[int], str]) -> str:
    """As `javap -c` has it, such as `getfield #7 // Field size:I`. Of a switch, it is the first line."""
    name, keys = instruction.name + ("_w" if instruction.wide else ""), instruction.keys
    if keys is not None:
        return f"{name} // {f'{keys[0]} to {keys[-1]}' if name == 'tableswitch' else len(keys)}"
    if instruction.constant is not None:
        value = 0 if name == "invokedynamic" else instruction.value
        operands = f"#{instruction.constant}" + ("" if value is None else f", {value}")
        return f"{name} {operands} // {constant_text(instruction.constant)}"
    if name == "newarray":
        return f"{name} {ARRAY_TYPES.get(instruction.value or 0, instruction.value)}"
    numbers = instruction.targets or [getattr(instruction, operand.name) for operand in instruction.operands]
    return f"{name} {', '.join(map(str, numbers))}".rstrip()


def stray_branch(instructions: Sequence[Instruction], at: int = 0) -> BadDataError | None:
    """The error for the first branch of a whole method that leads to none of its instructions."""
    starts = {instruction.bci for instruction in instructions}
    for branch in instructions:
        for target in branch.targets:
            if target not in starts:
                message = f"the {branch.name} at bci {branch.bci} leads to bci {target}, where no instruction starts"
                return BadDataError(message, at + branch.bci, branch.size)
    return None
