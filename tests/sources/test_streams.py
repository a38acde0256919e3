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
    ("text", "cause"),
    [
        ("caf", "odd number"),
        ("1 2", "odd number"),
        ("0000: ca\n0010: fe", "where 0x1 should"),
        ("0000: ca\nfe", "no offset"),
        ("ca zz", "not hex"),
        ("", "no bytes"),
    ],
)
def test_ambiguous_hex_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        formatkit.open(f"hex:{text}")


# Each is as its tool prints these bytes. The text column of the second line looks like hex.
PASTED = b"*\x13\x03\xd7 Hello, worlcafe"
DUMPS = {
    "xxd": "00000010: 2a13 03d7 2048 656c 6c6f 2c20 776f 726c  *... Hello, worl\n00000020: 6361 6665      cafe\n",
    "hexdump": "00000010  2a 13 03 d7 20 48 65 6c  6c 6f 2c 20 77 6f 72 6c  |*... Hello, worl|\r\n"
    "00000020  63 61 66 65                                       |cafe|\r\n00000024\r\n",
    "VerifyError": "  Bytecode:\n    0x0000010: 2a13 03d7 2048 656c 6c6f 2c20 776f 726c\n    0x0000020: 6361 6665  ",
    "on one line": "0000010: 2a13 03d7 2048 656c 6c6f 2c20 776f 726c 0000020: 6361 6665",
    "hs_err": "Instructions: (pc=0x20)\n0x0000000000000010:   2a 13 03 d7 20 48 65 6c 6c 6f 2c 20 77 6f 72 6c\n"
    "=>0x0000000000000020:   63 61 66 65",
    "gdb's words": "0x10 <f<int>+4>:\t0xd703132a\t0x6c654820\t0x202c6f6c\t0x6c726f77\n"
    "0x20 <g>:    0x63  0x61  0x66  0x65",
}


@pytest.mark.parametrize("tool", DUMPS)
def test_a_paste_with_offsets_starts_at_the_first(tool):
    input = formatkit.open(f"hex:{DUMPS[tool]}")
    assert (input.start, input.memory.read(0x10, input.memory.present(0x10))) == (0x10, PASTED)
    assert len(input.source.warnings) == (tool == "gdb's words")
    assert formatkit.open(f"hex:{DUMPS[tool]}", base=0x400).memory.read(0x400, 20) == PASTED


def test_words_of_another_byte_order_are_known_by_their_text():
    paste = "hex:0x00007f21065fe688:   00007f21065fe6a8 fffffffffffffff3   ...!._.........."
    with pytest.raises(UsageError, match="--endian big"):
        formatkit.open(paste)
    assert formatkit.open(paste, endian="big").memory.word(0x7F21065FE688) == 0x7F21065FE6A8


def test_a_star_repeats_the_line_before():
    memory = formatkit.open("hex:00000000: 0102\n*\n00000006: ff").memory
    assert memory.read(0, 7).hex() == "010201020102ff"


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
