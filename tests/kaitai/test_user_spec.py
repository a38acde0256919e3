"""Any .ksy, on the command line and from Python."""

import zipfile
from pathlib import Path

import pytest

import formatkit
from formatkit.kaitai import compiler
from formatkit.testing import Image, check_transcript, run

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
