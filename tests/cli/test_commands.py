import csv
import io
import os
import pty
import signal
import subprocess
import sys

import pytest

import formatkit
from formatkit.cli.main import VERBS
from formatkit.testing import check_transcript, run
from tests.support.classes import DATA, FRAMES, FRAMES_CLASS
from tests.support.hotspot_app import App

COMMAND = [sys.executable, "-m", "formatkit"]


@pytest.fixture
def long_table(tmp_path):
    (path := tmp_path / "long.bin").write_bytes((5000).to_bytes(2) + bytes(5000))
    return path


@pytest.fixture
def hostile_class(tmp_path):
    (path := tmp_path / "Hostile.class").write_bytes(FRAMES.replace(b"loop", b"\x1b[2J"))
    return path


def test_transcript():
    check_transcript(DATA / "commands.transcript")


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(verb):
    result = run(verb, "--help")
    assert (result.status, result.out.startswith(f"usage: formatkit {verb}")) == (0, True)


def test_version():
    assert run("--version") == (0, f"formatkit {formatkit.__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "usage: formatkit"),
        (("decde",), "invalid choice"),
        (("decode", "absent.class"), "No such file"),
        (("decode", FRAMES_CLASS, "stackmaps"), "did you mean stackmap?"),
        (("decode", FRAMES_CLASS, "classfile", "--at", "0x9000"), "0x9000 is not mapped"),
        (("decode", FRAMES_CLASS, "--at", "7f00"), "write 0x7f00"),
        (("decode", FRAMES_CLASS, "--patch", "0x9000=00"), "cannot patch 0x9000"),
        (("decode", FRAMES_CLASS, "--patch", "0=abc"), "two hex digits"),
        (("decode", FRAMES_CLASS, "--watch", "0:0"), "at least one byte"),
        (("decode", FRAMES_CLASS, "--member", "x"), "no archive or folder"),
        (("check", DATA / "Frames.java"), "no format recognises"),
        (("list", FRAMES_CLASS, "stackmap", "-o", "jdk=8"), "its options are dialect"),
        (("list", FRAMES_CLASS, "stackmap", "--sort", "size"), "no column 'size'"),
        (("list", FRAMES_CLASS, "stackmap", "--limit", "-1"), "negative"),
        (("list", DATA / "Frames.java", "classfile"), "no class file"),
        (("whatis", FRAMES_CLASS, "0x9000"), "is not mapped"),
    ],
)
def test_wrong_usage_is_status_2_with_the_cause(arguments, message):
    result = run(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    "arguments", [("decode",), ("info",), ("check",), ("list", "stackmap"), ("decode", "stackmap")]
)
def test_empty_file_is_named(tmp_path, arguments):
    (path := tmp_path / "core").touch()
    result = run(arguments[0], path, *arguments[1:])
    assert (result.status, "is empty" in result.err) == (2, True)


def test_options_may_come_before_the_format():
    assert run("decode", FRAMES_CLASS, "--json", "classfile") == run("decode", FRAMES_CLASS, "classfile", "--json")


def test_json_tree_has_ranges_masks_and_the_focus():
    tree = run("decode", "hex:00024501fa0003", "stackmap", "--base", "0x1000", "--at", "0x1002", "--json").document
    frame = {child["name"]: child for child in tree["children"][1]["children"][0]["children"]}
    assert (tree["at"], tree["size"], tree["focus"]) == ("0x1000", 7, "frames[0]")
    assert frame["short_delta"].items() >= {"value": 5, "at": "0x1002", "size": 1, "mask": "3f"}.items()
    assert "at" not in frame["pc"]


def test_output_for_people_is_cut_with_a_note_and_json_never(long_table):
    assert "4,950 more rows of 5,000 not shown" in run("list", long_table, "stackmap").out
    assert "4,988 more items not shown" in run("decode", long_table, "stackmap").out
    assert len(run("list", long_table, "stackmap", "--all").out.splitlines()) == 5001
    assert len(run("list", long_table, "stackmap", "--json").rows) == 5000


def test_focus_and_damage_show_in_a_cut_array(long_table):
    out = run("decode", long_table, "stackmap", "--at", 3002, "--patch", "4002=80").out
    assert "[3000]: pc 3000: same ◀" in out
    assert "frame type 128 is reserved" in out


def test_rows_are_filtered_sorted_limited_and_narrowed():
    options = "--where", "pc>12", "--where", "kind=same*", "--sort", "-pc", "--limit", 3, "--columns", "pc,method"
    out = run("list", FRAMES_CLASS, "stackmap", *options, "--csv").out
    assert list(csv.reader(io.StringIO(out))) == [["pc", "method"], ["152", "far"], ["149", "far"], ["76", "far"]]


def test_patch_changes_what_is_read_and_never_the_input():
    assert run("list", FRAMES_CLASS, "classfile", "--patch", "6=0034", "--json").rows[0]["major_version"] == 52
    assert FRAMES_CLASS.read_bytes() == FRAMES


def test_watch_traces_stores_and_loads_with_the_field():
    store, load = run("decode", FRAMES_CLASS, "--watch", "6:2", "--patch", "6=0034").err.splitlines()[:2]
    assert store.endswith("store 0x6:2 0x3d00 → 0x3400")
    assert "load 0x6:2 0x0034" in load
    assert load.endswith("major_version")


def test_diff_pairs_frames_by_name(tmp_path):
    at = run("list", FRAMES_CLASS, "stackmap", "--where", "pc=57", "--json").rows[0]["at"]
    (row,) = run("diff", FRAMES_CLASS, FRAMES_CLASS, "stackmap", "--patch", f"{at}+1=04", "--json").rows
    assert (row["change"], row["method"], row["pc"], row["old"]["at"]) == ("changed", "loop", 57, at)
    assert (row["old"]["stack"], row["new"]["stack"]) == (["double"], ["long"])


@pytest.mark.parametrize(
    "arguments", [("decode", "--all"), ("list", "stackmap"), ("list", "stackmap", "--csv"), ("whatis", "0x333")]
)
def test_names_stay_text(hostile_class, arguments):
    out = run(arguments[0], hostile_class, *arguments[1:]).out
    assert ("\x1b" in out, "\\x1b[2J" in out) == (False, True)


def on_terminal(*arguments, **environment):
    reader, terminal = pty.openpty()
    subprocess.run(
        [*COMMAND, *arguments], stdout=terminal, env=os.environ | {"TERM": "xterm"} | environment, check=True
    )
    try:
        return os.read(reader, 1 << 16)
    finally:
        os.close(terminal)
        os.close(reader)


def test_colour_is_for_terminals_that_want_it():
    assert b"\x1b[" in on_terminal("info", FRAMES_CLASS, NO_COLOR="")
    assert b"\x1b[" not in on_terminal("info", FRAMES_CLASS, NO_COLOR="1")


def test_ascii_terminal_gets_escapes_and_no_error():
    done = subprocess.run([*COMMAND, "decode", FRAMES_CLASS], env=os.environ | {"PYTHONIOENCODING": "ascii"}, stdout=-1)
    assert (done.returncode, b"Frames" in done.stdout) == (0, True)


@pytest.mark.parametrize("ending", [signal.SIGPIPE, signal.SIGINT, signal.SIGTERM])
def test_closed_pipe_and_signals_end_quietly(long_table, ending):
    command = [*COMMAND, "decode", long_table, "stackmap", "--json"]
    with subprocess.Popen(
        command, stdout=-1, stderr=-1, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        process.stdout.read(10)
        if ending != signal.SIGPIPE:
            process.send_signal(ending)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 128 + ending)


def test_formats_describes_options_and_columns():
    (row,) = run("formats", "stackmap", "--json").rows
    assert row["options"][0]["choices"] == ["classfile", "openj9"]
    assert {"at", "pc", "locals"} <= {column["name"] for column in row["columns"]}


@pytest.mark.parametrize("verb", ["decode", "list"])
def test_watch_gives_values_in_the_formats_byte_order(verb):
    trace = run(
        verb, "hex:b00fb00fc448b00fb00f", "hotspot.reloc", "-o", "arch=s390x", "-o", "jdk=17", "--watch", "4:2"
    ).err
    assert {line.split()[4] for line in trace.splitlines()} == {"0xc448"}


def test_class_name_with_dots_gets_a_suggestion():
    result = run("list", FRAMES_CLASS, "classfile", "--where", "superclass=java.lang.*", "--json")
    assert (result.status, result.out, "did you mean superclass=java/lang/*?" in result.err) == (0, "", True)


def test_link_can_be_pasted_into_a_shell(tmp_path):
    (tmp_path / "A$(b).class").write_bytes(FRAMES)
    assert "→ classfile --at 0x0 --member 'A$(b).class'" in run("decode", tmp_path).out


def test_full_disk_is_named_and_no_plugin_is_blamed(long_table):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "list", long_table, "stackmap", "--json"], stdout=full, stderr=-1, text=True)
    assert (done.returncode, done.stderr) == (2, "formatkit: error: No space left on device\n")


def test_options_for_raw_bytes_are_not_ignored_in_silence(tmp_path):
    core = App().save(tmp_path / "core")
    assert "--base, --endian and --word-size are ignored" in run("list", core, "hotspot.klass", "--base", "16").err


def test_a_cut_core_is_not_said_to_be_another_programs(tmp_path):
    core = App().save(tmp_path / "core")
    core.write_bytes(core.read_bytes()[:200])
    assert run("info", core, "--json").document["warnings"] == ["no JVM was found in what the dump holds"]


@pytest.mark.parametrize(
    ("redirection", "status", "message"), [(">&-", 2, "standard output is closed"), ("2>&-", 0, "")]
)
def test_a_closed_stream_gives_no_traceback(redirection, status, message):
    script = f'exec "$@" {redirection}'
    done = subprocess.run(["sh", "-c", script, "-", *COMMAND, "decode", FRAMES_CLASS], capture_output=True, text=True)
    assert (done.returncode, done.stderr.removeprefix("formatkit: error: ").strip()) == (status, message)


def test_info_keeps_the_flags_behind_all(tmp_path):
    core = App(flags={"UseG1GC": True}).save(tmp_path / "a core")
    brief, whole = run("info", core).out, run("info", core, "--all").out
    assert ("UseG1GC" in brief, "UseG1GC" in whole, f"formatkit info '{core}' --all" in brief) == (False, True, True)
