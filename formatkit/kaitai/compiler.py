"""Runs the official Kaitai Struct compiler under Node.

The compiler is GPL, so it is no part of this package: npm puts it into the user's cache on first use.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from formatkit.errors import UsageError
from formatkit.kaitai.cache import cache_folder

PACKAGE = "kaitai-struct-compiler"
VERSION = "0.11.0"

_INTEGRITY = "sha512-GJYIS7w8y6oh91GcDwUXMbbOhKzTQqMx4CXVw8iY12xJgCEEvYaoobgxMvi8XTzV/8uDSPYk5GP+Z/KfPuiEsA=="
_SECONDS_TO_INSTALL = 300
_SECONDS_TO_COMPILE = 120
_HOW_TO_GET_NODE = "install Node.js with `sudo apt install nodejs npm` or `brew install node`, or from nodejs.org"


def run_compiler(jobs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Compile a batch in one process. driver.cjs says what a job and its result hold."""
    command = [_program("node"), str(Path(__file__).with_name("driver.cjs")), str(_installed())]
    output = _run("the Kaitai compiler", command, _SECONDS_TO_COMPILE + len(jobs), json.dumps(jobs))
    results: list[dict[str, Any]] = json.loads(output)
    return results


def _installed() -> Path:
    package = cache_folder() / f"compiler-{VERSION}"
    script = package / f"{PACKAGE}.js"
    if not (script.is_file() and script.stat().st_size):
        npm = _program("npm")
        shutil.rmtree(package, ignore_errors=True)
        print(f"formatkit: installing {PACKAGE} {VERSION} with npm into {package}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=package.parent) as scratch:
            _install(npm, Path(scratch), package)
    return package


def _install(npm: str, scratch: Path, package: Path) -> None:
    # With a lock file, npm refuses any bytes but the pinned ones.
    manifest = {"dependencies": {PACKAGE: VERSION}}
    locked = {"": manifest, f"node_modules/{PACKAGE}": {"version": VERSION, "integrity": _INTEGRITY}}
    (scratch / "package.json").write_text(json.dumps(manifest))
    (scratch / "package-lock.json").write_text(json.dumps({"lockfileVersion": 3, "packages": locked}))
    command = [npm, "ci", "--prefix", str(scratch), "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"]
    _run(f"installing {PACKAGE} with npm", command, _SECONDS_TO_INSTALL)
    try:
        (scratch / "node_modules" / PACKAGE).rename(package)
    except OSError:
        if not package.is_dir():  # If it is there, another process was quicker.
            raise


def _program(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise UsageError(f"compiling a .ksy needs {name}, which is not on the PATH; {_HOW_TO_GET_NODE}")
    return path


def _run(what: str, command: list[str], seconds: int, stdin: str = "") -> str:
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", errors="replace", timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"{what} did not finish in {seconds} seconds") from None
    if done.returncode:
        raise UsageError(f"{what} failed: {' '.join(done.stderr.split()):.500}")
    return done.stdout
