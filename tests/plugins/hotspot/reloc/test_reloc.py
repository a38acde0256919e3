import struct
import sys

import pytest

import formatkit
from formatkit import Link, UsageError
from formatkit.jvm import hotspot
from formatkit.plugins.hotspot.reloc import set_oop
from tests.support.hotspot_app import CONSTANTS, INSTRUCTIONS, OOPS, App
from tests.support.hotspot_streams import Encoder

RELOC = "hotspot.reloc"


def test_records_are_placed_and_resolved(any_app, opened):
    table = opened(any_app).list(RELOC)
    content, old, new = any_app.contents["run"], any_app.jdk == 8, any_app.jdk >= 24
    code, external = content + CONSTANTS, any_app.library.base + 0x40
    rows = table.where("compile_id=1", "type!=none").select("type", "address", "target", "index", "refers_to")
    assert [tuple(row.values()) for row in rows] == [
        ("oop", code + 4, None, 2, None),
        ("metadata", code + 12, None, 1, "Circle"),
        ("section_word", code + 20, content + 8, 0, "constants+0x8"),
        ("external_word", code + 28, *((None, 5, None) if new else (external, None, "libjvm.so+0x40"))),
        ("virtual_call", code + 40, code + 36, *((None, "instructions+0x24") if old else (2, "App.draw(LShape;)V"))),
        ("static_call", code + 48, None, None if old else 0, None),
        ("poll_return", code + 64, None, None, None),
        ("static_stub", code + INSTRUCTIONS, code + 48, None, "static_call"),
    ]
    assert (table.findings, table.notes) == ([], [])


def test_each_row_decodes_to_its_record(any_app, opened):
    input = opened(any_app)
    for row in input.list(RELOC).where("compile_id=2"):
        tree = input.decode(RELOC, row["at"])
        values = tree[tree.focus].values()
        keys = ("type", "word", "address", "target", "index", "refers_to")
        assert [values.get(key) for key in keys] == [row[key] for key in keys]


def test_a_build_with_another_layout_is_recognised(opened):
    app = App("aarch64", 11, encoder=Encoder(4, 4, 1), copies=3)
    table = opened(app).list(RELOC)
    assert table.where("type=oop")[0]["address"] == app.contents["run"] + CONSTANTS + 4
    assert table.findings == []
    assert "do not fit OpenJDK's layout" in table.notes[0]
    assert len(opened(app).list(RELOC, unit=1).findings) == len(app.nmethods)


@pytest.mark.parametrize(
    ("arch", "code", "text"),
    [
        ("x86_64", "4889c8", "mov rax, rcx"),
        ("x86", "89c8", "mov eax, ecx"),
        ("aarch64", "c0035fd6", "ret"),
        ("arm32", "1eff2fe1", "bx lr"),
        ("ppc64", "4e800020", "blr"),
        ("ppc64le", "2000804e", "blr"),
        ("riscv64", "13051500", "addi a0, a0, 1"),
        ("s390x", "b9040012", "lgr %r1, %r2"),
    ],
)
def test_a_record_shows_its_instruction(opened, arch, code, text):
    app = App(arch)
    app.code.write(app.contents["run"] + CONSTANTS + 4, bytes.fromhex(code))
    input = opened(app)
    assert input.decode(RELOC, app.nmethods["run"])["records[1].instruction"].value == text
    assert input.list(RELOC, disassemble=True)[1]["instruction"] == text


# The address of a call, its code, and its destination as a disassembler's operands add up to it.
CALLS = [
    ("x86_64", 0x7FA69F285F0B, "0f85 8ffddbff", 0x7FA69F045CA0),
    ("x86_64", 0x1000, "49ba 000877fd887f0000 41ffd2", 0x7F88FD770800),
    ("x86_64", 0x1000, "e8 fbfeffff", 0xF00),
    ("x86", 0x1000, "e9 fb000000", 0x1100),
    ("aarch64", 0x1000, "ffffff97", 0xFFC),
    ("aarch64", 0x7F5874A2F43C, "88a00490 08012591 00013fd6", 0x7F587DE3F940),
    ("aarch64", 0x1000, "08588bd2 a8baaff2 08ebcff2 00013fd6", 0x7F587DD55AC0),
    ("aarch64", 0x1000, "48000058 00011fd6 0008770000000000", 0x770800),
    ("arm32", 0x1000, "fcffffeb", 0xFF8),
    ("arm32", 0x1000, "78c605e3 34c241e3", 0x12345678),
    ("ppc64le", 0x7F951C63398C, "d4099641 00000060", 0x7F951C634360),
    ("ppc64le", 0x7F9523BD5B18, "00000060" * 6 + "d11fab4b", 0x7F9523687B00),
    ("ppc64le", 0x7F95240D5AFC, "04e4b54b", 0x7F9523C33F00),
    ("ppc64", 0x1000, "40820008 48000100", 0x1104),
    ("riscv64", 0x1000, "17f35f07 e7008398", 0x1000 + 0x75FF000 - 0x678),
    ("riscv64", 0x1000, "6ff0ff9b", 0x1000 - 0x642),
    ("riscv64", 0x1000, "37f3b93f 1303f312 1313b300 13036302 13136300 e7006302", 0x7F73E25E09A6),
    ("riscv64", 0x1000, "17030000 0333c300 e7000300 0008770000000000", 0x770800),
    ("s390x", 0x3FF92A8C350, "0700 c0e5 ffeed697", 0x3FF92867080),
    ("s390x", 0x1000, "c0f4 ffffff00", 0xE00),
    ("s390x", 0x1000, "c418 00000004 0de1 000003ff92867080", 0x3FF92867080),
    ("s390x", 0x1000, "c018 000003ff c019 9491f3cc 0de1", 0x3FF9491F3CC),
]


@pytest.mark.parametrize(("arch", "at", "code", "destination"), CALLS)
def test_where_a_call_goes(opened, arch, at, code, destination):
    input = opened(App(arch))
    input.memory.map_bytes(at, bytes.fromhex(code).ljust(32, b"\0"))
    word = Encoder.of(arch, 17).record("runtime_call", 0)[0].to_bytes(2, input.memory.endian)
    records = hotspot.Relocations(
        [hotspot.RelocStream(range(2), word, (at, at, at))], hotspot.RelocEncoding.of(arch, 17)
    )
    assert hotspot.call_destinations(hotspot.require(input), records)[1].tolist() == [destination]


def test_a_call_names_its_callee_and_links_to_it(opened):
    app = App("s390x")
    for caller, destination in (("run", app.contents["draw"]), ("draw", app.code.base + 0x50)):
        call = app.contents[caller] + CONSTANTS + 48
        app.store(call, "HHi", 0x0700, 0xC0E5, (destination - call - 2) // 2)
    input = opened(app)
    calls = input.list(RELOC).where("type=static_call")
    blob = f"Interpreter+{0x50 - app.sizes['HeapBlock']:#x}"
    assert list(calls["refers_to"]) == ["nmethod 2 App.draw(LShape;)V", blob, None]
    assert list(calls["destination"]) == [app.contents["draw"], app.code.base + 0x50, None]
    tree = input.decode(RELOC, calls[0]["at"])
    assert tree[tree.focus]["refers_to"].link == Link(app.nmethods["draw"], "hotspot.nmethod")


def test_ppc_counts_a_far_call_from_the_start_of_the_code_cache(opened):
    app = App("ppc64le")
    app.code.write(app.contents["run"] + CONSTANTS + 48, bytes.fromhex("785b607d 59077d3d 008b6b39 a603697d"))
    call = opened(app).list(RELOC).where("type=static_call")[0]
    assert call["destination"] == app.code.base + (0x759 << 16) - 0x7500


@pytest.mark.parametrize(("jdk", "names"), [(27, ["entry_guard", "barrier"]), (28, ["barrier", "patchable_barrier"])])
def test_jdk_28_renumbers_the_barriers(registry, jdk, names):
    input = formatkit.open(struct.pack("<2H", 17 << 11, 18 << 11), registry=registry)
    assert list(input.list(RELOC, arch="x86_64", jdk=jdk)["type"]) == names
    assert [record["type"].text for record in input.decode(RELOC, arch="x86_64", jdk=jdk)["records"]] == names


def test_without_capstone_there_is_no_instruction(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "capstone", None)
    app = App()
    assert opened(app).decode(RELOC, app.nmethods["run"]).get("records[1].instruction") is None
    with pytest.raises(UsageError, match="pip install capstone"):
        opened(app).list(RELOC, disassemble=True)


def test_set_oop_changes_the_cell_in_the_overlay_once(any_app, opened):
    input = opened(any_app)
    before, code = input.source.path.read_bytes(), any_app.contents["run"] + CONSTANTS
    assert not set_oop(input, code, code + 4, 0x3333_3330)
    assert not set_oop(input, code, code + 5, OOPS[1])
    assert input.memory.edits() == []
    assert set_oop(input, code, code + 5, 0x3333_3330)
    assert input.memory.edits() == [(any_app.tables["run"] + any_app.word, any_app.words(0x3333_3330))]
    assert not set_oop(input, code, code + 5, 0x3333_3330)
    assert input.source.path.read_bytes() == before
