"""Pasted hex, standard input and pipes."""

import gzip
import json
import os
import subprocess
import threading

import pytest

import formatkit
from formatkit import UsageError
from tests.support.dumps import DATA, DATA_AT, command, save_core


@pytest.mark.parametrize(
    "text",
    ["cafe01", "CA FE 01", "0xcafe01", "0xCA, 0xfe,\r\n0x01,", "{0xca, 0xfe, 0x1};", r"\xca\xfe\x01", " cafe\n01\n"],
)
def test_hex_as_people_paste_it(text):
    memory = formatkit.open(f"hex:{text}", base=0x100).memory
    assert memory.read(0x100, memory.present(0x100)) == b"\xca\xfe\x01"


@pytest.mark.parametrize(
    ("text", "cause"), [("caf", "odd number"), ("1 2", "odd number"), ("0000: ca", "no addresses"), ("", "no bytes")]
)
def test_ambiguous_hex_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        formatkit.open(f"hex:{text}")


def test_a_compressed_core_on_standard_input_leaves_no_copy(tmp_path):
    packed = gzip.compress(save_core(tmp_path / "core").read_bytes())
    (spool := tmp_path / "spool").mkdir()
    environment = os.environ | {"TMPDIR": str(spool)}
    done = subprocess.run(command("info", "-", "--json"), input=packed, capture_output=True, env=environment)
    assert (json.loads(done.stdout)["packing"], done.stderr, os.listdir(spool)) == (["gzip"], b"", [])


def test_empty_standard_input_is_named():
    done = subprocess.run(command("info", "-"), input=b"", capture_output=True)
    assert (done.returncode, b"standard input is empty" in done.stderr) == (2, True)


def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[save_core(tmp_path / "core").read_bytes()], daemon=True).start()
    with formatkit.open(pipe) as input:
        assert input.memory.read(DATA_AT, len(DATA)) == DATA


def test_a_device_is_refused():
    with pytest.raises(formatkit.InputError, match="is a device"):
        formatkit.open(os.devnull)
