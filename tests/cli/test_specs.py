"""`formatkit specs`, and the specs that a plugin ships in a folder."""

import gzip
import importlib
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import formatkit
from formatkit.kaitai import building
from formatkit.kaitai.document import read_with_imports
from formatkit.kaitai.recognition import fixed_bytes
from formatkit.testing import run
from tests.support.classes import FRAMES

SPECS = {
    "common/length.ksy": "meta: {id: length}\nseq: [{id: value, type: u1}]",
    "sound/chirp.ksy": """
meta: {id: chirp, title: A bird's song, file-extension: [chp, CHIRP], imports: [/common/length]}
seq:
  - {id: magic, contents: BOX}
  - {id: length, type: length}
  - {id: kind, contents: CHRP, -orig-id: Kind}
""",
    "box.ksy": "meta: {id: box, file-extension: box}\nseq: [{id: magic, contents: BOX}, {id: n, type: u1}]",
    "crate.ksy": "meta: {id: crate, file-extension: crate}\nseq: [{id: magic, contents: BOX}, {id: m, type: u1}]",
    "plain.ksy": "meta: {id: plain, file-extension: pln}\nseq: [{id: first, type: u1}]",
    "keyed.ksy": "meta: {id: keyed}\nparams: [{id: key, type: u1, doc: The key.}]\nseq: [{id: magic, contents: KEYED}]",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "mine", SPECS)


@pytest.fixture
def added(folder):
    assert run("specs", "add", folder) == (0, "added 6 specs: box, crate, keyed, plain, length, chirp\n", "")


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The id of each spec that is compiled, with a cache that has the compiler and no parser."""
    for cached in list(formatkit.kaitai.cache.cache_folder().glob("*.py")):
        cached.unlink()
    ids, run_compiler = [], building.run_compiler
    monkeypatch.setattr(
        building, "run_compiler", lambda jobs: ids.extend(j["root"] for j in jobs) or run_compiler(jobs)
    )
    return ids


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def taken_as(tmp_path, name, data):
    write(tmp_path, {name: data})
    result = run("decode", name, "--json")
    return result.document["name"], result.err.partition("fits after the input: ")[2].partition("\n")[0]


def test_only_the_spec_that_is_used_is_compiled_and_the_originals_may_go(compiled, added, folder):
    shutil.rmtree(folder)
    formats = {row["name"]: row for row in run("formats", "--json").rows}
    assert (formats["chirp"]["summary"], formats["chirp"]["plugin"]) == ("A bird's song", "specs")
    assert [(option["name"], option["help"]) for option in formats["keyed"]["options"]] == [("key", "The key")]
    assert run("info", "hex:424f580943485250", "--json").document["formats"] == ["chirp"]
    assert compiled == []
    result = run("decode", "hex:424f580943485250", "--values")
    assert result.document == {"magic": "424f58", "length": {"value": 9}, "kind": "43485250"}
    assert compiled == ["chirp"]
    assert run("decode", "hex:4b45594544", "keyed", "-o", "key=7", "--values").document["key"] == 7


@pytest.mark.parametrize(
    ("name", "data", "taken", "others"),
    [
        ("a.pln", b"BOX\1CHRP", "chirp", "box, crate, plain"),
        ("a.bin", b"BOX\1", "box", "crate"),
        ("a.crate", b"BOX\1", "crate", "box"),
        ("A.PLN", b"\1", "plain", ""),
        ("a.pln.gz", gzip.compress(b"\1"), "plain", ""),
        ("a.chirp", b"B0X\1CHRP", "chirp", ""),
        ("a.chirp", b"BOX\1", "box", "crate"),
        ("a.pln", FRAMES, "classfile", "plain"),
        ("a.bin", b"KEYED", "bytes", ""),
    ],
)
def test_a_file_is_known_by_its_bytes_and_then_its_name(added, tmp_path, name, data, taken, others):
    assert taken_as(tmp_path, name, data) == (taken, others)


def test_a_spec_takes_no_jar_and_no_name_from_another_format(folder, tmp_path):
    magic = "seq: [{id: magic, contents: [%s]}]"
    specs = {"zip.ksy": "meta: {id: zip}\n" + magic % "PK", "gz.ksy": "meta: {id: gz}\n" + magic % "0x1f, 0x8b"}
    write(tmp_path / "more", specs | {"s.ksy": "meta: {id: stackmap}\n" + magic % "MAP"})
    assert "there is a format stackmap already, so this one is specs.stackmap" in run("specs", "add", "more").err
    assert run("decode", "hex:4d4150", "specs.stackmap").status == 0
    for name, member in (("a.jar", "Frames.class"), ("a.zip", "notes.txt")):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr(member, FRAMES)
    assert [run("decode", name, "--json").document["name"] for name in ("a.jar", "a.zip")] == ["overview", "zip"]
    assert taken_as(tmp_path, "a.gz", gzip.compress(b"words")) == ("gz", "")
    assert taken_as(tmp_path, "b.gz", gzip.compress(FRAMES)) == ("classfile", "gz")
    assert run("specs", "remove", "specs.stackmap").out == "removed 1 spec: stackmap\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("meta: {id: bad\nseq: []", "bad.ksy:2: not valid YAML"),
        ("meta: {id: bad}\nseq: [{id: a, type: heder}]\ntypes: {header: {}}", "bad.ksy:2: unable to find type 'heder'"),
        ("meta: {id: bad}\nseq: [{id: a, type: u1, enum: gone}]", "bad.ksy:2: unable to find enum 'gone'"),
        ("meta: {id: bad, imports: [gone]}", "bad.ksy:1: the import gone.ksy is not in"),
        ("meta: {id: ../bad}", "bad.ksy:1: the id '../bad' must be"),
        ("meta: {id: bad}\nseq: [{id: a, size: [1]}, {id: b, type: {switch-on: 1, cases: 7}}]\nparams: 3", None),
    ],
)
def test_a_broken_spec_is_reported_and_the_rest_work(folder, text, cause):
    write(folder, {"bad.ksy": text, "._box.ksy": b"\0\5\x16\7"})
    result = run("specs", "add", folder)
    if cause:
        assert (result.status, result.err.count("\n")) == (1, 1)
        assert cause in result.err
        assert run("specs", "add", folder / "bad.ksy").status == 2
    else:
        result = run("decode", "hex:00", "bad")
        assert (result.status, "bad.ksy:" in result.err) == (2, True)
    assert run("decode", "hex:424f5805", "box", "--values").document["n"] == 5


def test_one_that_fits_but_does_not_compile_gives_way_to_the_next(folder, tmp_path):
    write(folder, {"box.ksy": SPECS["box.ksy"].replace("type: u1", "size: nothing")})
    run("specs", "add", folder)
    result = run("decode", "hex:424f5805", "--values")
    assert (result.status, result.document["m"]) == (0, 5)
    assert f"but is broken: {folder / 'box.ksy'}:2: " in result.err


def test_an_edited_original_is_pointed_out_until_it_is_added_again(added, folder):
    write(folder, {"common/length.ksy": SPECS["common/length.ksy"].replace("value", "amount")})
    result = run("decode", "hex:424f580943485250", "chirp", "--values")
    assert result.document["length"] == {"value": 9}
    assert "length.ksy has changed since chirp was added" in result.err
    run("specs", "add", folder / "sound/chirp.ksy")
    result = run("decode", "hex:424f580943485250", "chirp", "--values")
    assert (result.document["length"], result.err) == ({"amount": 9}, "")


def test_list_and_remove(added, folder):
    assert run("specs", "list", "--json").rows[1] == {
        "name": "chirp",
        "id": "chirp",
        "title": "A bird's song",
        "extensions": ["chp", "chirp"],
        "fixed": [{"offset": 0, "bytes": "424f58"}, {"offset": 4, "bytes": "43485250"}],
        "origin": str(folder / "sound/chirp.ksy"),
    }
    assert "did you mean chirp?" in run("specs", "remove", "box", "chirb").err
    assert run("specs", "remove", "length", "mine/plain.ksy").out == "removed 2 specs: length, plain\n"
    assert run("decode", "hex:424f580943485250", "chirp").status == 0
    assert run("specs", "remove", "mine").out == "removed 4 specs: box, chirp, crate, keyed\n"
    assert run("specs").out.startswith("0 specs in ")
    assert (folder / "box.ksy").exists()


def test_a_damaged_index_loses_nothing_and_a_later_one_is_left_alone(added, tmp_path):
    index = tmp_path / "data/specs/index.json"
    index.write_text(index.read_text()[:99])
    assert len(run("specs", "list", "--json").rows) == 6
    assert "chirp" in formatkit.Registry().formats
    index.write_text(json.dumps({"version": 2}))
    assert "needs a later formatkit" in run("formats").err
    assert run("specs", "remove", "box").status == 2
    assert json.loads(index.read_text()) == {"version": 2}


def test_a_library_of_version_1_opens(folder, tmp_path):
    entry = {
        "id": "one",
        "title": "",
        "extensions": [],
        "fixed": [[0, "4f4e45"]],
        "params": [],
        "origin": "/gone/one.ksy",
    }
    index = {"version": 1, "specs": [entry]}
    record = index | {"files": [{"id": "one", "origin": "/gone/one.ksy", "imports": []}]}
    spec = "meta: {id: one}\nseq: [{id: magic, contents: ONE}]"
    write(
        tmp_path / "data/specs",
        {"index.json": json.dumps(index), "one/spec.json": json.dumps(record), "one/one.ksy": spec},
    )
    assert run("decode", "hex:4f4e45", "--values").document == {"magic": "4f4e45"}


def test_the_shell_completes_their_ids(added, tmp_path):
    line = "formatkit decode a.bin chi"
    settings = {
        "_ARGCOMPLETE": "1",
        "_ARGCOMPLETE_STDOUT_FILENAME": "words",
        "COMP_LINE": line,
        "COMP_POINT": str(len(line)),
    }
    subprocess.run([sys.executable, "-m", "formatkit"], env=os.environ | settings, check=True)
    assert (tmp_path / "words").read_text().split() == ["chirp"]


def test_a_package_with_no_python_ships_a_folder(folder, tmp_path, monkeypatch, compiled):
    write(folder, {"bad.ksy": "meta: {}"})
    installed = {"METADATA": "Name: mine\nVersion: 1\n", "entry_points.txt": "[formatkit]\nbirds = mine\n"}
    write(tmp_path / "mine-1.dist-info", installed)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mine", importlib.import_module("mine"))
    for _ in range(2):
        result = run("decode", "hex:424f580943485250", "--values")
        assert (result.document["length"], compiled) == ({"value": 9}, ["chirp"])
        assert "plugin birds has a broken spec: " in result.err
    write(folder, {"bad.ksy": "meta: {id: mended}"})
    registry = formatkit.Registry()
    assert (registry.problems, registry.plugin_of(registry.formats["mended"])) == ([], "birds")


@pytest.mark.parametrize(
    ("seq", "expected"),
    [
        ("{contents: [0x89, PNG]}, {contents: [13]}", [(0, b"\x89PNG\r")]),
        ("{size: 4}, {contents: ftyp}", [(4, b"ftyp")]),
        ("{type: u2, valid: 0x0102}, {type: s2be, valid: {eq: -2}}, {type: u4}", [(0, b"\2\1\xff\xfe")]),
        ("{type: head, size: 8}, {contents: Z}", [(0, b"HD"), (8, b"Z")]),
        ("{type: head, repeat: eos}, {contents: Z}", [(0, b"HD")]),
        ("{contents: A, if: 1 == 2}", []),
        ("{type: strz}, {contents: A}", []),
        ("{id: n, type: u1}, {size: n}, {contents: A}", []),
        ("{type: b4}, {contents: A}", []),
        ("{type: one}", []),
    ],
)
def test_the_bytes_that_a_spec_fixes(tmp_path, seq, expected):
    spec = f"meta: {{id: one, endian: le}}\nseq: [{seq}]\ntypes: {{head: {{seq: [{{contents: HD}}]}}}}"
    assert fixed_bytes(read_with_imports(write(tmp_path, {"one.ksy": spec}) / "one.ksy", [])) == expected
