"""Any .ksy, on the command line and from Python."""

import gzip
import json
import os
import time
import zipfile
from pathlib import Path

import pytest

import formatkit
from formatkit.kaitai import compiler
from formatkit.kaitai.cache import cache_folder
from formatkit.testing import Image, check_transcript, run
from tests.support.dumps import run_capped

SPEC = """
meta: {id: packet, title: A packet, endian: be, imports: [/shared/point]}
params:
  - {id: count, type: u1, doc: How many points.}
  - {id: shape, type: u1, enum: shape}
seq:
  - {id: points, type: point, repeat: expr, repeat-expr: count}
  - {id: masked, type: point, size: 3, process: xor(0xff), if: shape == shape::ring}
enums: {shape: {1: line, 2: ring}}
"""
POINT = "meta: {id: point}\nseq: [{id: x, type: b4}, {id: y, type: b12}]\n"
OPTIONS = ("-o", "count=1", "-o", "shape=line")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "library" / "shared").mkdir(parents=True)
    (tmp_path / "library" / "shared" / "point.ksy").write_text(POINT)
    (tmp_path / "packet.ksy").write_text(SPEC)
    (tmp_path / "packet.bin").write_bytes(bytes.fromhex("1002 3004 aff9ff 99"))
    monkeypatch.chdir(tmp_path)
    formatkit.load_spec("packet.ksy", ["library"])  # The first use may install the compiler, and say so.
    return tmp_path


def test_the_commands(folder):
    check_transcript(Path(__file__).with_name("user_spec.transcript"), folder)


def test_the_format_tells_of_its_files_and_options(folder):
    format = formatkit.load_spec("packet.ksy", ["library"])
    assert format.files == (folder / "packet.ksy", folder / "library/shared/point.ksy")
    assert [option.help for option in format.options] == ["How many points", "line, ring or a number"]


def test_at_an_address_in_a_core(folder):
    image = Image(base=0xFFFF_8000_0000_0000)
    image.add(b"padding!")
    at = image.add(b"\x10\x02 and more")
    core = image.save_core(folder / "core", "x86_64")
    tree = run("decode", core, "packet.ksy", "-I", "library", *OPTIONS, "--at", hex(at), "--json").document
    assert (tree["at"], tree["size"]) == (hex(at), 2)
    assert "give the address of packet with --at" in run("decode", core, "packet.ksy", "-I", "library", *OPTIONS).err


def test_an_archive_is_read_as_its_own_bytes(folder):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("member", b"\x10\x02")
    command = ("decode", "a.zip", "packet.ksy", "-I", "library", *OPTIONS, "--values")
    assert run(*command).document["points"] == [{"x": 5, "y": 0x04B}]  # "PK"
    assert run(*command, "--member", "member").document["points"] == [{"x": 1, "y": 2}]


def test_node_is_needed_only_when_a_spec_or_an_import_changes(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert formatkit.load_spec("packet.ksy", ["library"]).name == "packet"
    (folder / "library/shared/point.ksy").write_text(POINT.replace("b12", "b11"))
    with pytest.raises(formatkit.UsageError, match="needs node, which is not on the PATH; install Node"):
        formatkit.load_spec("packet.ksy", ["library"])


def test_the_first_use_installs_the_compiler_and_says_so(folder, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(folder / "cache"))
    first, second = (run("decode", "packet.bin", "library/shared/point.ksy") for _ in range(2))
    assert first.err.startswith("formatkit: installing kaitai-struct-compiler 0.11.0 with npm into")
    assert (second.status, second.out, second.err) == (0, first.out, "")


def test_only_the_pinned_compiler_is_installed(folder, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setattr(compiler, "_INTEGRITY", "sha512-" + "A" * 86 + "==")
    monkeypatch.setenv("npm_config_fetch_retries", "0")
    result = run("decode", "packet.bin", "library/shared/point.ksy")
    assert result.status == 2
    assert "installing kaitai-struct-compiler with npm failed" in result.err
    assert list((folder / "cache" / "kaitai").iterdir()) == []


@pytest.mark.parametrize("count", [-1, 256])
def test_a_parameter_must_fit_its_type(folder, count):
    result = run("decode", "packet.bin", "packet.ksy", "-I", "library", "-o", f"count={count}", "-o", "shape=line")
    assert (result.status, f"option count: a u1 is from 0 to 255, not {count}" in result.err) == (2, True)


def decode(folder, spec, data, *options):
    (folder / "t.ksy").write_text(f"meta: {{id: t, endian: be}}\n{spec}")
    (folder / "t.bin").write_bytes(data)
    return run("decode", "t.bin", "t.ksy", *options)


def test_a_leading_zero_means_octal_as_for_the_official_compiler(folder):
    spec = "seq: [{id: a, size: 010}, {id: b, type: u1, enum: e}]\nenums: {e: {011: nine}}"
    assert decode(folder, spec, bytes(8) + b"\x09", "--values").document == {"a": "00" * 8, "b": "nine"}


@pytest.mark.parametrize("contents", ["[0xfeedface]", "0xfeedface", "[1, 300]", "['0x1234']"])
def test_a_number_that_is_no_byte_is_named_with_its_line(folder, contents):
    status, _, err = decode(folder, f"seq:\n  - id: magic\n    contents: {contents}", b"")
    assert (status, "t.ksy:4: contents are bytes" in err) == (2, True)


def test_an_absolute_import_is_found_in_a_folder_around_the_spec(folder):
    (deep := folder / "library" / "net" / "work").mkdir(parents=True)
    (deep / "packet.ksy").write_text(SPEC)
    assert formatkit.load_spec(deep / "packet.ksy").files[1] == folder / "library" / "shared" / "point.ksy"


def test_a_spec_of_the_packing_gets_the_files_own_bytes(folder):
    spec = """seq: [{id: head, type: head}]
types: {head: {seq: [{id: magic, contents: [0x1f, 0x8b]}, {id: how, type: u1}]}}"""
    expected = {"head": {"magic": "1f8b", "how": 8}}
    done = decode(folder, spec, gzip.compress(b"hello"), "--values")
    assert (done.status, done.document, done.err) == (0, expected, "")
    assert formatkit.open("t.bin").decode("t.ksy")["head.how"].value == 8
    assert decode(folder, "seq: [{id: a, contents: hello}]", gzip.compress(b"hello")).status == 0


@pytest.mark.parametrize(
    ("instances", "status"),
    [
        ("{a: {pos: 0, size: 3, type: str, encoding: ASCII}, b: {pos: 0, size: 3, type: str, encoding: UTF-16BE}}", 0),
        ("{a: {pos: 0, size: 3, type: str, encoding: UTF-16BE}}", 1),
        ("{n: {value: 1, if: false}, a: {pos: 0, type: cell}}\ntypes: {cell: {seq: [{id: s, size: _parent.n}]}}", 0),
        ("{a: {pos: 2, type: u4}}", 1),
    ],
    ids=["two encodings", "one encoding", "no meaning", "cut short"],
)
def test_an_instance_with_no_meaning_is_a_warning_and_damage_is_an_error(folder, instances, status):
    done = decode(folder, f"instances: {instances}", b"abc")
    assert (done.status, ("warning: no value here", "error: ")[status] in done.out) == (status, True)


@pytest.mark.parametrize("output", ["--all", "--json", "--values"])
def test_nesting_goes_as_deep_as_the_option_allows(folder, output):
    spec = "seq: [{id: a, type: u1}, {id: inner, type: t, if: a != 0}]"
    done = decode(folder, spec, b"\1" * 600 + b"\0", "--max-depth", "1000", output)
    assert (done.status, done.out.count("inner")) == (0, 600)


def test_values_are_written_as_the_json_module_would(folder):
    spec = """seq:
  - {id: none, type: u1, repeat: expr, repeat-expr: 0}
  - {id: named, type: u1, enum: e, repeat: expr, repeat-expr: 2}
  - {id: empty, type: nothing}
  - {id: real, type: f4, repeat: expr, repeat-expr: 1}
  - {id: rest, type: s1, repeat: eos}
types: {nothing: {}}
enums: {e: {1: one}}"""
    done = decode(folder, spec, b"\1\2\x3f\xc0\0\0" + bytes(range(256)) * 300, "--values")
    rest = [*range(128), *range(-128, 0)] * 300
    expected = {"none": [], "named": ["one", 2], "empty": {}, "real": [1.5], "rest": rest}
    assert done.out == json.dumps(expected, indent=2) + "\n"


def test_a_long_text_costs_little_more_than_itself(folder):
    decode(folder, "seq: [{id: a, type: str, encoding: UTF-8, size-eos: true}]", bytes(60 << 20), "--depth", "0")
    assert run_capped("decode", "t.bin", "t.ksy", megabytes=700).returncode == 0


@pytest.mark.parametrize("kept", [0, 300])
def test_a_parser_that_was_cut_short_in_the_cache_is_built_again(folder, kept):
    spec, before = (
        f"seq: [{{id: cut_{kept}_{os.getpid()}_{time.time_ns()}, type: u1}}]",
        set(cache_folder().glob("*.py")),
    )
    decode(folder, spec, b"a")
    for parser in set(cache_folder().glob("*.py")) - before:
        if f"cut_{kept}_{os.getpid()}" in parser.read_text():
            parser.write_bytes(parser.read_bytes()[:kept])
            break
    else:
        pytest.fail("nothing was cached")
    assert decode(folder, spec, b"a").status == 0
