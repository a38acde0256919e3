"""Runs what the docs show, and follows their links."""

import doctest
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest

from formatkit.testing import run
from tests.support.classes import FRAMES, FRAMES_CLASS
from tests.support.javap import jdk_home
from tests.support.linking import write_zip
from tests.support.made_cores import make_core
from tests.support.openj9_examples import write_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# It shows one real crash, whose addresses no other run has. tests/plugins/hotspot makes such a crash.
UNREPEATABLE = "crash.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def pages_with(text):
    return [pytest.param(page, id=page.name) for page in PAGES if text in page.read_text(encoding="utf-8")]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A folder with the files that the docs name."""
    folder = tmp_path_factory.mktemp("docs")
    write_examples(folder)
    shutil.copy(FRAMES_CLASS, folder)
    shutil.copytree(ROOT / "examples" / "weather", folder / "examples" / "weather")
    with zipfile.ZipFile(folder / "app.jar", "w") as jar:
        jar.writestr("Frames.class", FRAMES)
    # The constructor's second frame declares constant #6, Exception, in place of String.
    write_zip(folder / "woven.jar", {"Frames.class": FRAMES[:0x240] + b"\0\6" + FRAMES[0x242:]})
    (folder / "pair.ksy").write_text(blocks(ROOT / "docs" / "specs.md", "yaml")[0])
    return folder


def without_numbers(text):
    """Addresses, ids and sizes differ from run to run, and the widths of columns with them."""
    text = re.sub(r"0x[0-9a-f]+|\d[\d,.]*( bytes| [KMG]iB)?", "0", text)
    return re.sub(r"(?m)^ ", "", re.sub(" +", " ", text))


@pytest.mark.parametrize("page", [page for page in pages_with("```console") if page.id != UNREPEATABLE])
def test_commands_print_what_is_shown(page, examples, tmp_path, monkeypatch):
    recipe = re.search(
        r"^scripts/make-cores \S+ (\w+) \S+(?: -- |)(.*) && cd ", "".join(blocks(page, "sh")), re.MULTILINE
    )
    monkeypatch.chdir(
        make_core(jdk_home(), recipe[1], tmp_path / "made", *recipe[2].split()).folder if recipe else examples
    )
    masked = without_numbers if recipe else str
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ formatkit (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            status, out, err = run(*shlex.split(command))
            printed = masked(re.sub("formatkit: installing .*\n", "", out + err))
            lines = masked(shown).splitlines()
            pattern = "".join("(?:.*\n)*" if line == "…" else re.escape(line) + "\n" for line in lines)
            assert re.fullmatch(pattern, printed) if shown else status == 0, f"$ formatkit {command}\n{printed}"


@pytest.mark.parametrize("page", pages_with(">>> "))
def test_python_examples(page, examples, monkeypatch):
    monkeypatch.chdir(examples)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "python")), {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("page", pages_with("]("))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_format_is_documented(registry):
    text = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs" / "formats").glob("*.md"))
    assert [name for name in registry.formats if f"`{name}`" not in text and f"# {name}\n" not in text] == []
