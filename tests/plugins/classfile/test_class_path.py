"""Where the classes come from that an assignment depends on."""

import os

import pytest

import formatkit
from formatkit.testing import run
from tests.support.assembler import INTERFACE, OBJECT, Class
from tests.support.javap import jdk_home
from tests.support.linking import write_zip
from tests.support.made_cores import other_jdks


def returns(source, target, name="p/Subject", version=52):
    return bytes(Class(name, version=version).method(f"run(L{source};)L{target};", "aload_0, areturn"))


# It is sound if Cat extends Pet, or if Pet is an interface.
SUBJECT = returns("p/Cat", "p/Pet")
PET, CAT, STRAY = bytes(Class("p/Pet")), bytes(Class("p/Cat", "p/Pet")), bytes(Class("p/Cat"))
UNRELATED = {"p/Pet.class": PET, "p/Cat.class": STRAY}
OF_THE_JDK = returns("java/lang/String", "java/lang/Integer")


@pytest.fixture
def verdicts(registry):
    def check(location, **keywords):
        with formatkit.open(location, registry=registry, **keywords) as input:
            return ["open" if finding.is_summary else finding.severity for finding in input.check()]

    return check


@pytest.fixture
def no_jdk(monkeypatch, tmp_path):
    """Gives the home of the one that it hides."""
    home = jdk_home()
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    return home


def write_folder(folder, members):
    for name, data in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def test_what_is_left_open_is_one_line_after_the_tally(tmp_path):
    members = {f"p/S{number}.class": returns("p/Cat", "p/Pet", f"p/S{number}") for number in range(60)}
    path = write_zip(tmp_path / "app.jar", members)
    status, out, _ = run("check", path)
    assert (status, out.splitlines()) == (
        0,
        [
            "0 errors and 0 warnings in classfile, stackmap",
            "60 assignments left open, for want of p/Pet; supply the classes with --classpath",
        ],
    )
    (row,) = run("check", path, "--json").rows
    assert (row["severity"], row["left_open"], row["unknown_classes"]) == ("warning", 60, ["p/Pet"])


def test_each_form_of_class_path(tmp_path):
    (path := tmp_path / "Subject.class").write_bytes(SUBJECT)
    libraries = tmp_path / "lib"
    folder = write_folder(libraries / "classes", UNRELATED)
    pet, cat = write_zip(libraries / "pet.jar", {"p/Pet.class": PET}), write_zip(libraries / "cat.JAR", UNRELATED)
    for entries in ([folder], [cat], [f"{pet}{os.pathsep}{cat}"], [pet, cat], [libraries / "*"]):
        arguments = [word for entry in entries for word in ("--classpath", entry)]
        assert run("check", path, *arguments).status == 1, entries
    assert "for want of p/Cat" in run("check", path, "--classpath", pet).out


def test_the_first_on_the_class_path_counts(tmp_path, verdicts):
    sound, unrelated = write_zip(tmp_path / "a.jar", {"p/Cat.class": CAT}), write_zip(tmp_path / "b.jar", UNRELATED)
    assert (verdicts(SUBJECT, classpath=[sound, unrelated]), verdicts(SUBJECT, classpath=[unrelated, sound])) == (
        [],
        ["error"],
    )


def test_entries_of_no_use_are_named(tmp_path):
    (path := tmp_path / "Subject.class").write_bytes(SUBJECT)
    (tmp_path / "notes.txt").write_text("no jar")
    status, out, _ = run("check", path, "--classpath", f"{tmp_path}/gone.jar:{tmp_path}/notes.txt", "--jdk", tmp_path)
    assert status == 0
    assert [text in out for text in ("gone.jar, which does not exist", "notes.txt: it is no jar", "is no JDK")] == [
        True
    ] * 3
    assert run("check", path, "--jdk", tmp_path / "gone").status == 2


@pytest.mark.parametrize(
    ("own", "others"),
    [("p/Subject.class", "p/"), ("Subject.class", "p/"), ("Dumped.class", "")],
    ids=["in its package", "beside its package", "beside the others"],
)
def test_a_single_class_sees_its_folder(tmp_path, verdicts, own, others):
    write_folder(tmp_path, {own: SUBJECT, f"{others}Pet.class": PET, f"{others}Cat.class": STRAY})
    assert verdicts(tmp_path / own) == ["error"]


def test_a_name_can_not_lead_out_of_a_folder(tmp_path, verdicts):
    write_folder(tmp_path, {"in/Subject.class": returns(OBJECT, "../Pet"), "Pet.class": bytes(Class("../Pet"))})
    assert verdicts(tmp_path / "in" / "Subject.class") == ["open"]


def test_a_member_sees_the_rest_of_its_jar(tmp_path, verdicts):
    path = write_zip(tmp_path / "app.jar", {"p/Subject.class": SUBJECT, **UNRELATED})
    assert verdicts(path, member="p/Subject.class") == ["error"]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"a/p/Subject.class": SUBJECT, "a/p/Cat.class": CAT, "b/p/Cat.class": STRAY}, []),
        ({"a/p/Subject.class": SUBJECT, "b/p/Cat.class": CAT, "a/p/Cat.class": STRAY}, ["error"]),
        ({"a/p/Subject.class": SUBJECT, "b/p/Cat.class": STRAY, "c/p/Cat.class": CAT}, ["open"]),
        ({"a/p/Subject.class": SUBJECT, "b/p/Cat.class": STRAY, "c/p/Cat.class": STRAY}, ["error"]),
        ({"p/Subject.class": SUBJECT, "p/Cat.class": CAT, "p/Cat.orig.class": STRAY}, []),
        ({"1.class": SUBJECT, "2.class": STRAY}, ["error"]),
        ({"p/Subject.class": SUBJECT, "p/Cat.class": CAT, "META-INF/versions/9/p/Cat.class": STRAY}, []),
        (
            {
                "META-INF/versions/11/p/Subject.class": SUBJECT,
                "p/Cat.class": STRAY,
                "META-INF/versions/9/p/Cat.class": CAT,
                "META-INF/versions/17/p/Cat.class": STRAY,
            },
            [],
        ),
        ({"p/Subject.class": SUBJECT, "p/Cat.class": bytes(Class("p/Cat", "p/Cat"))}, ["open"]),
        (
            {
                "p/Subject.class": SUBJECT,
                "p/Cat.class": bytes(Class("p/Cat", "D")),
                "D.class": bytes(Class("D", "p/Cat")),
            },
            ["open"],
        ),
    ],
    ids=[
        "own root",
        "own root faulty",
        "disagree",
        "agree",
        "backup",
        "misnamed",
        "base",
        "release",
        "own super",
        "cycle",
    ],
)
def test_which_of_several_classes_is_meant(tmp_path, verdicts, members, expected):
    assert verdicts(write_zip(tmp_path / "app.jar", {"p/Pet.class": PET, **members})) == expected


def test_the_jars_inside_a_jar(tmp_path, verdicts):
    library = write_zip(tmp_path / "lib.jar", UNRELATED).read_bytes()
    path = write_zip(tmp_path / "app.jar", {"BOOT-INF/classes/p/Subject.class": SUBJECT, "BOOT-INF/lib/a.jar": library})
    assert verdicts(path) == ["error"]


def test_an_interface_takes_an_unknown_class(tmp_path, verdicts):
    path = write_zip(
        tmp_path / "a.jar", {"p/Subject.class": SUBJECT, "p/Pet.class": bytes(Class("p/Pet", flags=INTERFACE))}
    )
    assert verdicts(path) == []


def test_protected_access_below_an_unknown_superclass_is_left_open(verdicts):
    code = f"aload_0, invokevirtual method {OBJECT} finalize ()V, return"
    assert verdicts(bytes(Class(superclass="p/Gone").method("run(Lp/Cat;)V", code))) == ["open"]


def test_a_jdk_is_found_or_named(no_jdk, tmp_path, monkeypatch, verdicts):
    (path := tmp_path / "Subject.class").write_bytes(OF_THE_JDK)
    status, out, _ = run("check", path)
    assert (status, "a JDK with --jdk or JAVA_HOME" in out) == (0, True)
    for place in ("", "lib/modules", "jmods", "jmods/java.base.jmod"):
        assert verdicts(path, jdk=no_jdk / place) == verdicts(path, classpath=no_jdk / place) == ["error"], place
    monkeypatch.setenv("JAVA_HOME", str(no_jdk))
    assert verdicts(path) == ["error"]
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    (tmp_path / "java").symlink_to(no_jdk / "bin" / "java")
    assert verdicts(path) == ["error"]


def test_the_layouts_of_other_releases(no_jdk, verdicts):
    for home in (no_jdk, *other_jdks().values()):
        assert verdicts(OF_THE_JDK, jdk=home) == ["error"], home


def test_a_jdk_of_another_release_condemns_only_by_its_standard_classes(tmp_path, monkeypatch, verdicts):
    classes = {f"{name}.class": bytes(Class(name, version=55)) for name in (OBJECT, "java/a/A", "sun/a/A")}
    (tmp_path / "lib").mkdir()
    write_zip(tmp_path / "lib" / "rt.jar", classes)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    for version, found, named in ((52, "open", "error"), (55, "error", "error"), (61, "open", "open")):
        assert verdicts(returns(OBJECT, "java/a/A", version=version)) == ["error"]
        internal = returns(OBJECT, "sun/a/A", version=version)
        assert (verdicts(internal), verdicts(internal, jdk=tmp_path)) == ([found], [named])
