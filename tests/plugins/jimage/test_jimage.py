"""The reference is the JDK's own `jimage`, on its lib/modules and on images that jlink compresses."""

import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit.testing import cut_at_every_byte, exercise, run, spoil_at_random
from tests.support.classes import FRAMES, FRAMES_CLASS
from tests.support.dumps import put
from tests.support.javap import jdk_home
from tests.support.jimages import RESOURCES, jimage
from tests.support.made_cores import other_jdks

ROW_KEYS = ("module", "name", "offset", "size", "compressed_size")
# Linking is quicker without the nested classes.
LEFT_OUT = "**$*.class"


def tool(home, name, *arguments):
    return subprocess.run([home / "bin" / name, *arguments], capture_output=True, text=True, check=True).stdout


def listed_by_jimage(home, image):
    rows = []
    for line in tool(home, "jimage", "list", "--verbose", image).splitlines():
        if line.startswith("Module: "):
            module = line.removeprefix("Module: ")
        elif entry := re.fullmatch(r" *(\d+) +(\d+) +(\d+) (.+)", line):
            rows.append((module, entry[4], *map(int, entry.groups()[:3])))
    return sorted(rows)


def rows_of(input):
    return sorted(tuple(row[key] for key in ROW_KEYS) for row in input.list("jimage"))


@pytest.mark.parametrize("version", [None, *(version for version in other_jdks() if version > 8)])
def test_a_jdks_resources_are_those_that_jimage_lists(version):
    home = other_jdks()[version] if version else jdk_home()
    expected = listed_by_jimage(home, home / "lib" / "modules")
    with formatkit.open(home / "lib" / "modules") as input:
        assert len(expected) > 20_000
        assert rows_of(input) == expected
        assert sorted(input.source.archive.names()) == sorted(f"{module}/{name}" for module, name, *_ in expected)
        assert input.member("java.base/java/lang/Object.class").decode().text == "java/lang/Object"


@pytest.mark.parametrize("level", ["1", "2"], ids=["shared strings", "zip"])
def test_compressed_resources_are_those_that_jimage_extracts(tmp_path, level):
    home, image, extracted = jdk_home(), tmp_path / "linked" / "lib" / "modules", tmp_path / "extracted"
    options = ["--add-modules", "java.base", "--exclude-resources", LEFT_OUT, "--compress", level]
    tool(home, "jlink", *options, "--output", tmp_path / "linked")
    tool(home, "jimage", "extract", "--dir", extracted, image)
    with formatkit.open(image) as input, formatkit.open(extracted) as folder:
        archive, files = input.source.archive, folder.source.archive
        assert sorted(archive.names()) == files.names()
        assert [name for name in files.names() if archive.read(name) != files.read(name)] == []
        assert len(input.list("jimage").where("compressed_size>0")) > 1000
        assert input.check("jimage") == []


NAMES = st.from_regex(rb"/[a-c]{1,2}/([a-z]{2,4}/){0,2}[A-Z]{1,300}(\.[a-z]{1,5})?", fullmatch=True)
SOME_RESOURCES = st.dictionaries(NAMES, st.binary(max_size=300), max_size=7).filter(lambda each: len(each) % 2)


@given(SOME_RESOURCES, st.sampled_from("<>"), st.booleans())
def test_the_table_equals_the_tree(registry, resources, order, zipped):
    input = formatkit.open(jimage(resources, order, zipped), registry=registry)
    table = input.list("jimage")
    assert sorted(f"/{row['module']}/{row['name']}".encode() for row in table) == sorted(resources)
    for row in table:
        tree = input.decode("jimage", row["at"])
        resource = tree[tree.focus]
        content = resource["compressed_content" if zipped else "content"]
        assert (resource.at, resource.text) == (row["at"], f"/{row['module']}/{row['name']}")
        assert content.at == tree["strings"].at + tree["strings"].size + row["offset"]
        assert content.size == (row["compressed_size"] or row["size"])
        assert (content["uncompressed_size"].value if zipped else content.size) == row["size"]
        assert tree.all_findings() == []
    assert input.check() == []


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("zipped", [False, True])
def test_the_classes_of_an_image_are_read_as_those_of_a_jar(tmp_path, order, zipped):
    path = put(tmp_path / "modules", jimage({b"/app/Frames.class": FRAMES}, order, zipped))
    frames = run("list", FRAMES_CLASS, "stackmap", "--json").rows
    assert frames
    assert run("list", path, "stackmap", "--json").rows == [row | {"member": "app/Frames.class"} for row in frames]
    assert "classfile: Frames" in run("decode", path, "--member", "app/Frames.class").out
    assert run("info", path, "--json").document["formats"] == ["classfile", "jimage", "stackmap"]


def test_a_name_past_the_basic_plane_is_found(tmp_path):
    path = put(tmp_path / "modules", jimage({b"/app/\xed\xa0\xbd\xed\xb8\x80\xc3\xa9.txt": b"smile"}))
    with formatkit.open(path) as input:
        assert input.source.archive.names() == ["app/😀é.txt"]
        assert input.source.archive.read("app/😀é.txt") == b"smile"


def test_a_member_without_its_module_is_suggested():
    status, _, err = run("decode", jdk_home() / "lib" / "modules", "--member", "java/sql/Date.class")
    assert (status, "did you mean java.sql/java/sql/Date.class?" in err) == (2, True)


def test_whatis_names_the_resource():
    data = jimage(RESOURCES)
    places = formatkit.open(data).whatis(data.index(b"none") + 1)
    assert places[-2].text == "resource app/LICENSE"
    assert re.match(r"field resources\[\d\].content = 6e 6f 6e 65", places[-1].text)


def test_whatis_reads_few_resources_of_a_whole_jdk():
    with formatkit.open(jdk_home() / "lib" / "modules") as input, input.memory.pages_read() as pages:
        size = input.memory.present(0)
        assert re.match(r"field resources\[\d+\].content = ", input.whatis(size // 2)[-1].text)
    assert 4096 * len(pages) < size // 10


def test_a_resource_that_its_hash_misses_is_an_error():
    input = formatkit.open(jimage(RESOURCES))
    input.memory.write(input.decode()["redirect"].at, bytes(4 * len(RESOURCES)))
    messages = [finding.message for finding in input.check() if finding.severity == "error"]
    assert len(messages) == len(RESOURCES)
    assert messages[0].startswith("the hash of app/LICENSE does not lead to it")


def test_a_cut_image_keeps_the_members_before_the_cut(tmp_path):
    path = put(tmp_path / "modules", jimage(RESOURCES)[:-2])
    assert [run(verb, path).status for verb in ("decode", "check", "info")] == [1, 1, 0]
    with formatkit.open(path) as input:
        assert input.source.archive.read("app/a/b/Note.txt") == RESOURCES[b"/app/a/b/Note.txt"]
        with pytest.raises(formatkit.BadDataError, match="the image ends at"):
            input.source.archive.read("app/LICENSE")


def test_every_cut_is_reported(registry):
    findings = cut_at_every_byte(jimage(RESOURCES, zipped=True), "jimage", registry)
    assert [length for length in findings if not findings[length]] == []


def test_spoilt_bytes_give_no_traceback_and_are_mostly_noticed(registry):
    data = jimage(RESOURCES, ">", zipped=True)
    input = formatkit.open(data, registry=registry)
    noticed = [bool(exercise(input, "jimage")) for _ in spoil_at_random(input, [range(len(data))], 100)]
    assert sum(noticed) > 80
