"""Makes the inputs, each once in a run."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from benchmarks.measure import Command
from formatkit.kaitai.compiler import run_compiler
from formatkit.kaitai.document import read_document
from tests.support.javap import jdk_home
from tests.support.made_cores import make_core

ASM_JAR = "/usr/share/java/asm-all.jar"
ROOT = Path(__file__).resolve().parents[1]
RELEASE = "formatkit 0.1.0"

_RELEASE_COMMIT = "a9a89d2"
_SOURCES = sorted(Path(__file__).parent.glob("*.java"))
_SMALL_VM = (
    "-XX:+UseSerialGC", "-Xss512k", "-XX:ReservedCodeCacheSize=48m", "-XX:CompressedClassSpaceSize=16m",
    "-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpSharedMappingsInCore", "-XX:TypeProfileLevel=222", "-Xbatch",
)  # fmt: skip
# Profiles nearly every method that runs, and keeps it in the tier that profiles.
_EAGER = (
    "-XX:Tier3InvocationThreshold=20", "-XX:Tier3MinInvocationThreshold=10", "-XX:Tier0InvokeNotifyFreqLog=3",
    "-XX:TieredStopAtLevel=3",
)  # fmt: skip


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.jdk = jdk_home()
        self.java = self.jdk / "bin" / "java"
        self.java_base = self.jdk / "jmods" / "java.base.jmod"

    @cached_property
    def class_path(self) -> str:
        classes = self.folder / "classes"
        subprocess.run([self.jdk / "bin" / "javac", "-d", classes, "-cp", ASM_JAR, *_SOURCES], check=True)
        return f"{classes}:{ASM_JAR}"

    @cached_property
    def release(self) -> Command:
        """The command of release 0.1.0, from this repository's history, on the same dependencies."""
        folder = self.folder / "release"
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        source = f"formatkit @ git+file://localhost{ROOT}@{_RELEASE_COMMIT}"
        subprocess.run([*install, "--no-build-isolation", "--target", folder, source], check=True)
        return ["env", f"PYTHONPATH={folder}", sys.executable, folder / "bin" / "formatkit"]

    @cached_property
    def small_core(self) -> Path:
        """A JVM that has run javap on one class."""
        return self._dump("small", ["-Xmx8m", "-XX:ReservedCodeCacheSize=8m"], ["1", "javap", "java.lang.Runnable"])

    @cached_property
    def warm_core(self) -> Path:
        """A JVM that has run javac, with over 5,000 MethodData."""
        javac = ["6", "javac", "-d", str(self.folder / "warm"), "-cp", ASM_JAR, *map(str, _SOURCES)]
        return self._dump("warm", ["-Xmx96m", *_EAGER], javac)

    @cached_property
    def big_core(self) -> Path:
        """The same work as `warm_core`, with a heap that makes the file 40 times the small core."""
        megabytes = 40 * self.small_core.stat().st_size >> 20
        javac = ["6", "javac", "-d", str(self.folder / "warm"), "-cp", ASM_JAR, *map(str, _SOURCES)]
        return self._dump("big", [f"-Xms{megabytes}m", f"-Xmx{megabytes}m", *_EAGER], javac)

    def made_core(self, program: str, *flags: str) -> Path:
        """The core of one of the tests' programs, at rest."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        return make_core(self.jdk, program, folder, *flags).core

    def _dump(self, name: str, flags: list[str], work: list[str]) -> Path:
        command = [self.java, *_SMALL_VM, *flags, "-cp", self.class_path, "Warm", *work]
        environment = {"MALLOC_ARENA_MAX": "1"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as jvm:
            assert jvm.stdout
            jvm.stdout.readline()
            subprocess.run(["gcore", "-o", self.folder / name, str(jvm.pid)], check=True, capture_output=True)
        return self.folder / f"{name}.{jvm.pid}"


def plain_parser(spec: Path, folder: Path) -> Path:
    """The module that the Kaitai compiler writes for a spec by default, with no record of positions."""
    document = read_document(spec).data
    name = document["meta"]["id"]
    (result,) = run_compiler([{"root": name, "specs": {name: document}, "plain": True}])
    (source := folder / f"{name}.py").write_text(result["files"][f"{name}.py"], encoding="utf-8")
    return source
