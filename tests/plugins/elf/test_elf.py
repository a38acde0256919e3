"""The reference is readelf, on files from the system's tools and on files that are built for other machines."""

import gzip
import io
import subprocess
import zipfile
from contextlib import contextmanager

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

import formatkit
from formatkit.testing import exercise, run, spoil_at_random
from tests.support import readelf
from tests.support.classes import FRAMES
from tests.support.dumps import put
from tests.support.elf_files import BUILD_ID, CODE, KINDS, LOADED_AT, small_core, small_library

each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: "".join(map(str, kind)))
X86_64 = KINDS[2]
SOURCE = """
#include <stdio.h>
__thread int depth;
int shared;
__attribute__((weak, visibility("protected"))) int hook(void) { return depth; }
int main(void) { return printf("%d", hook() + shared); }
"""
BUILDS = {
    "executable": ["-Wl,-rpath,/opt/lib"],
    "library": ["-shared", "-fPIC", "-Wl,-soname,libsome.so.1"],
    "object": ["-c", "-fcommon", "-g", "-gz"],
}


@pytest.mark.parametrize("build", BUILDS)
def test_what_gcc_builds(tmp_path, build):
    path = tmp_path / build
    subprocess.run(["gcc", *BUILDS[build], "-o", path, put(tmp_path / "some.c", SOURCE.encode())], check=True)
    with formatkit.open(path) as input:
        counts = readelf.compare_all(input, path)
    assert [name for name in counts if not counts[name]] in ([], ["dynamic"], ["dynamic", "notes"])
    assert bool(counts["dynamic"]) == (build != "object")


@each_kind
@pytest.mark.parametrize("has_sections", [True, False])
def test_each_word_size_and_byte_order(tmp_path, kind, has_sections):
    path = put(tmp_path / "libsmall.so", small_library(*kind, has_sections=has_sections))
    with formatkit.open(path) as input:
        counts = readelf.compare_all(input, path)
    of_sections = {"parts": 11, "symbols": 2, "relocations": 1} if has_sections else {}
    assert counts == {"parts": 3, "symbols": 0, "relocations": 0, "dynamic": 5, "notes": 2} | of_sections
    info = run("info", path, "--json").document
    assert (info["word_size"], info["endian"]) == (kind[0], "little" if kind[1] == "<" else "big")
    assert (info["class"], info["type"]) == (f"elf{8 * kind[0]}", "dyn")
    assert (info["needed"], info["soname"], info["build_id"]) == (["libc.so.6"], "libsmall.so", BUILD_ID.hex())


@pytest.mark.parametrize("number", range(1024, 1033))
def test_the_dynamic_relocations_of_aarch64(tmp_path, registry, number):
    path = put(tmp_path / "libsmall.so", small_library(8, "<", 183, relocation_type=number))
    with formatkit.open(path, registry=registry) as input:
        tree = input.decode()
        assert tree["sections[4].contents.relocations[0].r_type"].text
        assert readelf.compare_relocations(tree, path) == 1


def test_more_sections_than_the_header_can_count(tmp_path):
    count, path = 65_300, tmp_path / "many.o"
    text = "".join(f".section s{number}\n" for number in range(count)) + "last: .byte 0\n"
    subprocess.run(["as", "-o", path], input=text.encode(), check=True)
    with formatkit.open(path) as input:
        assert readelf.compare_parts(input, path) > count
        assert readelf.compare_symbols(input, path) > 1
        assert input.list("elf.symbol").where("name=last")[0]["section"] == f"s{count - 1}"
        tree = input.decode()
        assert (tree["header.e_shnum"].value, tree["sections[-1]"].text) == (0, ".shstrtab")


def test_more_segments_than_the_header_can_count():
    with formatkit.open("sample:") as input:
        tree, last = input.decode("elf"), input.list("elf").where("kind=segment")[-1]
        end = max(region.end for region in input.memory.regions() if region.present)
        assert tree["header.e_phnum"].value == 0xFFFF < last["index"]
        assert tree["segments[-1].p_vaddr"].value == last["address"] == end - last["size"]


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=9).map(str.encode)
NUMBERS = st.integers(0, 1 << 30)


@given(
    st.sampled_from(KINDS), st.lists(st.tuples(NAMES, NUMBERS, NUMBERS, st.integers(0, 255)), min_size=1, max_size=4)
)
def test_the_tables_equal_the_tree(registry, kind, symbols):
    input = formatkit.open(small_library(*kind, symbols), registry=registry)
    tree, rows = input.decode("elf"), input.list("elf.symbol")
    for row, node in zip(input.list("elf"), [*tree["segments"], *tree["sections"]], strict=True):
        fields = {name.partition("_")[2] or name: value for name, value in node.values().items()}
        assert (row["at"], row["type"], row["offset"]) == (node.at, fields["type"], fields["offset"])
        assert (row["size"], row["name"]) == (fields.get("filesz", fields.get("size")), fields.get("name"))
        assert row["address"] == fields.get("vaddr", fields.get("addr"))
    assert [name.encode() for name in rows["name"][1:]] == [name for name, *_ in symbols]
    for row, node in zip(rows, tree["sections[3].contents.symbols"], strict=True):
        assert (row["at"], row["name"], row["section"]) == (node.at, node.text or "", node["st_shndx"].text)
        assert (row["value"], row["size"]) == (node["st_value"].value, node["st_size"].value)
        for key in ("type", "bind", "visibility"):
            assert row[key] == (node[f"st_{key}"].text or hex(node[f"st_{key}"].value))


def test_each_row_decodes_at_its_address():
    input = formatkit.open(small_library(*X86_64))
    for format in ("elf", "elf.symbol"):
        for at in input.list(format)["at"].tolist():
            tree = input.decode(format, at)
            assert tree[tree.focus].at == at


def test_whatis_goes_down_to_the_symbol():
    data = small_library(*X86_64)
    at = data.index(CODE) + 3
    assert [place.text for place in formatkit.open(data).whatis(at)[1:]] == [
        "ELF 64-bit little-endian shared object for x86_64",
        f"segment 0 (load r-x), which maps it at {LOADED_AT + at:#x}",
        "section .text+0x3",
        "symbol start+0x3",
        f"field sections[1].contents = {CODE.hex(' ')}",
    ]


def test_a_file_with_no_sections_says_why_it_lists_no_symbols(tmp_path):
    status, _, err = run("list", put(tmp_path / "bare", small_library(*X86_64, has_sections=False)), "elf.symbol")
    assert (status, "has no section of symbols" in err) == (2, True)


def test_a_jar_behind_a_launcher_is_still_a_jar(tmp_path):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as jar:
        jar.writestr("Frames.class", FRAMES)
    path = put(tmp_path / "app", small_library(*X86_64) + stream.getvalue())
    assert run("info", path, "--json").document["formats"] == ["classfile", "stackmap"]
    assert "elf: 64-bit" in run("decode", path, "elf").out


@each_kind
def test_the_notes_of_a_core(tmp_path, kind):
    path = put(tmp_path / "core", small_core(*kind))
    with formatkit.open(path) as input:
        tree = input.decode("elf")
        assert readelf.compare_parts(input, path) == 2
        assert tree.all_findings() == input.check("elf") == []
        status, process, signal, auxv, files = (note["desc"].values() for note in tree["segments[0].contents.notes"])
    assert (status["pr_pid"], status["pr_reg"], status["pr_fpvalid"]) == (78, list(range(100, 117)), 1)
    assert (process["pr_uid"], process["pr_pid"], process["pr_psargs"]) == (1000, 77, "app \\xc3")
    assert (signal["si_signo"], signal["si_code"], signal["si_addr"]) == (11, 1, 0xBAD)
    assert auxv["entries"][0] == {"a_type": "pagesz", "a_val": 4096}
    assert (files["mappings"], files["paths"]) == ([{"start": 0x20000, "end": 0x21000, "file_ofs": 2}], ["/opt/é"])


@contextmanager
def sleeper():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        # Once it answers, its libraries are loaded.
        process.stdin.write(b"\n")
        process.stdout.readline()
        yield process.pid


def mappings_by_pyelftools(path):
    """Not every build of readelf decodes this note."""
    with ELFFile.load_from_path(path) as file:
        (listed,) = (note.n_desc for note in file.get_segment(0).iter_notes() if note.n_type == "NT_FILE")
    entries = zip(listed.Elf_Nt_File_Entry, listed.filename, strict=True)
    return [(entry.vm_start, entry.vm_end, entry.page_offset, name.decode()) for entry, name in entries]


def test_a_core_from_gcore_and_a_library_in_it(tmp_path):
    with sleeper() as pid:
        subprocess.run(["gcore", "-o", tmp_path / "core", str(pid)], check=True, capture_output=True)
    path = tmp_path / f"core.{pid}"
    with formatkit.open(path) as input:
        assert readelf.compare_all(input, path)["notes"] > 4
        notes = {note.text: note for note in input.decode("elf")["segments[0].contents.notes"]}
        assert f"CORE prstatus thread {pid}" in notes
        mappings = [(*each.values().values(), each.text) for each in notes["CORE file"]["desc.mappings"]]
        assert mappings == mappings_by_pyelftools(path)
        libc = next(file for file in input.source.process.files if "/libc." in file.path)
        mapped = input.decode("elf", libc.start)
        assert (mapped.at, mapped.get("sections"), mapped.all_findings()) == (libc.start, None, [])
        assert readelf.compare_dynamic(mapped, libc.path) > 10


def test_a_core_is_a_process_unless_elf_is_named(tmp_path):
    plain = put(tmp_path / "core", small_core(*X86_64))
    packed = put(tmp_path / "core.gz", gzip.compress(plain.read_bytes()))
    for verb in ("decode", "list"):
        assert run(verb, packed, "elf") == run(verb, plain, "elf")
    rows = run("list", packed, "elf", "--json").rows
    assert [row["type"] for row in rows] == ["note", "load"]
    assert "[1]: load rw- ◀" in run("decode", packed, "elf", "--at", rows[1]["at"]).out
    assert run("info", plain, "--json").document["formats"] == []
    assert "no JVM was found" in run("decode", plain).err
    assert [row["format"] for row in run("whatis", plain, rows[1]["address"], "--json").rows] == ["memory"]
    assert "no ELF header is at" in run("decode", plain, "elf", "--at", rows[1]["address"]).err


@pytest.mark.parametrize("kind", KINDS[1:3], ids=["32-bit", "64-bit"])
def test_a_cut_is_reported_wherever_it_is(registry, kind):
    for data in (small_library(*kind), small_core(*kind)):
        for length in range(1, len(data), 23):
            input = formatkit.open(data[:length], registry=registry)
            assert "error" in [finding.severity for finding in input.decode("elf").all_findings()], length
            assert exercise(input, "elf"), length
            assert exercise(input, "elf.symbol"), length


DAMAGE = {
    "header.e_shstrndx": (1, "e_shstrndx names no string table"),
    "header.e_phentsize": (9, "the header gives a segment 9 bytes, and not 56"),
    "segments[0].p_memsz": (1, "segment 0 has more bytes in the file than in memory"),
    "segments[2].contents.notes[0].n_descsz": (999, "but segments[2].contents ends at"),
    "sections[1].sh_name": (999, "section 1 has its name outside the table of section names"),
    "sections[1].sh_size": (1 << 40, "before the end of section 1"),
    "sections[3].sh_link": (1, "section 3 is linked to no string table"),
    "sections[3].sh_entsize": (16, "section 3 is not made of symbols of 24 bytes"),
    "sections[3].contents.symbols[1].st_name": (999, "a name outside the string table is given to 1 symbol"),
    "sections[3].contents.symbols[1].st_shndx": (99, "a section that the file lacks is given to 1 symbol"),
}


@pytest.mark.parametrize("path", DAMAGE)
def test_check_names_the_damage(registry, path):
    input = formatkit.open(small_library(*X86_64), registry=registry)
    field, (value, message) = input.decode()[path], DAMAGE[path]
    input.memory.set(field.at, 8 * field.size, value)
    (error,) = [finding for finding in input.check() if finding.severity == "error"]
    assert message in error.message


def test_spoilt_bytes_give_no_traceback(registry):
    input = formatkit.open(data := small_library(*KINDS[1]), registry=registry)
    noticed = 0
    for address in spoil_at_random(input, [range(len(data))], 40):
        input.whatis(address)
        noticed += bool(exercise(input, "elf") + exercise(input, "elf.symbol"))
    assert noticed > 10
