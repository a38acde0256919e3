import random
import zipfile

import pytest

import formatkit
from formatkit.testing import run
from tests.support.classes import FRAMES_CLASS
from tests.support.javap import ROW_KEYS, javap_frames, jdk_home


def rows_of(frames):
    return [{key: frame[key] for key in ROW_KEYS} for frame in frames]


@pytest.fixture(scope="module")
def jdk_classes(tmp_path_factory):
    """A folder with a seeded sample of java.base."""
    folder = tmp_path_factory.mktemp("java.base")
    with zipfile.ZipFile(jdk_home() / "jmods" / "java.base.jmod") as jmod:
        names = sorted(name for name in jmod.namelist() if name.endswith(".class"))
        jmod.extractall(folder, [*random.Random(1).sample(names, 120), "classes/java/lang/String.class"])
    return folder


@pytest.fixture(scope="module")
def jdk_frames(jdk_classes):
    return javap_frames(sorted(map(str, jdk_classes.rglob("*.class"))))


def test_own_class_has_every_kind_and_type_as_javap_prints_them():
    expected = javap_frames([FRAMES_CLASS])
    assert len({frame["kind"] for frame in expected}) == 7
    assert len({name.split(":")[0] for frame in expected for name in frame["locals"] + frame["stack"]}) == 9
    assert rows_of(run("list", FRAMES_CLASS, "stackmap", "--json").rows) == rows_of(expected)


def test_folder_lists_as_javap(jdk_classes, jdk_frames):
    result = run("list", jdk_classes, "stackmap", "--json")
    assert len(jdk_frames) > 1000
    assert (rows_of(result.rows), result.err) == (rows_of(jdk_frames), "")


def test_jmod_lists_as_javap(jdk_frames):
    jmod = jdk_home() / "jmods" / "java.base.jmod"
    rows = run("list", jmod, "stackmap", "--json", "--where", "class=java/lang/String").rows
    assert rows_of(rows) == rows_of(frame for frame in jdk_frames if frame["class"] == "java/lang/String")
    assert {row["member"] for row in rows} == {"classes/java/lang/String.class"}


def test_trees_have_javaps_pcs_and_opcodes(jdk_classes, jdk_frames, registry):
    found = []
    for path in sorted(map(str, jdk_classes.rglob("*.class"))):
        tree = formatkit.open(path, registry=registry).decode("stackmap")
        assert tree.all_findings() == []
        found += [(frame.pc.value, frame.opcode.text) for table in tree for frame in table.frames]
    assert found == [(frame["pc"], frame["opcode"]) for frame in jdk_frames]


def test_sound_classes_have_no_findings(jdk_classes):
    assert run("check", jdk_classes, "--json") == (0, "", "")
