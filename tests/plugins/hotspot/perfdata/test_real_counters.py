"""The counters of the system's JDK, against what jcmd printed of them."""

import re
import shutil
from pathlib import Path

import pytest

import formatkit
from formatkit.jvm import hotspot
from formatkit.testing import run
from tests.support.javap import jdk_home
from tests.support.made_cores import make_core

FORMAT = "hotspot.perfdata"
SECRET = "correct-horse"
FLAGS = ("-Xint", "-Xmx8m", "-XX:+UseSerialGC", "-XX:+UsePerfData", f"-Dpassword={SECRET}")


def counted(tmp_path_factory, *flags):
    folder = tmp_path_factory.mktemp("counted")
    made = make_core(jdk_home(), Path(__file__).with_name("Counted.java"), folder, *FLAGS, *flags)
    yield made
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    yield from counted(tmp_path_factory)


@pytest.fixture(scope="module")
def filtered(tmp_path_factory):
    """With the kernel's default filter, as JDK 8 leaves it."""
    yield from counted(tmp_path_factory, "-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpSharedMappingsInCore")


@pytest.fixture
def core(made, registry):
    with made.open(registry=registry) as input:
        yield input


def copy_of(made):
    (copy,) = (made.folder / "copies").iterdir()
    return copy


def assert_agrees_with_jcmd(table, made):
    printed = dict(re.findall(r"^([\w.]+)=(.*)$", made.text("jcmd.txt"), re.MULTILINE))
    rows = {row["name"]: row for row in table}
    # jcmd also prints the prologue, as counters of its own making.
    assert set(rows) == {name for name in printed if not name.startswith("sun.perfdata.")}
    for name, row in rows.items():
        value = row["value"]
        if row["variability"] == "constant" or name.startswith("sun.gc.collector."):
            assert printed[name] == (f'"{value}"' if row["units"] == "string" else str(value)), name
    assert rows["sun.gc.collector.1.invocations"]["value"] == 2
    seconds = int(printed["sun.gc.collector.1.time"]) / int(printed["sun.os.hrt.frequency"])
    assert rows["sun.gc.collector.1.time"]["meaning"] == f"{seconds:.6f} s"
    assert table.findings == []


def test_the_file(made, registry):
    with formatkit.open(copy_of(made), registry=registry) as file:
        assert_agrees_with_jcmd(file.list(FORMAT), made)
        info = file.info()
    assert f'java.property.java.vm.version="{info.version}"' in made.text("jcmd.txt")
    assert info.details["command_line"].endswith(f"-Dpassword={SECRET} Counted")


def test_the_core(core, made):
    assert_agrees_with_jcmd(table := core.list(FORMAT), made)
    assert core.check(FORMAT) == []
    row = table.where("name=sun.gc.cause")[0]
    assert "counter sun.gc.cause" in [place.text for place in core.whatis(row["at"] + 1)]
    tree = core.decode(FORMAT, row["at"])
    assert tree[tree.focus].text == "sun.gc.cause"
    with pytest.raises(formatkit.InputError, match="no counter is at"):
        core.decode(FORMAT, tree.at - 8)


@pytest.mark.parametrize("is_anonymous", [False, True])
def test_pointers_that_were_cleared_as_by_a_crash_of_jdk_8(core, made, is_anonymous):
    statics = hotspot.require(core).object("PerfMemory")
    if is_anonymous:
        files = core.source.process.files
        files[:] = [file for file in files if "/hsperfdata_" not in file.path]
    for name in ("_start", "_top", "_end"):
        core.memory.set(statics[name].address, 64, 0)
    assert_agrees_with_jcmd(core.list(FORMAT), made)


@pytest.mark.parametrize("name", ["_start", "_top", "_end"])
def test_a_wild_pointer_is_an_error_and_loses_no_counter(core, name):
    count = len(core.list(FORMAT))
    core.memory.set(hotspot.require(core).object("PerfMemory")[name].address, 64, 0xDEAD000)
    table = core.list(FORMAT)
    assert (len(table), [finding.severity for finding in table.findings]) == (count, ["error"])


def test_lost_pages_are_only_a_warning(core):
    start = core.decode(FORMAT).at
    core.memory.mark_unreadable(start + 4096)
    table = core.list(FORMAT)
    assert len(table) > 30
    assert [finding.severity for finding in table.findings] == ["warning"]


def test_a_snapshot_has_the_counters_only_if_asked(core, made, registry, tmp_path):
    path = tmp_path / "snapshot"
    # The other formats would only take time.
    others = [format for name, format in registry.formats.items() if name not in (FORMAT, "hotspot.nmethod")]
    with made.open(registry=registry.without(others)) as input:
        assert input.snapshot(path).left_out[FORMAT] == "it reads user data"
        assert SECRET.encode() not in path.read_bytes()
        with formatkit.open(path, registry=registry) as snapshot:
            assert "--include" in snapshot.unavailable()[FORMAT]
        input.snapshot(path, include=[FORMAT])
        assert input.source.warnings == []
    with formatkit.open(path, registry=registry) as snapshot:
        assert_agrees_with_jcmd(snapshot.list(FORMAT), made)


def test_a_core_that_left_them_out_is_healthy_and_says_how_to_supply_them(filtered, registry):
    with filtered.open(registry=registry) as input:
        assert (
            f"pass --sysroot a folder with a copy of it named {copy_of(filtered).name}" in input.unavailable()[FORMAT]
        )
        with pytest.raises(formatkit.UnavailableError, match="the dump left out the counters"):
            input.list(FORMAT)
        assert FORMAT not in [format.name for format in input.formats()]
        assert (input.source.missing, input.source.warnings) == ([], [])
    with formatkit.open(filtered.core, sysroots=[copy_of(filtered).parent], registry=registry) as input:
        assert_agrees_with_jcmd(input.list(FORMAT), filtered)
        assert str(copy_of(filtered)) in input.source.warnings[0]


def test_a_supplied_file_of_another_process_shows(filtered, made, registry, tmp_path):
    shutil.copy(copy_of(made), tmp_path / copy_of(filtered).name)
    with formatkit.open(filtered.core, sysroots=[tmp_path], registry=registry) as input:
        (finding,) = input.list(FORMAT).findings
    assert "another process" in finding.message


def test_a_vm_with_no_counters_says_so():
    status, _, err = run("list", "sample:", FORMAT)
    assert (status, "the VM ran with -XX:-UsePerfData" in err) == (2, True)
