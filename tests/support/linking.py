"""Sets what `check` says of classes beside what a real JVM says when it links them."""

import re
import subprocess
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import formatkit

_HARNESS = Path(__file__).with_name("Link.java")
_REJECTED = re.compile(r"java\.lang\.(?:VerifyError|ClassFormatError): ([^\t]*)")
_LOCATION = re.compile(r"Location:\t +(\S+) @\d+: ")


class Outcome(NamedTuple):
    """`thrown` is the JVM's exception, on one line, or empty. `findings` are ours."""

    member: str
    thrown: str
    findings: list

    @property
    def reason(self):
        """Why the JVM rejects the class; None if it does not."""
        return rejected[1] if (rejected := _REJECTED.match(self.thrown)) else None

    @property
    def has_verdict(self):
        """It has none if it could not load a class that it needed."""
        return not self.thrown or self.reason is not None

    @property
    def method(self):
        """The JVM does not name it for every fault."""
        return location[1] if (location := _LOCATION.search(self.thrown)) else None

    @property
    def errors(self):
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def in_the_method(self):
        return [finding for finding in self.findings if finding.message.startswith(self.method or "")]

    @property
    def has_same_reason(self):
        return any(finding.facts and finding.facts["reason"] in self.reason for finding in self.in_the_method)


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def link_and_check(java_home, folder, members, others=()):
    """An Outcome for each of the `members`, which are named FOLDER/CLASS.class. `others` are jars or jmods."""
    subjects = write_zip(folder / "subjects.zip", members)
    subprocess.run([java_home / "bin" / "javac", "-d", folder, _HARNESS], check=True)
    command = [java_home / "bin" / "java", "-XX:TieredStopAtLevel=1", "-cp", folder, "Link", subjects, *others]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace").split("\n")
    findings = defaultdict(list)
    with formatkit.open(subjects, classpath=others, jdk=java_home) as input:
        for finding in input.check():
            findings[finding.member].append(finding)
    assert [finding for finding in findings[None] if not finding.is_summary] == []
    answers = (line.partition("\t") for line in lines if line)
    return [Outcome(member, thrown, findings[member]) for member, _, thrown in answers]
