"""A real JVM that a test starts, with a secret on its heap, on a thread's stack and in its environment."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

SECRETS = {
    "heap": b"secret-on-the-heap",
    "stack": (int.from_bytes(b"TRCE-K7S") ^ 0x0101010101010101).to_bytes(8, sys.byteorder),
    "environment": b"secret-in-the-environment",
}
# Tier 3 profiles for ever, and never hands over to code that does not.
_FLAGS = "-Xmx16m -Xbatch -XX:+UseSerialGC -XX:TieredStopAtLevel=3 -XX:TypeProfileLevel=222 -XX:-UsePerfData"
_SMALL = "-XX:ReservedCodeCacheSize=8m -XX:CompressedClassSpaceSize=8m"


class Jvm:
    def __init__(self, process):
        self.process = process
        self.location = f"pid:{process.pid}"
        self._await_answer()

    def tell(self, letter):
        self.process.stdin.write(letter.encode())
        self._await_answer()

    def end(self):
        self.process.kill()
        self.process.wait()

    def _await_answer(self):
        assert self.process.stdout.readline() == b"done\n"


@contextmanager
def running_jvm(folder, *flags):
    if not shutil.which("javac"):
        pytest.skip("there is no JDK")
    subprocess.run(["javac", "-d", folder, Path(__file__).parents[1] / "data" / "Subject.java"], check=True)
    command = ["java", *_FLAGS.split(), *_SMALL.split(), *flags, "-cp", folder, "Subject"]
    environment = {"PATH": os.environ["PATH"], "MALLOC_ARENA_MAX": "1", "TOKEN": SECRETS["environment"].decode()}
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield Jvm(process)
        finally:
            process.kill()


def take_core(jvm, folder):
    if not shutil.which("gcore"):
        pytest.skip("there is no gcore")
    subprocess.run(["gcore", "-o", folder / "core", str(jvm.process.pid)], check=True, capture_output=True)
    return folder / f"core.{jvm.process.pid}"
