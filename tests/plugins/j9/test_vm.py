import pytest

import formatkit
from formatkit import InputError, MappedFile, Memory, Process, Thread
from formatkit.testing import run
from tests.support.openj9_image import J9Image
from tests.support.openj9_shop import FORMATS, build_shop, only_finding, open_shop, put

CRASH_TEXT = (
    "J9Generic_Signal_Number=00000018 Signal_Number=0000000b Error_Value=00000000 Signal_Code=00000001\n"
    "Handler1=000003FF8A14A2F0 InaccessibleAddress=0000000000000010\ngpr0=0000000000000001\n"
    "{pc}=000003FF8A2B1C40 mask=0705000180000000\nModule=/opt/java/lib/default/libj9vm29.so\n"
)


@pytest.fixture
def scans(monkeypatch):
    """The number of bytes in each chunk that is scanned."""
    sizes, chunks = [], Memory.chunks

    def counting(*arguments, **keywords):
        for chunk in chunks(*arguments, **keywords):
            sizes.append(chunk.size)
            yield chunk

    monkeypatch.setattr(Memory, "chunks", counting)
    return sizes


def test_info(core, shop, arch):
    info = core.info()
    assert (info.vm, info.version, info.crash) == ("OpenJ9", f"JRE 17 Linux {arch} (build 17.0.9+9)", None)
    facts = [info.details[key] for key in ("pid", "host", "reference_size", "lockword_mode")]
    assert (facts, set(info.formats)) == ([4242, "shop-1", shop.reference_size, "default"], set(FORMATS))


@pytest.mark.parametrize("pc", ["RIP", "psw", "NIP", "PC"])
def test_the_crash_that_the_vm_recorded(tmp_path, pc):
    shop = build_shop("s390x")
    record = shop.image.new("J9RASCrashInfo", gpInfo=shop.image.string(CRASH_TEXT.format(pc=pc)))
    shop.image.put(shop.ras, "J9RAS", crashInfo=record)
    core = formatkit.open(shop.image.save_core(tmp_path / "core", "s390x"))
    core.snapshot(tmp_path / "snapshot")
    for input in (core, formatkit.open(tmp_path / "snapshot")):
        crash = input.info().crash
        assert (crash.signal, crash.pc, crash.fault_address) == ("SIGSEGV", 0x3FF8A2B1C40, 0x10)


@pytest.mark.parametrize(("pid", "signal"), [(4242, "SIGSEGV"), (4243, None)])
def test_the_signal_of_a_child_that_writes_the_dump_is_no_crash(tmp_path, pid, signal):
    process = Process(pid, "java", 11, threads=[Thread(pid, 11, 1, 1, (1,) * 27)])
    crash = open_shop("x86_64", tmp_path, process).info().crash
    assert (crash and crash.signal) == signal


def test_structures_decode_by_name_with_pointers_as_links(core, shop):
    vm = core.decode("J9JavaVM", shop.vm)
    assert core.follow(vm.mainThread.link).linkNext.value == shop.worker
    assert core.follow(vm.j9ras.link).serviceLevel.text.startswith("JRE 17")


def test_a_vm_is_found_anywhere_in_a_core_with_no_notes(tmp_path):
    shop = build_shop("x86_64")
    image = J9Image(base=0)
    image.add(b"J9VMRAS\0 is only a name here".ljust(shop.image.base, b"\1") + shop.image.data)
    assert formatkit.open(image.save_core(tmp_path / "core", "x86_64")).info().version.startswith("JRE 17")


def test_another_programs_core_is_not_scanned(tmp_path, scans):
    image = J9Image()
    image.add(b"\1" * (1 << 20))
    process = Process(1, files=[MappedFile(0x7000_0000, 0x7000_1000, 0, "/nowhere/libc.so.6")])
    core = formatkit.open(image.save_core(tmp_path / "core", "x86_64", process))
    assert not any(core.registry.format(name).applies(core) for name in FORMATS[:-1])
    assert scans == []
    for name in FORMATS[:-1]:
        with pytest.raises(InputError, match="holds no OpenJ9"):
            core.list(name)


@pytest.mark.parametrize("arch", ["x86_64"])
def test_one_structure_decodes_without_a_scan_of_memory(core, shop, scans):
    core.memory.map_bytes(1 << 32, b"\1" * (4 << 20))
    for format, at in (
        ("j9.memtag", shop.blocks[0].at),
        ("j9.pool", shop.pools.unowned.at),
        ("j9.puddle", shop.pools.unowned.puddles[0].at),
        ("j9.pool-slot", shop.pools.references.puddles[0].slots[1]),
        ("j9.romclass", shop.rom["shop/Order"].at),
        ("j9.ramclass", shop.ram["shop/Order"].at),
        ("stackmap", shop.rom["shop/Order"].methods["pay"].table),
    ):
        assert core.decode(format, at).all_findings() == []
    assert sum(scans) < 1 << 20


def test_tags_and_tagged_pools_need_no_blob(core, shop):
    put(core, shop, shop.ras, "J9RAS", ddrData=0)
    info = core.info()
    assert (info.vm, "j9ddr.dat" in str(info.missing[0]), set(info.formats)) == ("OpenJ9", True, set(FORMATS[:4]))
    assert "classes not at all" in only_finding(core).message
    assert len(core.list("j9.pool")) == len(vars(shop.pools)) - 1
    with pytest.raises(InputError, match="has no structure blob"):
        core.list("j9.ramclass")


@pytest.mark.parametrize(
    ("offset", "problem"),
    [(0, "only version 1 is known"), (8, "past the limit"), (16, "too short for its"), (32, "ends inside")],
)
def test_a_damaged_blob_is_named(core, shop, offset, problem):
    core.memory.write(shop.blob + offset, b"\xff" * 4)
    with pytest.raises(InputError, match=problem):
        core.list("j9.romclass")


def test_raw_bytes_of_the_other_byte_order(tmp_path):
    image = build_shop("s390x").image
    (tmp_path / "memory.bin").write_bytes(image.data)
    command = "list", tmp_path / "memory.bin", "j9.ramclass", "--base", image.base, "--json"
    assert "give --endian big" in run(*command).err
    assert run(*command, "--endian", "big").rows[0]["name"] == "java/lang/Object"


def test_rows_pair_by_name_between_processes(tmp_path):
    old, new = open_shop("x86_64", tmp_path), open_shop("x86", tmp_path)
    assert old.list("j9.ramclass")["at"].tolist() != new.list("j9.ramclass")["at"].tolist()
    for format in ("j9.romclass", "j9.ramclass", "j9.field", "stackmap"):
        assert len(old.diff(new, format)) == 0
    changes = old.diff(open_shop("ppc64", tmp_path), "j9.field", where=["class=shop/Node", "name=id"])
    assert [row["differences"] for row in changes] == ["offset 8 → 16"]


def test_what_a_blob_does_not_describe_is_unavailable_and_no_damage(tmp_path, registry):
    structs = {name: each for name, each in J9Image().structs.items() if name != "J9RAS"}
    fields = {f"{name}.{field}" for name, each in structs.items() for field in each.fields}
    # Without these, the VM is not known for one, or not the size of its references.
    for field in sorted(fields - {"J9JavaVM.javaVM", "J9JavaVM.extendedRuntimeFlags2"}):
        path = build_shop("x86_64", without=field).image.save_core(tmp_path / "core", "x86_64", formatkit.Process())
        with formatkit.open(path, registry=registry) as input:
            info = input.info()
            assert (info.vm, input.check(), input.unavailable()) == ("OpenJ9", [], info.unavailable), field
