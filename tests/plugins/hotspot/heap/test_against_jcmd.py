"""The histogram and the HPROF export, held against what jcmd said and wrote just before the core was made."""

import re
import socket
import subprocess
import time
import urllib.request
from collections import Counter
from itertools import takewhile

import pytest

from formatkit.jvm import hotspot
from formatkit.plugins.hotspot.heap import hprof_objects
from tests.support import heap_dumps
from tests.support.made_cores import other_jdks

SMALL = ("-Dorders=3000", "-Dlinks=2000")
WIDE = ("-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers")
CMS = ("-XX:+UseConcMarkSweepGC", "-Xmn1m")
SET_UPS = {
    None: {
        "serial": ("-XX:+UseSerialGC",),
        "parallel-wide-interpreted": ("-XX:+UseParallelGC", "-Xint", *WIDE),
        "g1-based-aligned": ("-XX:+UseG1GC", "-XX:HeapBaseMinAddress=128g", "-XX:ObjectAlignmentInBytes=16"),
        "shenandoah": ("-XX:+UseShenandoahGC",),
    },
    8: {"g1": ("-XX:+UseG1GC",), "cms": CMS, "cms-wide": (*CMS, *WIDE)},
    25: {"g1": ("-XX:+UseG1GC",), "parallel-compact": ("-XX:+UseParallelGC", "-XX:+UseCompactObjectHeaders")},
}
HOMES = {None: None, **other_jdks()}
CASES = [
    pytest.param(HOMES[version], flags, id=f"{version or 'default'}-{name}")
    for version, set_ups in SET_UPS.items()
    for name, flags in set_ups.items()
    if version in HOMES
]
# jcmd fills the rest of each allocation buffer, and passes over what ends a humongous region.
FILLERS = ("[I", "java/lang/Object", "[Ljdk/internal/vm/FillerElement;", "jdk/internal/vm/FillerObject")
# What the VM passes off as static fields.
OF_THE_VM = ("init_lock", "resolved_references", "signers", "protection_domain")
JAVA_FRAME, THREAD_OBJECT, JNI_GLOBAL = 3, 8, 1


@pytest.fixture
def at_rest(made):
    """With no collection between jcmd's answers and the core, each object has the same address in all."""
    return lambda home, *flags: made("Heap", *SMALL, *flags, home=home, options=["--heap", "--garbage"])


def our_histogram(input, **options):
    counts, sizes = Counter(), Counter()
    for row in input.list("hotspot.object", **options).group_by("class"):
        counts[heap_dumps.plain_name(row["class"])] += row["count"]
        sizes[heap_dumps.plain_name(row["class"])] += row["total_size"]
    return {name: (counts[name], sizes[name]) for name in counts}


def of_the_program(histogram):
    return {name: row for name, row in histogram.items() if "Heap$" in name}


def exported(core, tmp_path):
    done = core.run("export", "hprof", tmp_path / "ours.hprof")
    assert done.returncode == 0, done.stderr
    return heap_dumps.read_hprof(tmp_path / "ours.hprof")


@pytest.mark.parametrize(("home", "flags"), CASES)
def test_the_histogram_equals_jcmds(at_rest, home, flags, registry):
    core = at_rest(home, *flags)
    expected = heap_dumps.histogram(core.text("histogram.txt"))
    assert expected["Heap$Order"][0] == 3000
    with core.open(registry=registry) as input:
        assert [finding for finding in input.check("hotspot.object") if finding.format] == []
        if "-XX:+UseShenandoahGC" in flags:
            # Its own walk starts from the roots, and takes in what is weakly held.
            del expected["Heap$Weak"]
            assert of_the_program(our_histogram(input, live=True)) == of_the_program(expected)
            return
        found = our_histogram(input)
    assert {name for name in expected | found if expected.get(name) != found.get(name)} <= set(FILLERS)


@pytest.mark.parametrize(("home", "flags"), CASES)
def test_the_export_equals_the_vms_heap_dump(at_rest, home, flags, tmp_path):
    core = at_rest(home, *flags)
    theirs, ours = heap_dumps.read_hprof(core.folder / "heap.hprof"), exported(core, tmp_path)
    assert len(theirs.objects) > 15000
    assert {content[0] for oop, content in theirs.objects.items() if ours.objects.get(oop) != content} <= set(FILLERS)
    for oop, klass in theirs.classes.items():
        if "Filler" not in theirs.names[oop]:
            statics = {name: value for name, value in klass.statics.items() if name.strip("<>") not in OF_THE_VM}
            found = ours.classes[oop]
            assert (ours.names[oop], found.loader) == (theirs.names[oop], klass.loader)
            assert statics.items() <= found.statics.items(), theirs.names[oop]
    threads, handles = (
        [{root[0] for root in each.roots[kind]} for each in (ours, theirs)] for kind in (THREAD_OBJECT, JNI_GLOBAL)
    )
    assert threads[0] >= threads[1]
    # JDK 8 passes off as JNI's some roots of its own, which it does not describe.
    assert set() < handles[0] < handles[1] if home and home == HOMES.get(8) else handles[0] == handles[1]

    def holder(dump):
        (root,) = (root for root in dump.roots[JAVA_FRAME] if dump.objects.get(root[0], "?")[0] == "Heap$Local")
        (trace,) = (trace for _, serial, trace in dump.roots[THREAD_OBJECT] if serial == root[1])
        return root[0], root[2], [(method, max(line, 0)) for method, _, line in dump.stacks[trace]]

    assert holder(ours) == holder(theirs)


def test_retained_sizes_are_what_the_vms_dump_loses_without_the_object(at_rest, registry):
    core = at_rest(None, *SET_UPS[None]["serial"])
    dump = heap_dumps.read_hprof(core.folder / "heap.hprof")

    def reached(without):
        seen = {root[0] for roots in dump.roots.values() for root in roots} | {0, without}
        pending = list(seen - {0, without})
        while pending:
            if (oop := pending.pop()) in dump.objects or oop in dump.classes:
                pending += (new := set(dump.references(oop)) - seen)
                seen |= new
        return seen

    statics = {
        name: value
        for oop, each in dump.classes.items()
        if "Heap" in dump.names[oop]
        for name, value in each.statics.items()
    }
    with core.open(registry=registry) as input:
        heap = hotspot.object_graph(hotspot.require(input))
        rows = input.list("hotspot.object")
        sizes = dict(zip(rows["address"].tolist(), rows["size"].tolist(), strict=True))
        for name in ("entries", "chain", "queue", "humongous"):
            oop = statics[name]
            lost = {oop} | (reached(0) - reached(oop))
            assert heap.retained[heap.node_holding(oop)] == sum(sizes[each] for each in lost), name


def test_an_array_too_long_for_a_record_is_cut_with_a_warning(at_rest, tmp_path, registry, monkeypatch):
    monkeypatch.setattr(hprof_objects, "LONGEST_RECORD", 25 + 8 * 100_000 + 7)
    with at_rest(None, *SET_UPS[None]["serial"]).open(registry=registry) as input:
        (finding,) = registry.exporter("hprof").save(input, tmp_path / "cut.hprof")
    assert "is cut from 700,000 to 100,000 elements" in finding.message
    assert len(heap_dumps.read_hprof(tmp_path / "cut.hprof").objects[finding.at][1]) == 100_000


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("jdk_8", [home for version, home in other_jdks().items() if version == 8])
def test_jhat_reads_the_export(at_rest, jdk_8, tmp_path):
    core = at_rest(None, *SET_UPS[None]["serial"])
    assert core.run("export", "hprof", tmp_path / "ours.hprof").returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [jdk_8 / "bin" / "jhat", "-port", str(port), tmp_path / "ours.hprof"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as jhat:
        try:
            said = list(takewhile("Server is ready.\n".__ne__, jhat.stdout))
            # It says so just before it listens.
            while jhat.poll() is None and not is_listening(port):
                time.sleep(0.05)
            page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/histo/")
            counts = dict(re.findall(r">class (Heap\$\w+)</a>\s*</td>\s*<td>\s*(\d+)", page.read().decode()))
        finally:
            jhat.kill()
    assert [line for line in said if "WARNING" in line] == []
    assert (counts["Heap$Order"], counts["Heap$Link"], counts["Heap$Sample"]) == ("3000", "2000", "1")
