"""The ELF core reader and writer, with pyelftools as the oracle."""

import struct
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile

import formatkit
from formatkit import FaultError, MappedFile, Process, Thread
from formatkit.testing import Image, run
from tests.support.dumps import DATA, DATA_AT, held, left_out, save_core
from tests.support.hotspot_app import App
from tests.support.openj9_shop import shop
from tests.support.specimens import HOTSPOT, OPENJ9

# The registers' count, and the places of pc and sp, are from each architecture's asm/ptrace.h in Linux.
ARCHITECTURES = [
    ("x86_64", "little", 8, "EM_X86_64", 27, 128 // 8, 152 // 8),
    ("x86", "little", 4, "EM_386", 17, 12, 15),
    ("aarch64", "little", 8, "EM_AARCH64", 34, 32, 31),
    ("arm32", "little", 4, "EM_ARM", 18, 15, 13),
    ("ppc64", "big", 8, "EM_PPC64", 48, 32, 1),
    ("ppc64le", "little", 8, "EM_PPC64", 48, 32, 1),
    ("ppc", "big", 4, "EM_PPC", 48, 32, 1),
    ("riscv64", "little", 8, "EM_RISCV", 32, 0, 2),
    ("s390x", "big", 8, "EM_S390", 27, 1, 2 + 15),
    ("s390", "big", 4, "EM_S390", 35, 1, 2 + 15),
]


def by_pyelftools(path):
    """A core's machine, the bytes of its segments by address, and its mapped files."""
    with open(path, "rb") as stream:
        file = ELFFile(stream)
        assert file["e_type"] == "ET_CORE"
        segments = list(file.iter_segments())
        loads = {s["p_vaddr"]: s.data() for s in segments if s["p_type"] == "PT_LOAD" and s["p_filesz"]}
        notes = [note for s in segments if s["p_type"] == "PT_NOTE" for note in s.iter_notes()]
        (table,) = [note["n_desc"] for note in notes if note["n_type"] == "NT_FILE"]
        files = [
            MappedFile(entry.vm_start, entry.vm_end, entry.page_offset * table.page_size, name.decode())
            for entry, name in zip(table.Elf_Nt_File_Entry, table.filename, strict=True)
        ]
        return file["e_machine"], loads, files


@pytest.mark.parametrize(("arch", "endian", "word_size", "machine", "count", "pc", "sp"), ARCHITECTURES)
def test_every_word_size_and_byte_order(tmp_path, arch, endian, word_size, machine, count, pc, sp):
    registers = tuple(range(100, 100 + count))
    threads = [Thread(7, 11, 100 + pc, 100 + sp, registers), Thread(8, 0, 100 + pc, 100 + sp, registers)]
    files = [MappedFile(0x3000, 0x4000, 5 << 30, "/no such/é.bin")]
    process = Process(7, "java Main", 11, 0xBAD, threads, files, {3: 0x1040})
    regions = [held(0x1001, b"\1\2\3\4\5", "r-x"), left_out(0x3000), held(0xFFFF_FF00, b"top")]
    path = save_core(tmp_path / "core", regions, process, arch, endian, word_size)

    assert by_pyelftools(path) == (machine, {0x1001: b"\1\2\3\4\5", 0xFFFF_FF00: b"top"}, files)
    with formatkit.open(path) as input:
        assert (input.source.arch, input.memory.word_size, input.source.process) == (arch, word_size, process)
        assert input.memory.u32(0x1001) == int.from_bytes(b"\1\2\3\4", endian)
        assert [(r.start, r.present, r.permissions) for r in input.memory.regions()] == [
            (0x1001, True, "r-x"), (0x3000, False, "r--"), (0xFFFF_FF00, True, "rw-"),
        ]  # fmt: skip


@pytest.mark.parametrize("name", ["jdk17-s390x", "jdk11-x64", "j9-fullrefs"])
def test_real_cores_read_as_pyelftools_reads_them(specimen, name):
    _, loads, files = by_pyelftools(path := specimen(name).core)
    with formatkit.open(path) as input:
        assert input.source.process.files == files
        assert all(input.memory.read(address, len(data)) == data for address, data in loads.items())
        pc, sp = input.source.process.threads[0].pc, input.source.process.threads[0].sp
        assert "libc" in next(file.path for file in files if file.start <= pc < file.end)
        assert "w" in input.memory.region_at(sp).permissions


@pytest.mark.parametrize("name", [*HOTSPOT, *OPENJ9])
def test_specimens_open_as_they_are_packed(specimen, name):
    info = run("info", specimen(name).folder / "core.zst", "--json").document
    assert (info["container"], info["packing"], info["missing"]) == ("elf-core", ["zstd"], [])
    assert info["vm"]


def test_more_segments_than_the_header_can_count(tmp_path):
    regions = [held(16 * n, bytes([n % 251])) for n in range(70_000)]
    data = bytearray(save_core(path := tmp_path / "core", regions).read_bytes())
    with open(path, "rb") as stream:
        assert (ELFFile(stream)["e_phnum"], ELFFile(stream).num_segments()) == (0xFFFF, 70_001)
    with formatkit.open(path) as input:
        assert input.memory.u8(16 * 69_999) == 69_999 % 251
    # The kernel puts the section header with the count last, where a cut takes it.
    struct.pack_into("<Q", data, 40, len(data))
    path.write_bytes(data[:-1])
    with formatkit.open(path) as input:
        assert input.memory.u8(16 * 69_998) == 69_998 % 251
        assert "1 byte of" in input.source.missing[0].what


def test_what_a_segment_covers_beyond_its_bytes_is_missing_and_not_zeros(tmp_path):
    data = bytearray(save_core(path := tmp_path / "core").read_bytes())
    struct.pack_into("<Q", data, 64 + 56 + 32, 6)
    path.write_bytes(data)
    with formatkit.open(path) as input:
        with pytest.raises(FaultError, match=r"0x10006 is missing from the dump \(left out"):
            input.memory.u64(DATA_AT)
        assert input.memory.peek(DATA_AT, 8).absent == b"\0\0\0\0\0\0\1\1"
        assert input.source.missing == []


def test_a_cut_at_any_byte_keeps_what_survives_and_says_so(tmp_path, registry):
    process = Process(7, "java", files=[MappedFile(0x2000, 0x3000, 0, "/no such/file")])
    whole = save_core(path := tmp_path / "core", [held(0x1000, DATA[:40])], process).read_bytes()
    for length in range(4, len(whole)):
        path.write_bytes(whole[:length])
        with formatkit.open(path, registry=registry) as input:
            assert "cut short" in (input.source.identified or input.source.missing[0].what)
            survivors = max(0, length - (len(whole) - 40))
            assert input.memory.present(0x1000) == survivors
            assert input.memory.read(0x1000, survivors) == DATA[:survivors]


def test_a_cut_says_how_much_is_lost(tmp_path):
    path = save_core(tmp_path / "core")
    path.write_bytes(path.read_bytes()[: -100 * 1024])
    assert "cut short: 100.0 KiB of 293.3 KiB is lost; get the whole file" in run("info", path).out


def test_a_process_that_a_debugger_stopped_has_not_crashed(tmp_path):
    process = Process(7, threads=[Thread(7, 19, 1, 2, tuple(range(27)))])
    assert run("info", save_core(tmp_path / "core", process=process), "--json").document["crash"] is None


def test_an_address_in_a_library_counts_from_where_that_was_loaded():
    text, data = MappedFile(0x1000, 0x2000, 0, "/lib.so"), MappedFile(0x9000, 0xA000, 0x1000, "/lib.so")
    assert [Process(files=[text, data]).file_at(at) for at in (0x9004, 0x2000)] == [(data, 0x8004), None]


def test_a_small_file_cannot_pose_as_a_vast_one(tmp_path):
    data = bytearray(save_core(path := tmp_path / "core", [held(n << 20, DATA[:999]) for n in range(50)]).read_bytes())
    for index in range(1, 51):
        struct.pack_into("<Q16xQQ", data, 64 + 56 * index + 8, 0, len(data), len(data))
    path.write_bytes(data)
    status, _, err = run("info", path)
    assert (status, "on top of each other" in err) == (2, True)


def test_a_count_that_says_to_look_elsewhere_is_worked_out_from_the_table(tmp_path):
    data = bytearray(save_core(tmp_path / "core").read_bytes())
    data[56:58] = b"\xff\xff"
    (tmp_path / "core").write_bytes(data)
    input = formatkit.open(tmp_path / "core")
    assert (input.memory.read(DATA_AT, len(DATA)), len(input.source.warnings)) == (DATA, 1)


@pytest.mark.parametrize("entry", [0, 1, 2])
@pytest.mark.parametrize(("word", "value"), [(0, 0), (0, 1 << 60), (1, 0), (1, 1 << 60), (2, 5)])
def test_one_wrong_entry_in_the_list_of_files_does_not_hide_the_vm(tmp_path, registry, entry, word, value):
    app = App()
    (library,) = app.process.files
    half = library.start + 0x400
    first, second = replace(library, end=half), replace(library, start=half, offset=0x400)
    app.process.files = [MappedFile(0x1000, 0x2000, 0, "/bin/java"), first, second]
    data = bytearray(app.save(tmp_path / "core").read_bytes())
    struct.pack_into("<Q", data, data.index(struct.pack("<3Q", 0x1000, 0x2000, 0)) + 24 * entry + 8 * word, value)
    (tmp_path / "core").write_bytes(data)
    assert len(formatkit.open(tmp_path / "core", registry=registry).list("hotspot.nmethod")) == 3


@pytest.mark.parametrize("has_stack", [True, False])
def test_a_long_command_line_comes_from_the_stack_or_is_marked_as_cut(tmp_path, has_stack):
    arguments, stack = ["/bin/shop", "", *(f"--option{number}" for number in range(20))], Image(base=0x7000_0000)
    auxv = {6: 4096, 25: stack.base + 512}
    stack.allocate(528)
    argv, environment = [stack.add_string(each) for each in arguments], stack.add_string("HOME=/")
    words = [len(argv), *argv, 0, environment, 0, *(number for entry in auxv.items() for number in entry)]
    stack.store(stack.base + 64, f"{len(words)}P", *words)
    regions, whole = [held(stack.base, bytes(stack.data))] * has_stack, " ".join(arguments)
    input = formatkit.open(save_core(tmp_path / "core", regions, Process(7, whole, auxv=auxv)))
    assert input.info().details["command_line"] == (whole if has_stack else f"{whole[:79]}…")


def test_a_core_that_can_only_be_taken_as_bytes_gives_no_empty_listing(tmp_path):
    data = bytearray(shop().image.save_core(tmp_path / "core", "x86_64", Process()).read_bytes())
    data[54] = 7
    (tmp_path / "core").write_bytes(data)
    status, _, err = run("list", tmp_path / "core", "j9.memtag")
    assert (status, "an ELF file that can't be read" in err) == (2, True)
