"""Whole thread dumps, held against what jstack said of the process just before its core was made."""

import re

import pytest

from tests.support import thread_dumps
from tests.support.made_cores import other_jdks

C2 = ("-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,Threads::rest")
SET_UPS = {
    "c2-parallel-collected": (*C2, "-XX:+UseParallelGC", "-Dcollect=true"),
    "interpreted-wide": ("-Xint", "-XX:+UseSerialGC", "-XX:-UseCompressedOops", "-XX:-CompactStrings"),
}
OTHER_SET_UPS = {
    "default": ("-XX:+UseG1GC",),
    "c2-compact": (*C2, "-XX:+UseCompactObjectHeaders", "-Dcollect=true"),
}
CASES = [pytest.param(None, flags, id=name) for name, flags in SET_UPS.items()]
CASES += [
    pytest.param(home, flags, id=f"{version}-{name}")
    for version, home in other_jdks().items()
    for name, flags in OTHER_SET_UPS.items()
]
# Each has a ZGC that moves objects, and leaves references to their old places.
ZGC_HOMES = [None, *(home for version, home in other_jdks().items() if version >= 17)]
MOUNTING_HOMES = [home for version, home in other_jdks().items() if version >= 21]


@pytest.mark.parametrize(("home", "flags"), CASES)
def test_threads_equal_jstacks(made, home, flags):
    core = made("Threads", *flags, home=home)
    done, jstack = core.run("threads"), core.text("jstack.txt")
    assert done.returncode == 0, done.stderr
    assert len(thread_dumps.deadlocks(jstack)) == 7
    assert thread_dumps.differences(jstack, done.stdout) == []
    assert done.stdout.endswith("Found 3 deadlocks.\n")


def test_the_comparison_sees_a_wrong_line(made):
    jstack = made("Threads", *SET_UPS["interpreted-wide"]).text("jstack.txt")
    wrong = re.sub(r"(Threads\.values\(Threads\.java:)\d+", r"\g<1>1", jstack)
    assert [problem.partition(" is ")[0] for problem in thread_dumps.differences(jstack, wrong)] == ["values: stack"]


def test_the_program_reaches_each_kind_of_frame(made, registry):
    core = made("Threads", *SET_UPS["c2-parallel-collected"])
    assert "- eliminated <owner is scalar replaced> (a Threads$Box)" in core.text("jstack.txt")
    with core.open(registry=registry) as input:
        frames = input.list("hotspot.frame")
    assert set(frames["kind"]) == {"interpreted", "compiled", "inlined", "native_method", "stub", "c"}
    assert frames.where("thread=osr", "method=loop")[0]["osr"]
    assert frames.where("thread=deoptimised", "method=optimistic")[0]["deoptimised"]
    assert frames.findings == []


@pytest.mark.parametrize("home", ZGC_HOMES)
def test_zgc_lacks_only_the_locks_that_none_waits_for(made, home):
    core = made("Threads", "-XX:+UseZGC", "-Xmx64m", "-Dcollect=true", home=home)
    done = core.run("threads")
    assert "only the locks that are waited for" in done.stderr
    problems = thread_dumps.differences(core.text("jstack.txt"), done.stdout)
    assert {problem.partition(" is ")[0] for problem in problems} <= {"in native: owned", "main: owned"}


def test_a_stack_overflow_is_whole(made):
    core = made("Deep", "-Xint", "-Xss3m", "-XX:MaxJavaStackTraceDepth=0")
    jstack = core.text("jstack.txt")
    assert len(thread_dumps.threads(jstack)["deep-0"].frames) > 20_000
    assert thread_dumps.differences(jstack, core.run("threads").stdout) == []


if MOUNTING_HOMES:

    @pytest.mark.parametrize("home", MOUNTING_HOMES)
    def test_a_mounted_virtual_thread_is_above_its_carrier(made, home):
        core = made("VirtualThreads", home=home)
        dump = core.run("threads").stdout
        assert thread_dumps.differences(core.text("jstack.txt"), dump) == []
        assert dump.count("VirtualThreads.descend(") == 301
        assert re.findall(r"(\w+) virtual thread #", dump) == ["Mounted", "Carrying"] * 2
