"""A method's code, the frames that it declares, and what makes either wrong before any type is checked.

It mirrors HotSpot's classfile/stackMapTable.cpp, and the parts of verifier.cpp and classFileParser.cpp that it names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Protocol

from formatkit.errors import BadDataError
from formatkit.jvm.bytecode import OPCODES, Instruction, disassemble
from formatkit.jvm.verifier import types
from formatkit.jvm.verifier.types import SECOND_HALF, SECOND_HALVES, UNINITIALIZED_THIS, Types
from formatkit.model.text import plural

_LONGEST_CODE = 65_535
_NEW = OPCODES["new"]
_SLOTS_SHOWN, _CHARACTERS_SHOWN = 256, 8192

_ONE_ITEM, _RESERVED, _ONE_ITEM_EXTENDED, _SAME_EXTENDED, _FULL = 64, 128, 247, 251, 255
_PLAIN_TYPES = (types.TOP, types.INT, types.FLOAT, types.DOUBLE, types.LONG, types.NULL, UNINITIALIZED_THIS)
_ITEM_OBJECT, _ITEM_UNINITIALIZED = 7, 8
_FORMAT_ERROR = "StackMapTable format error: "
_BAD_SIZE = f"{_FORMAT_ERROR}bad type array size"
_CUT_SHORT = "access beyond the end of attribute"


class Constants(Protocol):
    """A class's constant pool. Asking a constant for what its kind lacks raises BadDataError."""

    def __len__(self) -> int:
        """Its constant_pool_count."""

    def tag(self, index: int) -> int:
        """0 if there is no such constant."""

    def class_name(self, index: int) -> str: ...

    def reference(self, index: int) -> tuple[str, str, str]:
        """The class, name and descriptor of a field, a method or, with an empty class, a dynamic constant or call."""


class Handler(NamedTuple):
    """An entry of the exception table, which lies at `at`."""

    start_pc: int
    end_pc: int
    handler_pc: int
    catch_type: int
    at: int

    @property
    def cells(self) -> range:
        return range(self.at, self.at + 8)


class Variable(NamedTuple):
    """An entry of a LocalVariableTable, which lies at `at`. Its value fills `size` slots."""

    start_pc: int
    length: int
    slot: int
    size: int
    at: int


class MethodCode(NamedTuple):
    """A method with its Code attribute, whose body lies at `at`. `tables` has each StackMapTable's address and body.

    `last_line` is the highest pc in its LineNumberTables, with the address of that entry.
    """

    name: str
    descriptor: str
    is_static: bool
    at: int
    max_stack: int
    max_locals: int
    code: bytes
    handlers: Sequence[Handler] = ()
    tables: Sequence[tuple[int, bytes]] = ()
    variables: Sequence[Variable] = ()
    last_line: tuple[int, int] | None = None

    @property
    def code_at(self) -> int:
        return self.at + 8

    @property
    def max_stack_cells(self) -> range:
        return range(self.at, self.at + 2)

    @property
    def max_locals_cells(self) -> range:
        return range(self.at + 2, self.at + 4)

    def cells_of(self, instruction: Instruction) -> range:
        return range(self.code_at + instruction.bci, self.code_at + instruction.bci + instruction.size)


class TypeFrame(NamedTuple):
    """The types at one pc, a slot each. The locals past those given are top. `cells` are a declared frame's bytes."""

    pc: int
    locals: Types
    stack: Types
    flag_this_uninit: bool
    cells: range | None = None

    @property
    def locals_text(self) -> str:
        return _slots_text(self.locals)

    @property
    def stack_text(self) -> str:
        return _slots_text(self.stack)

    def __str__(self) -> str:
        return f"locals {self.locals_text} stack {self.stack_text}" + " flagThisUninit" * self.flag_this_uninit


def _slots_text(slots: Types) -> str:
    lengths = accumulate(map(len, slots[:_SLOTS_SHOWN]))
    shown = list(slots[: sum(length <= _CHARACTERS_SHOWN for length in lengths)])
    if unshown := len(slots) - len(shown):
        shown.append(f"… {unshown:,} more")
    return f"[{', '.join(shown)}]"


class DeclaredType(str):
    """A type that remembers its bytes in the StackMapTable, wherever the code moves a value of it."""

    __slots__ = ("cells", "frame_at", "frame_pc")
    cells: range
    frame_at: int
    frame_pc: int


@dataclass(eq=False)
class VerifyError(Exception):
    """A method's first fault. `reason` is in HotSpot's words, and `detail` in ours.

    `cells` are the bytes to blame, and `frame_at` is the declared frame, or else the table, that the fault concerns.
    `arriving` is the frame at the `instruction`, or the one that it passes to the `declared` frame. `slot` is where
    they differ, such as "locals[2]". With `is_format_error`, the VM does not fall back to its older verifier.
    """

    reason: str
    detail: str = ""
    cells: range | None = None
    frame_at: int | None = None
    instruction: Instruction | None = None
    arriving: TypeFrame | None = None
    declared: TypeFrame | None = None
    slot: str | None = None
    is_format_error: bool = False


def read_instructions(method: MethodCode) -> dict[int, Instruction]:
    """By bci. As ClassVerifier::generate_code_data, it leaves the targets of branches for later."""
    if not 0 < len(method.code) <= _LONGEST_CODE:
        cells = range(method.code_at - 4, method.code_at)
        raise VerifyError(f"Invalid method Code length {len(method.code)}", cells=cells, is_format_error=True)
    instructions, problem = disassemble(method.code, method.code_at)
    end = instructions[-1].bci + instructions[-1].size if instructions else 0
    if problem and end < len(method.code):
        start = problem.address or method.code_at
        raise VerifyError("Bad instruction", str(problem), range(start, start + (problem.size or 1)))
    return {instruction.bci: instruction for instruction in instructions}


def check_attributes(method: MethodCode, entry: TypeFrame, pool: Constants) -> None:
    """What ClassFileParser::parse_method asks of the parts of a Code attribute."""
    for reason, detail, cells in _misfits(method, entry, pool):
        raise VerifyError(reason, detail, cells, is_format_error=True)


def _misfits(method: MethodCode, entry: TypeFrame, pool: Constants) -> Iterable[tuple[str, str, range]]:
    size = len(method.code)
    if len(entry.locals) > method.max_locals:
        detail = f"they fill {plural(len(entry.locals), 'slot')}, and max_locals is {method.max_locals}"
        yield "Arguments can't fit into locals", detail, method.max_locals_cells
    for handler in method.handlers:
        if not handler.start_pc < handler.end_pc <= size:
            detail = f"it is from {handler.start_pc} to {handler.end_pc}, in {plural(size, 'byte')} of code"
            yield "Illegal exception table range", detail, handler.cells[:4]
        if handler.handler_pc >= size:
            yield "Illegal exception table handler", _place(handler.handler_pc, size), handler.cells[4:6]
        try:
            if handler.catch_type:
                pool.class_name(handler.catch_type)
        except BadDataError as error:
            yield "Catch type in exception table has bad constant type", str(error), handler.cells[6:]
    if method.last_line and method.last_line[0] >= size:
        pc, at = method.last_line
        yield "Invalid pc in LineNumberTable", _place(pc, size), range(at, at + 2)
    for start_pc, length, slot, slots, at in method.variables:
        if start_pc >= size:
            yield f"Invalid start_pc {start_pc} in LocalVariableTable", _place(start_pc, size), range(at, at + 2)
        if start_pc + length > size:
            detail = _place(start_pc + length, size)
            yield f"Invalid length {length} in LocalVariableTable", detail, range(at + 2, at + 4)
        if slot + slots > method.max_locals:
            detail = f"max_locals is {method.max_locals}"
            yield f"Invalid index {slot} in LocalVariableTable", detail, range(at + 8, at + 10)
    for at, table in method.tables[1:]:
        yield "Multiple StackMapTable attributes", "", range(at, at + len(table))


def check_boundaries(method: MethodCode, instructions: Mapping[int, Instruction]) -> None:
    """As verify_exception_handler_table and verify_local_variable_table: each pc is that of an instruction."""
    size = len(method.code)

    def require(pc: int, reason: str, at: int) -> None:
        if pc != size and pc not in instructions:
            raise VerifyError(reason, _place(pc, size, instructions), range(at, at + 2))

    for start_pc, end_pc, handler_pc, _, at in method.handlers:
        require(start_pc, f"Illegal exception table start_pc {start_pc}", at)
        require(end_pc, f"Illegal exception table end_pc {end_pc}", at + 2)
        require(handler_pc, f"Illegal exception table handler_pc {handler_pc}", at + 4)
    for start_pc, length, _, _, at in method.variables:
        require(start_pc, f"Illegal local variable table start_pc {start_pc}", at)
        require(start_pc + length, f"Illegal local variable table length {length}", at + 2)


def missing_frame(method: MethodCode, instructions: Mapping[int, Instruction], pc: int) -> str:
    """Why there is no frame at a pc."""
    if pc not in instructions:
        return _place(pc, len(method.code), instructions)
    return f"the StackMapTable has no frame for pc {pc}" if method.tables else "the method has no StackMapTable"


def _place(pc: int, size: int, instructions: Mapping[int, Instruction] | None = None) -> str:
    """Where a pc lies at which no instruction starts."""
    if pc < 0:
        return f"pc {pc} is before the method"
    if holder := _instruction_around(pc, instructions or {}):
        return f"pc {pc} is inside the {holder.name} at pc {holder.bci}"
    return f"pc {pc} is past the method's {plural(size, 'byte')}"


def _instruction_around(pc: int, instructions: Mapping[int, Instruction]) -> Instruction | None:
    return next((each for each in instructions.values() if each.bci <= pc < each.bci + each.size), None)


class FrameReader:
    """Spells out the frames of a StackMapTable, each from the one before, as HotSpot's StackMapReader."""

    def __init__(self, method: MethodCode, instructions: Mapping[int, Instruction], pool: Constants) -> None:
        self._method = method
        self._instructions = instructions
        self._pool = pool
        self._at, self._data = method.tables[0] if method.tables else (0, b"")
        self._position = 0
        # Of the frame that is being read.
        self._frame_at = self._at
        self._pc = -1

    def frames(self, entry: TypeFrame, vm_version: Callable[[], int]) -> Iterable[TypeFrame]:
        # HotSpot takes an attribute with no bytes for none at all.
        if not self._data:
            return
        frame, part = entry, "its frame count"
        try:
            count = self._u2()
            for number in range(count):
                part = f"frame {number + 1:,} of {count:,}"
                frame = self._next(frame)
                yield frame
        except IndexError:
            detail = f"the table ends after {plural(len(self._data), 'byte')}, in {part}"
            raise self._format_error(_CUT_SHORT, detail, len(self._data), 0) from None
        left = len(self._data) - self._position
        # Java 25 does not look past a count of 0.
        if left and (count or vm_version() < types.JAVA_25):
            detail = f"the frames leave {plural(left, 'byte')} of the table over"
            raise self._format_error("wrong attribute size", detail, self._position, left)

    def _next(self, previous: TypeFrame) -> TypeFrame:
        start = self._position
        self._frame_at = self._at + start
        frame_type = self._data[start]
        self._position += 1
        if _RESERVED <= frame_type < _ONE_ITEM_EXTENDED:
            detail = f"frame type {frame_type} is reserved (128 to 246), so the rest can't be read"
            # The VM reads an offset before it minds the type.
            has_offset = self._position + 2 <= len(self._data)
            raise self._format_error("reserved frame type" if has_offset else _CUT_SHORT, detail, start, 1)
        is_short = frame_type < _RESERVED
        self._pc += 1 + (frame_type % _ONE_ITEM if is_short else self._u2())
        locals, flag = previous.locals, previous.flag_this_uninit
        stack: Types = ()
        if _ONE_ITEM <= frame_type <= _ONE_ITEM_EXTENDED:
            stack = self._types(1)
        elif frame_type == _FULL:
            locals = self._types(self._u2())
            stack = self._types(self._u2())
        elif frame_type > _SAME_EXTENDED:
            locals += self._types(frame_type - _SAME_EXTENDED)
        elif _ONE_ITEM_EXTENDED < frame_type < _SAME_EXTENDED:
            locals = self._chop(locals, _SAME_EXTENDED - frame_type)
        if locals is not previous.locals:
            flag = UNINITIALIZED_THIS in locals
        cells = range(self._frame_at, self._at + self._position)
        frame = TypeFrame(self._pc, locals, stack, flag, cells)
        self._require_room(frame, "locals", locals, self._method.max_locals)
        self._require_room(frame, "stack", stack, self._method.max_stack)
        if frame.pc not in self._instructions:
            raise VerifyError(
                "StackMapTable error: bad offset",
                f"the frame's {_place(frame.pc, len(self._method.code), self._instructions)}",
                cells[:1] if is_short else cells[1:3],
                self._frame_at,
                _instruction_around(frame.pc, self._instructions),
                declared=frame,
            )
        return frame

    def _require_room(self, frame: TypeFrame, part: str, slots: Types, most: int) -> None:
        if len(slots) > most:
            detail = f"the frame at pc {frame.pc} has {plural(len(slots), 'slot')} of {part}, and max_{part} is {most}"
            surplus = slots[most]
            cells = surplus.cells if isinstance(surplus, DeclaredType) else frame.cells
            raise VerifyError(_BAD_SIZE, detail, cells, self._frame_at, declared=frame, slot=f"{part}[{most}]")

    def _chop(self, locals: Types, count: int) -> Types:
        end = len(locals)
        for chopped in range(count):
            if not end:
                detail = f"the frame chops {plural(count, 'local')} of {chopped}"
                raise VerifyError(_BAD_SIZE, detail, range(self._frame_at, self._frame_at + 1), self._frame_at)
            end -= 2 if locals[end - 1] in SECOND_HALVES else 1
        return locals[:end]

    def _types(self, count: int) -> Types:
        slots = []
        for _ in range(count):
            start = self._position
            name = self._type()
            cells = range(self._at + start, self._at + self._position)
            for half in (name, SECOND_HALF[name]) if name in SECOND_HALF else (name,):
                slot = DeclaredType(half)
                slot.cells, slot.frame_at, slot.frame_pc = cells, self._frame_at, self._pc
                slots.append(slot)
        return tuple(slots)

    def _type(self) -> str:
        start = self._position
        tag = self._data[start]
        self._position += 1
        if tag < _ITEM_OBJECT:
            return _PLAIN_TYPES[tag]
        if tag > _ITEM_UNINITIALIZED:
            detail = f"there is no verification type {tag}, so the rest can't be read"
            raise self._format_error("bad verification type", detail, start, 1)
        operand = self._u2()
        if tag == _ITEM_OBJECT:
            try:
                return types.CLASS + self._pool.class_name(operand)
            except BadDataError as error:
                raise self._format_error("bad class index", str(error), start + 1, 2) from None
        if operand not in self._instructions or self._instructions[operand].opcode != _NEW:
            detail = f"the frame at pc {self._pc} names pc {operand}, where there is no `new`"
            cells = range(self._at + start, self._at + self._position)
            raise VerifyError(f"{_FORMAT_ERROR}bad offset for Uninitialized", detail, cells, self._frame_at)
        return f"{types.UNINITIALIZED}{operand}"

    def _u2(self) -> int:
        position = self._position
        self._position += 2
        return (self._data[position] << 8) | self._data[position + 1]

    def _format_error(self, reason: str, detail: str, position: int, size: int) -> VerifyError:
        cells = range(self._at + position, self._at + position + size)
        return VerifyError(_FORMAT_ERROR + reason, detail, cells, self._at, is_format_error=True)
