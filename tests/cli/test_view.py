import os
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QImage

from formatkit.testing import run
from formatkit_gui.widgets.theme import LIGHT

CLASS_FILE = Path(__file__).parents[1] / "data" / "Frames.class"


@pytest.fixture
def view(tmp_path):
    """Runs the launcher in a process with no display, whose home is empty."""

    def view(*arguments, before="", **variables):
        unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "XDG_CONFIG_HOME")
        env = {name: value for name, value in os.environ.items() if name not in unset}
        code = f"import sys\n{before}\nfrom formatkit.cli.main import viewer\nsys.exit(viewer())"
        command = [sys.executable, "-c", code, *map(str, arguments)]
        env |= {"HOME": str(tmp_path / "home"), **variables}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    return view


def lit_pixels(path):
    """In the part of the window where a plain file's bytes are."""
    image = QImage(str(path))
    return sum(image.pixelColor(x, y).name() == LIGHT.accent for x in range(700, 1260) for y in range(120, 200))


def test_a_screenshot_needs_no_display_and_shows_the_node_lit(view, tmp_path):
    done = view(CLASS_FILE, "--at", 6, "--screenshot", tmp_path / "version.png")
    assert (done.returncode, done.stderr) == (0, "")
    assert QImage(str(tmp_path / "version.png")).size().toTuple() == (1280, 800)
    assert 300 < lit_pixels(tmp_path / "version.png") < 1200
    assert not (tmp_path / "home" / ".config").exists()


def test_a_screenshot_is_sharp_at_a_high_density(view, tmp_path):
    assert view("--screenshot", tmp_path / "a.png", QT_SCALE_FACTOR="2").returncode == 0
    assert QImage(str(tmp_path / "a.png")).width() == 2560


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "No such file"),
        ([CLASS_FILE, "classfil"], "did you mean classfile?"),
        ([CLASS_FILE, "classfile", "-o", "a=1"], "has no option 'a'"),
        ([CLASS_FILE, "--patch", "0x99999=00"], "patch 0x99999"),
    ],
)
def test_what_cannot_be_shown_gives_no_screenshot(view, tmp_path, arguments, cause):
    done = view(*arguments, "--screenshot", tmp_path / "a.png")
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / "a.png").exists()


def test_a_screenshot_never_replaces_the_input(tmp_path):
    (file := tmp_path / "a.png").write_bytes(b"mine")
    assert "is the input" in run("view", file, "--screenshot", file).err
    assert file.read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("keywords", "advice"),
    [
        ({}, "there is no display"),
        ({"QT_QPA_PLATFORM": "nonesuch"}, "can't use the display"),
        ({"before": "sys.modules['PySide6'] = None"}, "pip install 'PySide6-Essentials"),
    ],
)
def test_it_says_what_to_do_when_it_cannot_start(view, keywords, advice):
    done = view(**keywords)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert advice in done.stderr
