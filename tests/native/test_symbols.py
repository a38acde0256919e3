"""Names of addresses, held against nm, with the right files at hand, with wrong ones and with none."""

import re
import shutil
from pathlib import Path

import pytest

import formatkit
from formatkit import native
from formatkit.testing import run
from tests.support.dumps import put
from tests.support.native_cores import crashed_frames, dump, loaded_at, names, nm, tool


@pytest.fixture(scope="module")
def orphan(program, tmp_path_factory):
    """The core of a copy of the program that is gone."""
    folder = tmp_path_factory.mktemp("orphan")
    core, _ = dump([shutil.copy(program, folder), "store"], folder)
    (folder / program.name).unlink()
    return core


def top_name(core, registry, *sysroots):
    with formatkit.open(core, registry=registry, sysroots=sysroots) as input:
        return native.symbol_at(input, input.source.process.threads[0].pc).name, input.source.warnings


def test_each_function_has_nms_name_from_its_first_byte_to_its_last(program, crash, registry):
    with formatkit.open(crash("store").core, registry=registry) as input:
        base, path = loaded_at(input, program.name)
        functions = nm(program)
        assert "store_order" in functions
        for name, (start, size) in functions.items():
            assert native.symbol_at(input, base + start) == (path, start, name, 0, size)
            after_a_call = native.symbol_at(input, base + start + size, is_return=True)
            assert after_a_call == (path, start + size, name, size, size)
            assert native.symbol_at(input, base + start + size).name != name
        start, _ = functions["store_order"]
        assert str(native.symbol_at(input, base + start + 1)) == f"crashes+{start + 1:#x} store_order+0x1"
        assert str(native.symbol_at(input, base + 1)) == "crashes+0x1"
        assert native.symbol_at(input, input.source.process.threads[0].sp) is None


def test_whatis_gives_nms_function_after_the_mapping(program, crash, registry):
    core = crash("store").core
    with formatkit.open(core, registry=registry) as input:
        base, path = loaded_at(input, program.name)
    start, size = nm(program)["store_order"]
    mapping, symbol = run("whatis", core, hex(base + start + 2), "--json").rows
    assert mapping["text"] == f"{path}+{start + 2:#x}"
    assert symbol == {"format": "memory", "at": hex(base + start), "size": size, "text": "store_order+0x2"}
    assert len(run("whatis", core, hex(base + 1), "--json").rows) == 1


def test_whatis_names_a_variable_past_the_end_of_its_file(crash, registry):
    with formatkit.open(crash("store").core, registry=registry) as input:
        base, path = loaded_at(input, "libc.so.6")
        in_bss = re.findall(r"^(\w+) (\w+) B (\w+)", tool("nm", "-D", "-S", path), re.MULTILINE)
        start, size, name = max(in_bss)
        address = base + int(start, 16)
        assert input.source.process.file_at(address) is None
        symbol = input.whatis(address)[1]
        assert (symbol.at, symbol.size, symbol.text) == (address, int(size, 16), f"{name}+0x0")


def test_exports_come_from_the_core_and_name_nothing_beyond_their_ends(specimen, registry):
    """No file of this core is at hand."""
    with formatkit.open(specimen("jdk17-s390x").core, registry=registry) as input:
        frames = crashed_frames(input)
        # raise calls __pthread_kill_implementation, which is static and so has only exports around it.
        assert names(input, frames)[:2] == [None, "raise"]


def test_every_export_of_libc_is_found_in_its_dynamic_symbols(crash, registry, monkeypatch):
    with formatkit.open(crash("store").core, registry=registry) as input:
        base, path = loaded_at(input, "libc.so.6")
        aliases = {}
        for name, (start, _) in nm(path, "-D").items():
            aliases.setdefault(start, set()).add(name.partition("@")[0])
        assert len(aliases) > 1000
        monkeypatch.setattr("formatkit.host.is_stored_file", lambda path: False)
        wrong = [start for start, known in aliases.items() if native.symbol_at(input, base + start).name not in known]
        assert wrong == []


def test_the_vdso_has_symbols(crash, registry, tmp_path):
    with formatkit.open(crash("vdso").core, registry=registry) as input:
        at_sysinfo_ehdr = 33
        region = input.memory.region_at(input.source.process.auxv[at_sysinfo_ehdr])
        image = put(tmp_path / "vdso.so", input.memory.read(region.start, region.size))
        start, size = next(place for name, place in nm(image, "-D").items() if name.startswith("getcpu"))
        assert native.symbol_at(input, region.start + start + 1) == ("[vdso]", start + 1, "getcpu", 1, size)


def test_a_file_that_is_gone_is_found_under_a_sysroot(orphan, program, registry):
    assert top_name(orphan, registry) == (None, [])
    assert top_name(orphan, registry, program.parent) == ("store_order", [])


def test_another_build_is_not_used(orphan, program, registry, tmp_path):
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", tool("readelf", "-n", program))[1])
    put(tmp_path / program.name, program.read_bytes().replace(build_id, build_id[::-1]))
    assert top_name(orphan, registry, tmp_path)[0] is None


def test_a_stripped_file_has_its_symbols_in_a_debug_file(orphan, program, registry, tmp_path):
    tool("strip", program, "-o", tmp_path / program.name)
    assert top_name(orphan, registry, tmp_path)[0] is None
    digits = re.search(r"Build ID: (\w+)", tool("readelf", "-n", program))[1]
    debug_file = put(tmp_path / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug", b"")
    tool("objcopy", "--only-keep-debug", program, debug_file)
    assert top_name(orphan, registry, tmp_path)[0] == "store_order"


def test_with_no_build_id_the_file_must_look_the_same(registry, tmp_path):
    def build(source):
        tool("gcc", "-Wl,--build-id=none", put(tmp_path / "a.c", source), "-o", tmp_path / "a")

    build(b"void fault(void) { *(volatile int *)16 = 1; } int main(void) { fault(); }")
    core, _ = dump([tmp_path / "a"], tmp_path)
    assert top_name(core, registry)[0] == "fault"
    build(b"void other(void) { *(volatile int *)16 = 1; *(volatile int *)24 = 1; } int main(void) { other(); }")
    assert top_name(core, registry)[0] is None


def test_a_file_that_is_cut_short_gives_a_warning(orphan, program, registry, tmp_path):
    put(tmp_path / program.name, program.read_bytes()[:-100])
    name, warnings = top_name(orphan, registry, tmp_path)
    assert name is None
    assert warnings == [f"the symbols of {tmp_path / program.name} are not used: its table of sections is cut short"]


def test_cxx_names_are_nms_without_their_parameters(registry, tmp_path):
    tool("g++", Path(__file__).with_name("throws.cpp"), "-o", tmp_path / "throws")
    core, _ = dump([tmp_path / "throws", "int"], tmp_path)
    expected = ["shop::(anonymous namespace)::refuse", "shop::Till<void (*)(int)>::operator()"]
    known = nm(tmp_path / "throws", "-C")
    assert {f"{expected[0]}(char const*)", f"{expected[1]}(char const*, void (*)(char const*)) const"} <= known.keys()
    with formatkit.open(core, registry=registry) as input:
        found = names(input, crashed_frames(input))
    assert found[found.index("__cxa_throw") + 1 : found.index("main")] == expected
