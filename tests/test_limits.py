"""Hostile input is refused clearly, in a process with little memory and time."""

import gzip
import struct

import pytest

from formatkit.testing import run
from tests.support import dumps
from tests.support.dumps import COMPRESSORS, put, run_capped
from tests.support.hotspot_app import App
from tests.support.openj9_shop import build_shop


def assert_ends(done, status, message):
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert message in done.stdout + done.stderr


def test_a_count_of_all_ones_in_an_elf_header(tmp_path):
    data = bytearray(dumps.save_core(path := tmp_path / "core").read_bytes())
    struct.pack_into("<Q", data, 40, len(data))
    struct.pack_into("<H", data, 56, 0xFFFF)
    put(path, data + b"\xff" * 64)
    assert_ends(run_capped("info", path), 2, "4,294,967,295, past the limit of 20,000,000; raise it with --max-count")


def test_a_count_of_all_ones_in_a_users_spec(tmp_path):
    items = "{id: item, size: 0, repeat: expr, repeat-expr: n}"
    spec = f"meta: {{id: counted, endian: be}}\nseq: [{{id: n, type: u4}}, {items}]"
    arguments = ["decode", "hex:ffffffff", put(tmp_path / "counted.ksy", spec.encode())]
    run("decode", "hex:00000000", arguments[-1])  # Node compiles it here, since it can't start under the cap.
    assert_ends(run_capped(*arguments), 1, "--max-count")


def test_a_cyclic_list_of_classes(tmp_path):
    app = App()
    app.set(app.classes["Circle"], "Klass", _next_link=app.classes["App"])
    assert_ends(run_capped("check", app.save(tmp_path / "core")), 1, "it comes back to")


def test_a_cyclic_list_of_puddles(tmp_path):
    shop = build_shop("x86_64")
    first, second = shop.pools.references.puddles
    shop.image.point(second.next_link, first.at, "p")
    assert_ends(run_capped("check", shop.image.save_core(tmp_path / "core", "x86_64")), 1, "has a cycle")


def zeros(gibibytes):
    return COMPRESSORS["zstd"](bytes(1 << 24)) * (64 * gibibytes)


def test_a_bomb_that_is_no_core(tmp_path):
    assert_ends(run_capped("info", put(tmp_path / "bomb", zeros(200))), 2, "raise it with --max-raw")


def test_a_bomb_behind_a_small_core(tmp_path):
    core = COMPRESSORS["zstd"](dumps.save_core(tmp_path / "core").read_bytes())
    assert_ends(run_capped("info", put(tmp_path / "bomb", core + zeros(200)), "--max-raw", 1 << 24), 2, "--max-raw")


def test_a_core_that_says_it_is_too_large_is_refused_at_once(tmp_path):
    data = bytearray(dumps.save_core(tmp_path / "core").read_bytes())
    struct.pack_into("<QQ", data, 64 + 56 + 32, 1 << 40, 1 << 40)
    bomb = put(tmp_path / "bomb", COMPRESSORS["zstd"](data) + zeros(300))
    assert_ends(run_capped("info", bomb), 2, "raise it with --max-unpacked")


@pytest.mark.parametrize("stated_size", [None, 10])
def test_a_zip_bomb_whether_or_not_it_states_its_size(tmp_path, stated_size):
    data = bytearray(dumps.save_zip(tmp_path / "bomb.jar", {"Big.class": bytes(70 << 20)}).read_bytes())
    if stated_size:
        struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, stated_size)
    done = run_capped("check", put(tmp_path / "bomb.jar", data), "classfile")
    assert_ends(done, 1, "Big.class has a wrong CRC" if stated_size else "--max-string")


def test_a_limit_holds_for_a_cached_file_too_and_can_be_raised(tmp_path):
    path = put(tmp_path / "core", gzip.compress(dumps.save_core(tmp_path / "plain").read_bytes()))
    assert [run("info", path, "--max-unpacked", size).status for size in (1000, 10**6, 1000)] == [2, 0, 2]


def test_names_from_a_dump_stay_text_on_a_terminal(tmp_path):
    core = dumps.save_core_without_text(tmp_path / "core", name="/no such/\x1b[2J/libjvm.so")
    for verb in (["info"], ["check"], ["whatis", dumps.LIBRARY_AT]):
        _, out, err = run(verb[0], core, *verb[1:])
        assert ("\x1b" in out + err, r"\x1b[2J" in out + err) == (False, True)
