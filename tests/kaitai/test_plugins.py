"""Other people's plugins: made by `new-plugin`, installed by pip, and failing in every way."""

import os
import shutil
import site
import struct
import subprocess
import venv
from pathlib import Path

import pytest

from formatkit.testing import run

ROOT = Path(__file__).parents[2]
DECLARATION = """
import formatkit

class Made(formatkit.Format):
    name = {name!r}
    columns = (formatkit.AT,)

    def probe(self, input):
        {probe}

    def decode(self, input, at, options):
        {decode}

@formatkit.hookimpl
def register_formats(register):
    register(Made())
"""


def plugin(name, probe="return False", decode="return formatkit.Node('made', 7)"):
    return DECLARATION.format(name=name, probe=probe, decode=decode)


PLUGINS = {
    "sound": plugin("sound"),
    "unimportable": "import no_such_module",
    "quitting": "raise SystemExit(3)",
    "hookless": "def register_formats(register): pass",
    "clashing": plugin("classfile"),
    "raising": plugin("raising", probe="1 / 0", decode="return {}['key']"),
    "parserless": plugin("x").replace("Made())", "formatkit.SpecFormat('parserless', 'no_such_ksy'))"),
}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """All of PLUGINS, as pip would leave them."""
    for name, source in PLUGINS.items():
        (tmp_path / f"plugin_{name}.py").write_text(source)
    (metadata := tmp_path / "plugins-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: plugins\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[formatkit]\n" + "".join(f"{n} = plugin_{n}\n" for n in PLUGINS))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("FORMATKIT_TRACEBACK")


def test_those_that_fail_to_load_are_named_and_the_rest_work(installed):
    result = run("decode", "hex:00", "sound")
    assert (result.status, result.out) == (0, "made: 7\n")
    assert [line.removeprefix("formatkit: warning: plugin ") for line in result.err.splitlines()] == [
        "clashing names a format classfile, as plugin classfile does, whose format is used",
        "hookless could not be loaded: LookupError: it has no function marked with @formatkit.hookimpl, "
        "and no folder of specs",
        "quitting could not be loaded: SystemExit: 3",
        "unimportable could not be loaded: ModuleNotFoundError: No module named 'no_such_module'",
    ]


def test_a_clash_or_a_raising_probe_leaves_the_built_in_format_working(installed):
    result = run("info", ROOT / "tests/data/Frames.class", "--json")
    assert "classfile" in result.rows[0]["formats"]
    assert "plugin raising failed in raising: ZeroDivisionError" in result.err
    assert run("decode", ROOT / "tests/data/Frames.class", "classfile", "--values").document["major_version"] > 44


@pytest.mark.parametrize(
    ("name", "problem"), [("raising", "failed in raising: KeyError"), ("parserless", "could not load its parser")]
)
def test_one_that_raises_when_used_is_named(installed, name, problem):
    result = run("decode", "hex:00", name)
    assert result.status == 2
    assert f"error: plugin {name} {problem}" in result.err
    assert {name, "sound"} <= {row["name"] for row in run("formats", "--json").rows}


@pytest.mark.parametrize("name", ["My Format", "../up", "9lives", "a\nb", "classfile", "sources", "wav.ksy", "taken"])
def test_new_plugin_refuses(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("taken").write_text("mine")
    assert run("new-plugin", name).status == 2
    assert os.listdir() == ["taken"]


def test_new_plugin_needs_no_node_and_never_asks_pypi_for_formatkit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert "pip install --editable ./acme.log\n" in run("new-plugin", "acme.log").out
    assert run("compile", "--check").status == 0
    for project in (Path("acme.log"), ROOT / "examples/hsperfdata"):
        assert "\ndependencies = []\n" in (project / "pyproject.toml").read_text()


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Runs Python in a new environment with a new plugin and the examples. It borrows our formatkit."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder / "venv")
    (packages,) = folder.glob("venv/lib/python*/site-packages")
    borrowed = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (packages / "borrowed.pth").write_text("".join(borrowed))

    def python(*arguments):
        done = subprocess.run([folder / "venv/bin/python", *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    python("-m", "formatkit", "new-plugin", "my-log")
    shutil.copytree(ROOT / "examples/hsperfdata", folder / "example")
    shutil.copytree(ROOT / "examples/class_loaders", folder / "jvm-example")
    python("-m", "pip", "install", "--no-index", "--no-build-isolation", "./my-log", "./example", "./jvm-example")
    python.folder = folder
    return python


@pytest.mark.parametrize("package", ["my-log", "example", "jvm-example"])
def test_an_installed_plugin_passes_its_own_tests(environment, package):
    summary = environment("-m", "pytest", "-q", package).splitlines()[-1]
    assert " passed in " in summary


def test_listing_the_formats_imports_no_parser(environment):
    script = "import sys, formatkit; print(formatkit.Registry(), [name for name in sys.modules if '_ksy' in name])"
    listed = environment("-c", script)
    assert "my-log" in listed
    assert listed.endswith("[]\n")


def test_the_example_on_the_command_line_and_in_the_viewer(environment):
    entry = struct.pack("<IIIcBBBI", 40, 20, 0, b"J", 0, 4, 2, 32) + b"sun.gc.runs\0" + struct.pack("<q", 17)
    header = bytes.fromhex("cafec0c0 01 02 00 01") + struct.pack("<IIqII", 72, 0, 0, 32, 1)
    (environment.folder / "counters").write_bytes(header + entry)
    listing = environment("-m", "formatkit", "list", "counters", "hsperfdata", "--csv", "--columns", "name,value")
    assert listing == "name,value\nsun.gc.runs,17\n"
    environment("-m", "formatkit", "view", "counters", "hsperfdata", "--at", "0x20", "--screenshot", "view.png")
    assert (environment.folder / "view.png").read_bytes().startswith(b"\x89PNG")
