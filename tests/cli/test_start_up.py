"""What a command does not load."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import formatkit
from tests.support.specimens import HOTSPOT, OPENJ9

CLASS = shlex.quote(str(Path(__file__).parents[1] / "data/Frames.class"))
HEAVY = {"numpy", "PySide6", "kaitaistruct", "ruamel"}
PROGRAM = "import sys, formatkit.cli.main as m; print(m.main(sys.argv[1:]), *sys.modules, file=sys.stderr)"


def loaded_by(*arguments):
    done = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], capture_output=True, text=True, check=True)
    status, *modules = done.stderr.split()
    assert (status, bool(done.stdout)) == ("0", True)
    return set(modules)


@pytest.mark.parametrize("command", ["formats", "info sample:", "list {} stackmap", "list {} stackmap --json"])
def test_nothing_heavy(command):
    assert not HEAVY & loaded_by(*shlex.split(command.format(CLASS)))


@pytest.mark.parametrize("name", [*HOTSPOT, *OPENJ9])
def test_info_on_a_core_needs_no_numpy(specimen, name):
    assert not HEAVY & loaded_by("info", specimen(name).core)


def test_the_symbol_at_an_address_needs_no_numpy(specimen):
    core = specimen("jdk17-x64").core
    with formatkit.open(core) as input:
        pc = input.source.process.threads[0].pc
    loaded = loaded_by("whatis", core, hex(pc))
    assert ("formatkit.native.symbols" in loaded, HEAVY & loaded) == (True, set())
