"""A JVM that the test starts, reads while it runs, and then crashes."""

import re
import resource
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import formatkit
from tests.support.javap import jdk_home

FLAGS = ["-Xbatch", "-Xmx16m", "-XX:+UseSerialGC", "-XX:TypeProfileLevel=222", "-XX:ReservedCodeCacheSize=16m"]
FLAGS += ["-XX:CompressedClassSpaceSize=16m", "-XX:-UsePerfData"]


def dumping():
    """The JVM's flags and the set-up of its process that leave a core in its folder, wherever the kernel puts them."""
    pattern, limit = Path("/proc/sys/kernel/core_pattern").read_text(), resource.getrlimit(resource.RLIMIT_CORE)[1]
    if re.fullmatch(r"core[^/]*", pattern) and limit == resource.RLIM_INFINITY:
        return [], lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))
    if not shutil.which("gcore"):
        pytest.skip("the kernel writes no cores into the working folder, and gcore is not installed")
    return ["-XX:OnError=gcore -o core %p"], None


@pytest.fixture(scope="module")
def jvm(tmp_path_factory, registry):
    """What was read of the running process, and the core and hs_err file of its crash."""
    folder, tools, (more_flags, prepare) = tmp_path_factory.mktemp("jvm"), jdk_home() / "bin", dumping()
    subprocess.run(
        [tools / "javac", "-d", folder, Path(__file__).with_name("Crash.java")], check=True, capture_output=True
    )
    command = [tools / "java", *FLAGS, *more_flags, "Crash"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env={"PATH": "/usr/bin:/bin"}, preexec_fn=prepare, **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        with formatkit.open(f"pid:{process.pid}", registry=registry) as live:
            info, sites = live.info(), list(live.list("hotspot.call-site").where("class=Crash"))
        process.communicate(timeout=120)
    (core,), (hs_err,) = folder.glob("core*"), folder.glob("hs_err*")
    yield SimpleNamespace(pid=process.pid, info=info, sites=sites, core=core, hs_err=hs_err)
    core.unlink()


def test_a_running_jvm_has_not_crashed(jvm):
    assert (jvm.info.vm, jvm.info.crash, jvm.info.details["pid"]) == ("HotSpot", None, jvm.pid)
    assert jvm.info.details["command_line"].startswith(f"java {' '.join(FLAGS)}")
    assert (jvm.info.details["collector"], jvm.info.details["flags"]["MaxHeapSize"]) == ("Serial", 16 << 20)


def test_call_sites_have_the_shapes_that_the_program_gave_them(jvm):
    shapes = {site["method"]: site["shape"] for site in jvm.sites}
    assert [shapes[name] for name in ("one", "two", "three")] == ["monomorphic", "bimorphic", "megamorphic"]


@pytest.mark.parametrize("with_hs_err", [False, True])
def test_the_crash_is_where_the_vm_reported_it(jvm, registry, with_hs_err):
    report = jvm.hs_err.read_text(errors="replace")
    frame = re.search(r"# J (\d+) \w+ Crash\.peek\(J\)I .* @ (0x\w+) \[0x\w+\+(0x\w+)\]", report)
    with formatkit.open(jvm.core, registry=registry, hs_err=jvm.hs_err if with_hs_err else None) as input:
        crash = input.info().crash
    assert (crash.signal, crash.pc, crash.fault_address) == ("SIGSEGV", int(frame[2], 16), 0x12345000)
    assert f"nmethod {frame[1]} Crash.peek(J)I" in crash.where
    assert f"instructions+{int(frame[3], 16):#x}," in crash.where


def test_a_crashed_vm_is_sound(jvm, registry):
    with formatkit.open(jvm.core, registry=registry) as input:
        assert [finding for finding in input.check() if finding.severity == "error"] == []
