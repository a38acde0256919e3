"""The truth is what a real JVM says when it links a class."""

from collections import Counter

import pytest

import formatkit
from tests.support import mutants, verifier_cases
from tests.support.assembler import Class, u2
from tests.support.javap import jdk_home
from tests.support.linking import link_and_check, write_zip
from tests.support.made_cores import other_jdks


@pytest.mark.parametrize("version", [None, *other_jdks()])
def test_the_edges_of_each_rule(version, tmp_path):
    others = write_zip(tmp_path / "others.jar", {f"{each.name}.class": bytes(each) for each in verifier_cases.OTHERS})
    home = other_jdks()[version] if version else jdk_home()
    outcomes = link_and_check(home, tmp_path, verifier_cases.cases(), [others])
    assert [outcome for outcome in outcomes if not mutants.judge(outcome).startswith("both")] == []
    rejected = [outcome for outcome in outcomes if outcome.reason]
    assert 600 < len(rejected) < len(outcomes) - 250
    # The releases word a few faults differently.
    assert sum(not outcome.has_same_reason for outcome in rejected) <= 3


def test_seeded_mutants(tmp_path):
    module = jdk_home() / "jmods" / "jdk.javadoc.jmod"
    outcomes = link_and_check(jdk_home(), tmp_path, mutants.mutants(module, 500, seed=1), [module])
    assert [outcome for outcome in outcomes if mutants.judge(outcome).isupper()] == []
    tally = Counter(map(mutants.judge, outcomes))
    assert tally["both accept"] > 40
    assert tally["both reject, in the same method, for the same reason"] > 300


def test_version_50_is_an_error_only_where_the_jvm_does_not_fall_back(tmp_path):
    branch = "iconst_0, ifeq 4, return"
    subjects = [
        Class(version=50).method("run()V", branch),
        Class(version=50).method("run()V", branch, {3: ("", "")}),
        Class(version=50).method("run()V", branch, {9: ("", "")}),
        Class(version=50).method("run()V", "jsr 4, return, astore_0, ret 0"),
        Class(version=50).method("run()V", branch, {4: ("int int int int int", "")}),
        Class(version=50).method("run()V", branch, u2(1) + b"\xf8\0\4"),
        Class(version=50).method("run()V", branch, {4: ("uninitialized:0", "")}),
        Class(version=50).method("run()V", branch, u2(1) + b"\x80\0\0"),
        Class(version=50).method("run()V", branch, u2(2) + b"\4"),
        Class(version=50).method("run()V", branch, u2(1) + b"\4\4"),
        Class(version=50).method("run()V", branch, u2(1) + b"\x44\7\0\0"),
        Class(version=50).method("run()V", branch, u2(1) + b"\x44\x09"),
        Class(version=49).method("run()V", branch, u2(1) + b"\x80\0\0"),
    ]
    members = {f"{number}/p/Subject.class": bytes(subject) for number, subject in enumerate(subjects)}
    outcomes = link_and_check(jdk_home(), tmp_path, members)
    assert [bool(outcome.errors) for outcome in outcomes] == [bool(outcome.thrown) for outcome in outcomes]
    severities = [[finding.severity for finding in outcome.findings] for outcome in outcomes]
    assert severities == [["warning"]] * 7 + [["error"]] * 5 + [[]]


def test_a_constant_that_is_newer_than_its_class(tmp_path):
    members = {}
    for version in (50, 51):
        subject = Class(version=version)
        subject.constant(b"\x10" + u2(subject.text("()V")))
        members[f"{version}/p/Subject.class"] = bytes(subject)
    outcomes = link_and_check(jdk_home(), tmp_path, members)
    assert [(bool(outcome.thrown), bool(outcome.errors)) for outcome in outcomes] == [(True, True), (False, False)]


def test_a_module_of_the_jdk_is_sound(registry):
    with formatkit.open(jdk_home() / "jmods" / "java.net.http.jmod", jdk=jdk_home(), registry=registry) as input:
        assert input.check() == []
