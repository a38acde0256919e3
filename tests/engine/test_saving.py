import gzip
import os

import pytest

import formatkit
from formatkit import Cancelled, UsageError
from tests.support import dumps
from tests.support.dumps import DATA, DATA_AT, put


def test_a_copy_of_raw_bytes_has_the_edits(tmp_path):
    for location in (put(tmp_path / "input", b"abcd\0\0"), "hex:616263640000"):
        with formatkit.open(location, base=0xFFF) as input:
            input.memory.write(0xFFF, b"XY")
            input.save_copy(tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == b"XYcd\0\0"
    assert (tmp_path / "input").read_bytes() == b"abcd\0\0"


def test_a_copy_of_a_compressed_core_is_the_core_but_for_the_edits(tmp_path):
    plain = dumps.save_core(tmp_path / "plain").read_bytes()
    with formatkit.open(put(tmp_path / "core.gz", gzip.compress(plain))) as input:
        input.memory.write(DATA_AT + 4090, b"across a page")
        input.save_copy(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == plain.replace(DATA[4090:4103], b"across a page")


def test_an_edit_of_pages_from_a_library_cannot_be_saved(tmp_path):
    put(tmp_path / "libjvm.so", dumps.library())
    with formatkit.open(dumps.save_core_without_text(tmp_path / "core"), sysroots=[tmp_path]) as input:
        input.memory.write(dumps.LIBRARY_AT + dumps.PAGE, b"x")
        with pytest.raises(UsageError, match="not in the input's file"):
            input.save_copy(tmp_path / "copy")


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("kind", ["plain", "compressed", "member of a zip", "member of a folder"])
def test_the_input_is_never_written_over(tmp_path, kind, link):
    path = put(tmp_path / "input", gzip.compress(b"abcd") if kind == "compressed" else b"abcd")
    location, member = (tmp_path, "input") if kind == "member of a folder" else (path, None)
    if kind == "member of a zip":
        location, member = dumps.save_zip(path, {"inner": b"abcd"}), "inner"
    if link:
        link(path, path := tmp_path / "alias")
    before = path.read_bytes()
    with formatkit.open(location, member=member) as input, pytest.raises(UsageError, match="is the input"):
        input.save_copy(path)
    assert path.read_bytes() == before


def test_a_save_that_stops_leaves_the_old_file(tmp_path):
    def cancel(*_):
        raise Cancelled

    target = put(tmp_path / "copy", b"old")
    with pytest.raises(Cancelled):
        formatkit.open(b"new", progress=cancel).save_copy(target)
    assert (os.listdir(tmp_path), target.read_bytes()) == (["copy"], b"old")


@pytest.mark.parametrize(("name", "cause"), [("no/folder", "No such file"), (".", "no regular file")])
def test_a_bad_destination_is_explained(tmp_path, name, cause):
    with pytest.raises(UsageError, match=cause):
        formatkit.open(b"new").save_copy(tmp_path / name)
