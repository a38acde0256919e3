"""Pages that a dump lacks, and the files that stand in for them."""

import os
import struct

import pytest

import formatkit
from formatkit import FaultError, MappedFile, Process
from formatkit.testing import run
from tests.support.dumps import LIBRARY_AT, LIBRARY_PATH, PAGE, dynamic, held, left_out, library, put, save_core
from tests.support.dumps import save_core_without_text as save_filtered

TEXT_AT = LIBRARY_AT + PAGE


def outcome(core, *sysroots, address=TEXT_AT):
    """The string at an address or why it can't be read, what the dump lacks, and the warnings."""
    with formatkit.open(core, sysroots=sysroots) as input:
        try:
            text = input.memory.c_string(address).decode()
        except FaultError as error:
            text = str(error)
        return text, " ".join(map(str, input.source.missing)), " ".join(input.source.warnings)


def test_a_library_at_its_own_path_fills_only_what_is_missing(tmp_path):
    own = put(tmp_path / "jdk é" / "libjvm.so", library())
    core = save_filtered(tmp_path / "core", name=own)
    assert outcome(core) == ("call site", "", "")
    assert outcome(core, address=TEXT_AT + PAGE)[0] == "written data"
    assert run("info", core, "--json").document["filled_from"] == [str(own)]


def test_an_absent_library_is_named_and_never_read_as_zeros(tmp_path):
    text, lacks, _ = outcome(save_filtered(tmp_path / "core"))
    for message in (text, lacks):
        assert LIBRARY_PATH in message
        assert "--sysroot" in message
    assert "missing from the dump" in text


@pytest.mark.parametrize("tail", [LIBRARY_PATH[1:], "lib/server/libjvm.so", "libjvm.so"])
def test_ever_shorter_tails_are_tried_under_each_sysroot(tmp_path, tail):
    put(tmp_path / "root" / tail, library())
    assert outcome(save_filtered(tmp_path / "core"), tmp_path, tmp_path / "root") == ("call site", "", "")


def test_another_build_at_the_original_path_is_refused_until_the_right_one_is_given(tmp_path):
    own = put(tmp_path / "jdk" / "libjvm.so", library(b"\xbb" * 20, b"other"))
    text, lacks, _ = outcome(core := save_filtered(tmp_path / "core", name=own))
    assert "missing from the dump" in text
    assert f"{own} was refused: its build ID is {'bb' * 20}, not {'aa' * 20}" in lacks
    put(tmp_path / "root" / "jdk" / "libjvm.so", library(b"\xcc" * 20, b"other"))
    put(tmp_path / "root" / "libjvm.so", library())
    assert outcome(core, tmp_path / "root") == ("call site", "", "")


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (library(b""), "build ID is absent"),
        (library(machine=22), "another architecture"),
        (library()[: PAGE + 4], "cut short"),
        (b"text", "no ELF file"),
    ],
    ids=range(4),
)
def test_other_wrong_files_are_refused(tmp_path, image, reason):
    put(tmp_path / "libjvm.so", image)
    text, lacks, _ = outcome(save_filtered(tmp_path / "core"), tmp_path)
    assert ("missing from the dump" in text, reason in lacks) == (True, True)


def test_with_no_build_id_the_first_page_decides_and_a_warning_says_so(tmp_path):
    core = save_filtered(tmp_path / "core", library(b""))
    put(tmp_path / "libjvm.so", library(b""))
    text, lacks, warnings = outcome(core, tmp_path)
    assert (text, lacks, "only its first page was compared" in warnings) == ("call site", "", True)
    put(tmp_path / "libjvm.so", library())
    assert "its first page differs" in outcome(core, tmp_path)[1]


def test_with_no_first_page_the_dynamic_section_tells_another_build(tmp_path):
    files = [MappedFile(LIBRARY_AT, LIBRARY_AT + 3 * PAGE, 0, LIBRARY_PATH)]
    regions = [left_out(LIBRARY_AT, 2 * PAGE), held(TEXT_AT + PAGE, bytes(16) + dynamic(LIBRARY_AT))]
    core = save_core(tmp_path / "core", regions, Process(files=files))
    put(tmp_path / "libjvm.so", library(strings_size=10))
    assert "its dynamic section differs" in outcome(core, tmp_path)[1]
    put(tmp_path / "libjvm.so", library())
    text, _, warnings = outcome(core, tmp_path)
    assert (text, "the dump lacks its first page" in warnings) == ("call site", True)


def test_a_cut_library_regains_its_text_but_not_the_data_that_the_process_wrote(tmp_path):
    put(tmp_path / "libjvm.so", image := library())
    files = [MappedFile(LIBRARY_AT, LIBRARY_AT + 3 * PAGE, 0, LIBRARY_PATH)]
    regions = [held(LIBRARY_AT + low, image[low : low + PAGE], "r--") for low in range(0, 3 * PAGE, PAGE)]
    core = save_core(tmp_path / "core", regions, Process(files=files))
    os.truncate(core, core.stat().st_size - 2 * PAGE)
    assert outcome(core, tmp_path)[0] == "call site"
    assert "the process may have written there" in outcome(core, tmp_path, address=TEXT_AT + PAGE)[0]


def save_with_file(path, name, heap=b"x", size=PAGE):
    """A core that left out the mapping of a file from its second page on."""
    process = Process(files=[MappedFile(TEXT_AT, TEXT_AT + size, PAGE, str(name))])
    return save_core(path, [held(0x1000, heap), left_out(TEXT_AT, size)], process)


def cds_header(checksum):
    return struct.pack("<III", 0xF00BABA2, checksum, 19)


def test_a_cds_archive_absent_then_wrong_then_right(tmp_path):
    core = save_with_file(tmp_path / "core", "/no such/server/classes.jsa", bytes(16) + cds_header(5))
    assert "lacks pages of /no such/server/classes.jsa" in outcome(core, tmp_path)[1]
    put(tmp_path / "classes.jsa", cds_header(6).ljust(PAGE) + b"other\0")
    text, lacks, _ = outcome(core, tmp_path)
    assert ("missing from the dump" in text, "its checksum differs" in lacks) == (True, True)
    put(tmp_path / "classes.jsa", cds_header(5).ljust(PAGE) + b"java/lang/Object\0")
    assert outcome(core, tmp_path) == ("java/lang/Object", "", "")


def test_a_shared_class_cache_is_asked_for_and_used_with_a_warning(tmp_path):
    name = "C290M17F1A64P_sharedcc_app_G45L00"
    core = save_with_file(tmp_path / "core", f"/no such/javasharedresources/{name}")
    assert name in outcome(core)[1]
    put(tmp_path / name, bytes(PAGE) + b"ROM class\0")
    text, lacks, warnings = outcome(core, tmp_path)
    assert (text, lacks, name in warnings) == ("ROM class", "", True)


def test_a_data_file_is_warned_of_only_once_read_and_ends_where_it_ends(tmp_path):
    own = put(tmp_path / "app.jar", bytes(PAGE) + b"short\0")
    core = save_with_file(tmp_path / "core", own, size=2 * PAGE)
    with formatkit.open(core) as input:
        assert (list(input.memory.find(b"short")), input.source.warnings) == ([], [])
        assert input.memory.present(TEXT_AT) == 6
    text, _, warnings = outcome(core)
    assert (text, f"read from {own}, but nothing in the dump shows" in warnings) == ("short", True)
    own.unlink()
    assert outcome(core)[1] == ""


def test_only_regular_files_are_opened_for_a_dump(tmp_path):
    os.mkfifo(tmp_path / "libjvm.so")
    (tmp_path / "libj9vm29.so").mkdir()
    for name in ("libjvm.so", "libj9vm29.so"):
        assert "missing from the dump" in outcome(save_with_file(tmp_path / "core", tmp_path / name), tmp_path)[0]


def test_a_sysroot_that_does_not_exist_is_an_error(tmp_path):
    status, _, err = run("info", save_filtered(tmp_path / "core"), "--sysroot", tmp_path / "typo")
    assert (status, "there is none at" in err) == (2, True)


def test_a_counters_file_is_taken_only_from_a_sysroot(tmp_path):
    own = put(tmp_path / "hsperfdata_me" / "7", b"a later VM\0".ljust(PAGE))
    process = Process(files=[MappedFile(TEXT_AT, TEXT_AT + PAGE, 0, str(own))])
    core = save_core(tmp_path / "core", [left_out(TEXT_AT, permissions="rw-")], process)
    text, lacks, warnings = outcome(core)
    assert ("missing from the dump" in text, lacks, warnings) == (True, "", "")

    put(tmp_path / "root" / "7", b"a copy\0".ljust(PAGE))
    text, _, warnings = outcome(core, tmp_path / "root")
    assert (text, "nothing in the dump shows that it is the same file" in warnings) == ("a copy", True)
