"""`formatkit compile`."""

import ast
import shutil
from pathlib import Path

import pytest

from formatkit.kaitai.building import build_all
from formatkit.kaitai.generated import Generated, find_generated
from formatkit.testing import run

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "library").mkdir()
    (folder / "library" / "part.ksy").write_text("meta: {id: part}\nseq: [{id: x, type: u1}]\n")
    (folder / "whole.ksy").write_text("meta: {id: whole, imports: [part]}\nseq: [{id: a, type: part}]\n")
    assert run("compile", folder / "whole.ksy", "-I", folder / "library", "--into", folder / "package").status == 0
    return folder


@pytest.fixture
def project(compiled, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(compiled, tmp_path / "moved"))


def append(path, text):
    Path(path).write_text(Path(path).read_text() + text)


def test_a_moved_project_is_up_to_date_without_node(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for path in map(Path, ("whole.ksy", "package/whole_ksy.py")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert run("compile", "--check") == (0, "1 parser up to date\n", "")


@pytest.mark.parametrize(
    ("changed", "why"), [("library/part.ksy", "is out of date"), ("package/whole_ksy.py", "was edited by hand")]
)
def test_a_change_is_caught_and_mended(project, changed, why):
    append(changed, "# changed\n")
    result = run("compile", "--check", ".")
    assert result.status == 1
    assert f"package/whole_ksy.py {why}" in result.err
    assert run("compile").out == "wrote package/whole_ksy.py\n"
    assert run("compile", "--check").status == 0


def test_a_faulty_spec_leaves_its_parser_alone(project):
    before = Path("package/whole_ksy.py").read_text()
    append("whole.ksy", "seq: []\n")
    result = run("compile")
    assert (result.status, Path("package/whole_ksy.py").read_text()) == (2, before)
    assert "whole.ksy:3: the key seq is given twice" in result.err


def test_a_lost_spec_or_header_is_reported(project):
    Path("whole.ksy").unlink()
    assert "whole.ksy, which is gone" in run("compile", "--check").err
    Path("package/whole_ksy.py").write_text("SPEC = {}\n")
    assert "has lost its header" in run("compile", "--check").err


def test_a_folder_with_no_parsers_does_not_pass(tmp_path):
    assert run("compile", "--check", tmp_path).status == 2


def test_the_projects_parsers_are_what_the_generator_writes_today():
    parsers = [Generated.read(path) for name in ("formatkit", "examples") for path in find_generated(ROOT / name)]
    rebuilt = build_all([(parser.files[0], parser.import_dirs) for parser in parsers])
    assert parsers
    differing = [old.path.name for old, new in zip(parsers, rebuilt, strict=True) if _tree(old) != _tree(new)]
    assert differing == [], "run `make parsers`"


def _tree(parser):
    return ast.dump(ast.parse(parser.code))
