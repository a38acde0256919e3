"""Real cores of a C program, held against gdb's backtrace, and then damaged."""

import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import formatkit
from formatkit import BadDataError, FaultError, native
from formatkit.jvm import hotspot
from tests.support.native_cores import crashed_frames, gdb_frames, loaded_at, names, tool

# What each end adds to the registers and .eh_frame.
METHODS = {
    "store": set(),
    "vdso": set(),
    "realigned": set(),
    "assert": set(),
    "null": {"return address"},
    "handler": {"signal context"},
    "signal-stack": {"signal context"},
    "plain-handler": {"signal context", "return address"},
    "no-cfi": {"frame pointer"},
}


@pytest.fixture
def opened(crash, registry):
    inputs = []

    def open_core(how):
        inputs.append(formatkit.open(crash(how).core, registry=registry))
        return inputs[-1]

    yield open_core
    for input in inputs:
        input.close()


def section(input, program, name):
    """The addresses of a section of the program, by readelf."""
    address, size = re.search(rf" {re.escape(name)} +\w+ +(\w+) \w+ (\w+)", tool("readelf", "-SW", program)).groups()
    start = loaded_at(input, program.name)[0] + int(address, 16)
    return range(start, start + int(size, 16))


@pytest.mark.parametrize("how", METHODS)
def test_every_frame_is_gdbs(how, opened, crash, program):
    frames = crashed_frames(opened(how))
    assert [(frame.pc, frame.sp) for frame in frames] == gdb_frames(program, crash(how).core)
    assert {frame.found_by for frame in frames} == {"registers", ".eh_frame", *METHODS[how]}


def test_the_realigned_function_has_expressions(program):
    assert "DW_CFA_def_cfa_expression (DW_OP_breg6" in tool("readelf", "--debug-dump=frames", program)


def test_a_call_into_data_is_traced_to_its_caller(opened):
    input = opened("data")
    assert names(input, crashed_frames(input))[:3] == ["calls", "call_hook", "main"]


def test_callee_saved_registers_are_carried_up_and_the_others_dropped(opened, crash, program):
    saved = ["rbx", "rbp", "r12", "r13", "r14", "r15"]
    steps = ["-ex=frame function main", f"-ex=info registers {' '.join(saved)}"]
    printed = tool("gdb", "-batch", "-nx", *steps, program, crash("assert").core)
    expected = {name: int(value, 16) for name, value in re.findall(r"^(r\w+) +(0x\w+)", printed, re.MULTILINE)}
    input = opened("assert")
    frames = crashed_frames(input)
    main = frames[names(input, frames).index("main")]
    assert main.registers == {**expected, "rip": main.pc, "rsp": main.sp}


@pytest.mark.parametrize(("offset", "pushed"), [(0, 0), (6, 0), (11, 8)])
def test_in_a_plt_entry_the_frame_depends_on_the_pc(offset, pushed, opened, program):
    """An entry has 16 bytes: a jump of 6, a push of 5, and another jump."""
    input = opened("null")
    called, caller = crashed_frames(input)[:2]
    entry = section(input, program, ".plt").start + 16
    found = native.caller_of(input, called._replace(pc=entry + offset, sp=called.sp - pushed))
    assert (found.pc, found.sp, found.found_by) == (caller.pc, caller.sp, ".eh_frame")


def test_a_trampoline_is_passed_by_its_cfi_where_its_code_is_wiped(opened):
    input = opened("handler")
    whole = crashed_frames(input)
    trampoline = whole[[frame.found_by for frame in whole].index("signal context") - 1]
    input.memory.write(trampoline.pc, bytes(16))
    assert [(each.pc, each.sp, each.found_by) for each in crashed_frames(input)] == [
        (each.pc, each.sp, each.found_by) for each in whole
    ]


@pytest.mark.parametrize("how", ["handler", "signal-stack"])
def test_a_trampoline_is_passed_by_its_context_where_libc_is_lacking(how, opened):
    input = opened(how)
    frames = crashed_frames(input)
    index = [frame.found_by for frame in frames].index("signal context")
    start, _ = loaded_at(input, "libc.so.6")
    input.memory.mark_unreadable(start, frames[index - 1].pc + 16 - start)
    assert native.caller_of(input, frames[index - 1]) == frames[index]


def test_a_smashed_stack_ends_with_an_error_after_the_sound_frames(opened):
    input, frames = opened("overrun"), []
    with pytest.raises(BadDataError, match="the return address 0x4141414141414141 is not in code"):
        frames.extend(native.frames_from(input, native.first_frame(input, input.source.process.threads[0])))
    assert names(input, frames)[-2:] == ["__stack_chk_fail", "overrun"]


def test_a_wiped_stack_is_not_taken_for_its_end(opened):
    input = opened("store")
    input.memory.write(input.source.process.threads[0].sp, bytes(256))
    with pytest.raises(BadDataError, match="the return address 0x0 is not in code"):
        crashed_frames(input)


def test_a_missing_stack_is_a_fault(opened):
    input = opened("store")
    input.memory.mark_unreadable(input.source.process.threads[0].sp)
    with pytest.raises(FaultError, match="missing from the dump"):
        crashed_frames(input)


def test_a_caller_beyond_the_stack_is_refused(opened):
    input = opened("store")
    first = crashed_frames(input)[0]
    with pytest.raises(BadDataError, match="past the stack's end"):
        native.caller_of(input, first, range(first.sp, first.sp + 4))


def test_a_cycle_of_frame_pointers_is_refused(opened):
    input = opened("no-cfi")
    fp = crashed_frames(input)[1].registers["rbp"]
    input.memory.set(fp, 64, fp)
    with pytest.raises(BadDataError, match=f"no .eh_frame covers crashes.*frame pointer {fp:#x} does not point up"):
        crashed_frames(input)


def test_lacking_tables_say_how_to_supply_them(opened, program):
    input = opened("store")
    first = crashed_frames(input)[0]
    input.memory.mark_unreadable(section(input, program, ".eh_frame_hdr").start, 4)
    with pytest.raises(BadDataError, match=r"lacks the .eh_frame of crashes \(supply the file with --sysroot\)"):
        native.caller_of(input, first._replace(registers={"rbp": 2}))


@pytest.mark.parametrize(
    ("name", "offset", "data", "cause"),
    [
        (".eh_frame_hdr", 0, b"\7", "starts with 071b033b"),
        (".eh_frame_hdr", 8, b"\xff\xff\xff\x7f", "more entries than it has room for"),
        (".eh_frame", 0, b"\xff", "has a length of"),
        (".eh_frame", 0, b"\0", "has a length of 0"),
    ],
)
def test_damaged_tables_are_named(name, offset, data, cause, opened, program):
    input = opened("store")
    addresses = section(input, program, name)
    input.memory.write(addresses.start + offset, data * len(addresses) if name == ".eh_frame" else data)
    with pytest.raises(BadDataError, match=f"the .eh_frame of crashes is damaged: .*{cause}"):
        crashed_frames(input)


def test_no_damage_to_the_tables_gives_another_kind_of_error(opened, program):
    input, generator = opened("realigned"), random.Random(1)
    whole = crashed_frames(input)
    addresses = [*section(input, program, ".eh_frame_hdr"), *section(input, program, ".eh_frame")]
    unharmed = 0
    for _ in range(200):
        for address in generator.sample(addresses, 12):
            input.memory.set(address, 8, generator.randrange(256))
        with suppress(BadDataError, FaultError):
            unharmed += crashed_frames(input) == whole
        input.memory.revert()
    assert 0 < unharmed < 150


@pytest.mark.parametrize("name", ["jdk17-x64", "jdk17-s390x"])
def test_each_thread_of_a_jvm_leads_to_its_start_or_to_the_code_cache(name, specimen, registry):
    """The probe that made these cores raised the signal in JNI_OnLoad."""
    with formatkit.open(specimen(name).core, registry=registry) as input:
        code_cache = hotspot.require(input).object("CodeCache")
        generated = range(code_cache._low_bound.value(), code_cache._high_bound.value())
        assert names(input, crashed_frames(input))[1:3] == ["raise", "JNI_OnLoad"]
        starts = Counter()
        for thread in input.source.process.threads:
            *_, last = native.frames_from(input, native.first_frame(input, thread))
            if last.pc not in generated:
                starts[last.pc] += 1
        # All but the first thread start at one place, in libc's clone.
        libraries = [Path(native.symbol_at(input, pc).library).name for pc, _ in starts.most_common()]
        assert libraries == ["libc.so.6", "java"]
