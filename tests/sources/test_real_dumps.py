"""Real cores, with what users' cores lack taken away."""

import json
import os
import shutil
import struct
import subprocess

import pytest

import formatkit
from formatkit.sources import elf
from formatkit.testing import run
from tests.support.dumps import command
from tests.support.dumps_jvm import running_jvm, take_core


@pytest.mark.parametrize("name", ["jdk8-x64", "jdk25-x64", "j9-compressed"])
def test_no_java_is_needed(specimen, name):
    arguments = command("list", specimen(name).core, "stackmap", "--limit", 1, "--json")
    done = subprocess.run(arguments, env={"PATH": ""}, capture_output=True, check=True)
    assert json.loads(done.stdout)["kind"]


def test_a_gcore_file_that_lost_its_notes_still_lists_everything(specimen, tmp_path, registry):
    core = shutil.copyfile(specimen("jdk11-x64").core, tmp_path / "core")
    os.truncate(core, os.path.getsize(core) - (1 << 20))
    with formatkit.open(core, registry=registry) as input:
        assert "with notes of its threads and files" in input.source.missing[0].what
        assert len(input.list("hotspot.nmethod")) == len(specimen("jdk11-x64").answers("nmethods"))


def leave_out_libraries(path, files):
    """What is left of an OpenJ9 dump when core_pattern is a pipe, and the VM can't add its libraries' text."""
    # A library's last two mappings are its data, which the kernel does dump.
    starts = {file.start for file, later in zip(files, files[2:], strict=False) if file.path == later.path}
    with open(path, "r+b") as core:
        head = core.read(1 << 20)
        header = elf.parse_header(head)
        segments = elf.read_segments(header, lambda at, size: head[at : at + size], header.segment_count)
        for index, segment in enumerate(segments):
            if segment.address in starts:
                core.seek(header.segments_offset + index * header.segment_size + 32)
                core.write(struct.pack("<Q", 0))


def test_without_openj9s_libraries_the_totals_stay_and_sites_are_offsets(specimen, tmp_path):
    whole = specimen("j9-compressed").core
    with formatkit.open(whole) as input:
        leave_out_libraries(core := shutil.copyfile(whole, tmp_path / "core"), input.source.process.files)
    before, after = (run("list", path, "j9.memtag", "--json") for path in (whole, core))
    assert [(row["at"], row["size"]) for row in after.rows] == [(row["at"], row["size"]) for row in before.rows]
    assert any(row["callsite"].startswith("libj9vm29.so+0x") for row in after.rows)
    assert (after.status, "/libj9" in after.err, "--sysroot" in after.err) == (0, True, True)


def test_a_filtered_core_lists_the_same_as_its_process_once_filled(tmp_path, registry):
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpPrivateMappingsInCore", "-XX:ArchiveRelocationMode=0"]
    with running_jvm(tmp_path, *flags) as jvm:
        core = take_core(jvm, tmp_path)
        with formatkit.open(jvm.location, registry=registry) as live, formatkit.open(core, registry=registry) as dump:
            assert "libjvm.so" in " ".join(dump.source.details["filled_from"])
            assert (dump.source.missing, dump.info().crash) == ([], None)
            for format in ("hotspot.klass", "hotspot.type-entry"):
                assert list(dump.list(format)) == list(live.list(format)) != []
