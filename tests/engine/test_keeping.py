"""What is kept between commands, and that a changed input never gets an old answer."""

import errno
import gzip
import importlib
import mmap
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit import Backing, Limits, Region
from formatkit.engine import range_index
from formatkit.memory import file_stamp
from formatkit.sources import cache
from formatkit.testing import run
from tests.support import dumps
from tests.support.dumps import DATA_AT, LIBRARY_AT, PAGE, held, put

pytestmark = pytest.mark.skipif(os.name != "posix", reason="nothing is kept where files do not date their changes")

MARK = b"MARK"
SIZE = file_stamp.SMALLEST_INDEXED
SCANS = []


def marks(input):
    SCANS.append(input.name)
    return list(input.memory.find(MARK, progress=input.progress))


def steps(input):
    SCANS.append(input.name)
    return [range(0, 30_000, 10), [15] * 3000, range(3000)]


def ask(location, **settings):
    """The addresses of the marks, and whether it took a scan."""
    with formatkit.open(location, **settings) as input:
        return answer(input)


def answer(input):
    SCANS.clear()
    return list(input.kept(marks)), bool(SCANS)


def marked(*offsets):
    data = bytearray(b"." * SIZE)
    for offset in offsets:
        data[offset : offset + len(MARK)] = MARK
    return bytes(data)


def settle():
    """Wait for the clock to leave the tick in which small files were written."""
    time.sleep(0.05)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def path(tmp_path):
    """A file with one mark, whose address is kept already."""
    path = put(tmp_path / "input", marked(100))
    assert ask(path) == ([100], True)
    return path


def test_a_result_is_worked_out_once_and_is_an_entry_of_the_cache(path):
    assert ask(path) == ([100], False)
    assert [row["origin"] for row in run("cache", "--json").rows] == [f"{path}: index {__name__}.marks"]
    assert "removed 1 entry" in run("cache", "clear").out
    assert (list(cache.Cache().folder.iterdir()), ask(path)) == ([], ([100], True))


def test_an_empty_result_is_kept(tmp_path):
    path = put(tmp_path / "input", marked())
    assert [ask(path), ask(path)] == [([], True), ([], False)]


def test_a_file_that_is_rewritten_with_its_size_and_date_is_scanned_again(path):
    status = path.stat()
    for offset in range(SIZE // 2, SIZE // 2 + 5):
        with path.open("r+b") as file:
            file.write(marked(offset))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert ask(path) == ([offset], True)


def test_nothing_is_kept_within_a_tick_of_a_coarse_clock(tmp_path, monkeypatch):
    path = put(tmp_path / "input", marked(100))
    second = time.time_ns() // 10**9 * 10**9
    dated = SimpleNamespace(st_size=SIZE, st_ctime_ns=second)
    clock = SimpleNamespace(time_ns=lambda: second + 1_900_000_000)
    monkeypatch.setattr(file_stamp, "time", clock)
    monkeypatch.setattr(file_stamp, "os", SimpleNamespace(fstat=lambda _: dated))
    monkeypatch.setattr(file_stamp, "stamp", lambda _: "the same second")
    assert ask(path) == ([100], True)
    path.write_bytes(marked(200))
    clock.time_ns = lambda: second + 2_100_000_000
    assert [ask(path), ask(path)] == [([200], True), ([200], False)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of writers")
def test_nothing_is_kept_of_a_file_that_is_mapped_for_writing(path):
    with path.open("r+b") as file:
        mapped = mmap.mmap(file.fileno(), 0)
    with mapped:
        mapped[200:204] = MARK
        assert ask(path) == ([100, 200], True)
        # The page is dirty already, so this dates nothing.
        mapped[300:304] = MARK
    assert ask(path) == ([100, 200, 300], True)


def test_a_file_that_changes_while_it_is_open_neither_gets_nor_leaves_a_result(path):
    with formatkit.open(path) as input:
        path.write_bytes(marked(200))
        assert answer(input) == ([200], True)
    assert len(cache.Cache().entries()) == 1


def test_a_scan_during_which_the_file_changes_is_not_kept(tmp_path):
    path = put(tmp_path / "input", marked(100))
    ask(path, progress=lambda *_: path.write_bytes(marked(200)))
    assert cache.Cache().entries() == []


def test_a_scan_with_a_failed_read_is_not_kept(tmp_path):
    class Failing:
        def __init__(self, file):
            self.fileno, self.seek, self.closed = file.fileno, file.seek, False
            self.close = file.close

        def readinto(self, buffer):
            raise OSError(errno.EIO, "input/output error")

    path = put(tmp_path / "input", marked(100))
    with formatkit.open(path) as input:
        input.source.file._file = Failing(input.source.file._file)
        assert answer(input) == ([], True)
    assert ask(path) == ([100], True)


def test_edits_are_seen_and_are_not_kept(path):
    with formatkit.open(path) as input:
        assert answer(input) == ([100], False)
        input.memory.write(200, MARK)
        assert answer(input) == ([100, 200], True)
        input.memory.mark_unreadable(0, 150)
        input.memory.revert()
        assert answer(input) == ([], True)
    assert ask(path) == ([100], False)


def test_an_input_that_is_made_of_edited_memory_is_scanned(path):
    with formatkit.open(path) as first:
        first.memory.write(200, MARK)
        assert answer(formatkit.Input("again", first.source, first.settings, first.registry)) == ([100, 200], True)


def test_a_watch_sees_the_scan(path):
    with formatkit.open(path) as input:
        answer(input)
        watch = input.memory.watch(100)
        assert (answer(input), len(watch.hits)) == (([100], True), 1)


def test_a_recording_sees_the_work(path):
    with formatkit.open(path) as input, input.memory.recording():
        assert answer(input) == ([100], True)


@pytest.mark.parametrize("settings", [{"base": 4096}, {"endian": "big"}, {"word_size": 4}, {"limits": Limits(count=5)}])
def test_other_settings_have_results_of_their_own(path, settings):
    found = [100 + settings.get("base", 0)]
    assert [ask(path, **settings), ask(path, **settings), ask(path)] == [(found, True), (found, False), ([100], False)]


def test_the_files_that_fill_a_dump_count_as_part_of_it(tmp_path):
    core = dumps.save_core_without_text(tmp_path / "core", more=[held(DATA_AT, marked())])
    (root := tmp_path / "root").mkdir()
    assert ask(core, sysroots=root) == ([], True)
    for text in (MARK, b"..." + MARK):
        put(root / "libjvm.so", dumps.library(text=text))
        settle()
        found = [LIBRARY_AT + PAGE + text.index(MARK)]
        assert [ask(core, sysroots=root), ask(core, sysroots=root)] == [(found, True), (found, False)]


def test_a_doubt_about_such_a_file_is_told_each_time(tmp_path):
    library = put(tmp_path / "libjvm.so", dumps.library(b"", MARK))
    core = dumps.save_core_without_text(tmp_path / "core", library.read_bytes(), library, [held(DATA_AT, marked())])
    settle()
    for scans in (True, False):
        with formatkit.open(core) as input:
            assert answer(input) == ([LIBRARY_AT + PAGE], scans)
            assert "it has no build ID" in input.source.warnings[0]


def test_memory_that_has_no_stamp_is_scanned_each_time(path):
    class Running(Backing):
        def read_into(self, offset, buffer):
            buffer[:] = MARK[offset:]
            return len(buffer)

    for _ in range(2):
        with formatkit.open(path) as first:
            first.memory.map_region(Region(2 * SIZE, 2 * SIZE + len(MARK), Running()))
            input = formatkit.Input("again", first.source, first.settings, first.registry)
            assert answer(input) == ([100, 2 * SIZE], True)


def test_nothing_is_kept_of_a_pipe_or_of_bytes_or_of_a_small_file(tmp_path, monkeypatch):
    with put(tmp_path / "input", marked(100)).open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert ask("-") == ask(marked(100)) == ask(put(tmp_path / "small", marked(100)[:-1])) == ([100], True)
    assert cache.Cache().entries() == []


def test_a_compressed_dump_is_scanned_once_until_it_changes(tmp_path):
    for offset in (100, 200):
        path = put(tmp_path / "input.gz", gzip.compress(marked(offset)))
        assert [ask(path), ask(path)] == [([offset], True), ([offset], False)]


def test_an_index_does_not_push_its_own_dump_out_of_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_SIZE", "1000")
    assert ask(path := put(tmp_path / "input.gz", gzip.compress(marked(100)))) == ([100], True)
    assert [entry.origin for entry in cache.Cache().entries()] == [str(path)]


def test_indexes_count_against_the_size_of_the_cache(path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_SIZE", str(cache.Cache().entries()[0].size_on_disk))
    assert [ask(path, base=1), ask(path, base=1), ask(path)] == [([101], True), ([101], False), ([100], True)]


def test_a_newer_formatkit_scans_again(path, monkeypatch):
    monkeypatch.setattr(formatkit, "__version__", "99")
    assert ask(path) == ([100], True)


def test_a_change_anywhere_in_a_plugin_has_its_result_made_again(path, tmp_path, monkeypatch):
    put(
        tmp_path / "keeper" / "__init__.py", b"RUNS = []\ndef count(input):\n    RUNS.append(1)\n    return [len(RUNS)]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    count = importlib.import_module("keeper").count
    assert [formatkit.open(path).kept(count) for _ in range(2)] == [(1,), (1,)]
    put(tmp_path / "keeper" / "inner" / "helper.py", b"")
    assert formatkit.open(path).kept(count) == (2,)


def test_a_closure_is_not_taken_for_another_of_its_name(path):
    assert [formatkit.open(path).kept(lambda _, number=number: [number]) for number in (1, 2)] == [(1,), (2,)]


STORED_PAGE = 4100
DAMAGE = {
    "emptied": lambda data: b"",
    "cut at a page": lambda data: data[: 3 * STORED_PAGE],
    "cut in a page": lambda data: data[:-8],
    "longer": lambda data: data + bytes(8),
    "zeros": lambda data: bytes(len(data)),
    "a bit in each inner page": lambda data: bytes(
        byte ^ (at % STORED_PAGE == 8 and STORED_PAGE < at < len(data) - STORED_PAGE) for at, byte in enumerate(data)
    ),
    "pages swapped": lambda data: data[STORED_PAGE : 2 * STORED_PAGE] + data[:STORED_PAGE] + data[2 * STORED_PAGE :],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_made_again(tmp_path, damage):
    def look_up():
        SCANS.clear()
        with formatkit.open(path) as input:
            assert input.indexed(steps, 15_002) == [(14_990, 15, 1499), (15_000, 15, 1500)]
        return len(SCANS)

    path = put(tmp_path / "input", marked())
    assert [look_up(), look_up()] == [1, 0]
    (entry,) = cache.Cache().entries()
    entry.path.write_bytes(DAMAGE[damage](entry.path.read_bytes()))
    assert [look_up(), look_up()] == [1, 0]


def test_the_index_of_another_input_is_not_taken(path):
    ask(path, base=1)
    first, second = cache.Cache().entries()
    data = first.path.read_bytes()
    first.path.write_bytes(second.path.read_bytes())
    second.path.write_bytes(data)
    assert [ask(path), ask(path, base=1)] == [([100], True), ([101], True)]


@pytest.mark.parametrize(("name", "value"), [("DIR", os.devnull), ("SIZE", "0"), ("SIZE", "plenty")])
def test_an_unusable_cache_costs_only_time(tmp_path, monkeypatch, name, value):
    monkeypatch.setenv(f"FORMATKIT_CACHE_{name}", value)
    path = put(tmp_path / "input", marked(100))
    assert ask(path) == ask(path) == ([100], True)


def test_a_full_disk_leaves_no_part_of_an_index(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "no space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert ask(put(tmp_path / "input", marked(100))) == ([100], True)
    assert {path.suffix for path in cache.Cache().folder.iterdir()} <= {".lock"}


def test_an_index_that_another_process_is_making_is_not_waited_for(path):
    (entry,) = cache.Cache().entries()
    entry.path.unlink()
    script = "import filelock, sys\nwith filelock.FileLock(sys.argv[1]):\n print(flush=True); sys.stdin.read()"
    arguments = [sys.executable, "-c", script, entry.path.with_suffix(".lock")]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert ask(path) == ask(path) == ([100], True)
    assert [ask(path), ask(path)] == [([100], True), ([100], False)]


NUMBERS = st.integers(0, 40) | st.integers(0, (1 << 64) - 1)


@given(st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS)), st.integers(-1, 1))
def test_an_index_gives_the_ranges_that_hold_an_address(rows, step):
    numbers = range_index.packed([[row[place] for row in rows] for place in range(3)]).tolist()
    for address in (0, *(edge + step for start, size, _ in rows for edge in (start, start + size))):
        found = range_index.containing(lambda start, count: numbers[start : start + count], address)
        assert found == sorted(row for row in rows if row[0] <= address < row[0] + row[1])


@pytest.mark.parametrize("columns", [[], [[1]], [[1], [1, 2]], [[[1]], [[1]]]])
def test_columns_that_make_no_table_are_refused(columns):
    with pytest.raises(ValueError, match="columns of one length"):
        range_index.packed(columns)
