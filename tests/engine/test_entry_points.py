"""The list of installed plugins is kept between commands, and is never out of date."""

import os
import shutil
import sys
import time
import zipfile
from importlib import metadata

import pytest

from formatkit.engine import entry_points

BUILT_IN = ("stackmap", "formatkit.plugins.stackmap")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on sys.path with one plugin, whose files count as old enough to be trusted."""
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(entry_points, "_LONGEST_TICK_NS", -(10**12))
    install(tmp_path / "site", "birds", "owl = birds")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert others() == [("owl", "birds")]
    # Let the clock tick, as it has for a file that is truly old.
    time.sleep(0.02)
    return tmp_path / "site"


def install(folder, name, line, version=1):
    (package := folder / f"{name}-{version}.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    if line:
        (package / "entry_points.txt").write_text(f"[formatkit]\n{line}\n")


def others():
    installed = entry_points.installed()
    assert BUILT_IN in installed
    assert sorted(installed) == sorted((each.name, each.value) for each in metadata.entry_points(group="formatkit"))
    return [entry for entry in installed if not entry[1].startswith("formatkit.")]


def test_no_metadata_is_read_the_second_time(site, monkeypatch):
    monkeypatch.setattr(entry_points, "metadata", None)
    assert others() == [("owl", "birds")]


def test_a_package_that_comes_or_goes_is_seen(site):
    install(site, "fish", "eel = fish")
    assert others() == [("eel", "fish"), ("owl", "birds")]
    shutil.rmtree(site / "birds-1.dist-info")
    assert others() == [("eel", "fish")]


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(site):
    before = (path := site / "birds-1.dist-info/entry_points.txt").stat()
    path.write_text(path.read_text().replace("owl", "jay"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert others() == [("jay", "birds")]


def test_a_package_that_hides_another_of_its_name_is_seen(site, tmp_path, monkeypatch):
    install(tmp_path / "earlier", "birds", None, version=2)
    monkeypatch.syspath_prepend(tmp_path / "earlier")
    assert others() == []


def test_a_zip_on_the_path_is_seen(site, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "fish.zip", "w") as packed:
        packed.writestr("fish-1.dist-info/METADATA", "Name: fish\nVersion: 1\n")
        packed.writestr("fish-1.dist-info/entry_points.txt", "[formatkit]\neel = fish\n")
    monkeypatch.syspath_prepend(tmp_path / "fish.zip")
    assert others() == [("eel", "fish"), ("owl", "birds")]


def test_a_finder_of_its_own_is_always_asked(site, tmp_path, monkeypatch):
    install(tmp_path / "elsewhere", "fish", "eel = fish")

    class Finder:
        def find_spec(self, *_):
            return None

        def find_distributions(self, context):
            return [metadata.Distribution.at(tmp_path / "elsewhere/fish-1.dist-info")]

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Finder()])
    assert others() == [("eel", "fish"), ("owl", "birds")]


def test_a_file_that_was_just_written_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(entry_points, "_LONGEST_TICK_NS", 10**12)
    install(tmp_path / "site", "birds", "owl = birds")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert (others(), (tmp_path / "cache").exists()) == ([("owl", "birds")], False)


@pytest.mark.parametrize("text", ["", "[]", '{"stamps": 1}', "\0\0"])
def test_a_damaged_index_is_made_again(site, tmp_path, text):
    (index,) = (tmp_path / "cache").iterdir()
    sound = index.read_text()
    index.write_text(text)
    assert (others(), index.read_text()) == ([("owl", "birds")], sound)


def test_a_cache_that_cannot_be_written_only_costs_time(site, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FORMATKIT_CACHE_DIR", str(tmp_path / "file/cache"))
    assert others() == [("owl", "birds")]


@pytest.mark.parametrize("value", ["os.path", "os:path", "os : path.join [extra]", "os.path[a,b]"])
def test_a_value_means_what_it_does_to_importlib(value):
    assert entry_points.load(value) is metadata.EntryPoint("name", value, "formatkit").load()
