"""Suspects and paths. The expected values are in the sources of the programs."""

import re

import pytest

from formatkit.testing import run
from tests.support.made_cores import other_jdks

A_WAY = 1000 * 2000
WAYS = {
    "bus listeners elementData", "sorted root", "recent", "concurrent table", "backlog head", "byId table [] value",
    "threadLocals table [] value elementData", "soft referent elementData", "plugin <class> table", "batch elementData",
}  # fmt: skip
COMPILED = ("-Xcomp", "-XX:CompileCommand=compileonly,Leaks::*")
CASES = [pytest.param(None, ("-XX:+UseSerialGC",), id="interpreted"), pytest.param(None, COMPILED, id="compiled")]
CASES += [
    pytest.param(home, (f"-Dvirtual={version >= 21}", "-XX:+UseParallelGC"), id=str(version))
    for version, home in other_jdks().items()
]


def fields(suspect):
    return re.sub(r"\[\d+\]", "[]", " ".join(step["field"] for step in suspect["path"]))


@pytest.mark.parametrize(("home", "flags"), CASES)
def test_each_way_to_leak_is_a_suspect_with_its_path(made, home, flags):
    core = made("Leaks", "-Xmx96m", *flags, home=home)
    suspects = run("heap", core.core, "--json").rows
    assert [each["retained"] for each in suspects] == sorted((each["retained"] for each in suspects), reverse=True)
    big = {fields(each).replace("byUser", "byId"): each for each in suspects if each["retained"] > A_WAY}
    virtual = {"virtual cont tail <local> elementData"} if "-Dvirtual=True" in flags else set()
    assert set(big) == WAYS | virtual
    assert max(each["retained"] for each in big.values()) < 1.1 * A_WAY
    assert (big["byId table [] value"]["class"], big["byId table [] value"]["count"]) == ("Leaks$Session", 1000)
    assert big["batch elementData"]["root"] == {"kind": "thread", "thread": "worker"}
    assert big["recent"]["holds"][0] == {"class": "[B", "count": 1000, "total_size": 1000 * 2016}

    report = run("heap", core.core, "--all").out
    assert "path   static Leaks.bus → Leaks$Bus.listeners → ArrayList.elementData\n" in report
    assert "path   local batch of Leaks.hold → ArrayList.elementData\n" in report
    every, live = re.search(r"^ *([\d,]+) +([\d,]+) +([\d,]+)  Leaks\$Load$", report, re.MULTILINE).groups()[1:]
    # The garbage is one more way, of loads that take 16 bytes each.
    assert int(every.replace(",", "")) - int(live.replace(",", "")) == 1000 * 16


def path_to(core, address, *flags):
    return run("heap", core.core, "--path-to", hex(address), *flags)


def test_a_chain_is_one_suspect_and_one_step(core, rows, input):
    links = rows("Heap$Link")
    (last,) = (row["at"] for row in links if not input.memory.u32(row["at"] + 12))
    assert "path   static Heap.chain → Heap$Link.next (1,999 times)\n" in path_to(core, last + 4).out
    assert [step["repeats"] for step in path_to(core, last, "--json").rows[0]["path"]] == [1, 1999]


def test_a_long_chain_is_blamed_at_its_head(made):
    core = made("Heap", "-Dorders=0", "-Dlinks=400000", "-Dqueued=100000")
    found = {fields(each): (each["class"], each["retained"]) for each in run("heap", core.core, "--json").rows}
    assert found["chain"] == ("Heap$Link", 400_000 * 16)
    assert found["queue"] == ("java/util/LinkedList", 32 + 100_000 * (24 + 24))


def test_what_is_weakly_held_is_unreachable(core, rows):
    weak = rows("Heap$Weak")[0]["at"]
    assert "is unreachable" in path_to(core, weak).out
    assert [path_to(core, weak, "--json").rows[0][key] for key in ("path", "retained")] == [None, 0]


@pytest.mark.parametrize(("address", "problem"), [("0x10", "no object holds 0x10"), ("x", "'x' is not a number")])
def test_a_wrong_address_is_refused(core, address, problem):
    status, _, err = run("heap", core.core, "--path-to", address)
    assert (status, problem in err) == (2, True)


def test_the_histogram_alone_equals_the_listing(core):
    alone = run("heap", core.core, "--histogram", "--json").rows
    listed = run("list", core.core, "hotspot.object", "--group-by", "klass", "--json").rows
    assert {(row["klass"], row["count"], row["total_size"]) for row in alone} == {
        (row["klass"], row["count"], row["total_size"]) for row in listed
    }
