"""Files that people take for a core are named for what they are, with the next step."""

import gzip
import io
import struct
import tarfile

import pytest

from formatkit.testing import run
from tests.support.dumps import library, put, save_core
from tests.support.hprof_files import hprof
from tests.support.jimages import RESOURCES, jimage


def tar():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("core"))
    return stream.getvalue()


HS_ERR = b"#\n# A fatal error has been detected by the Java Runtime Environment:\n#\n#  SIGSEGV (0xb)\n"
FILES = {
    "phd": (b"\0\x12portable heap dump\0\0\0\6", "heap dump (PHD)", "Dump.system"),
    "javacore": (b"NULL           ----\n0SECTION       TITLE subcomponent dump routine\n", "javacore", "core.*.dmp"),
    "hs_err": (HS_ERR, "crash report (hs_err)", "--hs-err"),
    "hs_err from Notepad": (b"\xef\xbb\xbf" + HS_ERR.replace(b"\n", b"\r\n"), "crash report (hs_err)", "--hs-err"),
    "minidump": (b"MDMP\x93\xa7\0\0", "Windows minidump", "WinDbg"),
    "Mach-O core": (struct.pack("<4I", 0xFEEDFACF, 0x0100000C, 0, 4), "Mach-O core", "lldb"),
    "Mach-O library": (struct.pack("<4I", 0xFEEDFACF, 0x0100000C, 0, 6), "Mach-O executable or library", "core"),
    "AIX": (b"\x0b\xf2\0\0\x0f\xee\xdd\xb2", "AIX core", "jdmpview"),
    "XCOFF": (b"\x01\xf7\0\4" + bytes(20), "XCOFF", "core"),
    "z/OS": ("DR2 ".encode("cp500") + bytes(60), "z/OS dump", "jdmpview"),
    "tar.gz": (gzip.compress(tar()), "tar archive", "tar -x"),
    "empty": (b"", "empty", "ulimit -c"),
}


RAW_TOO = [[verb, format] for verb in ("list", "decode") for format in ("hotspot.type-entry", "hotspot.reloc")]


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("verb", [["info"], ["decode"], ["check"], ["list", "hotspot.nmethod"], *RAW_TOO], ids=" ".join)
def test_each_gets_its_own_cause_and_next_step(tmp_path, kind, verb):
    data, cause, step = FILES[kind]
    status, out, err = run(verb[0], put(tmp_path / "core", data), *verb[1:])
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert step in err


# These have formats of their own.
NO_CORES = {
    "executable": (library(), "ELF executable or library, not a core"),
    "hprof": (hprof(), "heap dump (hprof)"),
    "gzipped hprof": (gzip.compress(hprof()), "heap dump (hprof)"),
}
OF_A_VM = [["threads"], ["heap"], ["list", "hotspot.nmethod"], ["list", "j9.pool"], *RAW_TOO]


@pytest.mark.parametrize("kind", NO_CORES)
@pytest.mark.parametrize("verb", OF_A_VM, ids=" ".join)
def test_a_question_about_a_vm_is_told_that_this_is_no_core(tmp_path, kind, verb):
    data, cause = NO_CORES[kind]
    status, out, err = run(verb[0], put(tmp_path / "core", data), *verb[1:])
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert "gcore PID" in err


def test_their_bytes_still_decode_with_a_named_format(tmp_path):
    path = put(tmp_path / "dump", b"MDMP\0\1\5")
    status, out, _ = run("decode", path, "stackmap", "--at", "4")
    assert (status, "pc 5" in out) == (0, True)


def test_a_core_of_another_program(tmp_path):
    core = save_core(tmp_path / "core")
    assert "no JVM was found in this process; for any other program's core, use gdb" in run("info", core).out
    status, _, err = run("check", core)
    assert (status, "no JVM was found" in err) == (2, True)


def test_a_stream_that_starts_like_another_file_is_read_when_its_architecture_is_given(tmp_path):
    status, out, _ = run("list", put(tmp_path / "stream", b"MDMP"), "hotspot.reloc", "-o", "arch=x86", "-o", "jdk=17")
    assert (status, len(out.splitlines())) == (0, 3)


@pytest.mark.parametrize("verb", [["info"], ["check"], ["list", "hotspot.nmethod"], *RAW_TOO], ids=" ".join)
def test_the_folder_around_a_core_names_it(tmp_path, verb):
    save_core(tmp_path / "core.7")
    put(tmp_path / "app.log.gz", gzip.compress(b"started"))
    put(tmp_path / "hs_err_pid7.log", HS_ERR)
    status, out, err = run(verb[0], tmp_path, *verb[1:])
    assert (status, out) == (2, "")
    assert "is a folder with 1 core; choose one, as in --member core.7" in err


@pytest.mark.parametrize("format", ["elf", "hprof", "jimage"])
def test_a_folder_is_not_decoded_as_one_file(tmp_path, format):
    status, out, err = run("decode", tmp_path, format)
    assert (status, out, "name one with --member" in err) == (2, "", True)


@pytest.mark.parametrize(
    ("format", "data"),
    [("elf", library()), ("hprof", hprof()), ("jimage", jimage(RESOURCES))],
    ids=["elf", "hprof", "jimage"],
)
def test_one_file_inside_another_decodes_at_its_offset(tmp_path, format, data):
    alone = run("decode", put(tmp_path / "alone", data), format, "--values")
    inside = run("decode", put(tmp_path / "inside", b"x" * 99 + data), format, "--at", 99, "--values")
    assert (inside.status, inside.document) == (0, alone.document)
