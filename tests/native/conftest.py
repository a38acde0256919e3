from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.native_cores import dump, tool

HERE = Path(__file__).parent


@pytest.fixture(scope="package")
def program(tmp_path_factory):
    """crashes.c, compiled with no frame pointers."""
    folder = tmp_path_factory.mktemp("native")
    no_cfi = ["-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    tool("gcc", "-O1", *no_cfi, "-c", HERE / "no_cfi.c", "-o", folder / "no_cfi.o")
    options = ["-O1", "-fomit-frame-pointer", "-fstack-protector-strong", "-U_FORTIFY_SOURCE", "-fcf-protection=none"]
    options += ["-fPIE", "-pie", "-pthread", "-Wl,--build-id,-z,lazy"]
    tool("gcc", *options, HERE / "crashes.c", folder / "no_cfi.o", "-o", folder / "crashes")
    return folder / "crashes"


@pytest.fixture(scope="package")
def crash(program):
    """Gives the core and the output of one of the program's ends."""

    @cache
    def run(how):
        handled = ["SIGSEGV"] if "handler" in how or how == "signal-stack" else []
        core, printed = dump([program, how], program.with_name(how), handled, passes=how == "survived")
        return SimpleNamespace(core=core, printed=printed)

    yield run
    for core in program.parent.glob("*/core*"):
        core.unlink()
