"""A snapshot with threads, held against jstack and against its core; and what it must still leave behind."""

import re
from functools import cache
from pathlib import Path

import pytest

import formatkit
from formatkit.jvm import hotspot
from formatkit.testing import run
from tests.support import thread_dumps
from tests.support.dumps_jvm import SECRETS, running_jvm, take_core
from tests.support.made_cores import other_jdks
from tests.support.native_cores import tool

HERE = Path(__file__).parent
FORMATS = ("hotspot.thread", "hotspot.frame")
HOMES = [pytest.param(None, id="path"), *(pytest.param(home, id=str(jdk)) for jdk, home in other_jdks().items())]
STRING_TEXT = re.compile(r'(?<=\(a java\.lang\.String) ".*"(?=\))')


@pytest.fixture(scope="module")
def only_threads(registry):
    """No other format can then keep by chance what these need. They rely only on those of compiled frames."""
    kept = (*FORMATS, "hotspot.scope", "hotspot.oopmap")
    return registry.without([format for name, format in registry.formats.items() if name not in kept])


@pytest.fixture(scope="module")
def take(only_threads, tmp_path_factory):
    @cache
    def take(core, include="hotspot-thread"):
        path = tmp_path_factory.mktemp("threads") / "snapshot"
        with formatkit.open(core, registry=only_threads) as input:
            input.snapshot(path, include)
            assert [warning for warning in input.source.warnings if "snapshot" in warning] == []
        return path

    return take


def assert_same_threads(core, snapshot):
    status, out, err = run("threads", core, "--mixed", "--locals")
    assert run("threads", snapshot, "--mixed", "--locals") == (status, STRING_TEXT.sub("", out), err)


@pytest.mark.parametrize("home", HOMES)
def test_its_thread_dump_is_jstacks(made, take, home):
    core = made("Threads", "-XX:+UsePerfData", home=home)
    snapshot = take(core.core)
    dump = run("threads", snapshot).out
    assert thread_dumps.differences(core.text("jstack.txt"), dump) == []
    assert {"VM Thread", "VM Periodic Task Thread"} <= thread_dumps.threads(dump).keys()
    assert_same_threads(core.core, snapshot)


@pytest.mark.parametrize("name", ["jdk17-s390x", "jdk21-x64"])
def test_a_specimens_threads_are_whole(specimen, take, name):
    assert_same_threads(specimen(name).core, take(specimen(name).core))


def test_the_format_of_threads_alone_is_enough(made, take):
    core = made("Busy", "-Xint", options=("--wait", "0.5")).core
    assert_same_threads(core, take(core, "hotspot.thread"))


def test_running_threads_keep_their_registers(made, take):
    core = made("Busy", "-Xint", options=("--wait", "0.5")).core
    assert_same_threads(core, take(core))


def test_a_snapshot_of_it_is_as_good(made, take):
    core = made("Busy", "-Xint", options=("--wait", "0.5")).core
    assert_same_threads(core, take(take(core)))


def test_threads_and_frames_decode(made, take, registry):
    with formatkit.open(take(made("Threads", "-XX:+UsePerfData").core), registry=registry) as input:
        rows = [(FORMATS[0], row) for row in input.list(FORMATS[0])]
        rows += [(FORMATS[1], row) for row in input.list(FORMATS[1]).where("thread=values")]
        assert [finding for format, row in rows for finding in input.decode(format, row["at"]).all_findings()] == []


def test_c_frames_keep_their_names_when_the_library_is_gone(made, take, tmp_path):
    library = tmp_path / "libshop.so"
    tool("gcc", "-shared", "-fPIC", "-O1", "-fno-ipa-cp", "-o", library, HERE / "native.c")
    core = made(str(HERE / "Native.java"), f"-Dlibrary={library}", "-Dway=0", "-Xint")
    place, symbol = re.search(r"^# C  \[(\S+)\]  (\S+)$", core.text("hs_err.log"), re.MULTILINE).groups()
    snapshot = take(core.core)
    library.unlink()
    assert symbol not in run("threads", core.core, "--mixed").out
    assert run("info", snapshot, "--json").document["stack"][0] == f"{place} {symbol}"


def test_a_hole_in_the_cores_heap_is_still_a_warning(made, only_threads, tmp_path):
    with made("Threads", "-Xint").open(registry=only_threads) as input:
        input.memory.mark_unreadable(text_on_heap(input), 8, "torn out")
        input.snapshot(tmp_path / "snapshot", "hotspot-thread")
    assert re.search("the search of the heap for locks.*torn out", run("threads", tmp_path / "snapshot").err)


def test_the_heap_and_the_environment_stay_behind(take, tmp_path):
    with running_jvm(tmp_path) as jvm:
        kept = take(take_core(jvm, tmp_path)).read_bytes()
    assert [place for place, secret in SECRETS.items() if secret in kept] == ["stack"]


def text_on_heap(input):
    """The bytes of a String that a frame's local refers to."""
    heap = hotspot.heap_range(hotspot.require(input))
    return next(input.memory.find(b"some text", heap.start, heap.stop, align=8))


def plant_reference_to_a_thread(vm, text):
    """The search for locks then takes the bytes before it for a header."""
    base, shift = hotspot.oops(vm).narrow_oops
    vm.memory.set(text + 4, 32, (hotspot.all_threads(vm).items[0].oop - base) >> shift)


def plant_pointer_on_a_stack(vm, text):
    """The search for the VM's own threads then takes the text for a Thread's field."""
    (thread,) = (each for each in hotspot.all_threads(vm).items if each.name == "VM Thread")
    vm.memory.set(thread.recorded.sp, 64, text - vm.layouts.offset("JavaThread", "_stack_base"))


@pytest.mark.parametrize("plant", [plant_reference_to_a_thread, plant_pointer_on_a_stack])
def test_what_a_search_tried_stays_behind(made, only_threads, tmp_path, plant):
    with made("Threads", "-Xint").open(registry=only_threads) as input:
        text = text_on_heap(input)
        plant(hotspot.require(input), text)
        input.snapshot(tmp_path / "snapshot", "hotspot-thread")
    with formatkit.open(tmp_path / "snapshot", registry=only_threads) as snapshot:
        assert not snapshot.memory.has(text)
