import subprocess
import sys

import pytest

import formatkit
from formatkit import InputError, Process
from formatkit.jvm import hotspot
from formatkit.testing import Image, run
from tests.support.hotspot_app import App

FLAGS = {"UseG1GC": True, "MaxInlineLevel": -1, "MaxRAMPercentage": 62.5, "ErrorFile": "/tmp/e.log"}


@pytest.mark.parametrize(
    ("arch", "jdk", "version"), [("x86", 8, "1.8.0_472-b08"), ("s390x", 11, "11.0.1+9"), ("ppc64", 25, "25.0.1+9")]
)
def test_info_says_how_the_vm_was_run(opened, arch, jdk, version):
    info = opened(App(arch, jdk, flags=FLAGS)).info()
    assert (info.vm, info.version, info.crash, info.warnings) == ("HotSpot", version, None, [])
    command_line = "java -Xmx1g '-Dgreeting=hello world' App input.txt"
    assert info.details == {"pid": 4242, "command_line": command_line, "collector": "G1", "flags": FLAGS}


def test_a_newer_jdk_is_tried_with_a_warning(opened):
    input = opened(App(jdk=31))
    assert "JDK 31 is newer than any known" in input.info().warnings[0]
    table = input.list("hotspot.reloc")
    assert (len(table.where("type=oop")), table.findings) == (3, input.check())
    assert [(finding.severity, finding.message) for finding in table.findings] == [("warning", *input.info().warnings)]


def test_another_programs_core_says_so(tmp_path):
    image = Image()
    image.add(b"not a JVM")
    result = run("list", image.save_core(tmp_path / "core", "x86_64", Process(pid=1)), "hotspot.nmethod")
    assert result.status == 2
    assert "no HotSpot VM was found" in result.err


@pytest.mark.parametrize("command", ["threads", "heap", "export hprof out", "export classes out", "list hotspot.klass"])
def test_an_openj9_core_is_refused_by_its_name(specimen, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verb, *arguments = command.split()
    status, _, err = run(verb, specimen("j9-fullrefs").core, *arguments)
    assert (status, "is OpenJ9, for which this is not supported" in err) == (2, True)


def test_a_describer_may_require_hotspot_of_another_program(tmp_path):
    class Demanding(formatkit.Describer):
        def describe(self, input):
            return formatkit.Description(hotspot.require(input).version)

    class Plugin:
        @formatkit.hookimpl
        def register_providers(self, register):
            register(Demanding())

    image = Image()
    image.add(b"not a JVM")
    core = image.save_core(tmp_path / "core", "x86_64", Process(pid=1))
    with formatkit.open(core, registry=formatkit.Registry({"mine": Plugin()})) as input:
        assert (input.vm_name(), input.problems) == (None, [])


def test_info_imports_no_numpy(tmp_path):
    script = "import formatkit, sys; assert formatkit.open(sys.argv[1]).info().vm; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, App().save(tmp_path / "core")], check=True)


def test_classes(any_app, opened):
    input = opened(any_app)
    rows = [tuple(row.values()) for row in input.list("hotspot.klass").select("name", "kind", "methods")]
    assert rows == [("App", "instance", 3), ("[I", "array", 0), ("Square", "instance", 0), ("Circle", "instance", 0)]
    assert input.decode("hotspot.klass", any_app.classes["App"])["methods[1]"].text == "App.draw(LShape;)V"
    assert input.whatis(any_app.classes["Circle"] + 4)[1].text == "Klass of class Circle"
    assert input.whatis(any_app.methods["draw"])[1].text == "Method of App.draw(LShape;)V"
    with pytest.raises(InputError, match="no class holds"):
        input.decode("hotspot.klass", any_app.methods["draw"])


def test_structures_decode_by_name(opened):
    app = App("s390x")
    assert opened(app).decode("Method", app.methods["run"])["_method_data"].value == app.profiles["run"]


def test_stack_maps(any_app, opened):
    input = opened(any_app)
    table = input.list("stackmap")
    rows = [tuple(row.values()) for row in table.select("class", "method", "pc", "kind", "locals")]
    assert rows == [("App", "run", 1, "append", ["class:Shape"]), ("App", "run", 3, "same", [])]
    tree = input.decode("stackmap", table[1]["at"])
    assert [frame["opcode"].text for frame in tree["frames"]] == ["aload_0", "return"]
    assert "stackmap" in [place.format for place in input.whatis(table[1]["at"])]


def test_a_snapshot_gives_the_same_trees(any_app, opened, tmp_path, registry):
    input = opened(any_app)
    input.snapshot(tmp_path / "snapshot")
    assert input.source.warnings == []
    with formatkit.open(tmp_path / "snapshot", registry=registry) as snapshot:
        for format in input.formats():
            at = int(input.list(format)["at"][0])
            assert snapshot.decode(format, at).values() == input.decode(format, at).values()


@pytest.mark.parametrize("command", [None, "App"])
def test_an_embedded_vm_is_not_passed_off_as_java(opened, command):
    app = App()
    app.process.command_line = "python3 shop.py"
    app.set(0, "Arguments", _java_command=app.heap.add_string(command) if command else 0)
    details = opened(app).info().details
    assert (details["command_line"], details["vm_options"]) == ("python3 shop.py", "-Xmx1g '-Dgreeting=hello world'")
