import io
import os
import struct
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import formatkit
from formatkit import MappedFile, Process, Thread, UsageError
from formatkit.testing import run
from tests.support import dumps
from tests.support.dumps import LIBRARY_AT, PAGE, Records, held, left_out, put
from tests.support.dumps_jvm import SECRETS, running_jvm, take_core
from tests.support.hotspot_app import App
from tests.support.specimens import HOTSPOT, OPENJ9

TREES_COMPARED = 4


@pytest.fixture(scope="module")
def records():
    return dumps.registry_with(Records())


def record(name_at):
    return b"REC!" + struct.pack("<Q", name_at) + b"private"


@pytest.fixture
def core(tmp_path):
    """Three records, whose names are present, missing and not mapped."""
    data = b"private name\0private" + record(0x1008) + record(0x5000) + record(0x9000)
    threads = [Thread(id, 11, 1016, 1019, tuple(range(1000, 1027))) for id in (7, 8)]
    files = [MappedFile(0x5000, 0x6000, 0, "/no such/libjvm.so")]
    process = Process(7, "java", 11, 0xBAD, threads, files)
    return dumps.save_core(tmp_path / "core", [held(0x1000, data), left_out(0x5000)], process)


def take(location, path, registry, **keywords):
    """Returns the warnings."""
    with formatkit.open(location, registry=registry, **keywords) as input:
        input.snapshot(path)
        return input.source.warnings


def answers(path, registry):
    with formatkit.open(path, registry=registry) as input:
        info = input.info()
        return list(input.list("test.record")), input.check(), info.crash, info.missing


def test_it_is_an_elf_core_of_exactly_the_bytes_that_were_needed(core, tmp_path, records):
    path = tmp_path / "snapshot"
    assert take(core, path, records) == []
    file = ELFFile(io.BytesIO(path.read_bytes()))
    assert file["e_type"] == "ET_CORE"
    assert [(segment["p_vaddr"], segment.data()) for segment in file.iter_segments("PT_LOAD")] == [
        (0x1008, b"name\0"),
        (0x1014, record(0x1008)[:12]),
        (0x1027, record(0x5000)[:12]),
        (0x103A, record(0x9000)[:12]),
    ]
    assert b"private" not in path.read_bytes()


@pytest.mark.parametrize("suffix", ["", ".zst", ".gz", ".xz", ".lz4"])
def test_rows_findings_and_the_crash_are_the_same_even_in_a_snapshot_of_it(core, tmp_path, records, suffix):
    take(core, first := tmp_path / f"first{suffix}", records)
    take(first, second := tmp_path / "second", records)
    rows, findings, crash, _ = expected = answers(core, records)
    assert (len(rows), [f.severity for f in findings], crash.pc) == (1, ["warning", "warning", "error"], 1016)
    assert answers(first, records) == answers(second, records) == expected
    assert first.read_bytes().startswith(b"\x7fELF") == (not suffix)


def test_a_snapshot_of_a_snapshot_is_no_larger(tmp_path, records):
    process = Process(7, "java", files=[MappedFile(0x1000, 0x2000, 0, "/classes.jsa")])
    data = (b"private name\0private" + record(0x1008) * 9).ljust(PAGE, b"\0")
    take(dumps.save_core(tmp_path / "core", [held(0x1000, data)], process), first := tmp_path / "first", records)
    take(first, second := tmp_path / "second", records)
    assert second.read_bytes() == first.read_bytes()


def test_the_output_is_a_file_whatever_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    core = App().save(tmp_path / "core")
    status, _, err = run("snapshot", core, "-")
    assert (status, "name a file" in err, os.listdir()) == (2, True, ["core"])
    status, _, err = run("snapshot", core, "hex:00")
    assert (status, err) == (0, "")


def test_a_crash_that_an_hs_err_file_gave_stays_without_the_file(tmp_path):
    report = put(tmp_path / "hs_err", b"#\n#  SIGBUS (0x7) at pc=0x0000000000001234, pid=7, tid=8\n")
    assert run("snapshot", App().save(tmp_path / "core"), tmp_path / "snapshot", "--hs-err", report).status == 0
    crash = run("info", tmp_path / "snapshot", "--json").document["crash"]
    assert (crash["signal"], crash["pc"]) == ("SIGBUS", "0x1234")


def test_only_the_signalled_thread_keeps_its_registers(core, tmp_path, records):
    take(core, tmp_path / "snapshot", records)
    first, second = formatkit.open(tmp_path / "snapshot").source.process.threads
    assert (first.registers, set(second.registers)) == (tuple(range(1000, 1027)), {0, 1016, 1019})


def test_it_stands_alone_and_its_holes_are_neither_filled_nor_a_lack(tmp_path, records):
    own = put(tmp_path / "libjvm.so", dumps.library())
    core = dumps.save_core_without_text(tmp_path / "core", name=own, more=[held(0x1000, record(LIBRARY_AT + PAGE + 5))])
    take(core, tmp_path / "snapshot", records)
    with formatkit.open(tmp_path / "snapshot", registry=records) as input:
        assert (input.list("test.record")[0]["name"], input.source.missing) == ("site", [])
        assert "left out of the snapshot" in str(input.memory.fault(LIBRARY_AT + PAGE))
        assert input.info().details["snapshot"] is True


def test_a_format_that_declares_too_little_is_named(core, tmp_path):
    class Careless(Records):
        def needs(self, input):
            return super().needs(input)[:1]

    warnings = take(core, tmp_path / "snapshot", dumps.registry_with(Careless()))
    assert warnings == [f"{what} differs in the snapshot" for what in ("the listing of test.record", "the check")]


def test_it_is_never_written_over_its_input_and_a_failure_leaves_nothing(core, tmp_path, records):
    before = core.read_bytes()
    with pytest.raises(UsageError, match="is the input"):
        take(core, core, records)
    status, _, err = run("snapshot", core, tmp_path / "snapshot")
    assert (status, "no format applies" in err) == (2, True)
    assert (core.read_bytes(), os.listdir(tmp_path)) == (before, ["core"])
    assert "is no core" in run("snapshot", "hex:00", tmp_path / "snapshot").err


def test_a_snapshot_of_version_1_still_opens(records):
    with formatkit.open(Path(__file__).parents[1] / "data" / "version-1.snapshot", registry=records) as input:
        assert list(input.list("test.record")) == [{"at": 0x1014, "name": "name"}]
        assert [input.memory.fault(at).reason for at in (0x1000, 0x5000, 0x9000)] == ["missing", "missing", "unmapped"]
        assert "libjvm.so" in input.source.missing[0].what


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [(b"\1\0\0\0FORMATKIT", b"\2\0\0\0FORMATKIT", "a later formatkit"), (b'"outline"', b"'outline'", "is damaged")],
)
def test_a_later_or_damaged_note_costs_only_the_explanations(core, tmp_path, records, old, new, warning):
    take(core, path := tmp_path / "snapshot", records)
    with formatkit.open(put(path, path.read_bytes().replace(old, new)), registry=records) as input:
        assert (len(input.list("test.record")), warning in input.source.warnings[0]) == (1, True)


def test_secrets_on_the_heap_on_a_stack_and_in_the_environment_stay_behind(tmp_path, registry):
    with running_jvm(tmp_path) as jvm:
        inputs = {"of the core": take_core(jvm, tmp_path), "of the process": jvm.location}
        for name, location in inputs.items():
            with formatkit.open(location, registry=registry) as input:
                assert [place for place, secret in SECRETS.items() if any(input.memory.find(secret))] == [*SECRETS]
                input.snapshot(tmp_path / name)
            kept = (tmp_path / name).read_bytes()
            assert [place for place, secret in SECRETS.items() if secret in kept] == []
            assert run("list", tmp_path / name, "hotspot.nmethod", "--where", "class=Subject", "--json").rows


def without_user_data(input):
    return [format for format in input.formats() if not format.reads_user_data]


def tree(input, format, at):
    formatkit.write_tree_json(input.decode(format, at), text := io.StringIO())
    return text.getvalue()


@pytest.mark.parametrize("name", [*HOTSPOT, *OPENJ9])
def test_each_specimen_answers_the_same_from_its_snapshot(specimen, name, tmp_path, registry):
    with formatkit.open(specimen(name).core, registry=registry) as original:
        original.snapshot(tmp_path / "snapshot")
        # Taking it compares every listing, the check and the crash.
        assert original.source.warnings == []
        with formatkit.open(tmp_path / "snapshot", registry=registry) as snapshot:
            assert without_user_data(snapshot) == without_user_data(original)
            for format in (format for format in without_user_data(original) if format.columns):
                places = original.list(format)["at"].tolist()
                for at in places[:: max(1, len(places) // TREES_COMPARED)]:
                    assert tree(snapshot, format, at) == tree(original, format, at), f"{format.name} at {at:#x}"


def test_the_bundled_sample_is_a_mainframe_jvm():
    assert formatkit.sample_path().stat().st_size < 2_000_000
    with formatkit.open("sample:") as sample:
        info = sample.info()
        assert (info.arch, info.endian, info.vm, info.missing) == ("s390x", "big", "HotSpot", [])
        # As the VM itself counted them.
        assert (len(sample.list("hotspot.reloc")), len(sample.list("hotspot.type-entry"))) == (27_410, 2_838)
        assert sample.check() == []


def test_the_bundled_sample_holds_all_that_the_formats_now_need(specimen, registry):
    with (
        formatkit.open(specimen("jdk17-s390x").core, registry=registry) as original,
        formatkit.open(formatkit.sample_path(), registry=registry) as sample,
    ):
        assert without_user_data(sample) == without_user_data(original)
        needed = (part for format in without_user_data(original) for part in format.needs(original))
        assert [
            p for p in needed if sample.memory.present(p.start, len(p)) < original.memory.present(p.start, len(p))
        ] == []
