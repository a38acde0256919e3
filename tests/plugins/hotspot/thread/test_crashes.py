"""What `info` says of the thread that crashed, held against hs_err and the process's own output."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.native_cores import tool

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def native(made, tmp_path_factory):
    library = tmp_path_factory.mktemp("library") / "libshop.so"
    tool("gcc", "-shared", "-fPIC", "-O1", "-fno-ipa-cp", "-o", library, HERE / "native.c")
    return lambda way, *flags: made(str(HERE / "Native.java"), f"-Dlibrary={library}", f"-Dway={way}", *flags)


def details(core, registry):
    with core.open(registry=registry) as input:
        info = input.info()
        (crashed,) = input.list("hotspot.thread").where("crashed=true")
    assert info.details["thread"].startswith(f'"{crashed["name"]}"')
    return info, info.details["stack"]


def test_a_crash_in_a_library_is_named_as_in_hs_err(native, registry):
    core = native(0)
    reported = re.search(r"^# C  \[(\S+)\]  (\S+)$", core.text("hs_err.log"), re.MULTILINE)
    info, stack = details(core, registry)
    assert reported[2].startswith("store_order+0x")
    assert (info.details["thread"], stack[0]) == ('"orders" (_thread_in_native)', f"{reported[1]} {reported[2]}")
    assert [line.partition(" [")[0] for line in stack[2:4]] == [
        "Native.die(Native Method)",
        "Native.place(Native.java:6)",
    ]


def test_its_registers_are_one_command_away(native):
    core = native(0)
    command = re.search(r"formatkit decode \S+ (hotspot\.thread .*)", core.run("info").stdout)[1]
    shown = core.run("decode", *shlex.split(command)).stdout
    reported = re.findall(r"\b(R\w\w?) ?=(0x\w+)", core.text("hs_err.log").partition("\nRegisters:")[2][:800])
    assert len(reported) == 17
    for name, value in reported:
        assert re.search(rf"\b{name.lower()}\b\W+{int(value, 16):#x}\b", shown)


def test_a_call_through_a_null_pointer_shows_its_caller(native, registry):
    core = native(1, "-Xcomp", "-XX:CompileCommand=compileonly,Native::*")
    info, stack = details(core, registry)
    assert (info.crash.pc, stack[0]) == (0, "0x0")
    assert " call_hook+0x" in stack[1]
    assert re.fullmatch(r"Native\.die\(Native Method\) \[native method, nmethod \d+\]", stack[3])
    assert re.search(
        r"Native Method\)\n\t- locked <0x\w+> \(a java.lang.Class for Native\)", core.run("threads").stdout
    )


def test_a_failed_assert_is_a_crash_with_last_words(native, registry):
    core = native(2)
    info, stack = details(core, registry)
    assert info.details["last_words"] == [line for line in core.text("output.txt").splitlines() if "Assertion" in line]
    assert (info.crash.signal, "ended_by" in info.details) == ("SIGABRT", False)
    assert any(line.startswith("Native.place(") for line in stack)


def physical_frames(core):
    """As hs_err has them: one for each compiled or interpreted method."""
    frames = core.text("hs_err.log").partition("\nNative frames")[2].partition("\n\n")[0]
    return re.findall(r"^[Jj] .*?\.([\w$]+)\(", frames, re.MULTILINE)


@pytest.mark.parametrize("every_pc", [False, True])
def test_a_crash_in_compiled_code_has_no_frame_that_is_not_there(made, registry, every_pc):
    core = made("Inlined", "-XX:+UnlockDiagnosticVMOptions", f"-XX:{'+' if every_pc else '-'}DebugNonSafepoints")
    with core.open(registry=registry) as input:
        rows = [row for row in input.list("hotspot.frame").where("thread=parser") if row["method"]]
    assert [row["method"] for row in rows if row["kind"] != "inlined"] == physical_frames(core)
    found = [(row["method"], row["line"]) for row in rows if row["class"] == "Inlined"]
    whole = [("peek", 9), ("header", 13), ("parse", 18), *[("parse", 17)] * 6, ("work", 24)]
    if every_pc:
        assert found == whole
    else:
        # The top frame's line is only that of the nearest record, and the row says so.
        assert (found[0][0], found[1:], rows[0]["exact"]) == ("parse", whole[3:], False)
