"""A real JVM's last words, held against its hs_err file or its output; and other builds' layouts, made by hand."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest

import formatkit
from formatkit import native
from formatkit.jvm import hotspot
from formatkit.jvm.hotspot.vm_error import last_words
from tests.support.javap import jdk_home
from tests.support.made_cores import other_jdks
from tests.support.native_cores import GDB, crashed_frames, dump, loaded_at, tool
from tests.support.specimens import HOTSPOT

FLAGS = ["-Xint", "-Xms4m", "-Xmx16m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:ErrorFile=hs_err.log"]
FLAGS += ["-XX:ReservedCodeCacheSize=16m", "-XX:CompressedClassSpaceSize=16m", "-XX:+UnlockDiagnosticVMOptions"]
INTERNAL_ERROR = 0xE0000000
# Enough bytes of code for a call and the loading of its arguments.
CALL_SIZE = 48


@pytest.fixture(scope="module", params=[None, *other_jdks()], ids=lambda version: str(version or "path"))
def home(request):
    return other_jdks().get(request.param) or jdk_home()


@pytest.fixture(scope="module")
def built(home, tmp_path_factory):
    folder, here, include = tmp_path_factory.mktemp("dies"), Path(__file__).parent, home / "include"
    tool(home / "bin" / "javac", "-d", folder, here / "Dies.java")
    tool("gcc", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux", here / "dies.c", "-o", folder / "libdies.so")
    return folder


@pytest.fixture
def died(home, built, tmp_path, registry):
    """Gives the VM in the core of one end, and its hs_err file or else its output."""

    @contextmanager
    def run(how, *flags):
        library, hs_err = built / "libdies.so", tmp_path / "hs_err.log"
        command = ["env", f"LD_PRELOAD={library}", home / "bin" / "java", *FLAGS, *flags, "-cp", built]
        core, printed = dump([*command, "Dies", how, library], tmp_path, handled=["SIGSEGV"])
        with formatkit.open(core, registry=registry) as input:
            yield hotspot.require(input), hs_err.read_text(errors="replace") if hs_err.exists() else printed
        core.unlink()

    return run


def reported_place(vm, report):
    """The file and the line of an error, such as till.cpp:12.

    Some builds of JDK 8 print "INVALID (0xe0000000)" in their place. But hs_err's third frame is the one that called
    report_vm_error or its like, and objdump shows the first two arguments of that call.
    """
    if stated := re.search(r"#  (?:Internal|Out of Memory) Error \((.*?)\)", report):
        return stated[1]
    if vm.input.source.arch != "x86_64":
        pytest.skip("hs_err has no place, and only x86-64 code is searched for it")
    _, libjvm = loaded_at(vm.input, "libjvm.so")
    returns_to = int(re.findall(r"^V  \[libjvm\.so\+(\w+)\]", report, re.MULTILINE)[2], 16)
    code = tool("objdump", "-d", f"--start-address={returns_to - CALL_SIZE}", f"--stop-address={returns_to}", libjvm)
    name_at = re.findall(r"lea .*,%rdi +# (\w+)", code)[-1]
    line = re.findall(r"mov +\$(\w+),%esi", code)[-1]
    name = re.search(r'"(.*)"', tool(*GDB, f"-ex=x/s 0x{name_at}", libjvm))[1]
    return f"{Path(name).name}:{int(line, 16)}"


def reported_message(report):
    return re.search(r"#  .*, pid=.*\n#  (.*)", report)[1]


def test_a_failed_guarantee_is_as_in_hs_err(died):
    with died("guarantee", "-XX:+VerifyBeforeGC") as (vm, report):
        assert reported_message(report).startswith("guarantee(")
        assert last_words(vm) == [f"Internal Error ({reported_place(vm, report)})", reported_message(report)]


def test_a_full_heap_is_as_in_hs_err(died):
    with died("heap", "-XX:+CrashOnOutOfMemoryError") as (vm, report):
        place, message = last_words(vm)
        assert message == reported_message(report) == "fatal error: OutOfMemory encountered: Java heap space"
        # report_java_out_of_memory raises this one itself, so no call has its line where hs_err lacks it.
        assert re.fullmatch(r"Internal Error \(debug\.cpp:\d+\)", place)
        assert place in report or "#  INVALID (0xe0000000)" in report


def test_a_failed_allocation_is_as_in_hs_err(died):
    """The VM exits with no core after one, unless it is made to."""
    with died("native-memory", "-XX:OnError=kill -ABRT %p && sleep 2") as (vm, report):
        place = f"Out of Memory Error ({reported_place(vm, report)})"
        size = re.search(r"Native memory allocation \(mmap\) failed to map \d+ bytes", report)[0]
        assert last_words(vm) == [place, f"{size} for committing reserved memory."]


def test_jnis_fatal_error_is_as_printed(died):
    with died("fatal-error") as (vm, printed):
        (line,) = re.findall("FATAL ERROR in native method: the ledger.*", printed)
        # JDK 8 goes on to use the part of the stack where it formatted the line.
        lost = "FATAL ERROR in native method (the dump no longer holds its message)"
        assert last_words(vm) == [lost if vm.jdk == 8 else line]


def test_a_snapshot_with_threads_keeps_jnis_fatal_error(died, registry, tmp_path):
    with died("fatal-error") as (vm, _):
        vm.input.snapshot(tmp_path / "snapshot", "hotspot-thread")
        with formatkit.open(tmp_path / "snapshot", registry=registry) as snapshot:
            assert snapshot.info().details["last_words"] == last_words(vm)


def test_a_fault_has_no_words_but_has_hs_errs_native_frames(died):
    with died("fault") as (vm, report):
        assert last_words(vm) == native.last_words(vm.input) == []
        frames = crashed_frames(vm.input)
        faulted = [frame.found_by for frame in frames].index("signal context")
        symbols = [str(native.symbol_at(vm.input, frame.pc, frame.is_return)) for frame in frames[faulted:-1]]
        expected = [f"{place} {name}" for place, name in re.findall(r"^C  \[(libdies.*)\]  (.*)", report, re.MULTILINE)]
        assert symbols == expected
        assert expected[0].split()[1].startswith("store_order+")


@pytest.mark.parametrize("name", HOTSPOT)
def test_a_vm_that_raised_no_error_has_none(name, specimen, registry):
    with formatkit.open(specimen(name).core, registry=registry) as input:
        assert last_words(hotspot.require(input)) == []


def plant(vm, filename):
    """Gives room in libjvm.so's data, and the addresses of a file's name and of a message there."""
    room = (vm.library.data[-1].stop - 4096) & ~15
    vm.memory.write(room, bytes(2048) + filename.ljust(64, b"\0") + b"guarantee(paid) failed\0")
    return room, room + 2048, room + 2048 + 64


@pytest.mark.parametrize("detail_at", [40, 48])
@pytest.mark.parametrize(("filename", "is_error"), [(b"src/till.cpp", True), (b"no source", False)])
def test_statics_in_order_of_use(detail_at, filename, is_error, specimen, registry):
    """The offsets are those that nm shows in Debian's builds for riscv64 and for aarch64."""
    with formatkit.open(specimen("jdk17-x64").core, registry=registry) as input:
        room, name, message = plant(hotspot.require(input), filename)
        for offset, value in {0: INTERNAL_ERROR, 16: name, 24: 12, 32: message}.items():
            input.memory.set(room + offset, 64, value)
        input.memory.write(room + detail_at, b"order 7")
        expected = ["Internal Error (till.cpp:12)", "guarantee(paid) failed: order 7"]
        assert last_words(hotspot.require(input)) == (expected if is_error else [])


def test_jdk_8_has_the_error_on_a_stack(specimen, registry):
    with formatkit.open(specimen("jdk8-x64").core, registry=registry) as input:
        first_error, name, message = plant(hotspot.require(input), b"src/till.cpp")
        error = input.source.process.threads[0].sp
        input.memory.write(error, bytes(128) + b"order 7\0")
        for offset, value in {0: INTERNAL_ERROR, 8: message, 16: error + 128, 56: name, 64: 12}.items():
            input.memory.set(error + offset, 64, value)
        assert last_words(hotspot.require(input)) == []
        input.memory.set(first_error, 64, error)
        assert last_words(hotspot.require(input)) == ["Internal Error (till.cpp:12)", "guarantee(paid) failed: order 7"]
