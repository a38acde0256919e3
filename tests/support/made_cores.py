"""Cores with the VM's own answers, as scripts/make-cores leaves them."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import formatkit

_SCRIPT = Path(__file__).parents[2] / "scripts" / "make-cores"


@dataclass
class Made:
    folder: Path

    @property
    def core(self):
        return self.folder / "core"

    @property
    def sysroots(self):
        named = self.folder / "sysroot"
        return [named.read_text().strip()] if named.exists() else []

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8", errors="replace")

    def open(self, **options):
        return formatkit.open(self.core, sysroots=self.sysroots, **options)

    def run(self, verb, *arguments):
        roots = [word for root in self.sysroots for word in ("--sysroot", root)]
        command = [sys.executable, "-m", "formatkit", verb, self.core, *arguments, *roots]
        return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"})


def make_core(java_home, program, folder, *flags, options=()):
    command = [sys.executable, _SCRIPT, java_home, program, folder, *options, "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return Made(folder)


def other_jdks():
    """The homes of further JDKs to test with, by version: FORMATKIT_TEST_JDKS is like 8=/opt/jdk8:25=/opt/jdk25."""
    pairs = (pair.partition("=") for pair in os.environ.get("FORMATKIT_TEST_JDKS", "").split(os.pathsep) if pair)
    return {int(version): Path(home) for version, _, home in pairs}
