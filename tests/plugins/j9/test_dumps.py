"""All of OpenJ9's formats, on dumps as they arrive."""

import subprocess
import sys
from pathlib import Path

import pytest

import formatkit
from formatkit import InputError, MappedFile, Process
from formatkit.testing import check_transcript, exercise, run, spoil_at_random
from tests.support.openj9_image import J9Image
from tests.support.openj9_shop import FORMATS, SECRET, build_shop, errors, open_shop, spoil
from tests.support.openj9_trees import assert_same_trees

HOLD_IMAGE = """
import ctypes, mmap, sys
base, data = int(sys.argv[1]), open(sys.argv[2], "rb").read()
libc, fixed_noreplace = ctypes.CDLL(None), 0x100000
flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | fixed_noreplace
assert libc.mmap(ctypes.c_void_p(base), ctypes.c_size_t(len(data)), 3, flags, -1, ctypes.c_long(0)) == base
ctypes.memmove(base, data, len(data))
print(flush=True)
for line in sys.stdin:
    ctypes.memset(int(line), 0x41, 1)
    print(flush=True)
"""


@pytest.mark.parametrize("name", ["memtag", "pool", "romclass", "ramclass"])
def test_transcript(name, tmp_path):
    open_shop("s390x", tmp_path).close()
    check_transcript(Path(__file__).with_name(f"{name}.transcript"), tmp_path)


def test_a_snapshot_gives_the_same_and_holds_no_contents(core, shop, tmp_path):
    core.memory.write(shop.freed.footer, SECRET)
    spoil(core, shop.blocks[1].at + 9)
    spoil(core, shop.blocks[2].footer - 1)
    core.snapshot(tmp_path / "snapshot")
    assert core.source.warnings == []
    kept = (tmp_path / "snapshot").read_bytes()
    assert not any(SECRET[start : start + 4] in kept for start in range(len(SECRET) - 3))
    snapshot = formatkit.open(tmp_path / "snapshot")
    assert (snapshot.check(), len(errors(snapshot))) == (core.check(), 2)
    assert_same_trees(core, snapshot, FORMATS)


def test_without_a_library_totals_stay_and_sites_are_offsets(tmp_path):
    image, loaded_at = J9Image(), 0x7F00_0000_0000
    elf_header = b"\x7fELF\2\1\1".ljust(16, b"\0") + image.pack("HHIPPPI6H", 3, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    read_only_segment = image.pack("II6P", 1, 4, 0, 0, 0, 0x2000, 0x2000, 0x1000)
    library = ((elf_header + read_only_segment).ljust(0x1234, b"\0") + b"leak.c:608").ljust(0x2000, b"\0")
    for size in (100, 200):
        image.block(size, loaded_at + 0x1234)
    process = Process(1, files=[MappedFile(loaded_at, loaded_at + len(library), 0, "/nowhere/lib/libj9vm29.so")])
    command = (
        "list",
        image.save_core(tmp_path / "core", "x86_64", process),
        "j9.memtag",
        "--group-by",
        "callsite",
        "--json",
    )
    without = run(*command)
    assert (without.status, without.rows) == (
        0,
        [{"callsite": "libj9vm29.so+0x1234", "count": 2, "total_size": 300, "max_size": 200}],
    )
    assert "/nowhere/lib/libj9vm29.so" in without.err
    assert "--sysroot" in without.err
    (tmp_path / "libj9vm29.so").write_bytes(library)
    assert run(*command, "--sysroot", tmp_path).rows == [without.rows[0] | {"callsite": "leak.c:608"}]


def test_without_the_shared_class_cache_ram_classes_still_list(core, shop):
    core.memory.mark_unreadable(start := shop.rom["java/lang/Object"].at, shop.rom["[L"].at - start)
    table = core.list("j9.ramclass")
    assert (len(table), len(table.findings), errors(core)) == (len(shop.ram), 1, [])
    assert core.list("j9.romclass")["name"].tolist() == ["[L", "int"]


def test_a_core_cut_anywhere_gives_what_survives_and_no_error(tmp_path, registry):
    whole = open_shop("s390x", tmp_path, registry=registry)
    data, places = (tmp_path / "s390x.core").read_bytes(), {name: set(whole.list(name)["at"]) for name in FORMATS}
    for length in range(1500, len(data), 397):
        (tmp_path / "cut").write_bytes(data[:length])
        with formatkit.open(tmp_path / "cut", registry=registry) as cut:
            try:
                assert errors(cut) == [], length
            except InputError as error:
                assert "cut short" in str(error)  # noqa: PT017
            for format in cut.formats():
                assert set(cut.list(format)["at"]) <= places[format.name]
                exercise(cut, format)


def test_a_running_process(tmp_path):
    shop = build_shop("x86_64")
    (tmp_path / "image").write_bytes(shop.image.data)
    command = [sys.executable, "-c", HOLD_IMAGE, str(shop.image.base), tmp_path / "image"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline()
        with formatkit.open(f"pid:{child.pid}") as live:
            assert (live.info().vm, live.check(), len(live.list("j9.ramclass"))) == ("OpenJ9", [], len(shop.ram))
            print(shop.blocks[1].footer, file=child.stdin, flush=True)
            assert child.stdout.readline()
            live.memory.drop_cache()
            assert [finding.at for finding in live.check()] == [shop.blocks[1].at]


@pytest.mark.parametrize("arch", ["x86_64", "s390"])
def test_spoilt_structures_raise_nothing_but_clear_errors(core, shop):
    with core.memory.recording() as ranges:
        core.check()
    noticed = 0
    for address in spoil_at_random(core, ranges, 40):
        noticed += any([exercise(core, format) for format in FORMATS])  # noqa: C419 - all must run
        core.info()
        core.whatis(address)
        assert core.problems == []
    assert noticed > 10
