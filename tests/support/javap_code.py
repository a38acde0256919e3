"""Reads the instructions out of `javap -c`, the reference for bytecode."""

import re
import subprocess

from tests.support.javap import jdk_home

_INSTRUCTION = re.compile(r" +\d+: [a-z].*")
_CASE = re.compile(r" +(-?\d+|default): (\d+)")
_LINE = re.compile(r" +line (\d+): (\d+)")
_QUICK_START = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")
_UTF8 = ("-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8")


def javac(*arguments):
    subprocess.run([jdk_home() / "bin" / "javac", *_QUICK_START, *arguments], capture_output=True, check=True)


def javap(*arguments):
    """What javap prints of each class. It must complain of none."""
    command = [jdk_home() / "bin" / "javap", *_QUICK_START, *_UTF8, "-p", *arguments]
    done = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", errors="replace")
    assert (done.stderr, re.findall("^Error.*", done.stdout, re.MULTILINE)) == ("", [])
    start = "^(?=Classfile )" if "-v" in arguments else "(?<=^}\n)"
    return list(filter(None, re.split(start, done.stdout, flags=re.MULTILINE)))


def members(text):
    """The lines of each field and method in what `javap -s` prints of a class, by name and descriptor."""
    found = {}
    for member in text.partition("{\n")[2].removesuffix("}\n").split("\n\n"):
        if member:
            declaration, descriptor, *lines = member.strip("\n").split("\n")
            name = declaration.partition("(")[0].split()[-1].removesuffix(";")
            is_constructor = re.search(rf"(class|interface) {re.escape(name)}[ <]", text.partition("{\n")[0])
            name = "<clinit>" if name == "{}" else "<init>" if is_constructor and "(" in declaration else name
            found[name, descriptor.split()[-1]] = lines
    return found


def instructions(lines):
    """Such as "4: getfield #7 // Field size:I", with single spaces."""
    return [" ".join(line.replace("{ //", "//").split()) for line in lines if _INSTRUCTION.fullmatch(line)]


def cases(lines):
    """The key and the target of each case of all switches."""
    return [(found[1], int(found[2])) for found in map(_CASE.fullmatch, lines) if found]


def line_starts(lines):
    """From `javap -l`, the line that starts at each bci."""
    return {int(found[2]): int(found[1]) for found in map(_LINE.fullmatch, lines) if found}
