import bz2
import errno
import gzip
import os
import signal
import subprocess
import threading
import time

import pytest

import formatkit
from formatkit.sources import unpacking
from formatkit.sources.cache import Cache
from formatkit.testing import run
from tests.support import dumps
from tests.support.dumps import DATA, DATA_AT, command, held, put


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "dumps"


@pytest.fixture
def packed(tmp_path):
    def make(name, first=b"a"):
        plain = dumps.save_core(tmp_path / "plain", [held(DATA_AT, first + DATA + bytes(3 << 20))])
        return put(tmp_path / name, gzip.compress(plain.read_bytes(), 1))

    return make


def first_byte(path, progress=lambda *_: None):
    with formatkit.open(path, progress=progress) as input:
        return input.memory.read(DATA_AT, 1)


def origins():
    return [os.path.basename(row["origin"]) for row in run("cache", "--json").rows]


def test_a_file_is_unpacked_once_and_again_when_it_changes(packed):
    assert first_byte(path := packed("core")) == b"a"
    inode = Cache().entries()[0].path.stat().st_ino
    assert first_byte(path) == b"a"
    assert [entry.path.stat().st_ino for entry in Cache().entries()] == [inode]
    assert first_byte(packed("core", b"b")) == b"b"


def test_a_large_file_that_changes_is_noticed_without_reading_it_all(packed, monkeypatch):
    monkeypatch.setattr("formatkit.sources.cache._HASHED_WHOLE", 100_000)
    assert [first_byte(packed("core", first)) for first in (b"a", b"b")] == [b"a", b"b"]


def test_it_is_private_and_can_be_listed_and_cleared(packed, folder):
    assert run("cache").out.startswith("0 entries")
    first_byte(packed("one")), first_byte(packed("two", b"b"))
    assert origins() == ["two", "one"]
    assert folder.stat().st_mode & 0o077 == 0
    put(folder / "not ours", b"")
    assert run("cache", "clear").out.startswith("removed 2 entries")
    assert os.listdir(folder) == ["not ours"]


def test_the_least_recently_used_goes_when_it_is_full(packed, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_SIZE", "800_000")
    one, two, three = (packed(name, name[1].encode()) for name in ("one", "two", "three"))
    for path in (one, two, one, three):
        first_byte(path)
    assert origins() == ["three", "one"]


def test_a_dump_larger_than_the_cache_opens_and_outlives_its_entry(packed, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_SIZE", "1")
    with formatkit.open(packed("one")) as input:
        assert first_byte(packed("two", b"b")) == b"b"
        assert origins() == ["two"]
        assert input.memory.read(DATA_AT, 9) == b"a" + DATA[:8]


def test_an_interrupt_leaves_nothing_behind(packed, folder):
    told = []

    def interrupt(*_):
        told.append(list(folder.glob("*.part")))
        if told[-1]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        first_byte(path := packed("core"), interrupt)
    assert [left for left in folder.glob("*") if left.suffix != ".lock"] == []
    assert first_byte(path) == b"a"


def test_what_a_killed_run_left_is_never_used_and_is_removed(packed, folder):
    first_byte(path := packed("core"))
    (entry,) = Cache().entries()
    os.truncate(entry.path, 500)
    leftover = put(folder / f"{'0' * 32}.x_y.part", b"half")
    assert (first_byte(path), leftover.exists()) == (b"a", False)


def test_a_full_disk_is_explained_and_leaves_no_entry(packed, folder, monkeypatch):
    def fill(pieces, file):
        file.write(next(pieces))
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(unpacking, "write_sparsely", fill)
    status, _, err = run("info", packed("core"))
    assert (status, "No space left on device" in err, "FORMATKIT_CACHE_DIR" in err) == (2, True, True)
    assert [left for left in folder.glob("*") if left.suffix != ".lock"] == []


def test_a_second_reader_waits_for_the_first_and_clearing_spares_it(packed, folder):
    path, waiting, second = packed("core"), threading.Event(), []

    def second_progress(task, *_):
        second.append(task)
        if task.startswith("waiting"):
            waiting.set()

    other = threading.Thread(target=lambda: second.append(first_byte(path, second_progress)))

    def first_progress(*_):
        if any(folder.glob("*.part")) and not other.ident:
            other.start()
            assert waiting.wait(20)
            Cache().shrink(0)

    assert first_byte(path, first_progress) == b"a"
    other.join()
    assert second[-2].startswith("waiting")
    assert (second[-1], origins()) == (b"a", ["core"])


def test_several_processes_at_once(packed):
    path = packed("core")
    runs = [subprocess.Popen(dumps.command("info", path), stdout=subprocess.PIPE) for _ in range(3)]
    assert [(b"elf-core in gzip" in run.communicate()[0], run.returncode) for run in runs] == [(True, 0)] * 3
    assert origins() == ["core"]


def test_a_hang_up_leaves_nothing_behind_and_what_a_kill_leaves_is_counted(tmp_path, folder):
    (bomb := tmp_path / "zeros.bz2").write_bytes(bz2.compress(bytes(40 << 20), 9) * 20)

    def heed_hang_ups():
        """Under nohup the command would inherit an ignored SIGHUP, and rightly go on."""
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    for ending, leftovers in ((signal.SIGHUP, 0), (signal.SIGKILL, 1)):
        with subprocess.Popen(command("info", bomb), preexec_fn=heed_hang_ups) as process:
            while process.poll() is None and not list(folder.rglob("*.part")):
                time.sleep(0.01)
            process.send_signal(ending)
        assert len(list(folder.rglob("*.part"))) == leftovers
    assert "0 entries and 1 unfinished file" in run("cache").out
