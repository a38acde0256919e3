"""Stacks of other processors, laid out by hand from their ABIs and from Linux's signal frames."""

import struct

import pytest

import formatkit
from formatkit import BadDataError, native
from formatkit.model.source import MappedFile, Process
from formatkit.native import NativeFrame
from tests.support.dumps import held, save_core

LIBRARY, CODE, STACK = 0x10000, 0x20000, 0x30000
FUNCTION = LIBRARY + 0x800
SHAPES = {"x86": ("little", 4), "arm32": ("little", 4), "s390x": ("big", 8), "ppc64": ("big", 8)}


@pytest.fixture
def process(tmp_path, registry):
    """Gives a core with these words on its stack, by offset, and perhaps with some code or a library."""

    def make(arch, words, code=b"", library=b""):
        endian, size = SHAPES.get(arch, ("little", 8))
        stack = bytearray(4096)
        for offset, value in words.items():
            stack[offset : offset + size] = value.to_bytes(size, endian)
        regions = [held(LIBRARY, library.ljust(4096, b"\0"), "r-x"), held(CODE, code.ljust(4096, b"\0"), "r-x")]
        regions.append(held(STACK, bytes(stack)))
        files = [MappedFile(LIBRARY, LIBRARY + 4096, 0, "/nowhere/libshop.so")]
        core = save_core(tmp_path / "core", regions, Process(pid=7, files=files), arch, endian, size)
        return formatkit.open(core, registry=registry)

    return make


def aarch64_library(instructions):
    """One FDE for FUNCTION, under a CIE as gcc writes it: the CFA is the sp, and x30 has the return address."""
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack("<HHI3QI6H", 3, 183, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    segments = [(1, 0, 0x1000), (0x6474E550, 0x100, 20)]
    table = b"".join(struct.pack("<II6Q", kind, 5, at, at, at, size, size, 4) for kind, at, size in segments)
    cie = struct.pack("<II", 16, 0) + bytes.fromhex("01 7a5200 04 78 1e 01 1b 0c1f00")
    fde_at = 0x200 + len(cie)
    fde = struct.pack("<IiIB", len(cie) + 4, 0x800 - (fde_at + 8), 0x40, 0) + bytes.fromhex(instructions)
    index = bytes.fromhex("011b033b") + struct.pack("<iIii", 0x200 - 0x104, 1, 0x800 - 0x100, fde_at - 0x100)
    return (header + table).ljust(0x100, b"\0") + index.ljust(0x100, b"\0") + cie + struct.pack("<I", len(fde)) + fde


# paciasp; stp x29, x30, [sp, #-48]!
PROLOGUE = "41 2d 41 0e30 9d06 9e05"


def test_a_function_that_has_saved_nothing_returns_by_the_link_register(process):
    input = process("aarch64", {}, library=aarch64_library(PROLOGUE))
    caller = native.caller_of(input, NativeFrame(FUNCTION, STACK, {"x30": CODE + 8, "x19": 5, "x0": 6}, "registers"))
    assert caller == (CODE + 8, STACK, {"x19": 5, "pc": CODE + 8, "sp": STACK}, ".eh_frame")


def test_a_caller_has_no_link_register_to_return_by(process):
    input = process("aarch64", {}, library=aarch64_library(""))
    with pytest.raises(BadDataError, match="in a register that is not known"):
        native.caller_of(input, NativeFrame(FUNCTION + 8, STACK, {}, ".eh_frame"))


def test_a_signature_is_taken_off_a_return_address(process):
    input = process("aarch64", {0: 0x77, 8: (0x2D << 48) | (CODE + 8)}, library=aarch64_library(PROLOGUE))
    caller = native.caller_of(input, NativeFrame(FUNCTION + 16, STACK, {}, ".eh_frame"))
    assert (caller.pc, caller.sp, caller.registers["x29"]) == (CODE + 8, STACK + 48, 0x77)


def test_after_a_frame_record_at_any_height_the_sp_comes_from_the_next_row(process):
    words = {16: STACK + 96, 24: FUNCTION + 16, 96: 0, 104: CODE + 8}
    input = process("aarch64", words, library=aarch64_library(PROLOGUE))
    middle = native.caller_of(input, NativeFrame(CODE, STACK, {"x29": STACK + 16}, "registers"))
    assert native.caller_of(input, middle)[:2] == (CODE + 8, STACK + 96 + 48)


@pytest.mark.parametrize(
    ("instructions", "cause"),
    [
        ("3f", "can't be decoded"),
        ("0b", "can't be decoded"),
        ("121f02", "DW_CFA_def_cfa_sf"),
        ("0f0122", "takes more values than it has"),
        ("0f032ffdff", "DW_OP_skip, which is not supported"),
        ("0d13", "found through x19, whose value is not known"),
        ("9e00", "the sp does not rise"),
    ],
)
def test_bad_rules_are_named(instructions, cause, process):
    input = process("aarch64", {0: CODE}, library=aarch64_library(instructions))
    with pytest.raises(BadDataError, match=cause):
        native.caller_of(input, NativeFrame(FUNCTION + 8, STACK, {}, ".eh_frame"))


@pytest.mark.parametrize(
    ("arch", "registers", "words", "sp", "found_by"),
    [
        ("x86", {"ebp": STACK + 64}, {68: CODE + 8}, STACK + 72, "frame pointer"),
        ("riscv64", {"s0": STACK + 64}, {56: CODE + 8}, STACK + 64, "frame pointer"),
        ("ppc64le", {}, {0: STACK + 64, 80: CODE + 8}, STACK + 64, "back chain"),
        ("s390x", {}, {0: STACK + 160, 272: CODE + 8}, STACK + 160, "back chain"),
    ],
)
def test_code_without_tables_is_walked_by_the_abi(arch, registers, words, sp, found_by, process):
    caller = native.caller_of(process(arch, words), NativeFrame(CODE, STACK, registers, ".eh_frame"))
    assert (caller.pc, caller.sp, caller.found_by) == (CODE + 8, sp, found_by)


def test_a_null_back_chain_is_the_end_only_where_every_frame_has_one(process):
    frame = NativeFrame(CODE, STACK, {}, ".eh_frame")
    assert native.caller_of(process("ppc64le", {}), frame) is None
    with pytest.raises(BadDataError, match="the back chain 0x0 does not point up the stack"):
        native.caller_of(process("s390x", {}), frame)


@pytest.mark.parametrize(("arch", "link"), [("aarch64", "x30"), ("riscv64", "ra"), ("ppc64le", "lr"), ("s390x", "r14")])
def test_a_call_through_null_returns_by_the_link_register(arch, link, process):
    caller = native.caller_of(process(arch, {}), NativeFrame(0, STACK, {link: CODE + 8}, "signal context"))
    assert (caller.pc, caller.sp, caller.found_by) == (CODE + 8, STACK, "return address")


@pytest.mark.parametrize(
    ("arch", "code", "pc_at", "sp_at"),
    [
        ("x86", b"\xb8\xad\0\0\0\xcd\x80", 12 + 128 + 20 + 56, 12 + 128 + 20 + 28),
        ("x86", b"\x58\xb8\x77\0\0\0\xcd\x80", 4 + 56, 4 + 28),
        ("aarch64", struct.pack("<2I", 0xD2801168, 0xD4000001), 128 + 176 + 264, 128 + 176 + 256),
        ("riscv64", struct.pack("<2I", 0x08B00893, 0x00000073), 128 + 176, 128 + 176 + 16),
        ("ppc64le", struct.pack("<3I", 0x38210080, 0x380000AC, 0x44000002), 128 + 232 + 256, 128 + 232 + 8),
        ("s390x", b"\x0a\xad", 160 + 8 + 128 + 40 + 8, 160 + 8 + 128 + 40 + 136),
        ("s390x", b"\x0a\x77", 160 + 16 + 8, 160 + 16 + 136),
    ],
)
def test_a_trampoline_is_told_by_its_code(arch, code, pc_at, sp_at, process):
    input = process(arch, {pc_at: 0x1234, sp_at: STACK + 4000}, code)
    caller = native.caller_of(input, NativeFrame(CODE, STACK, {}, ".eh_frame"))
    assert (caller.pc, caller.sp, caller.is_return) == (0x1234, STACK + 4000, False)


def test_a_context_that_leads_to_itself_is_refused(process):
    input = process("riscv64", {304: CODE, 320: STACK}, struct.pack("<2I", 0x08B00893, 0x00000073))
    with pytest.raises(BadDataError, match="signal context"):
        list(native.frames_from(input, NativeFrame(CODE, STACK, {}, ".eh_frame")))


def test_arm32_says_what_it_lacks(process):
    with pytest.raises(BadDataError, match=r"libshop.so is unwound by .ARM.exidx, which is not supported"):
        native.caller_of(process("arm32", {}), NativeFrame(FUNCTION, STACK, {"r11": STACK}, "registers"))
