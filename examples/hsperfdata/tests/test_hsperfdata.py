import getpass
import re
import struct
import subprocess
from pathlib import Path

import pytest

import formatkit
from formatkit import testing

HERE = Path(__file__).parent
TICKS, STRING, HERTZ = 3, 5, 6
WAITER = """
class Waiter {
    public static void main(String[] arguments) throws Exception {
        System.out.println("started");
        System.in.read();
    }
}
"""


def entry(order, name, units, value):
    name = name.encode().ljust((len(name) + 12) // 8 * 8 - 4, b"\0")
    is_text = isinstance(value, bytes)
    data = value.ljust(8, b"\0") if is_text else struct.pack(f"{order}q", value)
    start = 20 + len(name)
    fixed = (start + len(data), 20, len(data) if is_text else 0, b"B" if is_text else b"J", 1, units, 1, start)
    return struct.pack(f"{order}IIIcBBBI", *fixed) + name + data


def counters_file(order="<", overflow=0):
    entries = entry(order, "sun.os.hrt.frequency", HERTZ, 1000) + entry(order, "sun.gc.time", TICKS, 2500)
    entries += entry(order, "java.vm", STRING, b"Zero")
    header = struct.pack(f"{order}BBBBIIqII", order == "<", 2, 0, 1, 32 + len(entries), overflow, 0, 32, 3)
    return bytes.fromhex("cafec0c0") + header + entries


@pytest.mark.parametrize("order", "<>")
def test_the_listing_in_either_byte_order(order):
    table = formatkit.open(counters_file(order)).list("hsperfdata")
    assert [(row["name"], row["value"], row["text"]) for row in table] == [
        ("sun.os.hrt.frequency", 1000, None),
        ("sun.gc.time", 2500, None),
        ("java.vm", None, "Zero"),
    ]


def test_ticks_link_to_their_rate():
    input = formatkit.open(counters_file())
    ticks = input.decode()["counters.entries[1].body.number"]
    target = input.follow(ticks.link)
    assert (ticks.text, target[target.focus].text) == ("2.500 s", "sun.os.hrt.frequency")


def test_the_check():
    assert formatkit.open(counters_file()).check() == []
    input = formatkit.open(counters_file(overflow=64))
    input.memory.set(8, 32, 40)
    assert [(found.severity, found.damage_at) for found in input.check()] == [("error", 8), ("warning", 12)]


def test_a_damaged_entry_spares_the_next():
    input = formatkit.open(counters_file())
    input.memory.set(32 + 12, 8, ord("?"))
    table = input.list("hsperfdata")
    assert [(row["value"], row["text"]) for row in table] == [(None, None), (2500, None), (None, "Zero")]
    assert [found.damage_at for found in table.findings] == [44]


def test_damage_gives_findings_and_nothing_worse():
    data = counters_file()
    assert all(testing.cut_at_every_byte(data, "hsperfdata").values())
    input = formatkit.open(data)
    found = [testing.exercise(input, "hsperfdata") for _ in testing.spoil_at_random(input, [range(len(data))], 100)]
    assert any(found)


def test_the_commands(tmp_path):
    (tmp_path / "counters").write_bytes(counters_file())
    testing.check_transcript(HERE / "commands.transcript", tmp_path)


def test_a_real_file_agrees_with_jcmd(tmp_path):
    (tmp_path / "Waiter.java").write_text(WAITER)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["java", "Waiter.java"], cwd=tmp_path, **pipes) as java:
        java.stdout.readline()
        printed = subprocess.check_output(["jcmd", str(java.pid), "PerfCounter.print"], text=True)
        data = Path(f"/tmp/hsperfdata_{getpass.getuser()}/{java.pid}").read_bytes()
    expected = dict(re.findall(r"^([\w.]+)=(.*)$", printed, re.MULTILINE))

    input = formatkit.open(data)
    rows = {row["name"]: row for row in input.list("hsperfdata")}
    assert input.check() == []
    assert len(rows) > 100
    # jcmd also prints the header, as counters of its own making.
    assert set(rows) == {name for name in expected if not name.startswith("sun.perfdata.")}
    assert input.decode()["counters.used"].value == int(expected["sun.perfdata.used"])
    for name, row in rows.items():
        if row["variability"] == "constant":
            assert expected[name] == (str(row["value"]) if row["text"] is None else f'"{row["text"]}"')
        elif row["variability"] == "monotonic" and name.startswith("java.cls"):
            assert row["value"] >= int(expected[name])
