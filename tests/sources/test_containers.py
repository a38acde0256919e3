"""Compressed cores, apport reports and jpackcore zips."""

import gzip
import os
import subprocess

import pytest

import formatkit
from formatkit.sources.cache import Cache
from formatkit.testing import run
from tests.support import dumps
from tests.support.dumps import COMPRESSORS, DATA, DATA_AT, LIBRARY_AT, LIBRARY_PATH, PAGE, held, put, save_zip


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def core(tmp_path):
    return dumps.save_core(tmp_path / "plain").read_bytes()


def opened(path, **keywords):
    """What an input was packed in, what it holds of DATA, and what it lacks."""
    with formatkit.open(path, **keywords) as input:
        assert input.source.container == "elf-core"
        data = input.memory.read(DATA_AT, input.memory.present(DATA_AT))
        return input.source.packing, data, " ".join(map(str, input.source.missing))


@pytest.mark.parametrize("name", COMPRESSORS)
def test_compression_is_known_by_content(tmp_path, core, name):
    assert opened(put(tmp_path / "dé jà vu.txt", COMPRESSORS[name](core))) == ([name], DATA, "")


@pytest.mark.parametrize("name", COMPRESSORS)
def test_several_frames_make_one_file(tmp_path, core, name):
    packed = COMPRESSORS[name](core[:1000]) + COMPRESSORS[name](core[1000:])
    assert opened(put(tmp_path / "core", packed)) == ([name], DATA, "")


def test_the_longest_window_of_zstd(tmp_path, core):
    packed = subprocess.run(["zstd", "-1", "--long=31"], input=core, capture_output=True, check=True).stdout
    assert opened(put(tmp_path / "core", packed)) == (["zstd"], DATA, "")


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_cut_stream_gives_what_survives_each_time(tmp_path, core, name):
    path = put(tmp_path / "core", COMPRESSORS[name](core)[:-20_000])
    _, data, lacks = first = opened(path)
    assert len(data) > 190_000
    assert DATA.startswith(data)
    assert f"the {name} data is cut short: it stops after" in lacks
    assert "KiB is lost" in lacks
    assert opened(path) == first


def test_a_wrong_checksum_is_reported(tmp_path, core):
    packed = bytearray(gzip.compress(core))
    packed[-100] ^= 1
    assert "damaged (CRC check failed" in opened(put(tmp_path / "core", packed))[2]


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ\0", b"\x04\x22\x4d\x18", b"PK\3\4"])
def test_bytes_that_only_start_like_a_container_stay_readable(tmp_path, start):
    path = put(tmp_path / "bytes", data := start + b"\xff" * 40)
    with formatkit.open(path) as input:
        assert input.memory.read(0, len(data)) == data
    status, _, err = run("info", path)
    assert status == 2
    assert "damaged" in err or "cut short" in err


def test_unpacking_what_is_no_dump_is_mentioned_and_can_be_turned_off(tmp_path):
    path = put(tmp_path / "table", gzip.compress(b"\0\1\5"))
    status, out, err = run("decode", path, "stackmap")
    assert (status, "pc 5" in out, "--raw reads its own bytes" in err) == (0, True, True)
    with formatkit.open(path, raw=True) as input:
        assert input.memory.read(0, 2) == b"\x1f\x8b"


def test_unpacking_is_sparse_and_reports_progress(tmp_path):
    plain = dumps.save_core(tmp_path / "plain", [held(DATA_AT, DATA), held(1 << 32, bytes(64 << 20))])
    reports = []
    opened(put(tmp_path / "core", COMPRESSORS["zstd"](plain.read_bytes())), progress=lambda *told: reports.append(told))
    (entry,) = Cache().entries()
    assert entry.size == plain.stat().st_size
    assert entry.size_on_disk < 1 << 20
    assert len(reports) > 10
    assert all(task == "unpacking" and done <= total for task, done, total in reports)


@pytest.mark.parametrize(("name", "line_size"), [("gzip", 10_001), ("zstd", 10_001), ("gzip", 1 << 30)])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_apport_reports(tmp_path, core, name, line_size, line_end, monkeypatch):
    monkeypatch.setattr("formatkit.sources.apport.PIECE_SIZE", 50_002)
    report = dumps.apport_report(COMPRESSORS[name](core), line_size).replace(b"\n", line_end)
    assert opened(put(tmp_path / "java.0.crash", report)) == (["apport", name], DATA, "")


def test_a_cut_apport_report_and_one_with_no_core(tmp_path, core):
    report = dumps.apport_report(gzip.compress(core))
    _, data, lacks = opened(put(tmp_path / "cut.crash", report[:200_001]))
    assert (DATA.startswith(data), len(data) > 140_000, "cut short" in lacks) == (True, True, True)
    assert "an apport report with no core" in run("info", put(tmp_path / "bare.crash", report[:60])).err


@pytest.fixture
def packed_by_jpackcore(tmp_path):
    core = dumps.save_core_without_text(tmp_path / "plain", more=[held(DATA_AT, DATA)]).read_bytes()
    return {"/dumps/core.1.dmp": core, LIBRARY_PATH: dumps.library(), "execution-log.txt": b"done"}


@pytest.mark.parametrize("zip64", [False, True])
def test_a_jpackcore_zip_brings_its_libraries(tmp_path, packed_by_jpackcore, zip64):
    with formatkit.open(save_zip(tmp_path / "core.zip", packed_by_jpackcore, zip64)) as input:
        assert (input.source.packing, input.source.missing) == (["zip"], [])
        assert input.memory.c_string(LIBRARY_AT + PAGE) == b"call site"


def test_a_zip_of_libraries_serves_as_the_sysroot_of_a_core(tmp_path, packed_by_jpackcore):
    core = put(tmp_path / "core", packed_by_jpackcore.pop("/dumps/core.1.dmp"))
    libraries = save_zip(tmp_path / "libraries.zip", packed_by_jpackcore)
    assert "pass this as --sysroot" in run("info", libraries).err
    with formatkit.open(core, sysroots=[libraries]) as input:
        assert input.memory.c_string(LIBRARY_AT + PAGE) == b"call site"


def test_a_zip_without_one_library_names_it(tmp_path, packed_by_jpackcore):
    del packed_by_jpackcore[LIBRARY_PATH]
    assert LIBRARY_PATH in opened(save_zip(tmp_path / "core.zip", packed_by_jpackcore))[2]


def test_a_cut_zip_gives_what_survives_of_its_core(tmp_path, packed_by_jpackcore):
    path = save_zip(tmp_path / "core.zip", packed_by_jpackcore)
    _, data, lacks = opened(put(path, path.read_bytes()[:200_000]))
    assert (DATA.startswith(data), len(data) > 190_000, "the zip data is cut short" in lacks) == (True, True, True)


def test_one_of_several_cores_is_chosen_as_a_member(tmp_path, core):
    path = save_zip(tmp_path / "cores.zip", {"a.dmp": core[:-5], "b/core.gz": gzip.compress(core)})
    assert "2 cores; choose one, as in --member" in run("info", path).err
    assert opened(path, member="b/core.gz") == (["zip", "gzip"], DATA, "")
    assert opened(tmp_path, member="plain") == ([], DATA, "")


@pytest.mark.parametrize(("field", "value"), [(8, 1), (10, 9)], ids=["encrypted", "Deflate64"])
def test_a_zip_that_cannot_be_unpacked_here_says_what_can(tmp_path, core, field, value):
    data = bytearray(save_zip(tmp_path / "core.zip", {"core": core}).read_bytes())
    data[data.rindex(b"PK\1\2") + field] = value
    assert "unpack it with `unzip`" in run("info", put(tmp_path / "core.zip", data)).err


def test_members_never_leave_the_cache(tmp_path, packed_by_jpackcore, monkeypatch):
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(folder)
    packed_by_jpackcore["../../escaped"] = packed_by_jpackcore.pop("/dumps/core.1.dmp")
    packed_by_jpackcore[f"{tmp_path}/absolute"] = b"x"
    path = save_zip(tmp_path / "core.zip", packed_by_jpackcore)
    before = set(tmp_path.rglob("*"))
    assert opened(path) == (["zip"], DATA, "")
    made = {new for new in set(tmp_path.rglob("*")) - before if new.is_file() and not new.match("plugins-*.json")}
    assert {new.parent for new in made} == {tmp_path / "cache" / "dumps"}
    assert not os.path.exists(LIBRARY_PATH)


def test_endless_wrapping_is_refused(tmp_path, core):
    for _ in range(5):
        core = gzip.compress(core, 1)
    status, _, err = run("info", put(tmp_path / "core", core))
    assert (status, "packed more than 4 times" in err) == (2, True)


def test_padding_between_xz_streams_loses_nothing(tmp_path):
    padded = COMPRESSORS["xz"](DATA[:1000]) + bytes(200_000) + COMPRESSORS["xz"](DATA[1000:]) + bytes(8)
    input = formatkit.open(put(tmp_path / "data.xz", padded))
    assert (input.memory.read(0, input.memory.present(0)), input.source.missing) == (DATA, [])


@pytest.mark.parametrize("compression", ["zstd", "lz4"])
@pytest.mark.parametrize("first_byte", [0x50, 0x57, 0x5F])
def test_any_skippable_frame_may_come_first(tmp_path, compression, first_byte):
    skipped = bytes([first_byte]) + b"\x2a\x4d\x18\3\0\0\0abc"
    input = formatkit.open(put(tmp_path / "data", skipped + COMPRESSORS[compression](DATA)))
    assert (input.source.packing, input.memory.read(0, len(DATA))) == ([compression], DATA)
