"""The decoder of instructions, against the encodings of JVMS 6.5."""

import struct
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatkit.jvm import OPCODES, disassemble, instruction_at

# By opcode, from JVMS chapter 7. The switches and `wide` have no fixed size.
SIZES = {
    **dict.fromkeys(range(202), 1),
    **dict.fromkeys((16, 18, *range(21, 26), *range(54, 59), 169, 188), 2),
    **dict.fromkeys((17, 19, 20, 132, *range(153, 169), *range(178, 185), 187, 189, 192, 193, 198, 199), 3),
    197: 4,
    **dict.fromkeys((185, 186, 200, 201), 5),
    **dict.fromkeys((170, 171, 196)),
}


def ints(*numbers):
    return struct.pack(f">{len(numbers)}i", *numbers)


def test_every_instruction_has_its_size():
    fixed = {opcode: size for opcode, size in SIZES.items() if size}
    assert {opcode: instruction_at(bytes([opcode, 0, 0, 0, 0]), 0).size for opcode in fixed} == fixed
    assert sorted(OPCODES.values()) == list(SIZES)


@pytest.mark.parametrize(
    ("code", "name", "operands", "places"),
    [
        ("10 ff", "bipush", {"value": -1}, [("value", 1, 1)]),
        ("11 8000", "sipush", {"value": -32768}, [("value", 1, 2)]),
        ("12 ff", "ldc", {"constant": 255}, [("constant", 1, 1)]),
        ("14 ff01", "ldc2_w", {"constant": 0xFF01}, [("constant", 1, 2)]),
        ("19 c8", "aload", {"local": 200}, [("local", 1, 1)]),
        ("41", "lstore_2", {"local": 2}, []),
        ("84 03 fe", "iinc", {"local": 3, "value": -2}, [("local", 1, 1), ("value", 2, 1)]),
        ("b9 0102 03 00", "invokeinterface", {"constant": 258, "value": 3}, [("constant", 1, 2), ("value", 3, 1)]),
        ("ba 0102 0000", "invokedynamic", {"constant": 258}, [("constant", 1, 2)]),
        ("bc 0a", "newarray", {"value": 10}, [("value", 1, 1)]),
        ("c5 0007 02", "multianewarray", {"constant": 7, "value": 2}, [("constant", 1, 2), ("value", 3, 1)]),
        ("c6 fffe", "ifnull", {"targets": (6,)}, [("target", 1, 2)]),
        ("c9 00010000", "jsr_w", {"targets": (65544,)}, [("target", 1, 4)]),
        ("c4 a9 0100", "ret", {"local": 256, "wide": True}, [("local", 2, 2)]),
        ("c4 84 0100 fc18", "iinc", {"local": 256, "value": -1000, "wide": True}, [("local", 2, 2), ("value", 4, 2)]),
    ],
)
def test_operands(code, name, operands, places):
    data = bytes.fromhex(code)
    found = instruction_at(bytes(8) + data, 8)
    assert found == type(found)(8, len(data), OPCODES[name], **operands)
    assert (found.name, list(found.operands)) == (name, places)


@pytest.mark.parametrize(("bci", "padding"), [(0, 3), (1, 2), (2, 1), (3, 0), (4, 3)])
def test_switches_are_padded(bci, padding):
    start = bci + 1 + padding
    table = instruction_at(bytes(bci) + b"\xaa" + bytes(padding) + ints(50, -1, 0, 30, 40), bci)
    assert (bci + table.size, list(table.keys), table.targets) == (start + 20, [-1, 0], (bci + 50, bci + 30, bci + 40))
    assert [(cell.start - start, len(cell)) for cell in table.target_cells] == [(0, 4), (12, 4), (16, 4)]
    lookup = instruction_at(bytes(bci) + b"\xab" + bytes(padding) + ints(50, 1, -9, 30), bci)
    assert (bci + lookup.size, list(lookup.keys), lookup.targets) == (start + 16, [-9], (bci + 50, bci + 30))
    assert [(cell.start - start, len(cell)) for cell in lookup.target_cells] == [(0, 4), (8, 8)]


@pytest.mark.parametrize(
    ("tail", "read", "message"),
    [
        (b"\xca", 3, "the opcode at bci 3 is 202, which no instruction has"),
        (b"\x11\x00", 3, "the sipush at bci 3 runs past the end"),
        (b"\xc4", 3, "the wide at bci 3 runs past the end"),
        (b"\xc4\x00\x00\x00", 3, "the wide at bci 3 stands before nop"),
        (b"\xaa" + ints(0, 1, 0), 3, "the tableswitch at bci 3 runs from 1 down to 0"),
        (b"\xaa" + ints(0, -(2**31), 2**31 - 1), 3, "the tableswitch at bci 3 runs past the end"),
        (b"\xab" + ints(0, -1), 3, "the lookupswitch at bci 3 claims -1 pairs"),
        (b"\xab" + ints(0, 2**31 - 1), 3, "the lookupswitch at bci 3 runs past the end"),
        (b"\xa7\x00\x01\xb1", 5, "the goto at bci 3 leads to bci 4, where no instruction starts"),
        (b"\xa7\xff\x00", 4, "the goto at bci 3 leads to bci -253"),
    ],
)
def test_bad_code_gives_what_was_read(tail, read, message):
    instructions, problem = disassemble(bytes(3) + tail, at=0x1000)
    assert len(instructions) == read
    assert message in str(problem)
    assert 0x1003 <= problem.address < problem.address + problem.size <= 0x1003 + len(tail)


@given(st.binary(max_size=64))
def test_instructions_tile_any_bytes(code):
    instructions, problem = disassemble(code)
    *starts, end = accumulate((instruction.size for instruction in instructions), initial=0)
    assert starts == [instruction.bci for instruction in instructions]
    assert end == len(code) or (problem and end < len(code))
