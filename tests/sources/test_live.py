"""A running JVM as the input, and `formatkit watch`."""

import errno
import mmap
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import formatkit
from formatkit import host
from formatkit.cli.verbs import watch
from formatkit.testing import run
from tests.support.dumps import save_core
from tests.support.dumps_jvm import running_jvm


@pytest.fixture
def jvm(tmp_path):
    with running_jvm(tmp_path) as jvm:
        yield jvm


def argument_cell(input):
    (row,) = input.list("hotspot.type-entry").where("class=Subject", "method=site", "role=argument")
    return row


def test_a_type_cell_goes_from_none_to_a_class_to_unknown(jvm, monkeypatch):
    with formatkit.open(jvm.location) as input:
        assert (input.info().vm, input.source.container) == ("HotSpot", "process")
        cell = argument_cell(input)
        assert (cell["state"], cell["null_seen"]) == ("none", True)
        input.memory.write(cell["at"], b"\xff" * 8)
    assert "\nState:\tS" in Path(f"/proc/{jvm.process.pid}/status").read_text()

    between_polls = iter([lambda: jvm.tell("s"), lambda: jvm.tell("s"), lambda: jvm.tell("i"), jvm.end])
    monkeypatch.setattr(watch, "sleep", lambda _: next(between_polls)())
    result = run("watch", jvm.location, hex(cell["at"]), "--json")
    first, second = result.rows
    assert (first["at"], first["old"], second["old"]) == (hex(cell["at"]), "0x1", first["new"])
    assert [first["old_text"].split()[0], second["new_text"].split()[0]] == ["none", "unknown"]
    assert "java/lang/String" in first["new_text"]
    assert (result.status, result.err.splitlines()[-1]) == (0, "the process has ended")


def test_reading_a_process_that_ended_is_a_finding(jvm):
    with formatkit.open(jvm.location) as input:
        assert argument_cell(input)
        jvm.end()
        assert "could not be read" in " ".join(finding.message for finding in input.check())


def own_page():
    page = mmap.mmap(-1, 64 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    return page, np.frombuffer(page, np.uint8).ctypes.data


def test_memory_that_is_mapped_later_appears_and_a_scan_skips_untouched_pages():
    with formatkit.open(f"pid:{os.getpid()}") as input:
        page, address = own_page()
        page[40 * mmap.PAGESIZE + 1 : 40 * mmap.PAGESIZE + 3] = b"hi"
        input.memory.drop_cache()
        scanned = [(chunk.address, chunk.size) for chunk in input.memory.chunks(address, address + len(page))]
        assert any(start <= address + 40 * mmap.PAGESIZE < start + size for start, size in scanned)
        # Only with huge pages always on can touching one page map its neighbours.
        assert sum(size for _, size in scanned) in (mmap.PAGESIZE, len(page))
        assert list(input.memory.find(b"hi", address, address + len(page))) == [address + 40 * mmap.PAGESIZE + 1]


def test_changes_are_printed_old_then_new(monkeypatch):
    page, address = own_page()
    monkeypatch.setattr(watch, "sleep", lambda _: page.write(b"\x2a"))
    status, out, _ = run("watch", f"pid:{os.getpid()}", f"{address}:1", "--count", 1)
    assert (status, out.split("  ")[1:]) == (0, [f"{address:#x}:1", "0x00 → 0x2a\n"])


def test_a_refusal_explains_ptrace(monkeypatch):
    def refuse(self, name):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(host.RunningProcess, "_open", refuse)
    status, _, err = run("info", f"pid:{os.getpid()}")
    assert (status, "ptrace_scope" in err, "SYS_PTRACE" in err) == (2, True, True)


def test_wrong_requests_are_explained(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    assert "no running process" in run("info", f"pid:{ended.pid}").err
    assert "write its number" in run("info", "pid:java").err
    assert "can't change" in run("watch", save_core(tmp_path / "core"), "0x10").err
    assert "name an address" in run("watch", f"pid:{os.getpid()}").err


def test_a_threads_id_leads_to_its_process():
    done = threading.Event()
    (thread := threading.Thread(target=done.wait)).start()
    try:
        with formatkit.open(f"pid:{thread.native_id}") as input:
            assert (input.source.process.pid, "is a thread of" in input.source.warnings[0]) == (os.getpid(), True)
    finally:
        done.set()
