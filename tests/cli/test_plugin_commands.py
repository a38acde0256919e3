import bz2
import gzip
import lzma
import os
import zipfile

import lz4.frame
import pytest

import formatkit
from formatkit import Exporter, Finding, Verb
from formatkit.sources.compressed import zstd
from formatkit.testing import run


class Sum(Verb):
    name = "sum"
    summary = "add up 100% of the bytes"

    def add_arguments(self, parser):
        parser.add_argument("--parts", type=int, default=1)

    def run(self, input, args, console):
        total = sum(input.memory.read(input.start, 2))
        console.line(console.paint(f"{total // args.parts}\x1b"))
        return 1


class Impostor(Sum):
    name = "list"


class Reversed(Exporter):
    name = "reversed"
    summary = "the bytes, last first"

    def write(self, input, stream):
        stream.write(input.memory.read(0, 2)[::-1])
        yield Finding("warning", "the rest is left out")
        input.memory.u8(2)


class Zipped(Exporter):
    name = "zipped"

    def write(self, input, stream):
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr("first", input.memory.read(0, 2))
        return ()


class Plugin:
    def __init__(self, *verbs):
        self.verbs = verbs

    @formatkit.hookimpl
    def register_verbs(self, register):
        for verb in self.verbs:
            register(verb)

    @formatkit.hookimpl
    def register_exporters(self, register):
        register(Reversed())
        register(Zipped())


@pytest.fixture(autouse=True)
def install(monkeypatch, tmp_path):
    def install(*verbs):
        registry = formatkit.Registry({"mine": Plugin(*verbs)})
        monkeypatch.setattr("formatkit.cli.arguments.Registry", lambda: registry)

    monkeypatch.chdir(tmp_path)
    install(Sum())
    return install


def test_a_verb_gets_its_arguments_and_the_opened_input():
    assert run("sum", "hex:0102", "--base", "0x10", "--patch", "0x11=05", "--parts", "2") == (1, "3\\x1b\n", "")


def test_a_verb_is_offered():
    assert "add up 100% of the bytes" in run().err
    assert "--parts" in run("sum", "--help").out
    assert "sum" in run("summ").err
    added = [(row["kind"], row["name"]) for row in run("plugins", "--json").rows if row["plugin"] == "mine"]
    assert added == [("command", "sum"), ("export", "reversed"), ("export", "zipped")]


def test_a_verb_that_raises_is_its_plugins_fault(monkeypatch):
    monkeypatch.delenv("FORMATKIT_TRACEBACK")
    status, _, err = run("sum", "hex:0102", "--parts", "0")
    assert (status, "plugin mine failed in sum: ZeroDivisionError" in err) == (2, True)


def test_no_verb_takes_the_place_of_a_built_in_one(install):
    install(Impostor())
    assert "plugin mine names a verb list, which is built in" in run().err
    assert run("list", "hex:0000", "stackmap").status == 0


def test_an_export_is_written_with_its_warnings(tmp_path):
    status, out, err = run("export", "hex:010203", "reversed", "out")
    assert (status, out, err) == (0, "wrote out (2 bytes)\n", "formatkit: warning: the rest is left out\n")
    assert (tmp_path / "out").read_bytes() == b"\2\1"


@pytest.mark.parametrize(
    ("ending", "module"), [("gz", gzip), ("GZ", gzip), ("xz", lzma), ("bz2", bz2), ("lz4", lz4.frame), ("zst", zstd)]
)
def test_an_export_is_compressed_by_its_ending(tmp_path, ending, module):
    assert run("export", "hex:010203", "reversed", f"out.{ending}").status == 0
    assert module.decompress((tmp_path / f"out.{ending}").read_bytes()) == b"\2\1"


def test_an_export_that_would_seek_can_be_compressed():
    assert run("export", "hex:010203", "zipped", "out.zip.gz").status == 0
    with gzip.open("out.zip.gz") as file, zipfile.ZipFile(file) as archive:
        assert archive.read("first") == b"\1\2"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("hex:0102", "reversed", "out"), "0x2 is not mapped"),
        (("hex:0102", "reversed", "out.gz"), "0x2 is not mapped"),
        (("in", "reversed", "in"), "is the input"),
        (("in", "reverse", "out"), "did you mean reversed?"),
        (("in", "reversed", "-"), "name a file"),
    ],
)
def test_a_failed_export_leaves_nothing(tmp_path, arguments, cause):
    (tmp_path / "in").write_bytes(b"abc")
    status, _, err = run("export", *arguments)
    assert (status, cause in err, os.listdir(), (tmp_path / "in").read_bytes()) == (2, True, ["in"], b"abc")
