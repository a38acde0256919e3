import zipfile

import pytest

import formatkit
from formatkit.testing import check_transcript, cut_at_every_byte, exercise, run, spoil_at_random
from tests.support.classes import DATA, FRAMES, FRAMES_CLASS
from tests.support.javap import jdk_home


@pytest.fixture
def frames(registry):
    return formatkit.open(FRAMES, registry=registry)


def jar(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def test_row_says_what_the_source_does(frames):
    assert list(frames.list("classfile")) == [
        {
            "at": 0,
            "name": "Frames",
            "major_version": 61,
            "minor_version": 0,
            "release": "17",
            "superclass": "java/lang/Exception",
            "field_count": 1,
            "method_count": 5,
            "size": len(FRAMES),
        }
    ]


def test_constants_are_modified_utf8_and_longs_take_two_slots(frames):
    texts = [constant.text.partition(" ")[2] for constant in frames.decode().constant_pool]
    assert {"string nul\0", "string \U0001f600 lone \ud800"} <= set(texts)
    assert texts[texts.index(f"long {1 << 40}") + 1] == "unusable"


def test_tree_names_members_and_covers_every_byte(frames):
    tree = frames.decode()
    assert (tree.methods[3].text, tree.methods[4].access_flags.text) == ("loop ([I)D", "static")
    leaves = [node for _, node in tree.walk() if node.at is not None and not node.children and node.kind != "gap"]
    assert {node.at + offset for node in leaves for offset in range(node.size)} == set(range(len(FRAMES)))


@pytest.mark.parametrize(
    "name", ["module-info", "java/lang/Math", "java/lang/constant/ConstantDesc", "java/util/stream/Collectors"]
)
def test_tree_and_row_agree_on_the_jdks_classes(registry, name):
    input = formatkit.open(jdk_home() / "jmods/java.base.jmod", member=f"classes/{name}.class", registry=registry)
    (row,), tree = input.list("classfile"), input.decode()
    assert tree.all_findings() == []
    assert (name, name, row["size"]) == (row["name"], tree.this_class_index.text, tree.size)
    assert (row["field_count"], row["method_count"]) == (len(tree.fields.children), len(tree.methods.children))


@pytest.mark.parametrize(
    ("version", "release", "warns"), [(45, "1.1", False), (69, "25", False), (71, "27", False), (80, "36", True)]
)
def test_versions(frames, version, release, warns):
    frames.memory.write(6, version.to_bytes(2))
    table = frames.list("classfile")
    assert (table[0]["release"], [found.severity for found in table.findings]) == (release, ["warning"] * warns)


def test_every_cut_is_reported():
    assert all(cut_at_every_byte(FRAMES, "classfile").values())


def test_cut_class_keeps_what_came_before(tmp_path):
    (path := tmp_path / "Cut.class").write_bytes(FRAMES[:900])
    result = run("decode", path, "--values")
    assert (result.status, result.document["major_version"], result.err.count("\n")) == (1, 61, 1)
    assert {row["method"] for row in run("list", path, "stackmap", "--json").rows} >= {"<init>", "loop"}


def test_bytes_after_the_class_are_an_error(registry):
    input = formatkit.open(FRAMES + b"\r\n", registry=registry)
    for (finding,) in (input.check(), input.decode().all_findings()):
        assert (finding.severity, finding.damage_at, finding.damage_size) == ("error", len(FRAMES), 2)


def test_random_damage_is_never_a_crash(frames):
    noticed = sum(
        bool(exercise(frames, "classfile") + exercise(frames, "stackmap"))
        for _ in spoil_at_random(frames, [range(len(FRAMES))], 120)
    )
    assert noticed > 40


def test_one_bad_member_leaves_the_others(tmp_path):
    members = {"a/Bad.class": FRAMES[:40], "a/Frames.class": FRAMES, "__MACOSX/a/._Frames.class": b"\0\5", "x.txt": b""}
    path = jar(tmp_path / "app.jar", members)
    listed = run("list", path, "classfile", "--json")
    assert [(row["member"], row["name"]) for row in listed.rows] == [
        ("a/Bad.class", None),
        ("a/Frames.class", "Frames"),
    ]
    assert (listed.status, "a/Bad.class" in listed.err) == (0, True)
    checked = run("check", path, "--json")
    assert (checked.status, [row["member"] for row in checked.rows if row["severity"] == "error"]) == (
        1,
        ["a/Bad.class"],
    )


def test_member_decodes_as_the_file_does(tmp_path):
    path = jar(tmp_path / "app.jar", {"a/Frames.class": FRAMES})
    assert run("decode", path, "--member", "a/Frames.class", "--values") == run("decode", FRAMES_CLASS, "--values")
    assert "--member" in run("decode", path, "classfile").err


def test_jars_in_a_jar_are_not_passed_over_in_silence(tmp_path):
    path = jar(tmp_path / "app.war", {"Frames.class": FRAMES, "WEB-INF/lib/more.jar": b"PK"})
    assert "WEB-INF/lib/more.jar" in run("list", path, "classfile").err


def test_universal_binary_is_no_class(registry):
    assert formatkit.open(bytes.fromhex("cafebabe00000002") + bytes(40), registry=registry).probe() is None


def test_transcript():
    check_transcript(DATA / "classfile.transcript")


@pytest.mark.parametrize(
    "text", [b"l\0op", "\U0001f600".encode(), b"\xc1\x81op"], ids=["nul", "four bytes", "overlong"]
)
def test_text_that_is_not_modified_utf8_is_an_error(registry, text):
    input = formatkit.open(FRAMES.replace(b"loop", text), registry=registry)
    for findings in (input.check("classfile"), input.decode().all_findings()):
        assert [(each.severity, each.damage_at) for each in findings] == [("error", FRAMES.index(b"loop"))]


@pytest.mark.parametrize(("major", "minor", "errors"), [(61, 5, 1), (61, 0xFFFF, 0), (55, 5, 0)])
def test_from_java_12_the_minor_version_is_zero_or_a_preview(registry, major, minor, errors):
    data = FRAMES[:4] + minor.to_bytes(2) + major.to_bytes(2) + FRAMES[8:]
    assert len(formatkit.open(data, registry=registry).check("classfile")) == errors


def test_a_table_in_a_class_older_than_version_50_means_nothing(frames, registry):
    data = bytearray(FRAMES)
    data[frames.list("stackmap")[0]["at"]] = 200
    assert formatkit.open(bytes(data), registry=registry).check()
    data[7] = 49
    old = formatkit.open(bytes(data), registry=registry)
    assert (old.check(), len(old.list("stackmap"))) == ([], 0)


def test_a_jar_behind_a_script_with_jars_inside(tmp_path, registry):
    library = jar(tmp_path / "lib.jar", {"b/Frames.class": FRAMES}).read_bytes()
    war = jar(tmp_path / "shop.war", {"WEB-INF/lib/lib.jar": library}).read_bytes()
    members = {"BOOT-INF/classes/Frames.class": FRAMES, "shop.war": war, "cut.jar": library[:40]}
    (path := tmp_path / "app").write_bytes(
        b"#!/bin/sh\nexec java -jar $0\n" + jar(tmp_path / "a.jar", members).read_bytes()
    )
    inner = "shop.war!/WEB-INF/lib/lib.jar!/b/Frames.class"
    input = formatkit.open(path, registry=registry)
    assert list(input.list("classfile")["member"]) == ["BOOT-INF/classes/Frames.class", inner]
    assert [finding.message.partition(":")[0] for finding in input.check()] == ["cut.jar is not opened"]
    assert formatkit.open(path, member=inner, registry=registry).decode().text == "Frames"


def test_jars_within_jars_without_end_are_cut_off(tmp_path, registry):
    path = jar(tmp_path / "a.jar", {"Frames.class": FRAMES})
    for _ in range(6):
        path = jar(path, {"Frames.class": FRAMES, "a.jar": path.read_bytes()})
    input = formatkit.open(path, registry=registry)
    assert (len(input.list("classfile")), "nested more than 4 deep" in input.source.warnings[0]) == (5, True)
    small = formatkit.open(path, registry=registry, limits=formatkit.Limits(raw=100))
    assert (len(small.list("classfile")), "--max-raw" in small.source.warnings[0]) == (1, True)


def test_what_java_would_load_is_read(tmp_path):
    data = bytearray(jar(tmp_path / "a.jar", {"Frames.classX": FRAMES}).read_bytes().replace(b"classX", b"class/"))
    data[data.rindex(b"PK\1\2") + 16] ^= 1
    (tmp_path / "a.jar").write_bytes(data)
    for member in ((), ("--member", "Frames.class")):
        status, out, err = run("list", tmp_path / "a.jar", "classfile", *member)
        assert (status, "Frames" in out, "wrong CRC" in err) == (0, True, True)
