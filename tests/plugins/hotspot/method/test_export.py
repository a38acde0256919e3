"""The loaded classes as a jar, against javap and a JVM that runs them."""

import subprocess
import zipfile
from types import SimpleNamespace

import pytest

import formatkit
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot.method.jar import entry_path
from formatkit.testing import run
from tests.support.hotspot_app import App
from tests.support.javap import jdk_home
from tests.support.javap_code import javap, members
from tests.support.specimens import HOTSPOT

# They have the VM's own return, an injected field, and the opcodes of the shared archive.
FROM_THE_JDK = ("java/lang/Object", "java/lang/invoke/MemberName")
SPOILT, NOT_LOADED = "java/util/ArrayList", "java/util/HashMap"


@pytest.fixture(scope="module")
def exported(shapes, registry, tmp_path_factory):
    """The jar of a JVM in which one class is damaged and another is not yet loaded, and its files."""
    folder, input = tmp_path_factory.mktemp("export"), shapes.input
    (row,) = input.list("hotspot.method").where(f"class={SPOILT}", "method=trimToSize")
    input.memory.write(row["code"], b"\xff")
    (replaced,) = input.list("hotspot.klass").where(f"name={NOT_LOADED}")
    input.memory.write(hotspot.require(input).object("InstanceKlass", replaced["at"])._init_state.address, b"\0")
    findings = registry.exporter("classes").save(input, folder / "out.jar")
    input.memory.revert()
    with zipfile.ZipFile(folder / "out.jar") as jar:
        jar.extractall(folder, [name for name in jar.namelist() if not name.startswith(("jdk/", "sun/"))])
        return SimpleNamespace(folder=folder, jar=folder / "out.jar", names=jar.namelist(), findings=findings)


def test_only_the_damaged_and_the_unloaded_class_are_left_out(shapes, exported):
    (finding,) = exported.findings
    assert finding.message.startswith(f"class {SPOILT} is left out: in trimToSize()V, the opcode at bci 0 is 255")
    loaded = shapes.input.list("hotspot.klass").where("kind=instance")
    assert len(set(exported.names)) == len(exported.names) == len(loaded) - 2
    assert not {f"{SPOILT}.class", f"{NOT_LOADED}.class"} & set(exported.names)


def test_javap_gives_the_same_instructions(shapes, exported):
    own = [path.name for path in shapes.classes.iterdir() if path.name in exported.names]
    assert {"Shapes.class", "Shapes$Partial.class", "Shapes$Unlinked.class"} <= set(own)
    originals = [*(shapes.classes / name for name in own), *FROM_THE_JDK]
    rebuilt = [exported.folder / name for name in (*own, *(f"{name}.class" for name in FROM_THE_JDK))]
    printed = javap("-c", "-s", "-l", "-constants", *originals, *rebuilt)
    for before, after in zip(printed[: len(originals)], printed[len(originals) :], strict=True):
        assert (after.partition("{")[0], members(after)) == (before.partition("{")[0], members(before))


def test_every_attribute_comes_back(shapes, exported):
    names = [f"{name}.class" for name in ("Shapes", "Shapes$Box", "Shapes$Dot", "Shapes$Shape", "Shapes$1")]
    printed = javap("-v", *(folder / name for name in names for folder in (shapes.classes, exported.folder)))
    # The first lines are of the file, and attributes may come in any order.
    lines = [sorted(text.split("\n")[3:]) for text in printed]
    assert lines[1::2] == lines[::2]
    for attribute in ("Record", "PermittedSubclasses", "NestHost", "EnclosingMethod", "RuntimeVisibleTypeAnnotations"):
        assert f"{attribute}:" in "".join(printed)


def test_a_jvm_verifies_and_runs_them(shapes, exported):
    command = [jdk_home() / "bin" / "java", "-Xverify:remote", "-cp", exported.jar, "Shapes"]
    assert subprocess.run(command, input=b"", capture_output=True, check=True).stdout == shapes.printed


def test_twins_have_entries_of_their_own(shapes, exported):
    rows = shapes.input.list("hotspot.klass").where("name=*Twin*")
    (hidden,) = [row["name"] for row in rows if "+0x" in row["name"]]
    (odd,) = [row["at"] for row in rows if row["name"] == "C:\\odd\\Twin"]
    # The younger loader's class is listed first.
    second = next(row["at"] for row in rows if row["name"] == "Shapes$Twin")
    expected = [f"{hidden}.class", "Shapes$Twin.class", f"other.classes/{second:#x}/Shapes$Twin.class"]
    expected.append(f"other.classes/{odd:#x}/_C__odd_Twin.class")
    assert sorted(name for name in exported.names if "Twin" in name) == sorted(expected)
    generated = [name for name in exported.names if "Twin" in name or name.startswith("Shapes$$Lambda")]
    assert len(javap("-v", *(exported.folder / name for name in generated))) == len(generated)


@pytest.mark.parametrize(
    "name", ["", "../up", "/root", "a//b", "a/", "a\nb", "a/NUL", "\ud800", "é" * 130, "a/" * 600 + "b"]
)
def test_an_unsafe_name_stays_in_its_folder(name):
    folder, _, file = entry_path(name, 0x1000, set()).rpartition("/")
    assert folder == "other.classes/0x1000"
    assert len(file) < 255
    assert file.removesuffix(".class").isidentifier()


def test_the_classes_of_every_jdk_pass_the_verifier(specimen, registry, tmp_path):
    """The specimens' program is of Java 8, so the JVM at hand can link it."""
    java = jdk_home() / "bin" / "java"
    for name in HOTSPOT:
        (folder := tmp_path / name).mkdir()
        with formatkit.open(specimen(name).core, registry=registry) as input:
            for row in input.list("hotspot.klass").where("name=Workload*"):
                (folder / f"{row['name']}.class").write_bytes(hotspot.reconstitute(hotspot.require(input), row["at"]))
        command = [java, "-Xlog:class+init", "--dry-run", "-cp", folder, "Workload"]
        log = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        assert "End class verification for: Workload\n" in log


def test_what_has_no_classes_to_give_writes_nothing(tmp_path):
    cases = {"sample:": "--include hotspot.method", App().save(tmp_path / "app.core"): "the VM's type database has no"}
    for input, why in cases.items():
        status, _, err = run("export", str(input), "classes", str(tmp_path / "out.jar"))
        assert (status, why in err, (tmp_path / "out.jar").exists()) == (2, True, False)
