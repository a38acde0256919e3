"""The call frame information (CFI) for one pc: how to find its caller's registers (DWARF 5, section 6.4).

The entry is found as libgcc's find_fde_tail does (unwind-dw2-fde-dip.c), and pyelftools decodes it. Expressions are
worked out as in execute_stack_op (unwind-dw2.c).
"""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from typing import Any, NamedTuple

from formatkit import lazy
from formatkit.errors import BadDataError
from formatkit.memory.space import Memory

_callframe = lazy.module("elftools.dwarf.callframe")
_dwarf_expr = lazy.module("elftools.dwarf.dwarf_expr")
_structs = lazy.module("elftools.dwarf.structs")

# Version 1; a pc-relative pointer to .eh_frame; a count of 4 bytes; a table of 4-byte offsets from this header.
_INDEX_START = bytes([1, 0x1B, 0x03, 0x3B])
_DW_EH_PE_OMIT = 0xFF
_FDE_COUNT_AT, _TABLE_AT, _ROW_SIZE = 8, 12, 8
_LENGTH_SIZE = _CIE_POINTER_SIZE = 4
_LARGEST_ENTRY = 256 << 10
_DW_CFA_DEF_CFA_SF = 0x12
_ADVANCE_BY_NOTHING = b"\x40"

_LONGEST_EXPRESSION = 256
_BINARY: Mapping[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "plus": operator.add,
    "minus": operator.sub,
    "mul": operator.mul,
}
_SHIFTS: Mapping[str, Callable[[int, int], int]] = {"shl": operator.lshift, "shr": operator.rshift}
_COMPARISONS: Mapping[str, Callable[[int, int], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


class Operation(NamedTuple):
    """A step of an expression: its name without DW_OP_, and its operands."""

    name: str
    operands: tuple[int, ...]


Expression = tuple[Operation, ...]


class Rule(NamedTuple):
    """Where the caller's value of a register is. `kind` is DWARF's name for the rule, such as "OFFSET".

    `number` is its offset from the CFA, or its other register.
    """

    kind: str
    number: int = 0
    expression: Expression = ()


class Row(NamedTuple):
    """The rules that hold at one pc, by DWARF's numbers of the registers.

    The canonical frame address (CFA) is the value of `cfa_expression`, or else `cfa_register` plus `cfa_offset`.
    """

    cfa_register: int
    cfa_offset: int
    cfa_expression: Expression
    rules: Mapping[int, Rule]
    return_column: int
    is_signal_frame: bool


class _Function(NamedTuple):
    """An FDE, decoded. Each of pyelftools' `lines` holds from its pc up to the next one's."""

    addresses: range
    lines: list[dict[Any, Any]]
    return_column: int
    is_signal_frame: bool


class EhFrame:
    """The .eh_frame of one library, by way of its .eh_frame_hdr, which lies at `index`."""

    def __init__(self, memory: Memory, index: range) -> None:
        self._memory = memory
        self._index = index
        self._functions: dict[int, _Function] = {}

    def row_at(self, pc: int) -> Row | None:
        """None if no entry covers the pc."""
        if (found := self._search(pc)) is None:
            return None
        start, fde = found
        if fde not in self._functions:
            self._functions[fde] = self._decode(fde)
        function = self._functions[fde]
        if function.addresses.start != start:
            raise BadDataError(f"the entry at {fde:#x} is not for the function that .eh_frame_hdr says", fde)
        if pc not in function.addresses:
            return None
        line = next((line for line in reversed(function.lines) if line["pc"] <= pc), None)
        cfa = line["cfa"] if line else None
        if line is None or cfa is None or (not cfa.expr and None in (cfa.reg, cfa.offset)):
            raise BadDataError(f"the entry at {fde:#x} gives no frame address", fde)
        rules = {column: self._rule(rule) for column, rule in line.items() if isinstance(column, int)}
        expression = self._expression(cfa.expr) if cfa.expr else ()
        return Row(cfa.reg or 0, cfa.offset or 0, expression, rules, function.return_column, function.is_signal_frame)

    def _search(self, pc: int) -> tuple[int, int] | None:
        """The start of the last function at or below the pc, and the address of its FDE."""
        memory, header = self._memory, self._index.start
        encodings = memory.read(header, len(_INDEX_START))
        if encodings[-1] == _DW_EH_PE_OMIT:
            return None
        if encodings != _INDEX_START:
            raise BadDataError(f".eh_frame_hdr starts with {encodings.hex()}, not {_INDEX_START.hex()}", header)
        table = header + _TABLE_AT
        table_end = table + memory.u32(header + _FDE_COUNT_AT) * _ROW_SIZE
        if table_end > self._index.stop:
            raise BadDataError(".eh_frame_hdr counts more entries than it has room for", header + _FDE_COUNT_AT)
        rows = range(table, table_end, _ROW_SIZE)
        if not (above := bisect_right(rows, pc - header, key=memory.i32)):
            return None
        row = rows[above - 1]
        return header + memory.i32(row), header + memory.i32(row + 4)

    def _decode(self, fde: int) -> _Function:
        """pyelftools reads whole sections, so it gets one that holds only this FDE and its CIE."""
        memory = self._memory
        fde_bytes = self._entry(fde)
        cie_bytes = self._entry(fde + _LENGTH_SIZE - memory.u32(fde + _LENGTH_SIZE))
        cie_pointer = (len(cie_bytes) + _LENGTH_SIZE).to_bytes(_CIE_POINTER_SIZE, memory.endian)
        # It drops a last line that has only an expression for the CFA, but keeps every line that an advance ends.
        body = cie_pointer + fde_bytes[_LENGTH_SIZE + _CIE_POINTER_SIZE :] + _ADVANCE_BY_NOTHING
        section = cie_bytes + len(body).to_bytes(_LENGTH_SIZE, memory.endian) + body
        address = fde - len(cie_bytes)
        reader = _callframe.CallFrameInfo(BytesIO(section), len(section), address, self._structs(), for_eh_frame=True)
        try:
            cie, entry = reader.get_entries()
            lines = entry.get_decoded().table
            start = entry["initial_location"]
            addresses = range(start, start + entry["address_range"])
            function = _Function(addresses, lines, cie["return_address_register"], b"S" in cie["augmentation"])
        except Exception as error:  # On bad bytes pyelftools raises anything, from AssertionError to KeyError.
            raise BadDataError(f"the entry at {fde:#x} can't be decoded", fde, len(fde_bytes)) from error
        # pyelftools scales its offset by the wrong factor. Only a frame address below its register needs it.
        if any(each.opcode == _DW_CFA_DEF_CFA_SF for each in (*cie.instructions, *entry.instructions)):
            raise BadDataError(f"the entry at {fde:#x} uses DW_CFA_def_cfa_sf, which is not supported", fde)
        return function

    def _entry(self, address: int) -> bytes:
        length = self._memory.u32(address)
        if not _CIE_POINTER_SIZE < length <= _LARGEST_ENTRY:
            raise BadDataError(f"the entry at {address:#x} has a length of {length:,}", address, _LENGTH_SIZE)
        return self._memory.read(address, _LENGTH_SIZE + length)

    def _structs(self) -> Any:
        return _structs.DWARFStructs(self._memory.endian == "little", 32, self._memory.word_size)

    def _rule(self, rule: Any) -> Rule:
        if rule.type in ("EXPRESSION", "VAL_EXPRESSION"):
            return Rule(rule.type, expression=self._expression(rule.arg))
        return Rule(rule.type, rule.arg or 0)

    def _expression(self, code: Sequence[int]) -> Expression:
        if len(code) > _LONGEST_EXPRESSION:
            raise BadDataError(f"an expression has {len(code):,} bytes")
        try:
            steps = _dwarf_expr.DWARFExprParser(self._structs()).parse_expr(code)
        except Exception as error:  # As for an entry.
            raise BadDataError("an expression can't be decoded") from error
        return tuple(Operation(step.op_name.removeprefix("DW_OP_"), tuple(step.args)) for step in steps)


def evaluate(expression: Expression, memory: Memory, register: Callable[[int], int], *pushed: int) -> int:
    """The value of an expression, given the values of the registers and what is on its stack at the start."""
    stack = list(pushed)
    mask = (1 << (8 * memory.word_size)) - 1
    try:
        for operation in expression:
            _operate(operation, stack, memory, register)
            if stack:
                stack[-1] &= mask
        return stack[-1]
    except IndexError:
        raise BadDataError("an expression in .eh_frame takes more values than it has") from None


def _operate(operation: Operation, stack: list[int], memory: Memory, register: Callable[[int], int]) -> None:
    name, operands = operation
    bits = 8 * memory.word_size
    if name.startswith("lit"):
        stack.append(int(name.removeprefix("lit")))
    elif name.startswith("const") and name not in ("constx", "const_type"):
        stack.append(operands[0])
    elif name == "bregx":
        stack.append(register(operands[0]) + operands[1])
    elif name.startswith("breg"):
        stack.append(register(int(name.removeprefix("breg"))) + operands[0])
    elif name == "deref":
        stack.append(memory.word(stack.pop()))
    elif name == "plus_uconst":
        stack[-1] += operands[0]
    elif name == "dup":
        stack.append(stack[-1])
    elif name == "drop":
        stack.pop()
    elif name == "swap":
        stack[-1], stack[-2] = stack[-2], stack[-1]
    elif name in _BINARY:
        right = stack.pop()
        stack[-1] = _BINARY[name](stack[-1], right)
    elif name in _SHIFTS:
        distance = min(stack.pop(), bits)
        stack[-1] = _SHIFTS[name](stack[-1], distance)
    elif name in _COMPARISONS:
        # They are signed, and flipping the sign bit puts signed numbers in unsigned order.
        sign = 1 << (bits - 1)
        right = stack.pop()
        stack[-1] = int(_COMPARISONS[name](stack[-1] ^ sign, right ^ sign))
    elif name != "nop":
        raise BadDataError(f"an expression in .eh_frame uses DW_OP_{name}, which is not supported")
