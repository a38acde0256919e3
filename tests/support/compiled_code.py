"""A crashed JVM whose compiled code has been described by the VM itself, and the places in it that tests look at."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import formatkit
from tests.support.javap import jdk_home

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "tests" / "programs" / "Scopes.java"
_FLAGS = (
    "-XX:+UseSerialGC -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Scopes::opaque"
    " -XX:CompileCommand=exclude,Scopes::main -XX:+UnlockDiagnosticVMOptions -XX:+PrintAssembly"
)


def line_with(text):
    """The number of the program's one line that has this text."""
    (number,) = [number for number, line in enumerate(SOURCE.read_text().split("\n"), 1) if text in line]
    return number


class Compiled:
    """`printed` is the output of -XX:+PrintAssembly."""

    def __init__(self, folder, input):
        self.folder = folder
        self.input = input
        self._nmethods = list(input.list("hotspot.nmethod").where("class=Scopes"))
        self.printed = (folder / "output.txt").read_text(errors="replace")

    def load_records(self):
        """JVMTI's last CompiledMethodLoad for each address of code. The crash may have cut the last line."""
        lines = (self.folder / "scopes.jsonl").read_text().split("\n")[:-1]
        return {int(record["code"], 16): record for record in map(json.loads, lines)}

    def nmethod(self, method, tier=4):
        """The row of one of the program's methods."""
        return next(row for row in self._nmethods if (row["method"], row["tier"]) == (method, tier))

    def call_in_inner(self):
        """The tree of the PcDesc of the call of opaque(), where inner() is inlined in outer()."""
        tree = self.input.decode("hotspot.scope", self.nmethod("outer")["at"])
        return next(desc for desc in tree["pc_descs"] if desc.get("objects") and desc["scopes[0].bci"].value == 0)

    @contextmanager
    def patched(self, address, data):
        old = self.input.memory.write(address, data)
        try:
            yield
        finally:
            self.input.memory.write(address, old)


_SHARED = pytest.StashKey[Compiled]()


def compiled_code(request):
    """For a fixture. The JVM runs once for all the tests that ask."""
    config = request.config
    if _SHARED not in config.stash:
        folder = request.getfixturevalue("tmp_path_factory").mktemp("compiled") / "jvm"
        command = [sys.executable, ROOT / "scripts" / "make-cores", jdk_home(), SOURCE, folder, "--scopes"]
        subprocess.run([*command, "--", *_FLAGS.split()], check=True, capture_output=True)
        config.add_cleanup((folder / "core").unlink)
        input = formatkit.open(folder / "core", registry=request.getfixturevalue("registry"))
        config.add_cleanup(input.close)
        config.stash[_SHARED] = Compiled(folder, input)
    return config.stash[_SHARED]
