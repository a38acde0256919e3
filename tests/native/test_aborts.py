"""The last words of the C and C++ libraries, held against what they printed."""

from pathlib import Path

import pytest

import formatkit
from formatkit import native
from tests.support.native_cores import dump, loaded_at, tool

SAID = {"assert": "Assertion `length < 10' failed", "double-free": "double free", "overrun": "stack smashing"}


def last_words(core, registry):
    with formatkit.open(core, registry=registry) as input:
        return native.last_words(input)


@pytest.mark.parametrize("how", SAID)
@pytest.mark.parametrize("kept", [None, 4096, 0], ids=["all of libc", "its first page", "only its data"])
def test_glibcs_message_is_the_printed_one(how, kept, crash, registry):
    (line,) = [line for line in crash(how).printed.splitlines() if SAID[how] in line]
    with formatkit.open(crash(how).core, registry=registry) as input:
        start, path = loaded_at(input, "libc.so.6")
        if kept is not None:
            data = max(file.start for file in input.source.process.files if file.path == path)
            input.memory.mark_unreadable(start + kept, data - start - kept)
        assert native.last_words(input) == [line]


@pytest.mark.parametrize("how", ["store", "handler"])
def test_a_fault_or_a_plain_abort_has_none(how, crash, registry):
    assert last_words(crash(how).core, registry) == []


def test_a_message_that_the_program_outlived_is_not_given(crash, registry):
    assert SAID["assert"] in crash("survived").printed
    assert last_words(crash("survived").core, registry) == []


@pytest.fixture(scope="module")
def throws(tmp_path_factory):
    path = tmp_path_factory.mktemp("throws") / "throws"
    tool("g++", "-O2", Path(__file__).with_name("throws.cpp"), "-o", path)
    return path


@pytest.mark.parametrize(("how", "count"), [("standard", 2), ("int", 1), ("own-what", 1)])
def test_an_uncaught_exception_is_described_as_it_was_printed(how, count, throws, registry, tmp_path):
    """What a class's own what() returns can't be known without running it."""
    core, printed = dump([throws, how], tmp_path)
    lines = printed[printed.index("terminate called") :].splitlines()
    assert last_words(core, registry) == lines[:count]
