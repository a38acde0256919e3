"""Real cores with right answers, which are not part of the project."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

HOTSPOT = ("jdk8-x64", "jdk11-x64", "jdk17-x64", "jdk17-s390x", "jdk21-x64", "jdk25-x64")
OPENJ9 = ("j9-compressed", "j9-fullrefs")


def test_data():
    if not (folder := os.environ.get("FORMATKIT_TEST_DATA")):
        pytest.skip("FORMATKIT_TEST_DATA does not name the folder of real cores")
    return Path(folder).resolve()


@dataclass
class Specimen:
    folder: Path
    cache: Path

    @property
    def core(self):
        """The unpacked core."""
        packed = self.folder / "core.zst"
        path = self.cache / f"{self.folder.name}-{packed.stat().st_size}.core"
        if not path.exists():
            partial = path.with_suffix(f".{os.getpid()}")
            subprocess.run(["zstd", "-qdf", "--long=27", packed, "-o", partial], check=True)
            partial.replace(path)
        return path

    def answers(self, name):
        (path,) = self.folder.glob(f"{name}.jsonl*")
        lines = subprocess.check_output(["zstd", "-dcf", path]).decode().split("\n")
        return [json.loads(line) for line in lines if line]

    def compare_answers(self):
        """Holds every listing and `check` against the VM's own answers."""
        tool = self.folder.parents[1] / "tools" / "compare-answers"
        command = [sys.executable, tool, self.folder, "--command", f"'{sys.executable}' -m formatkit"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
