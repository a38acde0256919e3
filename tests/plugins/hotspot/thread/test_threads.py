"""Rows, trees and findings. The expected values are in the source of the program."""

import json
import re
from pathlib import Path

import pytest

import formatkit
from formatkit.jvm import hotspot
from tests.support import specimens

FLAGS = ("-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,Threads::rest", "-XX:+UseSerialGC")


@pytest.fixture
def core(made):
    return made("Threads", *FLAGS)


@pytest.fixture
def input(core, registry):
    with core.open(registry=registry) as opened:
        yield opened


def frame_of(input, thread, method):
    return input.list("hotspot.frame", mixed=False).where(f"thread={thread}", f"method={method}")[0]


def method_node(input, thread, method):
    tree = input.decode("hotspot.frame", frame_of(input, thread, method)["at"])
    return next(node for node in tree["methods"] if f".{method}(" in node.text)


def test_rows_say_who_blocks_whom(input):
    rows = {row["name"]: row for row in input.list("hotspot.thread")}
    assert {name: row["blocked_by"] for name, row in rows.items() if row["blocked_by"]} == {
        "blocked": "holder",
        "blocked compiled": "holder",
        "relocking": "notifier",
        "reader": "writer",
        "after initializing": "initializing",
        "behind a deadlock": "monitors-0",
        "monitors-0": "monitors-1",
        "monitors-1": "monitors-0",
        "locks-0": "locks-1",
        "locks-1": "locks-0",
        "mixed-0": "mixed-1",
        "mixed-1": "mixed-2",
        "mixed-2": "mixed-0",
    }
    deadlocked = {name for name, row in rows.items() if row["deadlocked"]}
    assert deadlocked == {name for name in rows if re.fullmatch(r"(monitors|locks|mixed)-\d", name)}
    assert (rows["timed wait"]["state"], rows["timed wait"]["waits_for_class"]) == (
        "TIMED_WAITING",
        "[Ljava/lang/String;",
    )
    assert (rows["VM Thread"]["state"], rows["VM Thread"]["daemon"]) == (None, None)
    assert not any(row["crashed"] for row in rows.values())


def test_check_reports_each_deadlock_with_its_cycle(input):
    findings = input.check(deep=True)
    cycles = [set(re.findall(r'thread "(.*?)"', finding.message)) for finding in findings]
    assert cycles == [{"monitors-0", "monitors-1"}, {"locks-0", "locks-1"}, {"mixed-0", "mixed-1", "mixed-2"}]
    assert {(finding.severity, finding.format) for finding in findings} == {("error", "hotspot.thread")}


def test_an_interpreted_frames_locals_are_tied_to_the_stack(input):
    values = method_node(input, "values", "values")["locals"]
    plain = {"count": 42, "big": 1 << 40, "half": 0.5, "none": 0, "quarter": 0.25, "yes": 1, "letter": ord("q")}
    assert {name: values[name].value for name in plain} == plain
    assert values["text"].text == 'a java.lang.String "some text"'
    assert input.memory.u64(values["big"].at) == 1 << 40
    assert input.whatis(values["count"].at)[-1].text.startswith("field methods[0].locals.count = 42")


def test_an_inlined_frame_has_its_locals_and_monitors(input):
    values = method_node(input, "deoptimised", "innermost")["locals"]
    assert (values["round"].value, values["big"].value) == (30000, 30000 * 1000000007)
    (monitor,) = method_node(input, "deoptimised", "middle")["monitors"]
    assert monitor.text == "a java.lang.Object"
    assert method_node(input, "eliminated", "eliminated")["locals.box"].text == "scalar replaced, a Threads$Box"


def test_every_row_decodes_where_it_says(input):
    for row in input.list("hotspot.frame").where("thread=*i*"):
        tree = input.decode("hotspot.frame", row["at"])
        assert (tree["sp"].value, tree["pc"].value, tree.all_findings()) == (row["sp"], row["pc"], [])
    for row in input.list("hotspot.thread"):
        tree = input.decode("hotspot.thread", row["at"])
        assert (tree["name"].value, tree.all_findings()) == (row["name"], [])


def test_mixed_frames_come_between_the_java_ones(core):
    stack = core.run("threads", "--mixed", "--quick").stdout.partition('"initializing"')[2].partition("\n\n")[0]
    order = [
        "libc.so.6+0x",
        "Thread.sleep(",
        "<clinit>",
        "call_stub",
        "libjvm.so+0x",
        "Thread.run(",
        "call_stub",
        "libc",
    ]
    assert re.search(".*".join(map(re.escape, order)), stack, re.DOTALL)
    assert "[c, by .eh_frame]" in stack


def test_json_has_each_threads_frames_and_values(core):
    threads = map(json.loads, core.run("threads", "--json", "--locals").stdout.splitlines())
    frames = next(thread for thread in threads if thread["name"] == "values")["frames"]
    assert next(frame for frame in frames if frame["method"] == "values")["locals"]["letter"] == "'q'"


def damage_cases():
    def slot(input, name, method="values"):
        return input.decode("hotspot.frame", frame_of(input, "values", method)["at"])["slots"][name]

    def smash(input):
        node = slot(input, "return_address")
        input.memory.write(node.at, b"A" * 64)
        return node.at

    def make_cycle(input):
        node = slot(input, "caller_fp")
        input.memory.set(node.at, 64, slot(input, "caller_fp", "rest").at)
        return node.at

    def spoil(name):
        def apply(input):
            node = slot(input, name, "lambda$frames$*")
            input.memory.set(node.at, 64, 0x10000000)
            return node.at

        return apply

    return [
        pytest.param(smash, "0x4141414141414141 is in no code", id="smashed"),
        pytest.param(make_cycle, "as in a cycle", id="cycle"),
        pytest.param(spoil("method"), "which is none", id="method"),
        pytest.param(spoil("bcp"), "outside its bytecode", id="bcp"),
    ]


def stacks(table):
    found = {}
    for row in table:
        found.setdefault(row["thread"], []).append(row["method"])
    return found


@pytest.mark.parametrize(("damage", "cause"), damage_cases())
def test_a_damaged_stack_ends_with_a_finding_and_the_others_are_whole(input, damage, cause):
    sound = stacks(input.list("hotspot.frame", mixed=False))
    wrong_bytes = damage(input)
    table = input.list("hotspot.frame", mixed=False)
    (finding,) = table.findings
    assert (finding.severity, finding.damage_at) == ("error", wrong_bytes)
    assert 'thread "values"' in finding.message
    assert cause in finding.message
    assert stacks(table) == sound | {"values": ["sleep", "rest", "forever", "values"]}
    assert finding in input.check()


def test_a_stack_that_the_dump_lacks_is_a_warning(input):
    sound = stacks(input.list("hotspot.frame"))
    stack = next(
        thread.stack for thread in hotspot.all_threads(hotspot.require(input)).items if thread.name == "values"
    )
    input.memory.mark_unreadable(stack.start, len(stack))
    table = input.list("hotspot.frame")
    assert {finding.severity for finding in table.findings} == {"warning"}
    assert {name: frames for name, frames in stacks(table).items() if name != "values"} == {
        name: frames for name, frames in sound.items() if name != "values"
    }


def test_a_thread_whose_object_is_damaged_keeps_its_stack(input):
    row = input.list("hotspot.thread").where("name=values")[0]
    input.memory.write(input.decode("hotspot.thread", row["at"])["object"].value, bytes(16))
    table = input.list("hotspot.frame").where(f"tid={row['tid']}", "class=Threads")
    assert (table[0]["thread"], table[0]["method"]) == (None, "rest")
    assert "is no object" in table.findings[0].message


def test_a_snapshot_says_that_it_has_no_threads_unless_they_are_asked_for(input, registry, tmp_path):
    input.snapshot(tmp_path / "plain")
    assert b"some text" not in (tmp_path / "plain").read_bytes()
    with formatkit.open(tmp_path / "plain", registry=registry) as plain:
        assert "no threads or stacks" in plain.unavailable()["hotspot.frame"]
        others = plain.source.process.threads[1:]
        assert others
        assert all(set(thread.registers) <= {0, thread.pc, thread.sp} for thread in others)


def test_deadlocks_that_jstack_misses_and_names_that_are_no_plain_text(made):
    core = made("Initializers")
    dump = core.run("threads").stdout
    right = r"right\n\x1b[2J\tat Fake.frame(Fake.java:1)"
    assert "\x1b" not in dump
    assert "\tat Fake" not in dump
    assert (
        f'"left":\n  waiting on the Class initialization monitor for Initializers$Right,\n  which is held by "{right}"'
        in dump
    )
    assert re.search(r'"waiter":\n  waiting to lock monitor .*\n  which is held by "notifier"', dump)
    assert dump.endswith("Found 2 deadlocks.\n")


@pytest.mark.parametrize(
    "flags", [("-Xint",), ("-XX:CompileCommand=dontinline,Busy*::*",)], ids=["interpreted", "compiled"]
)
def test_threads_that_are_stopped_anywhere_have_all_their_callers(made, registry, flags):
    calls = ["run", "first", "second", "third", "fourth"]
    with made("Busy", *flags, options=("--wait", "0.5")).open(registry=registry) as input:
        table = input.list("hotspot.frame", mixed=False).where("thread=busy-*", "class=Busy*")
    assert [finding for finding in table.findings if finding.severity == "error"] == []
    found = stacks(table)
    assert len(found) >= 16 - len(table.findings)
    for methods in found.values():
        assert methods[::-1][: len(calls)] == calls[: len(methods)]


@pytest.mark.parametrize("name", specimens.HOTSPOT)
def test_a_specimen_rests_in_its_workload(specimen, registry, test_data, name):
    source = Path(test_data, "specimens", "hotspot-maker", "Workload.java").read_text().split("\n")
    with formatkit.open(specimen(name).core, registry=registry) as input:
        threads, frames = input.list("hotspot.thread"), input.list("hotspot.frame")
    assert {"main", "Finalizer", "Reference Handler", "VM Thread"} <= set(threads["name"])
    assert threads.findings + frames.findings == []
    *_, callee, main = (row for row in frames.where("thread=main") if row["method"])
    assert (main["class"], main["method"]) == ("Workload", "main")
    assert f"{callee['method']}(" in source[main["line"] - 1]


@pytest.mark.parametrize("name", ["jdk17-x64", "jdk21-x64", "jdk25-x64"])
def test_the_locals_slot_leads_to_the_first_local(specimen, name, registry):
    with formatkit.open(specimen(name).core, registry=registry) as input:
        (main,) = input.list("hotspot.frame", mixed=False).where("method=main")
        frame = input.decode("hotspot.frame", main["at"])
        assert frame["slots.locals"].link.at == frame["methods[0].locals"][0].at
